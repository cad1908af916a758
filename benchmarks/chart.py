"""Draws the headline ratios from the saved results: ``python -m benchmarks.chart``."""

import argparse
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks import results
from benchmarks.sources import pypi_module

PANELS = {
    "lloyd": "25 iterations",
    "seeding": "k-means++ seeding",
    "predict": "predict",
    "default": "Default fit",
}
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "ratios.png"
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


def draw(folder: Path, picture: Path) -> None:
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

    machine = results.load("lloyd", folder)["environment"]
    figure.suptitle("Speed of ckmeans over the fastest peer in each case", fontweight="bold")
    figure.supxlabel(
        f"Logarithmic scale. {machine['cpus']} CPUs of {machine['processor']}.",
        fontsize=9,
        color=INK,
    )
    picture.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(picture, dpi=150)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description=__doc__)
    parser.add_argument("--results", type=Path, default=results.FOLDER, metavar="FOLDER")
    parser.add_argument("--output", type=Path, default=PICTURE, metavar="PNG")
    arguments = parser.parse_args()
    draw(arguments.results, arguments.output)
