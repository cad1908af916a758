"""Text files as people save them, read as points: with NumPy alone, or large ones with Arrow."""

import gzip
import os

import numpy as np
import pytest

from ckmeans import load_points
from ckmeans.io.cells import parse_number

POINTS = [[1.5, -2.25], [1200.0, 4.0], [0.125, 6.5]]


@pytest.fixture(params=["small", "as if large"])
def written(tmp_path, request, monkeypatch):
    if request.param != "small":
        pytest.importorskip("pyarrow")
        monkeypatch.setattr("ckmeans.io.files._LEAST_BYTES_FOR_ARROW", 0)
        monkeypatch.setattr("ckmeans.io.files._LEAST_BYTES_OF_NUMBERS", 0)

    def write(text, name="points.txt"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


SAME_POINTS = {
    "tabs": "1.5\t-2.25\n1200\t4\n0.125\t6.5\n",
    "commas, no last line end": "1.5,-2.25\n1200,4\n0.125,6.5",
    "semicolons and a header": "x;y\n1.5;-2.25\n1200;4\n0.125;6.5\n",
    "aligned with spaces": "     x      y\n   1.5  -2.25\n  1200      4  \n 0.125    6.5\n",
    "aligned with tabs": "1.5\t\t-2.25\n1200\t4\n0.125 \t 6.5\n",
    "decimal commas": "x;y\n1,5;-2,25\n1200;4\n0,125;6,5\n",
    "decimal commas and spaces": "1,5 -2,25\n1200,0 4,0\n0,125 6,5\n",
    "decimal commas in quotes": '"1,5","-2,25"\n1200,4\n"0,125","6,5"\n',
    "thousands commas": '1.5,-2.25\n"1,200",4\n0.125,6.5\n',
    "thousands points": "1,5;-2,25\n1.200;4\n0,125;6,5\n",
    "thousands spaces": "1,5;-2,25\n1\u00a0200;4\n0,125;6,5\n",
    "byte-order mark": "\ufeff1.5,-2.25\r\n1200,4\r\n0.125,6.5\r\n",
    "old Mac line ends": "x,y\r1.5,-2.25\r1200,4\r0.125,6.5\r",
    "blank lines": "\n\n1.5,-2.25\n  \n1200,4\n,\n0.125,6.5\n\n",
    "padding": 'x , y\n 1.5 , -2.25\n1200, "4"\n0.125 ,6.5 \n',
    "title": "Survey of 2024, north\n\nx,y\n1.5,-2.25\n1200,4\n0.125,6.5\n",
    "title and no header": "Survey\n1.5\t-2.25\n1200\t4\n0.125\t6.5\n",
    "padded title": "Survey,\n,\nx,y\n1.5,-2.25\n1200,4\n0.125,6.5\n",
    "export details": "Year:,2024\nx,y\n1.5,-2.25\n1200,4\n0.125,6.5\n",
    "comments": "# made on 5 May\n# x y\n1.5 -2.25\n1200 4\n0.125 6.5\n# the very end\n",
    "units": "x,y\n(cm),kg\n1.5,-2.25\n1200,4\n0.125,6.5\n",
    "declared delimiter": "sep=:\nx:y\n1.5:-2.25\n1200:4\n0.125:6.5\n",
    "trailing delimiter": "x,y\n1.5,-2.25,\n1200,4,\n0.125,6.5,\n",
    "code fence": "```csv\n1.5,-2.25\n1200,4\n0.125,6.5\n```\n",
    "Markdown": "| x | y |\n|---|---|\n| 1.5 | -2.25 |\n| 1200 | 4 |\n| 0.125 | 6.5 |\n",
    "row names": '"","x","y"\n"a",1.5,-2.25\n"b",1200,4\n"c",0.125,6.5\n',
    "row names with no heading": '"x" "y"\n"1" 1.5 -2.25\n"2" 1200 4\n"3" 0.125 6.5\n',
    "row names with a heading": "town,x,y\nOld Town,1.5,-2.25\nB,1200,4\nC,0.125,6.5\n",
    "pandas index": ",0,1\n0,1.5,-2.25\n1,1200,4\n2,0.125,6.5\n",
    "years as names": "land,2019,2020\nA,1.5,-2.25\nB,1200,4\nC,0.125,6.5\n",
    "totals": "x,y\n1.5,-2.25\n1200,4\n0.125,6.5\nTotal,8.25\n",
    "totals, an average and a footnote": (
        "n,x,y\na,1.5,-2.25\nb,1200,4\nc,0.125,6.5\nTotal,,8.25\nMean,400.5,2.75\nSource: us,,\n"
    ),
    "short footnote": "x,y\n1.5,-2.25\n1200,4\n0.125,6.5\n\n* rounded\n",
    "earlier results": "x,y,cluster,squared_error\n1.5,-2.25,0,1\n1200,4,1,0\n0.125,6.5,0,1\n",
    "dressed numbers": "$1.5\t(2.25)\n$1,200\t\uff14\n0.125\t65e-1\n",
}


@pytest.mark.parametrize("form", SAME_POINTS)
def test_every_way_of_saving_gives_the_same_points(written, form):
    assert load_points(written(SAME_POINTS[form])).tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,1,2\n3,4,5\n6,7,8\n", [[0, 1, 2], [3, 4, 5], [6, 7, 8]]),
        ("2019,2020\n5,6\n", [[2019, 2020], [5, 6]]),
        ("7\n8\n", [[7], [8]]),
        ("height\n7\n8\n", [[7], [8]]),
        ("7 8\n", [[7, 8]]),
        ("1,5\n2,25\n", [[1, 5], [2, 25]]),
        ("007,1\n008,2\n", [[7, 1], [8, 2]]),
    ],
)
def test_a_first_row_of_numbers_is_data(written, text, expected):
    assert load_points(written(text)).tolist() == expected


