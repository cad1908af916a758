"""The fast parsers for large text tables: Arrow's, on threads."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ckmeans.extras import require
from ckmeans.io.cells import MISSING_NUMBERS
from ckmeans.io.columns import CellColumn, Column, Floats, Indices, NumberColumn
from ckmeans.io.records import SPACES
from ckmeans.io.text import TextFile, is_gzipped

arrow = require("pyarrow", "tables")
compute = require("pyarrow.compute", "tables")
csv = require("pyarrow.csv", "tables")

_PROBED_ROWS = 2000
_BLOCK_BYTES_A_COLUMN = 8192  # Each block has a cost for each column.
_MISSING = sorted({spell(mark) for mark in MISSING_NUMBERS for spell in (str.lower, str.upper)})


class ArrowColumn(Column):
    """Cells as Arrow strings, without the spaces before them."""

    def __init__(self, strings: Any) -> None:
        self.strings = strings
        self._cells: CellColumn | None = None

    def __len__(self) -> int:
        return len(self.strings)

    def take(self, rows: Indices) -> ArrowColumn:
        return ArrowColumn(self.strings.take(rows))

    def cell(self, row: int) -> str:
        return str(self.strings[row].as_py())

    def cells(self) -> CellColumn:
        if self._cells is None:
            encoded = self.strings.dictionary_encode().combine_chunks()
            self._cells = CellColumn(encoded.indices.to_numpy(), encoded.dictionary.to_pylist())
        return self._cells

    def plain_numbers(self, decimal: str) -> Floats | None:
        if 4 * len(self.strings[:_PROBED_ROWS].unique()) < _PROBED_ROWS:
            return None  # Reading each distinct cell once is quicker still.
        text = compute.ascii_rtrim_whitespace(self.strings)
        text = compute.if_else(compute.is_in(text, arrow.array(_MISSING)), "nan", text)
        padded = compute.and_(compute.starts_with(text, "0"), compute.ascii_is_decimal(text))
        if _any(compute.not_equal(text.filter(padded), "0")):
            return None
        if decimal == ",":
            if _any(compute.match_substring(text, ".")):
                return None
            text = compute.replace_substring(text, ",", ".")
        try:
            return np.asarray(text.cast(arrow.float64()).to_numpy(), dtype=np.float64)
        except arrow.ArrowInvalid:
            return None


def _any(mask: Any) -> bool:
    return bool(compute.any(mask).as_py())


def parse_with_arrow(file: TextFile) -> list[Column] | None:
    """Read every cell as text."""
    if (columns := _read(file, [False] * file.layout.width)) is None:
        return None
    if _any(_is_blank(columns[0])):
        filled = compute.invert(functools.reduce(compute.and_, map(_is_blank, columns)))
        columns = [strings.filter(filled) for strings in columns]
    return [ArrowColumn(strings) for strings in columns]


def parse_numbers_with_arrow(file: TextFile) -> list[Column] | None:
    """Read as numbers the columns that start with one. No row can then be blank."""
    numeric = file.starts_with_numbers()
    if file.has_decimal_commas or not any(numeric) or (parsed := _read(file, numeric)) is None:
        return None
    columns: list[Column] = []
    for is_numeric in numeric:
        column = parsed.pop(0)  # So that it is freed once it is copied.
        if not is_numeric:
            columns.append(ArrowColumn(column))
            continue
        parts = filter(len, column.chunks)
        # Unlike `to_numpy`, this does not import pandas.
        values = np.concatenate(
            [np.frombuffer(part.buffers()[1], count=len(part)) for part in parts]
        )
        if np.isnan(values).any():
            return None  # Arrow takes words such as nan(1) for one.
        columns.append(NumberColumn(values))
    arrow.default_memory_pool().release_unused()
    return columns


def _read(file: TextFile, numeric: list[bool]) -> list[Any] | None:
    if file.delimiter == SPACES or not file.delimiter.isascii() or file.layout.width == 1:
        return None
    types = {
        str(i): arrow.float64() if is_one else arrow.string() for i, is_one in enumerate(numeric)
    }
    try:
        with arrow.input_stream(file.path, "gzip" if is_gzipped(file.path) else None) as stream:
            columns: list[Any] = csv.read_csv(
                stream,
                csv.ReadOptions(
                    column_names=list(types),
                    skip_rows=file.layout.first_line - 1,
                    encoding=file.options.encoding,
                    block_size=min(max(_BLOCK_BYTES_A_COLUMN * len(types), 1 << 20), 1 << 24),
                ),
                csv.ParseOptions(delimiter=file.delimiter, newlines_in_values=not all(numeric)),
                csv.ConvertOptions(column_types=types, null_values=[]),
            ).columns
    except (arrow.ArrowException, OSError):
        return None
    for i, strings in enumerate(columns):
        if numeric[i]:
            continue
        if _holds(strings, b"\n") or _holds(strings, b"\r"):
            return None  # A stray quote may have swallowed rows.
        if _any(compute.starts_with(strings, " ")):
            columns[i] = compute.ascii_ltrim(strings, " ")
            if _any(compute.starts_with(columns[i], '"')):
                return None  # Arrow sees no quote that follows a space.
    return columns


def _holds(strings: Any, byte: bytes) -> bool:
    """Search the characters of freshly parsed strings as one run, which is many times quicker."""
    return any(byte in chunk.buffers()[2].to_pybytes() for chunk in strings.chunks if len(chunk))


def _is_blank(strings: Any) -> Any:
    return compute.or_(compute.equal(strings, ""), compute.utf8_is_space(strings))
