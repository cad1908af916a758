"""`ckmeans fit`: its options and its work."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckmeans.cli import outputs
from ckmeans.cli.arguments import (
    add_files,
    add_search,
    find_columns,
    read_options,
    search_parameters,
)
from ckmeans.cli.console import tell_notes
from ckmeans.cli.fit_report import fit_summary, fit_text
from ckmeans.cli.report import (
    as_json,
)
from ckmeans.estimators.bisecting import BisectingKMeans
from ckmeans.estimators.choose_k import choose_k
from ckmeans.estimators.kmeans import KMeans
from ckmeans.io.coordinates import complete_numbers, coordinate_names, open_numbers, read_points
from ckmeans.io.files import naming
from ckmeans.io.table import Table
from ckmeans.io.values import cite

PURPOSE = "cluster coordinates as they are"
EXAMPLES = [
    "points.txt -k 4",
    "points.npy -k 2:12 --plot clusters.png",
    "towns.csv -k 20 --metric haversine --columns lat,lon --weights population",
]
_LONGITUDE = re.compile(r"(^|[\W_])(lon|lng|long|longitude)($|[\W_])", re.IGNORECASE)


def add_arguments(parser: ArgumentParser) -> None:
    add_search(parser, required=True)
    add = parser.add_argument
    add("--weights", metavar="C", help="the column that holds each row's weight")
    add("--bisecting", action="store_true", help="split one cluster at a time")
    add(
        "--metric",
        choices=("euclidean", "cosine", "manhattan", "haversine"),
        default="euclidean",
        help="haversine takes latitude and longitude in degrees",
    )
    add_files(parser, fits=True)


def run(arguments: Namespace) -> None:
    outputs.check(arguments)
    with naming(arguments.file):
        table = open_numbers(arguments.file, read_options(arguments))
        weight_names = find_columns(table, arguments.weights and [arguments.weights])
        names = _coordinates(table, arguments, weight_names)
        points = read_points(arguments.file, table, names)
        weights = _weights(table, weight_names[0]) if weight_names else None
    tell_notes(table.notes, arguments.quiet)
    outputs.check_labels_fit(arguments, table)
    model, choice = _fit_model(points, weights, arguments)
    # Names that the file lacks are kept only where predict needs them to pick the columns.
    if table.header is not None or names != list(table.columns):
        model.feature_names_in_ = np.array(names, dtype=object)
    if arguments.model:
        model.save(arguments.model)
    if arguments.labels:
        outputs.write_labels(arguments, table, *model.assign(points))
    if arguments.plot:
        outputs.write_plot(arguments.plot, model, points, choice)
    summary = fit_summary(model, names, choice, table.notes)
    print(as_json(summary) if arguments.json else fit_text(summary))


def _coordinates(table: Table, arguments: Namespace, weight_names: list[str]) -> list[str]:
    ignored = find_columns(table, arguments.ignore)
    if arguments.columns is None:
        names = [name for name in coordinate_names(table) if name not in weight_names]
    else:
        names = find_columns(table, arguments.columns)
    names = [name for name in dict.fromkeys(names) if name not in ignored]
    if arguments.metric == "haversine" and len(names) == 2 and _LONGITUDE.search(names[0]):
        names.reverse()
        table.notes.append(f"Took {names[0]!r} as latitude and {names[1]!r} as longitude.")
    return names


def _weights(table: Table, name: str) -> NDArray[np.float64]:
    weights = complete_numbers(table, name)
    if weights.min() < 0:
        raise ValueError(f"{cite(table, name, int(np.argmax(weights < 0)))}, a negative weight")
    return weights


def _fit_model(points: NDArray[Any], weights: Any, arguments: Namespace) -> tuple[Any, Any]:
    """The model, and the comparison of several k if one had to be chosen."""
    parameters = {"metric": arguments.metric, **search_parameters(arguments)}
    k, choice = arguments.k, None
    if not isinstance(k, int):
        candidates = {} if k == "auto" else {"candidates": k}
        choice = choose_k(points, **candidates, sample_weight=weights, **parameters)
        k = choice.best_k
    if arguments.bisecting:
        return BisectingKMeans(k, **parameters).fit(points, sample_weight=weights), choice
    if choice is not None:
        return choice.model, choice
    return KMeans(k, **parameters).fit(points, sample_weight=weights), None
