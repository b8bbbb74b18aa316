"""Reading and writing users' files without ever losing one."""

import errno
import json
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rulenet.errors import RulenetError

PathLike = str | os.PathLike[str]
STDIN = "-"
PACKED = (".gz", ".bz2", ".xz", ".zip")


class ReadOptions(NamedTuple):
    """What a table's file may leave unsaid."""

    encoding: str | None = None
    decimal: str | None = None  # "." or ","
    sheet: str | None = None


def is_bookkeeping(name: str) -> bool:
    """Whether it is what Spark or macOS leaves beside data, such as `_SUCCESS` or a `.crc`."""
    return name.startswith((".", "_")) and "=" not in name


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
    """Refuse an output that is a URL, one of the inputs, or in a folder that is one."""
    if output is None:
        return
    name = os.fspath(output)
    if re.match(r"[A-Za-z][\w+.-]+:/", name):  # a Path has lost the second slash
        raise RulenetError(f"cannot write {name}: it is a URL", "write a file, then upload it")
    for input in filter(None, inputs):
        if _same_file(output, input):
            raise RulenetError(f"{name} is also an input", "choose another name for the output")
        above = Path(os.path.realpath(name)).parents
        if os.path.isdir(input) and Path(input).resolve() in above:  # noqa: PTH112
            message = f"{name} is in {os.fspath(input)}, which is an input"
            raise RulenetError(message, "write it outside that folder")


def _same_file(output: PathLike, input: PathLike) -> bool:
    try:
        read = os.fstat(sys.stdin.fileno()) if input == STDIN else Path(input).stat()
        return stat.S_ISREG(read.st_mode) and os.path.samestat(read, Path(output).stat())
    except OSError:
        return False


def _descriptor(path: PathLike) -> int | None:
    """The open stream that `path` names, as /dev/stdout does, or is a link to."""
    link = Path(path).absolute()
    for name in map(str, (link, link.readlink() if link.is_symlink() else link)):
        if found := re.fullmatch(r"/(?:dev|proc/self)/(?:fd/(\d+)|std(out|err))", name):
            return int(found[1] or (1 if found[2] == "out" else 2))
    return None


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` only if the block succeeds."""
    protect(path)
    try:
        if Path(path).is_char_device() or Path(path).is_fifo():
            yield Path(path)
            return
        if (descriptor := _descriptor(path)) is not None:
            from tempfile import TemporaryDirectory

            # Opening it anew would empty a file that the shell is appending to.
            with TemporaryDirectory() as folder, os.fdopen(os.dup(descriptor), "wb") as stream:
                yield (scratch := Path(folder, Path(path).name))
                with scratch.open("rb") as written:
                    shutil.copyfileobj(written, stream)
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
