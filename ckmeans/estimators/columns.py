"""Column names: checking those of the input, and giving them to the output of `transform`."""

from __future__ import annotations

import importlib
import sys
from typing import Any, TypeVar

import numpy as np

from ckmeans.arrays import Array
from ckmeans.estimators import parameters
from ckmeans.estimators.base import Estimator
from ckmeans.exceptions import warn
from ckmeans.metrics import space_for

_Self = TypeVar("_Self", bound="NamedColumns")


class NamedColumns(Estimator):
    metric: Any
    _was_rearranged = False  # The fit put a frame's columns in another order.

    cluster_centers_: Array
    n_features_in_: int
    feature_names_in_: Array

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return a name for each column that `transform` gives."""
        self._check_fitted()
        if input_features is not None:
            known = getattr(self, "feature_names_in_", input_features)
            orders = [list(known), list(known)[::-1]] if self._was_rearranged else [list(known)]
            if list(input_features) not in orders:
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(input_features) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to the {self.n_features_in_} "
                    f"columns seen in fit, not {len(input_features)}"
                )
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{i}" for i in range(len(self.cluster_centers_))], object)

    def set_output(self: _Self, *, transform: str | None = None) -> _Self:
        """Make `transform` return an array ("default"), or a "pandas" or "polars" frame."""
        if transform is not None:
            kind = parameters.one_of("transform", transform, ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": kind}  # `clone` copies this attribute.
        return self

    def _as_output(self, distances: Array, X: Any) -> Any:
        kind = getattr(self, "_sklearn_output_config", {}).get("transform")
        if kind is None and "sklearn" in sys.modules:
            kind = sys.modules["sklearn"].get_config()["transform_output"]
        if kind in (None, "default"):
            return distances
        library, names = importlib.import_module(kind), list(self.get_feature_names_out())
        if kind == "polars":
            return library.DataFrame(distances, schema=names, orient="row")
        index = X.index if isinstance(X, library.DataFrame) else None
        return library.DataFrame(distances, index=index, columns=names, copy=False)

    def _note_columns(self, width: int, names: Array | None) -> None:
        self.n_features_in_ = width
        vars(self).pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = names

    def _arranged(self, X: Any) -> Any:
        """Return new rows, with a frame's columns in the metric's order."""
        return space_for(self.metric).arrange(X, getattr(self, "feature_names_in_", None))

    def _check_columns(self, width: int, names: Array | None) -> None:
        known = getattr(self, "feature_names_in_", None)
        if names is None and self._was_rearranged:
            warn(
                "X has no column names, so it is read as latitude, then longitude. The fit was "
                "given longitude first: pass a data frame to have the columns matched by name",
                UserWarning,
            )
        if known is not None and names is not None and list(known) != list(names):
            # scikit-learn's words, which its users' code may match.
            message = "The feature names should match those that were passed during fit.\n"
            for heading, odd in [
                ("unseen at fit time", set(names) - set(known)),
                ("seen at fit time, yet now missing", set(known) - set(names)),
            ]:
                if odd:
                    message += f"Feature names {heading}:\n"
                    message += "".join(f"- {name}\n" for name in sorted(odd)[:10])
            if set(names) == set(known):
                message += "Feature names must be in the same order as they were in fit.\n"
            raise ValueError(message)
        if width != (expected := np.shape(self.cluster_centers_)[-1]):
            raise ValueError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{expected} features as input"
            )
