"""`ckmeans predict`: its options, its work and its report."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckmeans.cli import outputs
from ckmeans.cli.arguments import FILE_HELP, add_files, read_options
from ckmeans.cli.console import tell_notes
from ckmeans.cli.report import Summary, as_json, cluster_table, totals
from ckmeans.io.coordinates import fitted_columns, open_numbers, read_points
from ckmeans.io.files import naming, open_table

PURPOSE = "assign new rows with a saved model"
EXAMPLES = ["voters.npz new_voters.csv --labels grouped.csv"]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("saved", metavar="MODEL", help="a file that --model or save() wrote")
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.set_defaults(model=None, plot=None)
    add_files(parser, fits=False)


def run(arguments: Namespace) -> None:
    from ckmeans.loading import load

    outputs.check(arguments, also_read=[arguments.saved])
    model, places = load(arguments.saved), None
    with naming(arguments.file):
        if hasattr(model, "features_"):
            table = open_table(arguments.file, read_options(arguments))
            labels, costs = model.assign(table)
        else:
            table = open_numbers(arguments.file, read_options(arguments))
            points = read_points(arguments.file, table, fitted_columns(table, model))
            labels, costs = model.assign(points)
            if model.metric == "haversine":
                places = outputs.Places(points, [(c, {}) for c in model.cluster_centers_.tolist()])
    tell_notes(table.notes, arguments.quiet)
    summary = assignment_summary(labels, costs, len(model.cluster_centers_))
    if arguments.labels:
        outputs.check_labels_fit(arguments, table)
        outputs.write_labels(arguments, table, labels, costs, places)
        print(as_json(summary) if arguments.json else assignment_text(summary))
    elif arguments.json:
        print(as_json({**summary, "labels": labels.tolist()}))
    else:
        print("\n".join(map(str, labels.tolist())))  # One write, even if the output is unbuffered.


def assignment_summary(labels: NDArray[Any], costs: NDArray[Any], k: int) -> Summary:
    errors = np.bincount(labels, costs, minlength=k)
    return totals(np.bincount(labels, minlength=k), errors, float(errors.sum()))


def assignment_text(summary: Summary) -> str:
    return "\n".join(cluster_table(summary, [], [()] * summary["k"]))
