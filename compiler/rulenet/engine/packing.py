"""Packs columns of states into keys or bitmaps, and bitmaps into keys."""

from collections.abc import Sequence
from itertools import accumulate
from operator import mul

import numpy as np
from llvmlite import ir

from rulenet.engine.emitter import WORD, Value, llvm_type, loop
from rulenet.engine.loops import (
    BIT,
    BYTE,
    LANES,
    Step,
    Type,
    address,
    at,
    fold,
    generated,
    put,
    tiles,
    zeros,
)
from rulenet.network import Array


def digit_weights(radices: Sequence[int]) -> Array:
    """Those of the digits of a key. If 64 bits cannot hold it, they are random and it is a hash."""
    if len(radices) <= 64:
        *places, count = 1, *accumulate(radices, mul)
        if count < 2**64:  # no key has every bit set
            return np.array(places, np.min_scalar_type(max(count, 2**15)))
    weights: Array = np.random.PCG64(0).random_raw(len(radices))
    return weights


def keying(states: Array, weights: Array, keys: Array) -> Step:
    """For each row of (columns, rows), the sum of (state + 1) × weight. It may wrap."""
    columns = address(states), states.strides[0], len(weights)
    arguments = *columns, address(weights), address(keys)
    return Step(_add_states(states.dtype, weights.dtype), arguments, (states, weights, keys))


def spoiling(states: Array, least: int, keys: Array) -> Step:
    """Sets every bit of the key of each row that has a state below the least."""
    columns = address(states), states.strides[0], len(states)
    return Step(_spoil(states.dtype, keys.dtype), (*columns, least, address(keys)), (states, keys))


@generated
def _add_states(
    source: Type,
    key: Type,
    *,
    start: Value,
    stop: Value,
    states: Value,
    stride: Value,
    count: Value,
    weights: Value,
    out: Value,
) -> None:
    for row, lanes in tiles(0, stop - start, min(LANES, 256 // key.itemsize)):

        def step(total: Value, i: Value, row: Value = row, lanes: int = lanes) -> Value:
            digits = at(states + i * stride, row, source, lanes) + 1
            return total + digits.convert(llvm_type(key, lanes)) * at(weights, i, key)

        put(out, row, key, fold(zeros(row.builder, llvm_type(key, lanes)), count, step))


@generated
def _spoil(
    source: Type,
    key: Type,
    *,
    start: Value,
    stop: Value,
    states: Value,
    stride: Value,
    count: Value,
    least: Value,
    out: Value,
) -> None:
    for row, lanes in tiles(0, stop - start):

        def step(lowest: Value, i: Value, row: Value = row, lanes: int = lanes) -> Value:
            return lowest.min(at(states + i * stride, row, source, lanes))

        lowest, keys = (
            fold(zeros(row.builder, llvm_type(source, lanes)), count, step),
            at(out, row, key, lanes),
        )
        put(out, row, key, keys.like(-1).where(lowest < least.convert(llvm_type(source)), keys))


@generated
def to_bits(
    source: Type, *, states: Value, rows: Value, out: Value, stride: Value, events: Value
) -> None:
    """For each event a bitmap, all 0 so far, of the rows in its state. A blank is in the first."""
    with loop(0, events) as event:
        bitmap, wanted = out + event * stride, event.convert(llvm_type(source))
        for row, lanes in tiles(0, rows, 64):
            held = at(states, row, source, lanes).max(0).equals(wanted)
            bits, place = held.reinterpret(ir.IntType(lanes)), bitmap + (row >> 3)
            if lanes == 1:
                bits = bits.convert(BYTE) << (row & row.like(7)).convert(BYTE) | place.load(BYTE)
            place.store(bits)


@generated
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
            bits = (bitmaps + i * stride + word * 8).load(WORD).reinterpret(ir.VectorType(BIT, 64))
            return (total + at(weights, i, dtype)).where(bits, total)

        total = fold(zeros(words.builder, llvm_type(dtype, 64)), count, step)
        put(out, word * 64, dtype, total)


def weighted_bits(words: Array, weights: Array) -> Array:
    """For each bit of (words, columns), the sum of the weights of the columns that have it."""
    if words.strides[0] != words.itemsize:
        words = np.asfortranarray(words)
    totals, weights = np.empty(64 * len(words), weights.dtype), np.ascontiguousarray(weights)
    bitmaps = words.ctypes.data, words.strides[1], words.shape[1], len(words)
    _add_bits(weights.dtype)(*bitmaps, weights.ctypes.data, totals.ctypes.data)
    return totals
