"""Counted work widens a scan's codes and sorts its tiles, and the labels stay right."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal
from reference import AWKWARD, points_of

from ckmeans._kernels.assign import elkan, scan
from ckmeans.assigners.scan import scanner
from ckmeans.metrics import Space

D, K = 200, 64


@pytest.fixture
def int8(isa):
    if not elkan.HAS_INT8:
        pytest.skip("no 8-bit dot product")


def bits_after(passes, X, centers):
    assigner = scanner(points_of(X), Space(), len(centers), True, True)
    for _ in range(passes):
        assigner.assign(centers)
        assert_array_equal(assigner.labels, reference.nearest(X, centers))
        centers = assigner.update(centers)[0]
    return assigner.kernel.bits


def too_fine_for_8_bits(n):
    """Two far sites take up the codes' range, and all else happens within them."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, D)) + 4 * rng.choice([-1, 1], (n, 1))


def test_clear_groups_keep_8_bits(int8):
    X, groups = reference.blobs(3000, D, K)
    assert bits_after(4, X, X[np.unique(groups, return_index=True)[1]]) == 8


def test_a_sample_of_many_rows_switches_before_the_first_pass(int8):
    X = too_fine_for_8_bits(3000)
    assert bits_after(1, X, X[:K]) == 16


def test_few_rows_switch_once_the_loss_has_reached_the_price(int8):
    X = too_fine_for_8_bits(1000)
    assert [bits_after(passes, X, X[:K]) for passes in (1, 3)] == [8, 16]


@pytest.mark.parametrize("bits", [8, 16, 32])
@pytest.mark.parametrize("kind", sorted(AWKWARD))
@pytest.mark.parametrize("d", [5, 70])
def test_keys_are_in_range_and_leave_the_labels_right(isa, bits, kind, d):
    X = AWKWARD[kind](np.random.default_rng(0), 333, d)
    points, centers = points_of(X), X[:9].copy()
    kernel = scan.GroupedScan(points.source, 9, 1 << 30, bits if elkan.HAS_INT8 else max(bits, 16))
    for _ in range(3):
        keys, count = kernel.run_for_keys(points.pool, centers, 4)
        assert_array_equal(kernel.labels, reference.nearest(X, centers))
        assert keys.min() >= 0 and keys.max() < count
        kernel.group(np.argsort(keys))
        centers = reference.means(X, kernel.labels, centers)


def test_keys_name_the_label_and_the_runner_up_and_grow_with_the_lead(isa):
    X = np.random.default_rng(0).normal(size=(2000, 3))
    points, centers = points_of(X), X[:8] + 0.01
    kernel = scan.GroupedScan(points.source, 8, 1 << 30, 32)
    keys, count = kernel.run_for_keys(points.pool, centers, 8)
    squares = reference.squared_distances(X, centers)
    pairs, leads = np.divmod(keys, count // 64)
    assert_array_equal(np.divmod(pairs, 8), squares.argsort(axis=1)[:, :2].T)
    best, second = np.sort(squares)[:, :2].T
    assert np.abs(leads - np.clip(np.log2(second / best - 1) + 7.5, 0, 11)).max() < 0.51


def test_a_long_run_sorts_again_and_then_skips_most_centres(isa):
    X = np.random.default_rng(0).normal(size=(20_000, 12)) * np.geomspace(1, 0.01, 12)
    assigner, centers = scanner(points_of(X), Space(), 40, True, True), X[:40].copy()
    full_passes = 0
    for _ in range(120):
        assigner.assign(centers)
        full_passes += assigner.kernel.compared == 40 * len(X)
        labelled, centers = centers, assigner.update(centers)[0]
    assert_array_equal(assigner.labels, reference.nearest(X, labelled))
    assert 5 <= full_passes < 12  # Three for the first sort, and two for each later one.
    assert assigner.kernel.compared < 40 * len(X) / 6
