"""Each distance, with its own centres, through each estimator."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import ckmeans
from ckmeans import BisectingKMeans, ConvergenceWarning, KMeans, MiniBatchKMeans

X = reference.blobs(240, 2, 5, spread=0.06)[0] * [120, 300] - [60, 150]
COUNTS = np.random.default_rng(0).integers(0, 4, len(X))


class Midrange(ckmeans.Metric):
    power = 3

    def distances(self, X, centers):
        return cdist(X, centers, "chebyshev")

    def center(self, X, weights):
        return (X.min(axis=0) + X.max(axis=0)) / 2


def kilometres(a, b):
    a, b = np.radians(a)[:, None], np.radians(b)
    half = np.sin((a - b) / 2) ** 2
    chord = half[..., 0] + np.cos(a[..., 0]) * np.cos(b[:, 0]) * half[..., 1]
    return 2 * 6371.0088 * np.arcsin(np.sqrt(chord))


def mean_direction(rows):
    total = (rows / np.linalg.norm(rows, axis=1, keepdims=True)).sum(axis=0)
    return total / np.linalg.norm(total)


def mean_place(rows):
    north, east = np.radians(rows).T
    x, y, z = np.cos(north) @ np.cos(east), np.cos(north) @ np.sin(east), np.sin(north).sum()
    return np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])


def stretched(a, b):
    return np.hypot(*((a - b) * [3, 1]))


# The metric, its distances, the power that makes them costs, and its centre.
CASES = {
    "cosine": ("cosine", lambda a, b: cdist(a, b, "cosine"), 1, mean_direction),
    "haversine": ("haversine", kilometres, 2, mean_place),
    "manhattan": ("manhattan", lambda a, b: cdist(a, b, "cityblock"), 1, lambda r: np.median(r, 0)),
    "function": (stretched, lambda a, b: cdist(a, b, stretched), 2, lambda rows: rows.mean(0)),
    "object": (Midrange(), Midrange().distances, 3, lambda rows: Midrange().center(rows, None)),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (KMeans, {}),
        (KMeans, {"init": "box", "n_init": 2}),
        (BisectingKMeans, {}),
        (BisectingKMeans, {"refine": True}),
    ],
)
def test_a_fit_is_a_fixed_point_of_its_own_metric(case, kind, options):
    metric, measure, power, center = CASES[case]
    model = kind(6, metric=metric, tol=0, random_state=0, **options).fit(X, sample_weight=COUNTS)
    labels, distances = model.labels_, measure(X, model.cluster_centers_)
    costs = distances[np.arange(len(X)), labels] ** power
    if kind is KMeans or options:
        assert_array_equal(labels, distances.argmin(axis=1))
    for cluster, found in enumerate(model.cluster_centers_):
        rows = labels == cluster
        assert_allclose(found, center(X[rows].repeat(COUNTS[rows], axis=0)), atol=1e-9)
    assert_allclose(model.transform(X), distances, rtol=1e-7, atol=1e-9)
    assert_allclose(model.assign(X), [labels, costs], rtol=1e-7, atol=1e-9)
    assert model.inertia_ == pytest.approx(costs @ COUNTS)
    assert model.score(X, sample_weight=COUNTS) == pytest.approx(-model.inertia_)


@pytest.mark.parametrize("case", CASES)
def test_refinement_mends_a_bad_start(case):
    start = X[np.linalg.norm(X - X[4], axis=1).argsort()[:7]]
    plain, refined = (
        KMeans(7, init=start, metric=CASES[case][0], refine=refine, random_state=0).fit(X)
        for refine in (False, True)
    )
    assert refined.inertia_ < 0.8 * plain.inertia_


def test_manhattan_follows_the_textbook_loop(isa):
    rows = np.random.default_rng(1).integers(0, 30, (3000, 11))
    centers = rows[:13].astype(float)
    with pytest.warns(ConvergenceWarning):
        model = KMeans(13, init=centers, metric="manhattan", max_iter=4, tol=0).fit(rows)
    for _ in range(4):
        labels = cdist(rows, centers, "cityblock").argmin(axis=1)
        centers = np.array([np.median(rows[labels == cluster], axis=0) for cluster in range(13)])
    assert_array_equal(model.cluster_centers_, centers)


def test_the_date_line_and_the_poles():
    islands = [[-17, 179.5], [-17, -179.5], [-17, 180], [-17, -180]]
    pole = [[89, 0], [89, 120], [89, -120], [90, 55]]
    model = KMeans(2, metric="haversine", init=[[0, 170], [80, 0]]).fit(islands + pole)
    assert model.labels_.tolist() == [0] * 4 + [1] * 4
    assert_allclose(np.abs(model.cluster_centers_[0]), [17, 180], atol=1e-3)
    assert model.cluster_centers_[1, 0] == pytest.approx(90)


def test_opposite_places_keep_a_finite_centre():
    model = KMeans(1, metric="haversine").fit([[0, 0], [0, 180]])
    assert model.transform([[0, 0], [0, 180]]).sum() == pytest.approx(np.pi * 6371.0088)


def test_swapped_columns_are_suspected():
    with pytest.raises(ValueError, match=r"row 1 has latitude -122.*swapped"):
        KMeans(1, metric="haversine").fit([[10, 45], [-122.6, 45.5]])


@pytest.mark.parametrize("kind", [KMeans, BisectingKMeans, ckmeans.MiniBatchKMeans])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_zero_row_under_cosine_is_in_cluster_0_and_moves_nothing(kind, form):
    rows = np.array([[0, 0], [0, 2], [5, 0], [0, 0], [0, 1], [1, 0]])
    model = kind(2, metric="cosine", random_state=0).fit(form(rows))
    assert sorted(model.cluster_centers_.tolist()) == [[0, 1], [1, 0]]
    assert model.labels_[[0, 3]].tolist() == [0, 0]
    assert (model.inertia_, model.score(form(rows))) == (2, -2)
    assert model.transform(form(rows))[0].tolist() == [1, 1]
    assert_array_equal(model.assign(form(rows)), [model.labels_, [1, 0, 0, 1, 0, 0]])


def test_a_function_that_never_converges_warns():
    rng = np.random.default_rng(0)
    with pytest.warns(ConvergenceWarning, match="max_iter=5"):
        KMeans(2, metric=lambda a, b: rng.random(), max_iter=5).fit(X)


@pytest.mark.parametrize(("value", "shown"), [(np.nan, "NaN"), (-1, "-1"), ([1, 2], "shape")])
def test_a_function_that_is_no_distance_is_refused(value, shown):
    with pytest.raises(ValueError, match=shown):
        KMeans(2, metric=lambda a, b: value).fit(X)


@pytest.mark.parametrize(
    "call",
    [
        lambda: KMeans(2, metric="manhattan", algorithm="tree").fit(X),
        lambda: KMeans(2, metric="manhattan").fit(sparse.csr_array(X)),
        lambda: ckmeans.MiniBatchKMeans(2, metric="manhattan").fit(X),
        lambda: ckmeans.choose_k(X, metric="manhattan"),
    ],
)
def test_features_without_meaning_name_the_metric(call):
    with pytest.raises(ValueError, match="manhattan"):
        call()


def test_hubs_for_real_places(data_dir):
    places = np.loadtxt(data_dir / "book" / "places.txt")
    model = KMeans(5, metric="haversine", random_state=0).fit(places)
    assert_allclose(
        model.assign(places)[1] ** 0.5, kilometres(places, model.cluster_centers_).min(1)
    )


def test_parallel_rows_under_cosine_count_as_one():
    rows = np.vstack([np.outer([1, 2, 3, 5, 7], [1, 1, 0]), np.outer([1, 3], [0, 1, 2])])
    with pytest.warns(ConvergenceWarning, match="only 2 of 3"):
        assert KMeans(3, metric="cosine", random_state=0).fit(rows).converged_


def test_a_tree_counts_zero_rows_as_its_inertia_does():
    model = BisectingKMeans(4, metric="cosine", random_state=0).fit(X * (COUNTS > 0)[:, None])
    assert_allclose(model.node_sse_[model.leaf_nodes_], model.cluster_sse_)
    assert model.node_sse_[0] == pytest.approx(model.linkage()[-1, 2] + model.inertia_)


def test_refinement_ends_when_gaps_underflow():
    places = [[0, 0], [0, 1e-3], [10, 10]]
    model = KMeans(2, metric="haversine", random_state=0).fit(places, None, [1, 1e-317, 1])
    assert sorted(model.cluster_sizes_) == [1, 2]


@pytest.mark.filterwarnings("ignore::ckmeans.ConvergenceWarning")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        KMeans(),
        KMeans(init="random"),
        KMeans(init="box"),
        KMeans(refine="thorough"),
        BisectingKMeans(refine=True),
        MiniBatchKMeans(),
    ],
    ids=repr,
)
def test_zero_rows_never_become_centres_when_directions_run_out(model, form):
    for seed in range(8):
        X = np.random.default_rng(seed).integers(0, 3, (14, 2 + seed % 2)) * 0.7
        X[:2] = 0
        model.set_params(n_clusters=14 - seed // 4, metric="cosine", random_state=seed).fit(form(X))
        assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
        if not isinstance(model, MiniBatchKMeans):
            assert model.inertia_ == pytest.approx(np.count_nonzero(~X.any(axis=1)))
