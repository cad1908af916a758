"""ckmeans segment."""

import numpy as np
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
