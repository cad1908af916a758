"""Columns of numbers: standardised, on a logarithmic scale if skewed, and with extremes capped."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ckmeans.arrays import Array, Floats
from ckmeans.exceptions import warn
from ckmeans.io.cells import quote
from ckmeans.io.table import Table
from ckmeans.io.values import checked, read_numbers
from ckmeans.segment.features import Encoder, Feature, are_text
from ckmeans.segment.wording import format_number

CAP = 3.0  # Standard deviations.
MOST_STEPS = 12  # A column with no more values than this is a rating or a code, not an amount.
_LEAST_SKEW = 1.0
_SAMPLED_ROWS = 20_000
# A value is wild if it lies this many times the span of the middle 93% beyond that span.
_WILD_SPANS = 2.0


@dataclass(frozen=True)
class NumberFeature(Feature):
    """One coordinate: (transform(value) - center) / scale, within `cap` of zero.

    The transform is asinh(value / log_unit), a logarithm that also takes zeros and refunds.
    """

    use: ClassVar[str] = "number"
    center: float
    deviation: float  # After the transform, like the centre.
    scale: float
    least: float  # The range that the fit saw, in the column's own units and without wild values.
    most: float
    cap: float = math.inf
    log_unit: float = 0.0  # Zero for no transform.
    wild_below: float = -math.inf  # In the column's own units.
    wild_above: float = math.inf
    missing_codes: list[float] = field(default_factory=list)

    @property
    def width(self) -> int:
        return 1

    @property
    def content(self) -> tuple[list[float], list[str]]:
        return [0.0, self.center, self.deviation], []

    def is_sound(self) -> bool:
        is_finite = all(
            map(math.isfinite, (self.center, self.deviation, self.scale, *self.missing_codes))
        )
        is_ordered = self.least <= self.most and self.wild_below <= self.wild_above
        is_positive = self.scale > 0 and self.cap > 0 and 0 <= self.log_unit < math.inf
        return are_text(self.name) and is_finite and is_ordered and is_positive

    def read(self, table: Table, name: str) -> Array:
        values = without_codes(self._parse(table, name), self.missing_codes)
        self._warn_if_unfamiliar(name, values[:: 1 + len(values) // _SAMPLED_ROWS])
        return values

    def _parse(self, table: Table, name: str) -> Floats:
        advice = "correct it, since the model takes this column as numbers"
        return checked(table, name, read_numbers(table, name), advice)

    def is_missing(self, values: Array) -> Array:
        is_missing: Array = np.isnan(values)
        return is_missing

    def is_wild(self, values: Floats) -> Array:
        return (values < self.wild_below) | (values > self.wild_above)

    def standardised(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            scaled = _transformed(values, self.log_unit) - self.center
            scaled /= self.scale
        return np.clip(scaled, -self.cap, self.cap, out=scaled)

    def encoder(self, factor: float, dtype: type[np.floating[Any]]) -> Encoder:
        def encode(values: Floats) -> Floats:
            scaled = self.standardised(values)
            scaled[np.isnan(scaled)] = 0.0
            scaled *= factor
            return scaled[:, None]

        return encode

    def shown(self, value: float) -> str:
        return format_number(value)

    def _warn_if_unfamiliar(self, name: str, values: Floats) -> None:
        """Other units put the values beyond the known range, or in one small corner of it."""
        values = values[~np.isnan(values)]
        if not values.size or not self.deviation:
            return
        margins = np.array([-0.5, 0.5]) * self.deviation
        ends = _transformed(np.array([self.least, self.most]), self.log_unit) + margins
        with np.errstate(over="ignore"):
            low, high = _restored(ends, self.log_unit)
        if self.log_unit and self.least > 0:  # Near zero the transform is no logarithm.
            low = max(low, self.least / 3)
        is_outside = np.mean((values < low) | (values > high)) > 0.2
        may_be_squeezed = (
            self.use == "number" and len(values) >= 20
        )  # A month of dates is no fault.
        is_squeezed = may_be_squeezed and 0 < np.ptp(values) < (self.most - self.least) / 50
        if is_outside or is_squeezed:
            warn(
                f"column {quote(name)} runs from {self.shown(values.min())} to "
                f"{self.shown(values.max())}, but the model saw {self.shown(self.least)} to "
                f"{self.shown(self.most)}: the groups may be wrong, so check its units",
                UserWarning,
            )


def without_codes(values: Floats, codes: list[float]) -> Floats:
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def measure(
    values: Floats, weights: Floats | None, standardise: bool, may_take_log: bool = True
) -> dict[str, Any]:
    """Return the fields of a column's `NumberFeature`."""
    values, weights = _sorted_sample(values, weights)
    if not values.size or values[0] == values[-1]:
        value = float(values[0]) if values.size else 0.0
        return {"center": value, "deviation": 0.0, "scale": 1.0, "least": value, "most": value}
    fields, usual = {}, slice(None)
    if standardise:
        unit = _log_unit(values, weights) if may_take_log else 0.0
        fences = _fences(_transformed(values, unit), weights)
        with np.errstate(over="ignore"):
            below, above = _restored(fences, unit).tolist()
        usual = _between(values, below, above)
        fields = {"cap": CAP, "log_unit": unit, "wild_below": below, "wild_above": above}
    values, weights = values[usual], weights[usual]
    center, deviation, _ = _moments(_transformed(values, fields.get("log_unit", 0.0)), weights)
    scale = deviation if standardise and deviation else 1.0
    seen = {"least": float(values[0]), "most": float(values[-1])}
    return {"center": center, "deviation": deviation, "scale": scale, **seen, **fields}


