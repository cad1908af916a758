"""The order that a frame or a Parquet file declares for a column's categories."""

from __future__ import annotations

import os
from typing import Any

from ckmeans.extras import require
from ckmeans.io.columns import cell_of
from ckmeans.io.files import PARQUET_SUFFIXES, suffix_of
from ckmeans.io.table import unique_names


def declared_orders(source: Any) -> dict[str, list[str]]:
    """The cells from low to high, for each ordered pandas category or Polars Enum."""
    if isinstance(source, (str, os.PathLike)):
        source = _ordered_columns(source) if suffix_of(source) in PARQUET_SUFFIXES else None
    if not hasattr(source, "dtypes"):
        return {}
    return {
        name: [cell_of(value) for value in dtype.categories.to_list()]
        for name, dtype in zip(
            unique_names([*map(str, source.columns)]), source.dtypes, strict=True
        )
        if type(dtype).__name__ == "Enum" or getattr(dtype, "ordered", False)
    }


def _ordered_columns(path: str | os.PathLike[str]) -> Any:
    with open(path, "rb") as stream:
        file = require("pyarrow.parquet", "tables").ParquetFile(stream, pre_buffer=False)
        names = [field.name for field in file.schema_arrow if getattr(field.type, "ordered", False)]
        return file.read(names, use_threads=False).to_pandas(use_threads=False)
