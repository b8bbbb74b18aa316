"""The making of generated loops over rows. They take addresses, so callers must know their buffers.

None reads a byte past its rows. Each is generated once for a type of column, whatever the rules.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence
from ctypes import addressof, c_char
from functools import cache
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from rulenet.engine import jit
from rulenet.engine.emitter import INDEX, WORD, Value, llvm_type, loop
from rulenet.network import Array

BYTE, BIT = ir.IntType(8), ir.IntType(1)
U32, U64 = np.dtype("u4"), np.dtype("u8")
LANES = 64  # the most rows that a loop takes at once
_ARGUMENTS = 7  # of a step, at most
_UNUSED = (0,) * _ARGUMENTS

Type = np.dtype[Any]


class Step(NamedTuple):
    """A loop over the rows from `start` to `stop`. What steps pass on begins at the row `start`."""

    loop: Any
    arguments: tuple[int, ...]  # after those two
    memory: object = None  # the tables that they point at, which must outlive it


def address(cells: Array) -> int:
    """That of a contiguous array. `cells.ctypes` takes three times as long."""
    return (
        addressof(c_char.from_buffer(cells.data))
        if cells.size and cells.flags.writeable
        else cells.ctypes.data
    )


def generated(emit: Callable[..., None]) -> Callable[..., Any]:
    """The positional parameters of `emit` pick the code, and the others are its arguments."""
    names = [p.name for p in signature(emit).parameters.values() if p.kind is p.KEYWORD_ONLY]

    @cache
    def compiled(*variant: object) -> Callable[..., int]:
        module = ir.Module()
        function = ir.Function(module, ir.FunctionType(INDEX, [WORD] * len(names)), jit.ENTRY)
        builder = ir.IRBuilder(function.append_basic_block())
        given = zip(names, function.args, strict=True)
        emit(*variant, **{name: Value(builder, argument) for name, argument in given})
        builder.ret(INDEX(0))
        return jit.compile_module(module, jit.host(), len(names))

    @cache
    def once(*variant: object) -> Callable[..., int]:
        """A thread that has waited for the lock finds what the other compiled."""
        with jit.LOCK:
            return compiled(*variant)

    return once


def tiles(start: Value | int, stop: Value, lanes: int = LANES) -> Iterator[tuple[Value, int]]:
    """The body of a loop, twice: for whole vectors, and for the rows left."""
    whole = stop - ((stop - start) & stop.like(lanes - 1))
    with loop(start, whole, lanes) as row:
        yield row, lanes
    with loop(whole, stop) as row:
        yield row, 1


def at(cells: Value, index: Value, dtype: Type, lanes: int | None = None) -> Value:
    return (cells + index * dtype.itemsize).load(llvm_type(dtype, lanes))


def put(cells: Value, index: Value, dtype: Type, value: Value) -> None:
    lanes = getattr(value.ir.type, "count", None)
    (cells + index * dtype.itemsize).store(value.convert(llvm_type(dtype, lanes)))


def zeros(builder: ir.IRBuilder, kind: ir.Type) -> Value:
    return Value(builder, kind(None))


def phi(*incoming: tuple[Value, ir.Block]) -> Value:
    builder = incoming[0][0].builder
    joined = builder.phi(incoming[0][0].ir.type)
    for value, block in incoming:
        joined.add_incoming(value.ir, block)
    return Value(builder, joined)


def fold(first: Value, count: Value, step: Callable[[Value, Value], Value]) -> Value:
    """`reduce(step, range(count), first)`."""
    builder, before = first.builder, first.builder.block
    with loop(0, count) as index:
        body = builder.block
        builder.position_at_start(index.ir.parent)
        carried = phi((first, before))
        builder.position_at_end(body)
        carried.ir.add_incoming(step(carried, index).ir, builder.block)
    return carried


def run(step: Step, rows: int) -> None:
    step.loop(0, rows, *step.arguments)


def interleave(steps: Sequence[Step], rows: int, tile: int) -> None:
    """Runs the steps in order on one tile of rows after another.

    What they pass on stays in the cache, and memory fetches ahead while they work.
    """
    numbers: list[int] = []
    for function, arguments, _ in steps:
        numbers += (function.address, *arguments, *_UNUSED[len(arguments) :])
    words = array("q", numbers)
    _interleaved()(*words.buffer_info(), rows, tile)


@generated
def _interleaved(*, words: Value, count: Value, rows: Value, tile: Value) -> None:
    builder, kind = rows.builder, ir.FunctionType(INDEX, [WORD] * (2 + _ARGUMENTS)).as_pointer()
    with loop(0, rows, tile) as start, loop(0, count, 1 + _ARGUMENTS) as step:
        function, *others = (at(words, step + i, U64).ir for i in range(1 + _ARGUMENTS))
        builder.call(
            builder.inttoptr(function, kind), [start.ir, (start + tile).min(rows).ir, *others]
        )
