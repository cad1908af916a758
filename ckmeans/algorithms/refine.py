"""Lower the cost of a converged clustering by moving centres to where they are needed more."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ckmeans._kernels.runtime.selection import rows_of
from ckmeans._kernels.seed import draws
from ckmeans.algorithms import moves
from ckmeans.algorithms.far_rows import serve_far_rows
from ckmeans.algorithms.lloyd import solve
from ckmeans.algorithms.problem import Rules, Solution, improves
from ckmeans.algorithms.sampling import coreset_by_gaps, search_size
from ckmeans.algorithms.trials import Trials
from ckmeans.arrays import Floats
from ckmeans.assigners import LocalAssigner
from ckmeans.points import Points
from ckmeans.points.used_columns import FIT_PASSES, narrowed, on_used_columns, widened
from ckmeans.progress import Progress

_NEIGHBOURS = 8
_SMALL_CLUSTER = 100  # Rows, below which moving a single row can matter.
_FEWEST_FOR_FAR_ROWS = 8000  # In fewer rows, swaps are likely to draw any that are far.
_FEW_CLUSTERS = 4  # Up to here, random swaps find as much as priced moves, for less.
_TINY_WORK = 25_000  # Of a pass. Below it, pricing costs more still, and twice as many are few.
_ROUNDS_PER_TRIAL = 8
_ROUND_PASSES = 5  # Proposing and measuring a round costs about as much as this many passes.
_TOWARDS_ROW = 0.2
_CLEAR_GAIN = 0.01  # A round that saves this share of the cost is not charged to the budget.

_Proposal = tuple[Floats, list[int]]  # Centres, and the clusters that changed.


class Effort(NamedTuple):
    """Limits that count work from the shape alone, so that all machines stop at one point."""

    share: float  # Of the work of the first run.
    floor: float  # Work allowed on top, which matters for small data.
    patience: float  # Failed single moves in a row, for each cluster.
    most_failures: int
    trial_iterations: int
    hope: float  # See `Trials`.
    least_gain: float  # The share of the cost that a round must save.
    thorough: bool = False  # Search on all rows, and move single rows after every round.


DEFAULT = Effort(
    share=0.7, floor=3e6, patience=3, most_failures=10, trial_iterations=9, hope=4, least_gain=3e-4
)


def pass_work(points: Points, k: int) -> float:
    return points.n * (points.width + 4) * (1 + k / 32) + (k * points.d if points.sparse else 0)


def refine(
    assigner: LocalAssigner,
    start: Solution,
    rules: Rules,
    rng: np.random.Generator,
    effort: Effort = DEFAULT,
) -> Solution:
    """Return a converged solution that is no worse than `start`. This reuses the assigner."""
    if assigner.k in (1, len(rules.fixed.clusters)) or start.run.cost == 0:
        return start
    rules.progress.stage("refining")
    rules = rules.with_momentum()
    found = _search(assigner, start, rules, rng, effort)
    if assigner.points.n <= _FEWEST_FOR_FAR_ROWS and not effort.thorough:
        return found
    return serve_far_rows(assigner, found, rules)


def _search(
    assigner: LocalAssigner, start: Solution, rules: Rules, rng: np.random.Generator, effort: Effort
) -> Solution:
    points, k, run = assigner.points, assigner.k, start.run
    start = Solution(run, start.labels.copy())
    budget = effort.share * (run.n_iter + _ROUND_PASSES) * pass_work(points, k)
    budget += effort.floor if rules.space.is_compiled else budget  # Python is slow to call.
    trial = rules.but(dtype=np.float64, max_iter=min(rules.max_iter, effort.trial_iterations))
    searched, first = assigner, start
    size = search_size(k)
    if points.n > 3 * size and not effort.thorough:
        sample = coreset_by_gaps(
            points, start.gaps(points, rules.space).copy(), start.labels, k, size, rng
        )
        part, centers = _on_own_columns(points.take(*sample), run.centers, rules)
        searched = rules.assigner(part, k)
        first = Solution(solve(searched, centers, rules.but()), searched.labels.copy())
    search = _Search(searched, first, trial.with_momentum(), rng, effort)
    search.spend(budget, rules.progress)
    centers = search.best.run.centers
    if searched.points.d < points.d:
        centers = widened(centers, searched.points, points.d)
    # A sample is fitted a little too well, so a slight gain on it promises nothing.
    gained = search.best.run.cost < first.run.cost * (1 if searched is assigner else 0.998)
    if points.n <= _SMALL_CLUSTER * k and pass_work(points, k) < effort.floor / 10:
        moved = moves.transfer_rows(points, rules, search.best)
        if moved is not None:
            gained, centers = True, moved
    if not gained:
        return start
    final = solve(assigner, centers, rules)
    if not (final.converged and improves(final.cost, run.cost)):
        return start
    return Solution(final._replace(n_iter=run.n_iter), assigner.labels)


def _on_own_columns(sample: Points, centers: Floats, rules: Rules) -> tuple[Points, Floats]:
    """Drop the columns that sparse rows do not use. No mean of those rows will use them either."""
    if not sample.sparse or rules.fixed:
        return sample, centers
    part = on_used_columns(sample.holding(sample.stored(), sample.weights), FIT_PASSES, [])
    centers = narrowed(centers, part, "the centres").copy()
    return part, rules.space.project(centers, part.read(np.full(len(centers), part.heaviest())))


class _Search:
    """Rounds of several moves, of which a round is kept or dropped whole."""

    def __init__(
        self,
        assigner: LocalAssigner,
        start: Solution,
        rules: Rules,
        rng: np.random.Generator,
        effort: Effort,
    ) -> None:
        self.assigner, self.points, self.k = assigner, assigner.points, assigner.k
        self.rules, self.rng, self.effort = rules, rng, effort
        self.best = start
        self.count = max(1, self.k // 12)
        self.failures = np.ones((2, self.k))
        self.misses = 0  # Rises with each failed single move, and falls back after a gain.
        self.work, self.trials = 0.0, Trials(assigner, rules, effort.hope)
        is_tiny = pass_work(self.points, self.k) < _TINY_WORK
        self.only_swaps = self.k <= _FEW_CLUSTERS * (2 if is_tiny else 1)

    def spend(self, budget: float, progress: Progress) -> None:
        most = self.effort.most_failures * (1.6 if self.only_swaps else 1)  # They cost less.
        limit = min(self.effort.patience * self.k, most)
        while budget > 0 and self.misses < limit and self.best.run.cost > 0:
            current = self.best
            for centers, touched in self._propose():
                budget -= self._try(centers, touched)
                progress.step()
                if self.best is not current or budget <= 0 or self.misses >= limit:
                    break

    def _try(self, centers: Floats, touched: list[int]) -> float:
        """Keep a proposal if it lowers the cost, and return the work to charge for it."""
        before, self.work = self.best.run.cost, 0.0
        found, cost = self._converge(centers, touched, before * self.effort.least_gain)
        if found and improves(cost, before):
            self.best = Solution(found.run, found.labels.copy())
            for cluster in touched:
                self.failures[0, cluster] = self.failures[1, cluster] = 1
            self.misses = 0
            return 0 if cost < before * (1 - _CLEAR_GAIN) else self.work
        if self.count == 1:  # A move that leads straight back suggests that there is no better.
            self.misses += 1 if cost > before * (1 + self.effort.least_gain / 3 + 1e-10) else 2
        self.count = self.count // 2 or 1
        return self.work

    def _propose(self) -> Iterator[_Proposal]:
        """Yield changes to the best solution, for as long as it stays the best."""
        run = self.best.run
        merges = moves.price_merges(self.points, self.rules, run.centers, run.weights)
        swaps = self._swaps(merges)
        while True:
            if self.only_swaps:
                yield next(swaps)
                continue
            clusters = moves.ranked(-run.costs / self.failures[0])[: max(4 * self.count, 8)]
            splits = moves.try_splits(self.points, self.best, clusters, self.rules, self.rng)
            for turn in range(_ROUNDS_PER_TRIAL):
                chosen = []
                if self.count > 1 or turn % 2 == 0:
                    chosen = moves.pair_up(splits, merges, self.failures, self.count)
                if not chosen:
                    yield next(swaps)
                    continue
                centers, touched = moves.apply(self.best, self.rules, splits, merges, chosen)
                for place, cluster in enumerate(touched):
                    self.failures[1 if place % 3 else 0, cluster] *= 2
                yield centers, touched

    def _swaps(self, merges: moves.Merges) -> Iterator[_Proposal]:
        """Dissolve a cluster, likelier one of little use, and start one at a poorly served row."""
        (run, labels), points = self.best, self.points
        gaps = self.best.gaps(points, self.rules.space)
        while True:
            rows = draws.draw(points.pool, gaps, points.weights, self.rng.random(self.k))[0]
            rows = rows if len(rows) else np.array([points.heaviest()])  # The gaps can underflow.
            turns = moves.mergers(self.rng.standard_exponential(self.k) * merges.losses)
            rows = rows[:8]
            starts, owners = points.read(rows), labels[rows]
            # A lone row attracts few others in many dimensions, so half start nearer their centre.
            if self.rules.space.has_means:
                own = run.centers[owners[1::2]]
                starts[1::2] = self.rules.space.project(
                    own + _TOWARDS_ROW * (starts[1::2] - own), own
                )
            for start, owner, freed in zip(starts, owners.tolist(), turns.tolist(), strict=False):
                centers = run.centers.copy()
                centers[freed] = start
                yield centers, [freed, owner, merges.partners[freed]]

    def _converge(
        self, centers: Floats, touched: list[int], least_gain: float
    ) -> tuple[Solution | None, float]:
        """Run the loop from moved centres, on just their neighbourhood if that is small."""
        run, points = self.best.run, self.points
        if 3 * _NEIGHBOURS * len(touched) > self.k or points.n < 2000:
            return self._solve(self.trials, centers, run.cost - least_gain)
        changed, is_near = points.holding(run.centers[touched], None), np.zeros(self.k, np.bool_)
        is_near[self.rules.space.nearest(changed, run.centers, _NEIGHBOURS + 1)[0]] = True
        is_near[touched] = True
        near, rows = np.flatnonzero(is_near), rows_of(points.pool, self.best.labels, is_near)
        rules, before = self.rules.but(fixed=self.rules.fixed.among(near)), run.costs[near].sum()
        trials = Trials(rules.assigner(points.take(rows), len(near)), rules, self.effort.hope)
        local, cost = self._solve(trials, centers[near], before - least_gain)
        self.work += points.n
        if local is None:
            return None, run.cost - before + cost
        # The other rows keep their centres, so this is the cost of a real clustering of all rows.
        columns = {}
        for name in ("centers", "costs", "weights", "sizes"):
            columns[name] = getattr(run, name).copy()
            columns[name][near] = getattr(local.run, name)
        labels, cost = self.best.labels.copy(), float(columns["costs"].sum())
        labels[rows] = near[local.labels]
        return Solution(run._replace(cost=cost, gaps=None, **columns), labels), cost

    def _solve(
        self, trials: Trials, centers: Floats, to_beat: float
    ) -> tuple[Solution | None, float]:
        run, assigner, rules = trials.run(centers, to_beat), trials.assigner, trials.rules
        passes = trials.n_iter + _ROUND_PASSES
        self.work += passes * pass_work(assigner.points, assigner.k)
        if run is None:
            return None, trials.cost
        if self.effort.thorough:
            self.work += passes * (pass_work(assigner.points, assigner.k) + 20_000)
            moved = moves.transfer_rows(assigner.points, rules, Solution(run, assigner.labels))
            if moved is not None:
                run = solve(assigner, moved, rules)
        return Solution(run, assigner.labels), run.cost
