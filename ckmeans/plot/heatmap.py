"""What sets each group of a Segmenter apart."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from ckmeans.plot.canvas import axes_or_new, literal
from ckmeans.segment.profile import Line
from ckmeans.segment.wording import elide

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Text

_MOST_LINES = 22
_MOST_GROUPS_WITH_VALUES = 12
_DEEPEST_COLOUR = 2.0  # Standard deviations.
_FONT, _SMALLEST_FONT = 8.5, 5.0


def profile(segmenter: Any, ax: Axes | None = None) -> Axes:
    """Draw each group's means and shares of answers, coloured by their distance from the whole.

    Of many columns and answers, each group's top trait is drawn, and then those that differ most
    between the groups.
    """
    segmenter._check_fitted()
    if not hasattr(segmenter, "features_"):
        raise TypeError(f"a profile needs a Segmenter, not a {type(segmenter).__name__}")
    ax, lines, shares = axes_or_new(ax, (9, 6.5)), _lines(segmenter), segmenter._shares()
    contrasts = np.array([line.contrasts for _, line in lines])
    image = ax.imshow(
        contrasts, cmap="RdBu_r", vmin=-_DEEPEST_COLOUR, vmax=_DEEPEST_COLOUR, aspect="auto"
    )
    ax.set_yticks(range(len(lines)), [_title(*pair) for pair in lines], fontsize=_FONT)
    ax.set(xlabel="group and its share", title="What sets each group apart")
    ax.figure.colorbar(image, ax=ax, label="standard deviations from the whole table", aspect=35)
    k = len(shares)
    if k > _MOST_GROUPS_WITH_VALUES:
        ax.set_xlabel("group")
        ax.locator_params(axis="x", integer=True)
        return ax
    ax.set_xticks(range(k), [f"{group}\n{share:.0%}" for group, share in enumerate(shares)])
    ax.figure.figure.draw_without_rendering()  # Settles the size of the cells.
    _shrink(ax.get_xticklabels(), ax.bbox.width / k, np.inf)
    for row, (_, line) in enumerate(lines):
        texts = [
            ax.text(group, row, text, ha="center", va="center", fontsize=_FONT, in_layout=False)
            for group, text in enumerate(
                line.texts[:-1] if k <= 6 else map(_brief, line.texts[:-1])
            )
        ]
        is_legible = _shrink(texts, ax.bbox.width / k, ax.bbox.height / len(lines))
        for text, contrast in zip(texts, line.contrasts, strict=True):
            text.set_color("white" if abs(contrast) > 0.6 * _DEEPEST_COLOUR else "black")
            if not is_legible:
                text.remove()
    return ax


def _lines(segmenter: Any) -> list[tuple[str, Line]]:
    """Return the lines to draw, each with its column's name, in the table's order."""
    profiles = {p.feature.name: p for p in segmenter.profiles_[: len(segmenter.features_)]}
    tops = [t for group in range(segmenter.n_clusters_) for t in segmenter._notable(group, 1)]
    # By column and answer. Of many groups, only the largest get their say.
    lines = {
        (trait.column, trait.answer): profiles[trait.column].lines([trait.answer])[0]
        for trait in tops[:_MOST_LINES]
    }
    shown, shares = {name for name, _ in lines}, segmenter._shares()
    others = {
        (name, line.answer): line
        for name, column in profiles.items()
        if len(main := column.main_lines()) > 1 or name not in shown
        for line in main
    }
    for key in sorted(others, key=lambda key: -(others[key].contrasts ** 2 * shares).sum()):
        if len(lines) < _MOST_LINES:
            lines.setdefault(key, others[key])
    place = {name: i for i, name in enumerate(profiles)}
    return [(key[0], lines[key]) for key in sorted(lines, key=lambda key: place[key[0]])]


def _title(name: str, line: Line) -> str:
    if line.answer is None:
        return literal(elide(name, 40))
    return literal(f"{elide(name, max(24, 44 - len(line.answer)))}: {elide(line.answer, 23)}", 50)


def _brief(text: str) -> str:
    """Write 78,072 as 78k, 0.362 as .36, and a date without its day."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return text[:7]
    if re.fullmatch(r"-?0\.\d+", text):
        return f"{float(text):.2g}".replace("0.", ".")
    if not (thousands := text.count(",")):
        return text
    value = float(text.replace(",", "")) / 1000**thousands
    return f"{value:.{int(abs(value) < 10)}f}{'kMGTP'[thousands - 1]}"


def _shrink(texts: list[Text], width: float, height: float) -> bool:
    """Make texts fit cells of this size in pixels, and say whether they can still be read."""
    boxes = [text.get_window_extent() for text in texts]
    room = min(min(0.85 * width / box.width, 0.95 * height / box.height) for box in boxes)
    size = float(texts[0].get_fontsize()) * min(room, 1)
    for text in texts:
        text.set_fontsize(size)
    return size >= _SMALLEST_FONT
