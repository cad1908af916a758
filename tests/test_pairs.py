"""Many 2-means problems side by side: each row's side, and each half's mean."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import AWKWARD, points_of
from scipy import sparse

from ckmeans.assigners.pairs import PairAssigner
from ckmeans.metrics import Space
from ckmeans.threads import Pool


def pair_assigner(points, edges, tolerances=None, max_iter=100):
    """By default no group ever rests."""
    tolerances = np.full(len(edges) - 1, -1.0) if tolerances is None else np.array(tolerances)
    return PairAssigner(points, Space(), np.array(edges), tolerances, max_iter)


def own_pairs_labels(X, centers, edges):
    groups = np.arange(len(edges) - 1).repeat(np.diff(edges))
    pairs = reference.squared_distances(X, centers).reshape(len(X), -1, 2)[range(len(X)), groups]
    return 2 * groups + pairs.argmin(axis=1)


@pytest.mark.parametrize(
    ("form", "kind"),
    [(sparse.csr_array, "noise")]
    + [(form, kind) for form in (np.asarray, np.float32) for kind in sorted(AWKWARD)],
)
@pytest.mark.parametrize("d", [2, 9, 37])
def test_rows_choose_within_their_own_pair(isa, form, kind, d):
    rng, edges = np.random.default_rng(2), np.array([0, 3, 3, 400, 470, 900])
    X = AWKWARD[kind](rng, 900, d)
    X = np.float32(X.clip(-1e38, 1e38)).astype(float) if form is np.float32 else X
    assigner, centers = pair_assigner(points_of(form(X)), edges), X[rng.choice(900, 10)]
    for _ in range(8):
        assigner.assign(centers)
        assert_array_equal(assigner.labels, own_pairs_labels(X, centers, edges))
        centers = assigner.update(centers)[0]
    if kind == "noise" and form is np.asarray and d < 10:
        assert assigner.kernel.compared < 450


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("d", [3, 50])
def test_the_means_of_long_and_settled_groups_stay_right(isa, form, d):
    """The last group has several segments, and the first settles at once."""
    rng, edges = np.random.default_rng(3), np.array([0, 40, 300, 20_000])
    X, weights = rng.normal(size=(20_000, d)).astype(np.float32), rng.integers(3, size=20_000)
    X[:20] += 50
    with Pool(2) as pool:
        points = points_of(form(X.astype(float)), weights, pool=pool)
        assigner, centers = pair_assigner(points, edges), X[[0, 39, 40, 41, 300, 301]]
        centers, before = centers.astype(float), -1
        for turn in range(9):
            if turn == 6:  # Centres from elsewhere, as when they have been rounded.
                centers = centers[[1, 0, 2, 3, 4, 5]]
            moved, labels = assigner.assign(centers), own_pairs_labels(X, centers, edges)
            assert_array_equal(assigner.labels, labels)
            assert moved == np.count_nonzero(labels != before)
            means, old = reference.means(X, labels, centers, weights), centers.copy()
            (centers, _, shift), before = assigner.update(centers), labels
            assert_allclose(centers, means, atol=1e-11)
            assert shift == pytest.approx(np.square(means - old).sum(), abs=1e-12)
            assert_allclose(assigner.weights(), np.bincount(labels, points.weights))


def test_a_group_within_its_tolerance_rests_until_the_last_update(isa):
    X, edges = np.random.default_rng(4).normal(size=(4000, 3)), np.array([0, 2000, 4000])
    assigner, centers = pair_assigner(points_of(X), edges, [np.inf, 0], 3), X[[0, 1, 2000, 2001]]
    assigner.assign(centers)
    first = assigner.labels.copy()
    for is_last in (False, False, True):
        centers = assigner.update(centers)[0]
        assert assigner.assign(centers)
        current = own_pairs_labels(X, centers, edges)
        assert (current != first)[:2000].any()
        assert_array_equal(assigner.labels[:2000], (current if is_last else first)[:2000])
        assert_array_equal(assigner.labels[2000:], current[2000:])


@pytest.mark.parametrize("heavy", [False, True])
def test_a_giant_that_changes_sides_leaves_no_rounding_behind(isa, heavy):
    X, weights = np.random.default_rng(3).random((1000, 2)), np.ones(1000)
    X[0], weights[0] = (3, 1e18) if heavy else (1e17, 1)
    assigner = pair_assigner(points_of(X, weights), [0, 1000])
    for other in (-X[0] * 9, X[0]):
        centers = np.array([[0.5, 0.5], other])
        assigner.assign(centers)
        updated = assigner.update(centers)[0]
    assert_allclose(updated[0], X[1:].mean(axis=0), rtol=1e-13)
