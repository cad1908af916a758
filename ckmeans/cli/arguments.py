"""The options that several commands share, and what their values mean."""

from __future__ import annotations

import argparse
import csv
import re
from argparse import Namespace
from typing import Any, NoReturn

from ckmeans.cli.console import verbosity
from ckmeans.io.options import ReadOptions
from ckmeans.io.table import Table

FILE_HELP = "delimited text (also .gz), .npy, .xlsx or .parquet"
_MOST_CANDIDATES = 10_000


class UsageError(Exception):
    """Options that are each right, but wrong together."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"ckmeans: error: {message} (see {self.prog} --help)\n")


def whole_number(text: str) -> int:
    if not re.fullmatch("[0-9]+", text):
        raise argparse.ArgumentTypeError(f"expected a whole number from 0, not {text!r}")
    return int(text)


def positive(text: str) -> int:
    if not re.fullmatch("0*[1-9][0-9]*", text):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def _cluster_count(text: str) -> int | str | range:
    if text == "auto":
        return text
    match = re.fullmatch("([0-9]+)(?::([0-9]+))?", text)
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise argparse.ArgumentTypeError(
            f"expected a number from 1, a range such as 2:12, or auto, not {text!r}"
        )
    if match[2] and int(match[2]) - int(match[1]) >= _MOST_CANDIDATES:
        raise argparse.ArgumentTypeError(f"a range holds at most {_MOST_CANDIDATES:,} values of k")
    return range(int(match[1]), int(match[2]) + 1) if match[2] else int(match[1])


def _names(text: str) -> list[str]:
    """Names between commas. One that holds a comma goes in double quotes."""
    return [name.strip() for name in next(csv.reader(text.splitlines() or [""])) if name.strip()]


def _delimiter(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


def add_list(parser: Any, flag: str, purpose: str) -> None:
    parser.add_argument(flag, type=_names, action="extend", metavar="A,B", help=purpose)


def add_search(parser: argparse.ArgumentParser, **k_rule: Any) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help=FILE_HELP)
    add("-k", type=_cluster_count, help="a number, a range such as 2:12, or auto", **k_rule)
    add_list(parser, "--columns", "use only these columns, by name or by number from 1")
    add_list(parser, "--ignore", "do not use these columns")
    add("--seed", type=whole_number, default=0, metavar="S", help="random seed (default: 0)")
    add("--restarts", type=positive, metavar="N", help="keep the best of N starts")


def add_files(parser: argparse.ArgumentParser, *, fits: bool) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object")
    add(
        "--labels",
        metavar="OUT",
        help="write the rows with their clusters (.csv, .tsv, .xlsx, .geojson)",
    )
    add("--verbatim", action="store_true", help="in --labels, leave text that looks like a formula")
    if fits:
        add("--model", metavar="OUT", help="save the model, for ckmeans predict")
        add("--plot", metavar="OUT", help="draw the result (.png, .svg, .pdf)")
    add("-q", "--quiet", action="store_true", help="show no progress and no notes")

    group = parser.add_argument_group("reading FILE (found from its contents by default)")
    add = group.add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    add("--delimiter", type=_delimiter, metavar="C", help="one character, tab or space")
    add("--decimal", metavar="C", help="the decimal mark: . or ,")
    add("--encoding", default="utf-8", metavar="NAME", help="of a text file (default: utf-8)")
    add("--sheet", metavar="NAME", help="of a workbook (default: the fullest)")
    add_list(group, "--missing", "further marks for a missing value, as in --missing=refused,-99")


def read_options(arguments: Namespace) -> ReadOptions:
    names = ("header", "delimiter", "decimal", "encoding", "sheet")
    given = {name: getattr(arguments, name) for name in names}
    return ReadOptions(**given, missing=tuple(arguments.missing or ()))


def search_parameters(arguments: Namespace) -> dict[str, Any]:
    restarts = {"n_init": arguments.restarts} if arguments.restarts else {}
    return {"random_state": arguments.seed, "verbose": verbosity(arguments.quiet), **restarts}


def find_columns(table: Table, wanted: list[str] | None) -> list[str]:
    return table.find(wanted or [], by_position=True)
