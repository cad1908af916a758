"""The words and figures that the text report and the page share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

# Hennig's bounds on a mean Jaccard overlap.
UNSTABLE_BELOW, STABLE_FROM = 0.6, 0.75
_USES = {
    "number": "Numbers",
    "date": "Dates, as days",
    "scale": "Ordered scales",
    "category": "Categories",
    "options": "Ticked options",
    "weights": "Row weights",
    "profile": "Describing the groups only",
    "left out": "Left out",
}


def uses(decisions: Sequence[Any], standardised: bool) -> dict[str, dict[str, list[str]]]:
    """Return the columns' names, under a heading for each use and then by their details."""
    found: dict[str, dict[str, list[str]]] = {use: {} for use in _USES}
    for decision in decisions:
        shared, own = decision.detail, ""
        if decision.use == "scale":  # Many questions have the same steps, which are long to list.
            shared, _, own = shared.partition("; ")
        name = f"{decision.name} ({own})" if own else decision.name
        found[decision.use].setdefault(shared, []).append(name)
    headings = _USES | ({"number": "Numbers, standardised"} if standardised else {})
    return {headings[use]: by_detail for use, by_detail in found.items() if by_detail}


def elide(text: str, width: int) -> str:
    """Cut out the middle, since questions and answers often differ only in how they end."""
    tail = (width - 3) // 2
    return text if len(text) <= width else f"{text[: width - 3 - tail]}...{text[-tail:]}"


def stability_word(overlap: float) -> str:
    if math.isnan(overlap):
        return ""
    if overlap >= STABLE_FROM:
        return "stable"
    return "doubtful" if overlap >= UNSTABLE_BELOW else "unstable"


def format_number(value: float) -> str:
    """Three significant digits, or all the whole ones."""
    if not math.isfinite(value):
        return "-"
    if 999.5 <= abs(value) < 1e15:
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"
    return f"{value:.3g}"


def format_means(means: Sequence[float]) -> list[str]:
    """Short numbers to compare, with more digits where they differ little, as years do.

    A mean that is negligible beside the others, as that of a centred column is, shows as 0.
    """
    known = [mean for mean in means if math.isfinite(mean)] or [0.0]
    spread = max(known) - min(known)
    if 0 < spread < min(0.03 * abs(known[0]), 10.0):
        decimals = min(1 - math.floor(math.log10(spread)), 6)
        return [f"{mean:.{decimals}f}" if math.isfinite(mean) else "-" for mean in means]
    negligible = min(1e-3 * spread, 1e-3)
    return [format_number(0.0 if abs(mean) < negligible else mean) for mean in means]


def format_share(share: float) -> str:
    return f"{share:.0%}" if math.isfinite(share) else "-"
