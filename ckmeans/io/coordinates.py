"""Coordinates from a file. Text and .npy files need only NumPy."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckmeans.io.cells import count, quote
from ckmeans.io.columns import Floats, VectorColumn
from ckmeans.io.files import FilePath, map_array, naming, open_table, parse_coordinates, suffix_of
from ckmeans.io.options import ReadOptions, as_names
from ckmeans.io.table import Table, listing
from ckmeans.io.values import ColumnError, checked, cite, for_each_column, read_numbers
from ckmeans.metrics.latlon import find_lat_lon
from ckmeans.points.vectors import VectorError

_BLOCK_CELLS = 1 << 15
_ENTRY = re.compile(r"\[[0-9]+\]$")
_ADVICE_ON_TEXT = "choose the columns to use, or segment the table, which takes text"


def load_points(
    path: FilePath,
    *,
    columns: Sequence[str] | None = None,
    mmap: bool = False,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> NDArray[Any]:
    """Read a file of numbers as an array with a row for each point.

    A .npy file keeps its dtype, and with `mmap` stays on disk. A column of vectors is read
    alone, and keeps its dtype. Anything else gives float64.
    `columns` picks columns by name; by default all are read but a first one of row names.
    The other options are those of `read_table`. A cell that is not a finite number raises a
    ValueError that names its line.
    """
    with naming(path):
        table = open_numbers(path, ReadOptions(header, delimiter, decimal, encoding, sheet))
        names = coordinate_names(table) if columns is None else table.find(as_names(columns))
        points = read_points(path, table, names)
    return np.array(points) if isinstance(points, np.memmap) and not mmap else points


def open_numbers(path: FilePath, options: ReadOptions) -> Table:
    return open_table(path, options, parse_coordinates)


def coordinate_names(table: Table, ignored: Container[str | None] = ()) -> list[str]:
    """Every column but row names and earlier results, which are noted on the table.

    A column of vectors is taken alone, since what stands beside it only describes the rows.
    """
    if vectors := [name for name in table.vector_columns() if name not in ignored]:
        if len(vectors) > 1:
            raise ValueError(f"{listing(vectors)} all hold vectors: choose the columns to use")
        if len(table.columns) > 1:
            table.notes.append(f"Used only {listing(vectors)}, which holds a vector in each row.")
        return vectors
    results = table.earlier_results if len(table.earlier_results) < len(table.columns) else ()
    if results:
        table.notes.append(f"Left out {listing(list(results))}, the results of an earlier run.")
    first, *others = (name for name in table.columns if name not in results)
    names = [first, *others]
    if others and first not in ignored and (table.row_names or _holds_names(table, first)):
        table.notes.append("Left out the first column, which names the rows.")
        names = others
    return [name for name in names if name not in ignored]


def lat_lon_columns(names: list[str]) -> list[str] | None:
    """The latitude and the longitude among these names, in that order, if they stand out."""
    positions = find_lat_lon(names)
    return None if positions is None else [names[i] for i in positions]


def fitted_columns(table: Table, model: Any) -> list[str]:
    """The file's columns in the model's order: by name where both have names."""
    fitted = [str(name) for name in getattr(model, "feature_names_in_", ())]
    if table.vector_columns():
        fitted = list(dict.fromkeys(n if n in table.columns else _ENTRY.sub("", n) for n in fitted))
    # Latitude may be spelled otherwise than in the fit, or the fit may have had no names.
    is_respelled = not fitted or (
        find_lat_lon(fitted) == (0, 1) and set(fitted) - set(table.columns)
    )
    if model.metric == "haversine" and is_respelled and (pair := lat_lon_columns([*table.columns])):
        return pair
    are_positions = all(re.fullmatch(r"column_\d+", name) for name in fitted)
    if fitted and (table.header is not None or are_positions):
        is_just_those = table.header is None and len(table.columns) == len(fitted)
        if not is_just_those or set(fitted) == set(table.columns):
            return table.find(fitted)
    names = coordinate_names(table)
    if len(names) != model.n_features_in_ and not table.vector_columns():
        raise ValueError(
            f"the file has {count(len(names), 'column')}, but the model was fitted on "
            f"{model.n_features_in_}, and there are no names to match them by"
        )
    return names


def _holds_names(table: Table, name: str) -> bool:
    column = table.columns[name]
    if column.plain_numbers(".") is not None:
        return False
    numbers = read_numbers(table, name)
    # A unit after a number makes it a word, but not a name.
    starts_as_number = all(cell.strip().lstrip("-")[:1].isdigit() for cell in column.cells().levels)
    return numbers.distinct_words == table.n_rows and not starts_as_number


def read_points(path: FilePath, table: Table, names: list[str]) -> NDArray[Any]:
    """The named columns side by side. All of a .npy file's come back as a memory map."""
    if not names:
        raise ValueError("no columns are left to cluster")
    if suffix_of(path) == ".npy":
        array, position = map_array(path), {name: i for i, name in enumerate(table.columns)}
        if names == list(position):
            return array
        return np.array(array[:, [position[name] for name in names]], order="C")
    if set(names).intersection(table.vector_columns()):
        parts = list(for_each_column(partial(_block, table), names))
        return parts[0] if len(parts) == 1 else np.hstack(parts)
    columns = list(for_each_column(partial(complete_numbers, table), names))
    points = np.empty((table.n_rows, len(names)))
    # In blocks that stay in the cache, since every column writes a little to each row.
    step = 256 + _BLOCK_CELLS // len(names)
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        points[rows] = np.array([values[rows] for values in columns]).T
    return points


def _block(table: Table, name: str) -> NDArray[Any]:
    column = table.columns[name]
    if not isinstance(column, VectorColumn):
        return complete_numbers(table, name)[:, None]
    try:
        vectors = column.vectors()
    except VectorError as error:
        fault = f"column {quote(name)}, in {table.locate(error.row)}, {error.problem}"
        raise ColumnError(fault, "correct it or remove the row") from None
    is_faulty = ~np.isfinite(vectors).all(axis=1)
    if is_faulty.any():
        where = cite(table, name, int(is_faulty.argmax()))
        raise ColumnError(f"{where}, with a value that is missing or not finite", "correct it")
    return vectors


def entry_names(table: Table, names: list[str]) -> list[str]:
    """A name for each column that `read_points` gives: v[0], v[1] and so on for vectors."""
    entries = []
    for name in names:
        column = table.columns[name]
        if isinstance(column, VectorColumn):
            entries += [
                f"{name}[{i}]" for i in range(column.take(np.array([0])).vectors().shape[1])
            ]
        else:
            entries.append(name)
    return entries


def complete_numbers(table: Table, name: str) -> Floats:
    """A column that must have a finite number in every row."""
    numbers = read_numbers(table, name)
    advice = "correct it" if numbers.has_slips else _ADVICE_ON_TEXT
    values = checked(table, name, numbers, advice)
    is_missing = np.isnan(values)
    if is_missing.any():
        raise ColumnError(
            f"{cite(table, name, int(is_missing.argmax()))}, a missing value (NaN)",
            "fill it in, remove the row, or segment the table, which takes missing values",
        )
    return values
