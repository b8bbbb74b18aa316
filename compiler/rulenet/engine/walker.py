"""Finds the leaf of a decision tree for each row, by visiting only the inputs on its path."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np

from rulenet.engine.columns import MISSED
from rulenet.engine.emitter import WORD, Value, llvm_type, loop
from rulenet.engine.loops import (
    U32,
    Step,
    Type,
    address,
    at,
    fold,
    generated,
    put,
    zeros,
)
from rulenet.network import Array

# A column, and a bit mask of the states that take the first branch. None is a leaf.
Cut = tuple[int, int] | None

BLOCK = 64  # rows that go down together, so that their loads overlap
_ABREAST = 8  # whose loads come before their stores


class Walker:
    """`cuts` are in preorder, and `widths` are the columns' counts of states.

    Cuts that follow one another on one column are one node, with an entry for each state. An entry
    has the next node's place in its low half, and in its high half 1 + its column, or 0 for a leaf.
    """

    def __init__(self, cuts: Sequence[Cut], widths: Sequence[int]) -> None:
        self.leaves, self.depth = cuts.count(None), 0
        # A leaf reads a column of zeros, and its one entry leads back to it.
        nodes, size, leaf = [np.arange(self.leaves, dtype=np.uint64)], self.leaves, 0
        nodes.append(root := np.zeros(1, np.uint64))
        size += 1
        pending = [
            (root, np.ones(1, bool), -1, 0)
        ]  # entries, those to fill, their column and depth
        for cut in cuts:
            entries, chosen, column, depth = pending.pop()
            if cut is None:
                entries[chosen], leaf, self.depth = leaf, leaf + 1, max(self.depth, depth)
                continue
            if cut[0] != column:
                column, depth = cut[0], depth + 1
                entries[chosen] = column + 1 << 32 | size - MISSED
                entries = np.zeros(widths[column] - MISSED, np.uint64)
                chosen = np.ones(len(entries), bool)
                nodes.append(entries)
                size += len(entries)
            side = _mask(cut[1] << -MISSED, len(entries))
            pending += [(entries, chosen & x, column, depth) for x in (~side, side)]
        halves = np.concatenate(nodes).view(np.uint32)
        self._table = (
            halves.astype(np.uint16).view(U32) if halves.max() < 2**16 else halves.view(np.uint64)
        )

    def walking(self, states: Array, leaves: Array) -> Step:
        """`states` are (1 + columns, rows), the first all 0. A blank takes the second branch.

        Both arrays are read and written in whole blocks.
        """
        tree = address(self._table), int(self._table[self.leaves])
        arguments = address(states), states.strides[0], *tree, address(leaves)
        return Step(_walk(states.dtype, self._table.dtype), arguments, (states, self, leaves))


def _mask(bits: int, length: int) -> Array:
    packed = np.frombuffer(bits.to_bytes(length // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=length, bitorder="little").view(bool)


@generated
def _walk(
    source: Type,
    kind: Type,
    *,
    start: Value,
    stop: Value,
    states: Value,
    stride: Value,
    table: Value,
    root: Value,
    out: Value,
) -> None:
    builder, half = start.builder, 4 * kind.itemsize
    entries = Value(builder, builder.ptrtoint(builder.alloca(llvm_type(kind), BLOCK), WORD))
    with loop(0, stop - start, BLOCK) as first:

        def descend(ends: Value, group: Value) -> Value:
            """Takes some rows down a level, and adds their entries' bits to `ends`."""
            rows = [group * _ABREAST + lane for lane in range(_ABREAST)]
            own, following = states + (first + rows[0]) * source.itemsize, []
            for lane, row in enumerate(rows):
                entry = at(entries, row, kind).convert(WORD)
                state = at(own + (entry >> half) * stride, row.like(lane), source)
                place = (entry & entry.like(2**half - 1)) + state.convert(WORD, signed=True)
                following.append(at(table, place, kind).convert(WORD))
            for row, entry in zip(rows, following, strict=True):
                put(entries, row, kind, entry)
            return reduce(or_, following, ends)

        entries.store(zeros(builder, llvm_type(kind, BLOCK)).like(root.convert(llvm_type(kind))))
        again, done = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(again)
        builder.position_at_end(again)
        ends = fold(first.like(0), first.like(BLOCK // _ABREAST), descend)
        builder.cbranch((ends >> half > 0).ir, again, done)
        builder.position_at_end(done)
        put(out, first, U32, entries.load(llvm_type(kind, BLOCK)))
