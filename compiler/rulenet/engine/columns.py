"""Generated loops from Arrow's buffers of numbers and bits to states. Each can be a `Step`."""

import numpy as np
from llvmlite import ir

from rulenet.engine import jit
from rulenet.engine.emitter import INDEX, WORD, Value, llvm_type, loop
from rulenet.engine.kernel import CACHE_LINE
from rulenet.engine.loops import BIT, BYTE, Type, at, fold, generated, put, tiles, zeros

MISSED = -2  # in the place of a state: the cell needs a second look
FEW_ENTRIES = 32  # of a table, for comparing with each to beat looking one up

AHEAD = 4096  # bytes that are fetched before they are read
_F32, _F64 = np.dtype("f4"), np.dtype("f8")


def few_edges(size: int) -> int:
    """Up to so many floats of that size, comparing with each beats a binary search."""
    return 12 * jit.host().vector_bytes // size


def bit_at(bitmap: Value, index: Value) -> Value:
    byte = (bitmap + (index >> 3)).load(BYTE).convert(WORD)
    return (byte >> (index & index.like(7))).convert(BIT)


@generated
def ranges(
    source: Type,
    target: Type,
    whole: bool,
    search: int,
    *,
    start: Value,
    stop: Value,
    cells: Value,
    out: Value,
    edges: Value,
    states: Value,
    count: Value,
    blank: Value,
) -> None:
    """Each number gets the state of the last edge that it reaches. The first edge is −∞.

    Edges are float32 for float32 and else float64, and their states integers of that size.
    For a `search` of n steps, they are padded with NaN to a count of 2ⁿ.
    """
    builder, real = stop.builder, _F32 if source == _F32 else _F64
    held = np.dtype(f"u{real.itemsize}")

    def searched(x: Value) -> Value:
        """Each lane is searched for on its own, and their loads overlap."""
        lanes = [Value(builder, builder.extract_element(x.ir, INDEX(i))) for i in range(width)]
        state = zeros(builder, llvm_type(held, width))
        for lane, number in enumerate(lanes):
            place = stop.like(0)
            for level in reversed(range(search)):
                reached = number >= at(edges, place + (1 << level), real)
                place = place + (reached.convert(WORD) << level)
            own = at(states, place, held)
            state = Value(builder, builder.insert_element(state.ir, own.ir, INDEX(lane)))
        return state

    def compared(x: Value) -> Value:
        def step(state: Value, edge: Value) -> Value:
            return state.like(at(states, edge, held)).where(x >= at(edges, edge, real), state)

        return fold(zeros(builder, llvm_type(held, width)), count, step)

    for row, width in tiles(
        start, stop, 8 if search else 4 * jit.host().vector_bytes // real.itemsize
    ):
        for line in range(0, width * source.itemsize, CACHE_LINE):
            (cells + row * source.itemsize + (line + AHEAD)).prefetch()
        x = at(cells, row, source, width).convert(llvm_type(real, width), source.kind == "i")
        state = searched(x) if search else compared(x)
        if source.kind == "f":
            if whole:
                state = state.like(MISSED).where(x > x.floor(), state)
            state = state.where(x >= -np.inf, blank.convert(llvm_type(held)))
        put(out, row - start, target, state)


@generated
def unset(
    target: Type,
    fresh: bool,
    *,
    start: Value,
    stop: Value,
    bitmap: Value,
    out: Value,
    first: Value,
    state: Value,
) -> None:
    """The rows whose bit is 0 get the state, and the others 0 if `out` is `fresh`.

    The bitmap's first row is its bit `first`.
    """
    for row, lanes in tiles(start, stop):
        index = first + row
        if lanes == 1:
            bits = bit_at(bitmap, index)
        else:
            skipped, last = index & index.like(7), (bitmap + (index + 63 >> 3)).load(BYTE)
            bits = (bitmap + (index >> 3)).load(WORD) >> skipped
            bits |= last.convert(WORD) << 1 << skipped.like(63) - skipped
        own = (
            zeros(row.builder, llvm_type(target, lanes))
            if fresh
            else at(out, row - start, target, lanes)
        )
        kept = bits.reinterpret(ir.VectorType(BIT, lanes))
        put(out, row - start, target, own.where(kept, state.convert(llvm_type(target))))


@generated
def translated(
    source: Type,
    target: Type,
    few: bool,
    *,
    start: Value,
    stop: Value,
    cells: Value,
    out: Value,
    table: Value,
    last: Value,
) -> None:
    """`table[cells]`. What lies under a null may be any number, so it stops at the `last` entry."""
    if not few:
        with loop(start, stop) as row:
            code = at(cells, row, source).convert(WORD).min(last)
            put(out, row - start, target, at(table, code, target))
        return
    for row, lanes in tiles(start, stop):
        (cells + row * source.itemsize + AHEAD).prefetch()
        codes = at(cells, row, source, lanes)

        def step(state: Value, entry: Value, codes: Value = codes) -> Value:
            chosen = codes.equals(entry.convert(llvm_type(source)))
            return state.like(at(table, entry, target)).where(chosen, state)

        missed = zeros(stop.builder, llvm_type(target, lanes)).like(MISSED)
        put(out, row - start, target, fold(missed, last, step))
