"""Every assigner gives the float64 reference's labels, in every pass, on every instruction set."""

import os

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import AWKWARD, points_of
from scipy import sparse

from ckmeans._kernels.assign import elkan, few_centers, kdtree_filter, scan
from ckmeans.assigners import ALGORITHMS, pick
from ckmeans.metrics import Space
from ckmeans.threads import Pool


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@settings(max_examples=int(os.environ.get("CKMEANS_EXAMPLES", 120)))
@given(
    kind=st.sampled_from(sorted(AWKWARD)),
    n=st.sampled_from([1, 5, 31, 33, 200, 1500]),
    d=st.sampled_from([1, 2, 3, 4, 7, 8, 10, 17, 33, 64, 131]),
    k=st.sampled_from([1, 2, 3, 7, 16, 17, 40, 130]),
    dtype=st.sampled_from([np.float32, np.float64]),
    memory=st.sampled_from([None, None, 0, 20_000]),
    weighted=st.booleans(),
    seed=st.integers(0, 999),
)
def test_labels_and_means_in_every_pass(
    isa, algorithm, kind, n, d, k, dtype, memory, weighted, seed
):
    rng = np.random.default_rng(seed)
    X = np.clip(AWKWARD[kind](rng, n, d), -1e37, 1e37).astype(dtype)
    weights = rng.integers(0, 4, n) + (np.arange(n) == 0) if weighted else None
    centers = X[rng.integers(n, size=k)].astype(np.float64)  # Repeats leave clusters empty.
    with Pool(2) as pool:
        assigner = pick(points_of(X, weights, memory, pool), Space(), k, algorithm)
        before = None
        for turn in range(8):
            moved = assigner.assign(centers)
            expected = reference.nearest(X, centers)
            assert_array_equal(assigner.labels, expected)
            assert moved == (n if before is None else np.count_nonzero(before != expected))
            means = reference.means(X, expected, centers, weights)
            centers, before = assigner.update(centers)[0], expected
            size = np.abs(means).max(axis=1, keepdims=True)
            np.maximum.at(size[:, 0], expected, np.abs(X).max(axis=1))
            assert (np.abs(centers - means) <= 1e-10 * size).all()
            if turn in (4, 5):  # Refinement makes centres jump.
                centers[rng.integers(k)] = X[rng.integers(n)] * (1, 1e6)[seed % 2]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("d", "k"), [(2, 40), (9, 40), (100, 40), (300, 40), (300, 9)])
@pytest.mark.parametrize("offset", [0, 1e7])
def test_rows_a_hair_from_a_boundary(isa, algorithm, d, k, offset):
    rng = np.random.default_rng(d)
    centers = rng.normal(size=(k, d)) + offset
    second = reference.squared_distances(centers, centers).argsort(axis=1)[:, 1]
    first = rng.integers(k, size=6000)
    hair = rng.choice([-1, 0, 1], (6000, 1)) * 10.0 ** rng.uniform(-17, -3, (6000, 1))
    X = centers[first] + (0.5 + hair) * (centers[second[first]] - centers[first])
    assigner = pick(points_of(X), Space(), len(centers), algorithm, reused=False)
    assigner.assign(centers)
    assert_array_equal(assigner.labels, reference.nearest(X, centers))


@settings(max_examples=int(os.environ.get("CKMEANS_EXAMPLES", 150)))
@given(
    kind=st.sampled_from(sorted(AWKWARD)),
    n=st.sampled_from([1, 5, 33, 700]),
    d=st.sampled_from([1, 16, 131]),
    k=st.integers(1, 15),
    far=st.sampled_from([1, 1e6, 1e19, 1e40]),
    seed=st.integers(0, 999),
)
def test_few_centres_give_the_nearest(isa, kind, n, d, k, far, seed):
    rng = np.random.default_rng(seed)
    X = AWKWARD[kind](rng, n, d)
    X = np.clip(X, -1e37, 1e37).astype(np.float32) if seed % 2 else X
    centers, rows = X[rng.integers(n, size=k)].astype(np.float64), rng.permutation(n)
    centers[seed % k] = np.clip(centers[seed % k] * far, -1e140, 1e140)
    with Pool(2) as pool:
        points = points_of(X, pool=pool)
        X, points = (X, points) if seed % 3 else (X[rows], points.take(rows))
        kernel = few_centers.FewCenters(points.source, k)
        kernel.run(pool, centers)
    assert_array_equal(kernel.labels, reference.nearest(X, centers))


