"""Importing DMN and trees, exporting, and evaluating many files, each at three sizes."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import onnxruntime
import polars as pl
from sklearn.tree import DecisionTreeClassifier

import rulenet
from benchmarks import workloads
from benchmarks.harness import duration, rate, report, seconds, section


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        dmn(Path(folder))
            exports(Path(folder))
        cluster(Path(folder))


def dmn(folder: Path) -> None:
    section("Loading DMN, over compiling the rules that it gives")
    for size in (30, 300, 3_000):
        workload, path = workloads.tree(size), folder / "table.dmn"
        path.write_text(_table(workload))
        model, frame = rulenet.load(path), workload.frame(1000)
        assert model.evaluate(frame).equals(rulenet.compile(workload.text).evaluate(frame))
        rivals = partial(rulenet.load, path), partial(rulenet.compile, model.compiled.text)
        loading, compiling = seconds(*rivals, rounds=1, warm=False)
        report(f"{size:,} rows of 20 cells", loading / compiling, duration(loading))


def _table(workload: workloads.Workload) -> str:
    def text(tag: str, content: str) -> str:
        return f"<{tag}><text>{escape(content)}</text></{tag}>"

    inputs = range(len(workload.widths))
    parts = [f"<input>{text('inputExpression', f'x{i}')}</input>" for i in inputs] + ["<output/>"]
    for conditions, decision in workload.rules:
        accepted = ([workload.values(i)[v] for v in conditions.get(i, ())] for i in inputs)
        cells = "".join(text("inputEntry", json.dumps(values)[1:-1]) for values in accepted)
        parts.append(f"<rule>{cells}{text('outputEntry', json.dumps(f'd{decision}'))}</rule>")
    table = f"<decisionTable>{''.join(parts)}</decisionTable>"
    return f'<definitions><decision name="decision">{table}</decision></definitions>'
