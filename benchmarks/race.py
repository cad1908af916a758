"""The vocabulary in which suites are declared."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from benchmarks import workloads

OURS = "ckmeans"
SSE = "SSE"

Measures = dict[str, float]


@dataclass(frozen=True)
class Job:
    """Work that is ready to time. Only ``run`` is timed; ``assess`` judges what it returned."""

    run: Callable[[], Any]
    assess: Callable[[Any], Measures] = lambda _: {}
    close: Callable[[], object] = lambda: None


# Given the rows and k, an entry imports its library and prepares the job.
Entry = Callable[[Any, int], Job]


@dataclass(frozen=True)
class Case:
    """One row of a table: an input, and each contender's way to do the job on it."""

    name: str
    data: Callable[[], Any]
    k: int
    entries: Mapping[str, Entry]


@dataclass(frozen=True)
class Suite:
    """One table of results."""

    title: str
    cases: Callable[[], Iterable[Case]]
    note: str = ""
    # What the fastest other contender's time over that of OURS means; None leaves it out.
    ratio: str | None = "Ratio"
    # A contender repeats its job until it has spent this long. Zero means a single run.
    repeat_seconds: float = 1.0
    # Whether a contender is stopped once it is clearly not the fastest.
    abandon_slow: bool = True
    # Contenders that do a lesser job: their times are shown, but stay out of the ratio.
    unranked: tuple[str, ...] = ()
    # Whether every contender is ckmeans, in which case they share a process.
    internal: bool = False
    # Whether every job gets a new process, which peak memory and resource limits need.
    isolated: bool = False
    peak_memory: bool = False


def workload_cases(pairs: Iterable[tuple[str, int]], entries: Mapping[str, Entry]) -> list[Case]:
    return [Case(f"{name}, k={k}", partial(workloads.load, name), k, entries) for name, k in pairs]