@pytest.mark.parametrize("kind", sorted(AWKWARD))
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("d", "k"), [(2, 5), (11, 20), (200, 3), (200, 70)])
def test_column_major_rows_are_packed_where_they_lie(isa, kind, dtype, d, k):
    X = np.clip(AWKWARD[kind](np.random.default_rng(d), 301, d), -1e37, 1e37).astype(dtype, "F")
    centers = X[:k].astype(np.float64, "C")
    for rows in X, X[3:, ::-1]:
        labels = Space().labels(points_of(rows), centers)
        assert_array_equal(labels, reference.nearest(rows, centers))


def test_few_centres_leave_few_doubts_far_from_the_origin_and_refuse_nan(isa):
    X = np.random.default_rng(0).normal(1e4, size=(2000, 200))
    assigner = pick(points_of(X), Space(), 8, reused=False)
    assigner.assign(X[:8])
    assert isinstance(assigner.kernel, few_centers.FewCenters) and assigner.kernel.rechecks < 160
    X[1234, 5] = np.nan
    with pytest.raises(ValueError, match="NaN at row 1234"):
        pick(points_of(X), Space(), 1, reused=False).assign(X[:1])


@pytest.mark.parametrize("bits", [8, 16])
def test_bounds_skip_rows_and_stay_right_over_a_long_run(isa, bits):
    if bits == 8 and not elkan.HAS_INT8:
        pytest.skip("no 8-bit dot product")
    X = reference.blobs(3000, 70, 30, spread=0.3)[0]
    points, centers = points_of(X), X[:100].copy()
    store = elkan.new_store(len(X), 70, bits == 8, 1 << 30)
    kernel = elkan.Elkan(points.source, 100, bits == 8, store)
    kernel.keep_bounds(1 << 30)
    for _ in range(20):
        kernel.run(points.pool, centers)
        assert_array_equal(kernel.labels, reference.nearest(X, centers))
        centers = reference.means(X, kernel.labels, centers)
    assert kernel.rescans < len(X) / 10


