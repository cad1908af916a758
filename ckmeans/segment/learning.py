"""Telling what one column holds, and learning its feature."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ckmeans.arrays import Floats
from ckmeans.io.cells import MISSING_NUMBERS, answer_key, count, is_date, quote, tidy
from ckmeans.io.columns import Column, NumberColumn
from ckmeans.io.identifiers import is_identifier_name, names_labels
from ckmeans.io.table import Table, listing
from ckmeans.io.values import (
    Answers,
    ColumnError,
    Numbers,
    checked,
    cite,
    mixture_note,
    read_answers,
    read_numbers,
)
from ckmeans.segment.answers import MOST_CATEGORIES, CategoryFeature, learn_categories, learn_scale
from ckmeans.segment.dates import DateFeature, read_days
from ckmeans.segment.features import Feature, Variable
from ckmeans.segment.missing_codes import find_missing_codes, is_rating
from ckmeans.segment.numbers import NumberFeature, measure, without_codes
from ckmeans.segment.options import learn_options
from ckmeans.segment.scales import MOST_STEPS, find_steps, is_non_answer

_PREVIEW_ROWS = 5000
_LEAST_BLANK_SHARE_OF_A_TICK_BOX = 0.1
_LEAST_SHARE_ON_A_SCALE = 0.9
_TIME_OF_RESPONSE = re.compile(
    r"time_?stamp|(start|end|completion|submi\w+)[ _]?(date|time)|recorded|submitted"
    r"|date[ _]?(created|modified|started)|last modified",
    re.IGNORECASE,
)

Learned = tuple[Variable, list[str]]  # With the parts of a `Decision`'s detail.


class UnusableError(Exception):
    """The reason to leave a column out."""


@dataclass
class Learner:
    """One column, and what the caller said of it. Notes are added to the table's."""

    table: Table
    name: str
    weights: Floats | None
    standardise: bool
    is_forced: bool  # The caller named it, so it is not left out.
    as_categories: bool
    order: Sequence[str] | None  # Its answers from low to high, if they were declared.

    def learn(self) -> Learned:
        table, name = self.table, self.name
        if self.as_categories:
            return self._categories(read_answers(table, name))
        if self.order is not None:
            return self._declared_scale(self.order)
        if _holds_dates(table.columns[name]):
            return self._dates()
        if not self.is_forced:
            self._screen_preview()
        if table.columns[name].is_declared_categorical:
            answers = read_answers(table, name)
            return self._known_scale(answers) or self._options(answers) or self._categories(answers)
        numbers = read_numbers(table, name)
        are_codes = self._are_codes(numbers)
        if not (numbers.distinct_words or numbers.is_text or are_codes):
            return self._numbers(numbers)
        answers = read_answers(table, name)
        if not are_codes and (found := self._known_scale(answers, numbers.has_slips)):
            return found
        if not are_codes and (found := self._options(answers)):
            return found
        if not (numbers.is_text or are_codes):
            return self._numbers(numbers)
        if not are_codes and (note := mixture_note(table, name, numbers, True)):
            table.notes.append(note)
        return self._categories(answers)

    def _screen_preview(self) -> None:
        """Leave out names and prose by a sample, since reading a million of them takes seconds."""
        table, name = self.table, self.name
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
            if len(answers.keys) > _PREVIEW_ROWS // 5 and not learn_options(name, answers, None):
                _screen_answers(answers)

    def _are_codes(self, numbers: Numbers) -> bool:
        """Whether numbers are only labels: a store ID, or the 1 of a box that is ticked or not."""
        values = numbers.values
        if (
            not self.is_forced
            and is_identifier_name(self.name)
            and not self._is_short_scale(numbers)
        ):
            if numbers.distinct_words:
                return numbers.distinct_numbers > 0
            if np.array_equal(values, np.rint(values), equal_nan=True):
                if len(np.unique(values[:_PREVIEW_ROWS])) > MOST_CATEGORIES:
                    raise UnusableError("identifier")
                return True
        is_blank = np.isnan(values)
        is_often_blank = _LEAST_BLANK_SHARE_OF_A_TICK_BOX <= is_blank.mean() < 1
        return bool(
            is_often_blank and not numbers.distinct_words and (values[~is_blank] == 1).all()
        )

    def _is_short_scale(self, numbers: Numbers) -> bool:
        """Whether the values overrule a name that only may be an identifier's, like `partyid`."""
        if names_labels(self.name) or numbers.distinct_numbers > MOST_STEPS:
            return False
        if numbers.distinct_words:
            return self._known_scale(read_answers(self.table, self.name), True) is not None
        values = without_codes(numbers.values, find_missing_codes(numbers.values))
        return is_rating(np.unique(values[~np.isnan(values)]))

    def _numbers(self, numbers: Numbers) -> Learned:
        if note := mixture_note(self.table, self.name, numbers, False):
            self.table.notes.append(note)
        values = checked(self.table, self.name, numbers)
        if not self.is_forced and _are_serial_numbers(values):
            raise UnusableError("identifier")
        codes = find_missing_codes(values)
        values = without_codes(values, codes)
        fields = measure(values, self.weights, self.standardise)
        feature = NumberFeature(self.name, **fields, missing_codes=codes)
        parts = ["logarithmic scale"] if feature.log_unit else []
        return self._described(feature, values, parts + missing_code_parts(feature))

    def _dates(self) -> Learned:
        try:
            days, is_day_first = read_days(self.table, self.name)
        except ColumnError as error:
            if self.is_forced:
                raise
            self.table.notes.append(f"Left out, as {error}.")
            raise UnusableError("unclear dates") from None
        fields = measure(days, self.weights, self.standardise, may_take_log=False)
        feature = DateFeature(self.name, **fields, is_day_first=is_day_first)
        is_brief = feature.most - feature.least < 366
        if is_brief and not self.is_forced and _TIME_OF_RESPONSE.search(self.name):
            raise UnusableError("when the row was recorded")
        return self._described(feature, days, [])

    def _described(self, feature: NumberFeature, values: Floats, parts: list[str]) -> Learned:
        if feature.deviation == 0 and not self.is_forced:
            raise UnusableError("empty" if np.isnan(values).all() else "constant")
        if (wild := values[feature.is_wild(values)]).size:
            farthest = feature.shown(wild[np.abs(wild - feature.least).argmax()])
            parts.append(f"{count(len(wild), 'wild value')} capped, as far out as {farthest}")
        return Variable(feature, values), parts

    def _declared_scale(self, order: Sequence[str]) -> Learned:
        steps = {answer_key(label): (float(i), tidy(label)) for i, label in enumerate(order)}
        answers = read_answers(self.table, self.name, frozenset(steps))
        steps.pop("", None)
        given = [key for key in answers.keys if key and (key in steps or not is_non_answer(key))]
        if stray := [answers.keys.index(key) for key in given if key not in steps]:
            row = int(np.argmax(answers.codes == stray[0]))
            more = [answers.labels[i] for i in stray[1:]]
            raise ColumnError(
                f"{cite(self.table, self.name, row)}, which is not on its scale"
                + (f" (nor are {listing(more)})" if more else ""),
                "add it to the scale, or list it as missing",
            )
        if len(given) < 2 and not self.is_forced:
            raise UnusableError("constant" if given else "empty")
        return self._scale(answers, steps)

    def _known_scale(self, answers: Answers, must_hold_all: bool = False) -> Learned | None:
        if len(answers.keys) > 2 * MOST_STEPS:
            return None
        counts = dict(zip(answers.keys, answers.counts.tolist(), strict=True))
        counts.pop("", None)
        given = [key for key in counts if not is_non_answer(key)]
        steps = find_steps(given)
        share = sum(counts[key] for key in steps) / max(sum(counts[key] for key in given), 1)
        # Two answers need no order, unless a third is "Don't know".
        is_long = len(set(steps.values())) >= (2 if len(given) < len(counts) else 3)
        if not is_long or share < (1 if must_hold_all else _LEAST_SHARE_ON_A_SCALE):
            return None
        labels = dict(zip(answers.keys, answers.labels, strict=True))
        return self._scale(answers, {key: (step, labels[key]) for key, step in steps.items()})

    def _scale(self, answers: Answers, steps: dict[str, tuple[float, str]]) -> Learned:
        feature = learn_scale(self.name, answers, self.weights, steps)
        return _with_codes(feature, answers, [" < ".join(feature.labels)])

    def _options(self, answers: Answers) -> Learned | None:
        found = learn_options(self.name, answers, self.weights)
        return found and (Variable(*found), [f"one box each for {listing(found[0].labels, 8)}"])

    def _categories(self, answers: Answers) -> Learned:
        if not self.is_forced:
            _screen_answers(answers)
        feature = learn_categories(self.name, answers, self.weights, self.as_categories)
        n_answers = len(set(answers.keys) - {"", *feature.non_answers})
        is_box = "" in feature.keys
        parts = ["a box that is ticked or blank" if is_box else count(n_answers, "answer")]
        if n_answers > MOST_CATEGORIES:
            parts.append(f"all but the {MOST_CATEGORIES} commonest pooled")
        if answers.merged:
            spelling, label = answers.merged[0]
            more = " and the like" if len(answers.merged) > 1 else ""
            parts.append(f"{quote(spelling)} read as {quote(label)}{more}")
        return _with_codes(feature, answers, parts)


