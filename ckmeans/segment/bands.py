"""The order of answers that are amounts or ranges, such as "Under 25" and "$50k or more"."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from ckmeans.io.cells import parse_number

_MULTIPLES = {
    **dict.fromkeys(["k", "thousand"], 1e3),
    **dict.fromkeys(["m", "mn", "million"], 1e6),
    **dict.fromkeys(["b", "bn", "billion"], 1e9),
}
_DAYS_IN = {
    **{"second": 1 / 86400, "minute": 1 / 1440, "hour": 1 / 24},
    **{"day": 1.0, "week": 7.0, "month": 365 / 12, "year": 365.0},
}
_CURRENCY = "[$€£¥₹]"
_DIGITS = r"\d+(?:[,. ]\d+)*"
_AMOUNT = rf"{_CURRENCY}?\s?({_DIGITS})\s?(?:({'|'.join(_MULTIPLES)})\b)?\s?(?:%|{_CURRENCY})?"
_BAND = re.compile(
    r"(?:(?P<below>under|below|before|less than|fewer than|younger than|up to|<=?|≤)"
    r"|(?P<above>over|above|after|more than|greater than|older than|>=?|≥)|between|aged?)?\s?"
    rf"{_AMOUNT}(?P<range>\s?(?:-|to less than|to under|to|and)\s?{_AMOUNT})?\s?(?P<rest>\D*)"
)
_OPEN_END = re.compile(
    r"(?P<above>\+|\bplus\b|\b(or|and) (more|over|older|above|up|higher|greater|longer|later)\b)"
    r"|\b(or|and) (less|fewer|under|younger|below|lower|shorter|earlier)\b"
)
_PERIOD = re.compile(rf"(?:\b(?:an?|per|each|every) |/ ?)({'|'.join(_DAYS_IN)})\b")
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?")
_JUST = 1e-9  # An open band stops short of its bound, so "under 25" lies below "25" itself.


class _Band(NamedTuple):
    start: float
    end: float
    is_span: bool
    unit: str  # Its words, without those of time.
    duration: float | None  # In days, for the hours of "2 hours a week".
    period: float | None  # Likewise for the week.


def rank_bands(texts: dict[str, str]) -> dict[str, float]:
    """Number the answers that are bands from low to high, or none if their order is in doubt."""
    matches = {key: parts for key, text in texts.items() if (parts := _BAND.fullmatch(text))}
    whole = " | ".join(parts[0] for parts in matches.values())
    currencies = set(re.findall(_CURRENCY, whole))
    letters = {parts[7] or parts[4] for parts in matches.values()}
    # Without a currency, an m could as well be metres, minutes or months.
    if len(currencies) > 1 or (not currencies and letters & {"m", "b"} and len(letters) > 1):
        return {}
    dotted = [digits for digits in re.findall(_DIGITS, whole) if "." in digits]
    decimal = "," if dotted and all(map(_DOTTED_THOUSANDS.fullmatch, dotted)) else "."
    bands = {key: band for key, parts in matches.items() if (band := _band(parts, decimal))}
    if len(bands) < len(matches) or not _are_comparable(list(bands.values())):
        return {}
    is_timed = len({(band.duration, band.period) for band in bands.values()} - {(None, None)}) > 1
    spans = {}
    for key, band in bands.items():
        factor = (band.duration or 1) / (band.period or 1) if is_timed else 1
        spans[key] = band.start * factor, band.end * factor
    order = sorted(set(spans.values()))
    ends = [end for _, end in order]
    if ends != sorted(ends):  # One band lies within another.
        return {}
    ranks = {key: float(order.index(span)) for key, span in spans.items()}
    return ranks | {key: -1.0 for key, text in texts.items() if text in ("none", "never")}


def _are_comparable(bands: list[_Band]) -> bool:
    """Answers may leave out a unit, but only if the others agree on it."""
    if not any(band.is_span or band.unit or band.duration or band.period for band in bands):
        return False
    durations = {band.duration for band in bands if band.end}
    periods = {band.period for band in bands if band.end}
    is_open = any(None in times and len(times) > 2 for times in (durations, periods))
    is_mixed = (None in periods and len(periods) > 1) and len(durations) > 1
    return len({band.unit for band in bands} - {""}) <= 1 and not (is_open or is_mixed)


def _band(parts: re.Match[str], decimal: str) -> _Band | None:
    start, end = _amount(parts[3], decimal), _amount(parts[6] or parts[3], decimal)
    if start is None or end is None:
        return None
    # One multiple serves both ends of "10-20k", but not of "500-1k".
    shared = (parts[4] or parts[7]) if start <= end else ""
    start *= _MULTIPLES.get(parts[4] or shared, 1)
    end *= _MULTIPLES.get(parts[7] or shared, 1)
    if start > end:
        return None
    open_end = _OPEN_END.search(parts["rest"])
    if parts["above"] or (open_end and open_end["above"]):
        start, end = start * (1 + _JUST), math.inf
    elif parts["below"] or open_end:
        start, end = 0.0, end * (1 - _JUST) - _JUST * (not end)
    rest = re.sub(r"\(.*\)", "", _OPEN_END.sub("", parts["rest"]))
    period = _PERIOD.search(rest)
    words = [word.removesuffix("s") for word in _PERIOD.sub("", rest).split()]
    duration = _DAYS_IN[words.pop(0)] if words and words[0] in _DAYS_IN else None
    is_span = bool(parts["range"]) or start != end
    return _Band(
        start, end, is_span, " ".join(words), duration, _DAYS_IN[period[1]] if period else None
    )


def _amount(digits: str, decimal: str) -> float | None:
    value = parse_number(digits, decimal)
    return parse_number(digits, ",") if value is None else value
