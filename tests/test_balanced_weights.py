"""BalancedKMeans with limits that count weight."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, means

from ckmeans import BalancedKMeans

pytestmark = pytest.mark.filterwarnings("error::ckmeans.ConvergenceWarning")

WEIGHTS = {
    "even": lambda rng, n: rng.uniform(1, 2, n),
    "almost equal": lambda rng, n: rng.uniform(0.999, 1.001, n),
    "whole": lambda rng, n: rng.integers(0, 6, n).astype(float),
    "towns": lambda rng, n: np.round(1000 * rng.lognormal(0, 1.3, n)) * (rng.random(n) < 0.9),
    "giants": lambda rng, n: np.r_[1e7, 3e6, rng.pareto(1, n - 2)],
}


def fitted(X, weights, k, **params):
    model = BalancedKMeans(k, random_state=0, **params).fit(X, sample_weight=weights)
    assert_allclose(model.cluster_weights_, np.bincount(model.labels_, weights, k))
    return model


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize(("n", "k"), [(12, 5), (103, 10), (5000, 24)])
def test_equal_shares_are_within_the_heaviest_row(kind, n, k):
    X, weights = blobs(n, 2, 4)[0], WEIGHTS[kind](np.random.default_rng(n), n)
    model = fitted(X, weights, k, tol=0)
    assert np.abs(model.cluster_weights_ - weights.sum() / k).max() <= weights.max()
    centers = model.cluster_centers_
    assert_allclose(centers, means(X, model.labels_, centers, weights), atol=1e-9)


@pytest.mark.parametrize("kind", ["even", "whole", "towns"])
@pytest.mark.parametrize("slack", [0.1, 0.01, 0.0003])
@pytest.mark.parametrize("sides", ["both", "min", "max"])
def test_given_limits_are_met(kind, slack, sides):
    X, weights = blobs(3000, 2, 4)[0], WEIGHTS[kind](np.random.default_rng(1), 3000)
    low, high = (
        np.floor(weights.sum() / 12 * (1 - slack)),
        np.ceil(weights.sum() / 12 * (1 + slack)),
    )
    low, high = None if sides == "max" else low, None if sides == "min" else high
    model = fitted(X, weights, 12, size_min=low, size_max=high)
    assert (low or 0) <= model.cluster_weights_.min()
    assert model.cluster_weights_.max() <= (high or np.inf)
    assert np.mean(model.predict(X) == model.labels_) > (0.98 if slack >= 0.01 else 0.9)


@pytest.mark.parametrize("seed", range(8))
def test_limits_with_no_slack_are_met_when_a_packing_exists(seed):
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 60, 24)
    sizes = np.bincount(rng.permutation(24) % 4, weights)
    model = fitted(rng.random((24, 2)), weights, 4, size_min=sizes, size_max=sizes)
    assert_array_equal(model.cluster_weights_, sizes)


def test_light_rows_make_up_for_heavy_ones():
    rng = np.random.default_rng(0)
    X, weights = rng.random((20_000, 2)), np.r_[np.full(60, 500), np.ones(19_940)]
    assert np.ptp(fitted(X, weights, 10).cluster_weights_) < 25


def test_equal_weights_scale_the_limits_and_rows_without_weight_follow_the_prices():
    X, weights = blobs(300, 2, 3)[0], np.resize([0.1, 0.1, 0], 300)
    model = fitted(X, weights, 4, size_min=5, size_max=5)
    assert_array_equal(np.bincount(model.labels_[weights > 0]), 50)
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize(
    ("weights", "params", "message"),
    [
        ([9, 1, 1, 1, 2], {"size_max": 8}, "one row weighs 9"),
        ([9, 1, 1, 1, 2], {"size_min": 8}, "need 16, but X has 14 of weight"),
        ([9, 1, 1, 1, 2], {"size_min": 6}, "rows stay whole"),
        ([9, 0, 0, 0, 0], {"size_min": 1}, "only 1 have weight"),
        ([4, 4, 4, 4, 2], {"size_max": 9}, "no way was found to meet size_max.*10 against 9"),
    ],
)
def test_limits_that_cannot_be_met_say_why(weights, params, message):
    with pytest.raises(ValueError, match=message):
        fitted(blobs(5, 2, 2)[0], weights, 2, **params)
