"""Results as JSON for programs, and as text for people."""

from __future__ import annotations

import dataclasses
import json
import math
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ckmeans.io.cells import count, shorten
from ckmeans.segment.profile import Trait, format_number, notable

if TYPE_CHECKING:
    from ckmeans.segment.segmenter import Segmenter

Summary = dict[str, Any]
_LINE_WIDTH = 100
_MOST_COORDINATES = 12
_MOST_TRAITS = 5
_LONGEST_NAME = 40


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


def _totals(sizes: NDArray[Any], errors: NDArray[Any], sse: float) -> Summary:
    rows = int(sizes.sum())
    return {"k": len(sizes), "sse": sse, "sizes": sizes, "cluster_sse": errors, "rows": rows}


def assignment_summary(labels: NDArray[Any], costs: NDArray[Any], k: int) -> Summary:
    errors = np.bincount(labels, costs, minlength=k)
    return _totals(np.bincount(labels, minlength=k), errors, float(errors.sum()))


def fit_summary(model: Any, names: list[str], choice: Any, notes: list[str]) -> Summary:
    return {
        **_totals(model.cluster_sizes_, model.cluster_sse_, model.inertia_),
        "centers": model.cluster_centers_,
        "columns": names,
        "metric": model.metric,
        "converged": model.converged_,
        "k_scores": None if choice is None else dict(choice.scores),
        "notes": notes + ([] if choice is None else list(choice.notes)),
    }


def segment_summary(model: Segmenter) -> Summary:
    totals = _totals(model.cluster_sizes_, model.cluster_sse_, model.inertia_)
    typical = model.typical_values()
    groups = [
        {
            "size": size,
            "share": size / totals["rows"],
            "typical": {name: values[group] for name, values in typical.items()},
            "set_apart_by": list(
                map(dataclasses.asdict, notable(model.traits(group), _MOST_TRAITS))
            ),
        }
        for group, size in enumerate(model.cluster_sizes_)
    ]
    return {
        **totals,
        "groups": groups,
        "columns": list(map(dataclasses.asdict, model.decisions_)),
        "k_scores": model.k_scores_,
        "notes": model.notes_,
    }


