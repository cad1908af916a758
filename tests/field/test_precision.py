"""Faults reported against other libraries: precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import (
    SITES,
    assert_centers_match,
    assert_nearest,
    assert_same_partition,
    both_estimators,
    careful,
    cost,
    distances,
    group_means,
    make_groups,
)

import ckmeans as lib

OFFSET_DATA = {
    "map_metres_float32": (SITES * 20 + [4.5e5, 5.4e6], 10.0, np.float32),
    "epoch_seconds_float32": (SITES[:, :1] * 4e3 + 1.7e9, 600.0, np.float32),
    "epoch_millis_float64": (SITES[:, :1] * 400 + 1.7e12, 50.0, np.float64),
}


@pytest.fixture(params=OFFSET_DATA)
def offset_data(request):
    """Clear groups that lie very far from the origin."""
    sites, spread, dtype = OFFSET_DATA[request.param]
    return make_groups(sites, spread, dtype=dtype)


@both_estimators
def test_offset_fit(name, offset_data):
    X, group = offset_data
    model = careful(name, 4).fit(X)
    assert_same_partition(model.labels_, group)
    assert_centers_match(
        model.cluster_centers_, group_means(X, group), atol=2 * np.spacing(X.max())
    )


@both_estimators
def test_offset_predict(name, offset_data):
    X, _ = offset_data
    model = careful(name, 4).fit(X)
    assert_nearest(X, model.cluster_centers_, model.predict(X))


def test_offset_transform(offset_data):
    X, _ = offset_data
    model = careful("KMeans", 4).fit(X)
    expected = distances(X, model.cluster_centers_)
    assert_allclose(model.transform(X), expected, rtol=1e-4, atol=np.spacing(X.max()))


def test_offset_score(offset_data):
    X, _ = offset_data
    model = careful("KMeans", 4).fit(X)
    expected = (distances(X, model.cluster_centers_).min(axis=1) ** 2).sum()
    assert -model.score(X) == pytest.approx(expected, rel=0.02)


@both_estimators
def test_close_groups_at_distant_sites(name):
    """The data has mean zero, so subtracting the mean cannot help."""
    sites = [[-50_003.0], [-50_000.0], [50_000.0], [50_003.0]]
    X, group = make_groups(sites, spread=0.1, dtype=np.float32)
    assert_same_partition(careful(name, 4).fit(X).labels_, group)


@both_estimators
def test_inertia_of_very_tight_groups(name):
    X, _ = make_groups([[-3.0, 2.0], [3.0, -2.0]], spread=2e-4, dtype=np.float32)
    model = careful(name, 2).fit(X)
    expected = cost(X, model.cluster_centers_, model.labels_)
    assert model.inertia_ == pytest.approx(expected, rel=1e-3)


@pytest.fixture(scope="module")
def long_float32_fit():
    """Three million rows, too varied to be merged into a few with weights."""
    rng = np.random.default_rng(0)
    X = rng.random((3_000_000, 2), dtype=np.float32) / 5 + np.float32(0.1)
    X[::2] += np.float32(0.6)
    init = np.array([[0, 0], [1, 1]], dtype=np.float32)
    return X, lib.KMeans(n_clusters=2, init=init, n_init=1, max_iter=5).fit(X)


def test_float32_centers_over_many_rows(long_float32_fit):
    X, model = long_float32_fit
    expected = group_means(X, (X[:, 0] > 0.5).astype(int))
    assert_centers_match(model.cluster_centers_, expected, atol=np.spacing(np.float32(0.8)))


def test_float32_inertia_over_many_rows(long_float32_fit):
    X, model = long_float32_fit
    expected = cost(X, model.cluster_centers_, model.labels_)
    assert model.inertia_ == pytest.approx(expected, rel=1e-10)


@both_estimators
@pytest.mark.parametrize(
    "dtype, exponent",
    [("float32", 70), ("float32", -90), ("float64", 455), ("float64", -455)],
)
def test_extreme_scale_within_the_limits_is_right(name, dtype, exponent):
    """The squares do not fit float32. In float64 the values come close to 1e140 and 1e-140."""
    X, group = make_groups(dtype=dtype)
    model = careful(name, 4).fit(np.ldexp(X, exponent))
    assert_same_partition(model.labels_, group)
    centers = np.ldexp(model.cluster_centers_, -exponent)
    assert_centers_match(centers, group_means(X, group), atol=1e-4)


@both_estimators
@pytest.mark.parametrize("exponent, fault", [(520, "too large"), (-560, "too little")])
def test_scale_past_the_limits_is_refused(name, exponent, fault):
    """The values fit float64, but their squares do not."""
    with pytest.raises(ValueError, match=f"{fault} to square"):
        careful(name, 4).fit(np.ldexp(make_groups()[0], exponent))
