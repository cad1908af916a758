"""What all the plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ckmeans.extras import require
from ckmeans.io.cells import shorten, tidy

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (7.5, 5.5)) -> Axes:
    if ax is not None:
        return ax
    pyplot = require("matplotlib.pyplot", "plot")
    new: Axes = pyplot.subplots(figsize=size, layout="constrained")[1]
    return new


def literal(text: object, width: int = 40) -> str:
    """A user's text as a label: Matplotlib would read whatever is between two $ as a formula."""
    return shorten(tidy(str(text)), width).replace("$", r"\$")
