"""A Segmenter's results as one HTML page. The template escapes every value that it is given."""

from __future__ import annotations

import os
from importlib import resources
from typing import TYPE_CHECKING, Any

import numpy as np

from ckmeans.atomic import atomic_write
from ckmeans.extras import require
from ckmeans.io.cells import count
from ckmeans.segment.profile import Profile
from ckmeans.segment.search import CRITERION
from ckmeans.segment.wording import STABLE_FROM, UNSTABLE_BELOW, format_share, stability_word, uses

if TYPE_CHECKING:
    from ckmeans.segment.segmenter import Segmenter

_MOST_TRAITS = 5
_MOST_COLUMNS = 200
_MOST_ANSWERS = 8  # Of one column that forms the groups.
_DEEPEST_COLOUR = 1.5  # Standard deviations.


def write_report(model: Segmenter, path: str | os.PathLike[str]) -> None:
    jinja = require("jinja2", "tables")
    environment = jinja.Environment(
        autoescape=True, undefined=jinja.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(share=format_share, counted=count, shade=_shade)
    source = resources.files("ckmeans.segment").joinpath("report.html").read_text("utf-8")
    page = environment.from_string(source).render(_contents(model))
    with atomic_write(path) as stream:
        stream.write(page.encode(errors="replace"))


def _contents(model: Segmenter) -> dict[str, Any]:
    shares, scores = model._shares(), model.k_scores_
    forming = sorted(
        model.profiles_[: len(model.features_)], key=lambda p: -(p.contrasts**2 * shares).sum()
    )
    groups = [
        {
            "number": group,
            "size": int(model.cluster_sizes_[group]),
            "share": shares[group],
            "stability": model.stability_[group],
            "verdict": stability_word(model.stability_[group]),
            "traits": model._notable(group, _MOST_TRAITS),
        }
        for group in range(model.n_clusters_)
    ]
    return {
        "n_rows": int(model.cluster_sizes_.sum()),
        "n_columns": len(forming),
        "is_weighted": model._is_weighted(),
        "groups": groups,
        "notes": model.notes_,
        "describing": [(p.feature.name, p.lines()) for p in model._describing()],
        "forming": [(p.feature.name, _main_lines(p)) for p in forming[:_MOST_COLUMNS]],
        "scores": scores and [*zip(scores["k"].tolist(), scores[CRITERION].tolist(), strict=True)],
        "uses": uses(model.decisions_, model._is_standardised()),
        "is_standardised": model._is_standardised(),
        "is_format_1": not model.encoding_.skips_missing,
        "bounds": (UNSTABLE_BELOW, STABLE_FROM),
    }


def _main_lines(profile: Profile) -> list[Any]:
    lines = profile.main_lines()
    strongest = np.argsort([-np.abs(line.contrasts).max() for line in lines], kind="stable")
    return [lines[i] for i in sorted(strongest[:_MOST_ANSWERS])]


def _shade(contrast: float) -> str:
    """Orange above the whole table and blue below it, never too dark for black text."""
    colour = "235,129,44" if contrast > 0 else "66,140,214"
    return f"rgba({colour},{0.7 * min(abs(contrast) / _DEEPEST_COLOUR, 1):.2f})"
