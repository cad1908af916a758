"""`ckmeans segment`: its options and its work."""

from __future__ import annotations

import csv
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from ckmeans.cli import outputs
from ckmeans.cli.arguments import (
    add_files,
    add_list,
    add_search,
    find_columns,
    read_options,
    search_parameters,
)
from ckmeans.cli.console import tell_notes
from ckmeans.cli.report import as_json
from ckmeans.cli.segment_report import segment_summary, segment_text
from ckmeans.exceptions import ChoiceWarning
from ckmeans.extras import require
from ckmeans.io.files import naming, open_table

PURPOSE = "group a table of numbers and text, and explain the groups"
EXAMPLES = [
    "voters.csv",
    "voters.csv --weights wt --profile vote --report voters.html",
    "voters.xlsx -k 5 --ignore region --labels grouped.csv --model voters.npz",
    "next_wave.csv --from voters.npz",
]


def add_arguments(parser: ArgumentParser) -> None:
    add_search(parser, default="auto")
    add_list(parser, "--categorical", "read these columns as categories, even if numbers")
    add_list(parser, "--profile", "describe the groups by these columns, which do not form them")
    add = parser.add_argument
    add(
        "--scale",
        type=_scale,
        action="append",
        metavar="COLUMN=LOW,...,HIGH",
        help="the order of a column's answers; repeat it for each column",
    )
    add("--no-scale", action="store_true", help="keep numbers in their own units")
    add("--weights", metavar="C", help="the column that holds each row's weight")
    add("--from", dest="earlier", metavar="MODEL", help="refit a model, and keep its group numbers")
    add("--report", metavar="OUT.html", help="write the results as one self-contained page")
    add_files(parser, fits=True)


def _scale(text: str) -> tuple[str, list[str]]:
    name, _, answers = text.partition("=")
    if not (name.strip() and "," in answers):
        raise ArgumentTypeError(
            f"expected a column and its answers, as in size=S,M,L, not {text!r}"
        )
    return name.strip(), next(csv.reader(answers.splitlines(), skipinitialspace=True))


def _earlier(path: str | None) -> Any:
    from ckmeans.loading import load

    model = None if path is None else load(path)
    if model is not None and not hasattr(model, "features_"):
        raise ValueError(f"{path}: --from needs a model that `ckmeans segment` saved")
    return model


def run(arguments: Namespace) -> None:
    from ckmeans.segment.segmenter import Segmenter

    outputs.check(arguments, also_read=[arguments.earlier], also_written=["report"])
    if arguments.report:
        require("jinja2", "tables")
    earlier = _earlier(arguments.earlier)
    with naming(arguments.file), warnings.catch_warnings():
        warnings.simplefilter("ignore", ChoiceWarning)  # They come back among the notes.
        table = open_table(arguments.file, read_options(arguments))
        outputs.check_labels_fit(arguments, table)
        weights = find_columns(table, arguments.weights and [arguments.weights])
        model = Segmenter(
            arguments.k,
            columns=None if arguments.columns is None else find_columns(table, arguments.columns),
            ignore=find_columns(table, arguments.ignore),
            categorical=find_columns(table, arguments.categorical),
            missing=arguments.missing,
            profile=None if arguments.profile is None else find_columns(table, arguments.profile),
            scales={find_columns(table, [name])[0]: steps for name, steps in arguments.scale or ()},
            scale=not arguments.no_scale,
            init=earlier,
            **search_parameters(arguments),
        )._fit(table, arguments.file, weights[0] if weights else None)
    tell_notes(model.notes_, arguments.quiet)
    if arguments.model:
        model.save(arguments.model)
    if arguments.report:
        model.report(arguments.report)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "column ")  # The fit has told of these rows already.
        if arguments.labels:
            outputs.write_labels(arguments, table, *model.assign(table))
        if arguments.plot:
            outputs.write_plot(arguments.plot, model, table, model if model.k_scores_ else None)
    if arguments.json:
        print(as_json(segment_summary(model)))
    else:
        print(segment_text(model))
