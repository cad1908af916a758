"""Momentum shortens long runs, and leaves the textbook loop where that is promised."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import points_of

from ckmeans import KMeans
from ckmeans._kernels.update import momentum
from ckmeans.algorithms.lloyd import solve
from ckmeans.algorithms.problem import Rules
from ckmeans.metrics import Space
from ckmeans.threads import Pool

NOISE = np.random.default_rng(0).normal(size=(30_000, 12))


def scaled(rows, unit):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True) if unit else rows


@pytest.mark.parametrize("unit", [False, True])
@pytest.mark.parametrize("d", [2, 11, 200])
def test_the_overshoot_grows_until_a_centre_has_gone_too_far(isa, unit, d):
    rng, k = np.random.default_rng(d), 40
    kernel, streaks = momentum.Momentum(k, d, unit), np.zeros((k, 1))
    last = centers = scaled(rng.normal(size=(k, d)), unit)
    drift, seen = rng.normal(size=(k, d)) / 1000, set()
    for turn in range(25):
        means = scaled(centers + drift * np.where(rng.random((k, 1)) < 0.03, -0.5, 1), unit)
        means[0] = last[0]
        is_ahead = ((means - centers) * (means - last)).sum(axis=1, keepdims=True) > 0
        streaks = (streaks + 1) * is_ahead
        shares = np.minimum((streaks + 1) / (streaks + 3), 0.9) if turn else np.full((k, 1), 0.7)
        centers = kernel.step(Pool(1), centers, means)
        assert_allclose(centers, scaled(means + shares * (means - last), unit), atol=1e-13)
        assert_array_equal(centers[0], means[0])
        last, seen = means, seen | set(shares[1:, 0])
    assert {1 / 3, 0.9} <= seen


@pytest.mark.parametrize("seed", range(40))
def test_a_run_with_momentum_ends_at_a_fixed_point(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(9, size=(rng.integers(20, 300), 3)).astype(float)  # Many ties.
    rules = Rules(Space(), np.float64, 300, 0.0).with_momentum()
    assigner = rules.assigner(points_of(X), 6)
    run = solve(assigner, X[:6].copy(), rules)
    assert run.converged and run.n_iter < 50
    assert_array_equal(assigner.labels, reference.nearest(X, run.centers))
    assert_allclose(run.centers, reference.means(X, assigner.labels, run.centers), atol=1e-12)


def test_a_default_fit_converges_where_the_textbook_loop_needs_twice_as_long():
    def fits(**params):
        return [KMeans(20, tol=0, random_state=s, **params).fit(NOISE) for s in range(3)]

    default, textbook = fits(), fits(refine=False, max_iter=2000)
    assert all(model.converged_ for model in default)
    assert 1.8 * sum(model.n_iter_ for model in default) < sum(model.n_iter_ for model in textbook)
    assert sum(m.inertia_ for m in default) < 1.001 * sum(m.inertia_ for m in textbook)


@pytest.mark.filterwarnings("ignore::ckmeans.ConvergenceWarning")
@pytest.mark.parametrize(
    ("n", "params"),
    [
        (30_000, {"refine": False}),
        (30_000, {"init": NOISE[:20], "refine": True}),
        (30_000, {"max_iter": 20}),
        (19_999, {}),
    ],
)
def test_other_starts_take_no_momentum(monkeypatch, n, params):
    monkeypatch.delattr(momentum, "Momentum")
    model = KMeans(20, tol=0, random_state=0, **{"max_iter": 40, **params}).fit(NOISE[:n])
    assert not model.converged_
