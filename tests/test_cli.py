"""The ckmeans command."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ckmeans
from ckmeans.cli import main

SHOPS = (
    "Shops in 2024\n\n"
    "code;note;x;y;Cluster\n"
    "007;=1+1;0,0;0,50;a\n"
    '010;"two; parts";0,0;1,50;a\n'
    "020;Zürich;10,0;0,50;b\n"
    "030;;10,0;1,50;b\n"
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder with two small files, and check its status."""
    monkeypatch.chdir(tmp_path)
    Path("points.txt").write_text("0\t0\n0\t2\n10\t0\n10\t2\n10\t1\n")
    Path("shops.csv").write_text(SHOPS, encoding="utf-8")

    def run(line, status=0):
        try:
            actual = main(line.split())
        except SystemExit as stop:
            actual = stop.code
        captured = capsys.readouterr()
        assert actual == status, captured.err
        return json.loads(captured.out) if "--json" in line else captured

    return run


def cells(path):
    with open(path, encoding="utf-8", newline="") as stream:
        return list(csv.reader(stream))


def in_new_process(*arguments, **options):
    source = str(Path(ckmeans.__file__).parents[1])
    environment = {**os.environ, "PYTHONPATH": source}
    return subprocess.run([sys.executable, *arguments], env=environment, check=False, **options)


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


def test_labels_keep_the_cells_and_the_existing_cluster_column(run):
    assert "Skipped 1 line" in run("fit shops.csv -k 2 --columns x,y --labels out.csv").err
    header, *rows = cells("out.csv")
    assert header == ["code", "note", "x", "y", "Cluster", "cluster_2", "squared_error_2"]
    assert [row[:5] for row in rows] == list(csv.reader(SHOPS.splitlines()[3:], delimiter=";"))
    assert rows[0][5] == rows[1][5] != rows[2][5] == rows[3][5]
    assert {row[6] for row in rows} == {"0,25"}


