"""Errors and warnings. Once scikit-learn is imported, its handlers and filters catch ours too."""

from __future__ import annotations

import functools
import os
import sys
import warnings
from typing import TypeVar

_Kind = TypeVar("_Kind", bound=Exception)


class ConvergenceWarning(UserWarning):
    """A fit stopped at `max_iter`, or left clusters unused."""


class ChoiceWarning(UserWarning):
    """The best k is at an end of the range, or the data shows no groups."""


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""


class NoLabelsError(ValueError, AttributeError):
    """A fit left no `labels_`, because they could not be matched with its rows."""


@functools.cache
def _both(ours: type, theirs: type) -> type:
    members = {"__module__": __name__, "__reduce__": lambda self: (ours, self.args)}
    return type(ours.__name__, (ours, theirs), members)


def compatible(kind: type[_Kind]) -> type[_Kind]:
    """Return `kind`, or a subclass that also extends scikit-learn's class of the same name."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), kind.__name__, None)
    ours: type = kind
    return kind if theirs is None else _both(ours, theirs)


def warn(message: str, kind: type[Warning]) -> None:
    """Issue a warning that points at the first caller outside this package."""
    frame, level = sys._getframe(), 1
    package = os.path.dirname(__file__) + os.sep
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, compatible(kind), stacklevel=level)
