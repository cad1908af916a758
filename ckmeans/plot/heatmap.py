"""What sets each group of a Segmenter apart."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ckmeans.plot.canvas import axes_or_new, literal
from ckmeans.segment.features import NumberFeature
from ckmeans.segment.profile import format_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LINES = 22
_MOST_GROUPS_WITH_VALUES = 12
_DEEPEST_COLOUR = 2.0  # Standard deviations.


def profile(segmenter: Any, ax: Axes | None = None) -> Axes:
    """Draw each group's means and shares of answers, coloured by their distance from the whole.

    Of many columns and answers, those that differ most between the groups are drawn.
    """
    segmenter._check_fitted()
    if not hasattr(segmenter, "features_"):
        raise TypeError(f"a profile needs a Segmenter, not a {type(segmenter).__name__}")
    ax = axes_or_new(ax, (9, 6.5))
    titles, contrasts, texts = _lines(segmenter)
    shares = segmenter.cluster_sizes_ / segmenter.cluster_sizes_.sum()
    kept = np.sort(np.argsort(-(np.square(contrasts) @ shares), kind="stable")[:_MOST_LINES])
    image = ax.imshow(
        contrasts[kept], cmap="RdBu_r", vmin=-_DEEPEST_COLOUR, vmax=_DEEPEST_COLOUR, aspect="auto"
    )
    ax.set_yticks(range(len(kept)), [titles[i] for i in kept], fontsize=9)
    k = len(shares)
    if k <= _MOST_GROUPS_WITH_VALUES:
        ax.set_xticks(range(k), [f"{group}\n{share:.0%}" for group, share in enumerate(shares)])
        for (line, group), contrast in np.ndenumerate(contrasts[kept]):
            colour = "white" if abs(contrast) > 0.6 * _DEEPEST_COLOUR else "black"
            text, size = texts[kept[line]][group], 8 if k <= 7 else 6
            ax.text(group, line, text, ha="center", va="center", fontsize=size, color=colour)
    else:
        ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="group, largest first", title="What sets each group apart")
    ax.figure.colorbar(image, ax=ax, label="standard deviations from the whole table", aspect=35)
    return ax


def _lines(segmenter: Any) -> tuple[list[str], Any, list[list[str]]]:
    """A line for each number and each answer: its title, and each group's contrast and value."""
    titles, contrasts, texts = [], [], []
    for feature, summary in zip(segmenter.features_, segmenter.summaries_, strict=True):
        if isinstance(feature, NumberFeature):
            titles.append(literal(feature.name))
            contrasts.append((summary - feature.mean) / (feature.deviation or 1.0))
            texts.append([format_number(mean) for mean in summary])
            continue
        # Of two main answers, either tells the whole story.
        order = np.argsort(feature.shares, kind="stable")[::-1]
        is_two_way = sum(feature.shares[i] for i in order[:2]) > 0.9
        for i in sorted(order[:1] if is_two_way else order):
            share = feature.shares[i]
            titles.append(f"{literal(feature.name, 28)}: {literal(feature.labels[i], 20)}")
            contrasts.append((summary[:, i] - share) / (np.sqrt(share * (1 - share)) or 1.0))
            texts.append(["-" if np.isnan(value) else f"{value:.0%}" for value in summary[:, i]])
    return titles, np.nan_to_num(contrasts), texts
