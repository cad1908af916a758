"""Runs a suite: one process for each contender, and only one of them busy at a time."""

import json
import math
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchmarks.entries import FAISS
from benchmarks.environment import best_openblas_core
from benchmarks.race import OURS, Case, Suite
from benchmarks.results import Record, Row, fastest_other, forced_isa_column, is_ours

# A first run is stopped after this many times the fastest peer's best, or the floor if longer.
PATIENCE = 2.5
PATIENCE_FLOOR_SECONDS = 1.0
# These would hold the peers' BLAS below the processor's best kernels.
BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclass(frozen=True)
class Selection:
    """Which cases and contenders to run."""

    only: str = ""
    isas: Sequence[str] = ()
    ours: bool = True
    peers: bool = True


def worker_environment(contender: str, isa: str | None) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name not in BLAS_OVERRIDES}
    if isa:
        variables["CKMEANS_ISA"] = isa
    # FAISS's wheel holds OpenBLAS 0.3.15, which gives processors newer than itself its SSE kernels.
    if contender == FAISS and (core := best_openblas_core()):
        variables["OPENBLAS_CORETYPE"] = core
    return variables


class Worker:
    """A contender's process, started on demand. Libraries' thread pools disturb one another."""

    def __init__(self, suite_name: str, environment: dict[str, str]) -> None:
        self._command = [sys.executable, "-m", "benchmarks.worker", suite_name]
        self._environment = environment
        self._process: Any = None

    def time(self, case: str, contender: str, limit: float) -> Record:
        if self._process is None:
            self._process = subprocess.Popen(
                self._command,
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        print(json.dumps([case, contender, limit]), file=self._process.stdin, flush=True)
        if reply := self._process.stdout.readline():
            return json.loads(reply)
        status = self.stop()
        if status == -signal.SIGALRM:
            return {"abandoned_after": limit}
        return {"failure": f"exit status {status}"}

    def stop(self) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        process.communicate()
        return process.returncode


class Runner:
    """Times the cases of one suite. ``close`` ends its processes."""

    def __init__(self, name: str, suite: Suite, selection: Selection) -> None:
        self._name, self._suite, self._selection = name, suite, selection
        self._workers: dict[tuple[str, str | None], Worker] = {}

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    def run(self, case: Case, saved: Row) -> Row:
        """Time a case. ``saved``, its last result, orders the peers or stands in for them."""
        suite, selection = self._suite, self._selection
        row: Row = {}
        if selection.ours:
            row = {name: self._time(case, name) for name in filter(is_ours, case.entries)}
            if suite.repeat_seconds and not suite.internal:
                for isa in selection.isas:
                    row[forced_isa_column(isa)] = self._time(case, OURS, isa=isa)

        others = [name for name in case.entries if not is_ours(name)]
        if not (selection.ours if suite.internal else selection.peers):
            return row | {name: saved[name] | {"saved": True} for name in others if name in saved}
        # The likely winner goes first, so that the rest can be stopped early.
        for name in sorted(others, key=lambda name: saved.get(name, {}).get("seconds", math.inf)):
            best = fastest_other(row) if suite.abandon_slow else None
            limit = max(PATIENCE * best, PATIENCE_FLOOR_SECONDS) if best else 0.0
            row[name] = self._time(case, name, limit)
        return {name: row[name] for name in [*filter(is_ours, row), *others]}

    def _time(self, case: Case, contender: str, limit: float = 0, isa: str | None = None) -> Record:
        key = (OURS if self._suite.internal else contender, isa)
        worker = self._workers.setdefault(key, Worker(self._name, worker_environment(*key)))
        record = worker.time(case.name, contender, limit)
        if self._suite.isolated:
            worker.stop()
        return record | {"unranked": True} if contender in self._suite.unranked else record
