"""Wide sparse rows: one rule for labels, and work on the used columns alone."""

import math
import tracemalloc

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from ckmeans import BisectingKMeans, KMeans, MiniBatchKMeans
from ckmeans._kernels.rows import sparse_statistics, statistics
from ckmeans.metrics import Space
from ckmeans.threads import Pool

every_estimator = pytest.mark.parametrize("kind", [KMeans, BisectingKMeans, MiniBatchKMeans])
both_metrics = pytest.mark.parametrize("metric", ["euclidean", "cosine"])


def texts(n, words, d, seed=0, vocabulary=3000):
    """Return counts of words, each of which has its own random column."""
    columns = np.random.default_rng(0).choice(d, vocabulary, replace=False)
    drawn = (np.random.default_rng(seed).random(n * words) ** 2 * vocabulary).astype(int)
    return sparse.csr_array(
        (np.ones(n * words), (np.arange(n).repeat(words), columns[drawn])), (n, d)
    )


def without_ties(X):
    """Vary the values, and give all rows one column in common."""
    X = sparse.hstack([np.ones((X.shape[0], 1)), X[:, 1:]], format="csr")
    X.data += np.random.default_rng(0).random(X.nnz)
    return X


def exact_labels(X, centers):
    """Add each distance's terms exactly, and round once."""
    return [np.argmin([math.fsum(terms) for terms in (x - centers) ** 2]) for x in X]


@pytest.mark.parametrize("kind", sorted(reference.AWKWARD))
def test_labels_follow_the_exact_sum(isa, kind):
    rng = np.random.default_rng(0)
    X = reference.AWKWARD[kind](rng, 60, 520)
    X[:, 3:] *= rng.random((60, 517)) < 0.02
    centers = X[rng.integers(60, size=11)]
    centers[9] = np.nextafter(centers[2], 0)
    X[:20] = (centers[rng.integers(11, size=20)] + centers[rng.integers(11, size=20)]) / 2
    labels = Space().labels(reference.points_of(sparse.csr_array(X)), centers)
    assert_array_equal(labels, exact_labels(X, centers))


def test_rows_that_share_no_column_with_unit_centres_follow_the_exact_sum(isa):
    rng = np.random.default_rng(0)
    centers = rng.random((19, 600)) * (np.arange(600) % 2)
    centers /= np.linalg.norm(centers, axis=1, keepdims=True)
    X = rng.random((40, 600)) * (rng.random((40, 600)) < 0.01) * (1 - np.arange(600) % 2)
    expected = exact_labels(X, centers)
    assert len(set(expected)) > 1
    assert_array_equal(Space().labels(reference.points_of(sparse.csr_array(X)), centers), expected)


@every_estimator
@both_metrics
@pytest.mark.parametrize("d", [3000, 40_000])
def test_a_label_does_not_depend_on_the_batch(kind, metric, d):
    training, new = texts(300, 4, d), texts(2000, 2, d, seed=1)
    model = kind(20, metric=metric, random_state=0).fit(training)
    labels, errors = model.assign(new)
    assert [model.predict(new[[i]])[0] for i in range(100)] == labels[:100].tolist()
    assert_array_equal(model.predict(sparse.vstack([new, training]))[2000:], model.labels_)
    assert model.score(new) == pytest.approx(-errors.sum())


@every_estimator
@both_metrics
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_unused_columns_change_nothing(kind, metric, dtype):
    X, new = texts(400, 30, 50_000).astype(dtype), texts(50, 30, 50_000, 1, 4000).astype(dtype)
    used = np.unique(X.indices)
    model = kind(5, metric=metric, random_state=0).fit(X)
    expected = kind(5, metric=metric, random_state=0).fit(X[:, used])
    assert (model.n_features_in_, model.cluster_centers_.dtype) == (50_000, dtype)
    assert_array_equal(model.labels_, expected.labels_)
    assert_array_equal(model.cluster_centers_[:, used], expected.cluster_centers_)
    assert np.count_nonzero(model.cluster_centers_) == np.count_nonzero(expected.cluster_centers_)
    assert_allclose(model.transform(new), model.transform(new.toarray()), rtol=1e-6)
    assert_array_equal(model.predict(new), model.predict(new.toarray()))


@both_metrics
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_given_centres_may_use_other_columns(metric, form):
    X = without_ties(texts(150, 30, 20_000))
    init = (X[:4] + 0.3 * texts(4, 30, 20_000, 1, 9000)).toarray()
    options = {"metric": metric, "fixed_centers": init[:1], "tol": 0.5}
    model = KMeans(4, init=form(init), **options).fit(X)
    dense = KMeans(4, init=init, **options).fit(X.toarray())
    assert model.n_iter_ == dense.n_iter_
    assert_allclose(model.cluster_centers_, dense.cluster_centers_, atol=1e-12)
    assert model.inertia_ == pytest.approx(dense.inertia_)


