"""Reading a whole column as numbers or as answers, and telling which of the two it holds."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import compress
from typing import TypeVar

import numpy as np

from ckmeans.io.cells import (
    MISSING_ANSWERS,
    MISSING_NUMBERS,
    TypedCell,
    answer_key,
    form_of,
    is_zero_padded,
    parse_number,
    proven_decimal,
    quote,
    tidy,
    unit_of,
)
from ckmeans.io.columns import CellColumn, Floats, Indices
from ckmeans.io.table import Table, listing

_Result = TypeVar("_Result")
_Doubt = tuple[str, str] | None  # Why values cannot be trusted, and what to do.
# Words among numbers are taken for slips, unless the column is a short scale with a common
# word in it (0, 1, 2, "3+"), or holds so many different words that it must be codes.
_MOST_STEPS_OF_A_SCALE = 12
_LEAST_SHARE_OF_A_STEP = 0.05
_MOST_SLIPS = 20
# Answers in their own right among words, but among numbers they say that there is none.
_NON_ANSWER = re.compile(
    r"(i )?(do(n['\u2019]?t| not) know|prefer not to (say|answer))"
    r"|not (sure|applicable)|no (answer|opinion)",
    re.IGNORECASE,
)
_WAYS_OUT = "correct it, list it as missing, or name the column as categorical or as one to ignore"


@dataclass
class Numbers:
    """A column read as numbers, whether or not that is what it holds."""

    values: Floats  # NaN where a cell is missing or is a word.
    word_rows: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    distinct_words: int = 0
    distinct_numbers: int = 0  # Counted only if there is text.
    is_zero_padded: bool = False
    doubt: _Doubt = None
    non_answer_row: int | None = None  # The first that says "Don't know" or the like.

    @property
    def is_mostly_numbers(self) -> bool:
        n_numbers = int(np.count_nonzero(~np.isnan(self.values)))
        return n_numbers >= len(self.word_rows) or self.distinct_numbers > self.distinct_words + 1

    @property
    def has_slips(self) -> bool:
        """Whether this is a column of numbers with stray words in it."""
        if not self.distinct_words or self.distinct_words > _MOST_SLIPS:
            return False
        is_short = self.distinct_words + self.distinct_numbers <= _MOST_STEPS_OF_A_SCALE
        is_common = len(self.word_rows) >= max(3, _LEAST_SHARE_OF_A_STEP * len(self.values))
        return self.is_mostly_numbers and not (is_short and is_common)

    @property
    def is_text(self) -> bool:
        if self.non_answer_row is not None and not self.distinct_numbers:
            return True
        return self.is_zero_padded or bool(self.distinct_words and not self.has_slips)


def read_numbers(table: Table, name: str) -> Numbers:
    column = table.columns[name]
    values = column.plain_numbers(table.decimal or ".")
    numbers = _parse_cells(table, column.cells()) if values is None else Numbers(values)
    if name in table.unclear:
        numbers.doubt = _decimal_doubt(table.unclear[name])
    marks = [parse_number(mark, table.decimal or ".") for mark in table.missing]
    if marks:
        is_marked = np.isin(numbers.values, [mark for mark in marks if mark is not None])
        numbers.values = np.where(is_marked, np.nan, numbers.values)
    return numbers


def cite(table: Table, name: str, row: int) -> str:
    cell = table.columns[name].cell(row)
    return f"column {quote(name)} has {quote(cell)} in {table.locate(row)}"


class ColumnError(ValueError):
    """A fault in the cells of one column, and what to do about it."""

    def __str__(self) -> str:
        return ": ".join(self.args)


def for_each_column(read: Callable[[str], _Result], names: Iterable[str]) -> Iterator[_Result]:
    """Yield `read(name)` for each name. All the ColumnErrors are raised as one at the end."""
    faults: dict[str, list[str]] = {}
    for name in names:
        try:
            yield read(name)
        except ColumnError as error:
            fault, advice = error.args
            faults.setdefault(advice, []).append(fault)
    if faults:
        raise ValueError("; ".join(f"{'; '.join(f)}: {advice}" for advice, f in faults.items()))


def checked(table: Table, name: str, numbers: Numbers, advice: str = _WAYS_OUT) -> Floats:
    """The values of a column that must hold finite numbers, apart from missing ones."""
    if numbers.distinct_words:
        first, others = int(numbers.word_rows[0]), numbers.word_rows[1:]
        fault = f"{cite(table, name, first)}, which is not a number"
        if others.size:
            words = table.columns[name].take(others).cells().levels
            examples = listing(words[: _MOST_SLIPS if numbers.has_slips else 2])
            fault += f" (nor are {len(others):,} more of its cells, such as {examples})"
        raise ColumnError(fault, advice)
    if numbers.doubt:
        raise ColumnError(f"column {quote(name)} {numbers.doubt[0]}", numbers.doubt[1])
    is_infinite = np.isinf(numbers.values)
    if is_infinite.any():
        where = cite(table, name, int(is_infinite.argmax()))
        raise ColumnError(f"{where}, which is not finite", "correct it")
    return numbers.values


def mixture_note(table: Table, name: str, numbers: Numbers, is_text: bool) -> str | None:
    """What to tell a person about a column that holds both numbers and words."""
    if not is_text and numbers.non_answer_row is not None:
        return f"Read non-answers as missing: {cite(table, name, numbers.non_answer_row)}."
    if not is_text or not numbers.distinct_words or not numbers.is_mostly_numbers:
        return None
    return f"Read as text, though mostly numbers: {cite(table, name, int(numbers.word_rows[0]))}."


def _parse_cells(table: Table, cells: CellColumn) -> Numbers:
    missing = MISSING_NUMBERS | {mark.strip().lower() for mark in table.missing}
    is_missing = np.array([level.strip().lower() in missing for level in cells.levels])
    decimal, doubt = _decimal_mark(table, cells.levels)
    values = np.array([parse_number(level, decimal) for level in cells.levels], dtype=np.float64)
    is_number = ~np.isnan(values)
    is_word = ~is_number & ~is_missing
    is_non_answer = np.zeros_like(is_word)
    is_non_answer[is_word] = [
        _NON_ANSWER.fullmatch(cells.levels[i].strip(" .")) is not None
        for i in np.flatnonzero(is_word)
    ]
    is_word &= ~is_non_answer
    spelled = [cells.levels[i] for i in np.flatnonzero(is_number)]
    return Numbers(
        values[cells.codes],
        np.flatnonzero(is_word[cells.codes]),
        int(is_word.sum()),
        len(spelled),
        not is_word.any() and _are_padded_codes(spelled),
        doubt or _mixed_units(spelled, values[is_number]),
        int(is_non_answer[cells.codes].argmax()) if is_non_answer.any() else None,
    )


def _are_padded_codes(cells: list[str]) -> bool:
    return any(map(is_zero_padded, cells)) and all(cell.strip().isdecimal() for cell in cells)


def _decimal_mark(table: Table, cells: list[str]) -> tuple[str, _Doubt]:
    """The column's decimal mark, and the doubt about it if nothing settles what 1,234 means."""
    if table.decimal and table.decimal_is_given:
        return table.decimal, None
    cells = [cell for cell in cells if not isinstance(cell, TypedCell)]
    if not any("," in cell for cell in cells) and table.decimal != ",":
        return ".", None
    mark = proven_decimal(cells) or table.decimal
    if mark or table.delimiter in (",", ";"):
        # A spreadsheet saves with semicolons just where the comma is the decimal mark.
        return mark or ("," if table.delimiter == ";" else "."), None
    for cell in cells:
        if "," in cell and (doubt := _decimal_doubt(cell)):
            return ".", doubt
    return ".", None


