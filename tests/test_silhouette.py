"""The silhouette, against its definition on a whole matrix of distances."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ckmeans import silhouette_samples, silhouette_score
from ckmeans.algorithms.silhouette import silhouettes
from ckmeans.metrics import space_for
from ckmeans.points import to_points
from ckmeans.threads import Pool


def distances(X, metric):
    X = np.asarray(X, np.float64)
    if metric == "cosine":
        unit = X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-300)
        return (1 - unit @ unit.T) * (1 - np.eye(len(X)))
    if metric == "haversine":
        lat, lon = np.radians(X).T
        across = np.outer(np.cos(lat), np.cos(lat)) * np.sin((lon[:, None] - lon) / 2) ** 2
        return np.arcsin(np.sqrt(np.sin((lat[:, None] - lat) / 2) ** 2 + across))
    return np.array([np.linalg.norm(X - row, 1 if metric == "manhattan" else 2, 1) for row in X])


def expected(X, labels, metric="euclidean", weights=None):
    weights = np.ones(len(labels)) if weights is None else weights
    is_member = labels[:, None] == np.unique(labels)
    sums, totals = distances(X, metric) @ (is_member * weights[:, None]), weights @ is_member
    other = np.where(is_member, np.inf, sums / totals).min(axis=1)
    with np.errstate(invalid="ignore"):
        own = sums[is_member] / (is_member @ totals - weights)
        return np.nan_to_num((other - own) / np.maximum(own, other))


def sample(n, d, k, seed=0):
    rng = np.random.default_rng(seed)
    labels = (k * rng.random(n) ** 2).astype(int)  # Uneven, with some rows alone and some gaps.
    return rng.normal(size=(k, d))[labels] + rng.normal(size=(n, d)), labels


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize(
    ("n", "d", "k"), [(5, 2, 3), (33, 3, 4), (700, 7, 2), (1000, 5, 400), (300, 130, 9)]
)
def test_each_row_matches_the_definition(isa, metric, n, d, k):
    X, labels = sample(n, d, k)
    values = silhouette_samples(X, labels, metric=metric)
    assert_allclose(values, expected(X, labels, metric), atol=1e-11)


def test_places_on_the_globe(isa):
    X, labels = sample(300, 2, 5)
    X = np.clip(X * [20, 60], [-90, -180], [90, 180])
    values = silhouette_samples(X, labels, metric="haversine")
    assert_allclose(values, expected(X, labels, "haversine"), atol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("d", [6, 700])
def test_sparse_and_zero_rows(isa, metric, d):
    sparse = pytest.importorskip("scipy.sparse")
    X, labels = sample(200, d, 6)
    X[np.abs(X) < 1.5], X[:9] = 0, 0
    for rows in X, sparse.csr_array(X):
        values = silhouette_samples(rows, labels, metric=metric)
        assert_allclose(values, expected(X, labels, metric), atol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_weights_and_any_number_of_threads(metric):
    X, labels = sample(1500, 20, 7)
    weights, space, results = np.random.default_rng(1).uniform(0.1, 2, 1500), space_for(metric), []
    for n_threads in 1, 2, 5:
        with Pool(n_threads) as pool:
            results.append(
                silhouettes(space.embed(to_points(X, weights, pool, None)), space, labels)
            )
    assert_allclose(results[0], expected(X, labels, metric, weights), atol=1e-11)
    assert_array_equal(results[1:], [results[0]] * 2)


def test_tight_clusters_far_from_the_origin_and_from_each_other():
    X, labels = sample(200, 4, 6)
    X = 1e-3 * X + 1e9 * (1 + labels[:, None] // 2)
    X[:, 1:3][labels % 2 == 0] = 0
    X[::3, 2] = 1e-3
    for rows in X, pytest.importorskip("scipy.sparse").csr_array(X):
        assert_allclose(silhouette_samples(rows, labels), expected(X, labels), atol=1e-12)


def test_any_type_of_rows_and_labels():
    X, labels = sample(120, 3, 4)
    X = (8 * X).round()
    words, values = np.array(list("dcba"))[labels], expected(X, labels)
    for rows in X.astype("f4"), X.astype(">i2"), np.asfortranarray(X), X.tolist():
        assert_allclose(silhouette_samples(rows, words.tolist()), values, atol=1e-12)
    assert silhouette_score(X, labels - 1.5) == pytest.approx(values.mean())
    by_function = silhouette_samples(X, labels, metric=lambda a, b: np.abs(a - b).sum())
    assert_allclose(by_function, expected(X, labels, "manhattan"), atol=1e-12)


def test_equal_rows_score_zero():
    assert silhouette_samples(np.ones((4, 2)), [0, 0, 1, 1]).tolist() == [0] * 4


def test_a_sample_repeats_with_its_seed():
    X, labels = sample(2000, 3, 4)
    scores = [silhouette_score(X, labels, sample_size=500, random_state=s) for s in (0, 0, 1)]
    assert scores[0] == scores[1] != scores[2]
    assert scores[0] == pytest.approx(silhouette_score(X, labels), abs=0.04)
    assert silhouette_score(X, labels, sample_size=10**6) == silhouette_score(X, labels)


def test_memory_is_linear():
    X, labels = sample(8000, 3, 50)
    tracemalloc.start()
    silhouette_score(X, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * len(X)


@pytest.mark.parametrize(
    ("X", "labels", "message"),
    [
        (np.eye(3), [0, 0, 0], "Number of labels is 1"),
        (np.eye(3), [0, 1, 2], "Number of labels is 3"),
        (np.eye(3), [0, 1], r"shape \(2,\), but X has 3 rows"),
        (np.eye(3), [0, np.nan, 1], "missing value at row 1"),
        (np.eye(3), ["a", "b", None], "missing value at row 2"),
        ([[0], [np.nan], [1]], [0, 0, 1], "NaN at row 1"),
    ],
)
def test_bad_input_is_refused(X, labels, message):
    with pytest.raises(ValueError, match=message):
        silhouette_score(X, labels)
