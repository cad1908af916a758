"""Counted work widens the codes and drops the bounds of wide rows, and the labels stay right."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal

from ckmeans._kernels.assign import elkan
from ckmeans.assigners import pick
from ckmeans.metrics import Space

D, K = 300, 30


@pytest.fixture
def int8(isa):
    if not elkan.HAS_INT8:
        pytest.skip("no 8-bit dot product")


def assigner_for(X, k=K):
    return pick(reference.points_of(X), Space(), k, "elkan")


def checked_pass(assigner, X, centers):
    assigner.assign(centers)
    assert_array_equal(assigner.labels, reference.nearest(X, centers))
    return assigner.update(centers)[0]


def has_8_bits(assigner):
    return assigner.points.cache["codes"].int8


def too_fine_for_8_bits(n):
    """Two far sites take up the codes' range, and all else happens within them."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, D)) + 40 * rng.choice([-1, 1], (n, 1))


def test_clear_groups_keep_8_bits(int8):
    X, groups = reference.blobs(5000, D, K)
    assigner, centers = assigner_for(X), X[np.unique(groups, return_index=True)[1]]
    for _ in range(2):
        centers = checked_pass(assigner, X, centers)
    assert has_8_bits(assigner)


def test_many_rechecks_switch_the_next_pass_to_16_bits(int8):
    X = too_fine_for_8_bits(1000)
    assigner = assigner_for(X)
    checked_pass(assigner, X, X[:K])
    rechecks = assigner.kernel.rechecks
    assert has_8_bits(assigner)
    centers = checked_pass(assigner, X, X[K : 2 * K])
    assert not has_8_bits(assigner)
    assert assigner.kernel.rechecks < rechecks / 3
    for _ in range(3):
        centers = checked_pass(assigner, X, centers)


def test_a_sample_of_many_rows_switches_before_the_first_pass(int8):
    X = too_fine_for_8_bits(5000)
    assigner = assigner_for(X)
    assert has_8_bits(assigner)
    checked_pass(assigner, X, X[:K])
    assert not has_8_bits(assigner)


def test_bounds_are_dropped_while_centres_leap_and_return_when_they_settle(isa):
    X, k = reference.blobs(1500, 40, 20)[0], 100
    assigner, centers = assigner_for(X, k), X[:k]

    def settle(centers):
        for _ in range(15):
            centers = checked_pass(assigner, X, centers)
        assert assigner.kernel.keeps_bounds
        assert assigner.kernel.rescans < len(X) / 10

    settle(centers)
    for leap in range(1, 4):
        checked_pass(assigner, X, centers := X[leap * k : (leap + 1) * k])
    assert not assigner.kernel.keeps_bounds
    settle(centers)
