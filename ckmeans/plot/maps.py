"""Axes of longitude and latitude, and names beside places."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ckmeans.io.columns import Floats
from ckmeans.plot.canvas import literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARGIN = 1.1
_LEAST_DEGREES = 1e-4
# Where a name may go, in order of preference: right, left, above, below.
_SIDES = [
    (1, 0, "left", "center"),
    (-1, 0, "right", "center"),
    (0, 1, "center", "bottom"),
    (0, -1, "center", "top"),
]


def as_map(ax: Axes, rows: Floats, centers: Floats) -> tuple[Floats, Floats]:
    """Frame these latitudes and longitudes, and return them as x and y.

    The globe is cut at the date line, unless the places lie around it.
    """
    longitudes = np.r_[rows[:, 1], centers[:, 1]]
    is_pacific = np.ptp(longitudes % 360) < np.ptp((longitudes + 180) % 360) - 90
    west = 0 if is_pacific else -180
    places = np.column_stack([(longitudes - west) % 360 + west, np.r_[rows[:, 0], centers[:, 0]]])

    low, high = places.min(axis=0), places.max(axis=0)
    (x, y), (width, height) = (low + high) / 2, np.maximum(_MARGIN * (high - low), _LEAST_DEGREES)
    aspect = 1 / max(math.cos(math.radians(y)), 0.2)
    # Places along a line get some room beside it.
    width, height = max(width, 0.6 * height * aspect), max(height, 0.4 * width / aspect)
    ax.set_xlim(max(x - width / 2, west), min(x + width / 2, west + 360))
    ax.set_ylim(max(y - height / 2, -90), min(y + height / 2, 90))
    ax.set_aspect(aspect, adjustable="box")  # Adjusting the limits would take them past the poles.
    ax.xaxis.set_major_formatter(lambda x, _: f"{round(x - 360 if x > 180 else x, 6):.9g}")
    ax.yaxis.set_major_formatter(lambda y, _: f"{round(y, 6):.9g}")
    return places[: len(rows)], places[len(rows) :]


def write_names(ax: Axes, places: Floats, names: Sequence[str], font: float) -> None:
    """Put each name on the side of its marker where it covers the least."""
    if not names:
        return
    ax.autoscale_view()
    ax.apply_aspect()
    to_points = 72 / ax.figure.dpi
    frame, markers = (
        np.array(ax.bbox.extents) * to_points,
        ax.transData.transform(places) * to_points,
    )
    radius = 1.1 * font
    taken = np.hstack([markers - radius, markers + radius])
    for name, place, marker in zip(names, places, markers, strict=True):
        text = literal(name, 24)
        half = np.array([0.29 * font * len(text), 0.6 * font])
        middles = marker + np.array([side[:2] for side in _SIDES]) * (radius + half)
        boxes = np.hstack([middles - half, middles + half])
        costs = [_overlap(box, taken) - 2 * _overlap(box, frame[None]) for box in boxes]
        best = int(np.round(costs).argmin())
        dx, dy, ha, va = _SIDES[best]
        taken = np.vstack([taken, boxes[best]])
        ax.annotate(
            text,
            tuple(place),
            (dx * radius, dy * radius),
            textcoords="offset points",
            fontsize=font,
            ha=ha,
            va=va,
            bbox={"boxstyle": "round,pad=0.15", "color": "white", "alpha": 0.75, "lw": 0},
        )


def _overlap(box: Floats, others: Floats) -> float:
    """The area that a box shares with others. Each is left, bottom, right, top."""
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    return float(np.maximum(sides, 0).prod(axis=1).sum())
