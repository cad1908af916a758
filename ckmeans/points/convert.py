"""Turn a caller's rows, weights and centres into checked arrays, copying as little as possible."""

from __future__ import annotations

import math
import mmap
import sys
from typing import Any

import numpy as np

from ckmeans._kernels.rows import convert, sparse_statistics
from ckmeans._kernels.runtime import transpose
from ckmeans.arrays import Array, Floats
from ckmeans.extras import is_instance
from ckmeans.points.rows import Points, is_column_major
from ckmeans.points.vectors import stack_vectors
from ckmeans.threads import Pool

DEFAULT_MEMORY = 256 << 20
_LARGEST_COPIED = 1 << 30  # Up to this size, the default also pays for `in_rows`.


def is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def is_dask(X: Any) -> bool:
    """An xarray has the method too, but no graph unless Dask holds its values."""
    return hasattr(type(X), "__dask_graph__") and X.__dask_graph__() is not None


def column_names(X: Any) -> Array | None:
    """Return a data frame's column names, if they are all strings."""
    columns = getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", None)
    names = [] if columns is None else list(columns)
    return np.array(names, object) if names and all(isinstance(n, str) for n in names) else None


def select_columns(frame: Any, names: list[str]) -> Any:
    return frame.select(names) if hasattr(type(frame), "column_names") else frame[names]


def to_points(X: Any, sample_weight: Any, pool: Pool, max_memory: int | None) -> Points:
    """Return X as Points. Its values are checked when first read, so that costs no extra pass."""
    names = column_names(X)
    if (vectors := stack_vectors(X)) is not None:
        X, names = vectors, None
    if is_sparse(X):
        check_shape(X.shape, "X")
        values, dtype = _as_csr(X, pool), X.dtype
        size = values.data.nbytes + values.indices.nbytes
    else:
        values = as_numbers(X, "X", names)
        check_shape(values.shape, "X")
        dtype, size = values.dtype, 0 if _is_mapped(values) else values.nbytes
    if max_memory is None:
        is_copied = size <= _LARGEST_COPIED and is_column_major(values)
        max_memory = max(size, DEFAULT_MEMORY) + size * is_copied
    points = Points(values, pool, max_memory)
    points.names = names
    points.dtype = center_dtype(dtype)
    if sample_weight is not None:
        points.weights, points.weight_unit = _as_weights(sample_weight, points.n)
    return points


def in_rows(points: Points) -> Points:
    """Copy column-major values, as of a data frame, if that takes at most half the allowance.

    Each value of a single row would otherwise cost a cache miss, and a fit reads many such rows.
    """
    values = points.values
    if not is_column_major(values) or 2 * values.nbytes > points.memory:
        return points
    rows = transpose.row_major(points.pool, values)
    return points.changed(values=rows, memory=points.memory - rows.nbytes)


def center_dtype(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    """Return the type of the centres that go with rows of this type."""
    return np.float32 if dtype.kind == "f" and dtype.itemsize == 4 else np.float64


def as_dense(centers: Any, name: str) -> Array:
    return as_numbers(centers.toarray() if is_sparse(centers) else centers, name)


def as_centers(centers: Any, shape: tuple[int, int], name: str) -> Floats:
    """Return centres that a caller supplied as float64. They may still be the caller's array."""
    array = as_dense(centers, name)
    if array.shape != shape:
        raise ValueError(
            f"{name} has shape {array.shape}, but {shape[0]} clusters of {shape[1]} columns "
            f"need shape {shape}"
        )
    if not np.isfinite(array).all():
        row, column = np.argwhere(~np.isfinite(array))[0]
        raise ValueError(f"{name} contains NaN or infinity at row {row}, column {column}")
    array = np.ascontiguousarray(array, np.float64)
    return array if array.flags.aligned else array.copy()


def _is_mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


def check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) == 1:
        raise ValueError(
            f"{name} is 1-D, which could be one row or one column. Reshape your data with "
            f"{name}.reshape(-1, 1) for a column, or {name}.reshape(1, -1) for a row"
        )
    if len(shape) != 2:
        raise ValueError(f"{name} must be a 2-D table of rows, but its shape is {shape}")
    for size, noun in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"{name} has 0 {noun}(s) (shape={shape}) while a minimum of 1 is required."
            )


