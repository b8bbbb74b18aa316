"""The closure against networkx, and how paths and explanations grow with the network."""

from collections.abc import Callable
from functools import partial

import networkx as nx
import numpy as np

import rulenet
from benchmarks.harness import duration, report, seconds, section
from benchmarks.workloads import overlapping


def run() -> None:
    section("Inspecting")
    for shape, text in (("wide", overlapping(1000).text), ("deep", _ladder(300))):
        _closure(shape, rulenet.compile(text))
    wide = [overlapping(count).text for count in (330, 3600, 42_000)]
    for target in ("gates", "auto"):
        _growth(f"wide, {target}", [rulenet.compile(text, target) for text in wide])
    _growth("deep, gates", [rulenet.compile(_ladder(n), "gates") for n in (333, 3333, 33_333)])


def _ladder(rungs: int) -> str:
    """Its chains double on every rung, and so its depth and its inputs grow with its size."""
    rung = "if a{0} & b{0} then a{1}; if a{0} | b{0} | x{0} then b{1}"
    return "\n".join(rung.format(i, i + 1) for i in range(rungs))


def _closure(shape: str, model: rulenet.Model) -> None:
    graph, matrix = model.graph(), model.matrix()
    links = {(matrix.names[j], matrix.names[i]) for i, j in np.argwhere(matrix.closure)}
    assert links == set(nx.transitive_closure_dag(graph).edges)
    ours, theirs = seconds(
        lambda: model.matrix().closure, lambda: nx.transitive_closure_dag(graph), rounds=2
    )
    detail = f"{duration(ours)} against {duration(theirs)}"
    what = f"closure of {len(matrix):,} {shape} neurons, against networkx"
    report(what, theirs / ours, detail, at_least=20)


def _growth(shape: str, models: list[rulenet.Model]) -> None:
    jobs: dict[str, Callable[[rulenet.Model, dict[str, float]], object]] = {
        "paths": lambda model, case: model.paths(case=case).as_dict(),
        "explain": lambda model, case: repr(model.explain(case, model.decisions[0])),
    }
    sizes = [len(model.network) for model in models]
    for name, job in jobs.items():
        calls = [partial(_afresh, job, model) for model in models]
        calls[0]()
        times = seconds(*calls, rounds=1, warm=False)
        detail = ", ".join(f"{n:,}: {duration(t)}" for n, t in zip(sizes, times, strict=True))
        growth = times[2] / sizes[2] / (times[1] / sizes[1])
        report(f"{name}, {shape}: time per neuron at 10× the size", growth, detail, at_most=3)


def _afresh(job: Callable[..., object], model: rulenet.Model) -> None:
    """With every input uncertain, and no engine kept from an earlier call."""
    job(rulenet.Model(model.compiled), dict.fromkeys(model.receptors, 0.6))
