"""JSON Lines: one object a line."""

import glob
import json
from collections import defaultdict, deque
from contextlib import suppress
from pathlib import Path

import polars as pl

from rulenet.errors import RulenetError
from rulenet.tables.text import TextFile

_CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}  # as Python writes them
_TYPES: dict[frozenset[type], type[pl.DataType]] = {
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
}


def scan_json_lines(file: TextFile, scratch: Path) -> pl.LazyFrame:
    """A key whose values are of several types becomes a column of text."""
    with suppress(pl.exceptions.PolarsError):
        scan = pl.scan_ndjson(glob.escape(str(file.path)), infer_schema_length=None)
        # Polars may settle on a type that some line then fails to fit.
        deque(scan.collect_batches(), maxlen=0)
        return pl.scan_ndjson(glob.escape(str(file.path)), schema=scan.collect_schema())
    types = _rewrite(file, scratch)
    schema = {
        key: _TYPES.get(frozenset(kinds - {type(None)}), pl.String) for key, kinds in types.items()
    }
    return pl.scan_ndjson(glob.escape(str(scratch)), schema=schema)


def _rewrite(file: TextFile, target: Path) -> dict[str, set[type]]:
    """Write the file as strict JSON in UTF-8, and return the types that each key has."""
    types = defaultdict(set)
    decoder = json.JSONDecoder(parse_constant=_CONSTANTS.get)
    with target.open("w", encoding="utf-8") as strict:
        for number, line in enumerate(file.lines(), 1):
            if line.isspace():
                continue
            try:
                case = decoder.decode(line)
            except (ValueError, RecursionError):
                case = None
            if not isinstance(case, dict):
                help = 'each line holds one whole object, as in {"speed": 97}'
                raise file.error(number, "not a JSON object", help)
            for key, cell in case.items():
                types[key].add(str if type(cell) is int and abs(cell) >= 2**63 else type(cell))
            print(json.dumps(case), file=strict)
    if not types:
        raise RulenetError(f"{file.name} is empty")
    return types
