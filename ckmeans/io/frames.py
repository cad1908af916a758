"""Tables that are already typed: pandas and Polars frames, and arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckmeans.io.columns import CellColumn, Column, NumberColumn, VectorColumn, cell_of
from ckmeans.io.table import Table, new_table

_BATCH_CELLS = 200_000
_LEAST_BATCH_ROWS = 100  # Each batch has a cost for each column.


def table_of_frame(frame: Any) -> Table:
    libraries = {kind.__module__.partition(".")[0] for kind in type(frame).__mro__}
    if "pandas" in libraries and frame.ndim == 2:
        columns = [_pandas_column(series) for _, series in frame.items()]
        return _table(columns, list(frame.columns), lambda row: f"the row at {frame.index[row]}")
    if "polars" in libraries and hasattr(frame, "get_columns"):
        return _table([_polars_column(series) for series in frame.get_columns()], frame.columns)
    if isinstance(frame, np.ndarray):
        return table_of_array(frame)
    raise TypeError(f"expected a pandas or Polars DataFrame or a path, not {type(frame).__name__}")


def table_of_array(array: NDArray[Any]) -> Table:
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise ValueError(
            f"expected rows and columns of real numbers, but the array has shape {array.shape} "
            f"and dtype {array.dtype}"
        )
    return _table([NumberColumn(_unmasked(values)) for values in array.T], None)


def _unmasked(values: NDArray[Any]) -> NDArray[Any]:
    """A plain column, with NaN for what a NumPy mask hides."""
    plain = np.asarray(values).reshape(-1)
    is_hidden = getattr(values, "mask", np.False_)
    return np.where(is_hidden, np.nan, plain) if is_hidden.any() else plain


def _table(
    columns: list[Column],
    headings: list[object] | None,
    locate: Callable[[int], str] = lambda row: f"the row at {row}",
) -> Table:
    if not columns or not len(columns[0]):
        raise ValueError(f"the table has no {'rows' if columns else 'columns'}")
    n_rows = len(columns[0])
    header = None if headings is None else [str(heading) for heading in headings]

    def rows(typed: bool) -> Iterator[Sequence[str]]:
        step = max(_LEAST_BATCH_ROWS, _BATCH_CELLS // len(columns))
        for start in range(0, n_rows, step):
            batch = np.arange(start, min(start + step, n_rows))
            parts = [column.take(batch) for column in columns]
            yield from zip(*((p.cells() if typed else p).texts() for p in parts), strict=True)

    return new_table(
        columns, header, rows=partial(rows, True), untyped_rows=partial(rows, False), locate=locate
    )


def _pandas_column(series: Any) -> Column:
    kind = series.dtype.kind
    if kind == "f":
        exact = getattr(series.dtype, "numpy_dtype", series.dtype)
        return NumberColumn(
            series.to_numpy(dtype=getattr(exact, "subtype", exact), na_value=np.nan)
        )
    if kind in "iu" and not series.hasnans:
        return NumberColumn(series.to_numpy(dtype=f"{kind}8"))
    if VectorColumn.holds(series):
        return VectorColumn(series)
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):  # Lists and dictionaries cannot be hashed.
        codes, distinct = series.map(str, na_action="ignore").factorize()
    levels = [cell_of(value) for value in distinct.tolist()]
    if codes.size and codes.min() < 0:
        codes = np.where(codes < 0, len(levels), codes)
        levels.append("")
    column = CellColumn(codes, levels)
    column.is_declared_categorical = series.dtype.name == "category"
    return column


def _polars_column(series: Any) -> Column:
    dtype = series.dtype
    fits_numpy = dtype.is_integer() and not series.null_count() and "128" not in str(dtype)
    if dtype.is_float() or fits_numpy:
        return NumberColumn(series.to_numpy())
    if VectorColumn.holds(series):
        return VectorColumn(series)
    values = CellColumn.of(map(str, series.to_list()) if dtype.is_nested() else series.to_list())
    column = CellColumn(values.codes, [cell_of(value) for value in values.levels])
    column.is_declared_categorical = str(dtype).startswith(("Categorical", "Enum"))
    return column
