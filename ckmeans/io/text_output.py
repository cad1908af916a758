"""Writing delimited text that a spreadsheet shows as it was typed."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import BinaryIO

from ckmeans.io.cells import is_formula
from ckmeans.io.table import Table

# Run on a row's cells, each after a NUL. It spares most rows a look at every cell.
_MAY_HOLD_FORMULA = re.compile(r"\0\s*(?:[=+@]|-(?![0-9]+(?:\.[0-9]+)?\0))")


def needs_mark(table: Table) -> bool:
    """Whether to write a byte-order mark, without which Excel does not read text as UTF-8.

    UTF-8 input keeps what it had. A sheet or another encoding gets one unless all is ASCII.
    """
    if table.encoding in ("utf-8", "utf-8-sig"):
        return table.encoding == "utf-8-sig"
    return not all("".join(row).isascii() for row in chain([table.header or []], table.rows()))


def write_delimited(
    stream: BinaryIO, rows: Iterable[Sequence[str]], delimiter: str, mark: bool, verbatim: bool
) -> int:
    """Write UTF-8, and return how many cells got an apostrophe so as not to be formulas."""
    n_formulas = 0
    text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    try:
        text.write("\ufeff" * mark)
        writer = csv.writer(text, delimiter=delimiter)
        for row in rows:
            if not verbatim and _MAY_HOLD_FORMULA.search("\0" + "\0".join(row)):
                flags = list(map(is_formula, row))
                row = ["'" * flag + cell for flag, cell in zip(flags, row, strict=True)]
                n_formulas += sum(flags)
            writer.writerow(row)
    finally:
        text.detach()
    return n_formulas
