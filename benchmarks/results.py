"""The saved form of results, and the ratios that are read from it.

A record holds ``seconds`` (the best run) and ``measures``, or ``abandoned_after``, or ``failure``.
"""

import json
from pathlib import Path
from typing import Any

from benchmarks.race import OURS

FOLDER = Path(__file__).parent / "results"

Record = dict[str, Any]
Row = dict[str, Record]  # By contender.
Table = dict[str, Row]  # By case.


def forced_isa_column(isa: str) -> str:
    return f"{OURS} ({isa})"


def is_ours(contender: str) -> bool:
    return contender.partition(" (")[0] == OURS


def contenders(table: Table) -> list[str]:
    return list(dict.fromkeys(name for row in table.values() for name in row))


def fastest_other(row: Row) -> float | None:
    rivals = [each for name, each in row.items() if not (is_ours(name) or each.get("unranked"))]
    return min((each["seconds"] for each in rivals if "seconds" in each), default=None)


def ratio(row: Row, ours: str = OURS) -> float | None:
    """Return the fastest other contender's time over ours, if both were measured."""
    best, seconds = fastest_other(row), row.get(ours, {}).get("seconds")
    return best / seconds if best and seconds else None


def save(suite: str, table: Table, environment: dict[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"environment": environment, "cases": table}, indent=1)
    (folder / f"{suite}.json").write_text(text + "\n")


def load(suite: str, folder: Path) -> dict[str, Any]:
    path = folder / f"{suite}.json"
    return json.loads(path.read_text()) if path.exists() else {"environment": {}, "cases": {}}
