"""Rows as the algorithms see them, and the only conversion from what callers pass."""

from ckmeans.points.convert import as_centers, column_names, is_dask, to_points
from ckmeans.points.rows import ColumnStats, Points

__all__ = ["ColumnStats", "Points", "as_centers", "column_names", "is_dask", "to_points"]
