"""From a raw table to explained groups."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from ckmeans.arrays import Array, Floats, Labels
from ckmeans.estimators import parameters
from ckmeans.estimators.base import Estimator
from ckmeans.estimators.consistency import check, expect
from ckmeans.extras import require
from ckmeans.io.files import naming, open_table
from ckmeans.io.frames import table_of_frame
from ckmeans.io.options import ReadOptions, as_names
from ckmeans.io.table import Table, unique_names
from ckmeans.segment.encoding import Encoding
from ckmeans.segment.features import Feature
from ckmeans.segment.grouping import find_groups
from ckmeans.segment.profile import Profile, Trait, notable, summarise
from ckmeans.segment.request import match_columns, request_for
from ckmeans.segment.selection import Decision, map_columns, read_variable, select
from ckmeans.threads import default_threads

if TYPE_CHECKING:
    import pandas


class Segmenter(Estimator):
    """Group the rows of a table of numbers and text, and say what each group has in common.

    Every method takes a pandas or Polars frame or the path of a file. Group 0 is the largest,
    unless the numbers come from `init`.

    Parameters
    ----------
    n_clusters : a number, the candidates to choose from, or "auto".
    columns : the only columns to use. None of them is left out.
    ignore : columns not to use.
    categorical : columns to read as unordered categories, whatever they hold.
    missing : further marks for a missing value, such as "refused" or "-99".
    profile : columns that describe the groups but do not form them.
    scales : a column's answers from low to high, such as `{"size": ["S", "M", "L"]}`.
    scale : whether to standardise numbers. If not, they are also neither capped nor reweighted.
    init : a fitted Segmenter, whose encoding, k and group numbers carry over.
    n_init : starts for each k; "auto" is 8.
    n_threads, verbose, random_state : as in `KMeans`.

    Attributes
    ----------
    labels_, cluster_sizes_, cluster_weights_, n_clusters_ : sizes count rows.
    cluster_sse_, inertia_, cluster_centers_ : in encoded units.
    stability_ : for each group, its mean Jaccard overlap with refits on resamples.
    decisions_ : for each column, its `name`, its `use` and a `detail` or reason.
    notes_ : sentences on what was skipped in the file, and on how far to trust the groups.
    k_scores_ : scores as `choose_k` gives them, or None if k was given.
    """

    missing_marks_: list[str]  # Those of `missing`, and of the models that this one refits.

    def __init__(
        self,
        n_clusters: int | str | Sequence[int] = "auto",
        *,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
        categorical: Sequence[str] | None = None,
        missing: Sequence[str] | None = None,
        profile: Sequence[str] | None = None,
        scales: Mapping[str, Sequence[Any]] | None = None,
        scale: bool = True,
        init: Segmenter | None = None,
        n_init: int | str = "auto",
        n_threads: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.columns, self.ignore = n_clusters, columns, ignore
        self.categorical, self.missing, self.profile = categorical, missing, profile
        self.scales, self.scale, self.init, self.n_init = scales, scale, init, n_init
        self.n_threads, self.verbose, self.random_state = n_threads, verbose, random_state

    def fit(self, table: Any, y: object = None, sample_weight: Any = None) -> Segmenter:
        """Find the groups. `sample_weight` is a column's name, or a number for each row."""
        return self._fit(table, table, sample_weight)

    def _fit(self, table: Any, source: Any, sample_weight: Any) -> Segmenter:
        """`source` is the frame or path of `table`, which may have been opened already."""
        earlier = self._earlier()
        marks = (*as_names(self.missing), *(earlier.missing_marks_ if earlier else ()))
        with self._opened(table, marks) as opened:
            request = request_for(self, earlier, opened, source, sample_weight)
            found = select(opened, request, self._threads())
        notes, n_rows, weights = opened.notes + found.notes, opened.n_rows, request.weights
        del opened  # A file's cells take more memory than its points will.
        groups = find_groups(self, earlier, found, weights)

        order, k = groups.order, len(groups.order)
        self.kmeans_, self.encoding_, self.missing_marks_ = groups.kmeans, groups.encoding, [*marks]
        self.group_of_cluster_ = np.argsort(order).astype(np.int32)
        self.labels_: Labels = self.group_of_cluster_[groups.kmeans.labels_]
        self.n_clusters_, self.inertia_ = k, groups.kmeans.inertia_
        self.cluster_centers_: Array = groups.kmeans.cluster_centers_[order]
        self.cluster_sizes_: Array = groups.kmeans.cluster_sizes_[order]
        self.cluster_weights_: Floats = groups.kmeans.cluster_weights_[order]
        self.cluster_sse_: Floats = groups.kmeans.cluster_sse_[order]
        self.stability_, self.k_scores_ = groups.stability[order], groups.scores
        self.decisions_: list[Decision] = groups.decisions
        self.n_features_in_, self.notes_ = len(groups.decisions), notes + groups.notes
        variables, labels = [*found.forming, *found.describing], self.labels_.astype(np.intp)
        # The columns that form the groups come first.
        self.profiles_: list[Profile] = map_columns(
            lambda variable: summarise(variable, labels, k, weights),
            variables,
            n_rows,
            self._threads(),
        )
        return self

    def fit_predict(self, table: Any, y: object = None, sample_weight: Any = None) -> Labels:
        return self.fit(table, sample_weight=sample_weight).labels_

    def predict(self, table: Any) -> Labels:
        """Each row's group. Columns are matched by name, and unfamiliar ones draw a warning."""
        return self.assign(table)[0]

    def assign(self, table: Any) -> tuple[Labels, Floats]:
        """Each row's group, and its squared distance to the group's centre in encoded units."""
        points = self.encode(table)
        labels, costs = self.kmeans_.assign(points)
        return self.group_of_cluster_[labels], costs

    def encode(self, table: Any) -> Array:
        """The rows as the points that are clustered. A missing value is at its group's centre."""
        self._check_fitted()
        with self._opened(table, (*as_names(self.missing), *self.missing_marks_)) as opened:
            columns = map_columns(
                lambda pair: read_variable(opened, *pair).values,
                list(zip(match_columns(self, opened), self.features_, strict=True)),
                opened.n_rows,
                1,  # Warnings come in the columns' order, from the caller's thread.
            )
        points = self.encoding_.points(columns, self.cluster_centers_.dtype.type)
        self.encoding_.fill(points, columns, self.kmeans_)
        return points

    @property
    def features_(self) -> list[Feature]:
        return self.encoding_.features

    def traits(self, group: int) -> list[Trait]:
        """How each column that forms the groups compares, in one group, with the whole table."""
        self._check_fitted()
        return [profile.trait(group) for profile in self.profiles_[: len(self.features_)]]

    def typical_values(self) -> dict[str, list[Any]]:
        """For each used column and then each `profile` column, every group's typical value."""
        self._check_fitted()
        return {profile.feature.name: profile.typical() for profile in self.profiles_}

    def describe(self) -> pandas.DataFrame:
        """A row for each group: size, share, typical values, and what most sets it apart."""
        values = self.typical_values()
        library = require("pandas", "tables")
        size, share, apart, *names = unique_names(["size", "share", "set_apart_by", *values])
        groups = range(self.n_clusters_)
        data = {
            size: self.cluster_sizes_,
            share: self._shares(),
            **dict(zip(names, values.values(), strict=True)),
            apart: ["; ".join(map(str, self._notable(group, 3))) for group in groups],
        }
        frame: pandas.DataFrame = library.DataFrame(data).rename_axis("group")
        return frame

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page on the groups and how they were found."""
        from ckmeans.segment.report import write_report

        self._check_fitted()
        write_report(self, path)

    def __sklearn_clone__(self) -> Segmenter:
        """Keep `init` fitted, which scikit-learn's own way to clone would not."""
        return type(self)(**copy.deepcopy(self.get_params()))

    def _shares(self) -> Floats:
        shares: Floats = self.cluster_weights_ / self.cluster_weights_.sum()
        return shares

    def _notable(self, group: int, most: int) -> list[Trait]:
        return notable(self.traits(group), most)

    def _describing(self) -> list[Profile]:
        return self.profiles_[len(self.features_) :]

    def _is_weighted(self) -> bool:
        return not np.array_equal(self.cluster_weights_, self.cluster_sizes_)

    def _is_standardised(self) -> bool:
        """A refit has its earlier model's encoding, whatever `scale` says."""
        return bool(self.cluster_centers_.dtype == np.float32)

    def _threads(self) -> int:
        return parameters.whole_or_none("n_threads", self.n_threads) or default_threads()

    def _earlier(self) -> Segmenter | None:
        init: Any = self.init
        if callable(init):  # What a saved model has in its place.
            raise ValueError("the model given as init was not saved: set it again with set_params")
        if init is not None and not (isinstance(init, Segmenter) and init.__sklearn_is_fitted__()):
            raise ValueError(f"init must be a fitted Segmenter, not {init!r}")
        return self.init

    @contextmanager
    def _opened(self, source: Any, missing: tuple[str, ...]) -> Iterator[Table]:
        if isinstance(source, (str, os.PathLike)):
            with naming(source):
                yield open_table(source, ReadOptions(missing=missing, n_threads=self.n_threads))
        else:
            table = source if isinstance(source, Table) else table_of_frame(source)
            table.missing = tuple({*table.missing, *missing})
            yield table

    def _check_parts(self) -> None:
        """Raise a ValueError unless the fitted attributes fit together."""
        check(self.kmeans_)
        k, width = self.cluster_centers_.shape
        expect(self.kmeans_.cluster_centers_.shape == (k, width), "centres")
        groups = self.group_of_cluster_
        expect(groups.dtype.kind == "i" and sorted(groups.tolist()) == list(range(k)), "groups")
        per_group = self.cluster_sizes_, self.cluster_weights_, self.stability_
        expect(self.n_clusters_ == k and all(a.shape == (k,) for a in per_group), "groups")
        expect(isinstance(self.encoding_, Encoding) and self.encoding_.width == width, "columns")
        names = {decision.name for decision in self.decisions_}
        expect(len(names) == self.n_features_in_, "columns")
        described = [profile.feature for profile in self.profiles_]
        expect(described[: len(self.features_)] == self.features_, "columns")
        expect(all(feature.name in names for feature in described), "columns")
        expect(all(profile.contrasts.shape == (k,) for profile in self.profiles_), "profiles")
        expect(all(isinstance(mark, str) for mark in self.missing_marks_), "missing marks")
