"""Reading and writing users' files without ever losing one."""

import errno
import json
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


def encoding_of(content: bytes) -> str:
    """UTF-8, unless the first four bytes show UTF-16 or UTF-32. A code page is never guessed."""
    return json.detect_encoding(content)


def decode(content: bytes, filename: str) -> str:
    try:
        return content.decode(encoding_of(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        message = f"{filename}, line {line}: not {error.encoding.upper()} text"
        raise RulenetError(message, "save it as UTF-8") from None


def protect(output: PathLike | None, *inputs: PathLike | None) -> None:
    """Refuse an output that is one of the inputs."""
    for input in inputs:
        if output is not None and input is not None and _same_file(output, input):
            message = f"{os.fspath(output)} is also an input"
            raise RulenetError(message, "choose another name for the output")


def _same_file(output: PathLike, input: PathLike) -> bool:
    try:
        read = os.fstat(sys.stdin.fileno()) if input == STDIN else Path(input).stat()
        return stat.S_ISREG(read.st_mode) and os.path.samestat(read, Path(output).stat())
    except OSError:
        return False


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` only if the block succeeds."""
    try:
        if Path(path).is_char_device() or Path(path).is_fifo():
            yield Path(path)
            return
        final = Path(os.path.realpath(path))
        if final.exists() and not os.access(final, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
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
