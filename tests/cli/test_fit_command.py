"""ckmeans fit."""

from pathlib import Path

import numpy as np
import pytest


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
