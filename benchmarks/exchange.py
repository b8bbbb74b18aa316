"""Importing DMN, exporting, and evaluating many files, each at three sizes."""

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

import rulenet
from benchmarks import workloads
from benchmarks.harness import duration, report, seconds, section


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


def exports(folder: Path) -> None:
    section("Exporting, over compiling")
    for size in (400, 4_000, 40_000):
        workload = workloads.overlapping(size)
        [compiling] = seconds(partial(rulenet.compile, workload.text), rounds=1, warm=False)
        model, x = rulenet.compile(workload.text, "gates"), workload.confidences(64, "C")
        for suffix in (".onnx", ".v", ".graphml")[: 2 if size > 10_000 else 3]:
            path = folder / f"net{suffix}"
            [taken] = seconds(partial(model.export, path), rounds=1, warm=size < 1000)
            detail = f"{duration(taken)}, {path.stat().st_size / 1e6:.3g} MB"
            report(f"{suffix}, {model.compiled.size[0]:,} neurons", taken / compiling, detail)
        [scores] = onnxruntime.InferenceSession(folder / "net.onnx").run(None, {"receptors": x})
        np.testing.assert_allclose(scores, model.scores(x), atol=1e-5)


def cluster(folder: Path) -> None:
    section("Eight Parquet files with `--cluster local`, over the speed of one process")
    workload = workloads.tree(100)
    (folder / "net.rules").write_text(workload.text)

    def evaluate(output: str, *options: str) -> None:
        command = [sys.executable, "-m", "rulenet", "eval", "net.rules", "*.parquet", "-o", output]
        subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)

    for rows in (2_500, 25_000, 250_000):
        for part in range(8):
            workload.frame(rows).write_parquet(folder / f"{part}.parquet")
        rivals = partial(evaluate, "one"), partial(evaluate, "many", "--cluster", "local")
        one, many = seconds(*rivals, rounds=1, warm=False)
        assert pl.read_parquet(folder / "one").equals(pl.read_parquet(folder / "many"))
        report(f"{8 * rows:,} rows", one / many, f"{duration(many)} against {duration(one)}")
