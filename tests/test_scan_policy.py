"""Counted work widens a scan's codes and sorts its tiles, and the labels stay right."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import AWKWARD, points_of

from ckmeans._kernels.assign import elkan, scan
from ckmeans.assigners.scan import scanner
from ckmeans.metrics import Space

D, K = 240, 64


@pytest.fixture
def int8(isa):
    if not scan.HAS_QUICK_INT8:
        pytest.skip("no instruction for an 8-bit dot product")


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


@pytest.mark.parametrize(("apart", "bits"), [(0, 16), (3000, 32)])
def test_narrow_rows_leave_16_bits_only_if_those_are_too_coarse(isa, apart, bits):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 7)) + apart * rng.choice([-1, 1], (3000, 1))
    assert bits_after(4, X, X[:12]) == bits


@pytest.mark.parametrize(
    ("spanned", "options", "last"),
    [
        (5, {}, "GroupedScan"),
        (2, {}, "Filter"),
        (5, {"algorithm": "tree"}, "Filter"),
        (5, {"memory": 4_000_000}, "Filter"),
    ],
)
def test_a_tree_that_compares_too_much_hands_over_to_a_scan(isa, spanned, options, last):
    X = np.random.default_rng(0).laplace(size=(60_000, 6))
    X[:, spanned:] *= 1e-3
    points, centers = points_of(X), X[:120].copy()
    points.memory = options.get("memory", points.memory)
    assigner = Space().assigner(points, 120, options.get("algorithm", "auto"))
    labels, kernels = assigner.labels, []
    for _ in range(24):
        assigner.assign(centers)
        kernels.append(type(assigner.kernel).__name__)
        assert_array_equal(labels[::20], reference.nearest(X[::20], centers))
        expected, centers = reference.means(X, labels, centers), assigner.update(centers)[0]
        assert_allclose(centers, expected, atol=1e-12)
    assert (kernels[0], kernels[-1]) == ("Filter", last)
    assert getattr(assigner.kernel, "grouped", True)


@pytest.mark.parametrize(("apart", "bits"), [(0, 16), (3000, 32)])
def test_a_sample_of_very_many_narrow_rows_decides_before_the_first_pass(apart, bits):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 10)) + apart * rng.choice([-1, 1], (60_000, 1))
    assert bits_after(1, X, X[:16]) == bits


def test_few_centres_are_sorted_only_in_a_long_run():
    X = np.random.default_rng(0).normal(size=(5000, 30)) / np.arange(1, 31)
    assigner, centers, grouped = scanner(points_of(X), Space(), 12, True, True), X[:12].copy(), []
    for _ in range(50):
        assigner.assign(centers)
        assert_array_equal(assigner.labels, reference.nearest(X, centers))
        grouped.append(assigner.kernel.grouped)
        centers = assigner.update(centers)[0]
    assert 25 < grouped.index(True) < 45
