"""Run the loop from proposed centres, but only for as long as it may beat a given cost."""

from __future__ import annotations

from math import inf

from ckmeans.algorithms.lloyd import lloyd, measure
from ckmeans.algorithms.problem import Rules, Run
from ckmeans.arrays import Floats
from ckmeans.assigners import LocalAssigner


class _GiveUpError(Exception):
    pass


class Trials:
    """Gives up on centres once `hope` more iterations, each as good as the last, would not do."""

    def __init__(self, assigner: LocalAssigner, rules: Rules, hope: float) -> None:
        self.assigner, self.rules, self.hope = assigner, rules, hope
        self.is_watched = hope < inf and not (rules.fixed or rules.space.has_arcs)
        self.cost, self.n_iter, self.to_beat = inf, 0, inf

    def run(self, centers: Floats, to_beat: float) -> Run | None:
        """Return None if the result is not worth measuring. `cost` is then a rough one."""
        self.cost, self.n_iter, self.to_beat = inf, 0, to_beat
        watch = self._watch if self.is_watched else None
        try:
            found = lloyd(self.assigner, centers, self.rules, watch)
        except _GiveUpError:
            return None
        if self.is_watched and self.cost > to_beat:
            return None
        run = measure(self.assigner, *found)
        self.cost, self.n_iter = run.cost, run.n_iter
        return run

    def _watch(self) -> None:
        last, cost = self.cost, self.assigner.rough_gaps() * self.rules.space.cost_unit
        self.cost, self.n_iter = cost, self.n_iter + 1
        if cost > self.to_beat and cost - self.hope * (last - cost) > self.to_beat:
            raise _GiveUpError
