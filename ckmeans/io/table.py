"""The one form that every file and frame takes: named columns, and a way back to their rows."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any

import numpy as np

from ckmeans.io.cells import answer_key, count, parse_number, quote, tidy
from ckmeans.io.columns import Column, Floats, VectorColumn
from ckmeans.io.layout import Layout, is_footnote
from ckmeans.io.options import ReadOptions
from ckmeans.io.records import Record

JOINT = "\0"  # Between the cells of a row that is held as one string.
RESULT_COLUMNS = ("cluster", "squared_error")
_TOTAL_WORD = re.compile(r"((grand )?totals?|sum|average|mean|gesamt|summe|mittelwert):?")
_MOST_FOOTER_ROWS = 10


@dataclass
class Table:
    columns: dict[str, Column]
    header: list[str] | None  # As typed, one for each column.
    n_rows: int
    rows: Callable[[], Iterator[Sequence[str]]]  # Reads the cells again, as typed.
    locate: Callable[[int], str]  # Tells a person where a row is.
    # The same rows with their cells joined, if that is quicker and no cell holds a JOINT.
    joined_rows: Callable[[], Iterator[str] | None] = lambda: None
    untyped_rows: Callable[[], Iterator[Sequence[str]]] | None = None  # If `texts` is quicker.
    row_names: str | None = None  # The column that names the rows.
    earlier_results: Collection[str] = ()  # The columns that `--labels` added.
    decimal: str | None = None  # What the file as a whole, or the caller, says.
    decimal_is_given: bool = False
    unclear: dict[str, str] = field(default_factory=dict)  # As in Layout, by name.
    delimiter: str | None = None
    encoding: str | None = "utf-8"  # With -sig if it has a byte-order mark; None for a sheet.
    missing: tuple[str, ...] = ()  # The caller's own marks for a missing value.
    notes: list[str] = field(default_factory=list)

    def texts(self) -> Iterator[Sequence[str]]:
        """The rows, for a caller that needs no number to be a TypedCell."""
        return (self.untyped_rows or self.rows)()

    def vector_columns(self) -> list[str]:
        """The columns that hold a vector in each cell, as embeddings are stored."""
        return [name for name, column in self.columns.items() if isinstance(column, VectorColumn)]

    def find(self, wanted: Iterable[str], *, by_position: bool = False) -> list[str]:
        """The columns that go by these names, in any letter case.

        Only the command line counts columns, from 1. In Python a 1 would suggest the second.
        """
        names = list(self.columns)
        by_key: dict[str, list[str]] = {}
        for name in names:
            by_key.setdefault(_name_key(name), []).append(name)
        found, absent = [], []
        for name in wanted:
            matches = [name] if name in self.columns else by_key.get(_name_key(name), [])
            if len(matches) == 1:
                found.append(matches[0])
            elif by_position and name.isdecimal() and 1 <= int(name) <= len(names):
                found.append(names[int(name) - 1])
            else:
                absent.append(name)
        if absent:
            raise ValueError(f"no column named {listing(absent)}; the columns are {listing(names)}")
        return found


def _name_key(name: str) -> str:
    """Blind also to the apostrophe that `--labels` puts before a name such as +/-."""
    return answer_key(tidy(name)).removeprefix("'")


def new_table(columns: Sequence[Column], header: list[str] | None, **fields: Any) -> Table:
    """Name the columns, and find those that say nothing about their rows."""
    names = unique_names(header or [""] * len(columns))
    results = {
        name: None
        for pair in pairwise(names)
        if tuple(re.sub(r"_\d+$", "", name) for name in pair) == RESULT_COLUMNS
        for name in pair
    }
    return Table(
        dict(zip(names, columns, strict=True)),
        header,
        len(columns[0]),
        row_names=names[0] if header and _starts_with_row_names(header) else None,
        earlier_results=results,
        **fields,
    )


def _starts_with_row_names(header: list[str]) -> bool:
    """Whether the first column is the only one without a heading, as R and pandas write it."""
    first, *others = map(tidy, header)
    return first in ("", "Unnamed: 0") and bool(others) and all(others)


def listing(names: Sequence[str], most: int = 25) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quote, names[:most])) + more


def default_name(position: int) -> str:
    return f"column_{position + 1}"


def unique_names(header: Sequence[str]) -> list[str]:
    """A tidy and different name for each heading, blank and repeated ones included."""
    wanted = [tidy(heading) or default_name(i) for i, heading in enumerate(header)]
    reserved = set(wanted)
    names: dict[str, None] = {}
    copies: dict[str, int] = {}
    for name in wanted:
        candidate, copy = name, copies.get(name, 1)
        while candidate in names or (copy > 1 and candidate in reserved):
            copy += 1
            candidate = f"{name}_{copy}"
        names[candidate], copies[name] = None, copy
    return list(names)


def laid_out_table(
    columns: list[Column],
    layout: Layout,
    records: Callable[[], Iterator[Record]],
    options: ReadOptions,
    delimiter: str | None = None,
    encoding: str | None = None,
) -> Table:
    """The table of a text file or sheet, without its margins and its footer."""
    header = layout.header or [""] * layout.width
    filled = [i for i, name in enumerate(header) if name.strip() or not _is_blank(columns[i])]
    # Only the margins go: an empty column between others is a column of missing values.
    kept = slice(filled[0], filled[-1] + 1)
    columns, header = columns[kept], header[kept]
    notes = list(layout.notes)
    decimal = options.decimal or layout.decimal
    n_rows = _count_data_rows(columns, decimal or ".")
    if n_footer := len(columns[0]) - n_rows:
        columns = [column.take(np.arange(n_rows)) for column in columns]
        notes.append(f"Left out {count(n_footer, 'row')} of totals or notes below the data.")

    lines: list[int] = []

    def locate(row: int) -> str:
        if row >= len(lines):  # Doubling bounds the rereading, however many columns ask.
            lines[:] = [
                line for line, _ in islice(layout.rows(records()), min(2 * row + 1, n_rows))
            ]
        return f"line {lines[row]} (data row {row + 1})"

    names, unclear = unique_names(header), {} if decimal else layout.unclear
    return new_table(
        columns,
        layout.header and header,
        rows=lambda: (cells[kept] for _, cells in islice(layout.rows(records()), n_rows)),
        locate=locate,
        decimal=decimal,
        decimal_is_given=options.decimal is not None,
        unclear={names[i - kept.start]: cell for i, cell in unclear.items()},
        delimiter=delimiter,
        encoding=encoding,
        missing=options.missing,
        notes=notes,
    )


def _is_blank(column: Column) -> bool:
    return not column.cell(0).strip() and not any(map(str.strip, column.cells().levels))


def _count_data_rows(columns: list[Column], decimal: str) -> int:
    """How many rows stand above the totals, averages and footnotes that end a sheet."""
    stop = end = len(columns[0])
    for row in range(end - 1, max(end - 1 - _MOST_FOOTER_ROWS, 1), -1):
        cells = [column.cell(row) for column in columns]
        is_named = any(map(_names_a_total, columns[:3], cells))
        is_note = len(cells) > 1 and row == stop - 1 and is_footnote(cells)
        if is_note or _sums_up(columns, cells, row, decimal, is_named):
            stop = row
        elif not is_named:
            break
    return stop


def _names_a_total(column: Column, cell: str) -> bool:
    """An "Average" that other rows give too is an answer."""
    if not _TOTAL_WORD.fullmatch(answer_key(cell)):
        return False
    text = column.cells()
    return bool(text.counts()[text.levels.index(cell)] == 1)


def _sums_up(
    columns: list[Column], cells: list[str], row: int, decimal: str, is_named: bool
) -> bool:
    """Whether a row is worked out from those above. A word such as Total alone is a name."""

    def above(column: Column, n_rows: int) -> Floats:
        part = column.take(np.arange(n_rows))
        if (values := part.plain_numbers(decimal)) is None:
            text = part.cells()
            values = np.array([parse_number(cell, decimal) for cell in text.levels], float)
            values = values[text.codes]
        return values[~np.isnan(values)]

    given = [
        (column, value)
        for column, cell in zip(columns, cells, strict=True)
        if (value := parse_number(cell, decimal))
    ]
    if is_named:
        pairs = [(terms, value) for column, value in given if (terms := above(column, row)).size]
        is_sum = [math.isclose(terms.sum(), value, rel_tol=1e-3) for terms, value in pairs]
        is_mean = [abs(terms.mean() - value) < 0.05 * terms.std() for terms, value in pairs]
        return any(is_sum) or (bool(pairs) and all(is_mean))
    # With no word to go by, every number must be a sum. The first rows rule most out cheaply.
    return (
        row >= 10
        and len(given) > 1
        and all(0 < above(column, 10).max(initial=0) < value / 2 for column, value in given)
        and all(math.isclose(above(c, row).sum(), value, rel_tol=1e-6) for c, value in given)
    )
