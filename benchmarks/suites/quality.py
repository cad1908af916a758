"""How good the clusters are, on published test sets in the folder that ``CKMEANS_DATA`` names.

The folder holds whitespace-separated text, optionally gzipped: ``sipu/NAME.txt`` beside
``sipu/NAME.labels.txt``, ``mssc/NAME.txt``, and ``mssc/best_known.csv`` with the columns
``dataset``, ``k`` and ``best_sse``.
"""

import csv
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import entries, reference, workloads
from benchmarks.entries import BKMEANS, SKLEARN, library
from benchmarks.race import OURS, SSE, Case, Entry, Job, Measures, Suite
from benchmarks.sources import MissingInputError, pypi_module

SMALL_SIPU = {
    "s1": 15,
    "s2": 15,
    "s3": 15,
    "s4": 15,
    "a1": 20,
    "a2": 35,
    "a3": 50,
    "unbalance": 8,
    "d31": 31,
    "r15": 15,
    "dim032": 16,
}
SIPU = SMALL_SIPU | {"birch1": 100, "birch2": 100}
SIPU_SEEDS = 10

PLANE_SETS = ("gr666", "u1060", "pcb3038", "d15112")
TABLE_SETS = ("glass", "image_segmentation", "page_blocks", "pendigit")
LARGE_SETS = [("letter", 26), ("pla85900", 25), ("skin_segmentation", 25)]
REAL_SETS = [(name, k) for name in PLANE_SETS + TABLE_SETS for k in (10, 50)] + LARGE_SETS
REAL_SEEDS = 10
RECORD_TOLERANCE = 1e-5  # Records are printed to between five and seven digits.


def data_file(name: str) -> Path:
    folder = os.environ.get("CKMEANS_DATA")
    for file in (name, f"{name}.gz"):
        if folder and Path(folder, file).exists():
            return Path(folder, file)
    raise MissingInputError(f"Set CKMEANS_DATA to a folder that holds {name}.")


def file_case(stem: str, k: int, contenders: dict[str, Entry]) -> Case:
    read = partial(np.loadtxt, data_file(f"{stem}.txt"))
    return Case(f"{Path(stem).name}, k={k}", read, k, contenders)


def defaults_and_ten_starts(**options: Any) -> dict[str, Entry]:
    return {
        OURS: entries.fit(OURS, **options),
        SKLEARN: entries.fit(SKLEARN, **options),
        f"{SKLEARN}, ten starts": entries.fit(SKLEARN, n_init=10, **options),
    }


def count_complete_runs(name: str, X: np.ndarray, models: list[Any]) -> Measures:
    labels = np.loadtxt(data_file(f"sipu/{name}.labels.txt"))
    truth = np.array([X[labels == label].mean(axis=0) for label in np.unique(labels)])
    complete = sum(reference.centroid_index(each.cluster_centers_, truth) == 0 for each in models)
    return {"Count of runs that found every true cluster": complete}


def sipu_case(name: str, k: int) -> Case:
    options: dict[str, Any] = {"seeds": SIPU_SEEDS, "assess": partial(count_complete_runs, name)}
    breathing = {BKMEANS: entries.fit(BKMEANS, "BKMeans", **options)}
    return file_case(f"sipu/{name}", k, defaults_and_ten_starts(**options) | breathing)


def compare_with_record(record: float, X: np.ndarray, models: list[Any]) -> Measures:
    excess = entries.mean_sse(X, models)[SSE] / record - 1
    return {
        "SSE above the record (%)": round(100 * excess, 4),
        "Count of records reached": excess <= RECORD_TOLERANCE,
    }


def record_case(record: dict[str, str]) -> Case:
    assess = partial(compare_with_record, float(record["best_sse"]))
    thorough = entries.fit(OURS, refine="thorough", assess=assess)
    return file_case(f"mssc/{record['dataset']}", int(record["k"]), {OURS: thorough})


def record_cases() -> list[Case]:
    with data_file("mssc/best_known.csv").open(encoding="utf-8", newline="") as file:
        return [record_case(record) for record in csv.DictReader(file)]


def choose_k(X: np.ndarray, true_k: int) -> Job:
    choose = library(OURS).choose_k
    return Job(
        lambda: choose(X, range(2, 61), random_state=0).best_k,
        lambda best_k: {"Chosen k": best_k, "Count of true k named": best_k == true_k},
    )


def kmeans1d(X: np.ndarray, k: int) -> Job:
    cluster, column = pypi_module("kmeans1d").cluster, X.ravel().tolist()
    return Job(lambda: np.array(cluster(column, k).centroids)[:, None], entries.sse_of_centers(X))


def one_column_cases() -> list[Case]:
    columns: dict[str, Callable[[], np.ndarray]] = {
        "populations": lambda: workloads.load("populations")[:, None],
        "latitudes": lambda: workloads.load("cities")[:, :1].copy(),
    }
    contenders = {OURS: entries.fit(OURS), "kmeans1d": kmeans1d}
    return [
        Case(f"{name}, k={k}", read, k, contenders)
        for name, read in columns.items()
        for k in (5, 50)
    ]


single_runs = partial(Suite, ratio=None, repeat_seconds=0, abandon_slow=False)

SUITES = {
    "quality_sipu": single_runs(
        "True clusters found on the SIPU sets",
        lambda: [sipu_case(name, k) for name, k in SIPU.items()],
        f"{SIPU_SEEDS} seeds for each set; times are their total. A run counts if its centroid "
        "index is 0.",
    ),
    "quality_sse": single_runs(
        "SSE of default fits on real data",
        lambda: [
            file_case(f"mssc/{name}", k, defaults_and_ten_starts(seeds=REAL_SEEDS))
            for name, k in REAL_SETS
        ],
        f"SSE is the mean over {REAL_SEEDS} seeds, and times are their total.",
    ),
    "quality_records": single_runs(
        'refine="thorough" against published records',
        record_cases,
        f"One seed. A record is reached within a relative {RECORD_TOLERANCE:g}.",
    ),
    "quality_choose_k": single_runs(
        "choose_k over 2 to 60",
        lambda: [file_case(f"sipu/{name}", k, {OURS: choose_k}) for name, k in SMALL_SIPU.items()],
    ),
    "quality_1d": Suite("The optimum for one column", one_column_cases, repeat_seconds=0.3),
}
