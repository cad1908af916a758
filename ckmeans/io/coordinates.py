"""Coordinates from a file. Text and .npy files need only NumPy."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckmeans.io.cells import count
from ckmeans.io.columns import Floats
from ckmeans.io.files import FilePath, map_array, naming, open_table, suffix_of
from ckmeans.io.options import ReadOptions, as_names
from ckmeans.io.table import Table, listing
from ckmeans.io.text import parse_with_numpy
from ckmeans.io.values import ColumnError, checked, cite, for_each_column, read_numbers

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

    A .npy file keeps its dtype, and with `mmap` stays on disk. Any other file gives float64.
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
    return open_table(path, options, parse_with_numpy)


def coordinate_names(table: Table) -> list[str]:
    """Every column but row names and earlier results, which are noted on the table."""
    results = table.earlier_results if len(table.earlier_results) < len(table.columns) else ()
    if results:
        table.notes.append(f"Left out {listing(list(results))}, the results of an earlier run.")
    first, *others = (name for name in table.columns if name not in results)
    if not others or not (table.row_names or _holds_names(table, first)):
        return [first, *others]
    table.notes.append("Left out the first column, which names the rows.")
    return others


def fitted_columns(table: Table, model: Any) -> list[str]:
    """The file's columns in the model's order: by name where both have names."""
    fitted = [str(name) for name in getattr(model, "feature_names_in_", ())]
    are_positions = all(re.fullmatch(r"column_\d+", name) for name in fitted)
    if fitted and (table.header is not None or are_positions):
        is_just_those = table.header is None and len(table.columns) == len(fitted)
        if not is_just_those or set(fitted) == set(table.columns):
            return table.find(fitted)
    names = coordinate_names(table)
    if len(names) != model.n_features_in_:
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
    points = np.empty((table.n_rows, len(names)))
    for i, values in enumerate(for_each_column(partial(complete_numbers, table), names)):
        points[:, i] = values
    return points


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
