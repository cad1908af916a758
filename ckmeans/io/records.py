"""Cutting lines of text into cells, and finding the delimiter that does it."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import NamedTuple

from ckmeans.io.cells import is_number

SPACES = " "  # As a delimiter: any run of spaces and tabs.
NO_DELIMITER = "\x1f"
# In order of preference. A comma comes last because it also occurs inside numbers and prose.
_DELIMITERS = "\t;|,"
_FENCE = re.compile(r"```\w*\s*")
_QUOTED_BETWEEN_SPACES = re.compile(r'(?<!\S)"(?:[^"]|"")*"(?!\S)')
# A cell that starts with a quotation mark, but is not quoted text.
_STRAY_QUOTE = re.compile(r'(?<![^\t]) *"(?!(?:[^"\t]|"")*" *(?![^\t\r\n]))[^\t\r\n]*')
_JUDGED_LINES = 200
_JUDGED_CELLS = 2000


class Record(NamedTuple):
    """One row of cells, and the line or sheet row on which it starts, counted from 1."""

    line: int
    cells: list[str]


def cells_of(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def with_spaces(line: str) -> str:
    """A line of a file that is delimited by SPACES, as `cells_of` needs it."""
    return line.replace("\t", " ").strip()


def split_records(
    lines: Iterable[str], delimiter: str, *, check_quotes: bool = True
) -> Iterator[Record]:
    """The rows that hold anything. A quoted cell may span lines."""
    pending: list[str] = []

    def remembered() -> Iterator[str]:
        for text in escape_literal_quotes(lines) if delimiter == "\t" else lines:
            pending.append(with_spaces(text) + "\n" if delimiter == SPACES else text)
            yield pending[-1]

    line = 1
    try:
        for cells in cells_of(remembered(), delimiter):
            if check_quotes and len(pending) > 1:
                # A stray quote swallows the rows after it, and only strict parsing notices.
                next(cells_of(pending, delimiter, strict=True))
            if any(map(str.strip, cells)) and not _FENCE.fullmatch(pending[0]):
                yield Record(line, cells)
            line += len(pending)
            pending.clear()
    except csv.Error as error:
        if not check_quotes:
            return
        cause = "opens a quote that is not closed properly" if len(pending) > 1 else "is not a row"
        raise ValueError(f"line {line} {cause} ({error})") from None


def escape_literal_quotes(lines: Iterable[str]) -> Iterator[str]:
    """Quote the cells of a tab-separated dump that start with a stray quotation mark.

    Such dumps use no quoting. A line that has all its tabs is a whole row, unless the next line
    lacks some: then it may start a quoted cell that spans the two.
    """
    remaining = iter(lines)
    top = list(islice(remaining, _JUDGED_LINES))
    n_tabs = commonest_width([line.split("\t") for line in top if line.strip()] or [[""]]) - 1
    is_inside_quotes = False
    for line, following in pairwise(chain(top, remaining, ["\t" * n_tabs])):
        if '"' in line:
            if not is_inside_quotes and 0 < n_tabs == line.count("\t"):
                is_closed = line.count('"') % 2 == 0
                if is_closed or following.count("\t") == n_tabs:
                    yield _STRAY_QUOTE.sub(_quoted, line)
                    continue
            is_inside_quotes ^= line.count('"') % 2 == 1
        yield line


def _quoted(cell: re.Match[str]) -> str:
    return '"' + cell[0].lstrip(" ").replace('"', '""') + '"'


class _Split(NamedTuple):
    """How well one delimiter cuts a sample."""

    delimiter: str
    width: int  # The commonest number of cells.
    rows: list[list[str]]  # The rows of that width.

    def cells(self) -> list[str]:
        """Cells of the last rows, which are the least likely to be titles."""
        return [cell for row in self.rows[-1 - _JUDGED_CELLS // self.width :] for cell in row]

    def rows_of_numbers(self) -> int:
        return sum(all(map(is_number, row)) for row in self.rows)

    def numbers_per_row(self) -> float:
        cells = self.cells()
        return self.width * sum(map(is_number, cells)) / len(cells)


def commonest_width(rows: list[list[str]]) -> int:
    """The usual number of cells in a row. A tie goes to the later rows, as titles come first."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _split(lines: list[str], delimiter: str) -> _Split:
    rows = [record.cells for record in split_records(lines, delimiter, check_quotes=False)]
    width = commonest_width(rows) if rows else 1
    return _Split(delimiter, width, [row for row in rows if len(row) == width])


def find_delimiter(lines: list[str], decimal: str | None) -> str:
    """The delimiter of a file that starts with these lines."""
    declared = re.fullmatch(r'"?sep=([^"\r\n])"?\s*', lines[0])
    if declared:
        return declared[1]
    lines = [line for line in lines if not line.startswith("# ")] or lines
    if _is_one_column_with_decimal_commas(lines, decimal):
        return NO_DELIMITER
    unquoted = _QUOTED_BETWEEN_SPACES.sub("", "".join(lines))
    marks = [mark for mark in _DELIMITERS if mark in unquoted]
    splits = [split for mark in marks if (split := _split(lines, mark)).width > 1]
    spaced = _split(lines, SPACES)
    if not splits:
        return SPACES if _is_spaced_table(spaced, lines) else NO_DELIMITER
    most_rows = max(len(split.rows) for split in splits)
    best = max(
        (split for split in splits if len(split.rows) >= 0.6 * most_rows),
        key=lambda split: (round(split.numbers_per_row()), len(split.rows)),
    )
    return SPACES if _spaces_do_better(spaced, best) else best.delimiter


def _is_spaced_table(spaced: _Split, lines: list[str]) -> bool:
    """Tell columns set apart by spaces from one column of phrases."""
    if spaced.width == 1:
        return False
    filled = sum(1 for line in lines if line.strip())
    return spaced.numbers_per_row() >= 0.5 or len(spaced.rows) == filled


def _spaces_do_better(spaced: _Split, best: _Split) -> bool:
    if spaced.width == 1 or len(spaced.rows) < len(best.rows):
        return False
    if best.delimiter == "\t":
        # Tabs that only line columns up come in uneven runs. Even ones with gaps mark empty cells.
        if len(spaced.rows) == len(best.rows) and spaced.width <= best.width:
            return False
        return spaced.rows_of_numbers() > best.rows_of_numbers()
    if spaced.numbers_per_row() > best.numbers_per_row() + 0.5 and len(spaced.rows) > len(
        best.rows
    ):
        return True
    # A cell that holds a space was quoted.
    holders = [cell for cell in spaced.cells() if best.delimiter in cell]
    return all(" " in cell or is_number(cell) for cell in holders)


def _is_one_column_with_decimal_commas(lines: list[str], decimal: str | None) -> bool:
    """Lines such as 12,5 are two whole numbers unless the caller or a lone header says not."""
    first, *rest = [line.strip() for line in lines if line.strip()] or [""]
    is_pair = re.compile(r"-?\d+(,\d+)?").fullmatch
    if decimal == "." or not all(map(is_pair, rest)) or not any("," in line for line in rest):
        return False
    if decimal == ",":
        return True
    if is_number(first) or re.search(r"[,;\t]", first):
        return False
    raise ValueError(
        f"lines such as {rest[0]!r} under the heading {first[:60]!r} could be one number or two: "
        "set decimal to ',' for one, or delimiter to ',' for two"
    )
