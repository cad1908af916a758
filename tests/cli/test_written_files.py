"""The files that the commands write."""

import csv
import datetime
import os
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from command_tools import SHOPS, cells, in_new_process

import ckmeans
from ckmeans.io.columns import NumberColumn, cell_of


def test_labels_keep_the_cells_and_the_existing_cluster_column(run):
    assert (
        "Skipped 1 line" in run("fit shops.csv -k 2 --columns x,y --labels out.csv --verbatim").err
    )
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


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f8", "g", "i1", "u8", "?"])
def test_stored_numbers_are_spelt_alike_in_bulk_and_singly(dtype):
    numbers = np.array([0, 1, 10, 100, 0.1, 2.5e-5])
    if np.dtype(dtype).kind == "f":
        numbers = np.array([*numbers, -0.0, -1 / 3, np.nan, -np.inf, 6e4])
    values = numbers.astype(dtype)
    assert NumberColumn(values).texts() == [cell_of(value) for value in values]


def test_stored_zeros_keep_their_signs_and_floats_their_digits(run):
    np.save("points.npy", np.array([[0, 0.1], [-0.0, 1e20], [5, 5]], np.float32))
    run("fit points.npy -k 2 --labels out.csv")
    assert [row[:2] for row in cells("out.csv")[1:]] == [["0", "0.1"], ["-0", "1e+20"], ["5", "5"]]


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


@pytest.mark.parametrize("out", ["out.csv", "out.tsv"])
def test_text_that_would_run_as_a_formula_gets_an_apostrophe(run, out):
    live = ["=1+1", "@SUM(A1)", "+44 20 7946", "-2+3", "\t=A1"]
    harmless = ["-1.5", "+3", "-1e-3", "-5%", "-", "a=b"]
    Path("a.csv").write_text("x,=note\n" + "".join(f"-1,{cell}\n" for cell in live + harmless))
    assert "added to 6 cells" in run(f"fit a.csv -k 1 --columns x --labels {out}").err
    with open(out, newline="") as stream:
        header, *rows = csv.reader(stream, delimiter="\t" if out == "out.tsv" else ",")
    assert header[:2] == ["x", "'=note"]
    assert [row[:2] for row in rows] == [["-1", c] for c in [*("'" + c for c in live), *harmless]]


def test_guarded_names_and_answers_are_read_back(run):
    Path("a.csv").write_text("x,+/-\n" + "1,+ve\n1.5,-ve\n" * 10)
    run("segment a.csv -k 2 --labels out.csv --model m.npz")
    again = run("predict m.npz out.csv")
    assert (again.out.split(), again.err) == ([row[2] for row in cells("out.csv")[1:]], "")


@pytest.mark.parametrize(
    ("encoding", "town", "is_marked"),
    [
        ("utf-8-sig", "Bern", True),
        ("utf-8", "Zürich", False),
        ("cp1252", "Zürich", True),
        ("cp1252", "Bern", False),
    ],
)
def test_the_byte_order_mark_that_excel_needs(run, encoding, town, is_marked):
    Path("a.csv").write_text(f"x,town\n1,{town}\n2,Chur\n", encoding=encoding)
    run(f"fit a.csv -k 1 --columns x --labels out.csv --encoding {encoding.removesuffix('-sig')}")
    text = Path("out.csv").read_text(encoding="utf-8")
    assert text.startswith("\ufeff" * is_marked + "x,town")
    assert town in text


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx"])
def test_parquet_values_are_copied_whole(run, out):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    pytest.importorskip("openpyxl")
    columns = {
        "x": [1.0, 2.0],
        "key": [Decimal(10**19 + 1), Decimal(10**19 + 2)],
        "rate": [Decimal("0.000000012345678901234567"), None],
        "gap": [2**60 + 1, None],
        "until": [datetime.datetime.max, datetime.datetime(1500, 1, 2, 3)],
    }
    parquet.write_table(arrow.table(columns), "a.parquet", use_deprecated_int96_timestamps=True)
    run(f"fit a.parquet -k 1 --columns x --labels {out}")
    if out == "out.csv":
        rows = cells(out)
    else:
        rows = list(pytest.importorskip("openpyxl").load_workbook(out).active.values)
    assert [[cell or "" for cell in row[1:5]] for row in rows[1:]] == [
        [
            str(10**19 + 1),
            "0.000000012345678901234567",
            str(2**60 + 1),
            "9999-12-31 23:59:59.999999",
        ],
        [str(10**19 + 2), "", "", "1500-01-02 03:00:00"],
    ]


