"""Writing delimited text that a spreadsheet shows as it was typed."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import BinaryIO

from ckmeans.io.cells import is_formula
from ckmeans.io.table import JOINT, Table

_BATCH_CELLS = 20_000
# Run on cells that each follow and precede a JOINT. It spares most cells a look of their own.
_MAY_HOLD_FORMULA = re.compile(
    r"\0\s*(?:[=+@]|-(?![0-9]+(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]{1,2})?\0))"
)

# Some rows as cells, and the same with each row's cells joined.
_Batch = tuple[Iterable[Sequence[str]], list[str]]


def needs_mark(table: Table) -> bool:
    """Whether to write a byte-order mark, without which Excel does not read text as UTF-8.

    UTF-8 input keeps what it had. A sheet or another encoding gets one unless all is ASCII.
    """
    if table.encoding in ("utf-8", "utf-8-sig"):
        return table.encoding == "utf-8-sig"
    texts = chain(table.header or [], chain.from_iterable(joined for _, joined in _batches(table)))
    return not all(map(str.isascii, texts))


def write_delimited(
    stream: BinaryIO,
    table: Table,
    header: Sequence[str],
    added: Iterable[str],
    delimiter: str,
    verbatim: bool,
) -> int:
    """Write UTF-8, and return how many cells got an apostrophe so as not to be formulas.

    `added` holds for each row some more cells, joined.
    """
    text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    try:
        text.write("\ufeff" * needs_mark(table))
        writer, remaining = csv.writer(text, delimiter=delimiter), iter(added)
        guard = _FormulaGuard()
        writer.writerow(header if verbatim else guard(header))
        for rows, joined in _batches(table):
            ends = list(islice(remaining, len(joined)))
            lines = list(map(JOINT.join, zip(joined, ends, strict=True)))
            cells = JOINT.join(["", *lines, ""])
            is_risky = not verbatim and _may_hold_formula(cells)
            needs_quotes = any(mark in cells for mark in (delimiter, '"', "\r", "\n"))
            if is_risky or needs_quotes or cells.count(JOINT) != len(lines) * len(header) + 1:
                whole = ([*row, *end.split(JOINT)] for row, end in zip(rows, ends, strict=True))
                writer.writerows(map(guard, whole) if is_risky else whole)
            else:
                text.write("\r\n".join([*lines, ""]).replace(JOINT, delimiter))
    finally:
        text.detach()
    return guard.count


def _batches(table: Table) -> Iterator[_Batch]:
    size, plain = 1 + _BATCH_CELLS // len(table.columns), table.joined_rows()
    if plain is not None:
        while joined := list(islice(plain, size)):
            yield (row.split(JOINT) for row in joined), joined
        return
    remaining = table.texts()
    while rows := list(islice(remaining, size)):
        yield rows, list(map(JOINT.join, rows))


def _may_hold_formula(cells: str) -> bool:
    has_sign = "-" in cells or "=" in cells or "+" in cells or "@" in cells
    return has_sign and _MAY_HOLD_FORMULA.search(cells) is not None


class _FormulaGuard:
    """Puts an apostrophe before each formula in a row, and counts them."""

    count = 0

    def __call__(self, row: Sequence[str]) -> Sequence[str]:
        if not _may_hold_formula(JOINT.join(["", *row, ""])):
            return row
        flags = list(map(is_formula, row))
        self.count += sum(flags)
        return ["'" * flag + cell for flag, cell in zip(flags, row, strict=True)]
