"""One column is solved exactly."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ckmeans import KMeans

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "even": lambda rng, n: np.arange(n, dtype=float),
    "ties": lambda rng, n: rng.integers(0, 12, n).astype(float),
    "skewed": lambda rng, n: rng.lognormal(sigma=4, size=n),
    "offset": lambda rng, n: rng.normal(size=n) + 1e9,
    "far_sites": lambda rng, n: rng.normal(size=n) + rng.choice([0, 1e9, -3e10], n),
}


def least_sse(values, weights, k):
    order = values.argsort()
    x, w, n = values[order], weights[order], len(values)
    run = np.full((n + 1, n + 1), np.inf)
    for start in range(n):
        offsets, run[start, start] = x[start:] - x[start], 0
        mass, first, second = (np.cumsum(w[start:] * offsets**power) for power in range(3))
        run[start, start + 1 :] = second - first**2 / mass
    best = run[0]
    for _ in range(k - 1):
        best = (best[:, None] + run).min(axis=0)
    return best[n]


@pytest.mark.filterwarnings("ignore::ckmeans.ConvergenceWarning")
@settings(max_examples=300)
@given(st.sampled_from(sorted(COLUMNS)), st.integers(1, 60), st.booleans(), st.integers(0, 9999))
def test_the_sse_is_the_least_possible(kind, n, weighted, seed):
    rng = np.random.default_rng(seed)
    values, k = COLUMNS[kind](rng, n), int(rng.integers(1, n + 1))
    weights = rng.uniform(0.1, 9, n) if weighted else np.ones(n)
    model = KMeans(k).fit(values[:, None], sample_weight=weights)
    assert model.inertia_ == pytest.approx(least_sse(values, weights, k), rel=1e-7, abs=1e-8)


@pytest.mark.parametrize("kind", ["normal", "skewed", "even"])
@pytest.mark.parametrize("k", [2, 3])
def test_a_long_column_with_a_guessed_price(kind, k):
    values = COLUMNS[kind](np.random.default_rng(0), 2500)
    assert KMeans(k).fit(values[:, None]).inertia_ == pytest.approx(
        least_sse(values, np.ones(2500), k), rel=1e-9
    )


@pytest.mark.parametrize("heavy", [1e10, 1e14, 1e20])
@pytest.mark.parametrize("rows", [[0], [150], [3, 200, 280]])
def test_very_heavy_rows_do_not_hide_the_light_ones(heavy, rows):
    values, weights = np.sort(np.random.default_rng(1).normal(size=300)), np.ones(300)
    weights[rows] = 1e7
    pinned = least_sse(values, weights, 20)
    weights[rows] = heavy
    model = KMeans(20).fit(values[:, None], sample_weight=weights)
    assert model.inertia_ == pytest.approx(pinned, rel=1e-5)
