"""The `.rnet` file: a zip of JSON and raw arrays. docs/formats.md specifies it."""

import io
import math
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from rulenet import limits
from rulenet.collector import collector_paused
from rulenet.compiled import Compiled
from rulenet.errors import RuleError, RulenetError
from rulenet.files import STDIN, PathLike, replacing
from rulenet.lowering import Chances, Lowered
from rulenet.network import ARRAYS, Array, Network
from rulenet.rulebase import RuleBase
from rulenet.schema import Field, Input, Kind, Output, Policy, Schema
from rulenet.target import Target

VERSION = 2

Member = Callable[[str], bytes]


@dataclass(frozen=True, kw_only=True)
class _Neurons:
    """What a network has beside its arrays."""

    precise: bool
    names: list[str]
    lines: list[tuple[int, ...]]


@dataclass(frozen=True, kw_only=True)
class _Header(_Neurons):
    format: Literal["rulenet"]
    version: int
    target: str
    options: dict[str, float]
    trained: str | None
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    operands: tuple[Field, ...] = ()
    optional: tuple[str, ...] = ()
    fingerprint: int | None = None
    chances: _Neurons | None = None


def save(compiled: Compiled, path: PathLike) -> None:
    if path == STDIN:
        raise RulenetError("a network cannot go to standard output", "save it as NAME.rnet")
    if Path(path).suffix.lower() in (".rules", ".dmn"):
        raise RulenetError(f"{Path(path).name} is a name for rules", "save a network as NAME.rnet")
    members = _members(compiled)
    if excess := _excess({name: len(content) for name, content in members.items()}):
        raise RulenetError(f"the network is too large to save: {excess}")
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in members.items():
            # A ZipInfo has a fixed date, so the same network gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def _members(compiled: Compiled) -> dict[str, bytes]:
    target, (network, neurons) = compiled.target, compiled.lowered
    arrays = {name: getattr(network, name) for name in ARRAYS} | {"neurons": neurons}
    header = {
        "format": "rulenet",
        "version": VERSION,
        "target": target.name,
        "options": target.options,
        "trained": target.training,
        **_with_infinities_as_text(msgspec.to_builtins(compiled.schema)),
        **_beside_arrays(network),
    }
    if len(neurons):
        header["fingerprint"] = compiled.saved_fingerprint or compiled.rulebase.fingerprint
    if target.chances:
        circuit, estimated = compiled.chances
        header["chances"] = _beside_arrays(circuit)
        arrays |= {f"chances/{name}": getattr(circuit, name) for name in ARRAYS}
        arrays["chances/estimated"] = estimated.astype(np.int64)
    members = {"header.json": msgspec.json.encode(header), "rules.txt": compiled.text.encode()}
    return members | {n: a.astype(a.dtype.newbyteorder("<")).tobytes() for n, a in arrays.items()}


def _beside_arrays(network: Network) -> dict[str, Any]:
    return {"precise": network.precise, "names": network.names, "lines": network.lines}


def _with_infinities_as_text(part: Any) -> Any:
    """JSON has no number for them."""
    if isinstance(part, dict):
        return {key: _with_infinities_as_text(value) for key, value in part.items()}
    if isinstance(part, list | tuple):
        return [_with_infinities_as_text(value) for value in part]
    return repr(part) if isinstance(part, float) and math.isinf(part) else part


@collector_paused()
def restore(content: bytes, filename: str) -> Compiled:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if excess := _excess({m.filename: m.file_size for m in archive.infolist()}):
                raise ValueError(excess)
            header = msgspec.json.decode(_member(archive, "header.json"))
            if (version := header["version"]) <= VERSION:
                read = _version_1 if version == 1 else _version_2
                return read(header, lambda name: _member(archive, name))
    except Exception as error:  # zipfile, zlib and msgspec each raise several kinds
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


def _version_2(document: Any, member: Member) -> Compiled:
    header = msgspec.convert(document, _Header, strict=False)
    schema, text = (
        Schema(header.inputs, header.outputs, header.operands, header.optional),
        member("rules.txt").decode(),
    )
    if clash := schema.clash():
        raise ValueError(clash)
    schema.require_fields()

    def array(name: str, dtype: type = np.int64) -> Array:
        return np.frombuffer(member(name), np.dtype(dtype).newbyteorder("<"))

    def network(neurons: _Neurons, folder: str = "") -> Network:
        lines = set(chain.from_iterable(neurons.lines))
        if lines and not 1 <= min(lines) <= max(lines) <= text.count("\n") + 1:
            raise ValueError("a neuron names a line that the rules lack")
        arrays = {name: array(folder + name, dtype) for name, dtype in ARRAYS.items()}
        beside = {"precise": neurons.precise, "names": neurons.names, "lines": neurons.lines}
        built = Network(len(schema.receptors), **arrays, **beside)  # type: ignore[arg-type]
        if len(set(neurons.names)) < len(neurons.names):
            raise ValueError("two neurons share a name")
        return built

    target = Target.of(header.target, **header.options)
    target = target.trained(header.trained) if header.trained else target
    lowered = Lowered(network(header), array("neurons"))
    compiled = Compiled(schema, lowered, target, text, saved_fingerprint=header.fingerprint)
    if header.chances:
        chances = Chances(network(header.chances, "chances/"), array("chances/estimated") > 0)
        compiled.require_fit(chances.network)
        if len(chances.estimated) != len(chances.network.scored):
            raise ValueError("its estimates are miscounted")
        compiled.know(chances=chances)
    return compiled


def _version_1(header: Any, member: Member) -> Compiled:
    """It lacks the neuron of each node, so a network that was not trained is wired afresh."""
    for output in header["outputs"]:
        ranked = Policy.RANKED if output["ranked"] else Policy.ANY
        output["policy"] = Policy.YES_NO if output["yes_no"] else ranked
    saved = _version_2(header, lambda name: b"" if name == "neurons" else member(name))
    rulebase = _as_version_1_meant(saved.text)
    if saved.target.training:
        quoted = {input.name: input.quoted for input in rulebase.schema.inputs}
        inputs = tuple(replace(x, quoted=quoted.get(x.name, ())) for x in saved.schema.inputs)
        return replace(saved, schema=replace(saved.schema, inputs=inputs), text=rulebase.text)
    if rulebase.schema.decisions != saved.schema.decisions:
        raise ValueError("the network does not fit its rules")
    # Exact chances are slow to work out again, so they are kept, unless `!x` has changed meaning.
    inputs = rulebase.schema.inputs
    kept = saved.target.chances and rulebase.schema.receptors == saved.schema.receptors
    if kept and not any(input.kind is Kind.FLAG and input.blank_is_value for input in inputs):
        exact = Chances(saved.network, np.zeros(len(saved.network.scored), bool))
        return Compiled.of(rulebase, saved.target, exact)
    return Compiled.of(rulebase, saved.target)


def _as_version_1_meant(text: str) -> RuleBase:
    """Words that have gained a second meaning are given quotes, which keep the one they had."""
    from rulenet.language import parse, types_as_values
    from rulenet.language.places import edited

    while True:
        try:
            return parse(text := types_as_values(text))
        except RuleError as error:
            if not (fixes := [problem for problem in error.problems if problem.fix]):
                raise
            text = edited(text, (((x.start, x.end), x.fix) for x in fixes))
