"""The files that the commands write."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest
from command_tools import SHOPS, cells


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


def test_ctrl_c_while_writing_leaves_no_file(run, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    assert run("fit points.txt -k 2 --labels out.csv", 130).err == "ckmeans: interrupted\n"
    assert sorted(os.listdir()) == ["points.txt", "shops.csv"]
