"""Writing points as GeoJSON (RFC 7946)."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

from ckmeans.io.cells import LARGEST_EXACT_INTEGER, is_zero_padded
from ckmeans.io.table import Table
from ckmeans.io.values import read_numbers


def write_points(
    stream: BinaryIO, points: Iterable[tuple[Sequence[float], dict[str, Any]]]
) -> None:
    """Write a feature a line, from pairs of latitude and longitude, and properties."""
    stream.write(b'{"type": "FeatureCollection", "features": [')
    separator, encode = "\n", json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    for (latitude, longitude), properties in points:
        wrapped = longitude if abs(longitude) <= 180 else (longitude + 180) % 360 - 180
        geometry = {"type": "Point", "coordinates": [wrapped, latitude]}
        feature = {"type": "Feature", "geometry": geometry, "properties": properties}
        stream.write((separator + encode(feature)).encode())
        separator = ",\n"
    stream.write(b"\n]}\n")


def typed_rows(table: Table) -> Iterator[list[Any]]:
    """The rows, with one type for each column, as map tools need: numbers, or text as typed."""
    numeric = {}
    for i, name in enumerate(table.columns):
        numbers = read_numbers(table, name)
        is_plain = not (numbers.distinct_words or numbers.doubt)
        if is_plain and not (abs(numbers.values) >= LARGEST_EXACT_INTEGER).any():
            numeric[i] = numbers.values
    for cells in table.texts():  # Only the cells as typed are sure to show a leading zero.
        for i in [i for i in numeric if cells[i][:1] == "0" and is_zero_padded(cells[i])]:
            del numeric[i]
    for row, cells in enumerate(table.texts()):
        yield [
            _number(float(numeric[i][row])) if i in numeric else str(cell) or None
            for i, cell in enumerate(cells)
        ]


def _number(value: float) -> float | None:
    return None if math.isnan(value) else int(value) if value.is_integer() else value