def test_labels_in_a_workbook_hold_no_formula(run):
    openpyxl = pytest.importorskip("openpyxl")
    run("fit shops.csv -k 2 --columns x,y --labels out.xlsx")
    row = openpyxl.load_workbook("out.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in row[:2]] == [("007", "s"), ("=1+1", "s")]
    assert row[6].value == 0.25
    Path("bell.csv").write_text("x,note\n1,a\n2,\a\n")
    assert "row 3" in run("fit bell.csv -k 1 --columns x --labels bad.xlsx", 1).err
    assert not list(Path().glob("*bad*"))


def test_npy_in_and_a_model_out(run):
    np.save("points.npy", np.loadtxt("points.txt").astype(np.uint8))
    run("fit points.npy -k 2 --model m.npz --labels out.csv")
    header, *rows = cells("out.csv")
    assert header == ["column_1", "column_2", "cluster", "squared_error"]
    assert [row[:2] for row in rows[:2]] == [["0", "0"], ["0", "2"]]
    assert run("predict m.npz points.txt").out.split() == [row[2] for row in rows]


def test_predict_matches_columns_by_name(run):
    run("fit shops.csv -k 2 --columns x,y --model m.npz")
    right = int(ckmeans.load("m.npz").cluster_centers_[:, 0].argmax())
    Path("new.csv").write_text("Y,other,x\n1,a,8\n9,b,0\n")
    result = run("predict m.npz new.csv --json")
    assert (result["labels"], result["sse"]) == ([right, 1 - right], 4 + 64)
    assert run("predict m.npz points.txt --json")["sizes"][right] == 3
    Path("short.csv").write_text("x,z\n1,2\n")
    assert "no column named 'y'" in run("predict m.npz short.csv", 1).err


def test_the_voter_job(run):
    run("sample voters voters.csv --rows 600")
    text = run("segment voters.csv --labels fitted.csv --model m.npz").out
    assert text.startswith("600 rows in 4 groups")
    assert "voter_id: identifier" in text
    assert "status: constant" in text
    run("predict m.npz voters.csv --labels predicted.csv")
    assert cells("fitted.csv") == cells("predicted.csv")
    assert cells("fitted.csv")[1][0] == "0000001"
    result = run("segment voters.csv -k 4 --json")
    assert (
        result["sizes"] == np.bincount([int(row[-2]) for row in cells("fitted.csv")[1:]]).tolist()
    )
    issues = [group["typical"]["top_issue"] for group in result["groups"]]
    assert issues == ["schools", "health care", "housing", "jobs"]


@pytest.mark.parametrize(
    ("line", "titles"),
    [
        ("fit points.txt -k 3 --bisecting", ["3 clusters of 5 rows", "Splits into 3 clusters"]),
        ("segment voters.csv", ["What sets each group apart", "is best at k = 4"]),
    ],
)
def test_plot_has_a_panel_for_each_part_of_the_result(run, line, titles):
    pytest.importorskip("matplotlib")
    run("sample voters voters.csv --rows 200")
    run(f"{line} --plot out.svg")
    assert all(title in Path("out.svg").read_text(encoding="utf-8") for title in titles)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "COMMAND"),
        ("fit points.txt", 2, "-k"),
        ("fit points.txt -k 5:2", 2, "a range such as 2:12"),
        ("fit points.txt -k 0", 2, "a number from 1"),
        ("fit absent.txt -k 2", 1, "absent.txt: No such file"),
        ("fit . -k 2", 1, "a folder"),
        ("fit points.txt -k 9 --labels out.csv", 1, "9"),
        ("fit shops.csv -k 2", 1, "'=1+1' in line 4"),
        ("fit shops.csv -k 2 --columns x,z", 1, "no column named 'z'"),
        ("fit points.txt -k 2 --labels ./points.txt", 1, "overwrite the input"),
        ("fit points.txt -k 2 --labels a --model a", 1, "both name a"),
        ("fit points.txt -k 2 --model no/m.npz", 1, "does not exist"),
        ("fit points.txt -k 2 --labels out.parquet", 1, "writes .csv"),
        ("fit points.txt -k 2 --plot out.doc", 1, ".png"),
        ("fit points.txt -k 2 --encoding klingon", 1, "unknown encoding"),
        ("predict shops.csv points.txt", 1, "not a ckmeans model"),
        ("predict shops.csv points.txt --labels shops.csv", 1, "overwrite the input"),
        ("sample voters shops.csv", 1, "is not a sample"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(run, line, status, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    out, err = run(line, status)
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith("ckmeans: error: ")
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_ctrl_c_while_writing_leaves_no_file(run, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    assert run("fit points.txt -k 2 --labels out.csv", 130).err == "ckmeans: interrupted\n"
    assert sorted(os.listdir()) == ["points.txt", "shops.csv"]


def test_progress_shows_only_on_a_terminal(run, monkeypatch):
    run("fit points.txt -k 2 --model piped.npz")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run("fit points.txt -k 2 --model shown.npz")
    assert run("fit points.txt -k 2 --quiet").err == ""
    assert [ckmeans.load(f"{name}.npz").verbose for name in ("piped", "shown")] == [0, 1]


def test_help_and_version(run):
    assert ckmeans.instruction_set in run("--version").out
    for command in ("fit", "segment", "predict", "sample"):
        assert f"examples:\n  ckmeans {command} " in run(f"{command} --help").out


def test_a_closed_pipe_ends_quietly(run):
    reader, writer = os.pipe()
    os.close(reader)
    line = ["-m", "ckmeans", "fit", "points.txt", "-k", "2"]
    ended = in_new_process(*line, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, b"")


def test_numeric_files_need_numpy_alone(run):
    script = """
import sys
extras = "pandas", "pyarrow", "openpyxl", "matplotlib", "scipy", "sklearn", "tqdm"
sys.modules.update(dict.fromkeys(extras))
from ckmeans.cli import main
assert main("fit points.txt -k 2 --labels out.csv --model m.npz".split()) == 0
assert main("predict m.npz points.txt".split()) == 0
assert main("fit points.txt -k 2 --plot out.png".split()) == 1
"""
    ended = in_new_process("-c", script, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert 'pip install ".[plot]"' in ended.stderr


def test_the_textbook_file(run, data_dir):
    Path("book.txt").write_bytes((data_dir / "book" / "testSet.txt").read_bytes())
    assert round(run("fit book.txt -k 4 --restarts 5 --json")["sse"], 4) == 149.9543


def test_a_chosen_k_comes_with_the_way_to_more_groups(run):
    run("sample voters voters.csv --rows 300")
    assert "The best larger one is -k 5." in run("segment voters.csv -k 3:5").out
    assert "larger" not in run("segment voters.csv -k 4").out
