"""Lays a network out as instructions for the kernel.

Neurons are visited depth first, so that most values go from one instruction to the next in the
accumulator. A wide neuron takes in each input as soon as it is computed, and a slot is reused
after its last read. Together these keep the working set in cache.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from rulenet.collector import collector_paused
from rulenet.engine.instructions import Opcode, layout
from rulenet.engine.phrases import phrased
from rulenet.network import Array, Combine, Network, Transfer

_ZERO, _ONE, FIRST_WEIGHT = 0, 1, 2  # positions in the table of constants
_NOTHING = -1

_WIDE = 8  # inputs yet to be computed, from which a neuron gathers them in the total
_MANY_READERS = 4
_MOST_DONE_FIRST = 1024

_FOLDS = {
    Combine.PRODUCT.value: (Opcode.MULTIPLY, _ONE),
    Combine.MINIMUM.value: (Opcode.MINIMUM, _ONE),
    Combine.MAXIMUM.value: (Opcode.MAXIMUM, _ZERO),
}
_TRANSFERS = {kind.value: Opcode[kind.name] for kind in Transfer if kind is not Transfer.LINEAR}


class Schedule(NamedTuple):
    """Instructions whose constants are positions in a table, so that weights can change."""

    opcodes: Array
    entries: Array
    operands: Array
    targets: Array
    constants: Array  # (3, instructions)
    slot_count: int
    used: frozenset[int]  # the opcodes that occur
    phrases: tuple[bytes, ...]

    @classmethod
    @collector_paused()
    def of(cls, network: Network, keep: Sequence[int]) -> "Schedule":
        code = _Planner(network).plan(keep)
        opcodes, operands = code[:, 0], code[:, 1]
        reads = (operands != _NOTHING) & (opcodes != Opcode.EMIT)
        slots = _allocate(np.where(reads, operands, _NOTHING), network.receptor_count)
        operands = np.where(reads, slots[operands], np.maximum(operands, 0))
        targets = slots[network.receptor_count :]
        used = frozenset(np.flatnonzero(np.bincount(opcodes)).tolist())
        entries, phrases = phrased(opcodes, targets)
        constants, slot_count = code[:, 2:].T.copy(), int(slots.max()) + 1
        return cls(opcodes, entries, operands, targets, constants, slot_count, used, phrases)

    def program(self, network: Network, weights: Array, biases: Array, dtype: Any) -> Array:
        per_neuron = (biases, network.thresholds, network.floors, network.quorums)
        table = np.concatenate([[0, 1], weights, *per_neuron])
        if dtype.kind != "f":
            table = np.where(table == 1, np.iinfo(dtype).max, dtype.type(0))
        program = np.empty(len(self.opcodes), layout(dtype))
        program["opcode"], program["entry"], program["x"], program["target"] = self[:4]
        program["a"], program["b"], program["c"] = table.astype(dtype).take(self.constants)
        return program


class _Planner:
    """Emits instructions that refer to values: receptors first, then one per instruction."""

    def __init__(self, network: Network) -> None:
        size, self.receptor_count = len(network), network.receptor_count
        self.offsets, self.sources = network.offsets.tolist(), network.sources.tolist()
        self.combines, self.transfers = network.combines.tolist(), network.transfers.tolist()
        self.network, self.quorums = network, network.quorums.tolist()
        self.shapes = (network.levels << 32 | np.diff(network.offsets)).tolist()
        self.biases = FIRST_WEIGHT + len(self.sources)
        self.thresholds, self.floors, self.counts = (self.biases + i * size for i in (1, 2, 3))
        self.values = [*range(self.receptor_count), *[_NOTHING] * (size - self.receptor_count)]
        self.code: list[tuple[int, int, int, int, int]] = []
        self.held = _NOTHING  # the value in the accumulator
        self.total_is_free = True

    def plan(self, keep: Sequence[int]) -> Array:
        for neuron in self._widely_shared(keep):
            self._compute(neuron)
        for column, neuron in enumerate(keep):
            self._compute(neuron)
            self._hold(self.values[neuron])
            self._emit(Opcode.EMIT, column)
        self._emit(Opcode.HALT)
        return np.fromiter(chain.from_iterable(self.code), np.int64).reshape(-1, 5)

    def _widely_shared(self, keep: Sequence[int]) -> list[int]:
        """First-layer neurons that many read. Done first, they leave the rest more regular."""
        network = self.network
        readers = np.bincount(network.sources, minlength=len(network))
        shared = np.flatnonzero((readers >= _MANY_READERS) & (network.levels == 1))
        if not 0 < len(shared) <= _MOST_DONE_FIRST:
            return []
        return sorted(shared[network.upstream(keep)[shared]].tolist(), key=self.shapes.__getitem__)

    def _compute(self, neuron: int) -> None:
        pending = [self._visit(neuron)] if self.values[neuron] == _NOTHING else []
        while pending:
            source = next(pending[-1], None)
            if source is None:
                pending.pop()
            else:
                pending.append(self._visit(source))

    def _emit(
        self, opcode: int, x: int = _NOTHING, a: int = _ZERO, b: int = _ZERO, c: int = _ZERO
    ) -> int:
        self.held = self.receptor_count + len(self.code)
        self.code.append((opcode, x, a, b, c))
        return self.held

    def _hold(self, value: int) -> None:
        if self.held != value:
            self._emit(Opcode.FETCH, value)

    def _visit(self, neuron: int) -> Iterator[int]:
        """Emit a neuron, yielding each input that the caller must emit first."""
        synapses = range(self.offsets[neuron], self.offsets[neuron + 1])
        if self.quorums[neuron]:
            for synapse in synapses:
                if self.values[self.sources[synapse]] == _NOTHING:
                    yield self.sources[synapse]
            self._gated_sum(neuron, synapses)
        elif len(synapses) >= _WIDE and self._can_total(neuron, synapses):
            yield from self._total(neuron, synapses)
        elif self.combines[neuron] == Combine.SUM:
            yield from self._sum(neuron, synapses)
        else:
            yield from self._fold(neuron, synapses)
        if transfer := _TRANSFERS.get(self.transfers[neuron]):
            self._emit(transfer, c=self.thresholds + neuron)
        self.values[neuron] = self.held

    def _can_total(self, neuron: int, synapses: range) -> bool:
        if not self.total_is_free or self.combines[neuron] not in (Combine.SUM, Combine.MAXIMUM):
            return False
        return sum(self.values[self.sources[synapse]] == _NOTHING for synapse in synapses) >= _WIDE

    def _total(self, neuron: int, synapses: range) -> Iterator[int]:
        """Inputs of one shape go together, so that the CPU predicts the next instructions."""
        self.total_is_free, is_sum = False, self.combines[neuron] == Combine.SUM
        opcode = Opcode.OPEN_TOTAL
        if is_sum:
            self._emit(Opcode.CONSTANT, c=self.biases + neuron)
            self._emit(opcode)
            opcode = Opcode.ADD_TO_TOTAL
        for synapse in sorted(synapses, key=lambda synapse: self.shapes[self.sources[synapse]]):
            if self.values[source := self.sources[synapse]] == _NOTHING:
                yield source
            self._hold(self.values[source])
            self._emit(opcode, a=FIRST_WEIGHT + synapse)
            opcode = Opcode.ADD_TO_TOTAL if is_sum else Opcode.RAISE_TOTAL
        self._emit(Opcode.TAKE_TOTAL)
        self.total_is_free = True

    def _sum(self, neuron: int, synapses: range) -> Iterator[int]:
        # What is summed so far is `scale · partial`, and `bias` is yet to be added.
        partial, scale, bias = _NOTHING, _ONE, self.biases + neuron
        ready = []
        for synapse in synapses:
            source, weight = self.sources[synapse], FIRST_WEIGHT + synapse
            if self.values[source] != _NOTHING:
                ready.append((self.values[source], weight))
                continue
            yield source
            if partial == _NOTHING:
                partial, scale = self.held, weight
            else:
                partial = self._emit(Opcode.BLEND, partial, weight, scale, bias)
                scale, bias = _ONE, _ZERO
        for value, weight in ready:
            if partial == _NOTHING:
                partial = self._emit(Opcode.LOAD, value, weight, c=bias)
            elif scale != _ONE:
                self._emit(Opcode.BLEND, value, scale, weight, bias)
            else:
                self._emit(Opcode.ADD, value, weight)
            scale = _ONE
        if partial == _NOTHING:
            self._emit(Opcode.CONSTANT, c=bias)
        elif scale != _ONE:
            self._emit(Opcode.SCALE, a=scale, c=bias)

    def _fold(self, neuron: int, synapses: range) -> Iterator[int]:
        opcode, neutral = _FOLDS[self.combines[neuron]]
        partial, ready = _NOTHING, []
        for source in self.sources[synapses.start : synapses.stop]:
            if self.values[source] != _NOTHING:
                ready.append(self.values[source])
                continue
            yield source
            partial = self.held if partial == _NOTHING else self._emit(opcode, partial)
        for value in ready:
            partial = self._emit(Opcode.FETCH if partial == _NOTHING else opcode, value)
        if partial == _NOTHING:
            self._emit(Opcode.CONSTANT, c=neutral)

    def _gated_sum(self, neuron: int, synapses: range) -> None:
        floor = self.floors + neuron
        inputs = [
            (self.values[self.sources[synapse]], FIRST_WEIGHT + synapse) for synapse in synapses
        ]
        if len(inputs) == self.quorums[neuron] == 2:
            (first, a), (second, b) = reversed(inputs) if inputs[1][0] == self.held else inputs
            self._hold(first)
            self._emit(Opcode.CONJOIN, second, a, b, floor)
            return
        self._emit(Opcode.CONSTANT)
        for value, _ in inputs:
            self._emit(Opcode.COUNT, value, c=floor)
        quorate = self._emit(Opcode.STEP, c=self.counts + neuron)
        self._emit(Opcode.CONSTANT)
        for value, weight in inputs:
            self._emit(Opcode.ADMIT, value, weight, c=floor)
        self._emit(Opcode.MULTIPLY, quorate)


def _allocate(reads: Array, receptor_count: int) -> Array:
    """The slot of each value, given the value that each instruction reads. 0 if none reads it."""
    readers = np.flatnonzero(reads != _NOTHING)
    last_read = np.full(receptor_count + len(reads), _NOTHING)
    np.maximum.at(last_read, reads[readers], readers)
    released = np.where(
        (reads != _NOTHING) & (last_read[reads] == np.arange(len(reads))), reads, -1
    )
    stored = (last_read[receptor_count:] != _NOTHING).tolist()

    slots, free, used = list(range(1, receptor_count + 1)), [], receptor_count
    for value, is_stored in zip(released.tolist(), stored, strict=True):
        if value != _NOTHING:
            free.append(slots[value])
        if is_stored and not free:
            used += 1
            free.append(used)
        slots.append(free.pop() if is_stored else 0)
    return np.array(slots)
