"""Finds the leaf of a decision tree for each row, by visiting only the inputs on its path."""

from collections.abc import Iterable, Sequence

import numpy as np

from rulenet.engine.columns import address, alike, leaves
from rulenet.network import Array

# An input, and a bit mask of the states that take the first branch. None is a leaf.
Cut = tuple[int, int] | None


class Walker:
    """`cuts` are in preorder, and `widths` are the inputs' counts of states.

    Cuts that follow one another on one input are one node, with an entry for each state and one
    before those for a blank. An entry holds the next node's input and the place of its entries.
    """

    def __init__(self, cuts: Sequence[Cut], widths: Sequence[int]) -> None:
        self.leaves, self.depth = cuts.count(None), 0
        self.inputs = sorted({cut[0] for cut in cuts if cut})
        columns = {input: column for column, input in enumerate(self.inputs, 1)}
        # A leaf reads a column of blanks, and its one entry leads back to it.
        nodes, size, leaf = [np.arange(self.leaves, dtype=np.uint64)], self.leaves, 0
        root = np.zeros(1, np.uint64)
        pending = [(root, np.ones(1, bool), -1, 0)]  # entries, those to fill, their input and depth
        for cut in cuts:
            entries, chosen, input, depth = pending.pop()
            if cut is None:
                entries[chosen], leaf, self.depth = leaf, leaf + 1, max(self.depth, depth)
                continue
            if cut[0] != input:
                input, depth = cut[0], depth + 1
                entries[chosen] = columns[input] << 32 | size
                entries = np.zeros(widths[input] + 1, np.uint64)
                chosen = np.ones(len(entries), bool)
                nodes.append(entries)
                size += len(entries)
            side = _mask(cut[1] << 1, len(entries))
            pending += [(entries, chosen & x, input, depth) for x in (~side, side)]
        self._root, self._table = int(root[0]), np.concatenate(nodes)

    def walk(self, states: Iterable[Array], rows: int) -> Array:
        """`states` are those of `inputs`. A blank takes the second branch."""
        states = alike([np.full(rows, -1, np.int8), *states])
        columns, found = np.array(list(map(address, states)), np.uint64), np.empty(rows, np.uint32)
        tree = address(self._table), self._root
        leaves(states[0].dtype)(address(columns), rows, *tree, address(found))
        return found


def _mask(bits: int, length: int) -> Array:
    packed = np.frombuffer(bits.to_bytes(length // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=length, bitorder="little").view(bool)
