"""Generated loops over one column each. They take addresses, so callers must know their buffers.

None reads a byte past its rows. Each is generated once for a type of column, whatever the rules.
"""

from collections.abc import Callable, Iterator, Sequence
from ctypes import addressof, c_char
from functools import cache, reduce
from inspect import signature
from operator import or_
from typing import Any

import numpy as np
from llvmlite import ir

from rulenet.engine import jit
from rulenet.engine.emitter import INDEX, WORD, Value, llvm_type, loop
from rulenet.engine.kernel import CACHE_LINE
from rulenet.network import Array

MISSED = -2  # in the place of a state: the cell needs a second look
FEW_ENTRIES = 32  # of a table, for comparing with each to beat looking one up

_BYTE, _BIT, _WIDE = ir.IntType(8), ir.IntType(1), ir.IntType(128)
_INLINE = 12  # the longest text that an Arrow view holds itself
_SALTS = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D
_LANES = 32
_AHEAD = 2048  # bytes that are fetched before they are read
_U32, _U64, _F32, _F64 = map(np.dtype, ("u4", "u8", "f4", "f8"))

Type = np.dtype[Any]


def address(array: Array) -> int:
    """That of a contiguous array. `array.ctypes` takes three times as long."""
    return (
        addressof(c_char.from_buffer(array.data))
        if array.size and array.flags.writeable
        else array.ctypes.data
    )


def few_edges(size: int) -> int:
    """Up to so many floats of that size, comparing with each beats a binary search."""
    return 12 * jit.host().vector_bytes // size


def _generated(emit: Callable[..., None]) -> Callable[..., Callable[..., int]]:
    """The positional parameters of `emit` pick the code, and the others are its arguments."""
    names = [p.name for p in signature(emit).parameters.values() if p.kind is p.KEYWORD_ONLY]

    @cache
    def compiled(*variant: object) -> Callable[..., int]:
        with jit.LOCK:
            module = ir.Module()
            function = ir.Function(module, ir.FunctionType(INDEX, [WORD] * len(names)), jit.ENTRY)
            builder = ir.IRBuilder(function.append_basic_block())
            given = zip(names, function.args, strict=True)
            emit(*variant, **{name: Value(builder, argument) for name, argument in given})
            builder.ret(INDEX(0))
            return jit.compile_module(module, jit.host(), len(names))

    return compiled


def _tiles(rows: Value, lanes: int = _LANES, margin: int = 0) -> Iterator[tuple[Value, int]]:
    """The body of a loop, twice: for whole vectors up to a margin, and for the rows left."""
    whole = (rows - margin).max(0) & rows.like(-lanes)
    with loop(0, whole, lanes) as row:
        yield row, lanes
    with loop(whole, rows) as row:
        yield row, 1


def _at(array: Value, index: Value, dtype: Type, lanes: int | None = None) -> Value:
    return (array + index * dtype.itemsize).load(llvm_type(dtype, lanes))


def _put(array: Value, index: Value, dtype: Type, value: Value) -> None:
    lanes = getattr(value.ir.type, "count", None)
    (array + index * dtype.itemsize).store(value.convert(llvm_type(dtype, lanes)))


def _zeros(builder: ir.IRBuilder, kind: ir.Type) -> Value:
    return Value(builder, kind(None))


def _bit(bitmap: Value, index: Value) -> Value:
    byte = (bitmap + (index >> 3)).load(_BYTE).convert(WORD)
    return (byte >> (index & index.like(7))).convert(_BIT)


def _phi(*incoming: tuple[Value, ir.Block]) -> Value:
    builder = incoming[0][0].builder
    joined = builder.phi(incoming[0][0].ir.type)
    for value, block in incoming:
        joined.add_incoming(value.ir, block)
    return Value(builder, joined)


def _fold(first: Value, count: Value, step: Callable[[Value, Value], Value]) -> Value:
    """`reduce(step, range(count), first)`."""
    builder, before = first.builder, first.builder.block
    with loop(0, count) as index:
        body = builder.block
        builder.position_at_start(index.ir.parent)
        carried = _phi((first, before))
        builder.position_at_end(body)
        carried.ir.add_incoming(step(carried, index).ir, builder.block)
    return carried


