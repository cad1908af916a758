"""Weighted rows, dense or sparse, and views of some of them."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from ckmeans._kernels.rows import sparse_statistics, statistics
from ckmeans._kernels.rows.source import Source
from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.threads import Pool

# Squares of numbers in this range, and sums of very many of them, are ordinary float64 values.
LARGEST, SMALLEST = 1e140, 1e-140
_BLOCK_VALUES = 1 << 20


def is_column_major(values: Any) -> bool:
    """Say whether these are dense rows whose values lie farther apart than those of a column."""
    if not isinstance(values, np.ndarray) or min(values.shape) < 2:
        return False
    return abs(values.strides[1]) > abs(values.strides[0]) > 0


class ColumnStats:
    """The columns' lows, highs and means, and their weighted variance averaged over the columns."""

    def __init__(self, columns: Floats, variance: float) -> None:
        self.low, self.high, self.mean = columns[0], columns[1], columns[2]
        self.variance = variance
        self.size, self._spread, self._ratio = statistics.extent(columns, len(self.low))

    def check_scale(self) -> None:
        if 0 < self._spread < SMALLEST:
            raise ValueError(
                f"the rows of X differ by at most {self._spread:.3g}, too little to square in "
                "float64: rescale X"
            )

    def anchor(self) -> Floats | None:
        """Return a point to take sums about, if a column is far from zero for its spread.

        Subtracting it is exact, since such a column's values are within a factor of two.
        """
        if self._ratio >= 1 / 1024:
            return None
        return np.where(1024 * (self.high - self.low) < np.abs(self.low), self.low, 0.0)


