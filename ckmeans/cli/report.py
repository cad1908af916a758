"""The parts that reports share: JSON for programs, and aligned text for people."""

from __future__ import annotations

import json
import math
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckmeans.io.cells import count

Summary = dict[str, Any]
LONGEST_NAME = 40


def as_json(summary: Summary) -> str:
    return json.dumps(_plain(summary), allow_nan=False)


def _plain(value: Any) -> Any:
    """Python's own types, with null for the NaN and infinity that JSON lacks."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def totals(sizes: NDArray[Any], errors: NDArray[Any], sse: float) -> Summary:
    rows = int(sizes.sum())
    return {"k": len(sizes), "sse": sse, "sizes": sizes, "cluster_sse": errors, "rows": rows}


def _cells_wide(text: str) -> int:
    spacing = (letter for letter in text if unicodedata.category(letter) not in ("Mn", "Cf"))
    return sum(2 if unicodedata.east_asian_width(letter) in ("W", "F") else 1 for letter in spacing)


def aligned(rows: Sequence[Sequence[str]], left: int = 0, indent: str = "") -> list[str]:
    """Lines of columns, of which the first `left` are set flush left and the others right."""
    widths = [max(map(_cells_wide, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - _cells_wide(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [cell + gaps[i] if i < left else gaps[i] + cell for i, cell in enumerate(row)]
        lines.append((indent + "  ".join(cells)).rstrip())
    return lines


def figure(value: float) -> str:
    return f"{value:.0f}" if 1e7 <= abs(value) < 1e15 else f"{value:.7g}"


def headline(summary: Summary, noun: str) -> str:
    scores = summary.get("k_scores")
    chosen = f" (the best k from {min(scores['k'])} to {max(scores['k'])})" if scores else ""
    return f"{count(summary['rows'], 'row')} in {count(summary['k'], noun)}{chosen}"


def cluster_table(summary: Summary, names: list[str], cells: Any) -> list[str]:
    """A headline, and for each cluster its size, its error, and its `cells` under `names`."""
    is_squared = summary.get("metric") not in ("cosine", "manhattan")
    error = "SSE" if is_squared else "cost"
    rows = [["cluster", "size", error, *names]]
    for i, (size, sse) in enumerate(zip(summary["sizes"], summary["cluster_sse"], strict=True)):
        rows.append([str(i), f"{size:,}", figure(sse), *cells[i]])
    unit = " km^2" if summary.get("metric") == "haversine" else ""
    title = f"{headline(summary, 'cluster')}, {error} {figure(summary['sse'])}{unit}"
    return [title, "", *aligned(rows)]
