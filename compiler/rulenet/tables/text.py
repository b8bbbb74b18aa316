"""The lines of a text file, with errors that name them."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rulenet import limits
from rulenet.errors import RulenetError
from rulenet.files import encoding_of

FORMATS_HELP = "a table is CSV, TSV, xlsx, Parquet or JSON Lines, with a name that ends to match"
_UTF8 = "utf-8-sig"  # with or without a byte order mark


@dataclass(frozen=True)
class TextFile:
    name: str
    path: Path
    encoding: str

    @classmethod
    def of(cls, name: str, path: Path, encoding: str | None) -> "TextFile":
        with path.open("rb") as file:
            encoding = encoding or encoding_of(file.read(4))
        try:
            "".encode(encoding)
        except (LookupError, UnicodeError):
            help = "common ones are cp1252, cp1251, shift_jis, gbk and utf-16"
            raise RulenetError(f"unknown encoding `{encoding}`", help) from None
        return cls(name, path, _UTF8 if codecs.lookup(encoding).name == "utf-8" else encoding)

    @property
    def is_utf8(self) -> bool:
        return self.encoding == _UTF8

    def lines(self) -> Iterator[str]:
        """With their ends as they are."""
        number = 1
        with self.path.open(encoding=self.encoding, newline="") as file:
            try:
                while line := file.readline(limits.LINE_CHARACTERS):
                    if len(line) == limits.LINE_CHARACTERS:
                        raise self.error(number, f"it has {len(line):,} characters or more")
                    yield line
                    number += 1
            except UnicodeError as error:
                raise self._undecodable(error, number) from None

    def error(self, line: int, fault: str, help: str = "") -> RulenetError:
        return RulenetError(f"{self.name}, line {line}: {fault}", help)

    def _undecodable(self, error: UnicodeError, line: int) -> RulenetError:
        if isinstance(error, UnicodeDecodeError):
            if self.is_utf8 and b"\0" in error.object:
                return RulenetError(f"{self.name} is not a text file", FORMATS_HELP)
            line += error.object.count(b"\n", 0, error.start)
        help = "name its encoding, as in --encoding cp1252 for Western Windows, or save it as UTF-8"
        return self.error(line, f"not {self.encoding.removesuffix('-sig').upper()} text", help)