class Points:
    """A NumPy array of any real type and layout, or float64 CSR with no repeats, never copied.

    `weights` are the caller's divided by `weight_unit`; None means all ones. `memory` is the
    allowance in bytes for speed-ups, and `cache` holds those that outlive one assigner.
    """

    def __init__(self, values: Any, pool: Pool, memory: int) -> None:
        self.values, self.pool, self.memory = values, pool, memory
        self.n: int = values.shape[0]
        self.d: int = values.shape[1]
        self.dtype: type[np.floating[Any]] = np.float64  # Of the centres.
        self.names: Array | None = None
        self.weights: Floats | None = None
        self.weight_unit = 1.0
        self.index: Indices | None = None
        self.kept: Indices | None = None  # The caller's columns, if unused ones were left out.
        self.factors: Floats | None = None  # One for each stored row, applied as it is read.
        self.anchor: Floats | None = None
        self.cache: dict[str, Any] = {}
        self.sparse = not isinstance(values, np.ndarray)
        self._csr = None
        if self.sparse:
            starts = np.require(values.indptr, np.intp, ["C", "A"])
            self._csr = starts, np.require(values.indices, np.int32, ["C", "A"]), self.d

    def changed(self, **changes: Any) -> Points:
        """Return these points with some attributes replaced."""
        other = Points.__new__(Points)
        vars(other).update(vars(self), cache={}, **changes)
        return other

    def holding(self, values: Any, weights: Floats | None) -> Points:
        """Return other rows with the same settings."""
        other = Points(values, self.pool, self.memory)
        other.dtype, other.weights, other.weight_unit = self.dtype, weights, self.weight_unit
        return other

    def take(self, rows: Indices, weights: Floats | None = None) -> Points:
        """Return a view of some rows, with their own weights unless others are given."""
        if weights is None and self.weights is not None:
            weights = self.weights[rows]
        index = rows if self.index is None else self.index[rows]
        memory = self.memory * len(rows) // self.n
        return self.changed(n=len(rows), index=index, weights=weights, memory=memory)

    def spaced(self, count: int) -> Points:
        """Return a view of `count` evenly spaced rows, of which there must be as many."""
        return self.take(np.arange(count) * (self.n // count))

    @property
    def source(self) -> Source:
        source: Source | None = self.cache.get("source")
        if source is None:
            values = self.values.data if self.sparse else self.values
            source = Source(values, self._csr, self.index, self.factors, self.weights)
            self.cache["source"] = source
        return source

    @property
    def width(self) -> float:
        """The values stored for a typical row."""
        return float(self.values.nnz / self.values.shape[0] if self.sparse else self.d)

    def read(self, rows: Any = None) -> Floats:
        """Return some rows, or all, as a new float64 array."""
        picks = None if rows is None else np.ascontiguousarray(rows, np.intp)
        return statistics.copy(self.pool, self.source, picks)

    def blocks(self, width: int = 0) -> list[slice]:
        """Cut the rows into runs that are small in float64, even with `width` more columns."""
        step = max(1, _BLOCK_VALUES // (self.d + width))
        return [slice(start, min(start + step, self.n)) for start in range(0, self.n, step)]

    def read_block(self, block: slice) -> Floats:
        return self.read(np.arange(block.start, block.stop))

    def stored(self) -> Any:
        """Return these rows in the caller's type, read-only or copied."""
        if self.index is not None:
            return self.values[self.index]
        if self.sparse:
            return self.values.copy()
        view = self.values.view()
        view.flags.writeable = False
        return view

    def errors(self, centers: Floats, labels: Labels | None = None) -> Floats:
        """Return each row's squared distance to its centre, or else to the first centre."""
        return statistics.row_errors(self.pool, self.source, centers, labels)

    def zero_rows(self) -> Indices:
        """Return the rows whose factor is zero: under cosine, those with no direction."""
        if self.factors is None:
            return np.empty(0, np.intp)
        return np.flatnonzero(
            (self.factors if self.index is None else self.factors[self.index]) == 0
        )

    def weigh(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def heaviest(self) -> int:
        return 0 if self.weights is None else int(self.weights.argmax())

    def total_weight(self) -> float:
        return float(self.n if self.weights is None else self.weights.sum())

    def stats(self) -> ColumnStats:
        """Measure the columns. This checks that every value is usable."""
        stats: ColumnStats | None = self.cache.get("stats")
        if stats is None:
            stats = self.cache["stats"] = self._measure()
        return stats

    def _measure(self) -> ColumnStats:
        weight = self.total_weight() or 1.0
        if self.sparse:
            columns = sparse_statistics.columns(self.source, weight)
            costs = statistics.cluster_errors(self.pool, self.source, columns[2:], None)
            variance = float(costs[0, 0]) / weight
        else:
            columns, variance = statistics.columns(self.pool, self.source, self.heaviest(), weight)
        stats = ColumnStats(columns, max(variance, 0) / self.d)
        if not (variance < np.inf and stats.size <= LARGEST):
            self.reject()
        return stats

    def reject(self) -> NoReturn:
        """Raise an error that names the first value which is not finite, or too large to square."""
        row, column, value = self._first_unusable()
        where = f"row {row}, column {column if self.names is None else self.names[column]!r}"
        if np.isfinite(value):
            raise ValueError(
                f"X holds {value:.3g} at {where}; values past {LARGEST:g} are too large to square "
                "in float64: rescale X"
            )
        raise ValueError(f"X contains {'NaN' if np.isnan(value) else 'infinity'} at {where}")

    def _first_unusable(self) -> tuple[int, int, float]:
        if self.sparse:
            matrix = self.values
            for at in np.flatnonzero(~(np.abs(matrix.data) <= LARGEST))[:1]:
                row = int(np.searchsorted(matrix.indptr, at, "right")) - 1
                column = matrix.indices[at] if self.kept is None else self.kept[matrix.indices[at]]
                return row, int(column), matrix.data[at]
        else:
            whole = Points(self.values, self.pool, 0)
            for block in whole.blocks():
                values = whole.read_block(block)
                for row, column in np.argwhere(~(np.abs(values) <= LARGEST))[:1].tolist():
                    return block.start + row, column, values[row, column]
        raise ValueError("a centre is not finite, or too far from the rows to square the distance")