def test_the_tolerance_is_relative_to_all_columns():
    X = without_ties(texts(300, 8, 40_000, vocabulary=60))
    steps = [
        [KMeans(4, init=X[:4], tol=tol).fit(rows).n_iter_ for tol in (30, 3000)]
        for rows in (X, X.toarray())
    ]
    assert steps[0] == steps[1]
    assert steps[0][0] > steps[0][1]


@both_metrics
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_batch_of_a_stream_may_bring_new_columns(metric, dtype):
    init = without_ties(texts(3, 40, 20_000)).toarray()
    model, dense = (MiniBatchKMeans(3, init=init, metric=metric, random_state=0) for _ in range(2))
    for seed in (1, 2, 3):
        batch = without_ties(texts(60, 40, 20_000, seed, 2000 * seed)).astype(dtype)
        model.partial_fit(batch)
        dense.partial_fit(batch.toarray())
        assert_allclose(model.running_centers_, dense.running_centers_, atol=1e-12)


def test_bad_values_are_named_by_the_callers_column():
    X = texts(50, 5, 40_000)
    model, init = KMeans(2, random_state=0).fit(X), X[:2].toarray()
    init[1, 39_000] = model.cluster_centers_[1, 39_000] = np.nan
    for call in (KMeans(2, init=init).fit, model.predict):
        with pytest.raises(ValueError, match="row 1, column 39000"):
            call(X)
    X.data[-1] = np.inf
    with pytest.raises(ValueError, match=f"row 49, column {X.indices[-1]}"):
        KMeans(2).fit(X)


@both_metrics
@pytest.mark.parametrize(
    ("kind", "rows"), [(KMeans, 8), (MiniBatchKMeans, 8), (BisectingKMeans, 23)]
)
def test_only_the_result_has_every_column(kind, rows, metric):
    X, row_bytes = texts(500, 20, 2**19), 8 * 2**19
    tracemalloc.start()
    try:
        model = kind(8, metric=metric, random_state=0).fit(X)
        assert tracemalloc.get_traced_memory()[1] < (rows + 2) * row_bytes
        tracemalloc.reset_peak()
        model.score(X)
        assert tracemalloc.get_traced_memory()[1] < (rows + 2) * row_bytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_kernels_over_the_centres(isa, dtype):
    rng = np.random.default_rng(0)
    centers = (rng.normal(size=(5, 70_001)) * (rng.random((5, 70_001)) < 0.1)).astype(dtype)
    used = np.arange(70_001) % 7 == 0
    expected = used | centers.any(axis=0)
    with Pool(2) as pool:
        sparse_statistics.mark_used(pool, centers + 0.0, used)
        taken = sparse_statistics.take_columns(pool, centers, np.flatnonzero(used))
    assert_array_equal(used, expected)
    assert_array_equal(taken, centers[:, used])
    centers = centers.astype(np.float64)
    assert statistics.squared_lengths(centers).tolist() == [math.fsum(c * c) for c in centers]


@pytest.mark.parametrize("kind", sorted(reference.AWKWARD))
@pytest.mark.parametrize("k", [3, 70])
def test_skipping_settled_rows_gives_the_labels_of_a_first_pass(isa, kind, k):
    rng = np.random.default_rng(k)
    X = reference.AWKWARD[kind](rng, 300, 520)
    X[:, 3:] *= rng.random((300, 517)) < 0.02
    points, centers = reference.points_of(sparse.csr_array(X)), X[:k]
    assigner = Space().assigner(points, k)
    for _ in range(10):
        assigner.assign(centers)
        assert_array_equal(assigner.labels, Space().labels(points, centers))
        centers = assigner.update(centers)[0]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_search_on_a_sample_s_own_columns_mends_a_bad_start(metric):
    rng, n, k = np.random.default_rng(0), 15_000, 6
    topics = np.arange(n) % k
    shades = np.arange(n) // k % 3
    columns = np.column_stack([rng.integers(40_000, size=n), 40_000 + shades, 40_003 + topics])
    X = sparse.csr_array((np.tile([0.1, 0.2, 2.0], n), columns.ravel(), 3 * np.arange(n + 1)))
    groups = np.where(topics == 0, shades, np.minimum(topics + 2, 5))  # Three share one centre.
    start = np.array([X[groups == group].mean(axis=0) for group in range(k)])
    stuck = KMeans(k, init=start, metric=metric).fit(X)
    mended = KMeans(k, init=start, metric=metric, refine=True, random_state=0).fit(X)
    assert mended.inertia_ < stuck.inertia_ / 10
    assert len(set(zip(mended.labels_, topics, strict=True))) == k
    assert_array_equal(mended.predict(X), mended.labels_)
