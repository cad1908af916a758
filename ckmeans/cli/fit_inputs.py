"""What `ckmeans fit` takes from its files: coordinates, weights, names and fixed centres."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import dataclass

import numpy as np

from ckmeans.arrays import Array, Floats
from ckmeans.cli.arguments import find_columns, read_options
from ckmeans.io.cells import count, is_word
from ckmeans.io.coordinates import (
    complete_numbers,
    coordinate_names,
    entry_names,
    lat_lon_columns,
    open_numbers,
    read_points,
)
from ckmeans.io.files import naming, open_table
from ckmeans.io.identifiers import holds_identifiers, is_identifier_name
from ckmeans.io.options import ReadOptions
from ckmeans.io.table import Table, listing
from ckmeans.io.values import cite


@dataclass(frozen=True)
class Rows:
    """The rows of one file, and what they are called."""

    table: Table
    columns: list[str]  # Those that `points` come from.
    points: Array
    name_column: str | None = None
    weights: Floats | None = None

    @property
    def coordinates(self) -> list[str]:
        """A name for each column of `points`."""
        return entry_names(self.table, self.columns)

    def name(self, row: int) -> str | None:
        return self.name_column and self.table.columns[self.name_column].cell(row).strip()


def read_rows(arguments: Namespace) -> Rows:
    # The parser for numbers would read a name such as 007 as 7.
    opener = open_numbers if arguments.names is None else open_table
    with naming(arguments.file):
        table = opener(arguments.file, read_options(arguments))
        weight_column, name_column = (
            None if name is None else find_columns(table, [name])[0]
            for name in (arguments.weights, arguments.names)
        )
        columns = _choose_columns(table, arguments, {weight_column, name_column})
        points = read_points(arguments.file, table, columns)
        weights = None if weight_column is None else _weights(table, weight_column)
    return Rows(table, columns, points, name_column, weights)


def read_fixed(arguments: Namespace, rows: Rows) -> Rows:
    """The centres of --fixed, with their columns matched to those of the rows."""
    with naming(arguments.fixed):
        options = ReadOptions(decimal=arguments.decimal, encoding=arguments.encoding)
        table = open_table(arguments.fixed, options)
        columns = _matching_columns(table, rows, arguments.metric)
        points = read_points(arguments.fixed, table, columns)
        if points.shape[1] != rows.points.shape[1]:
            raise ValueError(
                f"the file has {count(points.shape[1], 'column')} of numbers, but the rows are "
                f"clustered on {rows.points.shape[1]}: {listing(rows.columns)}"
            )
        used = set(columns)
        others = [name for name in table.columns if name not in used]
        # The column of --names if there is one, or else the first that holds text.
        named = [name for name in others if name.lower() == (rows.name_column or "").lower()]
        named += [name for name in others if is_word(table.columns[name].cell(0))]
    return Rows(table, columns, points, named[0] if named else None)


def _matching_columns(table: Table, rows: Rows, metric: str) -> list[str]:
    if metric == "haversine" and (pair := lat_lon_columns(list(table.columns))):
        return pair
    if table.header is None or rows.table.header is None:
        return coordinate_names(table)
    return table.find(rows.columns)


def _choose_columns(table: Table, arguments: Namespace, taken: set[str | None]) -> list[str]:
    ignored = set(find_columns(table, arguments.ignore))
    is_asked = arguments.columns is not None
    names = find_columns(table, arguments.columns) if is_asked else list(table.columns)
    left_out = ignored if is_asked else ignored | taken
    names = [name for name in dict.fromkeys(names) if name not in left_out]
    may_pick = arguments.metric == "haversine" and (not is_asked or len(names) == 2)
    if may_pick and (pair := lat_lon_columns(names)):
        if pair != names:
            table.notes.append(f"Took the places from {listing(pair)}, with latitude first.")
        return pair
    return names if is_asked else _without_identifiers(table, coordinate_names(table, left_out))


def _without_identifiers(table: Table, names: list[str]) -> list[str]:
    suspects = [name for name in names if is_identifier_name(name)]
    if len(suspects) == len(names):
        return names
    identifiers = [name for name in suspects if holds_identifiers(table, name)]
    if identifiers:
        what = "an identifier" if len(identifiers) == 1 else "identifiers"
        table.notes.append(f"Left out {listing(identifiers)} as {what}; --columns overrules this.")
    left_out = set(identifiers)
    if kept := [name for name in suspects if name not in left_out]:
        table.notes.append(f"Used {listing(kept)} as a quantity; if it is a code, --ignore it.")
    return [name for name in names if name not in left_out]


def _weights(table: Table, name: str) -> Floats:
    weights = complete_numbers(table, name)
    if weights.min() < 0:
        raise ValueError(f"{cite(table, name, int(np.argmax(weights < 0)))}, a negative weight")
    return weights
