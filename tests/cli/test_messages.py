"""Help, errors and exit status of every command."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from command_tools import in_new_process

import ckmeans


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


@pytest.mark.parametrize(
    "command", ["fit a\u202e.csv -k 2 --columns 1", "segment a\u202e.csv -k 2"]
)
def test_bidirectional_controls_do_not_reach_the_terminal(run, command):
    text = "Title\u2067\n\nx\u202e,kind\n" + "1.5,ye\u2066s\n9,no\u200f\n" * 6
    Path("a\u202e.csv").write_text(text, encoding="utf-8")
    shown = "".join([*run(command), *run(f"{command} --ignore absent", 1)])
    assert "12 rows" in shown
    assert shown.isascii()
