"""The commands, their options and their help."""

from __future__ import annotations

import argparse
import csv
import re
from collections.abc import Sequence
from typing import Any, NoReturn

import ckmeans

_EXAMPLES = {
    "fit": """\
  ckmeans fit points.txt -k 4
  ckmeans fit points.npy -k 2:12 --plot clusters.png
  ckmeans fit towns.csv -k 20 --metric haversine --columns lat,lon --weights population""",
    "segment": """\
  ckmeans segment voters.csv
  ckmeans segment voters.xlsx -k 5 --ignore region --labels grouped.csv --model voters.npz""",
    "predict": """\
  ckmeans predict voters.npz new_voters.csv --labels grouped.csv""",
    "sample": """\
  ckmeans sample points points.txt
  ckmeans sample voters voters.csv --rows 5000""",
}
_SUMMARIES = {
    "fit": "cluster coordinates as they are",
    "segment": "group a table of numbers and text, and explain the groups",
    "predict": "assign new rows with a saved model",
    "sample": "generate a file to try the other commands on",
}
_MOST_CANDIDATES = 10_000
_FILE_HELP = "delimited text (also .gz), .npy, .xlsx or .parquet"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"ckmeans: error: {message} (see {self.prog} --help)\n")


def _whole_number(text: str) -> int:
    if not re.fullmatch("[0-9]+", text):
        raise argparse.ArgumentTypeError(f"expected a whole number from 0, not {text!r}")
    return int(text)


def _positive(text: str) -> int:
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


def _add_list(parser: Any, flag: str, purpose: str) -> None:
    parser.add_argument(flag, type=_names, action="extend", metavar="A,B", help=purpose)


def _add_search(parser: argparse.ArgumentParser, **k_rule: Any) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help=_FILE_HELP)
    add("-k", type=_cluster_count, help="a number, a range such as 2:12, or auto", **k_rule)
    _add_list(parser, "--columns", "use only these columns, by name or by number from 1")
    _add_list(parser, "--ignore", "do not use these columns")
    add("--seed", type=_whole_number, default=0, metavar="S", help="random seed (default: 0)")
    add("--restarts", type=_positive, metavar="N", help="keep the best of N starts")


def _add_files(parser: argparse.ArgumentParser, *, fits: bool) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object")
    add("--labels", metavar="OUT", help="write the rows with their clusters (.csv, .tsv, .xlsx)")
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
    _add_list(group, "--missing", "further marks for a missing value, as in --missing=refused,-99")


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    layout: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter}
    first_examples = [_EXAMPLES[name].splitlines()[0] for name in ("sample", *_SUMMARIES)][:-1]
    parser = _Parser(
        prog="ckmeans",
        description="Fast, exact k-means.",
        epilog="\n".join(["examples:", *first_examples]),
        **layout,
    )
    version = f"ckmeans {ckmeans.__version__} ({ckmeans.instruction_set})"
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    fit, segment, predict, sample = (
        commands.add_parser(
            name,
            help=summary,
            description=f"{summary.capitalize()}.",
            epilog=f"examples:\n{_EXAMPLES[name]}",
            **layout,
        )
        for name, summary in _SUMMARIES.items()
    )

    _add_search(fit, required=True)
    fit.add_argument("--weights", metavar="C", help="the column that holds each row's weight")
    fit.add_argument("--bisecting", action="store_true", help="split one cluster at a time")
    fit.add_argument(
        "--metric",
        choices=("euclidean", "cosine", "manhattan", "haversine"),
        default="euclidean",
        help="haversine takes latitude and longitude in degrees",
    )
    _add_files(fit, fits=True)

    _add_search(segment, default="auto")
    _add_list(segment, "--categorical", "read these columns as categories, even if numbers")
    segment.add_argument("--no-scale", action="store_true", help="keep numbers in their own units")
    _add_files(segment, fits=True)

    predict.add_argument("saved", metavar="MODEL", help="a file that --model or save() wrote")
    predict.add_argument("file", metavar="FILE", help=_FILE_HELP)
    predict.set_defaults(model=None, plot=None)
    _add_files(predict, fits=False)

    add = sample.add_argument
    add("kind", choices=("points", "voters"), help="five blobs in the plane, or a made-up survey")
    add("out", metavar="OUT", help="the text file to write")
    add("--rows", type=_positive, default=2000, metavar="N", help="how many (default: 2000)")
    add("--seed", type=_whole_number, default=0, metavar="S", help="random seed (default: 0)")
    return parser.parse_args(argv)
