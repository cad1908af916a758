"""What each command does. Imports that only some runs need are made where they are needed."""

from __future__ import annotations

import re
import sys
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckmeans.cli import outputs, report
from ckmeans.cli.console import tell, verbosity
from ckmeans.estimators.bisecting import BisectingKMeans
from ckmeans.estimators.choice import choose_k
from ckmeans.estimators.kmeans import KMeans
from ckmeans.exceptions import ChoiceWarning
from ckmeans.io.cells import count
from ckmeans.io.files import naming, open_table
from ckmeans.io.numeric import complete_numbers, coordinate_names, open_numbers, read_points
from ckmeans.io.options import ReadOptions
from ckmeans.io.table import Table
from ckmeans.io.values import cite

_LONGITUDE = re.compile(r"(^|[\W_])(lon|lng|long|longitude)($|[\W_])", re.IGNORECASE)


def fit(arguments: Namespace) -> None:
    outputs.check(arguments)
    with naming(arguments.file):
        table = open_numbers(arguments.file, _read_options(arguments))
        weight_names = _find(table, arguments.weights and [arguments.weights])
        names = _coordinates(table, arguments, weight_names)
        points = read_points(arguments.file, table, names)
        weights = _weights(table, weight_names[0]) if weight_names else None
    _tell_notes(table.notes, arguments)
    outputs.check_labels_fit(arguments, table)
    model, choice = _fit_model(points, weights, arguments)
    # Names that the file lacks are kept only where predict needs them to pick the columns.
    if table.header is not None or names != list(table.columns):
        model.feature_names_in_ = np.array(names, dtype=object)
    if arguments.model:
        model.save(arguments.model)
    if arguments.labels:
        outputs.write_labels(arguments.labels, table, *model.assign(points))
    if arguments.plot:
        outputs.write_plot(arguments.plot, model, points, choice)
    summary = report.fit_summary(model, names, choice, table.notes)
    print(report.as_json(summary) if arguments.json else report.fit_text(summary))


def segment(arguments: Namespace) -> None:
    from ckmeans.segment.segmenter import Segmenter

    outputs.check(arguments)
    with naming(arguments.file), warnings.catch_warnings():
        warnings.simplefilter("ignore", ChoiceWarning)  # They come back among the notes.
        table = open_table(arguments.file, _read_options(arguments))
        outputs.check_labels_fit(arguments, table)
        model = Segmenter(
            arguments.k,
            columns=None if arguments.columns is None else _find(table, arguments.columns),
            ignore=_find(table, arguments.ignore),
            categorical=_find(table, arguments.categorical),
            missing=arguments.missing,
            scale=not arguments.no_scale,
            **_search_parameters(arguments),
        ).fit(table)
    _tell_notes(model.notes_, arguments)
    if arguments.model:
        model.save(arguments.model)
    if arguments.labels:
        outputs.write_labels(arguments.labels, table, *model.assign(table))
    if arguments.plot:
        outputs.write_plot(arguments.plot, model, table, model if model.k_scores_ else None)
    if arguments.json:
        print(report.as_json(report.segment_summary(model)))
    else:
        print(report.segment_text(model))


def predict(arguments: Namespace) -> None:
    from ckmeans.loading import load

    outputs.check(arguments)
    model = load(arguments.saved)
    with naming(arguments.file):
        if hasattr(model, "features_"):
            table = open_table(arguments.file, _read_options(arguments))
            labels, costs = model.assign(table)
        else:
            table = open_numbers(arguments.file, _read_options(arguments))
            points = read_points(arguments.file, table, _fitted_columns(table, model))
            labels, costs = model.assign(points)
    _tell_notes(table.notes, arguments)
    summary = report.assignment_summary(labels, costs, len(model.cluster_centers_))
    if arguments.labels:
        outputs.check_labels_fit(arguments, table)
        outputs.write_labels(arguments.labels, table, labels, costs)
        print(report.as_json(summary) if arguments.json else report.assignment_text(summary))
    elif arguments.json:
        print(report.as_json({**summary, "labels": labels.tolist()}))
    else:
        sys.stdout.writelines(f"{label}\n" for label in labels.tolist())


def sample(arguments: Namespace) -> None:
    from ckmeans.cli.samples import write_sample

    write_sample(arguments.kind, arguments.out, arguments.rows, arguments.seed)
    print(f"Wrote {count(arguments.rows, 'row')} of generated {arguments.kind} to {arguments.out}")


def _read_options(arguments: Namespace) -> ReadOptions:
    names = ("header", "delimiter", "decimal", "encoding", "sheet")
    given = {name: getattr(arguments, name) for name in names}
    return ReadOptions(**given, missing=tuple(arguments.missing or ()))


def _search_parameters(arguments: Namespace) -> dict[str, Any]:
    restarts = {"n_init": arguments.restarts} if arguments.restarts else {}
    return {"random_state": arguments.seed, "verbose": verbosity(arguments.quiet), **restarts}


def _tell_notes(notes: list[str], arguments: Namespace) -> None:
    for note in [] if arguments.quiet else notes:
        tell(f"note: {note}")


def _find(table: Table, wanted: list[str] | None) -> list[str]:
    return table.find(wanted or [], by_position=True)


def _coordinates(table: Table, arguments: Namespace, weight_names: list[str]) -> list[str]:
    ignored = _find(table, arguments.ignore)
    if arguments.columns is None:
        names = [name for name in coordinate_names(table) if name not in weight_names]
    else:
        names = _find(table, arguments.columns)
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
    parameters = {"metric": arguments.metric, **_search_parameters(arguments)}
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


def _fitted_columns(table: Table, model: Any) -> list[str]:
    """The file's columns in the model's order: by name where both have names."""
    fitted = [str(name) for name in getattr(model, "feature_names_in_", ())]
    are_positions = all(re.fullmatch(r"column_\d+", name) for name in fitted)
    if fitted and (table.header is not None or are_positions):
        is_just_those = table.header is None and len(table.columns) == len(fitted)
        if not is_just_those or set(fitted) == set(table.columns):
            return table.find(fitted)
    names = coordinate_names(table)
    if len(names) != model.n_features_in_:
        raise ValueError(
            f"the file has {count(len(names), 'column')}, but the model was fitted on "
            f"{model.n_features_in_}, and there are no names to match them by"
        )
    return names
