"""Polars' threads do not survive a fork, and a child that needs them would wait for ever."""

import os
from functools import cache
from threading import Thread

from rulenet.errors import RulenetError

_FIRST_PROCESS = os.getpid()
_PATIENCE_SECONDS = 5


def require_polars() -> None:
    if os.getpid() != _FIRST_PROCESS and not _answers(os.getpid()):
        raise RulenetError(
            "tables cannot be evaluated in a process that was forked after polars had run",
            'start workers with multiprocessing.get_context("spawn"), or use `decide` or `scores`',
        )


@cache
def _answers(process: int) -> bool:
    """Polars does not tell whether its threads had started, so give them a trifle to do."""
    import polars as pl

    trifle = pl.LazyFrame({"x": [1, 2]}).select(pl.col("x").sum(), y=pl.col("x").max())
    probe = Thread(target=trifle.collect, daemon=True)
    probe.start()
    probe.join(_PATIENCE_SECONDS)
    return not probe.is_alive()
