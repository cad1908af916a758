"""Messages for the person at the terminal. Standard output carries only results."""

from __future__ import annotations

import sys

from ckmeans.io.cells import tidy


def tell(message: str) -> None:
    print("ckmeans:", tidy(message), file=sys.stderr)


def tell_notes(notes: list[str], quiet: bool) -> None:
    for note in [] if quiet else notes:
        tell(f"note: {note}")


def verbosity(quiet: bool) -> int:
    return int(sys.stderr.isatty() and not quiet)
