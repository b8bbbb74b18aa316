"""Lays out a network of sums and products all at once, in the order of its neurons.

It takes a twentieth of the time that planning does, and more instructions and slots.
"""

from collections.abc import Sequence

import numpy as np

from rulenet.engine.instructions import Opcode
from rulenet.engine.schedule import FIRST_WEIGHT, Schedule
from rulenet.network import Array, Combine, Network, Transfer

_PLANNED_SYNAPSES = 2**19
_TRANSFERS = np.array([Opcode.HALT, *(Opcode[kind.name] for kind in list(Transfer)[1:])])


def too_large_to_plan(network: Network) -> bool:
    if len(network.sources) <= _PLANNED_SYNAPSES or network.quorums.any():
        return False
    return bool(network.combines.max() == Combine.PRODUCT)


def in_order(network: Network, keep: Sequence[int]) -> Schedule:
    """A neuron takes an instruction for each synapse, and one for a transfer function."""
    size, receptors, synapses = len(network), network.receptor_count, len(network.sources)
    widths, is_sum = np.diff(network.offsets), network.combines == Combine.SUM
    empty = np.flatnonzero(widths[receptors:] == 0) + receptors
    shaped = np.flatnonzero(network.transfers[receptors:]) + receptors
    lengths = widths.copy()
    lengths[empty] += 1
    lengths[shaped] += 1
    ends = np.cumsum(lengths)
    starts, body = ends - lengths, int(ends[-1])
    count, slots = body + 2 * len(keep) + 1, _slots(network, keep)
    opcodes, (operands, targets) = np.zeros(count, np.uint16), np.zeros((2, count), np.uint32)
    constants = np.zeros((3, count), np.int32)

    reading = np.ones(body, bool)
    reading[starts[empty]] = reading[ends[shaped] - 1] = False
    opcodes[:body] = np.repeat(np.where(is_sum, Opcode.ADD, Opcode.MULTIPLY).astype("u2"), lengths)
    operands[:body][reading] = slots[network.sources]
    constants[0, :body][reading] = np.arange(FIRST_WEIGHT, FIRST_WEIGHT + synapses, dtype=np.int32)

    firsts, biases = starts[receptors:], FIRST_WEIGHT + synapses
    opcodes[firsts] = np.where(is_sum[receptors:], Opcode.LOAD, Opcode.FETCH)
    constants[2, firsts] = np.where(is_sum[receptors:], np.arange(receptors, size) + biases, 1)
    opcodes[starts[empty]] = Opcode.CONSTANT
    opcodes[ends[shaped] - 1] = _TRANSFERS[network.transfers[shaped]]
    constants[2, ends[shaped] - 1] = biases + size + shaped
    targets[ends[receptors:] - 1] = slots[receptors:]

    opcodes[body:-1:2], operands[body:-1:2] = Opcode.FETCH, slots[list(keep)]
    opcodes[body + 1 : -1 : 2], operands[body + 1 : -1 : 2] = Opcode.EMIT, range(len(keep))
    used = frozenset(np.flatnonzero(np.bincount(opcodes)).tolist())
    return Schedule(opcodes, opcodes, operands, targets, constants, int(slots.max()) + 1, used, ())


def _slots(network: Network, keep: Sequence[int]) -> Array:
    """Neurons that are needed for about as long take turns in one ring of slots."""
    size, receptors = len(network), network.receptor_count
    last_readers = np.arange(size)
    np.maximum.at(last_readers, network.sources, network.targets)
    last_readers[list(keep)] = size
    classes = np.frexp(last_readers - np.arange(size))[1].astype(np.uint8) // 3
    slots, used = np.arange(1, size + 1, dtype=np.uint32), receptors
    for kind in np.flatnonzero(np.bincount(classes[receptors:])):
        members = np.flatnonzero(classes[receptors:] == kind) + receptors
        turns = np.arange(len(members))
        ring = max(1, int((np.searchsorted(members, last_readers[members]) - turns).max()))
        slots[members], used = used + 1 + turns % ring, used + ring
    return slots
