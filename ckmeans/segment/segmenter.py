"""From a raw table to explained groups."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ckmeans.estimators.base import Estimator
from ckmeans.estimators.choose_k import choose_k
from ckmeans.estimators.kmeans import KMeans
from ckmeans.estimators.parameters import whole_or_none
from ckmeans.extras import require
from ckmeans.io.cells import count, quote
from ckmeans.io.files import naming, open_table
from ckmeans.io.frames import table_of_frame
from ckmeans.io.options import ReadOptions, as_names
from ckmeans.io.table import Table, unique_names
from ckmeans.io.values import Answers, checked, read_answers, read_numbers
from ckmeans.segment.features import Feature, NumberFeature, TextFeature, Variable, encode
from ckmeans.segment.profile import Trait, notable, summarise, trait, typical
from ckmeans.segment.selection import select
from ckmeans.threads import default_threads

if TYPE_CHECKING:
    import pandas

# More groups than this are hard to act on, and scores favour groups of a row or two.
_MOST_GROUPS = 12
_LEAST_ROWS_PER_GROUP = 5
_MOST_SHARE_OF_OUTLIERS = 0.02
# Calinski-Harabasz favours too few groups when some columns are noise, as in any survey.
CRITERION = "silhouette"


class Segmenter(Estimator):
    """Group the rows of a table of numbers and text, and say what each group has in common.

    Every method takes a pandas or Polars frame or the path of a file. Group 0 is the largest.

    Parameters
    ----------
    n_clusters : a number, the candidates to choose from, or "auto" for 2 to 12.
    columns : the only columns to use. None of them is left out.
    ignore : columns not to use.
    categorical : columns to read as categories, even if they hold numbers.
    missing : further marks for a missing value, such as "refused" or "-99".
    scale : whether to standardise numbers.
    n_init, n_threads, verbose, random_state : as in `KMeans`.

    Attributes
    ----------
    labels_, cluster_sizes_, cluster_sse_, inertia_, n_clusters_ : errors are in encoded units.
    decisions_ : for each column, its `name`, its `use` and a `detail` or reason.
    notes_ : sentences on what was skipped in the file, and on the choice of k.
    k_scores_ : the `scores` of `choose_k`, or None if k was given.
    """

    def __init__(
        self,
        n_clusters: int | str | Sequence[int] = "auto",
        *,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
        categorical: Sequence[str] | None = None,
        missing: Sequence[str] | None = None,
        scale: bool = True,
        n_init: int | str = "auto",
        n_threads: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.columns = columns
        self.ignore = ignore
        self.categorical = categorical
        self.missing = missing
        self.scale = scale
        self.n_init = n_init
        self.n_threads = n_threads
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, table: Any, y: object = None) -> Segmenter:
        """Find the groups. `y` is ignored."""
        columns = None if self.columns is None else as_names(self.columns)
        ignore, categorical = as_names(self.ignore), as_names(self.categorical)
        n_threads = whole_or_none("n_threads", self.n_threads) or default_threads()
        with self._opened(table) as opened:
            variables, decisions, notes = select(
                opened, columns, ignore, categorical, self.scale, n_threads
            )
        notes = opened.notes + notes
        del opened  # A file's cells take more memory than its points will.
        # Standardised values lose nothing that matters in float32; raw ones might.
        points = encode(variables, np.float32 if self.scale else np.float64)
        kmeans, scores = self._cluster(points, notes)
        del points

        # Equal sizes go by first row, so that the numbering does not depend on the seed.
        k = len(kmeans.cluster_centers_)
        first_rows = np.array([np.argmax(kmeans.labels_ == label) for label in range(k)])
        by_size = np.lexsort((first_rows, -kmeans.cluster_sizes_))
        self.kmeans_ = kmeans
        self.group_of_cluster_ = np.argsort(by_size).astype(np.int32)
        self.labels_ = self.group_of_cluster_[kmeans.labels_]
        self.n_clusters_ = k
        self.cluster_centers_ = kmeans.cluster_centers_[by_size]
        self.cluster_sizes_ = kmeans.cluster_sizes_[by_size]
        self.cluster_sse_ = kmeans.cluster_sse_[by_size]
        self.inertia_ = kmeans.inertia_
        self.features_: list[Feature] = [feature for feature, _ in variables]
        self.summaries_ = summarise(variables, self.labels_, k)
        self.decisions_ = decisions
        self.n_features_in_ = len(decisions)
        self.k_scores_ = scores
        self.notes_ = notes
        return self

    def fit_predict(self, table: Any, y: object = None) -> NDArray[np.int32]:
        return self.fit(table).labels_

    def predict(self, table: Any) -> NDArray[np.int32]:
        """Each row's group. Columns are matched by name; an unseen answer counts as average."""
        return self.assign(table)[0]

    def assign(self, table: Any) -> tuple[NDArray[np.int32], NDArray[Any]]:
        """Each row's group, and its squared distance to the group's centre in encoded units."""
        points = self.encode(table)
        labels, costs = self.kmeans_.assign(points)
        return self.group_of_cluster_[labels], costs

    def encode(self, table: Any) -> NDArray[Any]:
        """The rows as the points that are clustered."""
        self._check_fitted()
        with self._opened(table) as opened:
            names = self._match(opened)
            variables = [_read(opened, *pair) for pair in zip(names, self.features_, strict=True)]
        return encode(variables, self.cluster_centers_.dtype.type)

    def traits(self, group: int) -> list[Trait]:
        """How each used column in one group compares with the whole table."""
        self._check_fitted()
        return [trait(*pair, group) for pair in zip(self.features_, self.summaries_, strict=True)]

    def typical_values(self) -> dict[str, list[Any]]:
        """For each used column, every group's mean or commonest answer."""
        self._check_fitted()
        pairs = zip(self.features_, self.summaries_, strict=True)
        return {feature.name: typical(feature, summary) for feature, summary in pairs}

    def describe(self) -> pandas.DataFrame:
        """A row for each group: size, share, typical values, and what most sets it apart."""
        values = self.typical_values()
        library = require("pandas", "tables")
        size, share, apart, *names = unique_names(["size", "share", "set_apart_by", *values])
        groups = range(self.n_clusters_)
        data = {
            size: self.cluster_sizes_,
            share: self.cluster_sizes_ / self.cluster_sizes_.sum(),
            **dict(zip(names, values.values(), strict=True)),
            apart: ["; ".join(map(str, notable(self.traits(group), 3))) for group in groups],
        }
        frame: pandas.DataFrame = library.DataFrame(data).rename_axis("group")
        return frame

    @contextmanager
    def _opened(self, source: Any) -> Iterator[Table]:
        missing = as_names(self.missing)
        if isinstance(source, (str, os.PathLike)):
            with naming(source):
                yield open_table(source, ReadOptions(missing=missing))
        else:
            table = source if isinstance(source, Table) else table_of_frame(source)
            table.missing = tuple({*table.missing, *missing})
            yield table

    def _match(self, table: Table) -> list[str]:
        names = [feature.name for feature in self.features_]
        fitted = [decision.name for decision in self.decisions_]
        lacks_names = table.header is None or fitted == unique_names([""] * len(fitted))
        if lacks_names and len(table.columns) == len(fitted) and set(table.columns) != set(fitted):
            by_position = dict(zip(fitted, table.columns, strict=True))
            return [by_position[name] for name in names]
        return table.find(names)

    def _cluster(
        self, points: NDArray[Any], notes: list[str]
    ) -> tuple[KMeans, dict[str, NDArray[Any]] | None]:
        names = ("n_init", "n_threads", "verbose", "random_state")
        parameters: dict[str, Any] = {name: getattr(self, name) for name in names}
        wanted: Any = self.n_clusters
        if isinstance(wanted, str) and wanted == "auto":
            most = min(_MOST_GROUPS, len(points) // _LEAST_ROWS_PER_GROUP)
            wanted = range(2, max(most, 2) + 1)
        elif isinstance(wanted, str):
            raise ValueError(f"n_clusters must be a number, a range or 'auto', not {wanted!r}")
        elif not np.iterable(wanted):
            return KMeans(wanted, **parameters).fit(points), None
        while True:
            choice = choose_k(points, wanted, criterion=CRITERION, **parameters)
            n_apart = len(points) - int(choice.model.cluster_sizes_.max())
            wanted = [k for k in choice.scores["k"].tolist() if k > choice.best_k]
            if n_apart > _MOST_SHARE_OF_OUTLIERS * len(points) or not wanted:
                break
            notes.append(
                f"k = {choice.best_k} only sets {count(n_apart, 'outlying row')} apart, "
                "so a larger k was chosen."
            )
        notes.extend(choice.notes)
        return choice.model, dict(choice.scores)


def _read(table: Table, name: str, feature: Feature) -> Variable:
    if isinstance(feature, NumberFeature):
        advice = "correct it, since the model takes this column as numbers"
        return feature, checked(table, name, read_numbers(table, name), advice)
    answers = read_answers(table, name, frozenset(feature.keys))
    _warn_of_unseen(name, feature, answers)
    return feature, feature.codes(answers)


def _warn_of_unseen(name: str, feature: TextFeature, answers: Answers) -> None:
    if len(feature.keys) < len(feature.shares):
        return  # They join the rare answers.
    known = {"", *feature.keys}
    unseen = [i for i, key in enumerate(answers.keys) if key not in known]
    if unseen:
        warnings.warn(
            f"column {quote(name)} has an answer that the model never saw, such as "
            f"{quote(answers.labels[unseen[0]])}, "
            f"in {count(int(answers.counts[unseen].sum()), 'row')}; it counts as average",
            stacklevel=2,
        )
