"""Libraries that only some features need."""

from collections.abc import Iterator
from contextlib import contextmanager

from rulenet.errors import RulenetError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Wraps the imports of an optional extra, to say how to install it if they fail."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise RulenetError(
            f"this needs the package `{error.name}`, which is not installed",
            f'in a clone of rulenet, run: pip install ".[{extra}]"',
        ) from None
