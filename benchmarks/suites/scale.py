"""Large inputs: growth, memory maps, a memory limit, 64-bit indices, and Dask."""

import resource
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import entries, reference, workloads
from benchmarks.race import OURS, Case, Entry, Job, Suite
from benchmarks.sources import pypi_module

BASE_SHAPE = {"n": 100_000, "d": 16, "k": 50}
DATA_LIMIT = 2**30
DASK_ITERATIONS = 10
DASK_PARTITIONS = 8

timed_lloyd = entries.lloyd(OURS, assess=entries.no_measures)
timed_default_fit = entries.fit(OURS, assess=entries.no_measures)


def on_generated(
    entry: Entry, generate: Callable[..., np.ndarray], n: int, d: int, k: int
) -> Entry:
    return lambda *_: entry(generate(n, d, k), k)


def growth_cases() -> list[Case]:
    jobs = {
        "25 iterations on noise": (timed_lloyd, lambda n, d, _: workloads.noise(n, d)),
        "default fit on k groups": (timed_default_fit, workloads.blobs),
    }
    return [
        Case(
            f"{title}, ten times {size}",
            lambda: None,
            0,
            {
                OURS: on_generated(*job, **BASE_SHAPE),
                "ten times": on_generated(*job, **(BASE_SHAPE | {size: 10 * BASE_SHAPE[size]})),
            },
        )
        for title, job in jobs.items()
        for size in BASE_SHAPE
    ]


def mapped(workload: str) -> np.ndarray:
    return np.load(workloads.cached_file(workload), mmap_mode="r")


def in_memory(entry: Entry) -> Entry:
    return lambda X, k: entry(np.array(X), k)


def memmap_cases() -> list[Case]:
    jobs = {"25 iterations": timed_lloyd, "predict": entries.predict(OURS)}
    return [
        Case(
            f"{title}: {name}, k={k}",
            partial(mapped, name),
            k,
            {OURS: in_memory(entry), "memory map": entry},
        )
        for title, entry in jobs.items()
        for name, k in [("fashion", 10), ("fashion", 256), ("photo", 64)]
    ]


def fit_under_limit(X: np.ndarray, k: int) -> Job:
    resource.setrlimit(resource.RLIMIT_DATA, (DATA_LIMIT, DATA_LIMIT))
    return entries.fit(OURS)(X, k)


def fashion_past_int32() -> np.ndarray:
    pictures = workloads.load("fashion").astype(np.uint8)
    return np.tile(pictures, (2**31 // pictures.size + 1, 1))


def check_last_rows(X: np.ndarray, models: list[Any]) -> dict[str, float]:
    """Check the labels of the rows on both sides of element 2³¹."""
    last = slice(-60_000, None)
    return entries.label_check(X[last], models[0].cluster_centers_)(models[0].labels_[last])


def large_cases() -> list[Case]:
    limited = {OURS: fit_under_limit, "in memory, no limit": in_memory(entries.fit(OURS))}
    checked = {OURS: entries.lloyd(OURS, iterations=3, assess=check_last_rows)}
    return [
        Case(
            "default fit of a 960,000 x 784 float16 map under RLIMIT_DATA of 1 GiB",
            partial(mapped, "shifted_fashion"),
            10,
            limited,
        ),
        Case(
            "3 iterations on 2,760,000 x 784 uint8, past 2³¹ elements",
            fashion_past_int32,
            10,
            checked,
        ),
    ]


def dask_lloyd(module: str, distribution: str) -> Entry:
    def prepare(X: np.ndarray, k: int) -> Job:
        make, distributed = pypi_module(module, distribution).KMeans, pypi_module("distributed")
        parameters = entries.from_start(reference.shared_start(X, k), DASK_ITERATIONS)
        client = distributed.Client(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            silence_logs="ERROR",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        )
        pieces = client.scatter(np.array_split(X, DASK_PARTITIONS))
        arrays, shape = pypi_module("dask.array"), (len(X) // DASK_PARTITIONS, X.shape[1])
        rows = arrays.concatenate([arrays.from_delayed(each, shape, X.dtype) for each in pieces])
        rows = rows.persist()
        distributed.wait(rows)
        return Job(
            lambda: make(n_clusters=k, **parameters).fit(rows).cluster_centers_,
            entries.sse_of_centers(X),
            client.close,
        )

    return prepare


def dask_cases() -> list[Case]:
    contenders = {
        OURS: dask_lloyd("ckmeans", "."),
        "dask-ml": dask_lloyd("dask_ml.cluster", "dask-ml"),
    }
    rows = partial(workloads.blobs, 1_500_000, 25, 50, "float64")
    return [Case("1,500,000 x 25, k=50", rows, 50, contenders)]


comparison = partial(Suite, internal=True, abandon_slow=False, repeat_seconds=0.3)

SUITES = {
    "scale_growth": comparison(
        "Growth at ten times the size",
        growth_cases,
        "The base is n={n:,}, d={d}, k={k}, in float32.".format(**BASE_SHAPE),
        ratio="Growth",
    ),
    "scale_memmap": comparison("A cached float32 map against an array", memmap_cases, ratio="Cost"),
    "scale_large": comparison(
        "Inputs of several gigabytes, k=10",
        large_cases,
        "Labels past 2³¹ elements are checked on the last 60,000 rows.",
        ratio=None,
        repeat_seconds=0,
        isolated=True,
    ),
    "dask": Suite(
        f"{DASK_ITERATIONS} iterations on two Dask worker processes",
        dask_cases,
        f"The rows are already on the workers, in {DASK_PARTITIONS} partitions.",
        repeat_seconds=4,  # Long enough to repeat dask-ml, whose first run compiles its kernel.
    ),
}
