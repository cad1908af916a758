"""The `ckmeans` command."""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Sequence

from ckmeans.cli import commands
from ckmeans.cli.arguments import parse_arguments
from ckmeans.cli.console import tell

# What a shell reports for a process that SIGINT or SIGPIPE ended.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            _run(argv)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        tell("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes again on exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        tell(f"error: {place}{error.strerror or error}")
        return 1
    except (ValueError, TypeError, ImportError, MemoryError) as error:
        tell(f"error: {str(error) or 'out of memory'}")
        return 1
    return 0


def _run(argv: Sequence[str] | None) -> None:
    arguments = parse_arguments(argv)
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
        getattr(commands, arguments.command)(arguments)
