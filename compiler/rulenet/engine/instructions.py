"""The kernel's instruction set.

The kernel is an accumulator machine whose registers each hold a tile of rows. An instruction
computes a new accumulator from the old one, one slot `x` and three constants `a`, `b` and `c`,
and may also store it in a slot. A second register, the total, lets a wide neuron take in one
input after another without a trip through memory.
"""

import math
from collections.abc import Callable
from enum import IntEnum, auto
from typing import Any

import numpy as np

from rulenet.engine.emitter import Value, fma, llvm_type
from rulenet.network import TINY


class Opcode(IntEnum):
    HALT = 0
    EMIT = auto()  # write the accumulator to the result column `x`
    OPEN_TOTAL = auto()
    ADD_TO_TOTAL = auto()
    RAISE_TOTAL = auto()
    TAKE_TOTAL = auto()
    CONSTANT = auto()
    FETCH = auto()
    LOAD = auto()
    SCALE = auto()
    BLEND = auto()
    ADD = auto()
    MULTIPLY = auto()
    MINIMUM = auto()
    MAXIMUM = auto()
    CONJOIN = auto()
    COUNT = auto()
    ADMIT = auto()
    STEP = auto()
    BIPOLAR = auto()
    SIGMOID = auto()
    RAMP = auto()
    CAPPED = auto()
    PASS = auto()
    RECIPROCAL = auto()


def layout(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """One instruction in memory.

    `entry` is the phrase that starts here, or else the opcode. Slots are numbered from 1, and a
    `target` of 0 stores nothing.
    """
    words = [("opcode", np.uint16), ("entry", np.uint16), ("x", np.uint32), ("target", np.uint32)]
    return np.dtype([*words, ("a", dtype), ("b", dtype), ("c", dtype)])


def _exp(x: Value) -> Value:
    """e^x as 2^k · e^r with |r| ≤ ln(2)/2, since LLVM would call libm once for each lane."""
    single = x.ir.type.element == llvm_type(np.dtype(np.float32))
    info, degree = (np.finfo(np.float32), 7) if single else (np.finfo(np.float64), 13)
    limit = (info.maxexp - 2) * math.log(2)
    x = x.min(limit).max(-limit)
    # Adding 1.5 · 2^mantissa leaves the rounded, biased exponent in the lowest bits.
    shift = 1.5 * 2.0**info.nmant + info.maxexp - 1
    shifted = fma(x, math.log2(math.e), shift)
    remainder = fma(shifted - shift, -math.log(2), x)
    series = x.like(1 / math.factorial(degree))
    for power in reversed(range(degree)):
        series = fma(series, remainder, 1 / math.factorial(power))
    bits = shifted.reinterpret(llvm_type(np.dtype(f"u{info.bits // 8}"), x.ir.type.count))
    return series * (bits << info.nmant).reinterpret(x.ir.type)


Algebra = dict[Opcode, Callable[[Value, Value, Value, Value, Value], Value]]

NUMBERS: Algebra = {
    Opcode.CONSTANT: lambda acc, x, a, b, c: c,
    Opcode.FETCH: lambda acc, x, a, b, c: x,
    Opcode.LOAD: lambda acc, x, a, b, c: fma(a, x, c),
    Opcode.SCALE: lambda acc, x, a, b, c: fma(a, acc, c),
    Opcode.BLEND: lambda acc, x, a, b, c: fma(a, acc, fma(b, x, c)),
    Opcode.ADD: lambda acc, x, a, b, c: fma(a, x, acc),
    Opcode.MULTIPLY: lambda acc, x, a, b, c: acc * x,
    Opcode.MINIMUM: lambda acc, x, a, b, c: acc.min(x),
    Opcode.MAXIMUM: lambda acc, x, a, b, c: acc.max(x),
    Opcode.CONJOIN: lambda acc, x, a, b, c: fma(a, acc, b * x).where(acc.min(x) >= c, 0),
    Opcode.COUNT: lambda acc, x, a, b, c: (acc + 1).where(x >= c, acc),
    Opcode.ADMIT: lambda acc, x, a, b, c: fma(a, x, acc).where(x >= c, acc),
    Opcode.STEP: lambda acc, x, a, b, c: acc.like(1).where(acc >= c, 0),
    Opcode.BIPOLAR: lambda acc, x, a, b, c: acc.like(1).where(acc >= c, -1),
    Opcode.SIGMOID: lambda acc, x, a, b, c: acc.like(1) / (_exp(c - acc) + 1),
    Opcode.RAMP: lambda acc, x, a, b, c: (acc - c).max(0),
    Opcode.CAPPED: lambda acc, x, a, b, c: acc.min(1),
    Opcode.PASS: lambda acc, x, a, b, c: acc.where(acc >= c, 0),
    Opcode.RECIPROCAL: lambda acc, x, a, b, c: acc.like(1) / acc.max(TINY),
}

# These change the total instead of the accumulator.
TOTALS: dict[Opcode, Callable[[Value, Value, Value], Value]] = {
    Opcode.OPEN_TOTAL: lambda total, acc, a: acc,
    Opcode.ADD_TO_TOTAL: lambda total, acc, a: fma(a, acc, total),
    Opcode.RAISE_TOTAL: lambda total, acc, a: total.max(acc) if acc.is_float else total | acc,
}

# One bit a row, for networks of minimum, maximum and 1 − x. A constant of 1 has every bit set.
BITS: Algebra = {
    Opcode.CONSTANT: NUMBERS[Opcode.CONSTANT],
    Opcode.FETCH: NUMBERS[Opcode.FETCH],
    Opcode.LOAD: lambda acc, x, a, b, c: x ^ c,
    Opcode.SCALE: lambda acc, x, a, b, c: acc ^ c,
    Opcode.MINIMUM: lambda acc, x, a, b, c: acc & x,
    Opcode.MAXIMUM: lambda acc, x, a, b, c: acc | x,
}
