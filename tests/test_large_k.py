"""Fits with many clusters, quick fits, and what an index builder does with the centres."""

import tracemalloc

import numpy as np
import pytest
import reference
from instruction_sets import using
from numpy.testing import assert_allclose, assert_array_equal

import ckmeans
from ckmeans import BisectingKMeans, ConvergenceWarning, KMeans, thresholds
from ckmeans._kernels.runtime import cpu

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(thresholds, "SCALABLE_K", 150)
    monkeypatch.setattr(thresholds, "SCALABLE_PAIRS", 0)


def rows(n, d, seed=0):
    """Rows near a curved surface of four dimensions."""
    rng = np.random.default_rng(seed)
    return np.sin(rng.normal(size=(n, 4)) @ rng.normal(size=(4, d))) + rng.normal(0, 0.05, (n, d))


def assert_exact(model, X, weights=None):
    errors = model.transform(X)
    assert_allclose(errors[np.arange(len(X)), model.labels_], errors.min(axis=1), rtol=1e-6)
    assert_array_equal(model.predict(X), model.labels_)
    assert model.inertia_ == pytest.approx(-model.score(X, sample_weight=weights))
    assert model.cluster_sizes_.min() > 0


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize(
    ("d", "k", "options"),
    [
        (2, 200, {}),
        (2, 600, {"max_memory": 0}),
        (7, 200, {"metric": "cosine"}),
        (2, 200, {"metric": "haversine"}),
        (48, 800, {}),
        (48, 160, {"max_memory": 100_000}),
        (12, 160, {"init": "random", "n_init": 2}),
    ],
)
def test_labels_are_exact_and_the_same_on_any_threads(d, k, options, quick):
    X = rows(25_000 if d == 48 else 8000, d).astype(np.float32)
    weights = np.random.default_rng(1).integers(4, size=len(X))
    one, two = (
        KMeans(k, quick=quick, n_threads=threads, random_state=0, **options).fit(X, None, weights)
        for threads in (1, 2)
    )
    assert_exact(one, X, weights)
    assert_array_equal(one.cluster_centers_, two.cluster_centers_)
    assert one.converged_


def test_instruction_sets_agree(isa):
    X = rows(6000, 20)
    model = KMeans(200, random_state=0).fit(X)
    with using(cpu.supported()[0]):
        assert_array_equal(KMeans(200, random_state=0).fit(X).labels_, model.labels_)


@pytest.mark.parametrize("d", [3, 40])
def test_the_search_is_as_good_as_the_textbook_loop_and_quick_is_close(d):
    X = rows(20_000, d)

    def mean_sse(**options):  # One seed's varies by about 0.3%.
        return np.mean([KMeans(250, random_state=s, **options).fit(X).inertia_ for s in range(4)])

    textbook = mean_sse(refine=False)
    assert mean_sse() < 1.003 * textbook
    assert mean_sse(quick=True) < 1.1 * textbook


@pytest.mark.parametrize("n", [6000, 90_000])
def test_planted_groups_and_a_tiny_far_one_are_found(n):
    rng = np.random.default_rng(2)
    centers = 30 * rng.normal(size=(160, 10))
    centers[-1] *= 20
    X = centers[np.r_[np.arange(n) % 159, [159] * 3]] + rng.normal(size=(n + 3, 10))
    planted = KMeans(160, init=centers).fit(X).inertia_
    assert KMeans(160, random_state=0).fit(X).inertia_ < 1.001 * planted


@pytest.mark.parametrize(("k", "d", "far"), [(400, 32, 0), (400, 3, 0), (8, 8, 5), (128, 8, 100)])
def test_quick_finds_groups_and_rows_that_lie_well_apart(k, d, far):
    rng = np.random.default_rng(4)
    X = rng.random((70_000, d))
    if far:
        X[:far] += 100 * rng.normal(size=(far, d))
    else:
        X = 100 * rng.normal(size=(k, d))[(k * rng.random(len(X)) ** 2).astype(int)] + X
    full, quick = (KMeans(k, quick=q, random_state=0).fit(X).inertia_ for q in (False, True))
    assert quick < 1.2 * full


def test_quick_keeps_sizes_even_where_the_least_error_does_not():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(20_000, 12)) * rng.choice([0.05, 1], (20_000, 1))

    def imbalance(quick):
        sizes = KMeans(200, quick=quick, random_state=0).fit(X).cluster_sizes_
        return 200 * np.square(sizes / len(X)).sum()

    assert imbalance(True) < 2 < 10 < imbalance(False)


@pytest.mark.parametrize("quick", [False, True])
def test_no_tolerance_reaches_a_fixed_point(quick):
    X = rows(6000, 9)
    model = KMeans(200, tol=0, quick=quick, random_state=0).fit(X)
    means = reference.means(X, model.labels_, model.cluster_centers_, None)
    assert_allclose(model.cluster_centers_, means, atol=1e-12)


