"""Fits over Dask partitions match local ones."""

import gc
import os

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

import ckmeans
from ckmeans import KMeans

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("dask.distributed")

X = reference.blobs(3000, 2, 12, spread=0.08)[0] * 50
WEIGHTS = np.random.default_rng(0).integers(0, 5, len(X)) * np.linspace(0, 1e6, len(X))
WEIGHTS[:700] = 0
CHUNKINGS = {
    "uneven": lambda X: da.from_array(X, chunks=((1, 699, 2000, 300), 1)),
    "empty": lambda X: da.from_array(X, chunks=((0, 700, 0, 2300, 0), -1)),
    "unknown": lambda X: (rows := da.from_array(X, chunks=(700, -1)))[rows[:, 0] < np.inf],
    "frame": lambda X: dd.from_pandas(pd.DataFrame(X, columns=["a", "b"]), npartitions=5),
}


@pytest.fixture(autouse=True)
def _local_scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("chunking", CHUNKINGS)
@pytest.mark.parametrize(
    ("metric", "weights"),
    [("euclidean", None), ("euclidean", WEIGHTS), ("cosine", WEIGHTS), ("haversine", None)],
)
def test_one_start_matches_the_local_fit(chunking, metric, weights):
    options = {"init": X[:7], "metric": metric, "tol": 1e-3}
    local = KMeans(7, **options).fit(X, sample_weight=weights)
    rows = CHUNKINGS[chunking](X)
    model = KMeans(7, **options).fit(rows, sample_weight=weights)
    assert isinstance(model.labels_, da.Array)
    assert_array_equal(model.labels_.compute(), local.labels_)
    assert (model.n_iter_, model.converged_) == (local.n_iter_, True)
    for name in ("cluster_centers_", "cluster_sse_", "cluster_sizes_", "cluster_weights_"):
        assert_allclose(getattr(model, name), getattr(local, name), rtol=1e-9)
    assert_allclose(model.transform(rows).compute(), local.transform(X), rtol=1e-6, atol=1e-12)
    assert model.score(rows, sample_weight=weights) == pytest.approx(-local.inertia_)
    labels, errors = dask.compute(*model.assign(rows))
    assert_array_equal(labels, local.labels_)
    assert_allclose(errors, local.assign(X)[1], rtol=1e-6, atol=1e-12)


def test_weights_from_a_column_of_the_frame():
    frame = dd.from_pandas(pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "w": WEIGHTS}), npartitions=4)
    model = KMeans(3, init=X[:3]).fit(frame[["a", "b"]], sample_weight=frame["w"])
    assert model.inertia_ == pytest.approx(KMeans(3, init=X[:3]).fit(X, None, WEIGHTS).inertia_)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a"]])


def test_empty_clusters_and_far_offsets_match_the_local_fit():
    rows, init = X + 1e12, np.array([[0, 0], [0, 0], [900, 0], [20, 20]]) + 1e12
    model = KMeans(4, init=init, tol=0).fit(da.from_array(rows, chunks=(800, -1)))
    assert_array_equal(model.labels_.compute(), KMeans(4, init=init, tol=0).fit(rows).labels_)


@pytest.mark.parametrize("init", ["k-means++", "random", "box"])
def test_seeding_finds_every_group_even_a_tiny_far_one(init):
    rows = reference.blobs(60_000, 3, 9, spread=0.005)[0].astype(np.float32)
    rows[-2:] += 500
    model = KMeans(10, init=init, random_state=0).fit(da.from_array(rows, chunks=(17_000, -1)))
    assert model.cluster_centers_.dtype == np.float32
    assert model.cluster_sizes_.min() == 2
    assert model.inertia_ == pytest.approx(KMeans(10, random_state=0).fit(rows).inertia_, rel=1e-3)


