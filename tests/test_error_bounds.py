"""The bounds of docs/error-bounds.md hold, on rows made to bring them close to failing."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal
from reference import AWKWARD, points_of

from ckmeans._kernels.assign import elkan, kdtree_build, kdtree_filter, scan
from ckmeans._kernels.screen import brackets

U = 2.0**-24


def distances(X, centers):
    return np.sqrt(reference.squared_distances(X, centers))


def on_a_line(rng, d):
    """Every column but the first rounds the same way, so errors add up along the distance."""
    levels = rng.uniform(0.2, 0.9) + 10.0 ** rng.uniform(-7, -1) * rng.random(100)
    rows = np.repeat(levels[:, None], d, axis=1)
    rows[:, : min(d - 1, 1)] = 1
    return rows[:70], rows[70:]


def short_rows_far_centres(rng, d):
    """The errors that grow with the distance decide, since all distances are nearly equal."""
    centers = rng.normal(size=(30, d))
    centers /= np.linalg.norm(centers, axis=1, keepdims=True)
    return rng.normal(size=(70, d)) * 1e-9, centers * (1 + 1e-4 * rng.random((30, 1)))


def awkward(rng, d):
    X = AWKWARD[rng.choice(sorted(AWKWARD))](rng, 100, d)
    return X[:70], X[70:]


def cases(d):
    rng = np.random.default_rng(d)
    for make in (on_a_line, short_rows_far_centres, awkward):
        for size in (1, 1, 1, 1, 1, 1, 1e-14, 1e-16, 1e-20, 1e-23, 1e-44, 1e14, 1e19):
            yield [np.ascontiguousarray(part * size) for part in make(rng, d)]


def check_tiles(X, centers, bits, alone=True, winograd=False):
    """Return how many pairs the screen discards."""
    source = points_of(X).source
    scores, bounds, limits, best = brackets.of_tiles(source, centers, bits, alone, winograd)
    true = distances(X, centers)
    # The claims are about the centre with the best score, which may not be the nearest.
    gaps = true - np.take_along_axis(true, best[:, None], axis=1)
    discarded = scores > limits[:, None]
    assert (gaps[discarded] > 0).all()
    assert (bounds[~discarded] == -np.inf).all()
    assert (bounds <= gaps).all()
    return discarded.sum()


@pytest.mark.parametrize(("bits", "winograd"), [(8, False), (16, False), (16, True), (32, False)])
@pytest.mark.parametrize("d", [1, 2, 11, 300])
def test_a_tile_discards_only_farther_centres_and_understates_the_gap(isa, bits, winograd, d):
    if bits == 8 and not elkan.HAS_INT8:
        pytest.skip("no 8-bit dot product")
    discarded = [
        check_tiles(X, centers, bits, winograd=winograd)
        for X, centers in cases(d)
        if bits == 32 or np.linalg.norm(centers, axis=1).max() < 9e14
    ]
    assert sum(discarded) > (2500 if bits == 8 else 5000)


@pytest.mark.parametrize("bits", [8, 16, 32])
@pytest.mark.parametrize("d", [2, 11, 300])
def test_a_tiles_bounds_hold_for_rows_whose_errors_differ(isa, bits, d):
    if bits == 8 and not elkan.HAS_INT8:
        pytest.skip("no 8-bit dot product")
    rng = np.random.default_rng(d)
    X = rng.normal(size=(300, d)) * rng.lognormal(-2, 1, (300, 1))
    X[::3] = X[::3].round(1)
    centers = rng.normal(size=(41, d)) * np.geomspace(0.01, 30, 41)[:, None]
    assert check_tiles(X, centers, bits, alone=False) > 5000
    assert (brackets.of_tiles(points_of(X).source, centers, bits, False)[1] > 0).mean() > 0.2


def test_the_float32_margin_covers_sums_that_round_in_opposite_ways(isa):
    """After a first term of 1, one centre's terms are all lost and the other's all doubled."""
    d = 20_000
    centers = np.sqrt(np.repeat([[0.999 * U], [1.001 * U]], d, axis=1))
    centers[:, 0] = 1 + 0.002 * d * U, 1
    X = np.zeros((1, d))
    [scores], _, [limit], _ = brackets.of_tiles(points_of(X).source, centers, 32)
    assert reference.nearest(X, centers) == [1]
    assert 0.95 < (scores[1] - scores[0]) / (limit - scores[0]) < 1


def test_the_float32_margin_covers_inputs_that_round_in_opposite_ways(isa):
    """Each value is halfway between two floats, and the row is halfway between the centres."""
    X = np.array([[1 + 2.0**-6 + U]])
    centers = X + np.array([[1], [-1]]) * (2.0**-7 + 2 * U)
    [scores], _, [limit], _ = brackets.of_tiles(points_of(X).source, centers, 32)
    assert reference.nearest(X, centers) == [0]
    assert 0.6 < (scores[0] - scores[1]) / (limit - scores[1]) < 1


def test_the_16_bit_limit_for_short_centres_covers_errors_that_add_up(isa):
    """The row's error lies along the centres, and theirs along the row, so the scores tie."""
    signs = np.resize([1, -1], 1024)
    size = 1437  # It makes the row's step 1.
    X, centers = size * signs[None] + 0.49, np.outer([-0.01, 0.01], size + 0.49 * signs)
    X[0, :2] = centers[:, :2] = 0
    X[0, 0] = np.sqrt(46_000**2 - np.square(X).sum())
    centers[:, 1] = np.sqrt(460**2 - np.square(centers).sum(axis=1))
    [scores], _, [limit], _ = brackets.of_tiles(points_of(X).source, centers, 16)
    [[farther, nearer]] = reference.squared_distances(X, centers)
    assert scores[0] == scores[1]
    assert 0.8 < (farther - nearer) / (limit - scores[0]) < 1


