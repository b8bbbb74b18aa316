"""`Model.scores` on confidences, beside ONNX Runtime, KLay and pyfuzzylite. One thread each."""

import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from shutil import which

import klay
import numpy as np
import torch

import rulenet
from benchmarks import workloads
from benchmarks.harness import DATA, ROOT, rate, report, seconds, section
from benchmarks.onnx_peer import OnnxPeer
from rulenet.engine.schedule import Schedule
from rulenet.network import NetworkBuilder

FUZZYLITE_PYTHON = ROOT / ".venv-fuzzylite/bin/python"


def run() -> None:
    section("gates scores beside ONNX Runtime")
    thousand = workloads.overlapping(1000)
    beside_onnx(thousand.name, rulenet.compile(thousand.text, "gates"), 400_000, goals=(25, 20))
    classic = rulenet.compile(thousand.text, floor=0, delta=0.4)
    beside_onnx(f"{thousand.name}, classic", classic, 400_000, goals=(12, 12))
    beside_onnx(f"{thousand.name}, fuzzy", rulenet.compile(thousand.text, "fuzzy"), 400_000)
    for workload, rows in [
        (workloads.five(), 1),
        (workloads.five(), 1000),
        (workloads.five(), 10_000_000),
        (thousand, 1),
        (thousand, 1000),
        (workloads.tree(1000), 400_000),
        (workloads.overlapping(300, inputs=150, width=3, decisions=4, seed=7), 400_000),
        (workloads.overlapping(3000, inputs=8, width=12, decisions=500, seed=8), 100_000),
        (workloads.overlapping(10_000), 32_768),
    ]:
        beside_onnx(
            f"{workload.name}, {len(workload.widths)} inputs",
            rulenet.compile(workload.text, "gates"),
            rows,
        )
    for name in ("c6288", "c7552"):
        if (path := DATA / f"iscas85/{name}.rules").exists():
            beside_onnx(f"ISCAS {name}", rulenet.load(path, "gates"), 200_000)

    section("fuzzy scores beside KLay and pyfuzzylite")
    beside_klay(thousand, 16_384, goal=40)
    # ONNX Runtime does not load a graph of this size in minutes.
    beside_klay(workloads.overlapping(100_000), 1024, goal=2)
    beside_klay(workloads.five(), 100_000, goal=2)
    beside_fuzzylite(thousand)

    section("two threads beside one")
    model, x = rulenet.compile(thousand.text, "gates"), thousand.confidences(2_000_000)
    one, two = seconds(lambda: model.scores(x, 1), lambda: model.scores(x, 2))
    report(thousand.name, one / two, f"{rate(len(x), two)} / {rate(len(x), one)}", 1.7)

    section("how near the core's limits")
    near_load_limit(model, x[:400_000])
    near_memory_limit(workloads.five(), 10_000_000)