def test_given_centres_are_refined_on_request():
    rows, start = da.from_array(X, chunks=(1000, -1)), X[X[:, 0].argsort()[:12]]
    plain, refined = (KMeans(12, init=start, refine=r).fit(rows) for r in (False, True))
    assert refined.inertia_ < plain.inertia_


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (KMeans(2, metric="manhattan"), "manhattan"),
        (KMeans(2, metric=lambda a, b: 1.0), "custom metric"),
        (KMeans(2, refine="thorough"), "thorough"),
        (KMeans(2, init=lambda X, k, random_state: X[:k]), "function as init"),
        (KMeans(3001), "too few rows"),
        (ckmeans.BisectingKMeans(2), "BisectingKMeans"),
        (ckmeans.MiniBatchKMeans(2), "MiniBatchKMeans"),
    ],
)
def test_what_cannot_work_is_refused_by_name(model, named):
    with pytest.raises(ValueError, match=named):
        model.fit(da.from_array(X, chunks=(1000, -1)))


def test_a_bad_value_is_placed_in_its_partition():
    rows = X.copy()
    rows[2005, 1] = np.nan
    with pytest.raises(ValueError, match=r"partition 2: .*NaN at row 5, column 1"):
        KMeans(2).fit(da.from_array(rows, chunks=(1000, -1)))


def test_losing_a_worker_changes_nothing(tmp_path):
    def die_once(block, block_id=None):
        if block_id[0] == 2:
            with open(tmp_path / "visits", "a") as visits:
                visits.write("x")
            if (tmp_path / "visits").stat().st_size == 4:
                os._exit(1)
        return block

    rows = da.from_array(X, chunks=(500, -1))
    expected = KMeans(7, init=X[:7]).fit(rows)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", silence_logs=50, **options) as cluster,
        distributed.Client(cluster),
    ):
        model = KMeans(7, init=X[:7]).fit(rows.map_blocks(die_once, meta=X[:0]))
    assert (tmp_path / "visits").stat().st_size > 4
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert model.inertia_ == expected.inertia_


@pytest.mark.parametrize("metric", ["cosine", "haversine"])
def test_default_seeding_on_the_sphere(metric):
    model = KMeans(4, metric=metric, random_state=0).fit(da.from_array(X, chunks=(1000, -1)))
    assert model.inertia_ < 1.05 * KMeans(4, metric=metric, random_state=0).fit(X).inertia_


def test_sparse_chunks_with_a_constant_column():
    rows, sparse = np.column_stack([X, np.ones(len(X))]), pytest.importorskip("scipy.sparse")
    chunks = da.from_array(rows, chunks=(1000, -1)).map_blocks(sparse.csr_matrix)
    model, local = KMeans(5, init=rows[:5]).fit(chunks), KMeans(5, init=rows[:5]).fit(rows)
    assert_allclose(model.cluster_centers_, local.cluster_centers_)


TABLE = pd.DataFrame({"key": np.arange(len(X)) * 7 % 90, "a": X[:, 0], "b": X[:, 1], "w": WEIGHTS})
KEYS = pd.DataFrame({"key": np.arange(90), "other": 1})
SHUFFLES = {
    "shuffle": lambda frame: frame.shuffle("key"),
    "merge": lambda frame: frame.merge(dd.from_pandas(KEYS, npartitions=4), on="key"),
    "tasks": lambda frame: frame.shuffle("key", shuffle_method="tasks"),
    "broadcast": lambda frame: frame.merge(dd.from_pandas(KEYS, 2), on="key", broadcast=True),
    "set_index": lambda frame: frame.set_index("key"),
    "sort_values": lambda frame: frame.sort_values("key").query("a < 1e9"),
}


