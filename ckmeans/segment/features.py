"""What every kind of column must be able to do."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ckmeans.arrays import Array
from ckmeans.estimators.archive import Record
from ckmeans.io.table import Table

Encoder = Callable[[Array], Array]


@dataclass(frozen=True)
class Feature(Record):
    """How one column's cells become values, and those become coordinates.

    The coordinates have a mean of 0 and a total variance of about 1. A missing value is at 0.
    """

    use: ClassVar[str]  # What a `Decision` calls this kind.
    name: str

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of coordinates."""

    @property
    @abstractmethod
    def content(self) -> tuple[list[float], list[str]]:
        """A key for sorting that depends on neither the column's name nor its position."""

    @abstractmethod
    def read(self, table: Table, name: str) -> Array:
        """Return the values of another table's column, with a warning if they look unfamiliar."""

    @abstractmethod
    def is_missing(self, values: Array) -> Array:
        """Say for each row whether it gives no value."""

    @abstractmethod
    def encoder(self, factor: float, dtype: type[np.floating[Any]]) -> Encoder:
        """Return a function from values to rows of coordinates, multiplied by `factor`."""


class Variable(NamedTuple):
    """A feature with one table's values for it."""

    feature: Feature
    values: Array


def are_text(*values: object) -> bool:
    return all(isinstance(value, str) for value in values)