def _cells_wide(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _aligned(rows: Sequence[Sequence[str]], left: int = 0, indent: str = "") -> list[str]:
    """Lines of columns, of which the first `left` are set flush left and the others right."""
    widths = [max(map(_cells_wide, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - _cells_wide(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [cell + gaps[i] if i < left else gaps[i] + cell for i, cell in enumerate(row)]
        lines.append((indent + "  ".join(cells)).rstrip())
    return lines


def _figure(value: float) -> str:
    return f"{value:.0f}" if 1e7 <= abs(value) < 1e15 else f"{value:.7g}"


def _headline(summary: Summary, noun: str) -> str:
    scores = summary.get("k_scores")
    chosen = f" (the best k from {min(scores['k'])} to {max(scores['k'])})" if scores else ""
    return f"{count(summary['rows'], 'row')} in {count(summary['k'], noun)}{chosen}"


def _cluster_table(summary: Summary, names: list[str], centers: Any) -> list[str]:
    is_squared = summary.get("metric") not in ("cosine", "manhattan")
    error = "SSE" if is_squared else "cost"
    rows = [["cluster", "size", error, *names]]
    for i, (size, sse) in enumerate(zip(summary["sizes"], summary["cluster_sse"], strict=True)):
        rows.append([str(i), f"{size:,}", _figure(sse), *map(_figure, centers[i][: len(names)])])
    unit = " km^2" if summary.get("metric") == "haversine" else ""
    headline = f"{_headline(summary, 'cluster')}, {error} {_figure(summary['sse'])}{unit}"
    return [headline, "", *_aligned(rows)]


def assignment_text(summary: Summary) -> str:
    return "\n".join(_cluster_table(summary, [], [()] * summary["k"]))


def fit_text(summary: Summary) -> str:
    names = [shorten(name, _LONGEST_NAME) for name in summary["columns"]]
    lines = _cluster_table(summary, names[:_MOST_COORDINATES], summary["centers"])
    if len(names) > _MOST_COORDINATES:
        lines += ["", f"The centres have {len(names):,} columns; --json prints them all."]
    return "\n".join(lines)


def segment_text(model: Segmenter) -> str:
    summary = segment_summary(model)
    lines = [_headline(summary, "group"), *_other_k(model)]
    for group, size in enumerate(model.cluster_sizes_):
        traits = [_trait_cells(trait) for trait in notable(model.traits(group), _MOST_TRAITS)]
        lines += ["", f"Group {group}: {count(size, 'row')} ({size / summary['rows']:.0%})"]
        lines += _aligned(traits, 3, "  ") or ["  close to the whole table in every column"]
    lines += ["", "Means and commonest answers", *_typical_table(model)]
    lines += ["", "How the columns were used", *_decision_lines(model)]
    return "\n".join(lines)


def _other_k(model: Segmenter) -> list[str]:
    """The best-separated groups are often few and broad, so point to the next best that are not."""
    from ckmeans.segment.segmenter import CRITERION

    scores = model.k_scores_
    if scores is None or not (is_larger := scores["k"] > model.n_clusters_).any():
        return []
    k = scores["k"][is_larger][scores[CRITERION][is_larger].argmax()]
    return [f"For more groups, give a number with -k. The best larger one is -k {k}."]


def _trait_cells(trait: Trait) -> list[str]:
    name = shorten(trait.column, _LONGEST_NAME)
    if trait.answer is not None:
        answer = shorten(trait.answer, _LONGEST_NAME)
        return [name, answer, f"{trait.value:.0%}, against {trait.overall:.0%} overall"]
    value, overall = _told_apart([trait.value, trait.overall])
    level = "high" if trait.value > trait.overall else "low"
    return [name, level, f"{value}, against {overall} overall"]


def _told_apart(means: Sequence[float]) -> list[str]:
    """Short numbers, with more digits where they differ little for their size, as years do."""
    known = [mean for mean in means if math.isfinite(mean)]
    spread = max(known) - min(known) if known else 0.0
    if not 0 < spread < min(0.03 * abs(known[0]) if known else 0.0, 10.0):
        return [format_number(mean) for mean in means]
    decimals = min(1 - math.floor(math.log10(spread)), 6)
    return [f"{mean:.{decimals}f}" if math.isfinite(mean) else "-" for mean in means]


def _typical_table(model: Segmenter) -> list[str]:
    """A column for each group, in as many blocks as it takes to fit the page."""
    rows = [["group", *map(str, range(model.n_clusters_))]]
    for name, values in model.typical_values().items():
        is_number = isinstance(values[0], float)
        cells = _told_apart(values) if is_number else [shorten(v or "-", 20) for v in values]
        rows.append([shorten(name, _LONGEST_NAME), *cells])
    name_width = max(len(row[0]) for row in rows) + 2
    cell_width = max(len(cell) for row in rows for cell in row[1:]) + 2
    step = max(1, (_LINE_WIDTH - name_width) // cell_width)
    lines = []
    for start in range(1, model.n_clusters_ + 1, step):
        lines += ["", *_aligned([[row[0], *row[start : start + step]] for row in rows], 1, "  ")]
    return lines[1:]


def _decision_lines(model: Segmenter) -> list[str]:
    headings = {
        "number": "Numbers, standardised" if model.scale else "Numbers",
        "category": "Categories",
        "left out": "Left out",
    }
    lines = []
    for use, heading in headings.items():
        by_detail: dict[str, list[str]] = {}
        for decision in model.decisions_:
            if decision.use == use:
                by_detail.setdefault(decision.detail, []).append(decision.name)
        lines += [f"  {heading}"] if by_detail else []
        for detail, names in by_detail.items():
            lines += textwrap.wrap(
                ", ".join(names) + (f": {detail}" if detail else ""),
                _LINE_WIDTH,
                initial_indent="    ",
                subsequent_indent="      ",
                break_on_hyphens=False,
            )
    return lines
