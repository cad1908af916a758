"""What the one converter accepts, and what it says about the rest."""

import gc
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import unaligned
from scipy import sparse

import ckmeans
from ckmeans import BisectingKMeans, KMeans, MiniBatchKMeans

X = (reference.blobs(300, 3, 4, spread=0.02)[0] * 100).round()
every_estimator = pytest.mark.parametrize("kind", [KMeans, BisectingKMeans, MiniBatchKMeans])


def repeated_entries(X):
    rows, columns = np.nonzero(X)
    halves = np.tile(X[rows, columns] / 2, 2)
    return sparse.coo_array((halves, (np.tile(rows, 2), np.tile(columns, 2))), X.shape)


FORMS = {
    "list": np.ndarray.tolist,
    "objects": lambda X: X.astype(object),
    "frame": pd.DataFrame,
    "nullable_frame": lambda X: pd.DataFrame(X).astype("Int64"),
    "polars": lambda X: pytest.importorskip("polars").DataFrame(X),
    "big_endian_int": lambda X: X.astype(">i2"),
    "masked": np.ma.masked_invalid,
    "csc": sparse.csc_matrix,
    "lil": sparse.lil_array,
    "repeated_entries": repeated_entries,
}


@every_estimator
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model(kind, form):
    expected, rows = kind(4, random_state=0).fit(X), FORMS[form](X)
    model = kind(4, random_state=0).fit(rows)
    assert_allclose(model.cluster_centers_, expected.cluster_centers_)
    assert_array_equal(model.predict(rows), expected.labels_)
    assert_allclose(model.transform(rows), expected.transform(X))


@every_estimator
@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 6, 17, 70])
@pytest.mark.parametrize("layout", [np.asfortranarray, unaligned, lambda X: X.astype(">f8")])
def test_the_layout_changes_no_bit(kind, d, layout):
    """A Dask worker gets its rows at any alignment."""
    rows = np.random.default_rng(d).lognormal(size=(3001, d))
    model, expected = kind(7, random_state=0).fit(layout(rows)), kind(7, random_state=0).fit(rows)
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert model.inertia_ == expected.inertia_


@every_estimator
@pytest.mark.parametrize("dtype", ["f2", "u1", ">f4", "f8"])
def test_memory_maps_give_the_result_of_arrays(kind, dtype, tmp_path):
    rows = (reference.blobs(2000, 70, 5)[0].clip(0, 1) * 255).astype(dtype)
    np.save(tmp_path / "rows.npy", rows)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    model, expected = kind(5, random_state=0).fit(mapped), kind(5, random_state=0).fit(rows)
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert_array_equal(model.assign(mapped), expected.assign(rows))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (X[:, 0], r"1-D.*one row or one column"),
        (X[None], "2-D"),
        (X[:0], "0 sample"),
        (X[:3], "n_samples=3 should be >= n_clusters=4"),
        (X + 0j, "Complex"),
        ([[1, 2], [3]], "differ in length"),
        ([[1, 2], [3, "x"]], "'x' at row 1, column 1"),
        (pd.DataFrame({"a": [1, 2], "b": ["3", "n/a"]}), "'n/a' at row 1, column 'b'"),
        (pd.DataFrame({"a": [1, 2], "b": [3, None]}), "NaN at row 1, column 'b'"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 3), "NaN at row 1, column 0"),
        (np.zeros((5, 2), "datetime64[s]"), "real numbers"),
        (X * 1e150, "too large to square"),
        (X * 1e-150, "too little to square"),
    ],
)
def test_unusable_rows_are_explained(rows, message):
    with pytest.raises(ValueError, match=message):
        KMeans(4).fit(rows)


@every_estimator
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize(
    ("n", "d", "k", "metric", "form"),
    [
        (8, 2, 1, "euclidean", np.asarray),
        (31_000, 2, 3, "euclidean", np.asarray),
        (400, 20, 20, "euclidean", np.float32),
        (400, 300, 1, "euclidean", np.float16),
        (400, 5, 3, "euclidean", sparse.csr_array),
        (400, 5, 3, "cosine", np.asarray),
        (400, 2, 3, "haversine", np.asarray),
    ],
)
def test_a_value_that_is_not_finite_is_placed(kind, value, word, n, d, k, metric, form):
    rows = np.random.default_rng(0).integers(1, 9, (n, d)).astype(float)
    model = kind(k, metric=metric, random_state=0).fit(form(rows))
    rows[n - 2, 1] = value
    for method in (model.predict, model.assign, model.transform, model.score, model.fit):
        with pytest.raises(ValueError, match=f"{word} at row {n - 2}, column 1"):
            method(form(rows))


def test_a_tree_does_not_hide_nan_from_predict():
    rows = np.random.default_rng(0).random((25_000, 2))
    model = KMeans(500, init=rows[:500], tol=1).fit(rows)
    rows[7] = np.nan
    with pytest.raises(ValueError, match="NaN at row 7"):
        model.predict(rows)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.where(np.arange(300) == 17, -1, 1), "-1.0 at row 17"),
        (np.ones(299), r"shape \(299,\), but X has 300 rows"),
        (np.zeros(300), "every sample weight is zero"),
    ],
)
def test_unusable_weights_are_explained(weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(4).fit(X, sample_weight=weights)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("n_clusters", 0), ("n_clusters", 2.5), ("init", "first"), ("init", X[:3])],
        *[("init", np.full((8, 3), np.nan)), ("n_init", 0), ("max_iter", 0), ("tol", -1)],
        *[("metric", "l7"), ("refine", "yes"), ("algorithm", "full"), ("n_threads", 0)],
        *[("max_memory", "1G"), ("random_state", "seed")],
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        KMeans(**{name: value}).fit(X)


