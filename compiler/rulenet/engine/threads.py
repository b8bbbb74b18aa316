"""Shares work among the cores."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from rulenet.errors import RulenetError

if TYPE_CHECKING:
    from concurrent.futures import Executor

_PATIENCE = 0.1  # seconds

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
    """The caller is one of the threads. Of several errors, that of the first part is raised."""
    if threads == 1 or len(parts) <= 1:
        return [work(part) for part in parts]
    from concurrent.futures import Future, wait

    outcomes = [Future[R]() for _ in parts]
    pending = deque(zip(parts, outcomes, strict=True))

    def drain() -> None:
        with suppress(IndexError):
            while True:
                part, outcome = pending.popleft()
                try:
                    outcome.set_result(work(part))
                except BaseException as error:
                    pending.clear()
                    outcome.set_exception(error)
                    if not isinstance(error, Exception):  # Ctrl-C does not wait its turn
                        raise

    try:
        with suppress(RuntimeError):  # once Python is ending, the caller is on its own
            for _ in range(min(threads, len(parts)) - 1):
                _helpers(threads - 1, os.getpid()).submit(drain)
        drain()
        for outcome in outcomes:
            while not outcome.done():  # polars keeps Ctrl-C from ending a wait that has no limit
                wait([outcome], _PATIENCE)
            outcome.result()
        return [outcome.result() for outcome in outcomes]
    finally:
        pending.clear()


@lru_cache(maxsize=1)
def _helpers(count: int, process: int) -> "Executor":
    """They stay, since starting one takes as long as many rows do. A fork has none of them."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(count, "rulenet")
