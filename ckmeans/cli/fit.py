"""`ckmeans fit`: its options and its work."""

from __future__ import annotations

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

import numpy as np

import ckmeans
from ckmeans.cli import outputs
from ckmeans.cli.arguments import UsageError, add_files, add_search, search_parameters
from ckmeans.cli.console import tell_notes
from ckmeans.cli.fit_inputs import Rows, read_fixed, read_rows
from ckmeans.cli.fit_report import fit_summary, fit_text, hub_properties
from ckmeans.cli.hubs import errors, find_hubs
from ckmeans.cli.report import as_json

PURPOSE = "cluster coordinates as they are"
EXAMPLES = [
    "points.txt -k 4",
    "points.npy -k 2:12 --plot clusters.png",
    "towns.csv -k 20 --metric haversine --weights population --names town",
    "stops.csv -k 12 --metric haversine --size-max 25 --fixed depots.csv --labels trips.geojson",
]
_AUTO = range(2, 21)


def add_arguments(parser: ArgumentParser) -> None:
    add_search(parser, required=True)
    add = parser.add_argument
    add("--weights", metavar="C", help="the column that holds each row's weight")
    add("--names", metavar="C", help="the column that names the rows, and so each cluster's hub")
    add(
        "--metric",
        choices=("euclidean", "cosine", "manhattan", "haversine"),
        default="euclidean",
        help="haversine takes latitude and longitude in degrees",
    )
    add("--quick", action="store_true", help="trade a few percent of SSE for time")
    add("--bisecting", action="store_true", help="split one cluster at a time")
    add("--balanced", action="store_true", help="make the clusters equal in size, or in weight")
    add("--size-min", type=_size, metavar="N", help="the least rows, or weight, in a cluster")
    add("--size-max", type=_size, metavar="N", help="the most rows, or weight, in a cluster")
    add("--fixed", metavar="FILE", help="centres that never move, such as depots; -k counts them")
    add_files(parser, fits=True)


def _size(text: str) -> float:
    try:
        size = float(text)
    except ValueError:
        size = math.nan
    if not 0 <= size < math.inf:
        raise ArgumentTypeError(f"expected a number from 0, such as 25 or 2.5e6, not {text!r}")
    return int(size) if size.is_integer() else size


def run(arguments: Namespace) -> None:
    _check_methods(arguments)
    outputs.check(arguments, also_read=[arguments.fixed])
    rows = read_rows(arguments)
    fixed = None if arguments.fixed is None else read_fixed(arguments, rows)
    table = rows.table
    if fixed is not None:
        table.notes += [f"{arguments.fixed}: {note}" for note in fixed.table.notes]
    tell_notes(table.notes, arguments.quiet)
    outputs.check_labels_fit(arguments, table)

    model, choice = _fit_model(rows, fixed, arguments)
    # Names that the file lacks are kept only where predict needs them to pick the columns.
    if table.header is not None or rows.columns != list(table.columns):
        model.feature_names_in_ = np.array(rows.coordinates, dtype=object)
    is_map = arguments.metric == "haversine"
    is_named = arguments.names is not None or (fixed is not None and fixed.name_column is not None)
    costs, hubs = np.empty(0), None
    if is_map or is_named or arguments.labels:
        # Under limits on size, `assign` may settle a row on a border otherwise than the fit did.
        costs = errors(rows.points, model.cluster_centers_, model.labels_, model.metric)
    if is_map or is_named:
        hubs = find_hubs(model, rows, costs, fixed)
    summary = fit_summary(model, rows, hubs, choice)

    if arguments.model:
        model.save(arguments.model)
    if arguments.labels:
        places = outputs.Places(rows.points, hub_properties(summary, rows)) if is_map else None
        outputs.write_labels(arguments, table, model.labels_, costs, places)
    if arguments.plot:
        outputs.write_plot(
            arguments.plot,
            model,
            rows.points,
            choice,
            labels=model.labels_,
            sample_weight=rows.weights,
            hubs=[(hub.name or "", hub.place) for hub in hubs] if hubs and is_named else None,
        )
    print(as_json(summary) if arguments.json else fit_text(summary, rows, model.labels_, hubs))


def _is_balanced(arguments: Namespace) -> bool:
    return arguments.balanced or (arguments.size_min, arguments.size_max) != (None, None)


def _check_methods(arguments: Namespace) -> None:
    methods = {
        "--quick": arguments.quick,
        "--bisecting": arguments.bisecting,
        "--balanced or a limit on size": _is_balanced(arguments),
    }
    if len(given := [flag for flag, is_given in methods.items() if is_given]) > 1:
        raise UsageError(f"{given[0]} cannot go with {given[1]}")
    if arguments.bisecting and arguments.fixed is not None:
        raise UsageError("--bisecting cannot go with --fixed")


def _fit_model(rows: Rows, fixed: Rows | None, arguments: Namespace) -> tuple[Any, Any]:
    """The model, and the comparison of several k if one had to be chosen."""
    parameters = {"metric": arguments.metric, **search_parameters(arguments)}
    if arguments.quick:
        parameters["quick"] = True
    k, choice = arguments.k, None
    if not isinstance(k, int):
        candidates = _candidates(rows, fixed, arguments)
        choice = ckmeans.choose_k(rows.points, candidates, sample_weight=rows.weights, **parameters)
        k = choice.best_k
    if fixed is not None:
        parameters["fixed_centers"] = np.array(fixed.points)
    model: Any
    if arguments.bisecting:
        model = ckmeans.BisectingKMeans(k, **parameters)
    elif _is_balanced(arguments):
        limits = {"size_min": arguments.size_min, "size_max": arguments.size_max}
        model = ckmeans.BalancedKMeans(k, **limits, **parameters)
    elif choice is None or fixed is not None:
        model = ckmeans.KMeans(k, **parameters)
    else:
        return choice.model, choice
    return model.fit(rows.points, sample_weight=rows.weights), choice


def _candidates(rows: Rows, fixed: Rows | None, arguments: Namespace) -> list[int]:
    """The values of k that leave room for the fixed centres and the limits on size."""
    asked = _AUTO if arguments.k == "auto" else arguments.k
    total = len(rows.points) if rows.weights is None else float(rows.weights.sum())
    least = arguments.size_min or 0
    most = math.inf if arguments.size_max is None else arguments.size_max
    n_fixed = 0 if fixed is None else len(fixed.points)
    candidates = [k for k in asked if k >= n_fixed and k * least <= total <= k * most]
    if not candidates:
        span = f"no k from {asked[0]} to {asked[-1]}"
        if asked[-1] < n_fixed:
            raise ValueError(f"{span} has room for {n_fixed:,} fixed centres")
        raise ValueError(f"{span} can share a total of {total:,.10g} within the limits on size")
    return candidates
