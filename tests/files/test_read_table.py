"""read_table: one table from every kind of file."""

import datetime
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from ckmeans import load_points, read_table
from ckmeans.io.frames import table_of_frame
from ckmeans.io.values import checked, read_numbers

pd = pytest.importorskip("pandas")
openpyxl = pytest.importorskip("openpyxl")
pytest.importorskip("pyarrow")

TEXT = "zip,town,income,kids\n02134,Old Town,1200.5,2\n10001,,NA,0\n02134,Zürich,3.25,1\n"
EXPECTED = pd.DataFrame(
    {
        "zip": ["02134", "10001", "02134"],
        "town": ["Old Town", None, "Zürich"],
        "income": [1200.5, np.nan, 3.25],
        "kids": np.array([2, 0, 1], np.int64),
    }
)


def read(tmp_path, text, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode())
    return read_table(path, **options)


def test_text_parquet_and_workbook_agree(tmp_path):
    EXPECTED.to_parquet(tmp_path / "table.parquet")
    EXPECTED.to_excel(
        tmp_path / "table.XLSX", index=False, engine="openpyxl", startrow=2, startcol=1
    )
    pd.testing.assert_frame_equal(read(tmp_path, TEXT), EXPECTED)
    for name in ("table.parquet", "table.XLSX"):
        pd.testing.assert_frame_equal(read_table(tmp_path / name), EXPECTED)


@pytest.mark.parametrize("decimal", [".", ","])
def test_a_large_file_reads_as_it_was_written(tmp_path, decimal):
    rng, n = np.random.default_rng(0), 30_000
    frame = pd.DataFrame(
        {
            "code": [f"{i:06d}" for i in range(n)],
            "value": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "whole": rng.integers(-(10**6), 10**6, n),
            "town": rng.choice(["Old Town", "Lee; Ann", "Zürich"], n),
        }
    )
    text = "\ufeffA title\n\n" + frame.to_csv(index=False, sep=";", decimal=decimal) + ";;;\n"
    assert len(text) > 1 << 20
    pd.testing.assert_frame_equal(read(tmp_path, text), frame, check_exact=True)
    with pytest.raises(ValueError, match=f"'oops' in line {n + 5} "):
        read(tmp_path, text + "999999;oops;1;Zürich\n")


def test_a_stray_word_is_named_and_can_be_declared(tmp_path):
    text = "name,age\nA,31\nB,refused\nC,45\nD,-99\n"
    with pytest.raises(ValueError, match="'age' has 'refused' in line 3"):
        read(tmp_path, text)
    ages = read(tmp_path, text, missing=["Refused", "-99"])["age"]
    np.testing.assert_array_equal(ages, [31, np.nan, 45, np.nan])
    assert list(read(tmp_path, text, categorical="age")["age"]) == ["31", "refused", "45", "-99"]


def test_a_scale_that_ends_in_a_word_is_text_but_not_silently(tmp_path):
    with pytest.warns(UserWarning, match=r"'3\+' in line 5"):
        frame = read(tmp_path, "kids,x\n" + "0,1\n1,1\n2,1\n3+,1\n" * 4)
    assert frame["kids"].tolist() == ["0", "1", "2", "3+"] * 4


def test_a_table_of_words_has_a_header_only_if_its_first_row_differs(tmp_path):
    rows = "yes,no\nno,no\nyes,yes\n"
    assert read(tmp_path, "tax,war\n" + rows).shape == read(tmp_path, rows).shape == (3, 2)


def test_a_first_row_with_only_missing_numbers_is_data(tmp_path):
    assert read(tmp_path, "a,NA,NA\nb,1,2\na,3,4\n").shape == (3, 3)


def test_row_names_become_the_index_and_names_are_made_unique(tmp_path):
    frame = read(tmp_path, "Rates\n,'x', x,x_2\nOhio,1,2,3\nIowa,4,5,6\n")
    assert frame.to_dict("list") == {"x": [1, 4], "x_3": [2, 5], "x_2": [3, 6]}
    assert list(frame.index) == ["Ohio", "Iowa"]
    assert "'Rates'" in frame.attrs["notes"][0]


