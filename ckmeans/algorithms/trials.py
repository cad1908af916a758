"""Run the loop from proposed centres, but only for as long as it may beat a given cost."""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from ckmeans.algorithms.lloyd import lloyd, measure
from ckmeans.algorithms.problem import Rules, Run
from ckmeans.arrays import Floats
from ckmeans.assigners import LocalAssigner


class Trial(NamedTuple):
    run: Run | None  # None if it was not worth measuring.
    cost: float  # Then it is rough.
    n_iter: int


class _GiveUpError(Exception):
    pass


def try_centers(
    assigner: LocalAssigner, centers: Floats, rules: Rules, to_beat: float, hope: float
) -> Trial:
    """Give up once `hope` more iterations, each as good as the last, would not be enough."""
    cost, n_iter, unit = inf, 0, rules.space.cost_unit

    def watch() -> None:
        nonlocal cost, n_iter
        last, cost, n_iter = cost, assigner.rough_gaps() * unit, n_iter + 1
        if cost - hope * max(last - cost, 0) > to_beat:
            raise _GiveUpError

    is_watched = hope < inf and not (rules.fixed or rules.space.has_arcs)
    try:
        found = lloyd(assigner, centers, rules, watch if is_watched else None)
    except _GiveUpError:
        return Trial(None, cost, n_iter)
    if is_watched and cost > to_beat:
        return Trial(None, cost, n_iter)
    run = measure(assigner, *found)
    return Trial(run, run.cost, run.n_iter)
