"""ckmeans fit as a planner uses it: hubs, kilometres, limits, depots and maps."""

import json
from pathlib import Path

import numpy as np
import pytest
from command_tools import cells

KM_PER_DEGREE = 111.19508
TOWNS = """zip,town,lon,lat,people
02134,Alder,0,0,1
10001,Birch,1,0,2
10002,Cedar,4,0,1
10003,Elm,190,0,5
10004,Zürich,-168,0,1
"""
FIT = "fit towns.csv --metric haversine --names town"


@pytest.fixture(autouse=True)
def towns(run):
    Path("towns.csv").write_text(TOWNS, encoding="utf-8")


def features(path):
    collection = json.loads(Path(path).read_text(encoding="utf-8"))
    assert set(collection) == {"type", "features"}
    assert collection["type"] == "FeatureCollection"
    assert {(f["type"], f["geometry"]["type"]) for f in collection["features"]} == {
        ("Feature", "Point")
    }
    return [(f["geometry"]["coordinates"], f["properties"]) for f in collection["features"]]


def test_kilometres_are_from_the_hub(run):
    result = run(f"{FIT} -k 2 --weights people --json")
    order = np.argsort(result["weights"])
    assert [result["hubs"][i] for i in order] == [
        {"name": "Birch", "row": 1, "coordinates": [0, 1]},
        {"name": "Elm", "row": 3, "coordinates": [0, 190]},
    ]
    measured = np.array([result["weights"], result["mean_km"], result["max_km"]])[:, order]
    np.testing.assert_allclose(
        measured / [[1], [KM_PER_DEGREE], [KM_PER_DEGREE]], [[4, 6], [1, 1 / 3], [3, 2]], 1e-6
    )
    line = next(x for x in run(f"{FIT} -k 2 --weights people").out.splitlines() if "Birch" in x)
    assert (line.split()[3], line.split()[-2:]) == ("4", ["111.2", "333.6"])


def test_names_stay_as_typed_under_any_metric(run):
    result = run("fit towns.csv -k 3 --columns lon --names zip --weights people --json")
    assert sorted(hub["name"] for hub in result["hubs"]) == ["10001", "10003", "10004"]
    assert result["max_km"] is None
    Path("codes.csv").write_text("x,code\n1,007\n")
    assert run("fit codes.csv -k 1 --names code").out.split()[-1] == "007"


def test_geojson_holds_the_places_in_order_and_then_the_hubs(run):
    run(f"{FIT} -k 2 --weights people --labels out.geojson --model m.npz")
    points = features("out.geojson")
    assert [place for place, _ in points[:5]] == [[0, 0], [1, 0], [4, 0], [-170, 0], [-168, 0]]
    assert [facts["role"] for _, facts in points] == ["place"] * 5 + ["hub"] * 2
    last = points[4][1]
    assert (last["zip"], last["town"], last["people"]) == ("10004", "Zürich", 1)
    place, hub = points[5 + last["cluster"]]
    assert (place, hub["town"], hub["cluster"], hub["weight"]) == (
        [-170, 0],
        "Elm",
        last["cluster"],
        6,
    )
    run("predict m.npz towns.csv --labels new.geojson")
    assert features("new.geojson")[:5] == points[:5]
    assert len(features("new.geojson")) == 7


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ("-k 2", [2, 10]),
        ("-k 2 --quick", [2, 10]),
        ("-k 2:2 --quick", [2, 10]),
        ("-k 2 --balanced", [6, 6]),
        ("-k 2 --size-min 4", [4, 8]),
        ("-k 2 --size-max 7", [5, 7]),
        ("-k 2:9 --size-min 4 --size-max 4", [4, 4, 4]),
    ],
)
def test_limits_on_size_hold_in_the_report_and_the_labels(run, options, sizes):
    Path("a.csv").write_text("x,y\n" + "0,0\n" * 9 + "0,1\n50,0\n51,0\n")
    result = run(f"fit a.csv {options} --labels out.csv --json")
    assert sorted(result["sizes"]) == sizes
    labels, costs = np.array([row[2:] for row in cells("out.csv")[1:]], float).T
    assert np.bincount(labels.astype(int)).tolist() == result["sizes"]
    assert costs.sum() == pytest.approx(result["sse"])


@pytest.mark.parametrize(
    ("depots", "name"),
    [("Longitude,Latitude,site\n2,1,Yard\n", "Yard"), ("1,2\n", "near Birch")],
)
@pytest.mark.parametrize("options", ["-k 2", "-k 2 --size-max 3", "-k 2:2"])
def test_a_depot_is_its_clusters_hub(run, depots, name, options):
    Path("depots.csv").write_text(depots)
    result = run(f"{FIT} {options} --fixed depots.csv --json")
    assert result["centers"][0] == [1, 2]
    assert result["hubs"][0] == {"name": name, "row": None, "coordinates": [1, 2]}
    assert result["max_km"][0] == pytest.approx(5**0.5 * KM_PER_DEGREE, 1e-3)


def test_the_map_names_its_hubs_and_axes(run):
    pytest.importorskip("matplotlib")
    run(f"{FIT} -k 2 --weights people --plot out.svg")
    drawing = Path("out.svg").read_text(encoding="utf-8")
    assert all(f"<!-- {text} -->" in drawing for text in ("Birch", "Elm", "lon", "lat"))


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit points.txt -k 2 --labels out.geojson", 1, "haversine"),
        ("segment towns.csv --labels out.geojson", 1, "haversine"),
        ("fit points.txt -k 2 --size-max 3 --bisecting", 2, "cannot go with"),
        ("fit points.txt -k 2 --quick --balanced", 2, "--quick cannot go with --balanced"),
        ("fit points.txt -k 2 --size-max nan", 2, "a number from 0"),
        ("fit points.txt -k 2:3 --size-max 1", 1, "no k from 2 to 3"),
        ("fit towns.csv -k 2 --columns lat --fixed points.txt", 1, "points.txt: the file has 2"),
        (f"{FIT} -k 6 --fixed points.txt --labels points.txt", 1, "overwrite the input"),
    ],
)
def test_a_plan_that_cannot_be_made_says_why(run, line, status, message):
    assert message in run(line, status).err
    assert not Path("out.geojson").exists()


@pytest.mark.parametrize("fitted", ["towns.csv", "bare.csv"])
def test_predict_finds_latitude_and_longitude_by_name(run, fitted):
    Path("bare.csv").write_text("0,1\n0,190\n")
    Path("new.csv").write_text("decimalLongitude,decimalLatitude\n2,0\n")
    run(f"fit {fitted} -k 2 --metric haversine --model m.npz")
    assert run("predict m.npz new.csv --json")["sse"] < 1.01 * KM_PER_DEGREE**2


def test_each_hub_is_in_its_own_cluster_when_stops_share_an_address(run):
    Path("a.csv").write_text("stop,lat,lon\n" + "".join(f"s{i},50,8\n" for i in range(6)))
    result = run("fit a.csv -k 3 --balanced --metric haversine --names stop --labels o.csv --json")
    cluster_of = {row[0]: int(row[3]) for row in cells("o.csv")[1:]}
    assert [cluster_of[hub["name"]] for hub in result["hubs"]] == [0, 1, 2]
