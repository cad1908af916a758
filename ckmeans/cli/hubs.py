"""Each cluster's hub: its fixed centre if it has one, and otherwise its most central row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ckmeans.arrays import Array, Floats, Labels
from ckmeans.cli.fit_inputs import Rows
from ckmeans.estimators.centers import least_cost_rows
from ckmeans.metrics import space_for
from ckmeans.points import to_points
from ckmeans.threads import Pool


@dataclass(frozen=True)
class Hub:
    name: str | None
    row: int | None  # Counted from 0. None for a fixed centre, or a cluster without rows.
    place: Floats
    is_fixed: bool = False

    @property
    def title(self) -> str:
        """What a report or a map calls it."""
        if self.name or self.row is None:
            return self.name or ("fixed centre" if self.is_fixed else "-")
        return f"row {self.row + 1}"


def find_hubs(model: Any, rows: Rows, costs: Floats, fixed: Rows | None) -> list[Hub]:
    # Not `exemplars`, which would measure every row again.
    central = least_cost_rows(model.labels_, costs, len(model.cluster_centers_))
    hubs = []
    for cluster, found in enumerate(central.tolist()):
        row = found if found >= 0 else None
        center = np.asarray(model.cluster_centers_[cluster], dtype=np.float64)
        if fixed is not None and cluster < len(fixed.points):
            nearby = f"near {rows.name(row)}" if row is not None and rows.name(row) else None
            hubs.append(Hub(fixed.name(cluster) or nearby, None, center, is_fixed=True))
        elif row is None:
            hubs.append(Hub(None, None, center))
        else:
            hubs.append(Hub(rows.name(row), row, np.asarray(rows.points[row], dtype=np.float64)))
    return hubs


def errors(points: Array, centers: Array, labels: Labels, metric: str) -> Floats:
    """Each row's error against the centre that its label names, nearest or not."""
    space = space_for(metric)
    embedded = space.embed(to_points(points, None, Pool(1), None))
    return space.costs(embedded, space.embed_centers(centers), labels)
