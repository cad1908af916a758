"""`ckmeans segment`: its options and its work."""

from __future__ import annotations

import warnings
from argparse import ArgumentParser, Namespace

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
from ckmeans.cli.report import (
    as_json,
)
from ckmeans.cli.segment_report import segment_summary, segment_text
from ckmeans.exceptions import ChoiceWarning
from ckmeans.io.files import naming, open_table

PURPOSE = "group a table of numbers and text, and explain the groups"
EXAMPLES = [
    "voters.csv",
    "voters.xlsx -k 5 --ignore region --labels grouped.csv --model voters.npz",
]


def add_arguments(parser: ArgumentParser) -> None:
    add_search(parser, default="auto")
    add_list(parser, "--categorical", "read these columns as categories, even if numbers")
    parser.add_argument("--no-scale", action="store_true", help="keep numbers in their own units")
    add_files(parser, fits=True)


def run(arguments: Namespace) -> None:
    from ckmeans.segment.segmenter import Segmenter

    outputs.check(arguments)
    with naming(arguments.file), warnings.catch_warnings():
        warnings.simplefilter("ignore", ChoiceWarning)  # They come back among the notes.
        table = open_table(arguments.file, read_options(arguments))
        outputs.check_labels_fit(arguments, table)
        model = Segmenter(
            arguments.k,
            columns=None if arguments.columns is None else find_columns(table, arguments.columns),
            ignore=find_columns(table, arguments.ignore),
            categorical=find_columns(table, arguments.categorical),
            missing=arguments.missing,
            scale=not arguments.no_scale,
            **search_parameters(arguments),
        ).fit(table)
    tell_notes(model.notes_, arguments.quiet)
    if arguments.model:
        model.save(arguments.model)
    if arguments.labels:
        outputs.write_labels(arguments, table, *model.assign(table))
    if arguments.plot:
        outputs.write_plot(arguments.plot, model, table, model if model.k_scores_ else None)
    if arguments.json:
        print(as_json(segment_summary(model)))
    else:
        print(segment_text(model))
