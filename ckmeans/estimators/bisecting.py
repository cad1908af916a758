"""BisectingKMeans."""

from __future__ import annotations

from typing import Any

import numpy as np

from ckmeans.algorithms import bisect, flat
from ckmeans.algorithms.problem import Run, Solution
from ckmeans.algorithms.two_means import Starts
from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.estimators import parameters
from ckmeans.estimators.centers import CenterModel
from ckmeans.estimators.preparation import prepare
from ckmeans.metrics import Space
from ckmeans.points import Points
from ckmeans.points.used_columns import narrowed

_SMALL_FIT = 50_000  # Values times clusters, below which restarts take no noticeable time.


class BisectingKMeans(CenterModel):
    """Clusters from repeated 2-means splits, with the tree that they form.

    Parameters
    ----------
    bisecting_strategy
        Which cluster to split next: "best_gain" (the split that lowers the total SSE most),
        "biggest_inertia" or "largest_cluster".
    refine
        True or "thorough" polishes the leaves into nearest-centre clusters, as KMeans would.
    init
        None starts each split with a cut through the cluster's centre, facing a row drawn by its
        squared error. KMeans's names and functions work too, but not an array.
    n_init, max_iter, tol
        As in KMeans, for each split. "auto" makes five starts on small data, three on a coreset
        of a large cluster, and otherwise one.

    The other parameters are those of KMeans.

    Attributes
    ----------
    children_
        Each node's two children, or -1 for a leaf. Split s makes nodes 2s + 1 and 2s + 2.
    node_centers_, node_sse_, node_sizes_
        Each node as it was when it was made.
    leaf_nodes_
        The node of each label.
    tree_labels_
        The rows' leaves, which differ from `labels_` only after refinement.

    The other attributes are those of KMeans.
    """

    children_: Indices
    node_centers_: Array
    node_sse_: Floats
    node_sizes_: Indices
    leaf_nodes_: Indices
    tree_labels_: Labels
    refined_: bool

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        bisecting_strategy: str = "best_gain",
        refine: bool | str = False,
        init: Any = None,
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: Any = "euclidean",
        algorithm: str = "auto",
        n_threads: int | None = None,
        max_memory: float | None = None,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
    ) -> None:
        self.n_clusters, self.bisecting_strategy = n_clusters, bisecting_strategy
        self.refine, self.init, self.n_init = refine, init, n_init
        self.max_iter, self.tol, self.metric, self.algorithm = max_iter, tol, metric, algorithm
        self.n_threads, self.max_memory, self.verbose = n_threads, max_memory, verbose
        self.random_state, self.copy_x = random_state, copy_x

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> BisectingKMeans:
        """Grow the tree on the rows of an array, data frame, sparse matrix or memory map."""
        k = parameters.whole("n_clusters", self.n_clusters)
        strategy = parameters.one_of(
            "bisecting_strategy", self.bisecting_strategy, bisect.STRATEGIES
        )
        if not (self.init is None or isinstance(self.init, str) or callable(self.init)):
            raise ValueError(
                "init must be a name or a function, since each split needs new centres"
            )
        refinement = parameters.refinement(self.refine, self.init or "")
        merge = not callable(self.init) and strategy != "largest_cluster"  # These see every row.
        init = self.init or "random"
        with prepare(self, X, sample_weight, k, merge, init, narrow=True) as prepared:
            points, rules, rng = prepared.points, prepared.rules, prepared.rng
            n_init = 5 if points.n * points.d * k < _SMALL_FIT else None
            if self.n_init != "auto":
                n_init = parameters.whole("n_init", self.n_init)
            starts = Starts(self.init and prepared.seeder, n_init, not callable(self.init))
            tol = self.tol * prepared.share_of_columns
            tree = bisect.grow(points, k, strategy, starts, rules, tol, rng)
            public, costs = tree.centers[tree.leaves], tree.costs[tree.leaves]
            centers = rules.space.embed_centers(public)
            weights, sizes = tree.weights[tree.leaves], tree.sizes[tree.leaves].astype(np.float64)
            run = Run(
                public, centers, tree.n_iter, tree.converged, costs, weights, sizes, costs.sum()
            )
            result = leaves = prepared.for_caller(Solution(run, tree.labels))
            if refinement:
                found = flat.fit(points, k, lambda *_: centers, 1, refinement, rules, rng)
                run, result = found.run, prepared.for_caller(found)
        self._record(*result)
        self._note_columns(prepared.given.d, prepared.given.names)
        self.children_, self.node_centers_, self.leaf_nodes_ = (
            tree.children,
            prepared.widen(tree.centers),
            tree.leaves,
        )
        self.node_sse_ = tree.costs * prepared.given.weight_unit
        node, unplaced = 0, leaves.run.costs[0] - self.node_sse_[tree.leaves[0]]
        while node >= 0:  # Zero rows under cosine go left at every split, and cost 1 each.
            self.node_sse_[node] += unplaced
            node = tree.children[node, 0]
        self.node_sizes_ = self._summed_up(leaves.run.sizes)
        self.tree_labels_, self.refined_ = leaves.labels, bool(refinement)
        self._warn_if_unfinished(run)
        return self

    def cut(self, k: int) -> Labels:
        """Return the training rows' labels when the tree had k leaves, numbered left to right."""
        self._check_fitted()
        if parameters.whole("k", k) > len(self.leaf_nodes_):
            raise ValueError(f"k is {k}, but the tree has only {len(self.leaf_nodes_)} leaves")
        spans = self._summed_up(np.ones(len(self.leaf_nodes_)))[bisect.leaves_of(self.children_, k)]
        return np.repeat(np.arange(k, dtype=np.int32), spans)[self.tree_labels_]

    def linkage(self) -> Floats:
        """Return SciPy's linkage matrix over the leaves.

        A merge's height is the total SSE once it is made, less the leaves' SSE. So heights rise in
        the reverse order of the splits, and cutting the dendrogram agrees with `cut`.
        """
        self._check_fitted()
        k, children = len(self.leaf_nodes_), self.children_
        parents = np.argsort(-children[:, 0], kind="stable")[: k - 1]
        ids = np.empty(len(children))
        ids[self.leaf_nodes_], ids[parents] = np.arange(k), np.arange(k, 2 * k - 1)
        gains = self.node_sse_[parents] - self.node_sse_[children[parents]].sum(axis=1)
        heights = np.cumsum(np.maximum(gains, 0))
        return np.column_stack(
            [ids[children[parents]], heights, self._summed_up(np.ones(k))[parents]]
        )

    def _summed_up(self, of_leaves: Floats) -> Indices:
        """Return for each node the sum of a count over the leaves below it."""
        counts = np.zeros(len(self.children_), np.intp)
        counts[self.leaf_nodes_] = of_leaves
        sums = counts.tolist()
        for node, (left, right) in reversed(list(enumerate(self.children_.tolist()))):
            if left > 0:
                sums[node] = sums[left] + sums[right]
        return np.array(sums, np.intp)

    def _stored_centers(self) -> list[Any]:
        return [self.cluster_centers_, *([] if self.refined_ else [self.node_centers_])]

    def _labels(self, points: Points, space: Space, centers: Floats) -> Labels:
        if self.refined_:
            return super()._labels(points, space, centers)
        centers = space.embed_centers(narrowed(self.node_centers_, points, "node_centers_"))
        labels = bisect.descend(points, space, self.children_, centers, self.leaf_nodes_)
        return space.final_labels(points, labels)
