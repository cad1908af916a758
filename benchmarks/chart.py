"""Draws the headline ratios, and time against SSE at large k: ``python -m benchmarks.chart``."""

import argparse
import math
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks import results
from benchmarks.race import OURS, SSE
from benchmarks.sources import pypi_module

PANELS = {
    "lloyd": "25 iterations",
    "seeding": "k-means++ seeding",
    "predict": "predict",
    "default": "Default fit",
}
PICTURES = Path(__file__).parents[1] / "docs" / "images"
WIN, LOSS, INK = "#2a6fb0", "#c8553d", "#444444"


def saved_ratios(suite: str, folder: Path) -> dict[str, float]:
    ratios = {}
    for case, row in results.load(suite, folder)["cases"].items():
        if (ratio := results.ratio(row)) is not None:
            ratios[case] = ratio
    if not ratios:
        raise SystemExit(f"No ratios are saved for {suite}. Run: python -m benchmarks {suite}")
    return ratios


def draw_panel(axes: Any, title: str, ratios: dict[str, float]) -> None:
    """Draw bars that grow from 1, so that a loss points left."""
    values = list(ratios.values())
    colors = [WIN if value >= 1 else LOSS for value in values]
    axes.barh(list(ratios), [value - 1 for value in values], left=1, height=0.65, color=colors)
    for case, value in ratios.items():
        axes.annotate(
            f"{value:.1f}x",
            (max(value, 1), case),
            (3, 0),
            textcoords="offset points",
            va="center",
            fontsize=9,
            color=INK,
        )
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.set_title(
        f"{title}\ngeometric mean {geometric_mean(values):.1f}x", loc="left", fontsize=10
    )
    axes.tick_params(left=False)
    axes.spines[["left", "right", "top"]].set_visible(False)


def ratios_figure(folder: Path) -> Any:
    ratios = {title: saved_ratios(suite, folder) for suite, title in PANELS.items()}
    values = [value for panel in ratios.values() for value in panel.values()]
    figure = pypi_module("matplotlib.figure").Figure(figsize=(10, 3.9), layout="constrained")
    panels = figure.subplots(1, len(ratios), sharex=True, sharey=True)
    for axes, title in zip(panels, ratios, strict=True):
        draw_panel(axes, title, ratios[title])
    ticks = [1, 10, 100]
    panels[0].set_xscale("log")
    panels[0].set_xticks(ticks, [f"{tick}x" for tick in ticks])
    panels[0].set_xlim(0.9 * min(1, *values), 2.5 * max(1, *values))
    panels[0].minorticks_off()
    panels[0].invert_yaxis()
    figure.suptitle("Speed of ckmeans over the fastest peer in each case", fontweight="bold")
    return figure


def large_k_figure(folder: Path) -> Any:
    table = results.load("large_fit", folder)["cases"]
    if not table:
        raise SystemExit("Nothing is saved for large_fit. Run: python -m benchmarks large_fit")
    figure = pypi_module("matplotlib.figure").Figure(figsize=(10, 6), layout="constrained")
    panels = figure.subplots(math.ceil(len(table) / 3), 3, squeeze=False).ravel()
    markers, legend = dict(zip(results.contenders(table), "os^vD", strict=False)), {}
    for axes, (case, row) in zip(panels, table.items(), strict=False):
        timed = {name: each for name, each in row.items() if "seconds" in each}
        lowest = min(each["measures"][SSE] for each in timed.values())
        for name, each in timed.items():
            excess = 100 * (each["measures"][SSE] / lowest - 1)
            color = WIN if results.is_ours(name) else INK
            legend[f"{OURS} (quick)" if name == OURS else name] = axes.scatter(
                each["seconds"], excess, 55, marker=markers[name], color=color, alpha=0.8
            )
        axes.set(xlabel="Seconds", ylabel="SSE above the lowest, %", xscale="log")
        axes.xaxis.set_major_locator(pypi_module("matplotlib.ticker").LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        axes.margins(0.12)
        axes.set_title(case, loc="left", fontsize=10)
        axes.spines[["right", "top"]].set_visible(False)
    figure.legend(legend.values(), legend, loc="outside right upper", frameon=False)
    figure.suptitle("Centres and all labels: lower left is better", fontweight="bold")
    return figure


def draw(folder: Path, pictures: Path) -> None:
    machine = results.load("lloyd", folder)["environment"]
    pictures.mkdir(parents=True, exist_ok=True)
    for name, figure in {
        "ratios": ratios_figure(folder),
        "large-k": large_k_figure(folder),
    }.items():
        note = f"Logarithmic x axis. {machine['cpus']} CPUs of {machine['processor']}."
        figure.supxlabel(note, fontsize=9, color=INK)
        figure.savefig(pictures / f"{name}.png", dpi=150)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description=__doc__)
    parser.add_argument("--results", type=Path, default=results.FOLDER, metavar="FOLDER")
    parser.add_argument("--output", type=Path, default=PICTURES, metavar="FOLDER")
    arguments = parser.parse_args()
    draw(arguments.results, arguments.output)
