"""Draws the headline ratios of a run: `python -m benchmarks.chart RUN.txt CHART.png`."""

import re
import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

# How each line of the run starts, and what the chart calls it.
HEADLINES = {
    "credit policy to text / Polars": "10-rule policy  /  Polars",
    "credit policy to Enum / Polars": "the same to Enums  /  Polars",
    "100 rules with let, a sum and a list / Polars": "100-rule scorecard  /  Polars",
    "lookup table of 16,000 rows": "16,000-row lookup table  /  Polars join",
    "scikit-learn tree of 100 leaves": "tree of 100 leaves  /  scikit-learn",
    "1,000 tree-shaped rules, Enum / a walk": "1,000 tree-shaped rules  /  numpy",
    "1,000 tree-shaped rules, text / DuckDB": "the same on text  /  DuckDB",
    "credit policy, plain": "one case  /  zen-engine's batch",
}


def draw(run: str, path: str) -> None:
    pattern = r"^{}.*? ([\d.]+)×.*goal ≥ ([\d.]+)×"
    found = [re.search(pattern.format(re.escape(start)), run, re.MULTILINE) for start in HEADLINES]
    ratios, goals = ([float(match[group]) for match in found] for group in (1, 2))
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlim=(0.5, 90))
    axes.barh(list(HEADLINES.values()), ratios, color="#2b6cb0", height=0.6)
    for place, (ratio, goal) in enumerate(zip(ratios, goals, strict=True)):
        axes.text(1.06 * max(ratio, goal), place, f"{ratio:.2g}×", va="center")
    axes.plot(goals, list(HEADLINES.values()), "|", color="#f6ad55", ms=18, mew=3, label="goal")
    axes.axvline(1, color="gray", linewidth=0.8)
    axes.set_xticks([1, 2, 5, 10, 20, 50])
    axes.set_title("Target auto: how many times as fast as the peer", loc="left")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}×"))
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(path, dpi=150)


if __name__ == "__main__":
    draw(Path(sys.argv[1]).read_text("utf-8"), sys.argv[2])
