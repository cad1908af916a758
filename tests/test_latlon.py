"""Latitude and longitude, found by name."""

import importlib

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ckmeans
from ckmeans import BisectingKMeans, KMeans, MiniBatchKMeans
from ckmeans.metrics.latlon import find_lat_lon


@pytest.mark.parametrize(
    ("latitude", "longitude"),
    [
        ("lat", "lng"),
        ("LAT", "LONG"),
        ("Latitude", "lon"),
        ("decimalLatitude", "decimalLongitude"),
        ("pickup_latitude", "pickup_longitude"),
        ("INTPTLAT", "INTPTLONG"),
        ("geo.lat", "geo.lon"),
        ("latDeg", "lonDeg"),
        ("LAT_WGS84", "LON_WGS84"),
        ("Latitude (°N)", "Longitude (°E)"),
        ("lattitude", "longtitude"),
        ("Breitengrad", "Längengrad"),
    ],
)
def test_usual_names(latitude, longitude):
    assert find_lat_lon([longitude, latitude]) == (1, 0)
    assert find_lat_lon(["flat", latitude, "gallons", "how_long", longitude, 7]) == (1, 4)


def test_a_plain_pair_stands_out():
    assert find_lat_lon(["lat_error", "lon_error", "lon", "lat"]) == (3, 2)


@pytest.mark.parametrize(
    "names",
    [
        ["x", "y"],
        ["late", "longest"],
        ["latlon", "size"],
        ["lat", "size", "age"],
        ["start_lat", "start_lng", "end_lat", "end_lng"],
        ["start_lat", "end_lng", "fare"],
    ],
)
def test_no_clear_pair(names):
    assert find_lat_lon(names) is None


# Far north, and within 90 degrees east, so that swapped columns raise no error.
PLACES = np.random.default_rng(0).uniform([60, 0], [80, 80], (300, 2))
FRAME = pd.DataFrame({"lng": PLACES[:, 1], "lat": PLACES[:, 0]})


def dask_frame(frame):
    return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2)


def fitted(X, estimator=KMeans, **options):
    return estimator(4, metric="haversine", random_state=0, **options).fit(X)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("estimator", [KMeans, BisectingKMeans, MiniBatchKMeans])
def test_a_fit_puts_latitude_first(estimator, make):
    model, plain = fitted(make(FRAME), estimator), fitted(PLACES, estimator)
    assert_array_equal(model.cluster_centers_, plain.cluster_centers_)
    assert model.feature_names_in_.tolist() == ["lat", "lng"]
    assert len(model.get_feature_names_out(["lng", "lat"])) == 4


@pytest.mark.parametrize("make", [pd.DataFrame, dask_frame])
@pytest.mark.parametrize("training", [PLACES, FRAME, FRAME[["lat", "lng"]]])
def test_new_rows_go_by_name_in_either_order(training, make):
    model, plain = fitted(training), fitted(PLACES)
    for frame in (make(FRAME), make(FRAME[["lat", "lng"]])):
        assert_array_equal(np.asarray(model.predict(frame)), plain.labels_)
        assert_allclose(np.asarray(model.transform(frame)), plain.transform(PLACES))
        assert model.score(frame) == pytest.approx(-plain.inertia_)


@pytest.mark.parametrize("make", [pd.DataFrame, dask_frame])
def test_given_centres_go_by_name_and_arrays_have_latitude_first(make):
    plain = fitted(PLACES, init=PLACES[:4], fixed_centers=PLACES[:1])
    for init, fixed in [(FRAME[:4], FRAME[:1]), (PLACES[:4], PLACES[:1])]:
        model = fitted(make(FRAME), init=init, fixed_centers=fixed)
        assert_allclose(model.cluster_centers_, plain.cluster_centers_)
        assert_array_equal(np.asarray(model.labels_), plain.labels_)


def test_an_array_after_a_frame_with_longitude_first_is_pointed_out():
    model = fitted(FRAME)
    with pytest.warns(UserWarning, match="read as latitude, then longitude"):
        assert_array_equal(model.predict(PLACES), model.labels_)


def test_a_saved_model_keeps_the_meaning_of_its_names(tmp_path):
    model = fitted(FRAME.to_numpy())  # As format 1 has it for a frame with longitude first.
    model.feature_names_in_ = np.array(["lng", "lat"], object)
    model.save(tmp_path / "model.npz")
    assert_array_equal(ckmeans.load(tmp_path / "model.npz").predict(FRAME), model.labels_)


def test_a_map_is_drawn_by_name():
    pytest.importorskip("matplotlib").use("agg")
    ax = importlib.import_module("ckmeans.plot").clusters(model := fitted(FRAME), FRAME)
    rows, centers = (collection.get_offsets() for collection in ax.collections)
    assert_allclose(np.sort(rows, axis=0), np.sort(FRAME[["lng", "lat"]], axis=0))
    assert_allclose(centers, model.cluster_centers_[:, ::-1])


def test_the_silhouette_goes_by_name():
    labels = fitted(PLACES).labels_
    scores = (ckmeans.silhouette_score(X, labels, metric="haversine") for X in (FRAME, PLACES))
    assert len(set(scores)) == 1
