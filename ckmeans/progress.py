"""Progress on standard error: a tqdm bar on a terminal that has it, and otherwise plain lines."""

from __future__ import annotations

import importlib.util
import sys
import time
from typing import Any

from ckmeans.extras import require

_SECONDS_BETWEEN_LINES = 1.0


class Progress:
    """Shows nothing. The clock is read only for display, never for a decision about the result."""

    def stage(self, name: str, total: int | None = None) -> None:
        """Begin a named part of the work, of `total` steps if that is known."""

    def step(self, count: int = 1) -> None:
        """Count steps of the current stage."""

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *details: object) -> None:
        pass


class _Lines(Progress):
    def __init__(self) -> None:
        # A person at a terminal needs no word of quick work; a log gets every stage.
        self._every_stage = not sys.stderr.isatty()
        self._name, self._of, self._done, self._shown = "", "", 0, time.monotonic()

    def stage(self, name: str, total: int | None = None) -> None:
        self._name, self._of, self._done = name, f" of {total}" if total else "", 0
        if self._every_stage:
            print(f"ckmeans: {name}", file=sys.stderr, flush=True)

    def step(self, count: int = 1) -> None:
        self._done += count
        if time.monotonic() - self._shown > _SECONDS_BETWEEN_LINES:
            self._shown = time.monotonic()
            print(f"ckmeans: {self._name}: {self._done}{self._of}", file=sys.stderr, flush=True)


class _Bar(Progress):
    def __init__(self) -> None:
        self._bar: Any = require("tqdm", "progress").tqdm(leave=False, unit=" steps", delay=0.2)

    def stage(self, name: str, total: int | None = None) -> None:
        self._bar.set_description_str(name, refresh=False)
        self._bar.total = total
        self._bar.update(-self._bar.n)

    def step(self, count: int = 1) -> None:
        self._bar.update(count)

    def __exit__(self, *details: object) -> None:
        self._bar.close()


SILENT = Progress()


def progress_for(verbose: int) -> Progress:
    if not verbose:
        return SILENT
    return _Bar() if sys.stderr.isatty() and importlib.util.find_spec("tqdm") else _Lines()
