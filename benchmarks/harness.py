"""Timing and reporting. Rivals take turns within one run, so that noise hits them alike."""

import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"


def seconds(*rivals: Callable[[], object], rounds: int = 5, warm: bool = True) -> list[float]:
    """Each rival's best time."""
    best = [float("inf")] * len(rivals)
    for turn in range(rounds + warm):
        for index, rival in enumerate(rivals):
            start = time.perf_counter()
            rival()
            if turn >= warm:
                best[index] = min(best[index], time.perf_counter() - start)
    return best


def race(
    what: str,
    rows: int,
    ours: Callable[[], object],
    rivals: list[Callable[[], object]],
    goal: float = 0,
    rounds: int = 5,
) -> None:
    """Reports rulenet beside the fastest form of a rival."""
    own, *theirs = seconds(ours, *rivals, rounds=rounds)
    report(what, min(theirs) / own, f"{rate(rows, own)} / {rate(rows, min(theirs))}", goal)


def section(title: str) -> None:
    print(f"\n## {title}", flush=True)


def report(
    what: str, ratio: float, detail: str, at_least: float = 0, at_most: float = float("inf")
) -> None:
    """One line: a ratio, the figures behind it, and how it stands to its goal if it has one."""
    goal = f"≥ {at_least:g}×" if at_least else f"≤ {at_most:g}×" if at_most < float("inf") else ""
    verdict = (
        f"  goal {goal}: {'met' if at_least <= ratio <= at_most else 'MISSED'}" if goal else ""
    )
    print(f"{what:<62} {ratio:8.2f}×  {detail}{verdict}", flush=True)


def duration(time_taken: float) -> str:
    scale, unit = next(
        (s, u) for s, u in ((1, "s"), (1e3, "ms"), (1e6, "µs")) if time_taken * s >= 1 or u == "µs"
    )
    return f"{_figures(time_taken * scale)} {unit}"


def rate(rows: int, time_taken: float) -> str:
    scale, unit = (1e6, "M") if rows / time_taken >= 1e6 else (1e3, "k")
    return f"{_figures(rows / time_taken / scale)}{unit} rows/s"


def _figures(number: float) -> str:
    return f"{number:.3g}" if number < 100 else f"{number:,.0f}"
