"""A hash table from 64-bit keys to their positions, which generated code reads."""

from collections.abc import Callable

import numpy as np

from rulenet.engine.emitter import WORD, Value
from rulenet.engine.loops import U32, U64, Step, Type, address, at, generated, phi, put, run, tiles
from rulenet.network import Array

_FACTORS = (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93, 0xA0761D6478BD642F)
_DIRECT_BITS = 17  # keys this small are their own slots
_FEW = 256  # for so few keys, the factor is sought that parts them best


class Index:
    """Its keys are distinct. It never changes, so threads can share it."""

    def __init__(self, keys: Array) -> None:
        self.keys, count = keys, len(keys)
        if (bits := max(1, int(keys.max(initial=0)).bit_length())) <= _DIRECT_BITS:
            factors = [1 << 64 - bits]
        else:
            bits = count.bit_length() + (5 if count <= _FEW else 3)
            factors = list(_FACTORS if count <= _FEW else _FACTORS[:1])
        homes = {f: (keys * np.uint64(f) >> np.uint64(64 - bits)).astype(np.intp) for f in factors}
        factor = max(factors, key=lambda f: len(set(homes[f][:_FEW].tolist())))
        # Each key takes the first free slot from its home on, and an empty one always follows.
        order, steps = np.argsort(homes[factor]), np.arange(count)
        slots = np.full(2**bits + count + 1, count, np.uint32)
        slots[np.maximum.accumulate(homes[factor][order] - steps) + steps] = order
        padded = np.append(keys, np.uint64(0))
        fields = [address(slots), address(padded), count, factor, 64 - bits]
        self._memory = slots, padded, (header := np.array(fields, np.uint64))
        self._is_direct = factor == 1 << 64 - bits
        self.address = address(header)

    def __len__(self) -> int:
        return len(self.keys)

    def positions(self, keys: Array) -> Array:
        """A key that it lacks is at `len(self)`."""
        keys, found = np.ascontiguousarray(keys), np.empty(len(keys), np.uint32)
        run(self.finding(keys, address(found)), len(keys))
        return found

    def finding(self, keys: Array, out: int) -> Step:
        """It writes to `out` from the place `start` on."""
        loop = _positions(keys.dtype, self._is_direct and keys.itemsize < 8)
        return Step(loop, (address(keys), out, self.address), (keys, self))


def finder(index: Value) -> Callable[[Value], Value]:
    """Gives the position of a key in an `Index`, or its count."""
    builder = index.builder
    slots, keys, count, factor, shift = (at(index, index.like(i), U64) for i in range(5))

    def find(key: Value) -> Value:
        home, before = (key * factor) >> shift, builder.block
        probe, found = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(probe)
        builder.position_at_end(probe)
        slot = phi((home, before))
        position = at(slots, slot, U32).convert(WORD)
        slot.ir.add_incoming((slot + 1).ir, probe)
        ends = at(keys, position, U64).equals(key) | position.equals(count)
        builder.cbranch(ends.ir, found, probe)
        builder.position_at_end(found)
        return position

    return find


@generated
def _positions(
    source: Type,
    is_direct: bool,
    *,
    start: Value,
    stop: Value,
    keys: Value,
    out: Value,
    index: Value,
) -> None:
    find, slots = finder(index), at(index, index.like(0), U64)
    empty = index.like(1) << index.like(64) - at(index, index.like(4), U64)
    for first, lanes in tiles(0, stop - start, 4):
        for row in (first + lane for lane in range(lanes)):
            key = at(keys, row, source).convert(WORD)
            put(
                out + start * 4,
                row,
                U32,
                at(slots, key.min(empty), U32) if is_direct else find(key),
            )
