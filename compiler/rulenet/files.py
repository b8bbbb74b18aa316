"""Reading and writing users' files without ever losing one."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rulenet.errors import RulenetError

PathLike = str | os.PathLike[str]
STDIN = "-"


def read_bytes(path: PathLike, limit: int) -> bytes:
    """A whole file, or standard input for `-`."""
    try:
        if path == STDIN:
            content = sys.stdin.buffer.read(limit + 1)
        else:
            with Path(path).open("rb") as file:
                content = file.read(limit + 1)
    except OSError as error:
        raise RulenetError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
    if len(content) > limit:
        raise RulenetError(f"{os.fspath(path)} is larger than {limit >> 20} MiB")
    return content


def protect(output: PathLike | None, *inputs: PathLike | None) -> None:
    """Refuse an output that is one of the inputs."""
    if output is not None and Path(output).is_file():
        for input in inputs:
            if input is not None and Path(input).exists() and Path(output).samefile(input):
                message = f"{os.fspath(output)} is also an input"
                raise RulenetError(message, "choose another name for the output")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` only if the block succeeds."""
    try:
        if Path(path).is_char_device() or Path(path).is_fifo():
            yield Path(path)
            return
        final = Path(os.path.realpath(path))
        scratch = final.parent / f".rulenet-{os.urandom(6).hex()}{final.suffix}"
        try:
            scratch.touch(exist_ok=False)
            if final.is_file():
                scratch.chmod(stat.S_IMODE(final.stat().st_mode) | stat.S_IWUSR)
            yield scratch
            scratch.replace(final)
        finally:
            scratch.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RulenetError(f"cannot write {os.fspath(path)}: {error.strerror or error}") from None
