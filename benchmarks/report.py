"""Formats results as Markdown."""

from statistics import fmean, geometric_mean
from typing import Any

from benchmarks.race import OURS, SSE, Suite
from benchmarks.results import Record, Row, Table, contenders, is_ours, ratio

# A heading, a cell for each case, and a summary.
Column = list[str]

WIDEST_SINGLE_TABLE = 6
ABSENT = "-"


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"


def time_cell(record: Record | None) -> str:
    if record is None:
        return ABSENT
    if "failure" in record:
        return f"failed: {record['failure']}"
    if "abandoned_after" in record:
        return f"> {duration(record['abandoned_after'])}"
    return duration(record["seconds"])


def _heading(table: Table, contender: str) -> str:
    saved = any(row.get(contender, {}).get("saved") for row in table.values())
    return f"{contender} [saved]" if saved else contender


def _time_columns(table: Table, suite: Suite) -> list[Column]:
    columns = [
        [_heading(table, name), *(time_cell(row.get(name)) for row in table.values()), ""]
        for name in contenders(table)
    ]
    for name in filter(is_ours, contenders(table)):
        ratios = [ratio(row, name) for row in table.values()]
        if suite.ratio and (known := [each for each in ratios if each]):
            cells = [f"{each:.2f}x" if each else ABSENT for each in ratios]
            summary = f"geomean {geometric_mean(known):.2f}x"
            columns.append([suite.ratio + name.removeprefix(OURS), *cells, summary])
    return columns


def _values(row: Row, measure: str) -> dict[str, float]:
    measured = {name: record.get("measures", {}) for name, record in row.items()}
    return {name: each[measure] for name, each in measured.items() if measure in each}


def _measure_columns(table: Table, measure: str) -> list[Column]:
    """Tabulate a measure. SSE is shown above each case's lowest, and a count gets a total."""
    rows = [_values(row, measure) for row in table.values()]
    names = [name for name in contenders(table) if any(name in row for row in rows)]
    columns = []
    relative = measure == SSE and len(names) > 1
    if relative:
        lowest = [min(row.values(), default=None) for row in rows]
        columns.append(
            ["Lowest SSE", *(ABSENT if low is None else f"{low:.7g}" for low in lowest), ""]
        )
        rows = [
            {name: value / low - 1 if low else value for name, value in row.items()}
            for row, low in zip(rows, lowest, strict=True)
        ]
    for name in names:
        known = [row[name] for row in rows if name in row]
        style = "+.3%" if relative else ".7g"
        cells = [format(row[name], style) if name in row else ABSENT for row in rows]
        summary = f"total {sum(known):,.0f}" if measure.startswith("Count of") else ""
        if relative and len(known) == len(rows) > 1:
            summary = f"mean {fmean(known):{style}}"
        columns.append([f"{_heading(table, name)}: {measure}", *cells, summary])
    return columns


def _markdown(table: Table, columns: list[Column]) -> str:
    columns = [["Case", *table, "All"], *columns]
    widths = [max(map(len, column)) for column in columns]
    heading, *body, summary = zip(*columns, strict=True)
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = [heading, rule, *body, *([summary] if any(summary[1:]) else [])]
    return "\n".join(
        "| " + " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]) + " |"
        for first, *rest in lines
    )


def suite_report(suite: Suite, table: Table) -> str:
    records = [record for row in table.values() for record in row.values()]
    measures = dict.fromkeys(name for record in records for name in record.get("measures", {}))
    groups = {"Time": _time_columns(table, suite)}
    groups |= {measure: _measure_columns(table, measure) for measure in measures}
    parts = [f"## {suite.title}", suite.note]
    if any("abandoned_after" in record for record in records):
        parts.append("A time after > is when that run was stopped, being far behind another.")
    if any(record.get("saved") for record in records):
        parts.append("**Not a result: columns marked [saved] come from an earlier run.**")
    if sum(map(len, groups.values())) <= WIDEST_SINGLE_TABLE:
        parts.append(_markdown(table, [column for group in groups.values() for column in group]))
    else:
        for title, group in groups.items():
            shortened = [[heading.removesuffix(f": {title}"), *rest] for heading, *rest in group]
            parts += [f"{title}:", _markdown(table, shortened)]
    return "\n\n".join(filter(None, parts)) + "\n"


def environment_report(environment: dict[str, Any]) -> str:
    return (
        f"Measured on {environment['date']} with {environment['cpus']} CPUs of "
        f"{environment['processor']}, {environment['system']}. "
        f"{', '.join(environment['versions'])}."
    )
