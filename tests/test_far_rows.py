import numpy as np
import pytest

from ckmeans import KMeans


def with_far_groups(d, far, size=12_000):
    """Return five large groups and some tiny far ones, and their true centres."""
    rng = np.random.default_rng(d)
    directions = rng.normal(size=(5 + len(far), d))
    directions /= np.linalg.norm(directions, axis=1)[:, None]
    centers = directions * np.r_[40 * np.arange(5), 400 + 300 * np.arange(len(far))][:, None]
    rows = centers.repeat([size] * 5 + far, axis=0)
    return rng.permutation(rows + rng.normal(size=rows.shape)), centers


@pytest.mark.parametrize("form", ["plain", "weighted", "repeated"])
@pytest.mark.parametrize(("d", "far"), [(5, [2]), (2, [1, 3, 2]), (24, [2, 1])])
def test_tiny_far_groups_get_centres(d, far, form):
    X, centers = with_far_groups(d, far)
    weights = np.random.default_rng(0).uniform(1, 3, len(X)) if form == "weighted" else None
    X = X.round() if form == "repeated" else X
    planted = KMeans(len(centers), init=centers).fit(X, sample_weight=weights).inertia_
    for seed in range(12):
        model = KMeans(len(centers), random_state=seed).fit(X, sample_weight=weights)
        assert model.inertia_ < 1.01 * planted