def _decimal_doubt(cell: str) -> _Doubt:
    with_point, with_comma = parse_number(cell, "."), parse_number(cell, ",")
    if with_point is None or with_comma is None:
        return None
    return (
        f"has {quote(cell)}, which could be {with_point:g} or {with_comma:g}",
        "set decimal to '.' or ','",
    )


def _mixed_units(cells: list[str], values: Floats) -> _Doubt:
    """5% beside 0.05, or $5 beside €5, are not on one scale. $5 beside 5 is."""
    if not unit_of("".join(cells)):
        return None
    forms = {form_of(cell): cell for cell in compress(cells, values.tolist())}  # 0 has any unit.
    examples = {unit_of(cell): cell for cell in forms.values()}
    if "%" not in examples:
        examples.pop("", None)
    if len(examples) < 2:
        return None
    return f"mixes units, as in {' and '.join(map(quote, examples.values()))}", "use one"


@dataclass
class Answers:
    """A column read as text, with the spellings of one answer merged."""

    codes: Indices
    keys: list[str]  # Sorted. The empty key stands for every way to write a missing answer.
    labels: list[str]  # The commonest spelling of each.
    counts: Indices
    merged: list[tuple[str, str]]  # A rarer spelling, and the label that it went to.


def read_answers(table: Table, name: str, known: frozenset[str] | None = None) -> Answers:
    """`known` are the keys of an earlier call, which settle whether NA is an answer."""
    cells = table.columns[name].cells()
    keys = [_key(level, table.decimal) for level in cells.levels]
    missing = MISSING_ANSWERS | {answer_key(mark) for mark in table.missing}
    if ("na" in known) if known is not None else _are_two_letter_codes(cells.levels, keys):
        missing -= {"na"}
    if known:  # `--labels` puts an apostrophe before an answer that looks like a formula.
        keys = [
            key if key in known or key[1:] not in known else key.removeprefix("'") for key in keys
        ]
    keys = ["" if key in missing else key for key in keys]
    positions = {key: i for i, key in enumerate(sorted(set(keys)))}
    recode = np.array([positions[key] for key in keys], dtype=np.int32)
    counts = cells.counts()
    labels = {"": ""}
    merged = []
    for _, spelling, key in sorted(zip(-counts, map(tidy, cells.levels), keys, strict=True)):
        if labels.setdefault(key, spelling) != spelling and key:
            merged.append((spelling, labels[key]))
    return Answers(
        recode[cells.codes],
        list(positions),
        [labels[key] for key in positions],
        np.bincount(recode, counts).astype(np.intp),
        merged,
    )


def _key(cell: str, decimal: str | None) -> str:
    if isinstance(cell, TypedCell) and isinstance(cell.value, Decimal) and "." in cell:
        return answer_key(cell.rstrip("0"))
    is_fraction = decimal == "," and not isinstance(cell, TypedCell)
    if is_fraction and re.fullmatch(r"\s*-?\d+,\d+\s*", cell):
        cell = cell.replace(",", ".")
    return answer_key(cell)


def _are_two_letter_codes(cells: list[str], keys: list[str]) -> bool:
    """Among EU and AS, or DE and ZA, NA is North America or Namibia."""
    others = [c.strip() for c, key in zip(cells, keys, strict=True) if key not in MISSING_ANSWERS]
    return bool(others) and all(re.fullmatch("[A-Z]{2}", cell) for cell in others)
