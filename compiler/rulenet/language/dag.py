"""Builds the DAG, folding constants and sharing equal subexpressions as it goes."""

from collections.abc import Iterable, Sequence
from functools import reduce

from rulenet.rulebase import Node, Op

_FLAT_RUN = 8
_PRIME = 2**61 - 1
_RECEPTOR_SHIFT, _WIDTH_SHIFT = 96, 64


class DagBuilder:
    def __init__(self, receptor_count: int) -> None:
        self.nodes = [Node(Op.EVENT)] * receptor_count
        self.lines: list[list[int]] = [[] for _ in range(receptor_count)]
        self.line = 0  # that which is being read, or 0
        # Canonical order: the earliest receptor read, the operand count, a digest of the structure.
        self._keys = [receptor << _RECEPTOR_SHIFT | receptor for receptor in range(receptor_count)]
        self._shared: dict[tuple[Op, tuple[int, ...], int], int] = {}
        self._chains: dict[tuple[int, int], list[int]] = {}
        self.true, self.false = self._node(Op.AND, ()), self._node(Op.OR, ())

    def all_of(self, operands: Iterable[int]) -> int:
        return self._join(Op.AND, set(operands), self.true, self.false)

    def any_of(self, operands: Iterable[int]) -> int:
        return self._join(Op.OR, set(operands), self.false, self.true)

    def none_of(self, operands: Iterable[int]) -> int:
        live = set(operands) - {self.false}
        if not live or self.true in live:
            return self.false if live else self.true
        if len(live) == 1 and (only := self.nodes[min(live)]).op is Op.NOT:
            return self.any_of(only.operands)
        return self._node(Op.NOT, live)

    def at_least(self, quorum: int, operands: Iterable[int]) -> int:
        return self._node(Op.ATLEAST, operands, quorum)

    def odd_of(self, operands: Iterable[int]) -> int:
        def either(a: int, b: int) -> int:
            not_a, not_b = self.none_of([a]), self.none_of([b])
            return self.any_of([self.all_of([a, not_b]), self.all_of([not_a, b])])

        return reduce(either, self._ordered(operands))

    def conclusion(self, operands: Iterable[int]) -> int:
        return self._append(Node(Op.CONCLUSION, self._ordered(set(operands) - {self.false})))

    def run_of(self, events: Sequence[int], run: range) -> int:
        """Any of `events[run]`, sharing enough that many comparisons of one number stay small."""
        if len(run) > _FLAT_RUN and run.start == 0:
            return self._prefix(events, len(run), direction=1)
        if len(run) > _FLAT_RUN and run.stop == len(events):
            return self._prefix(events, len(run), direction=-1)
        return self._blocks(events, run.start, run.stop)

    def _prefix(self, events: Sequence[int], length: int, direction: int) -> int:
        """Any of the lowest or highest `length` events: one link more than the next shorter."""
        chain = self._chains.setdefault((events[0], direction), [self.false])
        while len(chain) <= length:
            rank = len(chain) - 1 if direction == 1 else -len(chain)
            chain.append(self.any_of([chain[-1], events[rank]]))
        return chain[length]

    def _blocks(self, events: Sequence[int], start: int, stop: int) -> int:
        """A run in the middle, from the aligned blocks of a segment tree."""
        if stop - start <= _FLAT_RUN:
            return self.any_of(events[start:stop])
        blocks = []
        while start < stop:
            size = min(start & -start or stop, 1 << (stop - start).bit_length() - 1)
            blocks.append(self._block(events, start, size))
            start += size
        return self.any_of(blocks)

    def _block(self, events: Sequence[int], start: int, size: int) -> int:
        if size <= _FLAT_RUN:
            return self.any_of(events[start : start + size])
        known = self._chains.setdefault((events[start], size), [])
        if not known:
            half = size // 2
            known.append(self.any_of(self._block(events, s, half) for s in (start, start + half)))
        return known[0]

    def _join(self, op: Op, operands: set[int], neutral: int, absorbing: int) -> int:
        if absorbing in operands:
            return absorbing
        operands.discard(neutral)
        return operands.pop() if len(operands) == 1 else self._node(op, operands)

    def _ordered(self, operands: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted(operands, key=self._keys.__getitem__))

    def _node(self, op: Op, operands: Iterable[int], quorum: int = 0) -> int:
        key = (op, self._ordered(operands), quorum)
        index = self._shared.get(key)
        if index is None:
            index = self._shared[key] = self._append(Node(*key))
        lines = self.lines[index]
        if self.line and (not lines or lines[-1] != self.line):
            lines.append(self.line)
        return index

    def _append(self, node: Node) -> int:
        op, operands, quorum = node
        keys, digest = self._keys, op + 8 * quorum
        for operand in operands:
            digest = (digest * digest * 1_000_003 + keys[operand]) % _PRIME
        earliest = keys[operands[0]] >> _RECEPTOR_SHIFT if operands else 2**31
        keys.append(earliest << _RECEPTOR_SHIFT | len(operands) << _WIDTH_SHIFT | digest)
        self.nodes.append(node)
        self.lines.append([])
        return len(self.nodes) - 1
