"""read_table: one table from every kind of file."""

import numpy as np
import pytest

from ckmeans import read_table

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
