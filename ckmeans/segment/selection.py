"""Which columns of a table form the groups, which describe them, and which are left out."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from ckmeans.arrays import Floats
from ckmeans.estimators.archive import Record
from ckmeans.exceptions import warn
from ckmeans.io.cells import answer_key, quote
from ckmeans.io.table import Table, listing
from ckmeans.io.values import for_each_column
from ckmeans.segment.answers import MOST_CATEGORIES
from ckmeans.segment.features import Feature, Variable, are_text
from ckmeans.segment.learning import Learner, UnusableError, missing_code_parts
from ckmeans.segment.scales import is_non_answer
from ckmeans.segment.weights import holds_weights, looks_like_weights

PROFILE, WEIGHTS, LEFT_OUT = "profile", "weights", "left out"
_LEAST_ROWS_FOR_THREADS = 20_000
_VECTOR_ADVICE = "cluster it with `ckmeans fit` or KMeans, which take vectors as they are"
# What Qualtrics adds to each response, without spaces.
_SURVEY_RECORDS = {
    *("startdate", "enddate", "status", "ipaddress", "progress", "duration(inseconds)", "finished"),
    *("recordeddate", "locationlatitude", "locationlongitude", "distributionchannel"),
}
_Column = TypeVar("_Column")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Decision(Record):
    """What became of one column, and why."""

    name: str
    use: str  # A feature's `use`, or PROFILE, WEIGHTS or LEFT_OUT.
    detail: str = ""

    def is_sound(self) -> bool:
        return are_text(self.name, self.use, self.detail)

    def adding(self, *parts: str) -> Decision:
        return Decision(self.name, self.use, "; ".join(filter(None, [self.detail, *parts])))


@dataclass
class Request:
    """What the caller said of the columns, by the table's names for them."""

    columns: set[str] | None
    ignore: set[str]
    categorical: set[str]
    profile: set[str]
    scales: Mapping[str, Sequence[str]]
    declared: Mapping[str, Sequence[str]]  # Orders that came with the table.
    standardise: bool
    weights: Floats | None
    weights_name: str | None
    # For a refit, the columns that are read as an earlier fit learned to, and their uses.
    earlier: dict[str, tuple[Feature, str]] | None = None


@dataclass
class Selection:
    forming: list[Variable] = field(default_factory=list)
    describing: list[Variable] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def select(table: Table, request: Request, n_threads: int) -> Selection:
    """Learn the features of a table. A column that the caller names is never left out."""
    named = {*(request.columns or ()), *request.categorical, *request.profile, *request.scales}
    if contested := sorted(request.ignore & named):
        raise ValueError(f"{listing(contested)} cannot be both used and ignored")
    if contested := sorted(request.categorical & set(request.scales)):
        raise ValueError(f"{listing(contested)} cannot be both categorical and a scale")
    if vectors := [name for name in table.vector_columns() if name in named]:
        raise ValueError(f"column {quote(vectors[0])} holds vectors: {_VECTOR_ADVICE}")
    reasons = _reasons_to_leave_out(table)

    def decide(name: str) -> tuple[Variable | None, Decision, list[str]]:
        own = dataclasses.replace(table, notes=[])  # So that notes stay in the columns' order.
        try:
            return *_decide(own, name, request, name in named, reasons.get(name)), own.notes
        except UnusableError as reason:
            return None, Decision(name, LEFT_OUT, str(reason)), own.notes

    found = Selection()
    n_threads = 1 if request.earlier else n_threads  # Its warnings need the caller's thread.
    for variable, decision, notes in map_columns(decide, [*table.columns], table.n_rows, n_threads):
        if variable:
            (found.describing if decision.use == PROFILE else found.forming).append(variable)
        found.decisions.append(decision)
        found.notes += notes
    if not found.forming:
        if vectors := table.vector_columns():
            raise ValueError(f"column {quote(vectors[0])} holds vectors: {_VECTOR_ADVICE}")
        why = "; ".join(f"{quote(d.name)}: {d.detail or d.use}" for d in found.decisions[:10])
        raise ValueError(f"no column is left to group by ({why}): name the columns to use")
    found.notes += [
        f"Column {quote(name)} holds vectors and was left out: {_VECTOR_ADVICE}."
        for name in table.vector_columns()
        if name not in request.ignore
    ]
    return found


