"""What `ckmeans fit` prints."""

from __future__ import annotations

from typing import Any

from ckmeans.cli.report import (
    LONGEST_NAME,
    Summary,
    cluster_table,
    totals,
)
from ckmeans.io.cells import shorten

_MOST_COORDINATES = 12


def fit_summary(model: Any, names: list[str], choice: Any, notes: list[str]) -> Summary:
    return {
        **totals(model.cluster_sizes_, model.cluster_sse_, model.inertia_),
        "centers": model.cluster_centers_,
        "columns": names,
        "metric": model.metric,
        "converged": model.converged_,
        "k_scores": None if choice is None else dict(choice.scores),
        "notes": notes + ([] if choice is None else list(choice.notes)),
    }


def fit_text(summary: Summary) -> str:
    names = [shorten(name, LONGEST_NAME) for name in summary["columns"]]
    lines = cluster_table(summary, names[:_MOST_COORDINATES], summary["centers"])
    if len(names) > _MOST_COORDINATES:
        lines += ["", f"The centres have {len(names):,} columns; --json prints them all."]
    return "\n".join(lines)
