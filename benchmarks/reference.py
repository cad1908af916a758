"""Plain NumPy in float64, so that no library is the judge of its own result."""

from collections.abc import Iterator
from typing import Any

import numpy as np

BLOCK_VALUES = 2**18


def _is_sparse(X: Any) -> bool:
    return hasattr(X, "toarray")


def _blocks(X: Any, width: int) -> Iterator[tuple[slice, Any]]:
    step = max(256, BLOCK_VALUES // width)
    for start in range(0, X.shape[0], step):
        rows = slice(start, start + step)
        yield rows, X[rows].astype(np.float64)


def nearest(X: Any, centers: np.ndarray) -> np.ndarray:
    """Return each row's nearest centre, up to the float64 rounding of the expanded form."""
    centers = np.asarray(centers, dtype=np.float64)
    half_norms = (centers**2).sum(axis=1) / 2
    transposed = np.ascontiguousarray(centers.T)
    labels = np.empty(X.shape[0], dtype=np.intp)
    for rows, block in _blocks(X, len(centers) if _is_sparse(X) else max(centers.shape)):
        closeness = block @ transposed
        closeness -= half_norms
        labels[rows] = closeness.argmax(axis=1)
    return labels


def squared_errors(X: Any, centers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    centers = np.asarray(centers, dtype=np.float64)
    if _is_sparse(X):
        products = (X @ centers.T)[np.arange(X.shape[0]), labels]
        row_norms = np.asarray(X.multiply(X).sum(axis=1)).ravel()
        return np.maximum(row_norms - 2 * products + (centers**2).sum(axis=1)[labels], 0)
    errors = np.empty(len(X))
    for rows, block in _blocks(X, X.shape[1]):
        block -= centers[labels[rows]]
        errors[rows] = np.einsum("ij,ij->i", block, block)
    return errors


def sse(
    X: Any, centers: np.ndarray, labels: np.ndarray | None = None, weights: np.ndarray | None = None
) -> float:
    """Return the sum of squared errors, to the nearest centres unless labels are given."""
    X = X if _is_sparse(X) else np.asarray(X)
    errors = squared_errors(X, centers, nearest(X, centers) if labels is None else labels)
    return float(errors.sum() if weights is None else errors @ weights)


def count_mislabelled(X: Any, centers: np.ndarray, labels: np.ndarray) -> int:
    """Count the rows that have a strictly nearer centre than the one their label names."""
    least = squared_errors(X, centers, nearest(X, centers))
    return int((squared_errors(X, centers, labels) > least * (1 + 1e-12)).sum())


def centroid_index(centers: np.ndarray, true_centers: np.ndarray) -> int:
    """Count the centres that none of the other set is nearest to. Zero means all were found."""
    pairs = [(centers, true_centers), (true_centers, centers)]
    return max(len(targets) - len(set(nearest(rows, targets))) for rows, targets in pairs)


def shared_start(X: Any, k: int) -> np.ndarray:
    """Return k different rows, the same ones in every process."""
    chosen: dict[bytes, np.ndarray] = {}
    for index in np.random.default_rng(0).permutation(X.shape[0]):
        row = X[[index]].toarray()[0] if _is_sparse(X) else X[index]
        chosen[row.tobytes()] = row
        if len(chosen) == k:
            break
    return np.array(list(chosen.values()), dtype=np.result_type(X.dtype, np.float32))
