"""A column with one vector in each cell, which is how tables store embeddings."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from ckmeans.arrays import Array
from ckmeans.extras import is_instance

_MISSING = -1  # The length of a cell that holds no vector.


class VectorError(ValueError):
    """A cell that is missing, or of another length than the first. `row` counts from 0."""

    def __init__(self, name: str, row: int, problem: str) -> None:
        super().__init__(name, row, problem)
        self.name, self.row, self.problem = name, row, problem

    def __str__(self) -> str:
        return f"row {self.row} of {self.name} {self.problem}"


def stack_vectors(X: Any, name: str = "X") -> Array | None:
    """Return a column of vectors as the rows of a 2-D array, or None if X is anything else.

    X is an Arrow, pandas, Polars or NumPy column, or a frame of just one. Numbers keep their type,
    and a null inside a vector becomes NaN. One chunk of Arrow or Polars memory is not copied.
    """
    if type(X) is np.ndarray:
        return _from_objects(X, name) if X.dtype == object else None
    column = _only_column(X)
    if is_instance(column, "polars", "Series"):
        return _from_polars(column, name)
    if is_instance(column, "pandas", "Series"):
        is_arrow = hasattr(column.dtype, "pyarrow_dtype")
        column = sys.modules["pyarrow"].array(column) if is_arrow else column.to_numpy()
    if is_instance(column, "pyarrow", "Array") or is_instance(column, "pyarrow", "ChunkedArray"):
        return _from_arrow(column, name)
    if isinstance(column, np.ndarray) and column.dtype == object:
        return _from_objects(column, name)
    return None


def _only_column(X: Any) -> Any:
    if is_instance(X, "pandas", "DataFrame") and X.shape[1] == 1:
        return X.iloc[:, 0]
    if is_instance(X, "polars", "DataFrame") and X.width == 1:
        return X.to_series()
    is_arrow = is_instance(X, "pyarrow", "Table") or is_instance(X, "pyarrow", "RecordBatch")
    return X.column(0) if is_arrow and X.num_columns == 1 else X


def _from_arrow(column: Any, name: str) -> Array | None:
    pa = sys.modules["pyarrow"]
    kind = getattr(column.type, "storage_type", column.type)  # Tensors are stored as lists.
    if not hasattr(kind, "value_field"):
        return None
    import pyarrow.compute as pc

    column = column.cast(kind)
    width = _common_length(np.asarray(pc.list_value_length(column).fill_null(_MISSING)), name)
    values = pc.list_flatten(column)
    if pa.types.is_nested(values.type):
        raise ValueError(f"each cell of {name} must be a vector of numbers, not {kind}")
    return np.asarray(values).reshape(len(column), width)


def _from_polars(column: Any, name: str) -> Array | None:
    pl = sys.modules["polars"]
    if not isinstance(column.dtype, (pl.List, pl.Array)):
        return None
    if column.dtype.inner.is_nested():
        raise ValueError(f"each cell of {name} must be a vector of numbers, not {column.dtype}")
    cells = column.list if isinstance(column.dtype, pl.List) else column.arr
    width = _common_length(cells.len().cast(pl.Int64).fill_null(_MISSING).to_numpy(), name)
    if width == 0:
        return np.empty((len(column), 0))
    return np.asarray(column.cast(pl.Array(column.dtype.inner, width)).to_numpy())


def _from_objects(column: Array, name: str) -> Array | None:
    if column.ndim == 0 or column.shape[1:] not in ((), (1,)):
        return None
    cells = column.ravel().tolist()
    vector_types = (np.ndarray, list, tuple)
    if not any(issubclass(kind, vector_types) for kind in set(map(type, cells))):
        return None
    try:
        rows = np.array(cells)
    except ValueError:
        lengths = [len(cell) if isinstance(cell, vector_types) else _MISSING for cell in cells]
        _common_length(np.array(lengths), name)
    else:
        if rows.ndim == 2:
            return rows
    raise ValueError(f"each cell of {name} must be a vector of numbers, with no nesting")


def _common_length(lengths: Array, name: str) -> int:
    for row in np.flatnonzero(lengths == _MISSING)[:1].tolist():
        raise VectorError(name, row, "has no vector")
    for row in np.flatnonzero(lengths != lengths[:1])[:1].tolist():
        problem = f"has a vector of length {lengths[row]}, but the first has length {lengths[0]}"
        raise VectorError(name, row, problem)
    return int(lengths[0]) if len(lengths) else 0