def map_columns(
    work: Callable[[_Column], _Result], columns: Sequence[_Column], n_rows: int, n_threads: int
) -> list[_Result]:
    """Work on each column, and name all the faulty ones in one error."""
    started: list[Future[_Result]] = []

    def result(key: str) -> _Result:
        i = int(key)
        return started[i].result() if i < len(started) else work(columns[i])

    with ThreadPoolExecutor(n_threads) as pool:  # Arrow and NumPy release the GIL.
        if n_threads > 1 and n_rows >= _LEAST_ROWS_FOR_THREADS:
            with contextlib.suppress(
                RuntimeError
            ):  # A thread could not start, so this one goes on.
                for column in columns:
                    started.append(pool.submit(work, column))
        return list(for_each_column(result, map(str, range(len(columns)))))


def _reasons_to_leave_out(table: Table) -> dict[str, str]:
    """Return the columns that can be judged without their cells."""
    records = [n for n in table.columns if n.lower().replace(" ", "") in _SURVEY_RECORDS]
    return {
        **dict.fromkeys(records if len(records) >= 5 else (), "the survey tool's own record"),
        **dict.fromkeys(table.earlier_results, "results of an earlier run"),
        **dict.fromkeys(table.vector_columns(), "vectors"),
        **({table.row_names: "row names"} if table.row_names else {}),
    }


def _decide(
    table: Table, name: str, request: Request, is_named: bool, reason: str | None
) -> tuple[Variable | None, Decision]:
    if request.earlier and name in request.earlier:
        feature, use = request.earlier[name]
        variable = read_variable(table, name, feature)
        return variable, Decision(feature.name, use)
    if not is_named and request.weights is not None:
        if name == request.weights_name or holds_weights(table, name, request.weights):
            return None, Decision(name, WEIGHTS)
    elif not is_named:
        may_be_weights, are_weights = looks_like_weights(table, name)
        reason = "looks like survey weights" if are_weights else reason
        if may_be_weights:
            table.notes.append(
                f"Column {quote(name)} looks like survey weights, but the rows are not weighted. "
                "If it holds them, name it with --weights or sample_weight."
            )
    is_profile = name in request.profile
    if request.earlier and not is_profile:
        raise UnusableError("not in the earlier model")
    is_unchosen = request.columns is not None and name not in request.columns and not is_profile
    if name in request.ignore or is_unchosen:
        raise UnusableError("as asked")
    if reason and not is_named:
        raise UnusableError(reason)
    order = request.scales.get(name) or _usable_order(request.declared.get(name, ()))
    as_categories = name in request.categorical
    variable, parts = Learner(
        table, name, request.weights, request.standardise, is_named, as_categories, order
    ).learn()
    if is_profile:
        return variable, Decision(name, PROFILE).adding(*missing_code_parts(variable.feature))
    return variable, Decision(name, variable.feature.use).adding(*parts)


def _usable_order(declared: Sequence[str]) -> list[str] | None:
    order = [cell for cell in declared if not is_non_answer(answer_key(cell))]
    return order if 1 < len(order) <= MOST_CATEGORIES else None


def read_variable(table: Table, name: str, feature: Feature) -> Variable:
    """Read a column as an earlier fit learned to."""
    values = feature.read(table, name)
    if len(values) > 1 and np.all(feature.is_missing(values)):
        warn(
            f"column {quote(name)} has no values, so the other columns place the rows", UserWarning
        )
    return Variable(feature, values)
