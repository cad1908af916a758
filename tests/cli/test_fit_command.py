"""ckmeans fit."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from command_tools import cells

import ckmeans


@pytest.mark.parametrize("options", ["", "--bisecting", "--restarts 3 --seed 7"])
def test_fit_reports_centres_sizes_and_sse(run, options):
    result = run(f"fit points.txt -k 2 --json {options}")
    assert (result["k"], result["sse"]) == (2, 4)
    assert sorted(zip(result["sizes"], result["centers"], strict=True)) == [
        (2, [0, 1]),
        (3, [10, 1]),
    ]


def test_fit_prints_a_table(run):
    headline, _, header, *rows = run("fit points.txt -k 2").out.splitlines()
    assert headline == "5 rows in 2 clusters, SSE 4"
    assert header.split() == ["cluster", "size", "SSE", "column_1", "column_2"]
    assert sorted(row.split()[1:] for row in rows) == [["2", "2", "0", "1"], ["3", "2", "10", "1"]]


def test_weights_columns_and_metric(run):
    Path("w.csv").write_text("x,kind,w\n0,a,3\n1,a,1\n8,b,1\n")
    assert run("fit w.csv -k 1 --ignore kind --weights w --json")["centers"] == [[1.8]]
    assert run("fit w.csv -k 1 --columns 1 --metric manhattan --json")["centers"] == [[1]]


def test_haversine_takes_longitude_by_its_name(run):
    Path("places.csv").write_text("lon,lat\n179,0\n-177,0\n")
    result = run("fit places.csv -k 1 --metric haversine --json")
    assert result["columns"] == ["lat", "lon"]
    np.testing.assert_allclose(result["centers"], [[0, -179]], atol=1e-9)


@pytest.mark.parametrize("k", ["auto", "2:8", "2:8 --bisecting"])
def test_k_is_chosen_for_the_sample(run, k):
    run("sample points blobs.txt --rows 300")
    assert "Not real data" in Path("blobs.txt").read_text().splitlines()[0]
    result = run(f"fit blobs.txt -k {k} --json")
    assert (result["k"], max(result["k_scores"]["k"])) == (5, 20 if k == "auto" else 8)


def test_the_textbook_file(run, data_dir):
    Path("book.txt").write_bytes((data_dir / "book" / "testSet.txt").read_bytes())
    assert round(run("fit book.txt -k 4 --restarts 5 --json")["sse"], 4) == 149.9543


@pytest.mark.parametrize("header", ["decimalLongitude,decimalLatitude", "pickup_lng,pickup_lat"])
def test_latitude_and_longitude_are_found_among_other_columns(run, header):
    Path("places.csv").write_text(f"kind,{header},height\na,10,60,5\na,10,62,7\n")
    result = run("fit places.csv -k 1 --metric haversine --json")
    np.testing.assert_allclose(result["centers"], [[61, 10]])


@pytest.mark.parametrize(
    ("name", "values", "is_used"),
    [
        ("CustomerID", [30_000, 7, 52_000, 900], False),
        ("STOREID", [101, 990, 101, 990], False),
        ("order_no", ["A1", "A1", "B7", "C2"], False),
        ("ID", [1.25, 2.5, 1.5, 2.25], True),
        ("has_id", [0, 1, 0, 1], True),
        ("paid", [30_000, 7, 52_000, 900], True),
    ],
)
def test_an_identifier_needs_both_its_name_and_its_values(run, name, values, is_used):
    Path("a.csv").write_text(f"x,{name}\n" + "".join(f"1.5,{value}\n" for value in values))
    result = run("fit a.csv -k 1 --json")
    assert result["columns"] == ["x", name][: 1 + is_used]
    assert any(note.startswith(f"Left out '{name}'") for note in result["notes"]) != is_used


def test_columns_overrules_an_identifier_and_predict_follows_the_fit(run):
    Path("a.csv").write_text("user_id,x\n500,0\n9000,1\n501,10\n9001,11\n")
    assert run("fit a.csv -k 2 --columns user_id,x --json")["sse"] == 101
    run("fit a.csv -k 2 --model m.npz")
    assert run("predict m.npz a.csv --json")["sse"] == 1


@pytest.mark.parametrize("size", [-1, 3])
def test_a_column_of_vectors(run, size):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    vectors = np.float32([[0, 0, 0.1], [0, 2, 0.1], [9, 0, 0.1], [9, 2, 0.1]])
    column = arrow.array(vectors.tolist(), arrow.list_(arrow.float32(), size))
    table = arrow.table({"doc": list("abcd"), "year": [1990, 2020] * 2, "v": column})
    parquet.write_table(table, "a.parquet", row_group_size=3)
    np.testing.assert_array_equal(ckmeans.load_points("a.parquet"), vectors, strict=True)
    assert ckmeans.load_points("a.parquet", columns=["year", "v"])[1, :3].tolist() == [2020, 0, 2]
    assert ckmeans.KMeans(2).fit(ckmeans.read_table("a.parquet")["v"]).inertia_ == 4
    result = run("fit a.parquet -k 2 --json --model m.npz --labels out.csv")
    assert (result["sse"], result["columns"]) == (4, ["v[0]", "v[1]", "v[2]"])
    assert np.array_equal(np.float32([json.loads(row[2]) for row in cells("out.csv")[1:]]), vectors)
    assert run("predict m.npz a.parquet").out.split() == [row[3] for row in cells("out.csv")[1:]]


@pytest.mark.parametrize("odd", [None, [1.0], [1.0, None], [1.0, np.inf]])
def test_a_faulty_vector_is_named(run, odd):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.table({"v": [[1.0, 2.0]] * 30 + [odd]}), "a.parquet")
    assert re.search("column 'v'.* row 31", run("fit a.parquet -k 1", 1).err)


def test_the_report_shows_no_rounding_noise_but_keeps_small_values(run):
    Path("a.csv").write_text("x,tiny\n0.1,1e-20\n0.2,2e-20\n-0.3,3e-20\n")
    assert run("fit a.csv -k 1").out.split()[-2:] == ["0", "2e-20"]
    Path("same.csv").write_text("x,y\n" + "0.1,0.7\n" * 3)
    for metric in ("euclidean", "cosine", "haversine"):
        assert "e-" not in run(f"fit same.csv -k 1 --metric {metric}").out
