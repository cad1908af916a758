"""Faults reported against other libraries: input handling."""

import mmap

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import (
    SITES,
    assert_nearest,
    assert_recovers,
    assert_same_partition,
    both_estimators,
    careful,
    cost,
    group_means,
    linux_only,
    make_groups,
)

import ckmeans as lib


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "negative_strides": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "byte_swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "read_only": read_only,
    "unaligned": unaligned,
}


@both_estimators
@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_layout(name, layout):
    X, group = make_groups()
    view = LAYOUTS[layout](X)
    model = careful(name, 4).fit(view)
    assert_recovers(model, X, group)
    assert_nearest(X, model.cluster_centers_, model.predict(view))


@both_estimators
@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float16"])
def test_other_number_types(name, dtype):
    """Sums and squares of these values overflow the narrow types."""
    X, group = make_groups(SITES * 6 + 20, spread=2.0, size=500, dtype=dtype)
    assert_recovers(careful(name, 4).fit(X), X, group, atol=1e-2)


@both_estimators
@pytest.mark.parametrize(
    "fit_type, query_type",
    [("float32", "float64"), ("float64", "float32"), ("float32", "int64")],
)
def test_predict_with_another_number_type(name, fit_type, query_type):
    X, _ = make_groups(dtype=fit_type)
    model = careful(name, 4).fit(X)
    queries = X.astype(query_type)
    assert_nearest(queries, model.cluster_centers_, model.predict(queries))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_arguments_are_left_untouched(dtype):
    X, _ = make_groups(dtype=dtype)
    weight = np.linspace(0.1, 3, len(X), dtype=dtype)
    init = (SITES + 1).astype(dtype)
    before = [array.copy() for array in (X, weight, init)]
    for model in (
        lib.KMeans(n_clusters=4, init=init, n_init=1),
        lib.BisectingKMeans(n_clusters=4, random_state=0),
    ):
        model.fit(X, sample_weight=weight)
        model.predict(X)
        model.transform(X)
        model.score(X, sample_weight=weight)
        for array, original in zip((X, weight, init), before, strict=True):
            assert_array_equal(array, original)


@both_estimators
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_non_finite_data_is_refused(name, bad):
    X, _ = make_groups()
    model = careful(name, 4).fit(X)
    X[-1, -1] = bad
    for method in (model.predict, model.transform, model.score, model.fit):
        with pytest.raises(ValueError):
            method(X)


@both_estimators
def test_impossible_shapes_are_refused(name):
    X, _ = make_groups()
    with pytest.raises(ValueError):
        careful(name, 4).fit(X[:3])
    model = careful(name, 4).fit(X)
    with pytest.raises(ValueError):
        model.predict(X[:, :1])


@pytest.mark.parametrize("form", ["plain", "int64_indices", "repeated_entries"])
def test_sparse_input(form):
    sparse = pytest.importorskip("scipy.sparse")
    X, group = make_groups()
    X[np.abs(X) < 0.5] = 0
    S = sparse.csr_array(X)
    if form == "int64_indices":
        S.indices, S.indptr = S.indices.astype(np.int64), S.indptr.astype(np.int64)
    elif form == "repeated_entries":  # SciPy defines repeated entries as their sum.
        parts = np.repeat(S.data / 2, 2), np.repeat(S.indices, 2), S.indptr * 2
        S = sparse.csr_array(parts, shape=X.shape)
    assert_array_equal(S.toarray(), X)
    model = lib.KMeans(n_clusters=4, init=SITES + 1, n_init=1, tol=0).fit(S)
    assert_recovers(model, X, group)


def test_sparse_shape_beyond_32_bits():
    """Rows times columns exceeds 2**32, though few entries are stored."""
    sparse = pytest.importorskip("scipy.sparse")
    n = 70_000
    group = np.arange(n) % 2
    values = np.random.default_rng(7).uniform(9, 11, size=n)
    columns = (group * (n - 1)).astype(np.int32)
    S = sparse.csr_array((values, columns, np.arange(n + 1, dtype=np.int32)), (n, n))
    model = lib.KMeans(n_clusters=2, init=S[:2].toarray(), n_init=1, tol=0).fit(S)
    assert_same_partition(model.labels_, group)
    X = values[:, None]
    assert model.inertia_ == pytest.approx(cost(X, group_means(X, group), group), 1e-6)


@linux_only
def test_row_offsets_beyond_32_bits():
    """The last rows lie over 2**31 elements in; few pages are ever touched."""
    X, group = make_groups(size=20, dtype=np.float32)
    row_bytes = 2**27
    try:
        memory = mmap.mmap(-1, len(X) * row_bytes)
    except (OSError, OverflowError):
        pytest.skip("cannot reserve 10 GiB of address space")
    view = np.ndarray(X.shape, X.dtype, buffer=memory, strides=(row_bytes, 4))
    view[:] = X
    assert_recovers(careful("KMeans", 4).fit(view), X, group)
