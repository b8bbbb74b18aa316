"""Shares independent pieces of work for one model among the workers of a Dask cluster."""

import logging
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import Any, TypeVar

from rulenet.engine import core_count
from rulenet.errors import RulenetError, needing
from rulenet.model import Model

with needing("dask"):
    distributed = import_module("distributed")
    VersionMismatchWarning = import_module("distributed.versions").VersionMismatchWarning

Part = TypeVar("Part")
Result = TypeVar("Result")

LOCAL = "local"
_CONNECTING_SECONDS = 10
_VERSION_HELP = f"this is Dask {distributed.__version__}; install one version here and there"


def on_cluster(
    address: str, work: Callable[[Model, Part], Result], model: Model, parts: Sequence[Part]
) -> list[Result]:
    """`work` for each part, in order. Dask repeats what a worker that died had in hand."""
    with connected(address, workers=min(len(parts), core_count())) as client:
        # Made by a task rather than scattered, so that it can be made again if it is lost.
        shared = client.submit(pickle.loads, pickle.dumps(model))
        futures = client.map(_attempt, parts, work=work, model=shared, pure=False)
        try:
            pending = set(futures)
            while pending:
                _require_workers(client, address)
                with suppress(TimeoutError):
                    done, pending = distributed.wait(
                        pending, _CONNECTING_SECONDS, "FIRST_COMPLETED"
                    )
                    for future in done:
                        if isinstance(result := future.result(), RulenetError):
                            raise result
            return list(client.gather(futures))
        except distributed.KilledWorker:
            help = "give the workers more memory, and see that each has this version of rulenet"
            raise RulenetError("several workers died on the same file", help) from None
        except (CancelledError, OSError):
            raise RulenetError(f"the connection to the cluster `{address}` was lost") from None


@contextmanager
def connected(address: str, workers: int) -> Iterator[Any]:
    """A client of the scheduler at `address`, or of a new `local` one with so many workers."""
    with ExitStack() as stack:
        try:
            cluster = stack.enter_context(_local(workers)) if address == LOCAL else address
            with warnings.catch_warnings(category=VersionMismatchWarning, action="ignore"):
                client = stack.enter_context(
                    distributed.Client(cluster, timeout=_CONNECTING_SECONDS)
                )
            versions = client.get_versions()
        except (OSError, ValueError) as error:
            help = "give a Dask scheduler's address, as tcp://HOST:8786, or `local`"
            raise RulenetError(f"cannot reach the cluster `{address}`: {error}", help) from None
        except Exception as error:  # Dask's messages change between versions, and so do its faults
            message = f"the cluster `{address}` does not understand this client: {error!r}"
            raise RulenetError(message, _VERSION_HELP) from None
        for member in (versions["scheduler"], *versions["workers"].values()):
            if (theirs := member["packages"]["distributed"]) != distributed.__version__:
                raise RulenetError(f"the cluster `{address}` runs Dask {theirs}", _VERSION_HELP)
        yield client


def _require_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_CONNECTING_SECONDS)
    except TimeoutError:
        help = f"start one, as with: dask worker {address}"
        raise RulenetError(f"the cluster `{address}` has no workers", help) from None


def _local(workers: int) -> Any:
    """Dask serves its status pages even with no dashboard, so they too are kept to loopback."""
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


def _attempt(part: Part, work: Callable[[Model, Part], Result], model: Model) -> object:
    """A user's error is returned, since a worker would log a raised one as a crash."""
    try:
        return work(model, part)
    except RulenetError as error:
        return error
