"""What `ckmeans segment` prints."""

from __future__ import annotations

import dataclasses
import textwrap
from typing import TYPE_CHECKING

from ckmeans.cli.report import LONGEST_NAME, Summary, aligned, headline, totals
from ckmeans.io.cells import count
from ckmeans.segment.wording import elide, stability_word, uses

if TYPE_CHECKING:
    from ckmeans.segment.profile import Profile, Trait
    from ckmeans.segment.segmenter import Segmenter

_LINE_WIDTH = 100
_MOST_TRAITS = 5


def segment_summary(model: Segmenter) -> Summary:
    typical, shares = model.typical_values(), model._shares()
    groups = [
        {
            "size": size,
            "share": shares[group],
            "stability": model.stability_[group],
            "typical": {name: values[group] for name, values in typical.items()},
            "set_apart_by": list(map(dataclasses.asdict, model._notable(group, _MOST_TRAITS))),
            "profile": {
                p.feature.name: p.shares(group) or typical[p.feature.name][group]
                for p in model._describing()
            },
        }
        for group, size in enumerate(model.cluster_sizes_)
    ]
    return {
        **totals(model.cluster_sizes_, model.cluster_sse_, model.inertia_),
        "groups": groups,
        "columns": list(map(dataclasses.asdict, model.decisions_)),
        "k_scores": model.k_scores_,
        "notes": model.notes_,
    }


def segment_text(model: Segmenter) -> str:
    summary, forming = segment_summary(model), model.profiles_[: len(model.features_)]
    lines = [headline(summary, "group"), *_other_k(model)]
    for number, group in enumerate(summary["groups"]):
        share = f"{group['share']:.0%}{' by weight' if model._is_weighted() else ''}"
        stability = f"{stability_word(group['stability'])} ({group['stability']:.2f})"
        traits = [_trait_cells(trait) for trait in model._notable(number, _MOST_TRAITS)]
        lines += ["", f"Group {number}: {count(group['size'], 'row')} ({share}), {stability}"]
        lines += aligned(traits, 3, "  ") or ["  close to the whole table in every column"]
    if describing := model._describing():
        rows = [row for profile in describing for row in _profile_rows(profile)]
        lines += ["", "Profile of each group", *_by_group(rows, ["all"])]
    lines += ["", "Means and commonest answers", *_by_group([*map(_typical_row, forming)], [])]
    lines += ["", "How the columns were used", *_decision_lines(model)]
    return "\n".join(lines)


def _other_k(model: Segmenter) -> list[str]:
    """The best-separated groups are often few and broad, so point to the next best that are not."""
    from ckmeans.segment.search import CRITERION

    scores = model.k_scores_
    if scores is None or not (is_larger := scores["k"] > model.n_clusters_).any():
        return []
    k = scores["k"][is_larger][scores[CRITERION][is_larger].argmax()]
    return [f"For more groups, give a number with -k. The best larger one is -k {k}."]


def _trait_cells(trait: Trait) -> list[str]:
    level, value, overall = trait.cells()
    names = [elide(text, LONGEST_NAME) for text in (trait.column, level)]
    return [*names, f"{value}, against {overall} overall"]


def _typical_row(profile: Profile) -> list[str]:
    if profile.shares(0):
        cells = [elide(str(answer or "-"), 26) for answer in profile.typical()]
    else:
        cells = profile.lines()[0].texts[:-1]
    return [elide(profile.feature.name, LONGEST_NAME), *cells]


def _profile_rows(profile: Profile) -> list[list[str]]:
    name = elide(profile.feature.name, LONGEST_NAME)
    return [
        [name if line.answer is None else f"{name}: {elide(line.answer, 26)}", *line.texts]
        for line in profile.lines()
    ]


def _by_group(rows: list[list[str]], last_headings: list[str]) -> list[str]:
    """A column for each group, in as many blocks as it takes to fit the page."""
    n_cells = len(rows[0]) - 1
    rows = [["group", *map(str, range(n_cells - len(last_headings))), *last_headings], *rows]
    name_width = max(len(row[0]) for row in rows) + 2
    cell_width = max(len(cell) for row in rows for cell in row[1:]) + 2
    step = max(1, (_LINE_WIDTH - name_width) // cell_width)
    lines = []
    for start in range(1, n_cells + 1, step):
        lines += ["", *aligned([[row[0], *row[start : start + step]] for row in rows], 1, "  ")]
    return lines[1:]


def _decision_lines(model: Segmenter) -> list[str]:
    lines = []
    for heading, by_detail in uses(model.decisions_, model._is_standardised()).items():
        lines.append(f"  {heading}")
        for detail, names in by_detail.items():
            lines += textwrap.wrap(
                ", ".join(names) + (f": {detail}" if detail else ""),
                _LINE_WIDTH,
                initial_indent="    ",
                subsequent_indent="      ",
                break_on_hyphens=False,
            )
    return lines
