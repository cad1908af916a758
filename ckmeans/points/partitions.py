"""The rows of a Dask collection, and work on each partition where it lives."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ckmeans.extras import require
from ckmeans.points.convert import check_shape, column_names, is_dask, to_points
from ckmeans.threads import Pool

_Result = TypeVar("_Result")


def as_row_blocks(X: Any) -> Any:
    """Return a Dask array or data frame as a 2-D Dask array whose chunks are whole rows."""
    require("dask.array", "dask")
    array = X.to_dask_array() if hasattr(X, "to_dask_array") else X
    if not hasattr(array, "chunks"):
        raise ValueError(f"Dask input must be an array or a data frame, not a {type(X).__name__}")
    check_shape(array.shape, "X")
    return array if array.numblocks[1] == 1 else array.rechunk({1: -1})


@dataclass
class _Visit:
    """Calls a function on one partition's Points. It keeps nothing, so a worker may be lost."""

    __name__ = "ckmeans"  # Dask would otherwise name each task by printing its arrays.

    function: Callable[..., Any]
    shared: tuple[Any, ...]  # As a task of its own, it would add a round trip to every pass.
    n_threads: int
    max_memory: int | None

    def __call__(self, number: int, block: Any, weights: Any) -> Any:
        if block.shape[0] == 0:
            return None
        shared = copy.deepcopy(self.shared)  # Arrays can arrive unaligned, which kernels refuse.
        with Pool(self.n_threads) as pool:
            try:
                points = to_points(block, weights, pool, self.max_memory)
                return self.function(points, number, *shared)
            except ValueError as error:
                raise ValueError(f"in partition {number}: {error}") from None


class Partitions:
    """Runs on the caller's scheduler, with one thread a task unless `n_threads` is set."""

    def __init__(
        self, X: Any, sample_weight: Any, n_threads: int | None, max_memory: int | None
    ) -> None:
        self.array, self.names = as_row_blocks(X), column_names(X)
        self.d: int = self.array.shape[1]
        self._dask = require("dask", "dask")
        self._limits = n_threads or 1, max_memory
        self._blocks = self.array.to_delayed().ravel().tolist()
        self._weights = self._split(sample_weight)

    def map(self, function: Callable[..., _Result], *shared: Any) -> list[_Result]:
        """Return `function(points, partition_number, *shared)` for each partition that has rows."""
        visit = _Visit(function, shared, *self._limits)
        call = self._dask.delayed(visit, traverse=False, pure=False)
        pairs = enumerate(zip(self._blocks, self._weights, strict=True))
        tasks = [call(number, block, weights) for number, (block, weights) in pairs]
        results = self._dask.compute(*tasks, optimize_graph=False)
        return [result for result in results if result is not None]

    def _split(self, weights: Any) -> list[Any]:
        if weights is None or (not is_dask(weights) and np.ndim(weights) == 0):
            return [weights] * len(self._blocks)
        if hasattr(weights, "to_dask_array"):
            weights = weights.to_dask_array()
        elif not is_dask(weights):
            weights = require("dask.array", "dask").from_array(np.asarray(weights))
        if weights.ndim != 1:
            raise ValueError(f"sample_weight must be 1-D, but its shape is {weights.shape}")
        lengths = self.array.chunks[0]
        if np.isnan(weights.shape[0]):
            if weights.numblocks[0] == len(lengths):  # As for two columns of one data frame.
                return list(weights.to_delayed())
            weights = weights.copy().compute_chunk_sizes()
        if np.isnan(sum(lengths)):
            lengths = self.array.copy().compute_chunk_sizes().chunks[0]
        if weights.shape[0] != sum(lengths):
            raise ValueError(
                f"sample_weight has shape {weights.shape}, but X has {sum(lengths)} rows"
            )
        ends = np.cumsum(lengths).tolist()
        return [weights[end - length : end] for end, length in zip(ends, lengths, strict=True)]
