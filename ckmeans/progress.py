"""Progress on standard error: a tqdm bar on a terminal that has it, and otherwise plain lines."""

from __future__ import annotations

import importlib.util
import math
import sys
import time
from typing import Any

from ckmeans.extras import require

_SECONDS_BETWEEN_LINES = 1.0
_LAST_SHIFT = 1e-7  # Over the first, about where labels stop changing.


class Progress:
    """Shows nothing. The clock is read only for display, never for a decision about the result."""

    def stage(self, name: str, total: int | None = None) -> None:
        """Begin a named part of the work, of `total` steps if that is known."""

    def step(self, count: int = 1) -> None:
        """Count steps of the current stage."""

    def iterate(self, n_iter: int, max_iter: int, shift: float, tolerance: float) -> None:
        """Note an iteration of the loop, whose length is not known in advance."""

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *details: object) -> None:
        pass


class _Shown(Progress):
    _name, _done, _first_shift = "", 0, 0.0
    _total: int | None = None

    def stage(self, name: str, total: int | None = None) -> None:
        self._name, self._total, self._done, self._first_shift = name, total, 0, 0.0
        self._begin()

    def step(self, count: int = 1) -> None:
        self._done += count
        self._show()

    def iterate(self, n_iter: int, max_iter: int, shift: float, tolerance: float) -> None:
        """Estimate the share done: the shift falls about geometrically until it is tolerated."""
        first = self._first_shift = self._first_shift or shift
        last, share = max(tolerance, first * _LAST_SHIFT), n_iter / max_iter
        if first > last > 0:
            share = max(share, math.log(first / max(shift, last)) / math.log(first / last))
        self._total = 100
        self.step(max(int(100 * share) - self._done, 0))

    def _begin(self) -> None:
        raise NotImplementedError

    def _show(self) -> None:
        raise NotImplementedError


class _Lines(_Shown):
    def __init__(self) -> None:
        # A person at a terminal needs no word of quick work; a log gets every stage.
        self._every_stage = not sys.stderr.isatty()
        self._shown = time.monotonic()

    def _begin(self) -> None:
        if self._every_stage:
            print(f"ckmeans: {self._name}", file=sys.stderr, flush=True)

    def _show(self) -> None:
        if time.monotonic() - self._shown > _SECONDS_BETWEEN_LINES:
            self._shown = time.monotonic()
            done = f"{min(self._done / self._total, 1):.0%}" if self._total else self._done
            print(f"ckmeans: {self._name}: {done}", file=sys.stderr, flush=True)


class _Bar(_Shown):
    def __init__(self) -> None:
        self._bar: Any = require("tqdm", "progress").tqdm(leave=False, unit=" steps", delay=0.2)

    def _begin(self) -> None:
        self._bar.set_description_str(self._name, refresh=False)
        self._show()

    def _show(self) -> None:
        self._bar.total = self._total
        self._bar.update(self._done - self._bar.n)

    def __exit__(self, *details: object) -> None:
        self._bar.close()


SILENT = Progress()


def progress_for(verbose: int) -> Progress:
    if not verbose:
        return SILENT
    return _Bar() if sys.stderr.isatty() and importlib.util.find_spec("tqdm") else _Lines()
