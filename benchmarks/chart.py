"""Draws the headline ratios of a run: `python -m benchmarks.chart RUN.txt CHART.png`."""

import re
import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

# How each line of the run starts, and what the chart calls it.
HEADLINES = {
    "1,000 overlapping rules, 400,000 rows, F": "scores  /  ONNX Runtime",
    "1,000 overlapping rules, KLay": "scores, fuzzy  /  KLay",
    "1,000 overlapping rules, pyfuzzylite": "scores, fuzzy  /  pyfuzzylite",
    "1,000 tree-shaped rules, 2,000,000 rows, Enum": "evaluate, Enum  /  tuned Polars",
    "1,000 tree-shaped rules, 2,000,000 rows, polars text / is_in": "evaluate, text  /  Polars",
    "1,000 tree-shaped rules, 2,000,000 rows, polars text / DuckDB": "evaluate, text  /  DuckDB",
    "1,000 overlapping rules, one call": "decide  /  zen-engine",
}


def draw(run: str, path: str) -> None:
    pattern = r"^{}.*? ([\d.]+)×.*goal ≥ ([\d.]+)×"
    found = [re.search(pattern.format(re.escape(start)), run, re.MULTILINE) for start in HEADLINES]
    ratios, goals = ([float(match[group]) for match in found] for group in (1, 2))
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlim=(1, 600))
    bars = axes.barh(list(HEADLINES.values()), ratios, color="#2b6cb0", height=0.6)
    axes.bar_label(bars, [f"{ratio:.3g}×" for ratio in ratios], padding=4)
    axes.plot(goals, list(HEADLINES.values()), "|", color="#f6ad55", ms=18, mew=3, label="goal")
    axes.set_title("1,000 rules: how many times as fast as the peer", loc="left")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}×"))
    axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=150)


if __name__ == "__main__":
    draw(Path(sys.argv[1]).read_text("utf-8"), sys.argv[2])
