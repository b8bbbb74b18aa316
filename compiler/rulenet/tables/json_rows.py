"""JSON: one object a line, or an array of objects."""

import glob
import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from rulenet import limits
from rulenet.errors import RulenetError
from rulenet.tables.table import Batch, Table, fields_of, read_ahead, rows_per_read
from rulenet.tables.text import BLOCK_BYTES, TextFile

_CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}  # as Python writes them
_DECODER = json.JSONDecoder(parse_constant=_CONSTANTS.get)
_TYPES: dict[frozenset[type], type[pl.DataType]] = {
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
}
_SPACE = re.compile(r"\s*")
_AFTER_ITEM = re.compile(r"\s*([,\]])")


class JsonTable(Table):
    """A key whose values are of several types becomes a column of text."""

    def __init__(self, file: TextFile, scratch: Path) -> None:
        self.name, self._path = file.name, file.path
        self._fault: RulenetError | None = None  # reported after the rows above it
        is_array = next(filter(None, map(str.strip, file.lines(80))), "").startswith("[")
        if is_array or not self._read_as_it_is():
            self._path = scratch / "strict"
            self._schema = self._rewrite(_items(file) if is_array else _lines(file))
        self._fields = fields_of(self._schema)
        self.headers = list(self._fields)

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        frames = (frame.select(map(self._fields.get, columns)) for frame in self._frames())
        yield from read_ahead(Batch(frame, frame) for frame in frames)
        if self._fault:
            raise self._fault

    def _frames(self) -> Iterator[pl.DataFrame]:
        with self._path.open("rb") as source:
            size = len(source.readline()) * rows_per_read(len(self._schema))
            source.seek(0)
            while block := source.read(min(size, BLOCK_BYTES)) + source.readline():
                if not block.isspace():
                    yield pl.read_ndjson(block, schema=self._schema)

    def _read_as_it_is(self) -> bool:
        with suppress(pl.exceptions.PolarsError):
            scan = pl.scan_ndjson(glob.escape(str(self._path)), infer_schema_length=None)
            self._schema = scan.collect_schema()
            # Polars may settle on a type that some line then fails to fit.
            deque(self._frames(), maxlen=0)
            return True
        return False

    def _rewrite(self, cases: Iterator[dict[str, Any]]) -> pl.Schema:
        """Write them as strict JSON Lines, with a key of its own for each nested field."""
        types: dict[str, set[type]] = defaultdict(set)
        with self._path.open("w", encoding="utf-8") as strict:
            try:
                for case in map(_flat, cases):
                    for key, cell in case.items():
                        is_huge = type(cell) is int and abs(cell) >= 2**63
                        types[key].add(str if is_huge else type(cell))
                    print(json.dumps(case), file=strict)
            except RulenetError as error:
                self._fault = error
        if not types:
            raise self._fault or RulenetError(f"{self.name} is empty")
        found = {key: frozenset(kinds - {type(None)}) for key, kinds in types.items()}
        return pl.Schema({key: _TYPES.get(kinds, pl.String) for key, kinds in found.items()})


def _flat(case: dict[str, Any]) -> dict[str, Any]:
    for key, cell in list(case.items()):
        if type(cell) is dict:
            case = {f"{key}.{name}": part for name, part in _flat(cell).items()} | case
    return case


def _lines(file: TextFile) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(file.lines(), 1):
        if not line.isspace():
            case, end = _object(line, 0)
            if case is None or line[end:].strip():
                help = 'each line holds one whole object, as in {"speed": 97}'
                raise file.error(number, "not a JSON object", help)
            yield case


def _items(file: TextFile) -> Iterator[dict[str, Any]]:
    """One at a time, since a whole array takes many times its size in memory."""
    pieces, text, at, line, ending = file.lines(BLOCK_BYTES), "", 0, 1, ""
    while ending != "]":
        case, end = _object(text, at) if ending else (None, 0)
        if case is not None and (after := _AFTER_ITEM.match(text, end)):
            yield case
            at, ending = after.end(), after[1]
        elif not ending and "[" in text:
            at, ending = text.index("[") + 1, "["
        elif ending == "[" and text[at:].strip() == "]":
            return
        else:
            line, text, at = line + text.count("\n", 0, at), text[at:], 0
            if len(text) >= limits.LINE_BYTES or not (more := _some(pieces)):
                line += text.count("\n", 0, len(text) - len(text.lstrip()))
                help = 'an array holds whole objects, as in [{"speed": 97}, {"speed": 60}]'
                raise file.error(line, "not a JSON object", help)
            text += more
    if text[at:].strip() or any(map(str.strip, pieces)):
        raise file.error(line + text.count("\n", 0, at), "there is more after the array")


def _some(pieces: Iterator[str]) -> str:
    taken, size = [], 0
    while size < BLOCK_BYTES and (piece := next(pieces, "")):
        taken.append(piece)
        size += len(piece)
    return "".join(taken)


def _object(text: str, start: int) -> tuple[dict[str, Any] | None, int]:
    """The object that stands at `start`, if a whole one does, and its end."""
    with suppress(ValueError, RecursionError):
        case, end = _DECODER.raw_decode(text, _SPACE.match(text, start).end())  # type: ignore[union-attr]
        if type(case) is dict:
            return case, end
    return None, start
