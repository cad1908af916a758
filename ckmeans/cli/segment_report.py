"""What `ckmeans segment` prints."""

from __future__ import annotations

import dataclasses
import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ckmeans.cli.report import (
    LONGEST_NAME,
    Summary,
    aligned,
    headline,
    totals,
)
from ckmeans.io.cells import count, shorten
from ckmeans.segment.profile import Trait, format_number, notable

if TYPE_CHECKING:
    from ckmeans.segment.segmenter import Segmenter

_LINE_WIDTH = 100
_MOST_TRAITS = 5


def segment_summary(model: Segmenter) -> Summary:
    counts = totals(model.cluster_sizes_, model.cluster_sse_, model.inertia_)
    typical = model.typical_values()
    groups = [
        {
            "size": size,
            "share": size / counts["rows"],
            "typical": {name: values[group] for name, values in typical.items()},
            "set_apart_by": list(
                map(dataclasses.asdict, notable(model.traits(group), _MOST_TRAITS))
            ),
        }
        for group, size in enumerate(model.cluster_sizes_)
    ]
    return {
        **counts,
        "groups": groups,
        "columns": list(map(dataclasses.asdict, model.decisions_)),
        "k_scores": model.k_scores_,
        "notes": model.notes_,
    }


def segment_text(model: Segmenter) -> str:
    summary = segment_summary(model)
    lines = [headline(summary, "group"), *_other_k(model)]
    for group, size in enumerate(model.cluster_sizes_):
        traits = [_trait_cells(trait) for trait in notable(model.traits(group), _MOST_TRAITS)]
        lines += ["", f"Group {group}: {count(size, 'row')} ({size / summary['rows']:.0%})"]
        lines += aligned(traits, 3, "  ") or ["  close to the whole table in every column"]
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
    name = shorten(trait.column, LONGEST_NAME)
    if trait.answer is not None:
        answer = shorten(trait.answer, LONGEST_NAME)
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
        rows.append([shorten(name, LONGEST_NAME), *cells])
    name_width = max(len(row[0]) for row in rows) + 2
    cell_width = max(len(cell) for row in rows for cell in row[1:]) + 2
    step = max(1, (_LINE_WIDTH - name_width) // cell_width)
    lines = []
    for start in range(1, model.n_clusters_ + 1, step):
        lines += ["", *aligned([[row[0], *row[start : start + step]] for row in rows], 1, "  ")]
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