def test_a_zero_needs_no_unit_under_a_decimal_comma(written):
    assert load_points(written("x;y\n5,5%;1\n0,00;2\n")).tolist() == [[5.5, 1], [0, 2]]


def test_row_numbers_do_not_make_the_search_for_totals_parse_every_cell(written, monkeypatch):
    parsed = []
    monkeypatch.setattr(
        "ckmeans.io.table.parse_number", lambda *given: parsed.append(given) or parse_number(*given)
    )
    path = written("n,m\n" + "".join(f"{i},{2 * i}\n" for i in range(1, 5001)))
    assert len(load_points(path)) == 5000 and 0 < len(parsed) < 100


def test_the_numbered_header_of_pandas_is_not_a_point(written):
    assert load_points(written("0,1\n" + "0.5,1.5\n" * 12)).shape == (12, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("x,y\n", "no rows below"),
        ("x,y\n1,2\n\n3,oops\n5,6\n7,8\n", r"'y' has 'oops' in line 4 \(data row 2\)"),
        ("about 1,2\n3,4\n5,6\n", "'about 1' in line 1"),
        ("#DIV/0!\t2\n3\t4\n5\t6\n", "'#DIV/0!' in line 1"),
        ("x,y\nfoo,bar\n1,2\n3,4\n5,6\n", "'foo' in line 2"),
        ("1,2\n3,\n5,6\n", "line 2.*missing"),
        ("nan,nan\n3,4\n5,6\n", "line 1.*missing"),
        ("1\t\t2\n\t3\t4\n5\t6\t7\n", "line 2.*missing"),
        ("1,2\n3,1e999\n", "line 2.*not finite"),
        ("1,2\n3,4,5\n6,7\n", "line 2 has 3 cells"),
        ("1\n3,4\n6,7.5\n", "line 1 has 1 cell"),
        ("150 4\n1 2 3 4\n5 6 7 8\n", "line 1 has 2 cells"),
        ('x,y\n1,"2\n3,4\n5,6\n', "line 2 opens a quote"),
        ("x\ty\n1,234\t1\n2,345\t2\n", "could be 1234 or 1.234"),
        (";age;pay\n;41;950\n;30;28.000\n", "'pay' has '28.000', which could be 28 or 28000"),
        ("height\n1,5\n2,25\n", "one number or two"),
        ("x,y\n5%,1\n0.05,2\n", "mixes units"),
        ("x,y\n1.5kg,1\n2.5kg,2\n", "'1.5kg' in line 2"),
        ("x,kind\n1,a\n2,a\n", "segment the table"),
        ("x,y\n1,2\n".encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_a_fault_or_doubt_is_named(written, text, message):
    with pytest.raises(ValueError, match=f"points.txt: .*{message}"):
        load_points(written(text))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("x\ty\n1,234\t1\n", {"decimal": ","}, [[1.234, 1]]),
        ("x\ty\n1,234\t1\n", {"decimal": "."}, [[1234, 1]]),
        ("age;pay\n30;28.000\n", {"decimal": ","}, [[30, 28000]]),
        ("age;pay\n30;28.000\n", {"decimal": "."}, [[30, 28]]),
        ("age;pay\n30,5;28.000\n", {}, [[30.5, 28000]]),
        ("age;pay\n30.5;28.000\n", {}, [[30.5, 28]]),
        ("height\n1,5\n2,25\n", {"decimal": ","}, [[1.5], [2.25]]),
        ("Title\n1,5\n2,25\n", {"delimiter": ","}, [[1, 5], [2, 25]]),
        ("10,20\n1,2\n", {"header": True}, [[1, 2]]),
        ("0,1\n" + "0.5,1.5\n" * 12, {"header": False}, [[0, 1]] + [[0.5, 1.5]] * 12),
        ("x,y\n1,2\n".encode("utf-16"), {"encoding": "utf-16"}, [[1, 2]]),
        ("a,Kind,c\n1,u,3\n4,u,6\n", {"columns": ["C", "a"]}, [[3, 1], [6, 4]]),
    ],
)
def test_an_option_settles_a_doubt(written, text, options, expected):
    assert load_points(written(text), **options).tolist() == expected


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[("1,23,456", 123456), ("1'200.5", 1200.5), ("\u22123", -3), ("3-", -3), ("45 %", 45)],
        *[("10²", None), ("1_000", None), ("1,2,3", None), ("--3", None), ("(3", None)],
        *[("2024-01", None), ("$.", None), ("0,123", None), ("1 2", None)],
        *[(" $-   ", 0), ("- €", 0)],
    ],
)
def test_spellings_of_numbers(cell, value):
    assert parse_number(cell, ".") == value


