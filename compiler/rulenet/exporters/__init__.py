"""Networks in other tools' formats, one format a file."""

import warnings
from pathlib import Path

from rulenet.compiled import Compiled
from rulenet.errors import RulenetError
from rulenet.files import PathLike, replacing

_NETWORK_ONLY = {".onnx": "ONNX", ".v": "Verilog", ".sv": "Verilog"}


def export(compiled: Compiled, path: PathLike, dialect: str | None = None) -> None:
    """In the format that the file's suffix names."""
    content = _content(compiled, Path(path), dialect)
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _content(compiled: Compiled, path: Path, dialect: str | None) -> bytes:
    if dialect is not None and path.suffix.lower() != ".sql":
        raise RulenetError("only SQL has a dialect", "end the name in .sql")
    computed = [output.name for output in compiled.schema.outputs if output.amounts]
    if computed and (format := _NETWORK_ONLY.get(path.suffix.lower())):
        message = (
            f"{format} holds the network alone, and cannot carry the amounts of `{computed[0]}`"
        )
        raise RulenetError(message, "export rules whose outputs have plain values")
    match path.suffix.lower():
        case ".sql":
            from rulenet.exporters.sql import to_sql

            return to_sql(compiled, dialect or "duckdb").encode()
        case ".onnx":
            from rulenet.exporters.onnx import to_onnx

            return to_onnx(compiled)
        case ".v" | ".sv":
            from rulenet.exporters.verilog import to_verilog

            return to_verilog(compiled, path.stem).encode()
        case ".graphml":
            from rulenet.exporters.graphml import to_graphml

            return to_graphml(compiled)
        case ".rules" if compiled.target.training:
            from rulenet.learning.extraction import extract

            learned = extract(compiled)
            warnings.warn(f"{learned.caveat}; `extract(data)` fits them to a table", stacklevel=4)
            return learned.text.encode()
        case ".rules":
            return compiled.text.encode()
    help = "name it .sql, .onnx, .v for Verilog, .graphml or .rules"
    raise RulenetError(f"cannot tell which format to write to {path}", help)