def test_values_that_only_look_missing_or_numeric_survive(tmp_path):
    frame = read(tmp_path, "land,pet,card,n\nNA,None,12345678901234567891,1\nDE,cat,5,2\n")
    assert frame.iloc[0].tolist() == ["NA", "None", "12345678901234567891", 1]


def test_a_firm_called_total_is_not_a_row_of_totals(tmp_path):
    assert len(read(tmp_path, "firm,sales\nA,10\nB,20\nTotal,17\n")) == 3
    assert len(read(tmp_path, "firm,sales\nA,10\nB,20\nTotal,30\n")) == 2


def test_the_fullest_sheet_is_read_and_typed_numbers_stay_exact(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in (["zip", "typed", "spelled"], [2134, 1.234, "1,5"], [10001, 2.345, "2,25"]):
        sheet.append(row)
    sheet["A2"].number_format = "00000"
    book.save(tmp_path / "book.xlsx")
    frame = read_table(tmp_path / "book.xlsx")
    assert frame.values.tolist() == [["02134", 1.234, 1.5], ["10001", 2.345, 2.25]]
    assert "'Data'" in frame.attrs["notes"][0]
    with pytest.raises(ValueError, match=r"no sheet named 'Other'.*'Data'"):
        read_table(tmp_path / "book.xlsx", sheet="Other")


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.xlsx", "not an xlsx"), ("a.parquet", "not Parquet"), ("a.xls", "cannot be read")],
)
def test_a_file_that_is_not_what_its_name_says(tmp_path, name, message):
    (tmp_path / name).write_text(TEXT, encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / name)


@pytest.mark.parametrize("reader", [read_table, load_points])
def test_one_message_names_every_column_with_stray_words(tmp_path, reader):
    rows = [[str(i * j + 0.5) for j in range(1, 4)] for i in range(30)]
    rows[3][0], rows[9][2], rows[20][2] = "tall", "lots", "few"
    (tmp_path / "a.csv").write_text("\n".join(map(",".join, [["a", "b", "c"], *rows])))
    with pytest.raises(
        ValueError, match=r"'a' has 'tall' in line 5.*'c' has 'lots' in line 11.*'few'"
    ):
        reader(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("delimiter", "quote", "names"),
    [
        (" ", '"', "70 5 12.1 Oslo"),
        (",", '"', "70 5 12 9"),
        ("\t", "", "4 9 11 30"),
        (" ", "", "2 3 5 8"),
    ],
)
def test_r_tables_with_numbers_as_row_names(tmp_path, delimiter, quote, names):
    lines = [delimiter.join(quote + name + quote for name in ("dust", "heat"))]
    lines += [delimiter.join([quote + name + quote, "0.5", "7"]) for name in names.split()]
    frame = read(tmp_path, "\n".join(lines))
    assert frame.to_dict("list") == {"dust": [0.5] * 4, "heat": [7] * 4}


def test_a_short_title_is_not_a_header_over_row_names(tmp_path):
    assert read(tmp_path, "Three readings\n7 1 2\n3 4 5\n9 1 1\n").shape == (3, 3)


@pytest.mark.parametrize("n_rows", [12, 50_000])
@pytest.mark.parametrize(
    "odd", [['"ld,Old', 'Pod"em'], ['"open', 'shut"'], ['"Big" Lake', "x"], ["x", '"last']]
)
def test_a_quotation_mark_in_an_unquoted_dump_is_text(tmp_path, n_rows, odd):
    aliases = ["Somewhere"] * n_rows
    aliases[-5], aliases[-1] = odd
    text = "".join(f"{i}\t{alias}\t{i / 4}\n" for i, alias in enumerate(aliases))
    assert read(tmp_path, text)["column_2"].tolist() == aliases
    assert len(load_points(tmp_path / "table.csv", columns=["column_3"])) == n_rows


