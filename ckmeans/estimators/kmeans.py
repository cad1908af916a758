"""KMeans, and scikit-learn's two functions."""

from __future__ import annotations

from typing import Any

from ckmeans.algorithms import flat
from ckmeans.algorithms.plusplus import plusplus
from ckmeans.arrays import Array, Indices
from ckmeans.estimators import parameters
from ckmeans.estimators.centers import CenterModel
from ckmeans.estimators.preparation import prepare
from ckmeans.metrics import space_for
from ckmeans.points import Points, as_centers, column_names, is_dask
from ckmeans.points.convert import as_dense, center_dtype, check_shape
from ckmeans.threads import Pool


class KMeans(CenterModel):
    """Exact k-means, refined by splitting and merging.

    Parameters
    ----------
    n_clusters
        The number of clusters, k.
    init
        "k-means++", "random" (k rows), "box" (uniform in the bounding box), an array of centres,
        or a function `f(X, n_clusters, random_state)` that returns one.
    n_init
        Starts to keep the best of. "auto" is 1 for k-means++ and for an array, otherwise 10.
    max_iter, tol
        The loop stops when no label changes, when the centres' squared shifts sum to at most `tol`
        times the mean variance of the columns, or, with a warning, after `max_iter` iterations.
    metric
        "euclidean", "cosine", "manhattan", "haversine", a function of two rows, or a `Metric`.
    refine
        False for the textbook loop, True to split and merge within a budget of work, or
        "thorough". "auto" is True unless `init` is an array or a function.
    quick
        Trade a few percent of SSE for time, and keep sizes fairly even. Labels stay exact.
    fixed_centers
        m rows that are centres 0 to m - 1 and never move. `n_clusters` counts them. An array as
        `init` may leave them out.
    algorithm
        "auto", "lloyd", "elkan" or "tree". It changes the speed, never which centre is nearest.
    n_threads
        By default OMP_NUM_THREADS, or else every CPU available. It never changes a bit.
    max_memory
        Bytes for bounds, trees and repacked rows. By default the larger of 256 MiB and the size of
        X, or 256 MiB for a memory map, and room to copy a column-major X of up to 1 GiB.
    verbose
        1 shows progress on standard error.
    random_state
        None, an int, a RandomState or a Generator.
    copy_x
        Has no effect: X is never changed.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_, converged_
        `n_iter_` counts the kept start's iterations, before refinement.
    cluster_sizes_, cluster_weights_, cluster_sse_
        Each cluster's rows, weight and part of `inertia_`.
    """

    _labels_are_nearest = True

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: Any = "euclidean",
        refine: bool | str = "auto",
        quick: bool = False,
        fixed_centers: Any = None,
        algorithm: str = "auto",
        n_threads: int | None = None,
        max_memory: float | None = None,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
    ) -> None:
        self.n_clusters, self.init, self.n_init = n_clusters, init, n_init
        self.max_iter, self.tol, self.metric = max_iter, tol, metric
        self.refine, self.fixed_centers, self.algorithm = refine, fixed_centers, algorithm
        self.quick = quick
        self.n_threads, self.max_memory, self.verbose = n_threads, max_memory, verbose
        self.random_state, self.copy_x = random_state, copy_x

    @classmethod
    def from_centers(cls, centers: Any, *, metric: Any = "euclidean") -> KMeans:
        """Return a model with a copy of these centres, to use or save as if it had been fitted.

        They are also its `init`, so a later `fit` goes on from them and keeps their numbers.
        """
        space = space_for(metric)
        names = column_names(centers := space.arrange(centers))
        given = as_dense(centers, "centers")
        check_shape(given.shape, "centers")
        dtype = center_dtype(given.dtype)
        checked = as_centers(given, (len(given), given.shape[1]), "centers")
        space.embed(Points(checked, Pool(1), 0)).stats()
        space.embed_centers(checked)
        model = cls(len(checked), init=checked.astype(dtype), metric=metric)
        model.cluster_centers_ = checked.astype(dtype)
        model._note_columns(checked.shape[1], names)
        return model

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> KMeans:
        """Cluster an array, data frame, sparse matrix, memory map or Dask collection."""
        k = parameters.whole("n_clusters", self.n_clusters)
        n_init = parameters.starts(self.n_init, self.init, 10)
        refinement = parameters.refinement(self.refine, self.init)
        if refinement == "thorough" and parameters.flag("quick", self.quick):
            raise ValueError("quick=True and refine='thorough' ask for opposite things: drop one")
        if is_dask(X):
            from ckmeans.estimators import partitioned  # Few programs need it.

            run = partitioned.fit(self, X, sample_weight, k, n_init, refinement)
        else:
            with prepare(self, X, sample_weight, k, narrow=True) as prepared:
                found = flat.fit(
                    prepared.points,
                    k,
                    prepared.seeder,
                    n_init,
                    refinement,
                    prepared.rules,
                    prepared.rng,
                )
                self._record(*prepared.for_caller(found))
            self._note_columns(prepared.given.d, prepared.given.names)
            run = found.run
        self._warn_if_unfinished(run)
        return self


def k_means(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    return_n_iter: bool = False,
    **params: Any,
) -> tuple[Any, ...]:
    """Fit `KMeans(n_clusters, **params)`; return centres, labels, inertia and perhaps `n_iter_`."""
    model = KMeans(n_clusters, **params).fit(X, sample_weight=sample_weight)
    result = model.cluster_centers_, model.labels_, model.inertia_
    return (*result, model.n_iter_) if return_n_iter else result


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
    metric: Any = "euclidean",
    n_threads: int | None = None,
) -> tuple[Array, Indices]:
    """Return starting centres by greedy k-means++, and the rows of X that they are.

    `n_local_trials` candidates are drawn for each centre, by default 2 + ln(k).
    `x_squared_norms` is not needed, and is ignored.
    """
    k = parameters.whole("n_clusters", n_clusters)
    trials = parameters.whole_or_none("n_local_trials", n_local_trials)
    settings = KMeans(k, metric=metric, n_threads=n_threads, random_state=random_state)
    with prepare(settings, X, sample_weight, k, merge=False) as prepared:
        rows = plusplus(prepared.points, prepared.rules.space, k, prepared.rng, trials)
        return prepared.given.read(rows).astype(prepared.given.dtype), rows
