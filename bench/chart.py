"""Draw camelot's ratio to the fastest peer from files of `compare --json`, a colour for each."""

import argparse
import json
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from ratios import CAP, against_fastest_peer, capped_mean

COLOURS = ["#1f6fb2", "#e8973a", "#3d9970", "#8e6bb0"]
STYLE = {"font.size": 9, "svg.hashsalt": "camelot"}  # the salt makes the file repeatable


def describe(run: dict) -> str:
    threads = f"{run['threads']} thread{'s' if run['threads'] > 1 else ''}"
    return f"{threads}, {run['vectors'].upper()}" if run["vectors"] else threads


def draw(runs: list[dict]) -> Figure:
    names = list(dict.fromkeys(name for run in runs for name in run["rates"]))
    figure = Figure((7.5, 1.2 + len(names) * (0.08 + 0.15 * len(runs))), layout="constrained")
    axes = figure.subplots()
    thickness = 0.8 / len(runs)
    extremes = [1.0]
    for index, run in enumerate(runs):
        ratios = {name: against_fastest_peer(rates) for name, rates in run["rates"].items()}
        extremes += ratios.values()
        # On a logarithmic axis a bar can only start at parity.
        bars = axes.barh(
            [names.index(name) - 0.4 + (index + 0.5) * thickness for name in ratios],
            [ratio - 1 for ratio in ratios.values()],
            thickness * 0.92,
            left=1,
            color=COLOURS[index % len(COLOURS)],
            label=f"{describe(run)}: mean {capped_mean(ratios.values()):.2f}×",
        )
        axes.bar_label(bars, [f"{ratio:.1f}×" for ratio in ratios.values()], padding=3, fontsize=8)
    axes.set_xscale("log")
    ticks = [digit * 10.0**power for power in range(-2, 4) for digit in (1, 2, 5)]
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.set_xlim(min(extremes) / 1.4, max(extremes) * 1.4)
    axes.set_xlabel(f"camelot's speed over the fastest peer's (geometric means count up to {CAP}×)")
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.axvline(1, color="#333333", linewidth=1)
    axes.grid(axis="x", color="#e4e4e4")
    axes.set_axisbelow(True)
    axes.tick_params(which="both", length=0)
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/chart", description=__doc__)
    parser.add_argument("rates", nargs="+", type=Path, help="a file for each thread count")
    parser.add_argument("--out", type=Path, required=True, help="an .svg or .png file")
    options = parser.parse_args()
    runs = [json.loads(path.read_text()) for path in options.rates]
    if any(run["suite"] == "spellings" for run in runs):
        parser.error("the spellings suite has no peers to chart")
    with matplotlib.rc_context(STYLE):
        draw(runs).savefig(options.out, dpi=130, metadata={"Date": None})


if __name__ == "__main__":
    main()