@pytest.mark.parametrize("place", range(3))
def test_quoted_cells_between_tabs_may_still_span_lines(tmp_path, place):
    notes = ["one\ntwo", 'say "hi"\n', "a\tb", "plain", "gap\n\nend", "plain"] + ["plain"] * 6
    frame = pd.DataFrame({"x": np.arange(12) / 4, "y": np.arange(12) / 8})
    frame.insert(place, "note", notes)
    read_back = read(tmp_path, frame.to_csv(sep="\t", index=False, lineterminator="\n"))
    assert read_back["note"].tolist() == [note.strip() for note in notes]


def saved_sheet(path, rows, formats=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for column, number_format in zip(book.active.columns, formats, strict=False):
        for cell in column[1:]:
            cell.number_format = number_format
    book.save(path)
    return path


def test_escapes_in_a_workbook_are_decoded(tmp_path):
    rows = [["x", "reply_x000D_"], [1, "yes_x000D_\n"], [2, "yes"], [3, "a_x0020_b"]]
    frame = read_table(saved_sheet(tmp_path / "a.xlsx", rows))
    assert frame["reply"].tolist() == ["yes", "yes", "a_x0020_b"]


@pytest.mark.parametrize("number_format", ["[h]:mm:ss", "h:mm"])
def test_durations_over_a_day_in_a_workbook(tmp_path, number_format):
    hours = [3, 24, 30.5, 2000]
    rows = [["wait", "x"], *([hour / 24, 1] for hour in hours)]
    frame = read_table(saved_sheet(tmp_path / "a.xlsx", rows, [number_format]))
    assert frame["wait"].tolist() == [3600 * hour for hour in hours]


def test_durations_over_a_day_in_polars():
    waits = [datetime.timedelta(hours=hours) for hours in (3, 60)]
    table = table_of_frame(pytest.importorskip("polars").DataFrame({"wait": waits}))
    assert checked(table, "wait", read_numbers(table, "wait")).tolist() == [10_800, 216_000]


def test_what_a_numpy_mask_hides_is_missing():
    table = table_of_frame(np.ma.masked_equal([[1, -99], [3, 4]], -99))
    values = [read_numbers(table, name).values for name in table.columns]
    np.testing.assert_array_equal(values, [[1, 3], [np.nan, 4]])


@pytest.mark.parametrize("name", ["a.arff", "a.txt"])
def test_arff_is_refused_by_name(tmp_path, name):
    (tmp_path / name).write_text("% Stones\n\n@RELATION stones\n@attribute a real\n@data\n1\n2\n")
    with pytest.raises(ValueError, match=r"ARFF files cannot be read: save .* CSV"):
        read_table(tmp_path / name)


def test_a_strict_workbook_is_refused_by_name(tmp_path):
    usual = b"schemas.openxmlformats.org/spreadsheetml/2006"
    with (
        zipfile.ZipFile(saved_sheet(tmp_path / "a.xlsx", [["x"], [1]])) as source,
        zipfile.ZipFile(tmp_path / "b.xlsx", "w") as strict,
    ):
        for name in source.namelist():
            strict.writestr(
                name, source.read(name).replace(usual, b"purl.oclc.org/ooxml/spreadsheetml")
            )
    with pytest.raises(ValueError, match=r"Strict Open XML.*save it as"):
        read_table(tmp_path / "b.xlsx")


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts threads in /proc")
def test_no_reader_starts_a_thread_when_told_to_use_one(tmp_path):
    frame = pd.DataFrame(np.arange(300_000).reshape(-1, 3) % 9973, columns=["a", "b", "c"])
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    script = """
import os, sys, pandas, pyarrow.parquet
from ckmeans.io.files import ReadOptions, open_table
before = os.listdir("/proc/self/task")
assert [open_table(path, ReadOptions(n_threads=1)).n_rows for path in sys.argv[1:]] == [100_000] * 2
assert os.listdir("/proc/self/task") == before
"""
    subprocess.run([sys.executable, "-c", script, *tmp_path.iterdir()], check=True)