def test_the_16_bit_reach_covers_codes_that_round_in_opposite_ways(isa):
    """The row's code moves half a step towards one centre's, and away from the other's."""
    d, length = 1024, 46_000
    rows = np.repeat([[0.49], [-200.49], [201.51]], d, axis=1)
    rows[2, :100] -= 1
    rest = length**2 - (rows[:, :-4] ** 2).sum(axis=1, keepdims=True)
    rows[:, -4:] = np.sqrt(rest / 4)  # Each step is then 1.
    X, centers = rows[:1], rows[1:]
    [scores], _, [limit], _ = brackets.of_tiles(points_of(X).source, centers, 16)
    assert reference.nearest(X, centers) == [1]
    assert 0.75 < (scores[1] - scores[0]) / (limit - scores[0]) < 1


@pytest.mark.parametrize("winograd", [False, True])
@pytest.mark.parametrize("d", [3, 4, 7, 18, 4096])
def test_16_bit_products_are_exact_for_the_largest_entries_and_lengths(isa, winograd, d):
    """Winograd's product adds a row's entry to the centre's that is two columns away."""
    peaks = np.eye(d)[:8]
    rows = np.vstack([peaks, -peaks, np.ones(d), -np.ones(d), np.resize([1, 1, -1, -1], d)])
    scores = brackets.of_tiles(points_of(rows).source, rows, 16, False, winograd)[0]
    squares = np.square(rows).sum(axis=1)
    expected = reference.squared_distances(rows, rows) - squares[:, None]
    assert (np.abs(scores - expected) < 0.004 * (squares + squares[:, None])).all()


def near_overflow(d):
    """Return rows of mostly one sign, and rows whose codes round up past a bundle's limit."""
    rng = np.random.default_rng(d)
    signs = np.where(rng.random((16, d)) < np.linspace(0.5, 1, 16)[:, None], 1.0, -1.0)
    rounding_up = np.full((16, d), np.linspace(0.24, 0.27, 16)[:, None])
    rounding_up[:, -1] = 1
    return np.vstack([signs, rounding_up, -signs, -rounding_up])


@pytest.mark.parametrize("d", [16, 17, 50, 257, 400])
def test_8_bit_products_that_are_added_in_16_bits_do_not_overflow(isa, d):
    if not elkan.HAS_INT8:
        pytest.skip("no 8-bit dot product")
    X = near_overflow(d)
    source, squares = points_of(X).source, np.square(X).sum(axis=1)
    expected = reference.squared_distances(X, X) - squares[:, None]
    scores = brackets.of_tiles(source, X, 8)[0]
    lower = brackets.of_codes(source, X, True)[0]
    assert (np.abs(scores - expected) < 0.2 * (squares + squares[:, None])).all()
    errors = distances(X, X) - lower
    assert (errors >= 0).all() and (errors < 0.1 * np.sqrt(squares + squares[:, None])).all()