def test_a_workbook_keeps_durations_and_text_that_looks_escaped(run):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"wait": pd.to_timedelta([2, 50], "h"), "note": ["a_x000D_b", "c"]})
    frame.to_parquet("a.parquet")
    run("fit a.parquet -k 1 --columns wait --labels out.xlsx")
    again = ckmeans.read_table("out.xlsx")
    assert again[["wait", "note"]].values.tolist() == [[7200, "a_x000D_b"], [180_000, "c"]]


def test_characters_that_xml_forbids_never_reach_a_workbook_or_picture(run):
    pytest.importorskip("matplotlib")
    pytest.importorskip("openpyxl")
    Path("a.csv").write_text("x\uffff,y\n1,2\n3,4\n", encoding="utf-8")
    assert "row 1" in run("fit a.csv -k 1 --labels out.xlsx", 1).err
    assert not Path("out.xlsx").exists()
    run("fit a.csv -k 1 --plot out.svg")
    assert ElementTree.parse("out.svg").getroot().tag.endswith("svg")


@pytest.mark.skipif(not os.path.exists("/dev/fd"), reason="needs /dev/fd")
@pytest.mark.parametrize("out", ["/dev/stdout", "/dev/fd/1"])
def test_labels_on_standard_output_are_appended_to_a_log(run, out):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        in_new_process("-m", "ckmeans", "fit", "points.txt", "-k", "2", "--labels", out, stdout=log)
    lines = Path("log").read_text().splitlines()
    assert lines[:2] == ["earlier", "column_1,column_2,cluster,squared_error"]
    assert lines[7].startswith("5 rows")


def test_a_read_only_file_is_not_replaced(run):
    Path("kept").write_text("precious")
    Path("kept").chmod(0o444)
    assert (
        "kept: the file is read-only" in run("fit points.txt -k 2 --model m --labels kept", 1).err
    )
    with pytest.raises(PermissionError, match="read-only"):
        ckmeans.KMeans(1).fit([[1.0]]).save("kept")
    assert (Path("kept").read_text(), Path("m").exists()) == ("precious", False)


ODD_CELLS = ["-1.5e-07", "-3", "a b", "", "=A1", " -x", "-1e999x", "@me", "p;q", "p,q", 'say "x"']


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("oddity", ["", "# A comment\r\n", "\r\n", "two lines"])
def test_each_batch_of_labels_is_written_as_its_cells_need(
    run, monkeypatch, delimiter, quoting, oddity
):
    monkeypatch.setattr("ckmeans.io.text._BATCH_CELLS", 20)
    monkeypatch.setattr("ckmeans.io.text_output._BATCH_CELLS", 10)
    rows = [[f"n{i}", str(i % 7), str(-i)] for i in range(400)]
    for i, cell in enumerate(ODD_CELLS + ["a\nb"] * (oddity == "two lines")):
        rows[250 + 9 * i][0] = cell
    with open("in.csv", "w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter=delimiter, quoting=quoting)
        writer.writerows([["name", "x", "y"], *rows[:300]])
        stream.write(oddity if oddity.endswith("\n") else "")
        writer.writerows(rows[300:])
    run("fit in.csv -k 2 --columns x,y --labels out.csv --model m.npz")
    _, *written = cells("out.csv")
    for row in rows:
        row[0] = row[0] if quoting == csv.QUOTE_ALL else row[0].lstrip()
        row[0] = "'" * (row[0].strip() in ("=A1", "-x", "-1e999x", "@me")) + row[0]
    assert [row[:3] for row in written] == rows
    labels, errors = ckmeans.load("m.npz").assign([[float(x), float(y)] for _, x, y in rows])
    assert [(int(row[3]), float(row[4])) for row in written] == list(
        zip(labels, errors, strict=True)
    )
