"""Threads live for one call only, so a model is safe to use after a fork."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from rulenet.errors import RulenetError

T = TypeVar("T")
R = TypeVar("R")


def core_count(threads: int | None = None) -> int:
    """The threads asked for, or else the cores that this process may use."""
    if threads is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if threads < 1:
        raise RulenetError(f"threads must be at least 1, not {threads}")
    return threads


def in_parallel(work: Callable[[T], R], parts: Sequence[T], threads: int) -> list[R]:
    if threads == 1 or len(parts) == 1:
        return [work(part) for part in parts]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, parts))