@pytest.mark.parametrize("far", [0, 100])
def test_the_8_bit_limit_covers_codes_that_round_in_opposite_ways(isa, far):
    """Every rounding favours the first centre, whether the origin is between the centres or far."""
    if not elkan.HAS_INT8:
        pytest.skip("no 8-bit dot product")
    d, peak = 1024, 90 if isa == "avx2" else 127
    far = min(far, peak - 24)
    rows = far + np.repeat([[0.49], [-20.49], [21.51]], d, axis=1)
    rows[2, :50] -= 1
    rows[:, -1] = peak  # Each step is then 1, if zeros fill up the bundles.
    rows = np.pad(rows, [(0, 0), (0, 3 * d)])
    X, centers = rows[:1], rows[1:]
    [scores], _, [limit], [best] = brackets.of_tiles(points_of(X).source, centers, 8)
    assert (reference.nearest(X, centers), best) == ([1], 0)
    plain = np.square(centers.round()).sum(axis=1) - 2 * centers.round() @ X[0].round()
    margin = plain[1] - plain[0] + limit - scores[1]
    assert 0.85 < (plain[1] - plain[0]) / margin < 1


def test_rows_too_wide_for_those_bounds_are_neither_coded_nor_grouped(isa):
    X = np.random.default_rng(0).normal(size=(40, 4097))
    points = points_of(X)
    kernel = scan.GroupedScan(points.source, 3, 1 << 30, 16)
    kernel.run(points.pool, X[:3])
    assert kernel.bits == 32 and not kernel.can_group
    assert_array_equal(kernel.labels, reference.nearest(X, X[:3]))


@pytest.fixture(params=[8, 16])
def int8(request, isa):
    if request.param == 8 and not elkan.HAS_INT8:
        pytest.skip("no 8-bit dot product")
    return request.param == 8


@pytest.mark.parametrize("d", [1, 2, 11, 300])
def test_codes_bracket_every_distance(int8, d):
    closest_lower = closest_upper = 0
    for X, centers in cases(d):
        lower, upper = brackets.of_codes(points_of(X).source, centers, int8)
        true = distances(X, centers)
        assert not (lower > true).any()  # NaN claims nothing.
        assert (upper >= true.min(axis=1)).all()
        closest_lower = max(closest_lower, np.nanmax(lower / (true + 1e-200), initial=0))
        closest_upper = max(closest_upper, (true.min(axis=1) / upper).max())
    assert min(closest_lower, closest_upper) > 0.99


@pytest.mark.parametrize("d", [64, 3000, 300_000])
def test_products_of_the_longest_codes_are_exact(int8, d):
    """Equal entries give the largest sums, in 16 bits on the way and in 32 at the end."""
    X = np.repeat([[1.0], [-1.0]], d, axis=1)
    lower, upper = brackets.of_codes(points_of(X).source, X, int8)
    true = distances(X, X)
    assert (lower <= true).all() and (lower > true - 0.3 * true.max()).all()
    assert (upper < 0.3 * true.max()).all()


@pytest.mark.parametrize("step", [1e-3, 1e-5, 1e-7])
def test_elkans_bounds_notice_a_centre_that_creeps_up(int8, step):
    """On a line the triangle inequality has no slack, and small steps are lost in a large drift."""
    rng = np.random.default_rng(0)
    line = rng.normal(size=40)
    X = np.outer([*rng.uniform(-100, 100, 100) * step, *[-1, 1] * 50], line)
    points = points_of(X)
    kernel = elkan.Elkan(points.source, 64, int8, elkan.new_store(200, 40, int8, 1 << 30))
    kernel.keep_bounds(1 << 30)
    for shift in [0.5, -0.5, *np.arange(-100, 100) * step]:
        centers = np.outer([shift - 1, shift + 1, *range(5, 67)], line)
        kernel.run(points.pool, centers)
        assert_array_equal(kernel.labels, reference.nearest(X, centers))
    assert kernel.rescans == 0


@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.parametrize("offset", [0, 1e3])
def test_the_tree_keeps_a_centre_that_is_nearest_only_at_a_corner(isa, d, offset):
    rng = np.random.default_rng(d)
    box = rng.random((30, d)) * rng.random(d) + offset
    corner = box.max(axis=0) + 1e-3
    X = np.vstack([rng.normal(size=(200, d)) - 50, box, corner])
    points = points_of(X)
    kernel = kdtree_filter.Filter(
        points.source, 2, kdtree_build.KdTree(points.pool, points.source, 2)
    )
    for _ in range(300):
        arm = rng.random(d) * 10.0 ** rng.uniform(-4, 4)
        centers = np.array([corner - arm, corner + arm * (1 - 10.0 ** rng.uniform(-9, -6))])
        kernel.run(points.pool, centers)
        assert_array_equal(kernel.labels, reference.nearest(X, centers))
