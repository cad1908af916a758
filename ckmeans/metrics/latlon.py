"""Which columns hold latitude and longitude, going by their names."""

from __future__ import annotations

import re
from collections.abc import Iterable

_CASE_CHANGE = re.compile(r"(?<=[a-z])(?=[A-Z])")
# A long form counts anywhere in a name. A short one must end a word, or come before a unit.
_END = r"s?(?=$|[^a-z]|dd|deg|dec|wgs)"
_LATITUDE = re.compile(rf"latt?itud(?:e|ine)?|breitengrad|lat{_END}")
_LONGITUDE = re.compile(rf"longt?itud(?:e|ine)?|l(?:ä|ae)ngengrad|(?:long?|lng){_END}")


def find_lat_lon(names: Iterable[object]) -> tuple[int, int] | None:
    """Return the positions of the latitude and the longitude, or None unless one pair stands out.

    Names pair up if they are otherwise equal, as `pickup_lat` and `pickup_lng` are. Of several
    pairs, only one with nothing else in its names stands out. `x` and `y` are not taken: people
    use them both ways round.
    """
    spaced = [_CASE_CHANGE.sub(" ", str(name)).lower() for name in names]
    latitudes, longitudes = _matches(_LATITUDE, spaced), _matches(_LONGITUDE, spaced)
    pairs = [(i, j) for i in latitudes for j in longitudes if i != j]
    if len(spaced) > 2:  # With no other column to take, the rest of the names need not agree.
        pairs = [(i, j) for i, j in pairs if _agree(latitudes[i], longitudes[j])]
    if len(pairs) > 1:
        pairs = [(i, j) for i, j in pairs if not (latitudes[i] or longitudes[j])]
    return pairs[0] if len(pairs) == 1 else None


def _matches(pattern: re.Pattern[str], names: list[str]) -> dict[int, list[str]]:
    """Return the other words of each name that matches, by its position."""
    return {
        position: re.findall(r"[^\W_]+", pattern.sub(" ", name))
        for position, name in enumerate(names)
        if pattern.search(name)
    }


def _agree(north: list[str], east: list[str]) -> bool:
    """Compare the words beside the two, but for an axis or direction as in `Latitude (°N)`."""
    return set(north) - {"y", "n", "north"} == set(east) - {"x", "e", "east"}