def test_only_the_default_warns_about_iterations():
    X = rows(5000, 9)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert_exact(KMeans(200, max_iter=2, random_state=0).fit(X), X)
    assert_exact(KMeans(200, max_iter=2, quick=True, random_state=0).fit(X), X)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize(
    ("n", "d", "k"), [(5, 2, 5), (40, 1, 3), (300, 3, 1), (30_000, 5, 6), (130, 6, 130)]
)
def test_quick_takes_any_shape(n, d, k, metric):
    X = rows(n, d + (metric == "cosine"))
    assert_exact(KMeans(k, metric=metric, quick=True, random_state=0).fit(X), X)


def test_quick_finds_a_few_uneven_groups():
    X = (
        np.random.default_rng(0).normal(size=(5200, 4))
        + 50 * np.eye(4)[np.r_[[0] * 5000, [1, 2] * 100]]
    )
    assert sorted(KMeans(3, quick=True, random_state=0).fit(X).cluster_sizes_) == [100, 100, 5000]


@pytest.mark.parametrize("quick", [False, True])
def test_fewer_distinct_rows_than_clusters(quick):
    X = rows(100, 12)[np.arange(3000) % 100]
    with pytest.warns(ConvergenceWarning, match="only 100 of 200"):
        assert KMeans(200, quick=quick, random_state=0).fit(X).inertia_ < 1e-20


@pytest.mark.parametrize("quick", [False, True])
def test_fixed_centres_stay(quick):
    X = rows(6000, 9)
    model = KMeans(200, quick=quick, fixed_centers=X[:20], random_state=0).fit(X)
    assert_array_equal(model.cluster_centers_[:20], X[:20])
    assert_exact(model, X)


def test_quick_from_given_centres_keeps_their_numbers():
    X = rows(12_000, 9)
    old = KMeans(200, random_state=0).fit(X[:8000])
    new = KMeans(200, init=old.cluster_centers_, quick=True).fit(X)
    assert np.mean(new.labels_ == old.predict(X)) > 0.8
    assert new.inertia_ < -old.score(X)


@pytest.mark.parametrize("quick", [False, True])
def test_sparse_rows_memory_maps_and_dask(quick, tmp_path):
    X = rows(9000, 16).astype(np.float32)
    plain = KMeans(160, quick=quick, random_state=0).fit(X)
    np.save(tmp_path / "x.npy", X)
    mapped = KMeans(160, quick=quick, random_state=0).fit(np.load(tmp_path / "x.npy", "r"))
    assert_array_equal(mapped.labels_, plain.labels_)
    for other in (
        pytest.importorskip("scipy.sparse").csr_array(X),
        pytest.importorskip("dask.array").from_array(X, (2000, 16)),
    ):
        model = KMeans(160, quick=quick, random_state=0).fit(other)
        assert_array_equal(model.labels_, model.predict(X))
        assert model.inertia_ < 1.06 * plain.inertia_


@pytest.mark.parametrize("refine", ["auto", False])
def test_memory_is_not_quadratic_in_k(refine):
    X = np.random.default_rng(0).random((60_000, 2))
    tracemalloc.start()
    KMeans(20_000, refine=refine, max_memory=1e6, random_state=0).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6


def test_quick_is_checked():
    with pytest.raises(ValueError, match="quick must be True or False"):
        KMeans(2, quick="yes").fit(rows(9, 2))
    with pytest.raises(ValueError, match="opposite"):
        KMeans(2, quick=True, refine="thorough").fit(rows(9, 2))


def test_progress_shows_the_share_done(capsys, monkeypatch):
    monkeypatch.setattr(ckmeans.progress, "_SECONDS_BETWEEN_LINES", -1)
    KMeans(200, verbose=1, random_state=0).fit(rows(5000, 9))
    assert "searching, stage 2 of about 3: 50%" in capsys.readouterr().err
    KMeans(20, verbose=1, refine=False, random_state=0).fit(rows(5000, 9))
    lines = [line for line in capsys.readouterr().err.splitlines() if "start 1 of 1:" in line]
    shares = [int(line.split()[-1].rstrip("%")) for line in lines]
    assert shares == sorted(shares) and shares[0] < 10 and shares[-1] > 80


@pytest.mark.parametrize(
    "metric", ["euclidean", "cosine", "manhattan", "haversine", lambda a, b: abs(a - b).max()]
)
@pytest.mark.parametrize("n", [1, 7, 300])
def test_nearest_agrees_with_transform_and_assign(metric, n):
    d, k = (2 if metric == "haversine" else 40), (20 if callable(metric) else 600)
    X, model = rows(n, d, 1), KMeans.from_centers(rows(k, d), metric=metric)
    labels, errors = model.nearest(X, 5)
    assert_array_equal(labels, np.argsort(model.transform(X), axis=1, kind="stable")[:, :5])
    assert_array_equal(labels[:, 0], model.predict(X))
    assert_allclose(errors[:, 0], model.assign(X)[1], rtol=1e-12)
    power = 1 if metric in ("cosine", "manhattan") else 2
    assert_allclose(errors, np.sort(model.transform(X))[:, :5] ** power, rtol=1e-9)