@_generated
def ranges(
    source: Type,
    target: Type,
    whole: bool,
    search: int,
    *,
    cells: Value,
    rows: Value,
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
    builder, real = rows.builder, _F32 if source == _F32 else _F64
    held = np.dtype(f"u{real.itemsize}")

    def searched(x: Value) -> Value:
        """Each lane is searched for on its own, and their loads overlap."""
        lanes = [Value(builder, builder.extract_element(x.ir, INDEX(i))) for i in range(width)]
        state = _zeros(builder, llvm_type(held, width))
        for lane, number in enumerate(lanes):
            place = rows.like(0)
            for level in reversed(range(search)):
                reached = number >= _at(edges, place + (1 << level), real)
                place = place + (reached.convert(WORD) << level)
            own = _at(states, place, held)
            state = Value(builder, builder.insert_element(state.ir, own.ir, INDEX(lane)))
        return state

    def compared(x: Value) -> Value:
        def step(state: Value, edge: Value) -> Value:
            return state.like(_at(states, edge, held)).where(x >= _at(edges, edge, real), state)

        return _fold(_zeros(builder, llvm_type(held, width)), count, step)

    for row, width in _tiles(rows, 8 if search else 4 * jit.host().vector_bytes // real.itemsize):
        for line in range(0, width * source.itemsize, CACHE_LINE):
            (cells + row * source.itemsize + (line + _AHEAD)).prefetch()
        x, floats = _at(cells, row, source, width), llvm_type(real, width)
        x = Value(builder, builder.sitofp(x.ir, floats)) if source.kind == "i" else x
        x = x.convert(floats)
        state = searched(x) if search else compared(x)
        if source.kind == "f":
            if whole:
                state = state.like(MISSED).where(x > x.floor(), state)
            state = state.where(x >= -np.inf, blank.convert(llvm_type(held)))
        _put(out, row, target, state)


@_generated
def unset(
    target: Type, *, bitmap: Value, first: Value, rows: Value, out: Value, state: Value
) -> None:
    """The rows whose bit is 0 get the state. The bitmap's first row is its bit `first`."""
    for row, lanes in _tiles(rows, margin=64):
        index = first + row
        if lanes == 1:
            bits = _bit(bitmap, index)
        else:
            word = (bitmap + (index >> 3)).load(WORD) >> (index & index.like(7))
            bits = word.convert(ir.IntType(lanes))
        kept = bits.reinterpret(ir.VectorType(_BIT, lanes))
        own = _at(out, row, target, lanes)
        _put(out, row, target, own.where(kept, state.convert(llvm_type(target))))


@_generated
def translated(
    source: Type,
    target: Type,
    few: bool,
    *,
    cells: Value,
    rows: Value,
    out: Value,
    table: Value,
    last: Value,
) -> None:
    """`table[cells]`. What lies under a null may be any number, so it stops at the `last` entry."""
    if not few:
        with loop(0, rows) as row:
            code = _at(cells, row, source).convert(WORD).min(last)
            _put(out, row, target, _at(table, code, target))
        return
    for row, lanes in _tiles(rows, 128):
        codes = _at(cells, row, source, lanes)

        def step(state: Value, entry: Value, codes: Value = codes) -> Value:
            chosen = codes.equals(entry.convert(llvm_type(source)))
            return state.like(_at(table, entry, target)).where(chosen, state)

        missed = _zeros(rows.builder, llvm_type(target, lanes)).like(MISSED)
        _put(out, row, target, _fold(missed, last, step))


def _mixed(a: Value, b: Value) -> Value:
    product = (a ^ a.like(_SALTS[0])).convert(_WIDE) * (b ^ b.like(_SALTS[1])).convert(_WIDE)
    return product.convert(WORD) ^ (product >> 64).convert(WORD)


def _hash(views: Value, row: Value, buffers: Value, validity: Value, first: Value) -> Value:
    """Of an Arrow string view. That of a null may point anywhere, and is not followed."""
    builder = row.builder
    head, rest = _at(views, row * 2, _U64), _at(views, row * 2 + 1, _U64)
    length, short = head & head.like(2**32 - 1), _mixed(head, rest)
    start = builder.block
    long, check, follow, done = (builder.append_basic_block() for _ in range(4))
    builder.cbranch((length > _INLINE).ir, long, done)
    builder.position_at_end(long)
    builder.cbranch(validity.equals(0).ir, follow, check)
    builder.position_at_end(check)
    builder.cbranch(_bit(validity, first + row).ir, follow, done)
    builder.position_at_end(follow)
    text = _at(buffers, rest & rest.like(2**32 - 1), _U64) + (rest >> 32)
    ending = _mixed(head, (text + length - 8).load(WORD))
    hashed = _fold(ending, (length - 1) >> 3, lambda so_far, i: _mixed(so_far, _at(text, i, _U64)))
    followed = builder.block
    builder.branch(done)
    builder.position_at_end(done)
    return _phi((short, start), (short, check), (hashed, followed))


def _finder(index: Value) -> Callable[[Value], Value]:
    """Gives the position of a key in an `Index`, or its count."""
    builder = index.builder
    slots, keys, count, factor, shift = (_at(index, index.like(i), _U64) for i in range(5))

    def find(key: Value) -> Value:
        home, before = (key * factor) >> shift, builder.block
        probe, found = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(probe)
        builder.position_at_end(probe)
        slot = _phi((home, before))
        position = _at(slots, slot, _U32).convert(WORD)
        slot.ir.add_incoming((slot + 1).ir, probe)
        ends = _at(keys, position, _U64).equals(key) | position.equals(count)
        builder.cbranch(ends.ir, found, probe)
        builder.position_at_end(found)
        return position

    return find


@_generated
def texts(
    target: Type | None,
    *,
    views: Value,
    rows: Value,
    out: Value,
    buffers: Value,
    validity: Value,
    first: Value,
    index: Value,
    states: Value,
) -> None:
    """The state at the position of each text's hash in the index. With no target, the hash."""
    find = None if target is None else _finder(index)
    with loop(0, rows) as row:
        (views + row * 16 + _AHEAD).prefetch()
        hashed = _hash(views, row, buffers, validity, first)
        if find is None or target is None:
            _put(out, row, _U64, hashed)
        else:
            _put(out, row, target, _at(states, find(hashed), target))


@_generated
def positions(source: Type, *, keys: Value, rows: Value, out: Value, index: Value) -> None:
    find = _finder(index)
    with loop(0, rows) as row:
        _put(out, row, _U32, find(_at(keys, row, source).convert(WORD)))


@_generated
def _add_states(
    source: Type,
    key: Type,
    *,
    columns: Value,
    count: Value,
    rows: Value,
    weights: Value,
    out: Value,
) -> None:
    for row, lanes in _tiles(rows, 256 // key.itemsize):

        def step(total: Value, i: Value, row: Value = row, lanes: int = lanes) -> Value:
            digits = _at(_at(columns, i, _U64), row, source, lanes) + 1
            return total + digits.convert(llvm_type(key, lanes)) * _at(weights, i, key)

        _put(out, row, key, _fold(_zeros(rows.builder, llvm_type(key, lanes)), count, step))


def alike(states: Sequence[Array]) -> list[Array]:
    """Contiguous, and all of the widest of their types."""
    dtype = max({column.dtype for column in states}, default=None)
    return [np.ascontiguousarray(column, dtype) for column in states]


def weighted_states(states: Sequence[Array], weights: Array, rows: int) -> Array:
    """For each row, the sum of each column's state plus 1, times its weight. It may wrap."""
    states = alike(states)
    dtype = states[0].dtype if states else _U32
    columns, totals = np.array(list(map(address, states)), _U64), np.empty(rows, weights.dtype)
    _add_states(dtype, weights.dtype)(
        address(columns), len(states), rows, address(weights), address(totals)
    )
    return totals


@_generated
def leaves(
    source: Type, *, columns: Value, rows: Value, table: Value, root: Value, out: Value
) -> None:
    """Walks a `Walker`'s table, some rows in step so that their loads overlap."""
    builder = rows.builder
    for first, lanes in _tiles(rows, 8):
        before = builder.block
        step, done = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(step)
        builder.position_at_end(step)
        entries, following = [_phi((root, before)) for _ in range(lanes)], []
        for lane, entry in enumerate(entries):
            state = _at(_at(columns, entry >> 32, _U64) + lane * source.itemsize, first, source)
            place = (entry & entry.like(2**32 - 1)) + Value(builder, builder.sext(state.ir, WORD))
            following.append(_at(table + 8, place, _U64))
            entry.ir.add_incoming(following[-1].ir, step)
        builder.cbranch((reduce(or_, following) >> 32).equals(0).ir, done, step)
        builder.position_at_end(done)
        for lane, leaf in enumerate(following):
            _put(out, first + lane, _U32, leaf)


@_generated
def to_bits(
    source: Type, *, states: Value, rows: Value, out: Value, stride: Value, events: Value
) -> None:
    """For each event a bitmap, all 0 so far, of the rows in its state. A blank is in the first."""
    with loop(0, events) as event:
        bitmap, wanted = out + event * stride, event.convert(llvm_type(source))
        for row, lanes in _tiles(rows, 64):
            held = _at(states, row, source, lanes).max(0).equals(wanted)
            bits, place = held.reinterpret(ir.IntType(lanes)), bitmap + (row >> 3)
            if lanes == 1:
                bits = bits.convert(_BYTE) << (row & row.like(7)).convert(_BYTE) | place.load(_BYTE)
            place.store(bits)


@_generated
def _add_bits(
    dtype: Type,
    *,
    bitmaps: Value,
    stride: Value,
    count: Value,
    words: Value,
    weights: Value,
    out: Value,
) -> None:
    """For each of 64 × `words` rows, the weights of the bitmaps that have it, added in order."""
    with loop(0, words) as word:

        def step(total: Value, i: Value) -> Value:
            bits = (bitmaps + i * stride + word * 8).load(WORD).reinterpret(ir.VectorType(_BIT, 64))
            return (total + _at(weights, i, dtype)).where(bits, total)

        total = _fold(_zeros(words.builder, llvm_type(dtype, 64)), count, step)
        _put(out, word * 64, dtype, total)


def weighted_bits(words: Array, weights: Array) -> Array:
    """For each bit of (words, columns), the sum of the weights of the columns that have it."""
    if words.strides[0] != words.itemsize:
        words = np.asfortranarray(words)
    totals, weights = np.empty(64 * len(words), weights.dtype), np.ascontiguousarray(weights)
    bitmaps = words.ctypes.data, words.strides[1], words.shape[1], len(words)
    _add_bits(weights.dtype)(*bitmaps, weights.ctypes.data, totals.ctypes.data)
    return totals
