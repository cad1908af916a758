"""ckmeans predict."""

from pathlib import Path

import ckmeans


def test_predict_matches_columns_by_name(run):
    run("fit shops.csv -k 2 --columns x,y --model m.npz")
    right = int(ckmeans.load("m.npz").cluster_centers_[:, 0].argmax())
    Path("new.csv").write_text("Y,other,x\n1,a,8\n9,b,0\n")
    result = run("predict m.npz new.csv --json")
    assert (result["labels"], result["sse"]) == ([right, 1 - right], 4 + 64)
    assert run("predict m.npz points.txt --json")["sizes"][right] == 3
    Path("short.csv").write_text("x,z\n1,2\n")
    assert "no column named 'y'" in run("predict m.npz short.csv", 1).err
