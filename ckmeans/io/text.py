"""Delimited text, plain or gzipped."""

from __future__ import annotations

import codecs
import gzip
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, repeat, tee
from pathlib import Path
from typing import IO

import numpy as np

from ckmeans.io.cells import is_number
from ckmeans.io.columns import CellColumn, Column, NumberColumn, columns_of_rows
from ckmeans.io.layout import SAMPLE_ROWS, Layout, find_layout, padded
from ckmeans.io.options import ReadOptions
from ckmeans.io.records import (
    SPACES,
    Record,
    cells_of,
    escape_literal_quotes,
    find_delimiter,
    split_records,
    with_spaces,
)
from ckmeans.io.table import JOINT, Table, laid_out_table

_LONGEST_LINE = 1 << 24
_SAMPLE_CHARACTERS = 1 << 19
_LEAST_SAMPLE_ROWS = 8
_BATCH_CELLS = 20_000
ARFF_REFUSAL = (
    "ARFF files cannot be read: save the data as CSV, which Weka's ArffViewer does, "
    "or load it with scipy.io.arff"
)
_ARFF_STARTS = ("@relation ", "@relation\t")
_SWAPPED_MARKS = str.maketrans(",.", ".,")


@dataclass(frozen=True)
class TextFile:
    """A file whose layout is known."""

    path: Path
    options: ReadOptions
    delimiter: str
    layout: Layout

    def records(self) -> Iterator[Record]:
        with _open(self.path, self.options) as stream:
            yield from split_records(stream, self.delimiter)

    @property
    def has_decimal_commas(self) -> bool:
        return (self.options.decimal or self.layout.decimal) == ","

    def starts_with_numbers(self) -> list[bool]:
        """For each column, whether its first cell is a number."""
        return [is_number(cell) for cell in next(self.layout.rows(self.records())).cells]

    def joined_rows(self, n_read: int, n_kept: int) -> Iterator[str] | None:
        """The first `n_kept` rows, if there is just one line for each of the `n_read` rows.

        The reader has then skipped no line and joined none, so its rules need not run again.
        """
        count = 0
        for lines in self._filled_lines():
            text = "".join(lines)
            if JOINT in text or (self.delimiter == "\t" and '"' in text):
                return None
            count += len(lines)
        rows = chain.from_iterable(map(self._joined, self._filled_lines()))
        return islice(rows, n_kept) if count == n_read else None

    def _joined(self, lines: list[str]) -> Iterator[str]:
        delimiter, width = self.delimiter, self.layout.width
        text = delimiter.join(["", *lines])
        needs_parsing = '"' in text or (" " in text and delimiter + " " in text)
        if needs_parsing or set(map(str.count, lines, repeat(delimiter))) != {width - 1}:
            rows = cells_of(lines, delimiter)
            return (JOINT.join(row if len(row) == width else padded(row, width)) for row in rows)
        return map(str.replace, lines, repeat(delimiter), repeat(JOINT))

    def _filled_lines(self) -> Iterator[list[str]]:
        with _open(self.path, self.options) as stream:
            lines = islice(stream, self.layout.first_line - 1, None)
            bare = map(str.rstrip, lines, repeat("\r\n"))
            filled = filter(None, map(with_spaces, bare) if self.delimiter == SPACES else bare)
            while batch := list(islice(filled, 1 + _BATCH_CELLS // self.layout.width)):
                yield batch


# Reads a regular file quickly, or returns None to leave it to the cell-by-cell reader, which
# defines the result and names the line of any fault.
FastParser = Callable[[TextFile], "list[Column] | None"]


def read_text(path: Path, options: ReadOptions, fast_parser: FastParser) -> Table:
    lines = _first_lines(path, options)
    if next((line for line in lines if line[0] != "%"), "%").lower().startswith(_ARFF_STARTS):
        raise ValueError(ARFF_REFUSAL)
    delimiter = options.delimiter or find_delimiter(lines, options.decimal)
    with _open(path, options) as stream:
        size = min(SAMPLE_ROWS, len(lines))
        sample = list(islice(split_records(stream, delimiter), size))
    if sample and sample[0].cells[0] == "sep=":
        del sample[0]
    with _open(path, options) as stream:
        top = enumerate(islice(stream, sample[-1].line if sample else 0), start=1)
        quoted_lines = {number for number, line in top if line.startswith('"')}
    layout = find_layout(sample, delimiter, options.header, quoted_lines)
    file = TextFile(path, options, delimiter, layout)
    columns = None if _has_literal_quotes(file) else fast_parser(file)
    if columns is None:
        rows = (cells for _, cells in file.layout.rows(file.records()))
        columns = columns_of_rows(rows, file.layout.width)
    encoding = _encoding_with_mark(path, options)
    table = laid_out_table(columns, file.layout, file.records, options, delimiter, encoding)
    if len(table.columns) == layout.width:
        table.joined_rows = partial(file.joined_rows, len(columns[0]), table.n_rows)
    return table


def _has_literal_quotes(file: TextFile) -> bool:
    """Whether some quotation marks are text, which the fast parsers would not know."""
    if file.delimiter != "\t":
        return False
    with _open(file.path, file.options) as stream:
        if not any('"' in part for part in iter(partial(stream.read, 1 << 20), "")):
            return False
        stream.seek(0)
        lines, copies = tee(stream)
        return any(map(str.__ne__, lines, escape_literal_quotes(copies)))


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path, options: ReadOptions) -> IO[str]:
    encoding = "utf-8-sig" if codecs.lookup(options.encoding).name == "utf-8" else options.encoding
    if is_gzipped(path):
        return gzip.open(path, "rt", encoding=encoding, newline="")
    return open(path, encoding=encoding, newline="")


def _encoding_with_mark(path: Path, options: ReadOptions) -> str:
    encoding = codecs.lookup(options.encoding).name
    if not encoding.startswith("utf-8"):
        return encoding
    with gzip.open(path) if is_gzipped(path) else open(path, "rb") as stream:
        return "utf-8-sig" if stream.read(3) == codecs.BOM_UTF8 else "utf-8"


def _first_lines(path: Path, options: ReadOptions) -> list[str]:
    """The first lines that are not blank: fewer if they are long."""
    lines: list[str] = []
    size = 0
    with _open(path, options) as stream:
        while line := stream.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise ValueError(f"a line is longer than {_LONGEST_LINE:,} characters")
            if line.strip():
                lines.append(line)
                size += len(line)
            is_enough = size > _SAMPLE_CHARACTERS and len(lines) >= _LEAST_SAMPLE_ROWS
            if is_enough or len(lines) == SAMPLE_ROWS:
                break
    if not lines:
        raise ValueError("the file is empty")
    return lines


def parse_with_numpy(file: TextFile) -> list[Column] | None:
    """A fast parser for coordinates. It reads 007 as 7, so it is not for codes."""
    layout, numeric, has_commas = file.layout, file.starts_with_numbers(), file.has_decimal_commas
    # Swapping the marks would also change text cells, and a comma delimiter.
    if not any(numeric) or (has_commas and (file.delimiter == "," or not all(numeric))):
        return None
    with _open(file.path, file.options) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        lines: Iterator[str] = islice(stream, layout.first_line - 1, None)
        try:
            parsed = np.loadtxt(
                (line.translate(_SWAPPED_MARKS) for line in lines) if has_commas else lines,
                dtype=[(f"f{i}", "f8" if number else "O") for i, number in enumerate(numeric)],
                delimiter=None if file.delimiter == SPACES else file.delimiter,
                comments=None,
                quotechar='"',
                ndmin=1,
            )
        except ValueError:
            return None
    columns: list[Column] = []
    for i, number in enumerate(numeric):
        column = NumberColumn(parsed[f"f{i}"]) if number else CellColumn.of(parsed[f"f{i}"])
        if isinstance(column, CellColumn) and any(map(_has_odd_quotes, column.levels)):
            return None
        columns.append(column)
    return columns


def _has_odd_quotes(cell: str) -> bool:
    """Whether a fast parser may have treated this cell's quotes in its own way."""
    return "\n" in cell or "\r" in cell or cell.lstrip().startswith('"')
