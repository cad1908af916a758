"""The `ckmeans` command.

Each subcommand is a module with `PURPOSE`, `EXAMPLES`, `add_arguments` and `run`.
"""

from __future__ import annotations

import io
import os
import sys
import warnings
from argparse import Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence

import ckmeans
from ckmeans.cli import fit, predict, sample, segment
from ckmeans.cli.arguments import Parser, UsageError
from ckmeans.cli.console import tell

_COMMANDS = {"fit": fit, "segment": segment, "predict": predict, "sample": sample}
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
    except UsageError as error:
        tell(f"error: {error}")
        return 2
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        tell(f"error: {place}{error.strerror or error}")
        return 1
    except (ValueError, TypeError, ImportError, MemoryError) as error:
        tell(f"error: {str(error) or 'out of memory'}")
        return 1
    return 0


def _run(argv: Sequence[str] | None) -> None:
    arguments = _parse(argv)
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
        _COMMANDS[arguments.command].run(arguments)


def _parse(argv: Sequence[str] | None) -> Namespace:
    examples = {
        name: [f"  ckmeans {name} {example}" for example in command.EXAMPLES]
        for name, command in _COMMANDS.items()
    }
    first_steps = [examples[name][0] for name in ("sample", "fit", "segment", "predict")]
    parser = Parser(
        prog="ckmeans",
        description="Fast, exact k-means.",
        epilog="\n".join(["examples:", *first_steps]),
        formatter_class=RawDescriptionHelpFormatter,
    )
    version = f"ckmeans {ckmeans.__version__} ({ckmeans.instruction_set})"
    parser.add_argument("--version", action="version", version=version)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in _COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=command.PURPOSE,
            description=f"{command.PURPOSE.capitalize()}.",
            epilog="\n".join(["examples:", *examples[name]]),
            formatter_class=RawDescriptionHelpFormatter,
        )
        command.add_arguments(subparser)
    return parser.parse_args(argv)
