"""Latitude and longitude, found by name."""

import pytest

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
