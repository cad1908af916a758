import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, means, nearest
from scipy import sparse

import ckmeans
from ckmeans import BisectingKMeans, KMeans, choose_k

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("refine", [False, True, "thorough"])
@pytest.mark.parametrize(("n", "d", "k"), [(60, 1, 4), (300, 3, 7), (2500, 2, 90)])
def test_only_the_free_centres_are_means(n, d, k, refine):
    rng = np.random.default_rng(n)
    X, weights, fixed = rng.random((n, d)), rng.exponential(size=n), rng.random((k // 3, d))
    model = KMeans(k, fixed_centers=fixed, refine=refine, tol=0, random_state=0)
    centers = model.fit(X, sample_weight=weights).cluster_centers_
    assert_array_equal(centers[: len(fixed)], fixed)
    assert_array_equal(model.labels_, nearest(X, centers))
    assert_allclose(centers[len(fixed) :], means(X, model.labels_, centers, weights)[len(fixed) :])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("init", ["k-means++", "random", "box"])
@pytest.mark.parametrize(
    "metric", ["euclidean", "cosine", "manhattan", "haversine", lambda a, b: np.hypot(*(a - b))]
)
def test_fixed_centres_come_back_as_given(metric, init, dtype):
    X, fixed = (blobs(120, 2, 6)[0] * 80).astype(dtype), np.array([[10.1, 70.3], [50.7, 20.9]])
    model = KMeans(6, fixed_centers=fixed, metric=metric, init=init, n_init=1, random_state=0)
    assert_array_equal(model.fit(X).cluster_centers_[:2], fixed.astype(dtype))
    assert model.cluster_centers_.dtype == dtype
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("refine", [False, True])
def test_free_centres_go_to_the_groups_that_have_none(refine):
    X, groups = blobs(20_000, 5, 12, spread=0.005)
    true = means(X, groups, np.zeros((12, 5)))
    for seed in range(5):
        model = KMeans(12, fixed_centers=true[:7], refine=refine, random_state=seed).fit(X)
        assert model.inertia_ == pytest.approx(((X - true[groups]) ** 2).sum())


def test_refinement_frees_centres_that_crowd_a_fixed_one():
    X, groups = blobs(3000, 2, 9, spread=0.002)
    true = means(X, groups, np.zeros((9, 2)))
    model = KMeans(9, fixed_centers=true[:3], init=X[groups == 0][:6], refine=True, random_state=0)
    assert model.fit(X).inertia_ == pytest.approx(((X - true[groups]) ** 2).sum())


def test_a_fixed_centre_may_have_no_rows():
    X = blobs(500, 2, 3, spread=0.01)[0]
    model = KMeans(4, fixed_centers=[[50, 50]], random_state=0).fit(X)
    assert model.cluster_sizes_[0] == 0
    assert model.inertia_ == pytest.approx(KMeans(3, random_state=0).fit(X).inertia_)
    assert model.exemplars(X)[0] == -1


def test_every_centre_may_be_fixed_and_outnumber_the_rows():
    X, fixed = np.random.default_rng(0).random((2, 9, 3))
    model = KMeans(9, fixed_centers=fixed).fit(X[:4])
    assert_array_equal(model.labels_, nearest(X[:4], fixed))


def test_init_may_have_rows_for_the_fixed_centres_or_not():
    X = blobs(200, 2, 4)[0]
    starts = X[:4], X[1:4], lambda X, k, random_state: X[:k]
    first, *others = (KMeans(4, fixed_centers=[[0, 0]], init=init).fit(X) for init in starts)
    for other in others:
        assert_array_equal(other.cluster_centers_, first.cluster_centers_)


def test_sparse_rows_and_saving(tmp_path):
    X = sparse.random_array((200, 30), density=0.2, format="csr", rng=0)
    KMeans(5, fixed_centers=X[:2], metric="cosine", random_state=0).fit(X).save(tmp_path / "m")
    model = ckmeans.load(tmp_path / "m")
    assert_array_equal(model.cluster_centers_[:2], X[:2].toarray())
    assert_array_equal(model.fit(X).cluster_centers_[:2], X[:2].toarray())


@pytest.mark.parametrize("init", ["k-means++", "box", [[0.2, 0.2], [0.8, 0.8]]])
def test_dask_rows(init):
    array = pytest.importorskip("dask.array")
    X = blobs(900, 2, 3)[0]
    rows = array.from_array(X, chunks=(300, 2))
    model = KMeans(3, fixed_centers=[[0.1, 0.7]], init=init, tol=0, random_state=0).fit(rows)
    centers = model.cluster_centers_
    assert_array_equal(centers[0], [0.1, 0.7])
    assert_allclose(centers[1:], means(X, nearest(X, centers), centers)[1:])
    assert_array_equal(model.exemplars(rows), model.exemplars(X))


@pytest.mark.parametrize(
    ("fixed", "message"),
    [
        ([1, 2], "a row of 2 columns"),
        (np.ones((4, 2)), "more than n_clusters"),
        ([[0, np.nan]], "NaN"),
        ([[0, 1e200]], "too large"),
        (pd.DataFrame({"b": [1], "a": [2]}), "order"),
    ],
)
def test_bad_fixed_centres_are_refused(fixed, message):
    with pytest.raises(ValueError, match=message):
        KMeans(3, fixed_centers=fixed).fit(pd.DataFrame(blobs(20, 2, 3)[0], columns=["a", "b"]))


def test_choose_k_refuses_them():
    with pytest.raises(ValueError, match="fixed_centers"):
        choose_k(blobs(50, 2, 3)[0], fixed_centers=[[0, 0]])


@pytest.mark.parametrize("kind", [KMeans, BisectingKMeans])
def test_an_exemplar_is_the_first_nearest_of_its_own_rows(kind):
    X = np.random.default_rng(0).integers(0, 6, (400, 2))
    model = kind(7, random_state=0).fit(X)
    distances = np.where(model.labels_[:, None] == np.arange(7), model.transform(X), np.inf)
    assert_array_equal(model.exemplars(X), distances.argmin(axis=0))
