"""choose_k."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ckmeans.algorithms import choose_k as search
from ckmeans.algorithms.tendency import shows_groups
from ckmeans.arrays import Array
from ckmeans.estimators import parameters
from ckmeans.estimators.kmeans import KMeans
from ckmeans.estimators.preparation import prepare
from ckmeans.exceptions import ChoiceWarning, warn

_CLOUD_NOTE = "The data shows no clear groups: one even cloud would cluster as tightly."


@dataclass(frozen=True)
class KChoice:
    """`scores` has equal-length arrays "k" and "sse", and one for each criterion."""

    best_k: int
    model: KMeans
    criterion: str
    scores: dict[str, Array]
    notes: list[str]


def choose_k(
    X: Any,
    candidates: Iterable[int] = range(2, 21),
    *,
    criterion: str = "combined",
    sample_weight: Any = None,
    **params: Any,
) -> KChoice:
    """Fit `KMeans(k, **params)` for each candidate below the number of rows, and pick the best.

    `criterion` is "calinski_harabasz", "silhouette" (on a sample if the rows are many), "combined"
    (the first times the fifth power of the second) or "bic", which alone can pick 1. If the best k
    is at an end of the range or the data shows no groups, `notes` says so and a ChoiceWarning is
    issued.
    """
    parameters.one_of("criterion", criterion, search.CRITERIA)
    model = KMeans(**params)
    if not (isinstance(model.init, str) or callable(model.init)):
        raise ValueError("init must be a name or a function, since each k needs other centres")
    if model.fixed_centers is not None:
        raise ValueError("choose_k cannot use fixed_centers: its scores assume that all are free")
    asked = sorted({parameters.whole("each candidate", k) for k in candidates})
    n_init = parameters.starts(model.n_init, model.init, 10)
    refinement = parameters.refinement(model.refine, model.init)
    with prepare(model, X, sample_weight, min(asked, default=1)) as task:
        points, rules, given = task.points, task.rules, task.given
        if not rules.space.has_means:
            raise ValueError(
                f"the scores for k rest on squared Euclidean distances, so they have no meaning "
                f"for the {rules.space.name} metric"
            )
        n = given.n if given.weights is None else int(np.count_nonzero(given.weights))
        asked = [k for k in asked if k < n]
        ks = [k for k in asked if k <= points.n]  # More than the distinct rows could gain nothing.
        if max(ks, default=0) < (1 if criterion == "bic" else 2):
            raise ValueError(
                f"{criterion} needs a candidate k that is at least 2 and below the number of rows, "
                f"which is {n}"
            )
        rows, best, highest = [], None, -np.inf
        every_row = rules.space.embed(given) if task.merged else points
        draws = task.rng.random(given.n)
        fits = search.fit_each(points, ks, task.seeder, n_init, refinement, rules, task.rng)
        for k, solution in zip(ks, fits, strict=True):
            labels = task.merged.spread(solution.labels) if task.merged else solution.labels
            scores = search.score(
                every_row, rules.space, solution._replace(labels=labels), n, draws
            )
            rows.append({"k": k, "sse": solution.run.cost * given.weight_unit, **scores})
            if scores[criterion] > highest:
                best, highest = solution, scores[criterion]
        assert best is not None
        best_k = model.n_clusters = len(best.run.centers)
        result, centers = task.for_caller(best), best.run.centers
        has_groups = best_k > 1 and shows_groups(every_row, centers, result.labels, rules, task.rng)
        notes = [] if has_groups else [_CLOUD_NOTE]
        notes += search.range_notes(best_k, asked, has_groups) if len(ks) > 1 else []
        model._record(*result)
    model._note_columns(given.d, given.names)
    model._warn_if_unfinished(best.run)
    for note in notes:
        warn(note, ChoiceWarning)
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return KChoice(best_k, model, criterion, columns, notes)
