"""BalancedKMeans without weights, and its kernel against a linear program."""

import csv
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import AWKWARD, blobs, means, points_of, squared_distances
from scipy import optimize, sparse

import ckmeans
from ckmeans import BalancedKMeans, ConvergenceWarning
from ckmeans.assigners.balanced import BalancedAssigner, Limits
from ckmeans.metrics import space_for

pytestmark = pytest.mark.filterwarnings("error::ckmeans.ConvergenceWarning")


def least_cost(costs, lower, upper, weights=None):
    """Solve the transport problem, in which rows may be split."""
    n, k = costs.shape
    weights, scale = np.ones(n) if weights is None else weights, costs.mean() or 1
    loads = sparse.kron(weights[None], sparse.eye(k))
    result = optimize.linprog(
        (costs * weights[:, None]).ravel() / scale,
        A_ub=sparse.vstack([loads, -loads]),
        b_ub=np.r_[np.broadcast_to(upper, k), -np.broadcast_to(lower, k)],
        A_eq=sparse.kron(sparse.eye(n), np.ones((1, k))),
        b_eq=np.ones(n),
    )
    return result.fun * scale


def errors(model, X):
    distances = model.transform(np.asarray(X, np.float64))
    return distances if model.metric == "cosine" else distances**2


def assert_best_within(model, X, lower, upper):
    costs, sizes = errors(model, X), np.bincount(model.labels_, minlength=model.n_clusters)
    assert_array_equal(sizes, model.cluster_sizes_)
    assert ((lower <= sizes) & (sizes <= upper)).all()
    own = costs[np.arange(len(X)), model.labels_]
    assert model.inertia_ == pytest.approx(own.sum(), rel=1e-9, abs=0)
    assert own.sum() <= least_cost(costs, lower, upper) * (1 + 1e-9)
    # The prices prove it too.
    excess = own + model.prices_[model.labels_] - (costs + model.prices_).min(axis=1)
    assert excess.max() <= 1e-9 * costs.mean()
    assert (sizes == upper)[model.prices_ > 1e-9 * costs.mean()].all()
    assert (sizes == lower)[model.prices_ < -1e-9 * costs.mean()].all()


LIMITS = {
    "equal": (None, None),
    "both": (25, 32),
    "only a minimum": (27, None),
    "only a maximum": (None, 30),
    "for each": ([1, 0, 50, 20, 20, 60, 5], [3, 200, 50, 25, 40, 80, 5]),
}


@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.filterwarnings("ignore:only . of 7 clusters")
def test_labels_are_the_best_within_the_limits(kind, limits):
    X, (low, high) = AWKWARD[kind](np.random.default_rng(0), 200, 3), LIMITS[limits]
    model = BalancedKMeans(7, size_min=low, size_max=high, random_state=0).fit(X)
    low, high = (28, 29) if limits == "equal" else (low or 0, high or 200)
    assert_best_within(model, X, np.array(low), np.array(high))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine"])
@pytest.mark.parametrize("spread", [0.1, 90])
def test_each_metric_is_minimised_for_the_rounded_centres(metric, dtype, spread):
    X = (np.random.default_rng(1).uniform(-1, 1, (400, 2)) ** 3 * [spread, 2 * spread]).astype(
        dtype
    )
    X[:3] = 0  # They have no direction, but they count.
    model = BalancedKMeans(6, metric=metric, random_state=0).fit(X)
    assert model.cluster_centers_.dtype == dtype
    assert_best_within(model, X, 66, 67)
    assert_array_equal(model.predict(X[3:]), model.labels_[3:])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "d", "k"), [(300, 1, 5), (500, 2, 37), (150, 19, 8), (90, 140, 60)])