@pytest.mark.parametrize("d", [30, 3000])
def test_the_order_of_a_rows_entries_does_not_matter(isa, d):
    tidy = sparse.csr_array(sparse.random(3000, d, density=8 / d, random_state=0))
    rows = np.repeat(np.arange(3000), np.diff(tidy.indptr))
    order = np.lexsort((np.random.default_rng(0).random(tidy.nnz), rows))
    shuffled = sparse.csr_array((tidy.data[order], tidy.indices[order], tidy.indptr), tidy.shape)
    start = np.array([tidy[part::12].mean(axis=0) for part in range(12)])
    fits = [KMeans(12, init=start).fit(X) for X in (shuffled, tidy.toarray())]
    np.testing.assert_array_equal(fits[0].labels_, fits[1].labels_)
    np.testing.assert_allclose(fits[0].transform(shuffled), fits[1].transform(tidy.toarray()))
    np.testing.assert_array_equal(shuffled.indices, tidy.indices[order])


@pytest.mark.parametrize(
    ("part", "value"), [("indices", -1), ("indices", 6), ("indptr", 99), ("indptr", -1)]
)
def test_corrupt_sparse_indices_are_refused(part, value):
    matrix = sparse.csr_array(np.eye(6))
    getattr(matrix, part)[2] = value
    with pytest.raises(ValueError, match="ind"):
        KMeans(2).fit(matrix)


def test_a_sparse_matrix_is_not_tidied_in_place():
    parts = np.array([100, 100, 3], np.int8), np.array([1, 1, 0]), np.array([0, 3, 3])
    matrix = sparse.csr_array(parts, shape=(2, 2))
    assert KMeans(2).fit(matrix).cluster_centers_.max() == 200
    assert matrix.indices.tolist() == [1, 1, 0]


@every_estimator
def test_the_input_is_not_kept(kind):
    rows = np.random.default_rng(0).random((5000, 2))
    alive = weakref.ref(rows)
    gc.disable()
    try:
        model = kind(30, random_state=0).fit(rows)
        del rows
        assert alive() is None
    finally:
        gc.enable()
    assert len(model.labels_) == 5000


def test_an_impossible_transform_says_its_size():
    model = KMeans(300, init=X).fit(X + np.arange(300)[:, None] / 1000)
    with pytest.raises(MemoryError, match=r"22,351.7 GiB"):
        model.transform(np.broadcast_to(X[0], (10**10, 3)))


def test_a_model_that_is_not_fitted_says_so():
    with pytest.raises(ckmeans.NotFittedError, match="call fit"):
        KMeans().predict(X)


def test_centres_set_by_hand():
    model = KMeans()
    model.cluster_centers_ = X[:3].copy()
    assert_array_equal(model.predict(X), reference.nearest(X, X[:3]))
    model.cluster_centers_[1, 2] = np.nan
    with pytest.raises(ValueError, match="cluster_centers_ contains NaN"):
        model.predict(X)


def test_a_float32_frame_with_flags_stays_float32():
    frame = pd.DataFrame(X.astype(np.float32)).assign(flag=X[:, 0] > 50)
    assert KMeans(2).fit(frame).cluster_centers_.dtype == np.float32


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2", "float8_e4m3fn", "int4"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("order", "CF")
def test_small_types_from_other_packages_are_read_in_place(isa, name, metric, order):
    dtype = getattr(pytest.importorskip("ml_dtypes"), name)
    rows = (reference.blobs(700, 40, 4)[0] * 12 - 6).astype(dtype, order=order)
    assert np.shares_memory(reference.points_of(rows).values, rows)
    model, plain = (
        KMeans(4, metric=metric, random_state=0).fit(X) for X in (rows, rows.astype(np.float64))
    )
    assert_array_equal(model.cluster_centers_, plain.cluster_centers_)
    assert_array_equal(model.predict(rows[::-1, :]), plain.labels_[::-1])


def test_a_small_float_that_is_not_a_number_is_named():
    rows = X.astype(pytest.importorskip("ml_dtypes").bfloat16)
    rows[7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 7, column 2"):
        KMeans(2).fit(rows)


@pytest.mark.parametrize("dtype", ["V2", [("a", "i1")], "m8[s]"])
def test_other_bytes_are_not_read_as_numbers(dtype):
    with pytest.raises(ValueError, match="must hold real numbers"):
        KMeans(2).fit(np.zeros((5, 2), dtype))


def test_a_frame_of_numbers_and_flags_is_not_read_through_objects():
    frame = pd.DataFrame(np.random.default_rng(0).random((50_000, 8)))
    frame[8] = frame[0] > 0.5
    model = KMeans.from_centers(np.eye(9)[-2:])
    tracemalloc.start()
    labels = model.predict(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(labels, frame[8])
    assert peak < 2 * 8 * frame.size  # An object for each value would take five times its size.
