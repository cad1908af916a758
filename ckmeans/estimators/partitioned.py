"""The estimators' methods for Dask arrays and data frames."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from ckmeans.algorithms import distributed
from ckmeans.algorithms.dask_assigner import DaskAssigner, Setting
from ckmeans.algorithms.flat import Refinement
from ckmeans.algorithms.problem import Run
from ckmeans.algorithms.seeding import in_box
from ckmeans.arrays import Array
from ckmeans.estimators import parameters
from ckmeans.estimators.preparation import adapt, arrange, settings_for, too_few_rows
from ckmeans.metrics import Space
from ckmeans.points import Points, column_names
from ckmeans.points.convert import DEFAULT_MEMORY
from ckmeans.points.dask_graphs import as_row_blocks, sent_once, shuffles
from ckmeans.points.partitions import Partitions
from ckmeans.progress import SILENT

_SHUFFLED = (
    "these Dask rows come from a shuffle (as in merge, set_index or sort_values), which orders "
    "them anew each time it runs, so a separate array of results would not line up with them. Use "
    "frame.map_partitions(lambda part: part.assign(label=model.predict(part[columns]))), or call "
    "frame = frame.persist() first"
)


def fit(model: Any, X: Any, sample_weight: Any, k: int, n_init: int, refinement: Refinement) -> Run:
    with settings_for(model) as (pool, rules, rng):
        space, init = rules.space, model.init
        _check_supported(space, init, refinement)
        partitions = _partitions(model, arrange(model, X, rules), sample_weight)
        if (measured := distributed.measure(partitions, space)) is None:
            raise too_few_rows(0, k)
        rules.dtype = np.float32 if measured.all_float32 else np.float64
        rules.fixed = parameters.fixed_centers(
            model.fixed_centers, k, partitions.d, partitions.names, rules
        )
        setting = Setting(space, rules.algorithm, adapt(rules, measured, k), measured.weight_unit)
        box = Points(np.array([measured.stats.low, measured.stats.high]), pool, DEFAULT_MEMORY)
        start: Any
        if not isinstance(init, str):
            start = parameters.start(init, k, partitions.d, space, rules.fixed)
        elif init == "box":
            start = lambda _, k, rng: in_box(box, space, k, rng)  # noqa: E731
        else:
            start = parameters.seeder(init, box, space, None, SILENT, rules.fixed)
        assigner = DaskAssigner(partitions, setting, box, k)
        run = distributed.fit(
            assigner, box, measured, k, start, n_init, bool(refinement), rules, rng
        )
    model._record(run.in_units(measured.weight_unit), None)
    model._note_columns(partitions.d, partitions.names)
    if partitions.is_shuffled:
        del model.labels_
        model._why_no_labels = _SHUFFLED
    else:  # The graph holds the centres itself, so that it outlives the client.
        model.labels_ = _mapped(partitions.array, _light(model), "predict", np.empty(0, np.int32))
    return run


def _check_supported(space: Space, init: Any, refinement: Refinement) -> None:
    for refused, feature in [
        (not space.has_means, f"the {space.name} metric"),
        (refinement == "thorough", "refine='thorough'"),
        (callable(init), "a function as init"),
    ]:
        if refused:
            raise ValueError(
                f"{feature} needs all rows in one process, so Dask input cannot use it"
            )


def predict(model: Any, X: Any) -> Any:
    return _lazily(model, X, "predict", np.empty(0, np.int32))


def assign(model: Any, X: Any) -> tuple[Any, Any]:
    pairs = _lazily(model, X, "assign", np.empty((0, 2)))
    return pairs[:, 0].astype(np.int32), pairs[:, 1]


def nearest(model: Any, X: Any, count: int) -> tuple[Any, Any]:
    pairs = _lazily(model, X, "nearest", np.empty((0, 2 * count)), count)
    return pairs[:, :count].astype(np.int32), pairs[:, count:]


def transform(model: Any, X: Any) -> Any:
    centers = model.cluster_centers_
    dtype = centers.dtype if as_row_blocks(X).dtype == np.float32 else np.float64
    return _lazily(model, X, "_distances", np.empty((0, len(centers)), dtype))


def score(model: Any, X: Any, sample_weight: Any) -> float:
    partitions = _partitions(model, model._arranged(X), sample_weight)
    model._check_columns(partitions.d, partitions.names)
    return float(sum(partitions.map(_score_one, _light(model))))


def _partitions(model: Any, X: Any, sample_weight: Any) -> Partitions:
    n_threads = parameters.whole_or_none("n_threads", model.n_threads)
    return Partitions(X, sample_weight, n_threads, parameters.memory(model.max_memory))


def _light(model: Any) -> Any:
    """Return a copy to send to workers: without the training labels, and with one thread."""
    light = copy.copy(model)
    light.n_threads, light.init, light.random_state = model.n_threads or 1, None, None
    light.cluster_centers_ = model.cluster_centers_.copy()
    for name in ("labels_", "tree_labels_", "_was_rearranged"):
        vars(light).pop(name, None)
    return light


def _lazily(model: Any, X: Any, method: str, empty: Array, *arguments: Any) -> Any:
    """Return a Dask array of a method's results, which look like `empty` for no rows."""
    array = as_row_blocks(X := model._arranged(X))
    model._check_columns(array.shape[1], column_names(X))
    if shuffles(array):
        raise ValueError(_SHUFFLED)
    return _mapped(array, sent_once(_light(model)), method, empty, *arguments)


def _mapped(array: Any, model: Any, method: str, empty: Array, *arguments: Any) -> Any:
    shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (array.chunks[0], empty.shape[1:])}
    return array.map_blocks(_Method(method, empty, arguments), model=model, meta=empty, **shape)


class _Method:
    def __init__(self, name: str, empty: Array, arguments: tuple[Any, ...]) -> None:
        self.name, self.empty, self.arguments = name, empty, arguments

    def __call__(self, block: Any, model: Any) -> Any:
        if block.shape[0] == 0:
            return self.empty
        result = getattr(model, self.name)(block, *self.arguments)
        return np.column_stack(result) if isinstance(result, tuple) else result


def _score_one(given: Points, number: int, model: Any) -> float:
    return float(model.score(given.values, sample_weight=given.weights) * given.weight_unit)
