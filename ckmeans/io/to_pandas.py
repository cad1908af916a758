"""A file as a pandas frame."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ckmeans.extras import require
from ckmeans.io.cells import LARGEST_EXACT_INTEGER
from ckmeans.io.columns import VectorColumn
from ckmeans.io.files import FilePath, naming, open_table
from ckmeans.io.options import ReadOptions, as_names
from ckmeans.io.table import Table
from ckmeans.io.values import checked, for_each_column, mixture_note, read_answers, read_numbers

if TYPE_CHECKING:
    import pandas


def read_table(
    path: FilePath,
    *,
    categorical: Sequence[str] | None = None,
    missing: Sequence[str] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> pandas.DataFrame:
    """Read delimited text, a workbook, Parquet or .npy into a pandas frame.

    The layout is found from the contents, and `frame.attrs["notes"]` says what was skipped.
    Row names become the index. Stray words in columns of numbers raise a ValueError that
    names each column and line.

    Parameters
    ----------
    categorical : columns to keep as categories, whatever they hold.
    missing : further ways in which the file marks a missing value, such as "refused" or "-99".
    header : whether a row names the columns.
    delimiter : the character between cells; a space stands for any run of spaces and tabs.
    decimal : "." or ",".
    encoding : of a text file.
    sheet : of a workbook; by default the fullest.
    """
    library = require("pandas", "tables")
    options = ReadOptions(header, delimiter, decimal, encoding, sheet, as_names(missing))
    with naming(path):
        table = open_table(path, options)
        as_text = set(table.find(as_names(categorical)))
        as_text.update(name for name, c in table.columns.items() if c.is_declared_categorical)

        def read(name: str) -> Any:
            is_category = name in as_text
            return library.Categorical(_text(table, name)) if is_category else _typed(table, name)

        data = dict(zip(table.columns, list(for_each_column(read, table.columns)), strict=True))
    index = data.pop(table.row_names) if table.row_names else None
    frame: pandas.DataFrame = library.DataFrame(data, index=index)
    frame.attrs["notes"] = table.notes
    return frame


def _typed(table: Table, name: str) -> NDArray[Any]:
    if isinstance(column := table.columns[name], VectorColumn):
        cells: NDArray[Any] = column.series.to_numpy()
        return cells
    numbers = read_numbers(table, name)
    is_text = numbers.is_text or (name == table.row_names and numbers.distinct_words > 0)
    if name != table.row_names and (note := mixture_note(table, name, numbers, is_text)):
        warnings.warn(note, stacklevel=2)
    if is_text:
        return _text(table, name)
    values = checked(table, name, numbers)
    if not np.array_equal(values, np.rint(values), equal_nan=True):
        return values
    if np.any(np.abs(values) >= LARGEST_EXACT_INTEGER):
        text = _text(table, name)  # Long identifiers would lose their last digits as floats.
        return text if all(cell is None or cell.isdecimal() for cell in text) else values
    return values if np.isnan(values).any() else values.astype(np.int64)


def _text(table: Table, name: str) -> NDArray[np.object_]:
    """The cells without their padding, and None for the missing ones."""
    cells, answers = table.columns[name].cells(), read_answers(table, name)
    text: NDArray[np.object_] = np.array([c.strip() for c in cells.levels], object)[cells.codes]
    if answers.keys[0] == "":
        text[answers.codes == 0] = None
    return text