def test_every_pass_is_optimal(isa, n, d, k, weighted):
    rng = np.random.default_rng(n)
    X = rng.integers(0, 6, (n, d)) if d == 1 else rng.lognormal(size=(n, d))
    points = points_of(X, rng.lognormal(size=n) if weighted else None)
    share, centers = points.total_weight() / k, X[:k] + rng.normal(size=(k, d))
    limits = Limits(
        np.floor(share * rng.uniform(0.7, 1, k)), np.ceil(share * rng.uniform(1, 1.2, k))
    )
    labels = rng.integers(k, size=n).astype(np.int32)
    assigner = BalancedAssigner(points, space_for("euclidean"), limits, labels, rng.normal(size=k))
    for _ in range(3):
        assigner.assign(centers)
        shares = np.eye(k)[assigner.labels] * points.weigh(np.ones(n))[:, None]
        shares[[row for row, *_ in assigner.kernel.splits]] = 0
        for row, cluster, amount in assigner.kernel.splits:
            shares[row, cluster] = amount
        costs, loads = squared_distances(X, centers), shares.sum(axis=0)
        assert not limits.breaches(loads).any()
        assert (shares * costs).sum() == pytest.approx(least_cost(costs, *limits, points.weights))
        centers = assigner.update(centers)[0]
        assert_allclose(centers * loads[:, None], shares.T @ X, atol=1e-9)


@pytest.mark.parametrize(("n", "d", "k"), [(30_000, 2, 150), (6000, 40, 30), (700, 3, 350)])
def test_predict_repeats_the_labels_on_any_number_of_threads(n, d, k):
    X = blobs(n, d, 11)[0]
    model, other = (BalancedKMeans(k, n_threads=count, random_state=0).fit(X) for count in (1, 3))
    assert np.ptp(model.cluster_sizes_) == 0
    assert_array_equal(model.predict(X), model.labels_)
    for name in ("labels_", "cluster_centers_", "prices_"):
        assert_array_equal(getattr(model, name), getattr(other, name))


def test_centres_are_means_and_slack_limits_cost_nothing():
    X = blobs(900, 3, 5, spread=0.02)[0]
    model = BalancedKMeans(5, size_max=np.inf, tol=0, random_state=0).fit(X)
    assert not model.prices_.any()
    assert model.inertia_ == pytest.approx(ckmeans.KMeans(5, random_state=0).fit(X).inertia_)
    model = BalancedKMeans(7, tol=0, random_state=0).fit(X)
    assert_allclose(model.cluster_centers_, means(X, model.labels_, model.cluster_centers_))


def test_each_limit_finds_the_group_of_its_size():
    sizes, corners = [700, 100, 400, 200], np.array([[0, 0], [0, 50], [50, 0], [50, 50]])
    X = corners.repeat(sizes, axis=0) + np.random.default_rng(0).normal(size=(1400, 2))
    for seed in range(5):
        model = BalancedKMeans(4, size_min=sizes, size_max=sizes, random_state=seed).fit(X)
        assert_array_equal(model.labels_, np.arange(4).repeat(sizes))


@pytest.mark.parametrize("count", [2, 5])
def test_fixed_centres(count):
    X, fixed = blobs(300, 2, 3)[0] * 50, np.random.default_rng(0).random((count, 2)) * 50
    model = BalancedKMeans(5, fixed_centers=fixed, metric="haversine", random_state=0).fit(X)
    assert_array_equal(model.cluster_centers_[:count], fixed)
    assert_best_within(model, X, 60, 60)


@pytest.mark.parametrize("share", [0.05, 0.5])
@pytest.mark.parametrize("size_max", [None, 40])
def test_zero_rows_count_under_cosine_but_never_become_centres(share, size_max):
    X = np.random.default_rng(0).normal(size=(200, 3)) * (np.arange(200) < 200 * share)[:, None]
    model = BalancedKMeans(8, size_max=size_max, metric="cosine", random_state=0).fit(X)
    assert_best_within(model, X, 0 if size_max else 25, size_max or 25)


def test_a_maximum_alone_leaves_a_centre_for_a_tiny_far_group():
    X = np.r_[np.random.default_rng(0).normal(size=(40_000, 2)), np.full((2, 2), 1000)]
    model = BalancedKMeans(5, size_max=10_500, random_state=0).fit(X)
    assert model.cluster_sizes_[model.labels_[-1]] == 2


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine"])
def test_the_loop_ends_when_centres_share_equal_rows(metric):
    for seed in range(20):
        X = np.random.default_rng(seed).integers(1, 4, (60, 2)) * 10.1
        model = BalancedKMeans(21, size_min=1, size_max=10, metric=metric, refine=False, tol=0)
        assert model.set_params(random_state=seed).fit(X).n_iter_ < 50