def missing_code_parts(feature: Feature) -> list[str]:
    codes = feature.missing_codes if isinstance(feature, NumberFeature) else []
    return [f"{', '.join(f'{code:.10g}' for code in codes)} taken as missing"] if codes else []


def _with_codes(feature: CategoryFeature, answers: Answers, parts: list[str]) -> Learned:
    if labels := [answers.labels[answers.keys.index(key)] for key in feature.non_answers]:
        parts = [*parts, f"{listing(labels)} taken as missing"]
    return Variable(feature, feature.codes(answers)), parts


def _holds_dates(column: Column) -> bool:
    """Judge by a few of the different cells in rows from all over the column."""
    if isinstance(column, NumberColumn):
        return False
    cells = column.take(np.arange(0, len(column), 1 + len(column) // 1000)).cells().levels
    given = [cell for cell in cells[:: 1 + len(cells) // 50] if cell.lower() not in MISSING_NUMBERS]
    return 2 * sum(map(is_date, given)) > len(given)


def _are_serial_numbers(values: Floats) -> bool:
    """Whole numbers that never repeat, and are tightly packed or all as long as a phone number."""
    values = values[~np.isnan(values)]
    if len(values) < 5:
        return False
    n, least, most = len(values), values.min(), values.max()
    is_packed = n - 1 <= most - least < (2 * n if n >= 30 else n)
    is_long = n >= 30 and 1e9 <= least <= most < 1e20 and len(f"{least:.0f}") == len(f"{most:.0f}")
    if not (is_packed or is_long) or np.any(values != np.rint(values)):
        return False
    return len(np.unique(values)) == n


def _screen_answers(answers: Answers) -> None:
    first = int(answers.keys[0] == "")
    labels, counts = answers.labels[first:], answers.counts[first:]
    n_given = int(counts.sum())
    if not labels:
        raise UnusableError("empty")
    if len(labels) == 1 and 1 - n_given / len(answers.codes) < _LEAST_BLANK_SHARE_OF_A_TICK_BOX:
        raise UnusableError("constant")
    examples = labels[:: 1 + len(labels) // 100]
    is_prose = sum(label.count(" ") for label in examples) >= 3 * len(examples)
    if 2 * np.count_nonzero(counts == 1) > n_given:
        raise UnusableError("free text" if is_prose else "identifier")
    if 2 * np.sort(counts)[-MOST_CATEGORIES:].sum() < n_given:
        raise UnusableError("free text" if is_prose else "too many different values")
