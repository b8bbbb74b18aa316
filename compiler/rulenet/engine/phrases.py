"""Finds the sequences of instructions that a schedule repeats most.

The kernel runs each such *phrase* after one dispatch, with no branch inside. A rule of four
conditions is then one straight piece of code, though the network is still data.
"""

import re
from collections import Counter

import numpy as np

from rulenet.engine.instructions import Opcode
from rulenet.network import Array

STORES = 0x80  # in a phrase, the bit of an opcode that says that it stores its result
FIRST_PHRASE = len(Opcode)  # phrases are numbered after the opcodes

_LONGEST = 16
_BUDGET = 256  # instructions in all phrases together, which bounds the time to compile them
_LEAST_COVERED = 24  # instructions, for a phrase to repay compiling it

# A phrase runs up to the next instruction that ignores the accumulator.
_OPENERS = (Opcode.HALT, Opcode.CONSTANT, Opcode.FETCH, Opcode.LOAD)
_OPENING = re.escape(bytes(opcode | flag for opcode in _OPENERS for flag in (0, STORES)))
_PHRASE = re.compile(b"(?s).[^%s]{0,%d}" % (_OPENING, _LONGEST - 1))


def phrased(opcodes: Array, targets: Array) -> tuple[Array, tuple[bytes, ...]]:
    """The opcodes with each phrase's number in place of its first, and the phrases."""
    pieces = _PHRASE.findall((opcodes + STORES * (targets > 0)).astype(np.uint8).tobytes())
    numbers: dict[bytes, int] = {}
    room = _BUDGET
    for piece, uses in Counter(pieces).most_common():
        if uses * len(piece) >= _LEAST_COVERED and 1 < len(piece) <= room:
            numbers[piece] = FIRST_PHRASE + len(numbers)
            room -= len(piece)
    starts = np.cumsum([0, *map(len, pieces[:-1])])
    chosen = np.array([numbers.get(piece, 0) for piece in pieces])
    marked = opcodes.copy()
    marked[starts[chosen > 0]] = chosen[chosen > 0]
    return marked, tuple(numbers)
