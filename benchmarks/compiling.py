"""Compiling, saving and loading, and how they grow with the rules."""

import tempfile
import tracemalloc
from pathlib import Path

from lark import Lark, Transformer

import rulenet
from benchmarks import workloads
from benchmarks.harness import duration, report, seconds, section
from rulenet.language.parser import grammar

SHAPES = {
    "overlapping rules": lambda n: workloads.overlapping(n).text,
    "chained conclusions": lambda n: "\n".join(
        f"if c{i} & x{i % 9} then c{i + 1}" for i in range(n)
    ),
    "else-if branches": lambda n: " else ".join(f"if x{i} then d{i % 9}" for i in range(n)),
    "constants on one number": lambda n: "\n".join(
        f"if x < {i} & y then d{i % 9}" for i in range(n)
    ),
}


class NoTree(Transformer):
    """It stands for every node itself. Lark asks those that it inlines for their children."""

    children = property(lambda _: [])

    def __default__(self, *_: object) -> "NoTree":
        return self


def run() -> None:
    section("compile beside Lark only parsing")
    text = workloads.overlapping(10_000).text
    parser = Lark(grammar(), parser="lalr", lexer="basic", transformer=NoTree())
    ours, theirs = seconds(lambda: rulenet.compile(text), lambda: parser.parse(text), rounds=3)
    report("10,000 rules", ours / theirs, f"{duration(ours)} / {duration(theirs)}", at_most=2.5)

    section("compile, 100,000 beside 10,000")
    for name, shape in SHAPES.items():
        growth(name, shape(10_000), shape(100_000))
    less, more = (peak_megabytes(workloads.overlapping(n).text) for n in (10_000, 100_000))
    report("overlapping rules, memory", more / less, f"{more:.0f} MB / {less:.0f} MB", at_most=12)

    section("save, load and a first decision, 100,000 rules beside 10,000 and 1,000")
    times = [after_compiling(workloads.overlapping(n)) for n in (1000, 10_000, 100_000)]
    for name, figures in zip(
        ("save", "load", "load and decide"), zip(*times, strict=True), strict=True
    ):
        report(name, figures[2] / figures[1], " / ".join(map(duration, figures[::-1])))


def growth(name: str, small: str, large: str) -> None:
    less, more = seconds(
        lambda: rulenet.compile(small), lambda: rulenet.compile(large), rounds=2, warm=False
    )
    report(name, more / less, f"{duration(more)} / {duration(less)}", at_most=12)


def peak_megabytes(text: str) -> float:
    tracemalloc.start()
    rulenet.compile(text)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 2**20


def after_compiling(workload: workloads.Workload) -> list[float]:
    model, [case] = rulenet.compile(workload.text), workload.frame(1).to_dicts()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "x.rnet"
        return seconds(
            lambda: model.save(path),
            lambda: rulenet.load(path),
            lambda: rulenet.load(path).decide(case),
            rounds=1,
        )
