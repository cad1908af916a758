"""Columns of dates, as whole days."""

from __future__ import annotations

import datetime
import math
import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ckmeans.arrays import Floats
from ckmeans.io.cells import MISSING_NUMBERS, quote
from ckmeans.io.columns import CellColumn
from ckmeans.io.table import Table
from ckmeans.io.values import ColumnError, cite
from ckmeans.segment.numbers import NumberFeature

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_TIME_OF_DAY = re.compile(r"[T ,]+\d\d?:\d\d.*", re.DOTALL)
_THREE_PARTS = re.compile(r"(\d{1,4}|[a-z]{3,9})[-/. ]+(\d\d?|[a-z]{3,9})[-/., ]+(\d{1,4})")
_NO_DATE = MISSING_NUMBERS | {"nat", "0000-00-00"}
_LAST_DAY = datetime.date.max.toordinal()


@dataclass(frozen=True)
class DateFeature(NumberFeature):
    """The values are `date.toordinal()`."""

    use: ClassVar[str] = "date"
    is_day_first: bool | None = None  # What the fitted column showed of 03/04/2025.

    def _parse(self, table: Table, name: str) -> Floats:
        return read_days(table, name, self.is_day_first)[0]

    def shown(self, value: float) -> str:
        if not math.isfinite(value):
            return "-"
        return datetime.date.fromordinal(min(max(round(value), 1), _LAST_DAY)).isoformat()


def read_days(
    table: Table, name: str, is_day_first: bool | None = None
) -> tuple[Floats, bool | None]:
    """Return each row's day or NaN, and whether days come before months if the column shows it."""
    cells = table.columns[name].cells()
    dates = CellColumn.of(_TIME_OF_DAY.sub("", level) for level in cells.levels)
    codes, texts = dates.codes[cells.codes], [text.strip().lower() for text in dates.levels]
    marks = _NO_DATE | {mark.strip().lower() for mark in table.missing}
    is_given = np.array([text not in marks for text in texts])
    by_day, by_month = (
        np.where(is_given, [_day(text, order) for text in texts], np.nan) for order in (True, False)
    )
    lead_of_day = int(np.isnan(by_month).sum() - np.isnan(by_day).sum())
    if lead_of_day:
        is_day_first = lead_of_day > 0
    days = by_day if is_day_first else by_month
    if (is_bad := is_given & np.isnan(days)).any():
        where = cite(table, name, int(is_bad[codes].argmax()))
        raise ColumnError(f"{where}, which is not a date", "correct it, or list it as missing")
    if is_day_first is None and (differs := is_given & (by_day != by_month)).any():
        raise ColumnError(
            f"column {quote(name)} has {quote(texts[differs.argmax()])}, which could start with "
            "the day or the month",
            "write its dates as year-month-day",
        )
    return days[codes], is_day_first


def _day(text: str, is_day_first: bool) -> float:
    """Return a date's number, or NaN. The order counts only where the text leaves it open."""
    parts = _THREE_PARTS.fullmatch(text)
    if not parts:
        return math.nan
    first, second, third = parts.groups()
    if first.isdecimal() and len(first) == 4:
        year, month, day = first, second, third
    elif second.isalpha() or (first.isdecimal() and (is_day_first or "." in text)):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    century = 0 if len(year) > 2 else 1900 if int(year) >= 69 else 2000  # As POSIX reads them.
    try:
        number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        return datetime.date(century + int(year), number, int(day)).toordinal()
    except ValueError:
        return math.nan
