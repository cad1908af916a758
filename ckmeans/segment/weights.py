"""Row weights: reading them, and noticing a column of them."""

from __future__ import annotations

import dataclasses
import re
from typing import Any

import numpy as np

from ckmeans.arrays import Floats
from ckmeans.io.table import Table
from ckmeans.io.values import checked, cite, read_numbers
from ckmeans.points import to_points
from ckmeans.threads import Pool

_WEIGHT_NAME = re.compile(r"weight|wgh?t|(^|[\W_])wts?|wts?($|[\W_\d])|^w$", re.IGNORECASE)
_UNIT_OF_MASS = re.compile(r"[\W_](kg|g|grams?|lbs?|oz|t|tonnes?|ct)\W*$", re.IGNORECASE)
# Names that no body or parcel goes by.
_SURVEY_WEIGHT_NAME = re.compile(
    r"(survey|sampl(e|ing)|design|post.?strat\w*|rak\w+|rim|expansion|fnl|per|hh|^p|^d|^psp)"
    r"[\W_]?(weight|wgh?t|wt)s?$",
    re.IGNORECASE,
)


def read_weights(table: Table, given: Any) -> Floats:
    """Return the weights that a column holds, or that are given for each row."""
    if not isinstance(given, str):
        rows = to_points(np.empty((table.n_rows, 1)), given, Pool(1), None)
        weights = rows.weigh(np.ones(rows.n)) * rows.weight_unit
    else:
        (name,) = table.find([given])
        weights = checked(table, name, read_numbers(table, name), "correct it")
        if not (is_valid := weights >= 0).all():
            where = cite(table, name, int(is_valid.argmin()))
            raise ValueError(f"{where}: each row needs a weight of 0 or more")
    if not 0 < weights.sum() < np.inf:
        raise ValueError("the weights are all zero, or too large to add up")
    return weights


def holds_weights(table: Table, name: str, weights: Floats) -> bool:
    """Say whether a column is the one that the caller took the weights from."""
    if len(weights) < 2:
        return False
    head = dataclasses.replace(table, columns={name: table.columns[name].take(np.arange(2))})
    if not np.array_equal(read_numbers(head, name).values, weights[:2]):
        return False
    return bool(np.ptp(weights)) and np.array_equal(read_numbers(table, name).values, weights)


def looks_like_weights(table: Table, name: str) -> tuple[bool, bool]:
    """Say whether a column may hold survey weights, and whether it can hardly be anything else."""
    if not _WEIGHT_NAME.search(name) or _UNIT_OF_MASS.search(name):
        return False, False
    numbers = read_numbers(table, name)
    values = numbers.values[~np.isnan(numbers.values)]
    if numbers.distinct_words or not values.size or not 0 <= values.min() < values.max():
        return False, False
    # Weights are fractions that average 1, or the number of people that each row stands for.
    has_fractions, mean = bool(np.any(values != np.rint(values))), float(values.mean())
    is_sure = bool(_SURVEY_WEIGHT_NAME.search(name)) or (has_fractions and 0.85 <= mean <= 1.15)
    return is_sure or (has_fractions and mean > 500), is_sure
