"""The files that a command writes."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable, Sequence
from itertools import chain, combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ckmeans.atomic import atomic_write, check_writable
from ckmeans.cli.console import tell_notes
from ckmeans.extras import require
from ckmeans.io.cells import TypedCell, answer_key, count
from ckmeans.io.files import PARQUET_SUFFIXES, UNREADABLE_SUFFIXES, suffix_of
from ckmeans.io.geojson import typed_rows, write_points
from ckmeans.io.table import JOINT, RESULT_COLUMNS, Table
from ckmeans.io.text_output import write_delimited
from ckmeans.io.workbook import check_sheet_size, write_workbook

_NOT_FOR_LABELS = {*UNREADABLE_SUFFIXES, *PARQUET_SUFFIXES, ".npy", ".gz", ".xlsm"} - {".geojson"}
_PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


class Places(NamedTuple):
    """Latitudes and longitudes for a map."""

    rows: NDArray[Any]
    hubs: Sequence[tuple[Sequence[float], dict[str, Any]]]  # Each cluster's, with its properties.


def check(
    arguments: Namespace, also_read: Sequence[str | None] = (), also_written: Sequence[str] = ()
) -> None:
    """Refuse before the work an output that could not be written, or would destroy something.

    `also_read` holds the paths of inputs besides FILE, and `also_written` names further options.
    """
    flags = ("labels", "model", "plot", *also_written)
    written = {f"--{f}": path for f in flags if (path := getattr(arguments, f)) is not None}
    for flag, path in written.items():
        if any(read and _is_same(path, read) for read in (arguments.file, *also_read)):
            raise ValueError(f"{flag} {path} would overwrite the input: choose another name")
        if not path or os.path.isdir(path):
            raise ValueError(f"{flag} needs the name of a file, and {path!r} is not one")
        if not os.path.exists(path) and not Path(path).resolve().parent.is_dir():
            raise ValueError(f"{flag} {path}: the folder {Path(path).parent} does not exist")
        check_writable(path)
    for (flag, path), (other_flag, other) in combinations(written.items(), 2):
        if _is_same(path, other):
            raise ValueError(f"{flag} and {other_flag} both name {path}")
    if arguments.labels and suffix_of(arguments.labels) in _NOT_FOR_LABELS:
        raise ValueError(
            f"--labels writes .csv, .tsv, .xlsx or .geojson, not {suffix_of(arguments.labels)}"
        )
    if wants_map(arguments) and arguments.command != "predict":  # It has yet to load its model.
        _check_map(getattr(arguments, "metric", None) == "haversine")
    if arguments.labels and suffix_of(arguments.labels) == ".xlsx":
        require("openpyxl", "tables")
    if arguments.plot:
        if suffix_of(arguments.plot) not in _PLOT_SUFFIXES:
            raise ValueError(f"the name for --plot must end in one of {', '.join(_PLOT_SUFFIXES)}")
        require("matplotlib", "plot")


def wants_map(arguments: Namespace) -> bool:
    return bool(arguments.labels) and suffix_of(arguments.labels) == ".geojson"


def _check_map(has_places: bool) -> None:
    if not has_places:
        raise ValueError("a .geojson file holds places, so it needs a fit with --metric haversine")


def _is_same(path: str, other: str) -> bool:
    if os.path.exists(path) and os.path.exists(other):
        return os.path.samefile(path, other)
    return Path(path).resolve() == Path(other).resolve()


def check_labels_fit(arguments: Namespace, table: Table) -> None:
    if arguments.labels and suffix_of(arguments.labels) == ".xlsx":
        check_sheet_size(table.n_rows + 1, len(table.columns) + len(RESULT_COLUMNS))


def write_labels(
    arguments: Namespace,
    table: Table,
    labels: NDArray[Any],
    costs: NDArray[Any],
    places: Places | None = None,
) -> None:
    """The table's rows as they were typed, each with its cluster and its error."""
    if wants_map(arguments):
        _check_map(places is not None)
        assert places is not None
        _write_map(arguments.labels, table, labels, costs, places)
        return
    suffix = suffix_of(arguments.labels)
    # The added numbers follow the file's own decimal mark, so that it can be read back.
    decimal = table.decimal or "."

    header = table.header or list(table.columns)
    header = [*header, *added_names(header, RESULT_COLUMNS)]
    results = zip(labels.tolist(), costs.tolist(), strict=True)
    with atomic_write(arguments.labels) as stream:
        if suffix == ".xlsx":
            rows = (
                [*cells, TypedCell(str(label), label), TypedCell(repr(cost), cost)]
                for cells, (label, cost) in zip(table.rows(), results, strict=True)
            )
            has_numbers = table.delimiter is not None and decimal == "."
            write_workbook(stream, chain([header], rows), numbers=has_numbers)
            return
        added = (f"{label}{JOINT}{cost!r}".replace(".", decimal) for label, cost in results)
        delimiter = "\t" if suffix == ".tsv" else ","
        n_formulas = write_delimited(stream, table, header, added, delimiter, arguments.verbatim)
    if n_formulas:
        note = (
            f"An apostrophe was added to {count(n_formulas, 'cell')} that a spreadsheet would run "
            "as a formula; --verbatim keeps every cell as typed."
        )
        tell_notes([note], arguments.quiet)


def _write_map(
    path: str, table: Table, labels: NDArray[Any], costs: NDArray[Any], places: Places
) -> None:
    """The rows in order, then the hubs."""
    names = list(table.columns)
    added = [*added_names(names, RESULT_COLUMNS), *added_names(names, ["role"])]
    rows = zip(typed_rows(table), labels.tolist(), costs.tolist(), strict=True)
    properties = (
        dict(zip(names + added, [*cells, label, cost, "place"], strict=True))
        for cells, label, cost in rows
    )
    hubs = [
        (place, {**facts, added[0]: cluster, added[2]: "hub"})
        for cluster, (place, facts) in enumerate(places.hubs)
    ]
    with atomic_write(path) as stream:
        write_points(stream, chain(zip(places.rows.tolist(), properties, strict=True), hubs))


def added_names(header: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """The wanted names, numbered alike if the table has any of them already."""
    taken = set(map(answer_key, header))
    names, copy = list(wanted), 1
    while taken.intersection(names):
        copy += 1
        names = [f"{name}_{copy}" for name in wanted]
    return names


def write_plot(path: str, model: Any, data: Any, choice: Any, **details: Any) -> None:
    """One picture with every panel that the model has something for.

    `details` go to `plot.clusters`.
    """
    from ckmeans import plot

    panels: list[Callable[[Any], object]] = [lambda ax: plot.clusters(model, data, ax, **details)]
    if hasattr(model, "features_"):
        panels.append(lambda ax: plot.profile(model, ax))
    if hasattr(model, "children_"):
        panels.append(lambda ax: plot.dendrogram(model, ax))
    if choice is not None:
        panels.append(lambda ax: plot.k_scores(choice, ax))
    widths = [7] * len(panels)
    if getattr(model, "metric", None) == "haversine" and np.ptp(data[:, 1]) > 2 * np.ptp(
        data[:, 0]
    ):
        widths[0] = 12
    # A bare Figure needs no display. Subfigures keep one panel's labels from squeezing another.
    figure = require("matplotlib.figure", "plot").Figure((sum(widths), 5.8), layout="constrained")
    parts = figure.subfigures(1, len(panels), squeeze=False, width_ratios=widths)[0]
    for draw, part in zip(panels, parts, strict=True):
        draw(part.subplots())
    with atomic_write(path) as stream:
        figure.savefig(stream, format=suffix_of(path)[1:], dpi=110)
