"""How much the Hopfield memory holds, how well amoebas learn, and how fast both run."""

import random
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import polars as pl

from benchmarks.harness import duration, rate, report, seconds, section
from examples.amoeba import Amoeba, Hunt
from rulenet.feedback import Hopfield, SelfWiring
from rulenet.feedback.table_memory import TableMemory
from rulenet.network import Array
from rulenet.tables.parquet import ParquetTable

NEURONS, FLIPPED = 200, 20
LOADS = (5, 8, 10, 12, 15, 20, 25, 30, 40, 60, 80, 90, 100, 110, 120)
MEMORIES, PROBES = 10, 200
SEEDS = 200


def noisy(count: int, probes: int, seed: int) -> tuple[Array, Array, Array]:
    """Random patterns, probes with a tenth of their bits flipped, and what each should recall."""
    rng = np.random.default_rng([count, seed])
    patterns = rng.integers(2, size=(count, NEURONS), dtype=np.int8)
    wanted = patterns[rng.integers(count, size=probes)]
    flips = rng.permuted(np.tile(np.arange(NEURONS) < FLIPPED, (probes, 1)), axis=1)
    return patterns, wanted ^ flips, wanted


def recalled(rule: str, patterns: Array, probes: Array) -> Array:
    return Hopfield(patterns, rule).recall(probes).states


def bipolar_hebbian(patterns: Array, probes: Array) -> Array:
    """The textbook variant, which feeds back ±1. It is the stronger rival."""
    weights, states = Hopfield(patterns, "hebbian").weights, 2.0 * probes - 1
    for _ in range(20):
        states = np.where(states @ weights >= 0, 1.0, -1.0)
    return states > 0


def share_recalled(recall: Callable[[Array, Array], Array], count: int) -> float:
    trials = (noisy(count, PROBES, seed) for seed in range(MEMORIES))
    return np.mean([(recall(p, probes) == wanted).all(axis=1) for p, probes, wanted in trials])


def capacity() -> None:
    section(f"Probes recalled exactly: {NEURONS} neurons, {FLIPPED} bits flipped")
    rivals = {
        "hebbian": partial(recalled, "hebbian"),
        "hebbian ±1": bipolar_hebbian,
        "projection": partial(recalled, "projection"),
    }
    print("patterns", *(f"{name:>12}" for name in rivals))
    curves = {name: {n: share_recalled(rival, n) for n in LOADS} for name, rival in rivals.items()}
    for count in LOADS:
        print(f"{count:8}", *(f"{curve[count]:12.1%}" for curve in curves.values()))
    holds = max(n for n, share in curves.pop("projection").items() if share >= 0.95)
    for name, curve in curves.items():
        fails = min(n for n, share in curve.items() if share < 0.95)
        detail = f"95% at {holds} patterns; below it at {fails}"
        report(f"load held by projection, against {name}", holds / fails, detail, at_least=2)


def life(
    seed: int, feelings: bool = True, swap_at: int = -1, numb_at: int = -1
) -> tuple[Hunt, bool]:
    """The sixth hunt, and whether each side then excites the muscle that turns towards it."""
    amoeba = Amoeba(seed, feelings)
    for number in range(6):
        if number == swap_at:
            amoeba.swap_turning_muscles()
        if number == numb_at:
            amoeba.feelings = False
        hunt = amoeba.hunt()
    weights, (rightward, leftward) = amoeba.brain.synapses, sorted("AB", key=amoeba.turns.get)
    pairs = (("left", leftward, rightward), ("right", rightward, leftward))
    wired = all(weights.get((s, to), 0) > 0 >= weights.get((s, away), 0) for s, to, away in pairs)
    return hunt, wired


def amoebas() -> None:
    section(f"Amoebas that reach a new target after five hunts, of {SEEDS}")
    for name, options in {
        "as born": {},
        "no emotional sensors": {"feelings": False},
        "turning muscles swapped at birth": {"swap_at": 0},
        "swapped after three hunts": {"swap_at": 3},
        "feelings off for the last hunt": {"numb_at": 5},
    }.items():
        hunts, wired = zip(*(life(seed, **options) for seed in range(SEEDS)), strict=True)
        fed, ticks = sum(hunt.fed for hunt in hunts), median(len(hunt.trail) - 1 for hunt in hunts)
        print(f"{name:<34} {fed:3} fed, {sum(wired):3} wired correctly, median {ticks:g} ticks")


def speed() -> None:
    section("Recall of 40 patterns")
    patterns, probes, wanted = noisy(40, 100_000, 0)
    memory, table = Hopfield(patterns), TableMemory(pl.DataFrame(patterns), "projection")
    assert (memory.recall(probes[:1000]).states == wanted[:1000]).all()
    (singly,) = seconds(lambda: [memory.recall(probe) for probe in probes[:200]], rounds=2)
    for rows in (1_000, 10_000, 100_000):
        frame = ParquetTable("probes", pl.DataFrame(probes[:rows]).lazy())
        batch, tabled = seconds(
            partial(memory.recall, probes[:rows]), lambda f=frame: list(table.recall(f)), rounds=1
        )
        detail = f"{rate(rows, batch)}; as a table {rate(rows, tabled)}"
        report(f"{rows:,} probes at once, against one by one", singly / 200 * rows / batch, detail)

    section("One step of a self-wiring network")
    for patches in (1, 10, 100):
        brain, chance = SelfWiring(0), random.Random(0)
        for x in range(0, 10 * patches, 10):
            for y in range(4):
                brain.sensor(f"sensor {x} {y}", (x, y / 2))
                brain.effector(f"effector {x} {y}", (x + 1, y / 2), radius=3)
        sensors = [name for name in brain.neurons if name.startswith("sensor")]
        frames = [chance.sample(sensors, patches) for _ in range(200)]
        (taken,) = seconds(lambda b=brain, f=frames: list(map(b.step, f)), rounds=2)
        print(f"{len(brain.neurons):4} neurons: {duration(taken / len(frames))}")


def run() -> None:
    capacity()
    amoebas()
    speed()
