"""The `.rnet` file: a zip of JSON and raw arrays. docs/formats.md specifies it."""

import io
import json
import zipfile
from dataclasses import asdict
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rulenet import limits
from rulenet.collector import collector_paused
from rulenet.errors import RulenetError
from rulenet.files import STDIN, PathLike, replacing
from rulenet.lowering import Target
from rulenet.network import ARRAYS, Network
from rulenet.runtime.compiled import Compiled
from rulenet.schema import Input, Kind, Output, Range, Schema

VERSION = 1

T = TypeVar("T")


def save(compiled: Compiled, path: PathLike) -> None:
    if path == STDIN:
        raise RulenetError("a network cannot go to standard output", "save it as NAME.rnet")
    if Path(path).suffix.lower() in (".rules", ".dmn"):
        raise RulenetError(f"{Path(path).name} is a name for rules", "save a network as NAME.rnet")
    network = compiled.network
    header = {
        "format": "rulenet",
        "version": VERSION,
        "target": compiled.target.name,
        "options": compiled.target.options,
        "trained": compiled.trained,
        "precise": network.precise,
        "inputs": [_input_record(input) for input in compiled.schema.inputs],
        "outputs": [asdict(output) for output in compiled.schema.outputs],
        "names": list(network.names),
        "lines": list(network.lines),
    }
    members = {"header.json": json.dumps(header).encode(), "rules.txt": compiled.text.encode()}
    for name, dtype in ARRAYS.items():
        members[name] = getattr(network, name).astype(np.dtype(dtype).newbyteorder("<")).tobytes()
    if excess := _excess({name: len(content) for name, content in members.items()}):
        raise RulenetError(f"the network is too large to save: {excess}")
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in members.items():
            # A ZipInfo has a fixed date, so the same network gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


@collector_paused()
def restore(content: bytes, filename: str) -> Compiled:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if excess := _excess({m.filename: m.file_size for m in archive.infolist()}):
                raise ValueError(excess)
            header = json.loads(_member(archive, "header.json"))
            if (version := _a(int, header["version"])) <= VERSION:
                return _compiled(archive, header)
    except Exception as error:  # zipfile, zlib and json each raise several kinds on damaged input
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        message = f"{filename} is damaged or not a rulenet network: {detail[:200]}"
        raise RulenetError(message, "compile it again from its rules") from None
    raise RulenetError(
        f"{filename} has format version {version}, and this rulenet reads up to {VERSION}",
        "upgrade rulenet",
    )


def _excess(sizes: dict[str, int]) -> str | None:
    if sum(sizes.values()) > limits.SAVED_NETWORK_BYTES:
        return f"it unpacks to more than {limits.SAVED_NETWORK_BYTES >> 20:,} MiB"
    if sizes.get("header.json", 0) > limits.SAVED_HEADER_BYTES:
        return f"its header unpacks to more than {limits.SAVED_HEADER_BYTES >> 20} MiB"
    return None


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise KeyError(name)
    # zipfile unpacks the other methods without bound, whatever size the member claims.
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is packed by another method than deflate")
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size + 1)


def _compiled(archive: zipfile.ZipFile, header: Any) -> Compiled:
    if header["format"] != "rulenet":
        raise ValueError("it is of another format")
    inputs, outputs = map(_input, header["inputs"]), map(_output, header["outputs"])
    schema = Schema(tuple(inputs), tuple(outputs))
    if clash := schema.clash():
        raise ValueError(clash)
    arrays = {
        name: np.frombuffer(_member(archive, name), np.dtype(dtype).newbyteorder("<"))
        for name, dtype in ARRAYS.items()
    }
    network = Network(
        receptor_count=len(schema.receptors),
        names=_all(str, header["names"]),
        lines=[_all(int, lines) for lines in header["lines"]],
        precise=_a(bool, header["precise"]),
        **arrays,
    )
    text = _member(archive, "rules.txt").decode()
    if len(set(network.names)) < len(network):
        raise ValueError("two neurons share a name")
    lines = set(chain.from_iterable(network.lines))
    if lines and not 1 <= min(lines) <= max(lines) <= text.count("\n") + 1:
        raise ValueError("a neuron names a line that the rules lack")
    target = Target.of(_a(str, header["target"]), **header["options"])
    trained = None if header["trained"] is None else _a(str, header["trained"])
    return Compiled(schema, network, target, text, trained)


def _input_record(input: Input) -> dict[str, Any]:
    # JSON has no infinity, so the ends of a range go as text.
    ranges = [[repr(r.low), repr(r.high), r.low_closed, r.high_closed] for r in input.ranges]
    return asdict(input) | {"ranges": ranges}


def _input(record: Any) -> Input:
    ranges = tuple(
        Range(float(low), float(high), *_all(bool, closed))
        for low, high, *closed in record["ranges"]
    )
    switches = ("open", "blank_is_value", "smooth", "inferred", "read")
    input = Input(
        _a(str, record["name"]),
        Kind(record["kind"]),
        _all(str, record["values"]),
        ranges,
        **{name: _a(bool, record[name]) for name in switches},
    )
    is_number, count = input.kind is Kind.NUMBER, len(input.values)
    if (
        not ((input.values or input.open) and all(input.values))
        or len(ranges) != count * is_number
        or not all(span.first <= span.last for span in ranges)
        or any(ranges[a].last >= ranges[b].first for a, b in pairwise(input.ascending))
        or (input.smooth and not is_number)
        or (input.open and input.kind is not Kind.GROUP)
        or (input.kind is Kind.FLAG and count != 1 + input.blank_is_value)
    ):
        raise ValueError(f"the input `{input.name}` is inconsistent")
    return input


def _output(record: Any) -> Output:
    output = Output(
        _a(str, record["name"]),
        _all(str, record["values"]),
        _a(bool, record["yes_no"]),
        _a(bool, record["ranked"]),
        _all(float, record["payoffs"]),
    )
    count = len(output.values)
    if (
        not (output.values and all(output.values))
        or len(output.payoffs) not in (0, count)
        or not np.isfinite(output.payoffs).all()
        or (output.yes_no and count != 1)
    ):
        raise ValueError(f"the output `{output.name}` is inconsistent")
    return output


def _a(kind: type[T], value: object) -> T:
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}, found {type(value).__name__}")
    if isinstance(value, str):
        value.encode()  # JSON can spell half a character, which nothing could print
    return value


def _all(kind: type[T], values: object) -> tuple[T, ...]:
    return tuple([_a(kind, value) for value in _a(list, values)])