def test_a_fault_far_below_the_sample_is_found(written):
    with pytest.raises(ValueError, match="'x' in line 3001"):
        load_points(written("1.5 2\n" * 3000 + "1.5 x\n"))


@pytest.mark.parametrize("shape", [(40_000, 3), (700, 300)])
def test_every_digit_of_a_long_or_wide_file_is_kept(written, shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) * 10.0 ** rng.integers(-300, 300, shape)
    points = load_points(written("\n".join(",".join(map(repr, row)) for row in X.tolist())))
    assert points.flags.c_contiguous and (points == X).all()


def test_gzip(written):
    packed = gzip.compress(SAME_POINTS["title"].encode())
    assert load_points(written(packed, "points.txt.GZ")).tolist() == POINTS
    with pytest.raises(ValueError, match="damaged"):
        load_points(written(packed[:-12], "points.txt.gz"))


def test_npy_keeps_its_dtype_and_can_stay_on_disk(tmp_path):
    path = tmp_path / "points.npy"
    np.save(path, np.array(POINTS, np.float16))
    loaded, mapped = load_points(path), load_points(path, mmap=True)
    assert (type(loaded), type(mapped), loaded.dtype) == (np.ndarray, np.memmap, np.float16)
    assert loaded.tolist() == mapped.tolist() == POINTS
    assert load_points(path, columns=["column_2"]).tolist() == [[-2.25], [4], [6.5]]
    with pytest.raises(ValueError, match="no column named '1'"):
        load_points(path, columns=[1])


def test_bad_npy_files_are_refused(tmp_path):
    path = tmp_path / "points.npy"
    np.save(path, np.array([[{}]], object))
    with pytest.raises(ValueError, match=r"not a \.npy of numbers"):
        load_points(path)
    np.save(path, np.zeros((2, 3, 4)))
    with pytest.raises(ValueError, match=r"shape \(2, 3, 4\)"):
        load_points(path)
    np.save(path, np.zeros((100, 3)))
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(ValueError, match="damaged"):
        load_points(path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_before_it_blocks(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="pipe or device"):
        load_points(tmp_path / "pipe")


def test_an_endless_line_is_refused(written):
    with pytest.raises(ValueError, match="a line is longer than"):
        load_points(written(gzip.compress(b"1" * 17_000_000, 1), "points.gz"))


def test_published_point_files_read_as_numpy_reads_them(data_dir):
    for name in (
        "book/testSet.txt",
        "sipu/dim032.txt",
        "mssc/page_blocks.txt.gz",
        "mssc/gr666.txt",
    ):
        np.testing.assert_array_equal(load_points(data_dir / name), np.loadtxt(data_dir / name))
