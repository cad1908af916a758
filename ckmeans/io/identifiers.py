"""Whether a column holds identifiers or codes, and not quantities."""

from __future__ import annotations

import re

import numpy as np

from ckmeans.io.table import Table
from ckmeans.io.values import read_numbers

# Between the words of "customerID", "IDNumber" and "zip5".
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z]{2}|[0-9])")
_WHOLE_NAME = re.compile(r"#|no\.?|nr\.?|index|row|respondent|rownames?|unnamed: \d+|[cfgops]id")
_NUMBERED_THINGS = (
    "account|acct|case|client|cust|customer|emp|employee|id|invoice|item|member|order|part|"
    "patient|phone|policy|product|record|ref|respondent|row|serial|store|student|ticket|user"
)
# Matched against the lower-case words of a name, with one space between them.
_IDENTIFIER = re.compile(
    r"\b(id|uid|uuid|guid|zip|postal|plz|phone|telephone|sku|isbn|ssn|fips)$|\bzip 5$"
    r"|(?<!\ben)(?<!\bde)code$|\w ?number$|\w (no|nr)$|[a-z]{3}id$"
    rf"|\b({_NUMBERED_THINGS}) ?(no|nr|nbr|num|key)$"
)
_LABELS = re.compile(
    rf"(\b({_NUMBERED_THINGS}|branch|category|city|country|county|department|dept|district|group|"
    r"location|region|school|shop|site|state|team|type|vendor) ?(id|no|nr|nbr|num|number|key)"
    r"|code|^id|\b(zip|postal|plz|sku|fips))$"
)
_QUANTITY = re.compile(
    r"\b(of|per) \w+$|^(total|average|avg|mean|count) |\b(wave|copy|mach|atomic) ?number$"
)
# Words that merely end in "id". Those of up to four letters never match in the first place.
_ORDINARY_WORD = re.compile(
    r"(paid|acid|lipid|humid|valid|solid|fluid|liquid|rapid|hybrid|grid|covid|[lnr]oid|"
    r"(max|min|high|low|last|open|first|final)bid|"
    r"\b(afraid|aphid|avoid|candid|david|diploid|frigid|medicaid|madrid|morbid|opioid|orchid|"
    r"plasmid|pyramid|rigid|sigmoid|squid|tepid|timid|turbid|typhoid|vivid))$"
)
# Whole numbers that are this few and small could as well be a count or a flag.
_MOST_SMALL_COUNTS, _LARGEST_SMALL_COUNT = 20, 99


def is_identifier_name(name: str) -> bool:
    """True for `store_id`, `CustomerID` and `POSTALCODE`; false for `paid` and `lines of code`."""
    if _WHOLE_NAME.fullmatch(name.strip().lower()):
        return True
    words = _words(name)
    if words.startswith("id "):
        return True
    is_ruled_out = _QUANTITY.search(words) or _ORDINARY_WORD.search(words)
    return bool(_IDENTIFIER.search(words)) and not is_ruled_out


def names_labels(name: str) -> bool:
    """True for `store_id` and `reason_code`, which label things even by 1 to 5; not `partyid`."""
    return bool(_LABELS.search(_words(name)))


def _words(name: str) -> str:
    return " ".join(filter(None, _WORD_BREAK.split(name))).lower()


def holds_identifiers(table: Table, name: str) -> bool:
    """Whether a column's values bear out such a name: they are text, or whole numbers."""
    numbers = read_numbers(table, name)
    values = np.unique(numbers.values[~np.isnan(numbers.values)])
    if np.any(values != np.rint(values)):
        return False
    if numbers.distinct_words or numbers.is_zero_padded or len(values) == table.n_rows:
        return True
    return len(values) > _MOST_SMALL_COUNTS or bool(values.max(initial=0) > _LARGEST_SMALL_COUNT)
