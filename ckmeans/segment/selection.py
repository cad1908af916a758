"""Which columns of a table say something about groups, and how each is to be read."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from ckmeans.io.cells import count, is_date, quote
from ckmeans.io.columns import Floats
from ckmeans.io.identifiers import is_identifier_name
from ckmeans.io.table import Table, listing
from ckmeans.io.values import (
    Answers,
    Numbers,
    checked,
    mixture_note,
    read_answers,
    read_numbers,
)
from ckmeans.segment.features import MOST_CATEGORIES, NumberFeature, TextFeature, Variable

NUMBER, CATEGORY, LEFT_OUT = "number", "category", "left out"
_PREVIEW_ROWS = 5000
_LEAST_BLANK_SHARE_OF_A_TICK_BOX = 0.1


@dataclass(frozen=True)
class Decision:
    """What became of one column, and why."""

    name: str
    use: str  # NUMBER, CATEGORY or LEFT_OUT.
    detail: str = ""


class _UnusableError(Exception):
    """The reason to leave a column out."""


def select(
    table: Table,
    columns: Sequence[str] | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
    standardise: bool,
    n_threads: int,
) -> tuple[list[Variable], list[Decision], list[str]]:
    """Learn the features of a table. A column that the caller names is never left out."""
    ignored, as_text = set(table.find(ignore)), set(table.find(categorical))
    chosen = None if columns is None else set(table.find(columns))
    if contested := sorted(ignored & (as_text | (chosen or set()))):
        raise ValueError(f"{listing(contested)} cannot be both used and ignored")

    def decide(name: str) -> tuple[Variable | None, Decision, list[str]]:
        own = dataclasses.replace(table, notes=[])  # So that notes stay in the columns' order.
        try:
            if name in ignored or (chosen is not None and name not in chosen):
                raise _UnusableError("as asked")
            is_forced = chosen is not None or name in as_text
            variable, detail = _learn(own, name, is_forced, name in as_text, standardise)
        except _UnusableError as reason:
            return None, Decision(name, LEFT_OUT, str(reason)), own.notes
        use = NUMBER if isinstance(variable[0], NumberFeature) else CATEGORY
        return variable, Decision(name, use, detail), own.notes

    with ThreadPoolExecutor(n_threads) as pool:  # Arrow and NumPy release the GIL.
        outcomes = list(pool.map(decide, table.columns))
    variables = [variable for variable, _, _ in outcomes if variable]
    decisions = [decision for _, decision, _ in outcomes]
    notes = [note for _, _, notes in outcomes for note in notes]
    if not variables:
        reasons = "; ".join(f"{quote(d.name)}: {d.detail}" for d in decisions[:10])
        raise ValueError(f"no column is left to group by ({reasons}): name the columns to use")
    return variables, decisions, notes


def _learn(
    table: Table, name: str, is_forced: bool, as_text: bool, standardise: bool
) -> tuple[Variable, str]:
    if not is_forced:
        if name == table.row_names:
            raise _UnusableError("row names")
        if name in table.earlier_results:
            raise _UnusableError("results of an earlier run")
        _screen_preview(table, name)
    if not (as_text or table.columns[name].is_declared_categorical):
        numbers = read_numbers(table, name)
        is_text = numbers.is_text or _are_codes(name, numbers, is_forced)
        if note := mixture_note(table, name, numbers, is_text):
            table.notes.append(note)
        if not is_text:
            return _learn_number(name, checked(table, name, numbers), is_forced, standardise)
    answers = read_answers(table, name)
    if not is_forced:
        _screen_answers(answers)
    feature = TextFeature.learn(name, answers)
    return (feature, feature.codes(answers)), _text_detail(answers)


def _screen_preview(table: Table, name: str) -> None:
    """Leave out names and prose by a sample, since reading a million of them takes seconds."""
    if table.n_rows < 4 * _PREVIEW_ROWS:
        return
    rows = np.sort(np.random.default_rng(0).choice(table.n_rows, _PREVIEW_ROWS, replace=False))
    column = table.columns[name].take(rows)
    if column.plain_numbers(table.decimal or ".") is not None:
        return
    preview = dataclasses.replace(table, columns={name: column}, n_rows=_PREVIEW_ROWS)
    numbers = read_numbers(preview, name)
    if numbers.is_zero_padded or not numbers.is_mostly_numbers:
        answers = read_answers(preview, name)
        if len(answers.keys) > _PREVIEW_ROWS // 5:
            _screen_answers(answers)


def _are_codes(name: str, numbers: Numbers, is_forced: bool) -> bool:
    """Whether numbers are only labels: a store ID, or the 1 of a box that is ticked or blank."""
    values = numbers.values
    if is_identifier_name(name) and not is_forced:
        if numbers.distinct_words:
            return True
        if np.array_equal(values, np.rint(values), equal_nan=True):
            if len(np.unique(values[:_PREVIEW_ROWS])) > MOST_CATEGORIES:
                raise _UnusableError("identifier")
            return True
    is_blank = np.isnan(values)
    is_often_blank = _LEAST_BLANK_SHARE_OF_A_TICK_BOX <= is_blank.mean() < 1
    return bool(is_often_blank and not numbers.distinct_words and np.all(is_blank | (values == 1)))


def _learn_number(
    name: str, values: Floats, is_forced: bool, standardise: bool
) -> tuple[Variable, str]:
    feature = NumberFeature.learn(name, values, standardise)
    n_missing = int(np.count_nonzero(np.isnan(values)))
    if not is_forced:
        if feature.deviation == 0:
            raise _UnusableError("empty" if n_missing == len(values) else "constant")
        if _are_serial_numbers(values[~np.isnan(values)]):
            raise _UnusableError("identifier")
    return (feature, values), f"{n_missing:,} missing, placed at the mean" if n_missing else ""


def _are_serial_numbers(values: Floats) -> bool:
    """Whole numbers that never repeat, and are tightly packed or all as long as a phone number."""
    n, least, most = len(values), values.min(), values.max()
    is_packed = n >= 5 and n - 1 <= most - least < (2 * n if n >= 30 else n)
    is_long = n >= 30 and 1e9 <= least <= most < 1e20 and len(f"{least:.0f}") == len(f"{most:.0f}")
    if not (is_packed or is_long) or np.any(values != np.rint(values)):
        return False
    return len(np.unique(values)) == n


def _screen_answers(answers: Answers) -> None:
    first = int(answers.keys[0] == "")
    labels, counts = answers.labels[first:], answers.counts[first:]
    n_given = int(counts.sum())
    if not labels:
        raise _UnusableError("empty")
    if len(labels) == 1 and 1 - n_given / len(answers.codes) < _LEAST_BLANK_SHARE_OF_A_TICK_BOX:
        raise _UnusableError("constant")
    examples = labels[:: 1 + len(labels) // 100]
    if 2 * sum(map(is_date, examples)) > len(examples):
        raise _UnusableError("dates")
    is_prose = sum(label.count(" ") for label in examples) >= 3 * len(examples)
    if 2 * np.count_nonzero(counts == 1) > n_given:
        raise _UnusableError("free text" if is_prose else "identifier")
    if 2 * np.sort(counts)[-MOST_CATEGORIES:].sum() < n_given:
        raise _UnusableError("free text" if is_prose else "too many different values")


def _text_detail(answers: Answers) -> str:
    has_missing = answers.keys[0] == ""
    parts = [count(len(answers.keys) - has_missing, "answer")]
    if len(answers.keys) > MOST_CATEGORIES:
        parts.append(f"all but the {MOST_CATEGORIES} commonest pooled")
    if has_missing:
        parts.append(f"{int(answers.counts[0]):,} missing, as one more")
    if answers.merged:
        spelling, label = answers.merged[0]
        more = " and the like" if len(answers.merged) > 1 else ""
        parts.append(f"{quote(spelling)} read as {quote(label)}{more}")
    return "; ".join(parts)
