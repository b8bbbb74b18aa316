"""Runs a network on bits over many situations drawn for each row, and counts where it fires.

Every row draws them from the same points, so its counts depend on nothing but its own chances.
Each input gives each point a rank of its own. An event holds at the points whose ranks lie in its
share of them.
"""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from llvmlite import ir

from rulenet.engine.emitter import WORD, Value, Variable, llvm_type, loop
from rulenet.engine.engine import WORK_WORTH_PHRASES, Engine
from rulenet.engine.kernel import CACHE_LINE, Generator
from rulenet.network import Array, Network

SITUATIONS = 1024
_WORDS, _BYTES = SITUATIONS // 64, SITUATIONS // 8
_LEVELS = 32  # the points are the pairs of elements of the field of this size
_MODULUS = 0b100101
# The shift of each digit of a rank, and its values. An end may be one past the last rank.
_BASE, _DIGITS = 8, ((0, 8), (3, 8), (6, 17))
_ROW = ir.VectorType(WORD, _WORDS)


class _SamplingGenerator(Generator):
    """Its rows are words of bits, of which each row of the source takes several."""

    def _read_columns(self, row: Value) -> None:
        job, rows = self.job, self.shape.lanes // _WORDS
        with loop(0, job["receptors"]) as receptor:
            entry = job["points"] + receptor * 16
            masks = job["points"] + entry.load(WORD)
            ends = job["source"] + receptor * job["source_stride"] + (row >> 4) * 2
            for index in range(rows):
                end = (ends + 2 * index).load(ir.IntType(16)).convert(WORD)
                below = _below(masks, end)
                # An input's first event has nothing before it.
                before = self.earlier[index].get() & below.like((entry + 8).load(WORD))
                (self._slot(receptor + 1) + _BYTES * index).store(below ^ before)
                self.earlier[index].set(below)

    def _prepare(self) -> None:
        nothing = Value(self.builder, _ROW(None))
        self.earlier = [Variable(nothing) for _ in range(self.shape.lanes // _WORDS)]
        self.lines_per_column = 0

    def _write(self, row: Value, column: Value, tile: Value) -> None:
        if self.shape.result == np.uint64:
            super()._write(row, column, tile)
            return
        counts = self.job["result"] + column * self.job["result_stride"] + (row >> 4) * 2
        for index in range(self.shape.lanes // _WORDS):
            count = tile.shuffle(tile, range(index * _WORDS, (index + 1) * _WORDS)).count_bits()
            (counts + 2 * index).store(count.convert(llvm_type(self.shape.result)))


def _below(masks: Value, end: Value) -> Value:
    """The points of a rank below `end`, found digit by digit from the lowest."""
    below, first = Value(masks.builder, _ROW(None)), 0
    for shift, values in _DIGITS:
        digit = end >> shift if values > _BASE else end >> shift & end.like(_BASE - 1)
        address = masks + (digit + first) * _BYTES
        below = address.load(_ROW) | (address + _BYTES).load(_ROW) & below
        first += values + 1
    return below


class Sampler(Engine):
    """`owners` has the input of each receptor."""

    _generator = _SamplingGenerator

    def __init__(self, network: Network, keep: Iterable[int], owners: Sequence[int]) -> None:
        super().__init__(network, keep, np.uint64)
        inputs = np.array(owners, np.int64)
        masks = _masks(int(inputs.max(initial=-1)) + 1)
        # First two words for each receptor: where its masks are, and whether it follows another
        starts = 16 * len(inputs) + inputs * masks.shape[1] * _BYTES
        follows = -(np.diff(inputs, prepend=-1) == 0).astype(np.int64)
        entries = np.stack([starts, follows], axis=1).ravel()
        self._points = _aligned(
            np.concatenate([entries.view(np.uint8), masks.ravel()]), entries.nbytes
        )

    def counts(self, ends: Array) -> Array:
        """In how many situations each kept neuron fires.

        (rows, receptors) `ends` says at which rank each event's share ends. An input's first
        starts at 0, and each further one where the one before it ends.
        """
        return self._sample(ends, np.uint16, 1)

    def situations(self, ends: Array) -> Array:
        """(rows, words, kept neurons), with a bit for each situation."""
        return self._sample(ends, np.uint64, _WORDS).reshape(len(ends), _WORDS, len(self.keep))

    def _sample(self, ends: Array, dtype: type, per_row: int) -> Array:
        lanes = self._cpu.tile_bytes(self._schedule.slot_count) // 8
        source = np.zeros((max(len(ends), lanes // _WORDS), self.network.receptor_count), "u2", "F")
        source[: len(ends)] = ends
        result: Array = np.empty((len(source) * per_row, len(self.keep)), dtype, "F")
        self._work_done += len(source) * len(self._program) * 2 * _WORDS
        phrased = self._work_done >= WORK_WORTH_PHRASES
        self._bind(source, result, lanes, phrased, 0, len(source) * _WORDS)()
        return result[: len(ends) * per_row]


def _aligned(content: Array, at: int) -> Array:
    """A copy whose byte `at` starts a cache line."""
    room = np.empty(len(content) + CACHE_LINE, np.uint8)
    copy = room[-(room.ctypes.data + at) % CACHE_LINE :][: len(content)]
    copy[:] = content
    return copy


def _masks(inputs: int) -> Array:
    """(inputs, masks, bytes): for each digit and value, the points whose digit lies below it.

    Each further 33 inputs take the points in another order.
    """
    ranks = _ranks()[:, None, :]
    digits = [
        (ranks >> shift if n > _BASE else ranks >> shift & _BASE - 1, n) for shift, n in _DIGITS
    ]
    below = np.hstack([digit < np.arange(values + 1)[:, None] for digit, values in digits])
    masks = np.empty((inputs, below.shape[1], _BYTES), np.uint8)
    for start in range(0, inputs, len(below)):
        shuffled = below[: inputs - start].take(_shuffles((SITUATIONS,), seed=3 + start), axis=2)
        masks[start : start + len(below)] = np.packbits(shuffled, axis=2)
    return masks


@cache
def _ranks() -> Array:
    """A Latin hypercube on an orthogonal array, after Tang.

    Any two of its 33 columns cover a 32 × 32 grid evenly, and each has every rank once.
    """
    a, b = np.divmod(np.arange(SITUATIONS), _LEVELS)
    slopes, product, power = np.arange(_LEVELS)[:, None], np.zeros((_LEVELS, SITUATIONS), int), a
    for bit in range(5):
        product ^= power * (slopes >> bit & 1)
        power = power << 1 ^ _MODULUS * (power >> 4)
    coarse, fine = np.vstack([product ^ b, a]), np.vstack([np.tile(a, (_LEVELS, 1)), b])
    column = np.arange(_LEVELS + 1)[:, None]
    among = _shuffles((_LEVELS + 1, _LEVELS), seed=1)[column, coarse]
    within = _shuffles((_LEVELS + 1, _LEVELS, _LEVELS), seed=2)[column, coarse, fine]
    ranks: Array = among * _LEVELS + within
    return ranks


def _shuffles(shape: tuple[int, ...], seed: int) -> Array:
    """Permutations of the last axis. numpy keeps its raw bits the same between versions."""
    return np.random.PCG64(seed).random_raw(shape).argsort(axis=-1, kind="stable")