def _sorted_sample(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Return the values that count, or enough of them to show their spread, and their weights."""
    rows = np.flatnonzero(~np.isnan(values) & (True if weights is None else weights > 0))
    if len(rows) > _SAMPLED_ROWS:
        sample = rows[np.random.default_rng(0).integers(len(rows), size=_SAMPLED_ROWS)]
        rows = sample if values[sample].min() < values[sample].max() else rows
    rows = rows[np.argsort(values[rows])]
    return values[rows], np.ones(len(rows)) if weights is None else weights[rows]


def _transformed(values: Floats, log_unit: float) -> Floats:
    return np.arcsinh(values / log_unit) if log_unit else values


def _restored(values: Floats, log_unit: float) -> Floats:
    return np.sinh(values) * log_unit if log_unit else values


def _log_unit(values: Floats, weights: Floats) -> float:
    """Return where the logarithm of a skewed amount sets in, or 0 for any other column."""
    positive = slice(np.searchsorted(values, 0, "right"), None)
    is_amount = _quantile(values, weights, 0.1) >= 0 and values[-1] > 0
    if not is_amount or np.count_nonzero(np.diff(values)) < MOST_STEPS:
        return 0.0
    usual = _between(values, *_fences(values, weights))
    skew = _moments(values[usual], weights[usual])[2]
    if skew <= _LEAST_SKEW:
        return 0.0
    unit = max(_quantile(values[positive], weights[positive], 0.1) / 2, float(values[-1]) * 1e-100)
    is_evened = abs(_moments(_transformed(values[usual], unit), weights[usual])[2]) < 0.9 * skew
    return unit if is_evened else 0.0


def _fences(ascending: Floats, weights: Floats) -> Floats:
    """Return the bounds beyond which values are wild. Few rows may have up to three such."""
    tail = min(max(0.035, 3.5 / len(ascending)), 0.1)
    low, high = _quantile(ascending, weights, tail), _quantile(ascending, weights, 1 - tail)
    margin = _WILD_SPANS * (high - low) or math.inf
    return np.array([low - margin, high + margin])


def _between(ascending: Floats, low: float, high: float) -> slice:
    return slice(np.searchsorted(ascending, low), np.searchsorted(ascending, high, "right"))


def _quantile(ascending: Floats, weights: Floats, share: float) -> float:
    totals = np.cumsum(weights)
    return float(ascending[np.searchsorted(totals, share * totals[-1])])


def _moments(ascending: Floats, weights: Floats) -> tuple[float, float, float]:
    """Return the mean, standard deviation and skewness."""
    # Dividing by a power of two is exact, and keeps the powers in range.
    unit = math.ldexp(1.0, math.frexp(max(-ascending[0], ascending[-1]))[1] - 1)
    shares, scaled = weights / weights.sum(), ascending / unit
    mean = float((shares * scaled).sum())
    squares = shares * (scaled - mean) ** 2
    deviation = math.sqrt(squares.sum())
    skew = float((squares * (scaled - mean)).sum()) / deviation**3 if deviation else 0.0
    return mean * unit, deviation * unit, skew
