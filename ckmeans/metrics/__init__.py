"""Distances, each with the centre update that belongs to it."""

from __future__ import annotations

from typing import Any

from ckmeans.metrics.custom import CustomSpace, FunctionMetric, Metric
from ckmeans.metrics.space import ManhattanSpace, Space
from ckmeans.metrics.sphere import CosineSpace, HaversineSpace

__all__ = ["Metric", "Space", "space_for"]

_NAMED = {
    space.name: space for space in (Space(), CosineSpace(), ManhattanSpace(), HaversineSpace())
}


def space_for(metric: Any) -> Space:
    """Return the space for an estimator's `metric` parameter."""
    if isinstance(metric, str) and metric in _NAMED:
        return _NAMED[metric]
    if isinstance(metric, Metric):
        return CustomSpace(metric)
    if callable(metric) and not isinstance(metric, type):
        return CustomSpace(FunctionMetric(metric))
    names = ", ".join(map(repr, _NAMED))
    raise ValueError(
        f"metric must be {names}, a function of two rows or a Metric object, not {metric!r}"
    )
