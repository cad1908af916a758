"""Finding the order of answers from their words, or from the numbers that they carry."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ckmeans.segment.bands import rank_bands

MOST_STEPS = 30
_LONGEST_STEP = 200

_REFUSAL = re.compile(
    r"(i |i'd )?((prefer|would rather|rather) not( to)? (say|answer|disclose)|refus(ed?|al)"
    r"|declined? to (answer|say|state)|no (answer|response)|not (asked|answered|stated)"
    r"|skipped|missing|n/?a)"
)
_NO_VIEW = re.compile(
    r"(i am |i'm |i )?(do ?n('?t|ot) know( enough.*)?|dk|not sure|unsure|no (opinion|idea)"
    r"|can('?t|not) (say|choose|decide|remember)|not applicable|does ?n('?t|ot) apply|unknown"
    r"|(have ?n('?t|ot)|did ?n('?t|ot)|do ?n('?t|ot)|never) (heard|used?|tried|try)\b.*|.*\(n/a\))"
)
# Answers from low to high. Those between bars are equal.
_LISTS = [
    "never, almost never|hardly ever|very rarely, rarely|seldom, once in a while, occasionally, "
    "sometimes|some of the time, about half the time|half the time, fairly often|quite often, "
    "often|frequently|regularly, very often|very frequently, usually|most of the time|mostly, "
    "almost always|nearly always, always|all of the time|all the time",
    "never, rarely|less often|seldom, yearly|annually|once a year, "
    "a few times a year|several times a year|quarterly, "
    "less than once a month|less than monthly, monthly|once a month, once or twice a month, "
    "a few times a month|several times a month|fortnightly, less than once a week, "
    "weekly|once a week, once or twice a week, a few times a week, several times a week, "
    "most days|almost every day|almost daily, daily|every day|once a day, "
    "several times a day|more than once a day",
    "terrible|awful, very poor|very bad, poor|bad, below average, fair|only fair, "
    "average|ok|okay|acceptable|satisfactory|neutral, above average, good, very good, "
    "great, excellent, outstanding",
    "none|not at all|nothing|none at all, very little|hardly at all, not much|not very much, "
    "a little|little|only a little|slightly|small|mild, some|somewhat, "
    "moderately|moderate|a moderate amount|a fair amount, quite a bit|quite a lot, "
    "a lot|much|very|large|great|severe, very much|a great deal|very great, extremely|completely",
    "definitely not|definitely no|definitely would not, probably not|probably no|probably would not"
    ", maybe|possibly|might or might not, probably|probably yes|probably would, "
    "definitely|definitely yes|definitely would",
]
_FILLER = re.compile(r"^(yes|no), |^to (an? )?| extent$| or (less|more)( often)?$| \(.*\)$")
_RANKS = [
    {answer: rank for rank, equal in enumerate(text.split(", ")) for answer in equal.split("|")}
    for text in _LISTS
]
# Words that grade any quality, as in "not very concerned" and "strongly oppose".
_DEGREES = {
    **dict.fromkeys(["not at all"], -4.0),
    **dict.fromkeys(["not"], -2.0),
    **dict.fromkeys(["not very", "not too", "not so", "not that", "not really"], -1.0),
    **dict.fromkeys(["slightly", "slight", "a little", "a bit", "mildly", "lean"], 0.5),
    **dict.fromkeys(["somewhat", "tend to", "rather", "partly", "partially"], 1.0),
    **dict.fromkeys(["fairly", "moderately"], 1.3),
    **dict.fromkeys(["mostly"], 1.6),
    **dict.fromkeys(["quite"], 2.5),
    **dict.fromkeys(["very", "strongly", "strong", "highly", "much", "a lot"], 3.0),
    **dict.fromkeys(["extremely", "completely", "totally", "fully", "definitely"], 4.0),
}
_PLAIN_DEGREE = 2.0
_DEGREE = "|".join(sorted(_DEGREES, key=len, reverse=True))
_GRADED = re.compile(rf"(?:({_DEGREE}) )?([a-z]+(?: [a-z]+){{0,3}}?)(?: ({_DEGREE}|at all))?")
_MIDDLE = re.compile(
    r"neutral|neither\b.*|undecided|indifferent|moderate|medium|average|mixed|middle of the road"
    r"|(about |stayed )?(the )?same|no change"
)
_OPPOSITES = {
    **{"oppose": "support", "opposed": "supportive", "bad": "good", "poor": "good"},
    **{"low": "high", "worse": "better", "difficult": "easy", "hard": "easy", "false": "true"},
    **{"negative": "positive", "liberal": "conservative", "less": "more", "favor": "oppose"},
    "favour": "oppose",
    "small": "large",
}

_NUMBERED = re.compile(r"\(?(-?\d+)(?:\s*[-=:.)]\s*|\s+\(?)([^\W\d].*)|(.*\D)\((-?\d+)\)")
# Answers that no order holds. Beside one of them, numbers only list the choices.
_UNORDERED = re.compile(
    r"(an?)?others?(\W.*)?|something else|white|black|asian|hispanic|latin[oax]|mixed|(fe)?male"
    r"|(north|south)(\W?(east|west))?|(mid)?west|east|married|divorced|widowed"
    r"|christian|catholic|protestant|muslim|jewish|hindu|buddhist|retired|student|unemployed"
)


def is_refusal(key: str) -> bool:
    """Say whether an answer is "Prefer not to say" or the like, which is as good as a blank."""
    return all(map(_REFUSAL.fullmatch, _alternatives(key)))


def is_non_answer(key: str) -> bool:
    """Say whether an answer is a refusal, or "Don't know" or the like, which no scale holds."""
    return all(_REFUSAL.fullmatch(part) or _NO_VIEW.fullmatch(part) for part in _alternatives(key))


def _alternatives(key: str) -> list[str]:
    """Return the parts of an answer such as "99 - Not sure / Refused"."""
    text = _plain(key)
    if numbered := _NUMBERED.fullmatch(text):
        text = (numbered[2] or numbered[3]).strip("() ")
    return re.split(r"(?<!\bn) ?/ ?| or ", text)


def find_steps(keys: Sequence[str]) -> dict[str, float]:
    """Return a number for each of the most answers that one scale holds, from low to high."""
    if len(keys) > MOST_STEPS:
        return {}
    texts = {key: _plain(key) for key in keys}
    words = {key: _FILLER.sub("", text).replace(" per ", " a ") for key, text in texts.items()}
    listed = [{key: rank[text] for key, text in words.items() if text in rank} for rank in _RANKS]
    found: list[Mapping[str, float]] = [rank_bands(texts), _graded(words), *listed]
    steps = max([*map(_evenly, found), _numbered(texts)], key=len)
    return dict(sorted(steps.items(), key=lambda step: step[1]))


def _plain(key: str) -> str:
    """No step is long, and the patterns are slow on prose."""
    return (
        key[:_LONGEST_STEP].replace("_", " ").replace("\u2019", "'").replace("\u2013", "-").strip()
    )


def _evenly(places: Mapping[str, float]) -> dict[str, float]:
    order = sorted(set(places.values()))
    return {key: float(order.index(place)) for key, place in places.items()}


def _graded(texts: dict[str, str]) -> dict[str, float]:
    """Place degrees of one quality and of its opposite, with a middle between them."""
    degrees = {}
    for key, text in texts.items():
        if (parts := _GRADED.fullmatch(text)) and not _MIDDLE.fullmatch(text):
            degree = "not at all" if parts[3] == "at all" else parts[1] or parts[3]
            degrees[key] = parts[2], _DEGREES.get(degree, _PLAIN_DEGREE)
    best: dict[str, float] = {}
    for quality in sorted({word for word, _ in degrees.values()}):
        places = {}
        for key, (word, degree) in degrees.items():
            if word == quality:
                places[key] = degree
            elif _OPPOSITES.get(word) == quality or re.fullmatch(f"(dis|un|in|im){quality}", word):
                places[key] = -degree
        best = max(best, places, key=len)
    middle = {key: 0.0 for key, text in texts.items() if _MIDDLE.fullmatch(text)}
    return best | middle if len(best) > 1 else {}


def _numbered(texts: dict[str, str]) -> dict[str, float]:
    """Take the numbers of answers such as "1 - Not at all", "2" and "Very (5)"."""
    places = {}
    for key, text in texts.items():
        if parts := _NUMBERED.fullmatch(text):
            places[key] = float(parts[1] or parts[4])
    if any(_UNORDERED.fullmatch(part) for key in places for part in _alternatives(key)):
        return {}
    if places:
        places |= {key: float(key) for key in texts if re.fullmatch(r"-?\d{1,3}", key)}
    # With only a space after it, a number may be an amount, as in "2 TB", unless they count up.
    may_be_amounts = all(re.match(r"\d+ +[^\W\d]", texts[key]) for key in places)
    most_span = len(places) + 1 if may_be_amounts else MOST_STEPS
    is_rating = places and max(places.values()) - min(places.values()) < most_span
    return places if is_rating and len(set(places.values())) == len(places) else {}