def near_load_limit(model: rulenet.Model, x: np.ndarray) -> None:
    """Beside a network that does nothing but add as many slots, picked at random."""
    schedule = Schedule.of(model.network, model.network.decisions.tolist())
    reads = np.count_nonzero(schedule.operands) + np.count_nonzero(schedule.targets)
    builder, draw = NetworkBuilder([str(i) for i in range(x.shape[1])]), np.random.default_rng(0)
    slots = [builder.add("", [i % x.shape[1]]) for i in range(schedule.slot_count - x.shape[1])]
    picks = draw.choice(slots, (20, 2000)).tolist()
    adder = rulenet.Engine(builder.build([builder.add("", sources) for sources in picks]))
    few = x[: len(x) // 4]
    ours, peak = seconds(lambda: model.scores(x, 1), lambda: adder.run(few, 1))
    rates = 4e-9 * reads * len(x) / ours, 4e-9 * np.size(picks) * len(few) / peak
    report("1,000 rules: slot traffic", rates[0] / rates[1], "{:.0f} / {:.0f} GB/s".format(*rates))


def near_memory_limit(workload: workloads.Workload, rows: int) -> None:
    model, x = rulenet.compile(workload.text, "gates"), workload.confidences(rows)
    ours, copy = seconds(lambda: model.scores(x, 1), lambda: x.copy("F"))
    rates = 4e-9 * rows * (x.shape[1] + len(model.decisions)) / ours, 2e-9 * x.nbytes / copy
    detail = "{:.1f} / {:.1f} GB/s".format(*rates)
    report(f"{workload.name}: memory traffic beside a copy", rates[0] / rates[1], detail)


def beside_onnx(name: str, model: rulenet.Model, rows: int, goals=(2, 2)) -> None:
    x = np.random.default_rng(1).random((len(model.receptors), rows), np.float32).T
    by_rows, peer = np.ascontiguousarray(x), OnnxPeer(model.network)
    # A sum within rounding of a threshold may fall on either side of it.
    assert np.isclose(model.scores(x[:2000]), peer.scores(x[:2000]), atol=1e-4).mean() > 0.999
    peer.tune(x[:131_072])
    calls = max(1, 100 // rows)
    theirs, *ours = seconds(
        lambda: [peer.run(x) for _ in range(calls)],
        lambda: [model.scores(x, 1) for _ in range(calls)],
        lambda: [model.scores(by_rows, 1) for _ in range(calls)],
        rounds=3,
    )
    for order, time_taken, goal in zip("FC" if rows > 1 else "F", ours, goals, strict=False):
        detail = f"{rate(rows * calls, time_taken)} / {rate(rows * calls, theirs)}"
        report(f"{name}, {rows:,} rows, {order}", theirs / time_taken, detail, goal)


def beside_klay(workload: workloads.Workload, rows: int, goal: float) -> None:
    torch.set_num_threads(1)
    circuit, starts = klay.Circuit(), np.cumsum([1, *workload.widths]).tolist()
    alternatives = [[] for _ in range(workload.decision_count)]
    for conditions, decision in workload.rules:
        sets = [[circuit.literal_node(starts[i] + v) for v in vs] for i, vs in conditions.items()]
        alternatives[decision].append(circuit.and_node([circuit.or_node(s) for s in sets]))
    for rules in alternatives:
        circuit.set_root(circuit.or_node(rules))
    module = circuit.to_torch_module("godel", compile=False)
    model, x = rulenet.compile(workload.text, "fuzzy"), workload.confidences(rows, "C")

    def theirs(batch: int, module: Callable = module) -> torch.Tensor:
        with torch.inference_mode():
            return torch.cat([module(part) for part in torch.from_numpy(x).split(batch)])

    np.testing.assert_allclose(theirs(256), model.scores(x), atol=1e-6)
    batches = rows // 64, rows // 16, rows // 4
    rivals = [lambda batch=batch: theirs(batch) for batch in batches]
    batch = batches[np.argmin(seconds(*rivals, rounds=1, warm=False))]
    rivals = [lambda: theirs(batch)]
    if which("g++") and len(workload.rules) <= 1000:  # torch.compile needs g++, and is slow
        compiled = torch.compile(module, dynamic=False)
        rivals.append(lambda: theirs(batch, compiled))
    ours, *times = seconds(lambda: model.scores(x, 1), *rivals, rounds=3)
    detail = f"{rate(len(x), ours)} / {rate(len(x), min(times))}"
    report(f"{workload.name}, KLay", min(times) / ours, detail, goal)


def beside_fuzzylite(workload: workloads.Workload) -> None:
    """pyfuzzylite needs numpy 1, so it runs in an environment of its own."""
    model, x = rulenet.compile(workload.text, "fuzzy"), workload.confidences(32_768)
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder)
        np.save(job / "x.npy", x)
        (job / "rules.json").write_text(
            json.dumps([workload.widths, workload.decision_count, workload.rules])
        )
        script = ROOT / "benchmarks/fuzzylite_peer.py"
        theirs = float(subprocess.check_output([FUZZYLITE_PYTHON, script, job]))
        np.testing.assert_allclose(np.load(job / "scores.npy"), model.scores(x), atol=1e-6)
    [ours] = seconds(lambda: model.scores(x, 1))
    detail = f"{rate(len(x), ours)} / {rate(len(x), theirs)}"
    report(f"{workload.name}, pyfuzzylite", theirs / ours, detail, 200)
