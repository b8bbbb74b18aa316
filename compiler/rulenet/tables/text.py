"""A text file as UTF-8, with errors that name its lines."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rulenet import limits
from rulenet.errors import RulenetError
from rulenet.files import encoding_of

BLOCK_BYTES = 2**22
_FORMATS_HELP = "a table is CSV, TSV, xlsx, Parquet or JSON, with a name that ends to match"
_ENCODING_HELP = "name its encoding, as in --encoding cp1252 for Western Windows, or save as UTF-8"


@dataclass(frozen=True)
class TextFile:
    name: str
    path: Path
    start: int  # past any byte order mark

    @classmethod
    def of(cls, name: str, path: Path, encoding: str | None, scratch: Path) -> "TextFile":
        """A file in another encoding is first copied to the folder `scratch`."""
        with path.open("rb") as file:
            first = file.read(4)
        encoding = encoding or encoding_of(first)
        try:
            "".encode(encoding)
        except (LookupError, UnicodeError):
            help = "common ones are cp1252, cp1251, shift_jis, gbk and utf-16"
            raise RulenetError(f"unknown encoding `{encoding}`", help) from None
        if codecs.lookup(encoding).name.startswith("utf-8"):
            return cls(name, path, len(first) - len(first.removeprefix(codecs.BOM_UTF8)))
        copy, line = cls(name, scratch / "utf-8", 0), 1
        with path.open(encoding=encoding, newline="") as source, copy.path.open("wb") as target:
            try:
                while text := source.read(BLOCK_BYTES):
                    target.write(text.encode())
                    line += text.count("\n")
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    line += error.object.count(b"\n", 0, error.start)
                raise copy.error(line, f"not {encoding.upper()} text", _ENCODING_HELP) from None
        return copy

    def lines(self, size: int = limits.LINE_BYTES) -> Iterator[str]:
        """With their ends as they are. A long one comes in pieces of `size` characters."""
        with self.path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.seek(self.start)
            number = 1
            while line := file.readline(size):
                if len(line) == limits.LINE_BYTES:
                    raise self.too_long(number)
                if not line.isascii():
                    self.require_text(line.encode(errors="surrogateescape"), number)
                yield line
                number += line.endswith(("\n", "\r"))

    def block(self, start: int, size: int) -> bytes:
        """So many bytes and the rest of their last line. The file's last line is given an end."""
        with self.path.open("rb") as file:
            file.seek(start + size)
            size += len(file.readline(limits.LINE_BYTES))
            file.seek(start)
            content = file.read(size)
            return content if content[-1:] in b"\n" or file.peek(1) else content + b"\n"

    def require_text(self, content: bytes, line: int) -> None:
        try:
            content.decode()
        except UnicodeDecodeError:
            if b"\0" in content:
                raise RulenetError(f"{self.name} is not a text file", _FORMATS_HELP) from None
            raise self.error(line, "not UTF-8 text", _ENCODING_HELP) from None

    def too_long(self, line: int) -> RulenetError:
        return self.error(line, f"it is {limits.LINE_BYTES >> 20} MiB or longer")

    def error(self, line: int, fault: str, help: str = "") -> RulenetError:
        return RulenetError(f"{self.name}, line {line}: {fault}", help)
