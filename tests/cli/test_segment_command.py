"""ckmeans segment."""

import re
from pathlib import Path

import numpy as np
import pytest
from command_tools import cells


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


def test_a_chosen_k_comes_with_the_way_to_more_groups(run):
    run("sample voters voters.csv --rows 300")
    assert "The best larger one is -k 5." in run("segment voters.csv -k 3:5").out
    assert "larger" not in run("segment voters.csv -k 4").out


def write_poll(name, n_young=20):
    rows = [f"{20 + i % 7},S,left,0.5" for i in range(n_young)]
    rows += [f"{60 + i % 5},{'ML'[i % 2]},{'left' if i < 2 else 'right'},3" for i in range(10)]
    Path(name).write_text("\n".join(["age,size,vote,wt", *rows]) + "\n")


def test_weights_scales_profile_and_report(run):
    write_poll("poll.csv")
    line = "segment poll.csv -k 2 --weights 4 --profile vote --scale size=S,M,L"
    result = run(f"{line} --json --report poll.html")
    assert [(group["size"], group["share"]) for group in result["groups"]] == [
        (10, 0.75),
        (20, 0.25),
    ]
    assert result["groups"][0]["profile"] == {"vote": {"left": 0.2, "right": 0.8}}
    assert [c["use"] for c in result["columns"]] == ["number", "scale", "profile", "weights"]
    assert "S &lt; M &lt; L" in Path("poll.html").read_text("utf-8")
    text = run(line).out
    assert "Group 0: 10 rows (75% by weight), stable" in text
    assert re.search(r"vote: right +80% +0% +60%", text)


def test_from_keeps_the_numbers_and_predict_names_changed_units(run):
    write_poll("first.csv")
    write_poll("second.csv", n_young=5)
    run("segment first.csv -k 2 --model m.npz")
    assert run("segment second.csv --from m.npz --json")["sizes"] == [5, 10]
    assert run("predict m.npz second.csv").err == ""
    Path("months.csv").write_text("age,size,vote,wt\n250,S,left,0.5\n740,L,right,3\n")
    assert "'age' runs from 250 to 740" in run("predict m.npz months.csv").err


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--scale size", 2, "as in size=S,M,L"),
        ("--scale size=S,M", 1, "'L' in line 23"),
        ("--report poll.csv", 1, "would overwrite the input"),
        ("--from points.npz", 1, "needs a model that `ckmeans segment` saved"),
        ("--from points.npz --model points.npz", 1, "would overwrite the input"),
    ],
)
def test_bad_options(run, options, status, message):
    write_poll("poll.csv")
    run("fit points.txt -k 2 --model points.npz")
    assert message in run(f"segment poll.csv {options}", status).err
