"""The rows of a Dask collection with their weights, and work on each partition where it lives."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ckmeans.extras import require
from ckmeans.points.convert import as_numbers, column_names, is_dask, to_points
from ckmeans.points.dask_graphs import (
    are_shuffled_alike,
    as_array,
    as_row_blocks,
    persisted,
    sent_once,
    shuffles,
)
from ckmeans.threads import Pool

_Result = TypeVar("_Result")
_WEIGHT_COLUMN = "_ckmeans_weight"


@dataclass
class _Visit:
    """Calls a function on one partition's Points. It keeps nothing, so a worker may be lost."""

    __name__ = "ckmeans"  # Dask would otherwise name each task by printing its arrays.

    function: Callable[..., Any]
    d: int
    n_threads: int
    max_memory: int | None

    def __call__(self, number: int, block: Any, weights: Any, shared: _Shared) -> Any:
        if block.shape[0] == 0:
            return None
        if _WEIGHT_COLUMN in getattr(block, "columns", ()):
            block, weights = block.drop(columns=_WEIGHT_COLUMN), block[_WEIGHT_COLUMN]
        values = copy.deepcopy(shared.values)  # Arrays can arrive unaligned, which kernels refuse.
        with Pool(self.n_threads) as pool:
            try:
                points = to_points(block, weights, pool, self.max_memory)
                if points.d != self.d:
                    raise ValueError(
                        f"rows have {points.d} values, but Dask expects {self.d}. Turn a column "
                        "of vectors into a 2-D Dask array first"
                    )
                return self.function(points, number, *values)
            except ValueError as error:
                raise ValueError(f"in partition {number}: {error}") from None


class _Shared:
    """The arguments that all tasks have in common, in a form that Dask does not take apart."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values = values


class Partitions:
    """Runs on the caller's scheduler, with one thread a task unless `n_threads` is set.

    If `is_shuffled`, the order of a partition's rows can differ from one pass to the next.
    """

    def __init__(
        self, X: Any, sample_weight: Any, n_threads: int | None, max_memory: int | None
    ) -> None:
        self.array, self.names = as_row_blocks(X), column_names(X)
        self.d: int = self.array.shape[1]
        self._shuffles = shuffles(self.array)
        self.is_shuffled = bool(self._shuffles)
        self._dask = require("dask", "dask")
        self._limits = n_threads or 1, max_memory
        if _are_frames_cut_alike(X, sample_weight):
            self._blocks = self._joined(X, sample_weight)
            self._weights = [None] * len(self._blocks)
        else:
            self._blocks = self.array.to_delayed().ravel().tolist()
            self._weights = self._split(sample_weight)

    def map(self, function: Callable[..., _Result], *shared: Any) -> list[_Result]:
        """Return `function(points, partition_number, *shared)` for each partition that has rows."""
        call = self._dask.delayed(_Visit(function, self.d, *self._limits), traverse=False)
        common = sent_once(_Shared(shared))
        pairs = enumerate(zip(self._blocks, self._weights, strict=True))
        tasks = [call(number, *pair, common, pure=False) for number, pair in pairs]
        results = self._dask.compute(*tasks, optimize_graph=False)
        return [result for result in results if result is not None]

    def _joined(self, frame: Any, weights: Any) -> list[Any]:
        """Return partitions that carry their weights, so that both come from one evaluation.

        Asked for apart, each would get a shuffle of its own.
        """
        joined = frame.map_partitions(_with_weights, weights, align_dataframes=False)
        _check_paired(are_shuffled_alike(self.array, as_array(weights), as_array(joined)))
        return list(joined.to_delayed())

    def _split(self, weights: Any) -> list[Any]:
        """Return each partition's weights, matched with the rows by position."""
        if weights is None or (not is_dask(weights) and np.ndim(weights) == 0):
            return [weights] * len(self._blocks)
        is_lazy = is_dask(weights)
        weights = as_array(weights) if is_lazy else as_numbers(weights, "sample_weight")
        if weights.ndim != 1:
            raise ValueError(f"sample_weight must be 1-D, but its shape is {weights.shape}")
        _check_paired((shuffles(weights) if is_lazy else set()) == self._shuffles)
        if not is_lazy:  # The workers keep the pieces only as long as this array lives.
            weights = self._persisted = persisted(weights)
        lengths = self.array.chunks[0]
        if np.isnan(weights.shape[0]):
            if weights.numblocks[0] == len(lengths):  # As for two slices of one array.
                return list(weights.to_delayed())
            weights = weights.copy().compute_chunk_sizes()
        if np.isnan(sum(lengths)):
            lengths = self.array.copy().compute_chunk_sizes().chunks[0]
        if weights.shape[0] != sum(lengths):
            raise ValueError(
                f"sample_weight has shape {weights.shape}, but X has {sum(lengths)} rows"
            )
        # As an argument, an array would be evaluated apart from the rows. Its blocks are not.
        blocks = iter(weights.rechunk((tuple(filter(None, lengths)) or -1,)).to_delayed())
        return [next(blocks) if length else None for length in lengths]


def _are_frames_cut_alike(X: Any, weights: Any) -> bool:
    are_frames = hasattr(X, "map_partitions") and hasattr(weights, "map_partitions")
    return are_frames and weights.ndim == 1 and X.npartitions == weights.npartitions


def _with_weights(rows: Any, weights: Any) -> Any:
    if len(weights) != len(rows):
        raise ValueError(
            f"a partition of X has {len(rows)} rows, but that of sample_weight has {len(weights)}"
        )
    return rows.assign(**{_WEIGHT_COLUMN: weights.array})


def _check_paired(have_one_order: bool) -> None:
    if not have_one_order:
        raise ValueError(
            "sample_weight cannot be matched with the rows of X, because a Dask shuffle (as in "
            "merge, set_index or sort_values) orders rows anew each time it runs. Pass columns of "
            "one frame, as in fit(frame[columns], sample_weight=frame[name]), or call "
            "frame = frame.persist() first"
        )
