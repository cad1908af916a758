"""The one form that every file and frame takes: named columns, and a way back to their rows."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from ckmeans.tables.cells import answer_key, parse_number, quote, tidy
from ckmeans.tables.columns import Column
from ckmeans.tables.layout import Layout
from ckmeans.tables.options import ReadOptions
from ckmeans.tables.records import Record

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|gesamt|summe")


@dataclass
class Table:
    columns: dict[str, Column]
    header: list[str] | None  # As typed, one for each column.
    n_rows: int
    rows: Callable[[], Iterator[Sequence[str]]]  # Reads the cells again, as typed.
    locate: Callable[[int], str]  # Tells a person where a row is.
    decimal: str | None = None  # What the file as a whole, or the caller, says.
    decimal_is_given: bool = False
    delimiter: str | None = None
    missing: tuple[str, ...] = ()  # The caller's own marks for a missing value.
    notes: list[str] = field(default_factory=list)

    @property
    def row_names(self) -> str | None:
        """The first column, if it is the only one without a heading, as R and pandas write it."""
        if self.header is None or len(self.header) < 2:
            return None
        first, *others = map(tidy, self.header)
        return next(iter(self.columns)) if first in ("", "Unnamed: 0") and all(others) else None

    def find(self, wanted: Iterable[str], *, by_position: bool = False) -> list[str]:
        """The columns that go by these names, in any letter case.

        Only the command line counts columns, from 1. In Python a 1 would suggest the second.
        """
        names = list(self.columns)
        by_key: dict[str, list[str]] = {}
        for name in names:
            by_key.setdefault(answer_key(name), []).append(name)
        found, absent = [], []
        for name in wanted:
            matches = [name] if name in self.columns else by_key.get(answer_key(name), [])
            if len(matches) == 1:
                found.append(matches[0])
            elif by_position and name.isdecimal() and 1 <= int(name) <= len(names):
                found.append(names[int(name) - 1])
            else:
                absent.append(name)
        if absent:
            raise ValueError(f"no column named {listing(absent)}; the columns are {listing(names)}")
        return found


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
    for name in wanted:
        candidate, copy = name, 1
        while candidate in names or (copy > 1 and candidate in reserved):
            copy += 1
            candidate = f"{name}_{copy}"
        names[candidate] = None
    return list(names)


def laid_out_table(
    columns: list[Column],
    layout: Layout,
    records: Callable[[], Iterator[Record]],
    options: ReadOptions,
    delimiter: str | None = None,
) -> Table:
    """The table of a text file or sheet, without its margins and its row of totals."""
    header = layout.header or [""] * layout.width
    filled = [i for i, name in enumerate(header) if name.strip() or not _is_blank(columns[i])]
    # Only the margins go: an empty column between others is a column of missing values.
    kept = slice(filled[0], filled[-1] + 1)
    columns, header = columns[kept], header[kept]
    n_rows = len(columns[0])
    notes = list(layout.notes)
    decimal = options.decimal or layout.decimal
    if _ends_with_totals(columns, decimal or "."):
        n_rows -= 1
        columns = [column.take(np.arange(n_rows)) for column in columns]
        notes.append("Left out the last row, which holds totals.")

    def locate(row: int) -> str:
        line = next(islice(layout.rows(records()), row, None)).line
        return f"line {line} (data row {row + 1})"

    return Table(
        columns=dict(zip(unique_names(header), columns, strict=True)),
        header=layout.header and header,
        n_rows=n_rows,
        rows=lambda: (cells[kept] for _, cells in islice(layout.rows(records()), n_rows)),
        locate=locate,
        decimal=decimal,
        decimal_is_given=options.decimal is not None,
        delimiter=delimiter,
        missing=options.missing,
        notes=notes,
    )


def _is_blank(column: Column) -> bool:
    return not column.cell(0).strip() and not any(map(str.strip, column.cells().levels))


def _ends_with_totals(columns: list[Column], decimal: str) -> bool:
    """Whether the last row says Total and some column adds up to it. The word alone is a name."""
    last = len(columns[0]) - 1
    if last < 2 or not any(_TOTAL.fullmatch(answer_key(c.cell(last))) for c in columns[:3]):
        return False
    for column in columns:
        total = parse_number(column.cell(last), decimal)
        if total:
            cells = column.cells()
            values = np.array([parse_number(cell, decimal) or 0.0 for cell in cells.levels])
            if math.isclose(values[cells.codes[:last]].sum(), total, rel_tol=1e-3):
                return True
    return False