@settings(max_examples=int(os.environ.get("CKMEANS_EXAMPLES", 250)))
@given(
    kind=st.sampled_from(sorted(AWKWARD)),
    n=st.sampled_from([1, 33, 700, 2500]),
    d=st.sampled_from([1, 2, 5, 11, 40, 67]),
    k=st.sampled_from([1, 2, 7, 17, 70]),
    bits=st.sampled_from([8, 16, 32]),
    winograd=st.booleans(),
    subset=st.booleans(),
    seed=st.integers(0, 999),
)
def test_grouped_tiles_stay_right_in_every_pass(isa, kind, n, d, k, bits, winograd, subset, seed):
    rng = np.random.default_rng(seed)
    X, bits = AWKWARD[kind](rng, n, d), bits if elkan.HAS_INT8 else max(bits, 16)
    X = np.clip(X, -1e37, 1e37).astype(np.float32) if seed % 2 else X
    with Pool(2) as pool:
        points = points_of(X, pool=pool)
        if subset:
            rows = rng.permutation(n)[: n // 2 + 1]
            X, points = X[rows], points.take(rows)
        # The smaller allowance has room for codes, but not always for float32.
        memory = (len(X) + 32) * (2 * d + 16 + k) if seed % 3 == 0 else 1 << 30
        kernel = scan.GroupedScan(points.source, k, memory, bits, winograd)
        centers, before = X[rng.integers(len(X), size=k)].astype(np.float64), -1
        for turn in range(14):
            if turn in (1, 9) and kernel.can_group:
                kernel.group(np.argsort(kernel.labels))
            if turn == seed % 30:
                kernel.recode(min(2 * bits, 32))
            moved, expected = kernel.run(pool, centers), reference.nearest(X, centers)
            assert_array_equal(kernel.labels, expected)
            assert moved == np.count_nonzero(before != expected)
            centers, before = reference.means(X, expected, centers), expected
            if turn in (5, 6):
                centers[rng.integers(k)] = X[rng.integers(len(X))] * np.float64(
                    (1, 1e6, 1e25)[seed // 6 % 3]
                )
    assert kernel.grouped or seed % 3 == 0


@pytest.mark.parametrize(("d", "bits"), [(6, 32), (30, 16), (70, 8)])
@pytest.mark.parametrize("offset", [0, 1e5])
def test_a_centre_that_creeps_up_on_a_grouped_tile_is_noticed(isa, d, bits, offset):
    """Moving straight at a tight cluster leaves the triangle inequality no slack."""
    rng = np.random.default_rng(d)
    line = rng.normal(size=d)
    X = np.outer(np.repeat([0, 10], 320) + rng.normal(size=640) * 1e-4, line) + offset
    points = points_of(X)
    kernel = scan.GroupedScan(points.source, 3, 1 << 30, bits if elkan.HAS_INT8 else max(bits, 16))
    for turn, gap in enumerate([*np.geomspace(2, 1e-7, 60), 0, -1e-4, -0.1]):
        if turn == 1:
            kernel.group(np.argsort(kernel.labels))
        centers = np.outer([-1 + gap / 2, 1 + gap / 2, 10], line) + offset
        kernel.run(points.pool, centers)
        assert_array_equal(kernel.labels, reference.nearest(X, centers))


def test_a_long_scan_groups_its_tiles_and_skips_most_centres(isa):
    X = reference.blobs(8000, 24, 40, spread=0.1)[0]
    assigner, centers = pick(points_of(X), Space(), 60), X[:60].copy()
    for _ in range(15):
        assigner.assign(centers)
        assert_array_equal(assigner.labels, reference.nearest(X, centers))
        centers = assigner.update(centers)[0]
    assert_allclose(centers, reference.means(X, assigner.labels, centers))
    assert 0 < assigner.kernel.compared < 8000 * 60 / 4


@pytest.mark.parametrize("kind", sorted(AWKWARD))
@pytest.mark.parametrize("d", [3, 40])
def test_sparse_rows_get_the_dense_labels(isa, kind, d):
    rng = np.random.default_rng(1)
    X = AWKWARD[kind](rng, 400, d) * (rng.random((400, d)) < np.linspace(0.1, 1.2, d))
    centers = X[:11].copy()
    assigner = pick(points_of(sparse.csr_array(X)), Space(), 11)
    for _ in range(4):
        assigner.assign(centers)
        assert_array_equal(assigner.labels, reference.nearest(X, centers))
        expected = reference.means(X, assigner.labels, centers)
        centers = assigner.update(centers)[0]
        assert_allclose(centers, expected, rtol=1e-9, atol=1e-12 * np.abs(X).max())


@pytest.mark.parametrize("heavy", [False, True])
def test_a_departing_giant_leaves_no_rounding_behind(isa, heavy):
    X, weights = np.random.default_rng(3).random((1000, 2)), np.ones(1000)
    X[0], weights[0] = (3, 1e18) if heavy else (1e17, 1)
    assigner = pick(points_of(X, weights), Space(), 2)
    for other in (-X[0] * 9, X[0]):
        centers = np.array([[0.5, 0.5], other])
        assigner.assign(centers)
        updated = assigner.update(centers)[0]
    assert_allclose(updated[0], X[1:].mean(axis=0), rtol=1e-13)


def test_wide_sparse_rows_stay_right_while_settled_ones_are_skipped(isa):
    matrix = sparse.random(1500, 700, density=0.02, format="csr", random_state=0)
    X, assigner = matrix.toarray(), pick(points_of(matrix), Space(), 9)
    centers = reference.means(X, np.arange(1500) % 9, X[:9])
    for _ in range(25):
        assigner.assign(centers)
        assert_array_equal(assigner.labels, reference.nearest(X, centers))
        centers = assigner.update(centers)[0]


@pytest.mark.parametrize("d", [2, 6, 20])
def test_a_deep_tree_stays_right(isa, d):
    X = reference.blobs(40_000, d, 50, spread=0.02)[0].round(2)
    with Pool(2) as pool:
        assigner, centers = pick(points_of(X, pool=pool), Space(), 90, "tree"), X[:90].copy()
        assert isinstance(assigner.kernel, kdtree_filter.Filter)
        for _ in range(3):
            assigner.assign(centers)
            assert_array_equal(assigner.labels, reference.nearest(X, centers))
            centers = assigner.update(centers)[0]
