"""The kernels for many centres, against NumPy on every instruction set."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import points_of

from ckmeans._kernels.assign import elkan, projected, scan
from ckmeans._kernels.distance import kdtree_top_k, top_k
from ckmeans._kernels.runtime import counting_sort
from ckmeans._kernels.screen import axes, shortlist
from ckmeans.assigners.projected import _mixed, _principal_axes
from ckmeans.threads import Pool

KINDS = ["flat", "thin", "ties", "offset", "wild", "tiny", "twins"]
cases = st.tuples(st.sampled_from(KINDS), st.integers(0, 2**32))


def awkward(case, n, d, k):
    """Rows and centres that strain a screen: exact ties, a thin subspace, huge or tiny values."""
    kind, seed = case
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n + k, d))
    if kind == "thin":
        rows = rows[:, :3] @ rng.normal(size=(min(d, 3), d)) + 1e-4 * rows
    elif kind == "ties":
        rows = rng.integers(2, size=rows.shape).astype(float)
    elif kind == "offset":
        rows += 1e7
    elif kind == "wild":
        rows[rng.integers(n + k, size=12)] *= 10.0 ** rng.integers(3, 40, size=(12, 1))
    elif kind == "tiny":
        rows *= 10.0 ** rng.integers(-40, 1, size=(n + k, 1))
    elif kind == "twins":
        rows = rows[rng.integers(min(n + k, 20), size=n + k)] + 1e-7 * rng.normal(size=rows.shape)
    return rows[:n].copy(), rows[n:].copy(), rng


def ranking(X, centers, count):
    errors = np.array([((row - centers) ** 2).sum(axis=1) for row in X])
    labels = np.argsort(errors, axis=1, kind="stable")[:, :count]
    return labels, np.take_along_axis(errors, labels, axis=1)


@settings(max_examples=40)
@given(cases, st.sampled_from([9, 40, 130]), st.sampled_from([1, 70, 300, 4200]), st.data())
def test_projected_scan_is_exact_with_and_without_last_labels(isa, case, d, k, data):
    X, centers, rng = awkward(case, 60, d, k)
    points, p = points_of(X), data.draw(st.sampled_from([0, 4, d // 2, d - 1]))
    basis = _mixed(_principal_axes(points, centers, p)) if p else None
    bits = [elkan.HAS_INT8 and data.draw(st.booleans()) for _ in range(2)]
    kernel, before = projected.ProjectedScan(points.source, k, basis, *bits), None
    for _ in range(2):
        moved, expected = kernel.run(points.pool, centers), reference.nearest(X, centers)
        assert_array_equal(kernel.labels, expected)
        assert moved == np.count_nonzero(expected != before)
        before, centers = expected, centers[rng.permutation(k)]


def test_principal_axes_rule_out_most_centres(isa):
    X, centers, _ = awkward(("thin", 0), 200, 64, 2000)
    points = points_of(X)
    kernel = projected.ProjectedScan(
        points.source, 2000, _principal_axes(points, centers, 7), False, False
    )
    kernel.adopt(reference.nearest(X, centers).astype(np.int32))
    kernel.run(points.pool, centers)
    assert kernel.compared < len(X)


@pytest.mark.parametrize("rank", [0, 3, 40])
def test_axes_are_a_projection_whatever_the_rank(isa, rank):
    rng = np.random.default_rng(rank)
    vectors = rng.normal(size=(20, rank)) @ rng.normal(size=(rank, 45))
    basis = _mixed(axes.orthonormal(vectors))
    projection = basis.T @ basis
    assert_allclose(projection @ projection, projection, atol=1e-13)
    assert_allclose(vectors @ projection, vectors, atol=1e-11)


def test_product(isa):
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(53, 70)), rng.normal(size=(70, 101))
    assert_allclose(axes.product(Pool(1), left, right), left @ right, atol=1e-4)


@settings(max_examples=40)
@given(cases, st.sampled_from([1, 7, 70]), st.sampled_from([1, 33, 500, 4200]), st.data())
def test_top_k_ranks_as_numpy_does(isa, case, d, k, data):
    X, centers, _ = awkward(case, 15, d, k)
    count = min(data.draw(st.sampled_from([1, 2, 32, 600])), k)
    int8 = elkan.HAS_INT8 and data.draw(st.booleans())
    labels, errors, _ = top_k.nearest(Pool(1), points_of(X).source, centers, count, int8)
    assert_array_equal((labels, errors), ranking(X, centers, count))
    direct = top_k.nearest_directly(Pool(1), points_of(X).source, centers, count)
    assert_array_equal(direct, (labels, errors))


def test_top_k_measures_few_centres(isa):
    X, centers, _ = awkward(("flat", 0), 50, 64, 9000)
    assert top_k.nearest(Pool(1), points_of(X).source, centers, 8, False)[2] < 50 * 40


@settings(max_examples=40)
@given(cases, st.integers(1, 5), st.sampled_from([1, 20, 3000]), st.sampled_from([1, 2, 20]))
def test_kdtree_top_k_ranks_as_numpy_does(isa, case, d, k, count):
    X, centers, _ = awkward(case, 40, d, k)
    found = kdtree_top_k.nearest(Pool(1), points_of(X).source, centers, min(count, k))
    assert_array_equal(found, ranking(X, centers, min(count, k)))


@settings(max_examples=60)
@given(cases, st.sampled_from([1, 2, 9, 14]), st.sampled_from([3, 32, 77]), st.data())
def test_a_shortlist_holds_the_nearest(isa, case, n, d, data):
    X, centers, _ = awkward(case, n, d, data.draw(st.sampled_from([3, 201])))
    count, cosine = data.draw(st.integers(1, 3)), data.draw(st.booleans())
    if case[0] != "wild" and data.draw(st.booleans()):
        centers = centers.astype(np.float32)
    embedded = centers.astype(float)
    if cosine:
        X, embedded = (
            a / np.linalg.norm(a, axis=1, keepdims=True).clip(1e-300) for a in (X, embedded)
        )
    listed = shortlist.shortlist(Pool(1), X, centers, count, cosine)
    assert set(ranking(X, embedded, count)[0].ravel()) <= set(listed)
    if case[0] == "flat":
        assert len(listed) <= 2 * n * count + 2


@settings(max_examples=30)
@given(cases, st.sampled_from([3, 12, 41]), st.sampled_from([0, 20_000, 1 << 30]))
def test_neighbor_scan_takes_the_nearest_of_a_runs_list(isa, case, d, memory):
    (X, centers, rng), k, width = awkward(case, 300, d, 50), 50, 16
    points, labels = points_of(X), rng.integers(12, size=300, dtype=np.int32)
    graph = rng.integers(k, size=(k, width), dtype=np.int32)
    order = counting_sort.group(points.pool, labels, k)[0]
    kernel = scan.NeighborScan(points.source, k, memory, 16 if d > 10 else 32)
    kernel.adopt(labels)
    kernel.group(order)
    kernel.set_neighbors(graph)
    for _ in range(2):
        before, expected = labels.copy(), labels.copy()
        for rows in np.split(order, range(32, 300, 32)):
            owners, counts = np.unique(labels[rows], return_counts=True)
            lists = [graph[c, : 2 + m * width // 32] for c, m in zip(owners, counts, strict=True)]
            listed = np.union1d(owners, np.concatenate(lists))
            expected[rows] = listed[reference.nearest(X[rows], centers[listed])]
        assert kernel.run(points.pool, centers) == np.count_nonzero(expected != before)
        assert_array_equal(labels, expected)


@pytest.mark.parametrize(("n", "k"), [(1, 1), (1000, 7), (200_000, 300)])
def test_counting_sort_is_stable(n, k):
    keys = np.random.default_rng(0).integers(k, size=n, dtype=np.int32)
    with Pool(2) as pool:
        order, edges = counting_sort.group(pool, keys, k)
    assert_array_equal(order, np.argsort(keys, kind="stable"))
    assert_array_equal(np.diff(edges), np.bincount(keys, minlength=k))