def test_equal_rows_are_shared_out():
    model = BalancedKMeans(7, random_state=0).fit(np.ones((40_000, 2)))
    assert np.ptp(model.cluster_sizes_) == 1


def test_stopping_early_keeps_the_limits():
    X = np.random.default_rng(0).lognormal(size=(300, 2))
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = BalancedKMeans(6, init=X[:6], max_iter=1).fit(X)
    assert_best_within(model, X, 50, 50)


def test_memory_does_not_grow_as_rows_times_clusters():
    X = np.random.default_rng(0).random((60_000, 12))
    tracemalloc.start()
    BalancedKMeans(200, tol=1, random_state=0).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60_000 * 200


def test_saving(tmp_path):
    X = pd.DataFrame(blobs(200, 2, 3)[0], columns=["a", "b"])
    model = BalancedKMeans(3, size_max=np.array([20, 90, np.inf]), random_state=0).fit(X)
    model.save(tmp_path / "model")
    loaded = ckmeans.load(tmp_path / "model")
    assert_array_equal(loaded.predict(X), model.labels_)
    assert_array_equal(loaded.fit(X).prices_, model.prices_)
    model.prices_ = model.prices_[1:]
    with pytest.raises(ValueError, match="prices"):
        model.predict(X)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"size_min": 26}, "need 104, but X has 100 rows"),
        ({"size_max": 24}, "can hold 96, but X has 100 rows"),
        ({"size_max": 0.3}, "size_max cannot be met"),
        ({"size_min": 20, "size_max": [30, 30, 19, 30]}, "above size_max for cluster 2"),
        ({"size_max": [0, 50, 50, 50]}, "cluster 0"),
        ({"size_min": [50, 50, 0, 0]}, "no row for cluster 2"),
        ({"size_min": [1, 2]}, "one for each of the 4"),
        ({"size_min": -1}, "at least 0"),
        ({"size_max": np.nan}, "at least 0"),
        ({"size_max": "30"}, "numbers"),
        ({"metric": "manhattan"}, "not manhattan"),
        ({"refine": "thorough"}, "n_init"),
        ({"n_clusters": 10_001}, "up to 10,000 clusters"),
    ],
)
def test_bad_parameters_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        BalancedKMeans(4).set_params(**params).fit(blobs(100, 2, 4)[0])


def test_sparse_and_dask_input_are_refused_by_name():
    X = blobs(100, 2, 4)[0]
    with pytest.raises(ValueError, match="sparse"):
        BalancedKMeans(4).fit(sparse.csr_array(X))
    with pytest.raises(ValueError, match="Dask"):
        BalancedKMeans(4).fit(pytest.importorskip("dask.array").from_array(X))


def test_best_known_results(data_dir):
    with open(data_dir / "balanced" / "best_known.csv") as file:
        for known in csv.DictReader(file):
            X = np.loadtxt(data_dir / "balanced" / f"{known['name']}.txt")
            model = BalancedKMeans(int(known["k"]), n_init=10, random_state=0).fit(X)
            assert model.inertia_ < 1.001 * float(known["sse"]), known["name"]


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_exemplars_of_the_training_rows_follow_the_labels(tmp_path, metric, dtype, is_weighted):
    X = np.repeat([[1.1, 2.3], [30.7, 5.1], [31.3, 4.2]], [18, 3, 3], axis=0).astype(dtype)
    weights = 1 + np.arange(24) % 3 if is_weighted else None
    model = BalancedKMeans(4, metric=metric, random_state=0).fit(X, sample_weight=weights)
    model.save(tmp_path / "model")
    for same in model, ckmeans.load(tmp_path / "model"):
        rows = same.exemplars(X)
        assert rows.min() >= 0
        assert_array_equal(model.labels_[rows], range(4))
    rows = model.exemplars(X[::-1])
    assert_array_equal(model.predict(X[::-1])[rows[rows >= 0]], np.flatnonzero(rows >= 0))
