"""A hash table from 64-bit keys to their positions, which generated code reads."""

import numpy as np

from rulenet.engine import columns
from rulenet.engine.columns import address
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
        self._own_slots = (address(slots), 2**bits) if factor == 1 << 64 - bits else None
        self.address = address(header)

    def __len__(self) -> int:
        return len(self.keys)

    def positions(self, keys: Array) -> Array:
        """A key that it lacks is at `len(self)`."""
        keys, found = np.ascontiguousarray(keys), np.empty(len(keys), np.uint32)
        given = address(keys), len(keys), address(found)
        if self._own_slots and keys.itemsize < 8:
            columns.translated(keys.dtype, found.dtype, False)(*given, *self._own_slots)
        else:
            columns.positions(keys.dtype)(*given, self.address)
        return found