@pytest.fixture
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(
            host="127.0.0.1", protocol="tcp", processes=False, silence_logs=50, **options
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def shuffled(how="shuffle"):
    return SHUFFLES[how](dd.from_pandas(TABLE, npartitions=6))


def check_weighted_fit(rows, weights):
    options = {"init": X[:3], "tol": 0}
    local = KMeans(3, **options).fit(X, sample_weight=WEIGHTS)
    model = KMeans(3, **options).fit(rows, sample_weight=weights)
    assert_allclose(model.cluster_centers_, local.cluster_centers_)
    assert model.n_iter_ == local.n_iter_
    assert local.score(rows, sample_weight=weights) == pytest.approx(-local.inertia_)
    return model


@pytest.mark.parametrize("how", SHUFFLES)
def test_weights_stay_with_shuffled_rows(how):
    frame = shuffled(how)
    assert not hasattr(check_weighted_fit(frame[["a", "b"]], 1.0 * frame.w), "labels_")


def test_weights_stay_with_rows_that_workers_exchange(client):
    frame = shuffled("merge")
    assert not hasattr(check_weighted_fit(frame[["a", "b"]], frame.w), "labels_")
    rechunked = da.from_array(X, chunks=(-1, 1)).rechunk((500, 2), method="p2p")
    assert KMeans(3, init=X[:3]).fit(rechunked).labels_.compute().shape == (len(X),)


def test_slices_of_one_shuffled_array_stay_together():
    array = shuffled()[["a", "b", "w"]].to_dask_array(lengths=True)
    check_weighted_fit(array[:, :2], array[:, 2])


def test_weights_in_another_order_than_the_rows_are_refused():
    frame, plain = shuffled(), dd.from_pandas(TABLE, npartitions=6)
    for rows, weights in [
        (frame[["a", "b"]], WEIGHTS),
        (frame[["a", "b"]], plain.w),
        (frame[["a", "b"]], plain.shuffle("a").w),
        (plain[["a", "b"]], frame.w),
        (frame[["a", "b"]].to_dask_array(), frame.w.to_dask_array()),
    ]:
        with pytest.raises(ValueError, match=r"cannot be matched.*persist"):
            KMeans(3).fit(rows, sample_weight=weights)


def test_labels_of_shuffled_rows_are_refused_with_calls_that_work(tmp_path):
    frame, columns = shuffled(), ["a", "b"]
    model = KMeans(3, random_state=0).fit(frame[columns])
    for method in (lambda _: model.labels_, model.predict, model.assign, model.transform):
        with pytest.raises(ValueError, match=r"map_partitions.*persist"):
            method(frame[columns])
    labelled = frame.map_partitions(lambda part: part.assign(label=model.predict(part[columns])))
    table = labelled.compute()
    assert_array_equal(table.label, model.predict(table[columns]))
    model.save(tmp_path / "model.npz")
    assert ckmeans.load(tmp_path / "model.npz").inertia_ == model.inertia_
    rows = frame.persist()[columns]
    assert_array_equal(model.fit(rows).labels_.compute(), model.predict(rows.compute()))


@pytest.mark.filterwarnings("error")
def test_large_weights_and_centres_stay_out_of_the_graphs(client):
    rng = da.random.default_rng(0)
    tall, weights = rng.random((1_500_000, 1), chunks=(400_000, 1)), np.linspace(0, 1, 1_500_000)
    center = KMeans(1, init=[[0.0]]).fit(tall, sample_weight=weights).cluster_centers_[0, 0]
    assert center == pytest.approx(np.average(tall.compute()[:, 0], weights=weights))
    wide = rng.random((6, 500_000), chunks=(3, -1))
    model = KMeans(3, init=wide[:3].compute()).fit(wide)
    assert model.score(wide) == pytest.approx(-model.inertia_)
    labels = model.predict(wide)
    gc.collect()  # The lazy array alone must keep the centres on the workers.
    assert_array_equal(model.predict(wide.compute()), labels.compute())


@pytest.mark.parametrize("chunks", [None, 700])
def test_xarray_in_memory_or_in_chunks(chunks):
    rows = pytest.importorskip("xarray").DataArray(X)
    model = KMeans(3, init=X[:3]).fit(rows.chunk(chunks) if chunks else rows)
    assert isinstance(model.labels_, da.Array if chunks else np.ndarray)
    assert_array_equal(model.labels_, KMeans(3, init=X[:3]).fit(X).labels_)
