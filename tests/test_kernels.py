"""The kernels other than the assigners, each against NumPy, on every instruction set."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import AWKWARD, points_of, unaligned
from scipy import sparse

from ckmeans._kernels.assign import direct
from ckmeans._kernels.rows import deduplicate, statistics, unit_vectors
from ckmeans._kernels.runtime import runs, selection, transpose
from ckmeans._kernels.seed import best_candidate, draws, mirror
from ckmeans._kernels.update import hartigan, means, medians
from ckmeans.algorithms.plusplus import _improvements
from ckmeans.metrics import ManhattanSpace, Space
from ckmeans.threads import Pool

WIDTHS = [1, 2, 3, 7, 8, 9, 31, 64, 128, 129, 300, 1100]


@pytest.fixture
def pool():
    with Pool(3) as pool:
        yield pool


@pytest.mark.parametrize("d", WIDTHS)
def test_errors_have_the_bits_of_numpy(isa, pool, d):
    rng = np.random.default_rng(d)
    X, centers, weights = rng.normal(size=(2001, d)), rng.normal(size=(5, d)), rng.random(2001)
    labels = rng.integers(5, size=2001, dtype=np.int32)
    points = points_of(X, weights, pool=pool)
    expected = ((X - centers[labels]) ** 2).sum(axis=1)
    assert_array_equal(points.errors(centers, labels), expected)
    costs, masses, sizes = Space().cluster_costs(points, centers, labels)
    assert_allclose(costs * points.weight_unit, np.bincount(labels, expected * weights))
    assert_allclose(masses * points.weight_unit, np.bincount(labels, weights))
    assert_array_equal(sizes, np.bincount(labels))


@pytest.mark.parametrize("d", WIDTHS)
def test_the_costs_of_a_groups_halves_ignore_the_other_groups(isa, pool, d):
    rng, edges = np.random.default_rng(d), np.array([0, 3, 3, 700, 15_001])
    X, centers, gaps = rng.normal(size=(15_001, d)), rng.normal(size=(8, d)), np.empty(15_001)
    labels = (np.arange(0, 8, 2).repeat(np.diff(edges)) + rng.integers(2, size=len(X))).astype("i4")
    points = points_of(X, rng.random(len(X)), pool=pool)
    totals = Space().half_costs(points, centers, labels, gaps, edges)
    assert_array_equal(gaps, ((X - centers[labels]) ** 2).sum(axis=1))
    columns = gaps * points.weights, points.weights, None
    assert_allclose(totals, [np.bincount(labels, column, 8) for column in columns])
    last = points.take(np.arange(700, len(X)))
    alone = Space().half_costs(last, centers[6:], labels[700:] - 6, None, np.array([0, last.n]))
    assert_array_equal(alone, totals[:, 6:])


@pytest.mark.parametrize("d", WIDTHS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_column_summary(isa, pool, d, weighted, form):
    rng = np.random.default_rng(d)
    X = rng.normal(size=(1003, d)) + 1e6
    weights = rng.random(1003) if weighted else None
    summary = points_of(form(X), weights, pool=pool).stats()
    mean = np.average(X, axis=0, weights=weights)
    assert_array_equal([summary.low, summary.high], [X.min(axis=0), X.max(axis=0)])
    assert_allclose(summary.mean, mean, rtol=1e-13)
    assert summary.variance == pytest.approx(np.average((X - mean) ** 2, 0, weights).mean())


@pytest.mark.parametrize("code", "?bBhHiIlLqQefdg")
@pytest.mark.parametrize("d", [1, 3, 37])
def test_every_type_and_layout_is_read_exactly(isa, pool, code, d):
    rng = np.random.default_rng(0)
    X = rng.normal(scale=300, size=(50, d)) if code in "efdg" else rng.integers(-99, 2**62, (50, d))
    X = X.astype(code)
    swapped = X.astype(X.dtype.newbyteorder())
    for view in (X, np.asfortranarray(X), X[::-1, ::-1], swapped, unaligned(X)):
        points = points_of(view, pool=pool)
        assert_array_equal(points.read(), view.astype(np.float64))
        assert_array_equal(points.stats().high, view.astype(np.float64).max(axis=0))


def test_every_float16_is_read_exactly(isa):
    X = np.arange(65536, dtype=np.uint16).view(np.float16).reshape(-1, 64)
    with np.errstate(invalid="ignore"):
        assert_array_equal(points_of(X).read(), X.astype(np.float64))


@pytest.mark.parametrize("d", [1, 5, 70])
@pytest.mark.parametrize("k", [1, 2, 9, 33, 70])
@pytest.mark.parametrize("kind", ["dense", "sparse", "manhattan"])
def test_distance_matrix_and_nearest_two(isa, pool, d, k, kind):
    rng = np.random.default_rng(k)
    X = rng.normal(size=(503, d)) + 1e5 * (d == 5)
    X[:, 1:] *= rng.random((503, d - 1)) < 0.5
    centers = X[:k] + 1e-7
    space = ManhattanSpace() if kind == "manhattan" else Space()
    points = points_of(sparse.csr_array(X) if kind == "sparse" else X, pool=pool)
    gaps = reference.squared_distances(X, centers)
    distances = np.sqrt(gaps)
    if kind == "manhattan":
        distances = gaps = np.abs(X[:, None] - centers).sum(axis=2)
    for dtype, rtol in [(np.float64, 1e-10), (np.float32, 1e-7)]:
        assert_allclose(
            space.distances(points, centers, np.empty((503, k), dtype)), distances, rtol
        )
    labels, two = space.nearest(points, centers, min(k, 2))
    assert_allclose(two[:, :k], np.sort(gaps)[:, :2], rtol=1e-10)
    assert_allclose(np.take_along_axis(gaps, labels, 1)[:, :k], two[:, :k], rtol=1e-10)
    assert_allclose(space.gaps(points, centers, labels[:, 0].copy()), two[:, 0], rtol=1e-10)


@pytest.mark.parametrize("kind", sorted(AWKWARD))
@pytest.mark.parametrize(("d", "count"), [(2, 3), (7, 11), (43, 9), (20, 70), (220, 5), (220, 40)])
def test_offers_are_exactly_the_pairs_that_gain(isa, pool, kind, d, count):
    X = AWKWARD[kind](np.random.default_rng(4), 700, d)
    gaps = reference.squared_distances(X, X[-3:]).min(axis=1)
    improvements = _improvements(points_of(X, pool=pool), Space(), X[:count], gaps, count)
    matrix = reference.squared_distances(X, X[:count])
    rows, candidates = np.nonzero(matrix < gaps[:, None])
    assert_array_equal([improvements["row"], improvements["candidate"]], [rows, candidates])
    assert_array_equal(improvements["cost"], matrix[rows, candidates])


@pytest.mark.parametrize("wanted", [1, 8])
def test_taking_offers_is_plain_greedy_choice(wanted):
    rng = np.random.default_rng(5)
    X, weights = rng.normal(size=(400, 2)), rng.random(400)
    gaps, matrix = (
        reference.squared_distances(X, X[-1:])[:, 0],
        reference.squared_distances(X, X[:30]),
    )
    expected, lowered = [], gaps
    for _ in range(wanted):
        expected.append((weights @ np.minimum(matrix, lowered[:, None])).argmin())
        lowered = np.minimum(lowered, matrix[:, expected[-1]])
    improvements = _improvements(points_of(X), Space(), X[:30], gaps, 30)
    assert draws.take_best(Pool(1), improvements, np.arange(30), wanted, gaps, weights) == expected
    assert_array_equal(gaps, lowered)


@pytest.mark.parametrize("d", [1, 3, 10, 128])
@pytest.mark.parametrize("count", [1, 3, 5, 8])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_best_candidate_lowers_the_gaps_most(isa, pool, d, count, weighted):
    rng = np.random.default_rng(d)
    X = rng.normal(size=(9001, d)).astype(np.float32 if count % 2 else np.float64)
    weights = rng.exponential(size=9001) ** 4 if weighted else None
    gaps = reference.squared_distances(X, X[:1])[:, 0]
    search = best_candidate.BestCandidate(points_of(X, weights).source, gaps)
    for _ in range(3):
        rows = rng.integers(9001, size=count)
        lowered = np.minimum(reference.squared_distances(X, X[rows]), gaps[:, None])
        best = np.average(lowered, 0, weights).argmin()
        assert search.take(pool, rows) == rows[best]
        assert_allclose(gaps, lowered[:, best], rtol=1e-13)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_mirrored_pair_lies_either_side_of_its_centre(isa, pool, form):
    rng = np.random.default_rng(0)
    X, centers = rng.normal(size=(50, 300)), rng.normal(size=(200, 300))
    drawn = rng.integers(-1, 50, 200)
    drawn[7] = -1
    pairs = mirror.mirror(pool, points_of(form(X)).source, centers, drawn)
    rows = np.where(drawn[:, None] < 0, centers, X[drawn])
    assert_array_equal([pairs[::2], pairs[1::2]], [2 * centers - rows, rows])


@pytest.mark.parametrize("n", [0, 5, 100_003])
def test_the_rows_of_some_clusters(pool, n):
    rng = np.random.default_rng(n)
    labels, is_wanted = rng.integers(40, size=n, dtype=np.int32), rng.random(40) < 0.4
    assert_array_equal(
        selection.rows_of(pool, labels, is_wanted), np.flatnonzero(is_wanted[labels])
    )


@pytest.mark.parametrize("d", [*range(1, 18), 70])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_sums_follow_moves_at_every_width(isa, pool, d, dtype):
    rng = np.random.default_rng(d)
    X, weights = (9 * rng.normal(size=(3000, d))).astype(dtype), rng.integers(3, size=3000)
    points = points_of(X, weights, pool=pool)
    kernel, sums = direct.Direct(points.source, 5), means.ClusterSums(points.source, 5, None)
    centers = X[:5].astype(np.float64)
    for _ in range(4):
        kernel.run(pool, centers)
        sums.follow(pool, kernel)
        members = (kernel.labels == np.arange(5)[:, None]) * points.weights
        expected = [*(members @ X).T, members.sum(axis=1), np.count_nonzero(members, axis=1)]
        assert_allclose(sums.table[:, : d + 2].T, expected, atol=1e-9)
        centers = sums.means(pool, centers, False)[0]
    assert sums.table[:, d + 2].any()  # The sizes of what was taken away.


@pytest.mark.parametrize("d", [1, 2, 5, 6, 64])
def test_sums_that_threads_share_by_cluster_keep_their_bits(isa, many_cpus, d):
    rng, k = np.random.default_rng(d), 20_000
    X, labels = rng.normal(size=(5003, d)), rng.integers(9, size=5003, dtype=np.int32) * 2000
    tables = []
    for size in (1, 3):
        with Pool(size) as pool:
            sums = means.ClusterSums(points_of(X).source, k, None)
            sums.recount(pool, labels)
        tables.append(sums.table)
    assert_array_equal(*tables)
    assert_allclose(tables[0][:, 0], np.bincount(labels, X[:, 0], k))


def test_draws_follow_the_running_sum():
    rng = np.random.default_rng(6)
    values, factors = rng.random(1000), rng.integers(0, 2, 1000).astype(float)
    factors[:70] = factors[-140:] = 0
    uniforms, running = np.append(rng.random(500), [0, 1 - 2**-53]), np.cumsum(values * factors)
    rows, total = draws.draw(Pool(1), values, factors, uniforms)
    assert total == pytest.approx(running[-1])
    assert_array_equal(rows[:-1], running.searchsorted(uniforms[:-1] * total, "right"))
    assert rows[-1] == np.flatnonzero(factors)[-1]
    assert len(draws.draw(Pool(1), values * 0, None, uniforms)[0]) == 0
    later = np.cumsum((values * factors)[300:])
    each = draws.draw_each(
        Pool(1), values, factors, np.array([[0, 300], [300, 300], [300, 1000]]), np.full(3, 0.4)
    )
    assert each[1:].tolist() == [-1, 300 + later.searchsorted(0.4 * later[-1], "right")]


@pytest.mark.parametrize("weighted", [False, True])
def test_coresets_draw_once_in_each_stratum_of_their_chances(weighted):
    rng, size = np.random.default_rng(7), 200
    gaps = rng.exponential(size=5000) ** 4
    weights = rng.integers(0, 3, 5000).astype(float) if weighted else np.ones(5000)
    spans, uniforms = np.array([[0, 90], [1000, 5000]]), np.array([0.1, 0.8])
    coresets = draws.draw_coresets(
        Pool(1), gaps, weights if weighted else None, spans, uniforms, size
    )
    for (start, stop), uniform, (rows, stand_for) in zip(spans, uniforms, coresets, strict=True):
        own = slice(start, stop)
        chances = gaps[own] + np.average(gaps[own], weights=weights[own])
        running, strata = np.cumsum(chances * weights[own]), np.arange(size)
        places = (strata + (uniform + strata * (5**0.5 - 1) / 2) % 1) * running[-1] / size
        drawn, counts = np.unique(running.searchsorted(places, "right"), return_counts=True)
        assert_array_equal(rows, start + drawn)
        assert stand_for == pytest.approx(counts * running[-1] / size / chances[drawn])
        assert stand_for.sum() == pytest.approx(weights[own].sum(), rel=0.05)


@pytest.mark.parametrize("d", [1, 3, 19])
@pytest.mark.parametrize("kind", ["noise", "ties"])
def test_weighted_medians_are_those_of_repeated_rows(isa, pool, d, kind):
    rng = np.random.default_rng(d)
    X, labels = AWKWARD[kind](rng, 900, d), rng.geometric(0.4, 900).astype(np.int32).clip(0, 11)
    for counts in (np.ones(900, int), rng.integers(0, 4, 900)):
        centers = rng.normal(size=(12, d))
        expected = centers.copy()
        for cluster in np.unique(labels[counts > 0]):
            rows = labels == cluster
            expected[cluster] = np.median(X[rows].repeat(counts[rows], axis=0), axis=0)
        medians.update(pool, points_of(X, counts / 10).source, labels, np.arange(12), centers)
        assert_array_equal(centers, expected)


@pytest.mark.parametrize("d", [1, 3, 5])
@pytest.mark.parametrize(
    ("dtype", "order"), [("u1", "C"), ("f4", "C"), ("f8", "C"), ("g", "C"), ("i2", "F")]
)
def test_distinct_rows_in_order_of_appearance(isa, pool, d, dtype, order):
    rng = np.random.default_rng(d)
    kinds = rng.integers(256, size=(9000, d))
    kinds[::2, :-1] = kinds[0, :-1]  # Some rows differ only at one end.
    kinds[1::4, 1:] = kinds[1, 1:]
    X = kinds[rng.integers(9000, size=60_000)].astype(dtype, order=order)
    _, firsts, counts = np.unique(X.astype("u1"), axis=0, return_index=True, return_counts=True)
    table = deduplicate.DistinctRows(pool, points_of(X).source, len(firsts))
    assert_array_equal(table.first_rows, np.sort(firsts))
    assert_array_equal(table.counts, counts[firsts.argsort()])
    assert_array_equal(X[table.spread(pool, table.first_rows.astype(np.int32))], X)
    assert deduplicate.DistinctRows(pool, points_of(X).source, len(firsts) - 1).first_rows is None


def test_unit_vectors_from_degrees(isa, pool):
    places = np.random.default_rng(7).uniform([-90, -800], [90, 800], (3000, 2))
    north, east = np.radians(places).T
    expected = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    assert_allclose(unit_vectors.to_vectors(pool, points_of(places).source).T, expected, atol=4e-15)


def test_transfers_end_where_no_single_move_pays(isa):
    rng = np.random.default_rng(8)
    X, weights = rng.normal(size=(40, 3)), rng.uniform(1, 2, 40)
    labels = (np.arange(40) % 5).astype(np.int32)
    centers, masses = reference.means(X, labels, X[:5], weights), np.bincount(labels, weights)
    rivals = np.tile(np.arange(5, dtype=np.int32), (40, 1))
    while hartigan.sweep(points_of(X, weights).source, centers, masses, labels, rivals):
        pass

    def sse(labels):
        return weights @ ((X - reference.means(X, labels, centers, weights)[labels]) ** 2).sum(
            axis=1
        )

    assert_allclose(centers, reference.means(X, labels, centers, weights))
    others = (np.where(np.arange(40) == row, to, labels) for row in range(40) for to in range(5))
    assert min(map(sse, others)) == sse(labels)


def test_kernels_refuse_buffers_that_do_not_fit(isa, pool):
    source, centers = points_of(np.zeros((10, 2))).source, np.zeros((2, 2))
    with pytest.raises(ValueError, match="too short"):
        statistics.row_errors(pool, source, centers, np.zeros(9, np.int32))
    with pytest.raises(TypeError, match="wrong type"):
        statistics.row_errors(pool, source, centers.astype(np.float32), None)


def test_wide_sparse_errors_survive_cancellation(isa, pool):
    rng = np.random.default_rng(9)
    X = rng.normal(size=(300, 2000)) * (rng.random((300, 2000)) < 0.01)
    X[:, 7] += 1.7e9
    centers, labels = np.array([X[0], X.mean(axis=0)]), (np.arange(300) % 2).astype(np.int32)
    points, expected = (
        points_of(sparse.csr_array(X), pool=pool),
        reference.squared_distances(X, centers),
    )
    assert_allclose(points.errors(centers, labels), expected[np.arange(300), labels], rtol=1e-11)
    assert_allclose(Space().gap_matrix(points, centers), expected, rtol=1e-11)


def test_runs_are_joined_and_stored_again(pool):
    rng = np.random.default_rng(7)
    rows, gaps = rng.permutation(90_000), rng.random(90_000)
    starts, sizes = np.array([60_000, 5, 40_000, 100]), np.array([30_000, 90, 0, 20_001])
    places = np.concatenate([np.arange(a, a + m) for a, m in zip(starts, sizes, strict=True)])
    spans = runs.Runs(rows, gaps, starts, np.cumsum([0, *sizes]))
    joined = spans.join(pool)
    assert_array_equal(joined, [rows[places], gaps[places]])
    order, expected = rng.permutation(len(places)), np.array([rows, gaps])
    expected[:, places] = expected[:, places[order]]
    spans.store(pool, *joined, order)
    assert_array_equal([rows, gaps], expected)


@pytest.mark.parametrize("dtype", ["?", "f2", "f4", ">f8", "g"])
@pytest.mark.parametrize("shape", [(2, 2), (129, 9), (5000, 24)])
def test_a_row_major_copy_keeps_the_type_and_every_value(dtype, shape):
    X = np.random.default_rng(0).normal(size=shape).round(1).astype(dtype, "F")
    with Pool(2) as pool:
        for view in X, X[::-2, ::-1], unaligned(X.T).T:
            rows = transpose.row_major(pool, view)
            assert rows.flags.c_contiguous
            assert_array_equal(rows, view, strict=True)
