"""A column as its source holds it, before anyone has decided whether it is numbers or text."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import count, islice, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckmeans.io.cells import TypedCell
from ckmeans.points.vectors import stack_vectors

Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]
_BATCH_CELLS = 100_000
_PROBED_CELLS = 20


class Column(ABC):
    is_declared_categorical = False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Indices) -> Column:
        """The column of just these rows."""

    @abstractmethod
    def cells(self) -> CellColumn:
        """The column as text."""

    def plain_numbers(self, decimal: str) -> Floats | None:
        """The values, with NaN for missing ones, if there is a quicker way than cell by cell."""
        return None

    def texts(self) -> list[str]:
        """Each row's cell. One that is a number need not be typed."""
        cells = self.cells()
        texts: list[str] = np.array(cells.levels, object)[cells.codes].tolist()
        return texts

    def cell(self, row: int) -> str:
        return self.take(np.array([row])).cells().levels[0]


class CellColumn(Column):
    """Row i holds the text levels[codes[i]], and every level is held by some row."""

    def __init__(self, codes: Indices, levels: list[str]) -> None:
        self.codes = codes
        self.levels = levels

    @classmethod
    def of(cls, cells: Iterable[str]) -> CellColumn:
        coder = _coder()
        codes = np.fromiter(map(coder.__getitem__, cells), dtype=np.int32)
        return cls(codes, list(coder))

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Indices) -> CellColumn:
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        taken = CellColumn(codes, [self.levels[i] for i in used])
        taken.is_declared_categorical = self.is_declared_categorical
        return taken

    def cells(self) -> CellColumn:
        return self

    def counts(self) -> Indices:
        return np.bincount(self.codes, minlength=len(self.levels))


class NumberColumn(Column):
    """Values of any real dtype; NaN is missing."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Indices) -> NumberColumn:
        return NumberColumn(self.values[rows])

    def cells(self) -> CellColumn:
        distinct, codes = np.unique(self.values, return_inverse=True)
        return CellColumn(codes, [cell_of(value) for value in distinct])

    def texts(self) -> list[str]:
        """Spelt as by `cell_of`, in a fifth of the time."""
        values = self.values
        if values.dtype.kind == "b":
            return super().texts()
        # As a Python float, a value of another width would get other digits.
        is_alike = values.dtype.kind != "f" or values.itemsize == 8
        spelt = map(str, values.tolist()) if is_alike else values.astype(str).tolist()
        texts = list(map(str.removesuffix, spelt, repeat(".0")))
        for row in np.flatnonzero(np.isnan(values)).tolist():
            texts[row] = ""
        return texts

    def plain_numbers(self, decimal: str) -> Floats:
        return self.values.astype(np.float64, copy=False)


class VectorColumn(Column):
    """A pandas or Polars series that holds a vector of numbers in each cell."""

    def __init__(self, series: Any) -> None:
        self.series = series

    @staticmethod
    def holds(series: Any) -> bool:
        """Judged by the first cells: lists of numbers that are all of one length."""
        cells: list[Any] = [
            cell for cell in series.head(_PROBED_CELLS).to_list() if np.iterable(cell)
        ]
        if not cells or not all(isinstance(cell, (list, tuple, np.ndarray)) for cell in cells):
            return False
        is_even = len(set(map(len, cells))) == 1 and len(cells[0]) > 0
        return is_even and all(isinstance(cell[0], (int, float, np.number)) for cell in cells)

    def __len__(self) -> int:
        return len(self.series)

    def take(self, rows: Indices) -> VectorColumn:
        return VectorColumn(getattr(self.series, "iloc", self.series)[rows])

    def cells(self) -> CellColumn:
        return CellColumn.of(map(_vector_text, self.series.to_list()))

    def vectors(self) -> NDArray[Any]:
        """A row for each cell. A missing or uneven one raises a VectorError."""
        rows = stack_vectors(self.series, "the column")
        assert rows is not None
        return rows


def _vector_text(cell: Any) -> str:
    """Every digit of every value, which NumPy's own text for an array would not give."""
    return f"[{', '.join(map(str, cell))}]" if np.iterable(cell) else ""


def cell_of(value: object) -> str:
    """The cell for a value out of a frame, an array or a sheet."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, (float, np.floating)) and value != value):
        return ""
    if isinstance(value, (bool, np.bool_)):
        return TypedCell(str(value).lower(), bool(value))
    if isinstance(value, (float, np.floating)):
        return TypedCell(str(value).removesuffix(".0"), float(value))
    if isinstance(value, Decimal):
        return "" if value.is_nan() else TypedCell(f"{value:f}", value)
    if isinstance(value, np.integer):
        return TypedCell(str(value), int(value))
    return TypedCell(str(value), value)


def _coder() -> defaultdict[str, int]:
    """A mapping that numbers its keys in the order in which they are first looked up."""
    return defaultdict(count().__next__)


def columns_of_rows(rows: Iterable[Sequence[str]], width: int) -> list[Column]:
    """Transpose rows a batch at a time, so that a repeated cell is stored once."""
    coders = [_coder() for _ in range(width)]
    parts: list[list[Indices]] = [[np.empty(0, np.int32)] for _ in range(width)]
    remaining = iter(rows)
    while batch := list(islice(remaining, 16 + _BATCH_CELLS // width)):
        for cells, coder, codes in zip(zip(*batch, strict=True), coders, parts, strict=True):
            codes.append(np.fromiter(map(coder.__getitem__, cells), np.int32, len(batch)))
    return [
        CellColumn(np.concatenate(codes), list(coder))
        for codes, coder in zip(parts, coders, strict=True)
    ]
