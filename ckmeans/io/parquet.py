"""Parquet files, with every value as it was stored."""

from __future__ import annotations

from pathlib import Path
from typing import Any, BinaryIO

from ckmeans.extras import require
from ckmeans.io.frames import table_of_frame
from ckmeans.io.options import ReadOptions
from ckmeans.io.table import Table

pandas = require("pandas", "tables")
arrow = require("pyarrow", "tables")
parquet = require("pyarrow.parquet", "tables")


def read_parquet(path: Path, options: ReadOptions) -> Table:
    use_threads = options.n_threads != 1
    with open(path, "rb") as stream:
        try:
            stored = _read_columns(stream, use_threads)
            frame = stored.to_pandas(types_mapper=_dtype, use_threads=use_threads)
        except (arrow.ArrowException, OSError) as error:
            raise ValueError(f"the file is damaged or is not Parquet ({error})") from None
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        names = [name or "" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    table = table_of_frame(frame)
    table.locate = lambda row: f"row {row + 1}"
    return table


def _read_columns(stream: BinaryIO, use_threads: bool) -> Any:
    """Read INT96 timestamps as microseconds where nanoseconds would wrap, as 9999-12-31 does."""
    file = parquet.ParquetFile(stream, pre_buffer=False)
    stored = file.read(use_threads=use_threads)
    names = [column.path for column in file.schema if column.physical_type == "INT96"]
    coarse = parquet.ParquetFile(stream, pre_buffer=False, coerce_int96_timestamp_unit="us")
    for name in set(names).intersection(stored.column_names):
        times = coarse.read([name], use_threads=use_threads)[name]
        try:
            times.cast(stored[name].type)
        except arrow.ArrowInvalid:
            stored = stored.set_column(stored.schema.get_field_index(name), name, times)
    return stored


def _dtype(stored: Any) -> Any:
    """Keep whole numbers whole in a column that has gaps, and vectors in one buffer."""
    lists = (arrow.ListType, arrow.LargeListType, arrow.FixedSizeListType)
    is_list = isinstance(stored, lists)
    is_whole = arrow.types.is_integer(stored.value_type if is_list else stored)
    is_kept = is_whole or (is_list and arrow.types.is_floating(stored.value_type))
    return pandas.ArrowDtype(stored) if is_kept else None
