"""Rows as the algorithms see them, and the only conversion from what callers pass."""

from ckmeans.points.convert import as_centers, column_names, is_dask, to_points
from ckmeans.points.table import Points, Summary

__all__ = ["Points", "Summary", "as_centers", "column_names", "is_dask", "to_points"]
