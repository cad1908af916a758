"""Faults reported against other libraries: sample weights."""

import numpy as np
import pytest
from oracles import (
    SITES,
    assert_centers_match,
    both_estimators,
    careful,
    cost,
    group_means,
    make_groups,
)

import ckmeans as lib


@both_estimators
def test_weights_enter_centers_inertia_and_score(name):
    X, group = make_groups()
    weight = np.random.default_rng(5).integers(1, 9, size=len(X))
    model = careful(name, 4).fit(X, sample_weight=weight)
    means = group_means(X, group, weight)
    assert_centers_match(model.cluster_centers_, means, atol=1e-9)
    expected = cost(X, means, group, weight)
    assert model.inertia_ == pytest.approx(expected, rel=1e-9)
    assert -model.score(X, sample_weight=weight) == pytest.approx(expected, rel=1e-9)


@both_estimators
@pytest.mark.parametrize("outlier_weight", [0.0, 1e-14])
def test_weightless_outliers_get_no_center(name, outlier_weight):
    X, group = make_groups([[0, 0], [10, 0], [700, 700]], size=[50, 50, 300])
    weight = np.where(group == 2, outlier_weight, 1.0)
    model = careful(name, 2).fit(X, sample_weight=weight)
    assert_centers_match(model.cluster_centers_, group_means(X, group)[:2], atol=1e-6)


def test_empty_cluster_is_not_given_a_weightless_row():
    X, group = make_groups([[0, 0], [10, 0], [0, 80]], size=[50, 50, 5])
    weight = np.where(group == 2, 0.0, 1.0)
    init = np.array([[5.0, 0.0], [0.0, -500.0]])
    model = lib.KMeans(n_clusters=2, init=init, n_init=1, tol=0)
    model.fit(X, sample_weight=weight)
    assert len(np.unique(model.labels_[weight > 0])) == 2


@pytest.mark.parametrize("init", ["k-means++", SITES], ids=["seeded", "given"])
@pytest.mark.parametrize("factor", [1e-48, 1e-20, 1e20, 1e37])
def test_common_weight_factor_is_harmless_or_refused(init, factor):
    X, group = make_groups(dtype=np.float32)
    weight = np.random.default_rng(6).uniform(1, 2, size=len(X))
    n_init = 10 if isinstance(init, str) else 1
    model = lib.KMeans(n_clusters=4, init=init, n_init=n_init, tol=0, random_state=0)
    try:
        model.fit(X, sample_weight=weight * factor)
    except ValueError:
        assert not 1e-30 < factor < 1e30, "these weights are well within range"
        return
    assert_centers_match(model.cluster_centers_, group_means(X, group, weight), 1e-4)


@pytest.mark.parametrize("init", ["random", SITES], ids=["random", "given"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -5.0])
def test_meaningless_weight_is_refused(init, bad):
    X, _ = make_groups()
    weight = np.ones(len(X))
    weight[17] = bad
    model = lib.KMeans(n_clusters=4, init=init, n_init=1, random_state=0)
    with pytest.raises(ValueError):
        model.fit(X, sample_weight=weight)