def test_nearest_of_zero_sparse_and_dask_rows():
    sparse = pytest.importorskip("scipy.sparse")
    model = KMeans.from_centers(rows(600, 40), metric="cosine")
    assert_array_equal(model.nearest(np.zeros((1, 40)), 3), [[[0, 1, 2]], [[1, 1, 1]]])
    X = rows(50, 40, 1)
    lazy = model.nearest(pytest.importorskip("dask.array").from_array(X, (20, 40)), 3)
    assert_array_equal(lazy, model.nearest(X, 3))
    texts = sparse.random(400, 3000, 0.001, "csr", random_state=0)
    model = KMeans(20, metric="cosine", random_state=0).fit(texts[:100])
    labels = model.nearest(texts, 4)[0]
    assert_array_equal(labels[:, 0], model.predict(texts))
    assert (np.diff(np.sort(labels)) > 0).all()


def test_nearest_names_bad_input():
    model = KMeans.from_centers(rows(600, 40))
    with pytest.raises(ValueError, match="only 600 centres"):
        model.nearest(rows(3, 40), 601)
    for n in 3, 500:
        X = rows(n, 40)
        X[2, 1] = np.nan
        with pytest.raises(ValueError, match="NaN at row 2, column 1"):
            model.nearest(X, 2)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_few_rows_see_centres_changed_in_place(metric):
    X, model = rows(2, 40, 1), KMeans.from_centers(np.float32(rows(600, 40)), metric=metric)
    model.predict(X)
    model.cluster_centers_[[77, 99, 300]] = X[[0, 1, 0]]
    assert model.predict(X).tolist() == [77, 99]
    model.cluster_centers_[400, 3] = np.inf
    with pytest.raises(ValueError, match="row 400, column 3"):
        model.predict(X)


def test_from_centers_copies_saves_and_goes_on(tmp_path):
    X, centers = rows(500, 3), np.float32(rows(6, 3, 1))
    model, expected = KMeans.from_centers(centers), reference.nearest(X, centers)
    centers[:] = 0
    model.save(tmp_path / "m.npz")
    loaded = ckmeans.load(tmp_path / "m.npz")
    assert loaded.cluster_centers_.dtype == np.float32
    assert_array_equal(loaded.predict(X), expected)
    assert_array_equal(model.fit(X).labels_, KMeans(6, init=loaded.init).fit(X).labels_)


@pytest.mark.parametrize(
    ("centers", "metric", "message"),
    [
        ([1, 2], "euclidean", "1-D"),
        ([[1, np.nan]], "euclidean", "NaN"),
        ([[0, 0]], "cosine", "direction"),
        ([[1, 2, 3]], "haversine", "2 columns"),
        ([[100, 2]], "haversine", "latitude"),
    ],
)
def test_from_centers_names_bad_centres(centers, metric, message):
    with pytest.raises(ValueError, match=message):
        KMeans.from_centers(centers, metric=metric)


def test_to_sklearn():
    theirs = pytest.importorskip("sklearn.cluster").KMeans
    frame = pytest.importorskip("pandas").DataFrame(rows(400, 3), columns=list("abc"))
    ours = KMeans(5, random_state=0).fit(frame)
    model = ours.to_sklearn()
    assert type(model) is theirs and model.n_clusters == len(model.get_feature_names_out()) == 5
    assert_array_equal(model.predict(frame), ours.labels_)
    assert model.score(frame) == pytest.approx(-model.inertia_)
    with pytest.raises(ValueError, match="Euclidean"):
        KMeans(2, metric="cosine").fit(frame).to_sklearn()
    with pytest.warns(UserWarning, match="nearest centre"):
        BisectingKMeans(3).fit(frame).to_sklearn()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e200])
def test_one_row_is_labelled_or_refused_as_many_are(metric, bad):
    centers = np.random.default_rng(0).normal(size=(600, 40))
    model, row = KMeans.from_centers(centers, metric=metric), centers[[77]] * 1.01
    assert model.predict(row).tolist() == [77]
    assert model.predict(0 * row) == model.predict(np.zeros((500, 40)))[0]
    with pytest.raises(ValueError, match="row 0, column 3"):
        model.predict(np.where(np.arange(40) == 3, bad, row))
    model.cluster_centers_[5, 0] = np.nan
    with pytest.raises(ValueError, match="row 5"):
        model.predict(row)
