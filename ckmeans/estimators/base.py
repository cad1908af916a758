"""scikit-learn's estimator protocol, without importing scikit-learn."""

from __future__ import annotations

import inspect
import os
from typing import Any, TypeVar

from ckmeans.exceptions import NotFittedError, compatible

_Self = TypeVar("_Self", bound="Estimator")


class Estimator:
    """Parameters are stored as given and checked in `fit`. Fitted attributes end in `_`."""

    _estimator_type = "clusterer"

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
        named = (p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
        return {parameter.name: parameter.default for parameter in named}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters by name."""
        return {name: getattr(self, name) for name in sorted(self._defaults())}

    def set_params(self: _Self, **params: Any) -> _Self:
        """Change parameters, and return the estimator."""
        known = self._defaults()
        for name in params.keys() - known.keys():
            raise ValueError(
                f"Invalid parameter {name!r} for {type(self).__name__}; "
                f"the valid ones are {', '.join(sorted(known))}"
            )
        vars(self).update(params)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `ckmeans.load` reads."""
        from ckmeans.estimators.archive import save  # Its imports would slow every start.

        save(self, path)

    def __repr__(self) -> str:
        shown = ((name, repr(getattr(self, name)), old) for name, old in self._defaults().items())
        changed = (f"{name}={text}" for name, text, old in shown if text != repr(old))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "cluster_centers_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags  # Only scikit-learn calls this.

        return Tags(estimator_type=self._estimator_type, target_tags=TargetTags(required=False))

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise compatible(NotFittedError)(
                f"This {type(self).__name__} instance is not fitted yet: call fit first"
            )
