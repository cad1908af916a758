"""What the text of one cell means: a number, a missing value or an answer."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal

LARGEST_EXACT_INTEGER = 2**53  # In a float64.
# Compared in lower case.
MISSING_ANSWERS = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "?"})
# "None" and "-" can be answers to a question, but never numbers.
MISSING_NUMBERS = MISSING_ANSWERS | {"none", "-", "--", "\u2013", "\u2014", ".", "-nan"}

# Not NFKC, which would turn 10² into 102.
_ASCII_PUNCTUATION = str.maketrans(
    "\u2212\u2013\uff0d\uff0b\uff0e\uff0c\uff05\u00a0\u202f\u2009\u2019", "---+.,%   '"
)
_UNIT = "[$€£¥₹%]"
_PLAIN = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?|[+-]?(?i:inf|infinity)")
_DRESSED = re.compile(
    rf"(?P<before>[-+(]?{_UNIT}? ?[-+(]?)(?P<digits>[\d.,][\d.,' ]*?)"
    rf"(?P<exponent>[eE][+-]?\d+)?(?P<after>\)? ?{_UNIT}?[-)]?)"
)
_ACCOUNTING_ZERO = re.compile(r"[$€£¥₹]\s*-|-\s*[$€£¥₹]")
_SIGNS = {"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}
_DIGITS = {
    ".": re.compile(
        r"(?:\d*|[1-9]\d{0,2}([,' ])\d{3}(?:\1\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?"
    ),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}([.' ])\d{3}(?:\1\d{3})*)(?:,\d+)?"),
}
_TO_PLAIN = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_NOT_A_SIGN = re.compile(r"[^-+()]")
_TO_ONES = str.maketrans("23456789", "11111111")
_LONGEST_NUMBER = 400
_ZERO_PADDED = re.compile(r"0\d+")
_WHOLE_NUMBER = re.compile(r"(-?)0*(\d+?)(?:\.0*)?")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\ufeff\ud800-\udfff]")
# These reorder the text around them, or are not allowed in XML.
_UNSAFE_TO_SHOW = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){1,2}"
    rf"|\d\d?[- ]{_MONTH}[- ,]+(?:\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}})(?:[t ,]+\d\d?:\d\d.*)?",
    re.IGNORECASE,
)


class TypedCell(str):
    """The text of a cell whose source knows its value, so no spelling has to be guessed."""

    value: object

    def __new__(cls, text: str, value: object) -> TypedCell:
        cell = super().__new__(cls, text)
        cell.value = value
        return cell


def parse_number(cell: str, decimal: str) -> float | None:
    """The value of a cell under the given decimal mark, or None if it is not a number."""
    if isinstance(cell, TypedCell):
        value = cell.value
        if isinstance(value, timedelta):
            return value.total_seconds()
        is_real = isinstance(value, (int, float, Decimal)) and not isinstance(value, bool)
        return float(value) if is_real else None  # type: ignore[arg-type]
    text = cell.strip()
    if len(text) > _LONGEST_NUMBER or (text[:1].isalpha() and text[0] not in "iI"):  # As in inf.
        return None
    if (decimal == "." or "." not in text) and text.isascii() and _PLAIN.fullmatch(text):
        return float(text)
    if _ACCOUNTING_ZERO.fullmatch(text):
        return 0.0
    parts = _DRESSED.fullmatch(text.translate(_ASCII_PUNCTUATION))
    if not parts or not _DIGITS[decimal].fullmatch(parts["digits"]) or parts["digits"] == ".":
        return None
    sign = _SIGNS.get(_NOT_A_SIGN.sub("", parts["before"] + parts["after"]))
    if sign is None:
        return None
    return sign * float(parts["digits"].translate(_TO_PLAIN[decimal]) + (parts["exponent"] or ""))


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return parse_number(cell, ".") is not None or parse_number(cell, ",") is not None


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor a way to write that one is missing."""
    return cell.strip().lower() not in MISSING_NUMBERS and not is_number(cell)


def is_formula(cell: str) -> bool:
    """Whether a spreadsheet might run this cell of a text file. A lone sign is harmless."""
    text = cell.strip()
    is_marked = text.startswith(("=", "+", "-", "@")) and len(text) > 1
    return is_marked and not isinstance(cell, TypedCell) and is_word(cell)


def is_zero_padded(cell: str) -> bool:
    """Whether a cell is a code such as 007, which a number would not be written as."""
    return _ZERO_PADDED.fullmatch(cell.strip()) is not None


def is_date(cell: str) -> bool:
    return _DATE.fullmatch(cell.strip()) is not None


def form_of(cell: str) -> str:
    """The cell with 1 for each higher digit. It is a number just as the cell is, in the same unit.

    A column of many amounts has few forms, so these are quicker to judge.
    """
    return cell if isinstance(cell, TypedCell) else cell.translate(_TO_ONES)


def unit_of(cell: str) -> str:
    """The currency or per cent sign of a number, if it has one."""
    found = re.search(_UNIT, cell.translate(_ASCII_PUNCTUATION))
    return found[0] if found else ""


def proven_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark under which more of the cells are numbers; None if both do as well."""
    lead_of_point = 0
    for form, n_cells in Counter(form_of(c) for c in cells if "." in c or "," in c).items():
        lead_of_point += n_cells * (parse_number(form, ",") is None)
        lead_of_point -= n_cells * (parse_number(form, ".") is None)
    return None if lead_of_point == 0 else "." if lead_of_point > 0 else ","


def tidy(cell: str) -> str:
    """A cell as it should be shown: on one line, without padding or control characters."""
    return _one_line(_UNSAFE_TO_SHOW.sub("", cell))


def _one_line(cell: str) -> str:
    text = " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", cell)).split())
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] == "'" else text


def answer_key(cell: str) -> str:
    """What the spellings of one answer or one column name have in common."""
    key = unicodedata.normalize("NFKC", _one_line(cell)).casefold()
    whole = _WHOLE_NUMBER.fullmatch(key) if len(key) <= _LONGEST_NUMBER else None
    if whole:
        return whole[1] + whole[2]
    return key if key in MISSING_NUMBERS else key.removesuffix(".")


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def quote(cell: str) -> str:
    """A cell as a message cites it."""
    return repr(shorten(str(cell).strip(), 60))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
