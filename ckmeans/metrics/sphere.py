"""Cosine and great-circle distance, which order centres as chords between unit vectors do."""

from __future__ import annotations

from typing import Any

import numpy as np

from ckmeans._kernels.rows import statistics, unit_vectors
from ckmeans._kernels.rows.source import Source
from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.metrics.latlon import find_lat_lon
from ckmeans.metrics.space import Space
from ckmeans.points import Points, column_names
from ckmeans.points.convert import select_columns
from ckmeans.points.rows import SMALLEST
from ckmeans.points.used_columns import FEWEST_COLUMNS
from ckmeans.threads import Pool

EARTH_RADIUS_KM = 6371.0088  # The mean radius of the WGS 84 ellipsoid.


class CosineSpace(Space):
    """1 - cosine is half the squared chord.

    A zero row has no direction: it moves no centre, lies at 1 from them all, and so gets label 0.
    """

    name = "cosine"
    cost_unit = 0.5
    spherical, has_plain_means = True, False

    def embed(self, points: Points) -> Points:
        squares = points.errors(np.zeros((1, points.d)))
        if not squares.max() < np.inf:
            points.reject()
        (faint,) = (squares < SMALLEST**2).nonzero()
        if len(faint):
            _check_zero(points, faint)
            squares[faint] = np.inf
        factors = 1 / np.sqrt(squares)
        unit = points.changed(factors=factors)
        if points.sparse:  # The kernels apply factors to dense rows only.
            matrix = points.values
            data = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
            unit.values = type(matrix)((data, matrix.indices, matrix.indptr), shape=matrix.shape)
        if len(faint):
            unit.weights = points.weigh((factors > 0).astype(np.float64))
        return unit

    def embed_centers(self, centers: Array) -> Floats:
        centers = super().embed_centers(centers)
        if centers.shape[1] < FEWEST_COLUMNS:
            lengths = np.sqrt(np.einsum("ij,ij->i", centers, centers))
        else:  # Unused columns may have been left out, which must not change a bit.
            lengths = np.sqrt(statistics.squared_lengths(centers))
        for center in (~((lengths > 0) & (lengths < np.inf))).nonzero()[0][:1]:
            raise ValueError(f"centre {center} has no usable direction for the cosine metric")
        unit: Floats = centers / lengths[:, None]
        return unit

    def final_labels(self, points: Points, labels: Labels) -> Labels:
        labels[points.zero_rows()] = np.arange(labels.shape[1]) if labels.ndim == 2 else 0
        return labels

    def distances(self, points: Points, centers: Floats, out: Array) -> Array:
        return self.to_costs(points, self._fill(points, centers, False, out))

    def to_costs(self, points: Points, gaps: Array) -> Array:
        gaps *= 0.5
        gaps[points.zero_rows()] = 1
        return gaps


def _check_zero(points: Points, rows: Indices) -> None:
    stats = points.take(rows).stats()
    if stats.low.any() or stats.high.any():
        raise ValueError(f"X has a row shorter than {SMALLEST:g}, too short to square: rescale X")


class HaversineSpace(Space):
    """Rows are latitude and longitude in degrees; distances are kilometres on a sphere."""

    name = "haversine"
    has_arcs, cost_unit = True, EARTH_RADIUS_KM**2
    spherical, has_plain_means = True, False
    takes_sparse = False

    def arrange(self, X: Any, fitted_names: Array | None = None) -> Any:
        """Put latitude first. The names that a model was fitted with are already in that order."""
        names = column_names(X)
        if names is None or len(names) != 2 or names[0] == names[1]:
            return X
        swapped = [names[1], names[0]]
        if fitted_names is None:
            is_swapped = find_lat_lon(names) == (1, 0)
        else:
            is_swapped = swapped == list(fitted_names)
        return select_columns(X, swapped) if is_swapped else X

    def embed(self, points: Points) -> Points:
        if super().embed(points).d != 2:
            raise ValueError(
                f"the haversine metric needs 2 columns, latitude and longitude, not {points.d}"
            )
        stats = points.stats()
        if max(-stats.low[0], stats.high[0]) > 90:
            _check_latitudes(points.read()[:, 0], "row")
        return points.holding(unit_vectors.to_vectors(points.pool, points.source), points.weights)

    def embed_centers(self, centers: Array) -> Floats:
        _check_latitudes(centers[:, 0], "centre")
        return unit_vectors.to_vectors(Pool(1), Source(centers))

    def restore_centers(self, centers: Floats) -> Floats:
        x, y, z = centers.T
        angles: Floats = np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
        return np.degrees(angles)

    def to_costs(self, points: Points, gaps: Floats) -> Floats:
        arcs: Floats = _kilometres(np.sqrt(gaps, out=gaps))
        arcs *= arcs
        return arcs

    def distances(self, points: Points, centers: Floats, out: Array) -> Array:
        if out.dtype == np.float64:
            return _kilometres(self._fill(points, centers, True, out))
        for block in points.blocks(len(centers)):  # A float32 chord loses kilometres far away.
            part = points.take(np.arange(block.start, block.stop))
            out[block] = _kilometres(np.sqrt(self.gap_matrix(part, centers)))
        return out


def _kilometres(chords: Array) -> Array:
    """Turn chords of the unit sphere into arcs, in place."""
    chords *= 0.5
    np.arcsin(np.minimum(chords, 1, out=chords), out=chords)
    chords *= 2 * EARTH_RADIUS_KM
    return chords


def _check_latitudes(latitudes: Array, noun: str) -> None:
    for at in np.flatnonzero(np.abs(latitudes) > 90)[:1]:
        raise ValueError(
            f"{noun} {at} has latitude {latitudes[at]:g}, outside -90 to 90. The columns must be "
            "latitude, then longitude, in degrees: they may be swapped"
        )
