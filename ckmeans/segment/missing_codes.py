"""Numbers that stand for a missing answer, such as the 99 among ratings from 1 to 5."""

from __future__ import annotations

import numpy as np

from ckmeans.arrays import Floats
from ckmeans.segment.numbers import MOST_STEPS

_LONG_CODES = [
    sign * code
    for digits in range(2, 10)
    for nines in [10**digits - 1]
    for code in (nines, nines - 1, nines - 2, nines // 9 * 8, nines // 9 * 7)
    for sign in (1, -1)
]
_CODES = np.array([*_LONG_CODES, -99.9, -99.99, -999.9, -999.99, 8, 9, -1, -7, -8, -9])
# A code of one digit is so like a real value that it must also be common.
_LEAST_ROWS_OF_A_DIGIT, _LEAST_SHARE_OF_A_DIGIT = 3, 0.01
# Gaps from the other values, in multiples of their span.
_FAR, _VERY_FAR, _OFF_A_RATING = 2.0, 10.0, 0.75


def find_missing_codes(values: Floats) -> list[float]:
    """Return the customary codes that lie well outside all of a column's other values."""
    ends = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if not np.isin(ends, _CODES).any():
        return []
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_code = np.isin(levels, _CODES)
    is_common = counts >= max(_LEAST_ROWS_OF_A_DIGIT, _LEAST_SHARE_OF_A_DIGIT * counts.sum())
    is_code &= (np.abs(levels) > 9) | is_common
    # A value that proves real widens the column, which may bring the next one within reach.
    while np.count_nonzero(~is_code) > 1:
        real = levels[~is_code]
        near = [i for i in np.flatnonzero(is_code) if not _is_apart(levels[i], counts[i], real)]
        if not near:
            return [float(level) for level in levels[is_code]]
        is_code[min(near, key=lambda i: np.abs(real - levels[i]).min())] = False
    return []


def is_rating(ascending: Floats) -> bool:
    """Say whether a column's different values count up from 0 or 1 in a few steps."""
    is_short = 1 < len(ascending) <= MOST_STEPS
    return bool(is_short and ascending[0] in (0, 1) and (np.diff(ascending) == 1).all())


def _is_apart(code: float, n_rows: int, real: Floats) -> bool:
    low, high = float(real[0]), float(real[-1])
    gap, span = max(low - code, code - high), high - low
    if code < 0 <= low:  # Nothing else is negative.
        return code < -9 or (gap >= 2 and bool((real == np.rint(real)).all()))
    if is_rating(real):
        return gap >= max(3, _OFF_A_RATING * span)
    are_prices = np.mean(np.ceil(real) % 10 == 9) > 0.5  # Such as 19, 29 and 49.
    if abs(code) <= 9 or are_prices:
        return False
    return gap > span * (_FAR if n_rows > 1 and len(real) > MOST_STEPS else _VERY_FAR)
