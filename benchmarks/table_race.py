"""Races ``ckmeans segment`` against a pandas and scikit-learn script, and times small jobs.

Run ``python -m benchmarks.table_race``. Each contender is a whole process, imports included.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

K = 8
N_NUMBERS = 11
ANSWER_COUNTS = [2, 2, 3, 4, 5, 6, 8, 12]  # With the numbers and an identifier: 20 columns.


def write_table(path: str, n_rows: int) -> None:
    """Generate K equal, overlapping groups, with 2% of the cells missing in every third column."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    groups = rng.integers(K, size=n_rows)
    columns: dict[str, Any] = {}
    for i in range(N_NUMBERS):
        values = rng.normal(rng.normal(size=K)[groups] + 5) * 10 ** (i % 4)
        columns[f"number_{i}"] = values.round(2) if i % 2 == 0 else values.round().astype(int)
    for i, n_answers in enumerate(ANSWER_COUNTS):
        usual = rng.integers(n_answers, size=K)[groups]
        picks = np.where(rng.random(n_rows) < 0.6, usual, rng.integers(n_answers, size=n_rows))
        columns[f"text_{i}"] = np.array([f"answer {chr(97 + j)}" for j in range(n_answers)])[picks]
    frame = pd.DataFrame(columns)
    for name in frame.columns[::3]:
        frame[name] = frame[name].mask(rng.random(n_rows) < 0.02)
    frame.insert(0, "id", [f"R{row:07d}" for row in range(n_rows)])
    frame.to_csv(path, index=False)


def segment_with_scikit_learn(path: str) -> None:
    """The same job as one would write it: impute, scale, encode, cluster and summarise."""
    import numpy as np
    import pandas as pd
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    frame = pd.read_csv(path).drop(columns="id")
    numbers, text = frame.select_dtypes("number"), frame.select_dtypes(exclude="number")
    scaled = np.nan_to_num(StandardScaler().fit_transform(numbers), copy=False)
    answers = OneHotEncoder(sparse_output=False).fit_transform(text)
    model = KMeans(K, random_state=0, copy_x=False).fit(np.hstack([scaled, answers]))
    means = numbers.groupby(model.labels_).mean()
    modes = text.groupby(model.labels_).agg(lambda column: column.value_counts().idxmax())
    sizes = np.bincount(model.labels_).tolist()
    print(json.dumps({"sizes": sizes, "groups": means.join(modes).to_dict("records")}))


def _calling(function: str, *arguments: object) -> list[str]:
    return ["-c", f"from benchmarks.table_race import {function}; {function}(*{arguments!r})"]


def _measure(arguments: list[str]) -> dict[str, float]:
    """Run Python once. This process stays small, as a child's peak starts from its parent's."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"python {' '.join(arguments)} failed")
    peak = usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)
    sizes = json.loads(output)["sizes"]
    shares = {"smallest_share": min(sizes) / sum(sizes), "largest_share": max(sizes) / sum(sizes)}
    return {"seconds": seconds, "peak_mib": peak, "k": len(sizes), **shares}


def main() -> None:
    from benchmarks import environment

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts")
    parser.add_argument("--save", type=Path, metavar="OUT.json", help="also write the figures")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        table, voters, points = (f"{folder}/{name}.csv" for name in ("table", "voters", "points"))
        for step in (
            _calling("write_table", table, options.rows),
            ["-m", "ckmeans", "sample", "points", points, "--rows", "200"],
            ["-m", "ckmeans", "sample", "voters", voters],
        ):
            subprocess.run([sys.executable, *step], check=True, stdout=subprocess.DEVNULL)
        commands = {
            "ckmeans segment": ["-m", "ckmeans", "segment", table, "-k", str(K), "--json", "-q"],
            "pandas + scikit-learn": _calling("segment_with_scikit_learn", table),
            "segment, choosing k": ["-m", "ckmeans", "segment", table, "--json", "-q"],
            "segment, 2,000 voters": ["-m", "ckmeans", "segment", voters, "--json", "-q"],
            "ckmeans fit, 200 rows": ["-m", "ckmeans", "fit", points, "-k", "5", "--json"],
        }
        rounds = [list(map(_measure, commands.values())) for _ in range(options.repeats)]
    best = {
        name: min(runs, key=lambda run: run["seconds"])
        for name, runs in zip(commands, zip(*rounds, strict=True), strict=True)
    }

    machine = environment.describe()
    print(f"{machine['processor']}, {machine['cpus']} CPUs; {', '.join(machine['versions'])}")
    print(f"{options.rows:,} generated rows of 20 columns, k = {K}\n")
    print(f"{'':24}{'seconds':>9}{'peak MiB':>10}{'k':>4}  shares of the groups")
    for name, run in best.items():
        shares = f"{run['smallest_share']:.1%} to {run['largest_share']:.1%}"
        print(f"{name:24}{run['seconds']:9.2f}{run['peak_mib']:10.0f}{run['k']:4}  {shares}")
    ours, theirs, *_ = best.values()
    speed, memory = theirs["seconds"] / ours["seconds"], ours["peak_mib"] / theirs["peak_mib"]
    print(f"\nsegment is {speed:.1f} times as fast, with {memory:.0%} of the memory")
    if options.save:
        figures = {"environment": machine, "rows": options.rows, "runs": best}
        options.save.write_text(json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    main()