def as_numbers(X: Any, name: str, names: Array | None = None) -> Array:
    if is_instance(X, "numpy.ma", "MaskedArray"):
        X = X.astype(np.result_type(X.dtype, np.float32)).filled(np.nan) if X.mask.any() else X.data
    kinds = list(X.dtypes) if is_instance(X, "pandas", "DataFrame") else []
    if kinds and all(kind.kind in "biuf" for kind in kinds):  # Else pandas may go through objects.
        if all(isinstance(kind, np.dtype) for kind in kinds):
            return np.asarray(X.to_numpy(np.result_type(*set(kinds))))
        return np.asarray(X.to_numpy(np.float64, na_value=np.nan))
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"the rows of {name} differ in length: {error}") from None
    if convert.can_read(array.dtype):
        return array
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    if array.dtype.kind not in "OUST" and not np.can_cast(array.dtype, np.float64):
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        for place, value in np.ndenumerate(array):
            _check_cell(value, name, place, names)
        raise


def _check_cell(value: Any, name: str, place: tuple[int, ...], names: Array | None) -> None:
    try:
        float(np.nan if value is None else value)
    except (TypeError, ValueError, OverflowError) as error:
        where = f"row {place[0]}" if place else "its only value"
        if len(place) == 2:
            where += f", column {place[1] if names is None else names[place[1]]!r}"
        kind = TypeError if isinstance(value, (dict, set)) else ValueError
        shown = repr(value.item() if isinstance(value, np.generic) else value)[:40]
        raise kind(f"{name} holds {shown} at {where}, which is not a number ({error})") from None


def _as_csr(X: Any, pool: Pool) -> Any:
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers")
    if X.shape[1] >= 2**31:
        raise ValueError(f"X has {X.shape[1]} columns; sparse input may have up to 2**31 - 1")
    # Widened first, since repeated entries of a narrow type could overflow when they are summed.
    # `astype` would sum them, in the caller's own matrix.
    if X.format != "csr":
        X = X.tocoo(copy=False)
        parts = X.data.astype(np.float64), (X.row, X.col)
        return sys.modules["scipy.sparse"].csr_array(parts, shape=X.shape)
    data = np.require(X.data, np.float64, ["C", "A"])
    matrix = sys.modules["scipy.sparse"].csr_array((data, X.indices, X.indptr), shape=X.shape)
    indices = matrix.indptr, matrix.indices
    if any(part.dtype != np.int32 for part in indices) and len(data) < 2**31:
        matrix.check_format(full_check=True)  # Or an index could wrap into range.
        matrix.indptr, matrix.indices = indices = tuple(part.astype(np.int32) for part in indices)
    # Vectorisers leave a row's entries unsorted, and sorting takes longer than labelling.
    is_plain = all(part.dtype == np.int32 and part.flags.carray for part in indices)
    if is_plain and sparse_statistics.are_distinct(pool, *indices, X.shape[1]):
        return matrix
    matrix.check_format(full_check=True)  # The kernels trust the indices.
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _check_weights(sample_weight: Any, n: int) -> Floats:
    """Return n finite weights that are not negative."""
    weights = as_numbers(sample_weight, "sample_weight").astype(np.float64, copy=False)
    if weights.ndim == 0:
        weights = np.full(n, weights)
    if weights.shape != (n,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n} rows")
    if not (weights.min() >= 0 and weights.max() < math.inf):
        row = np.flatnonzero(~((weights >= 0) & (weights < math.inf)))[0]
        raise ValueError(
            f"sample_weight is {weights[row]} at row {row}; weights must be finite and not negative"
        )
    return weights


def _as_weights(sample_weight: Any, n: int) -> tuple[Floats | None, float]:
    """Return weights of at most 2, so that their sums cannot overflow, and their exact unit."""
    weights = _check_weights(sample_weight, n)
    largest = float(weights.max())
    if largest * n > 1e300:
        raise ValueError(f"sample_weight reaches {largest:.3g}, too large to add up: rescale it")
    if largest == weights.min():
        return None, largest
    unit = math.ldexp(1.0, math.frexp(largest)[1] - 1)
    return weights / unit, unit
