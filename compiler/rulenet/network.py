"""A feed-forward network as flat arrays, and a builder for one."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulenet import limits
from rulenet.collector import collector_paused
from rulenet.errors import RulenetError

Array = NDArray[Any]


class Combine(IntEnum):
    """How a neuron makes one number s of its inputs. Only SUM reads weights and bias."""

    SUM = 0
    PRODUCT = 1
    MINIMUM = 2
    MAXIMUM = 3


class Transfer(IntEnum):
    """What a neuron puts out for s, given its threshold t."""

    LINEAR = 0  # s
    STEP = 1  # 1 if s ≥ t, else 0
    BIPOLAR = 2  # 1 if s ≥ t, else −1
    SIGMOID = 3  # 1 / (1 + exp(t − s))
    RAMP = 4  # max(0, s − t)
    CAPPED = 5  # min(1, s)
    PASS = 6  # s if s ≥ t, else 0
    RECIPROCAL = 7  # 1 / max(s, TINY)


TINY = 1e-37

ARRAYS: dict[str, type] = {
    "offsets": np.int64,
    "sources": np.int64,
    "weights": np.float64,
    "combines": np.int64,
    "transfers": np.int64,
    "biases": np.float64,
    "thresholds": np.float64,
    "floors": np.float64,
    "quorums": np.int64,
    "decisions": np.int64,
    "undecided": np.int64,
}
PER_NEURON = ("combines", "transfers", "biases", "thresholds", "floors", "quorums")


def reachable(threshold: float) -> float:
    """The threshold to store, so that a sum that equals it in decimals reaches it in float32."""
    slack = min(1e-6 * max(1.0, abs(threshold)), 0.25)
    return threshold - (min(slack, threshold / 2) if threshold > 0 else slack)


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Neurons in topological order, receptors first.

    Neuron i has the synapses `offsets[i]:offsets[i + 1]`. A SUM with a quorum above 0 adds only
    the inputs that reach its floor, and is 0 unless at least a quorum of them do.
    """

    receptor_count: int
    offsets: Array
    sources: Array  # by synapse
    weights: Array
    combines: Array  # by neuron
    transfers: Array
    biases: Array
    thresholds: Array
    floors: Array
    quorums: Array
    decisions: Array  # the neuron of each decision
    undecided: Array  # the "no decision" neuron of each output
    names: Sequence[str]  # unique
    lines: Sequence[Sequence[int]]  # of the rule text, for each neuron
    precise: bool = False  # computed in float64 rather than float32

    def __post_init__(self) -> None:
        for name, dtype in ARRAYS.items():
            frozen: Array = np.array(getattr(self, name), dtype)
            frozen.flags.writeable = False
            object.__setattr__(self, name, frozen)
        if fault := self._fault():
            raise RulenetError(f"the network is inconsistent: {fault}")

    def _fault(self) -> str | None:
        size, offsets = len(self), self.offsets
        by_neuron = (getattr(self, name) for name in PER_NEURON)
        if any(getattr(self, name).ndim != 1 for name in ARRAYS):
            return "an array is not flat"
        if {len(offsets) - 1, len(self.lines), *map(len, by_neuron)} != {size}:
            return "its arrays differ in length"
        if not 0 <= self.receptor_count <= size or offsets[: self.receptor_count + 1].any():
            return "a receptor has synapses"
        if not offsets[-1] == len(self.sources) == len(self.weights):
            return "its synapses are miscounted"
        if not _within(offsets, len(self.sources) + 1) or (np.diff(offsets) < 0).any():
            return "its synapses are out of order"
        if not _within(self.sources, self.targets):
            return "a synapse does not come from an earlier neuron"
        if not all(_within(named, size) for named in (self.decisions, self.undecided)):
            return "it names a neuron that it lacks"
        if not (_within(self.combines, len(Combine)) and _within(self.transfers, len(Transfer))):
            return "a neuron is of an unknown kind"
        numbers = (self.weights, self.biases, self.thresholds, self.floors)
        if not all((np.abs(array) <= np.finfo(np.float32).max).all() for array in numbers):
            return "a weight or threshold is not a finite number"
        plain_sum = (self.combines == Combine.SUM) & (self.biases == 0)
        if not _within(self.quorums, np.where(plain_sum, np.diff(offsets), 0) + 1):
            return "a neuron cannot have its quorum"
        return None

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<Network: {len(self):,} neurons, {len(self.sources):,} synapses>"

    @property
    def scored(self) -> list[int]:
        """The neurons that compete: the decisions, then each output's "no decision"."""
        return [*self.decisions.tolist(), *self.undecided.tolist()]

    @cached_property
    def targets(self) -> Array:
        """The neuron that each synapse leads to."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @cached_property
    @collector_paused()
    def inputs(self) -> list[list[int]]:
        """The neurons that each neuron reads."""
        sources, offsets = self.sources.tolist(), self.offsets.tolist()
        return [sources[offsets[i] : offsets[i + 1]] for i in range(len(self))]

    @cached_property
    def levels(self) -> Array:
        """How many synapses the longest chain into each neuron has."""
        levels: list[int] = []
        for inputs in self.inputs:
            levels.append(1 + max([levels[source] for source in inputs], default=-1))
        return np.array(levels, np.int64)

    def upstream(self, neurons: Iterable[int]) -> Array:
        """A mask of the given neurons and all that they depend on."""
        found = bytearray(len(self))
        pending, inputs = list(neurons), self.inputs
        while pending:
            neuron = pending.pop()
            if not found[neuron]:
                found[neuron] = True
                pending += inputs[neuron]
        return np.frombuffer(found, bool)

    @cached_property
    def visible(self) -> Array:
        """A mask of the receptors and all behind a decision: everything but "no decision"."""
        return self.upstream([*range(self.receptor_count), *self.decisions.tolist()])

    @classmethod
    def from_layers(
        cls, layers: Sequence[tuple[ArrayLike, ArrayLike]], transfer: str | Transfer = "step"
    ) -> "Network":
        """Layers of (weights, thresholds), where weights has a row for each neuron."""
        kind = _transfer(transfer)
        matrices = _matrices(layers)
        previous = list(range(matrices[0][0].shape[1]))
        builder = NetworkBuilder([f"x{i + 1}" for i in previous])
        # The transfer functions that have no threshold take it as a bias.
        shifted = kind in (Transfer.LINEAR, Transfer.CAPPED, Transfer.RECIPROCAL)
        for depth, (weights, thresholds) in enumerate(matrices, 1):
            prefix = "y" if depth == len(matrices) else f"h{depth}."
            previous = [
                builder.add(
                    f"{prefix}{i}",
                    [source for source, weight in zip(previous, row, strict=True) if weight],
                    row[row != 0].tolist(),
                    transfer=kind,
                    bias=-threshold if shifted else 0.0,
                    threshold=0.0 if shifted else threshold,
                )
                for i, (row, threshold) in enumerate(zip(weights, thresholds, strict=True), 1)
            ]
        return builder.build(previous)


@dataclass
class NetworkBuilder:
    """Collects neurons in topological order. It starts with the names of the receptors."""

    names: list[str]
    lines: list[Sequence[int]] = field(init=False)

    def __post_init__(self) -> None:
        self.names = list(self.names)
        self._receptor_count = count = len(self.names)
        self.lines = [()] * count
        self._sources, self._weights = array("q"), array("d")
        self._neurons = array("d", [0] * 7) * count  # its synapses' count, then `PER_NEURON`

    def add(
        self,
        name: str,
        sources: Sequence[int] = (),
        weights: Sequence[float] | None = None,
        *,
        combine: Combine = Combine.SUM,
        transfer: Transfer = Transfer.LINEAR,
        bias: float = 0.0,
        threshold: float = 0.0,
        floor: float = 0.0,
        quorum: int = 0,
        lines: Sequence[int] = (),
    ) -> int:
        """Add a neuron and return its index. Weights are 1 unless given."""
        if transfer in _COMPARING:
            threshold = reachable(threshold)
        self.names.append(name)
        self.lines.append(lines)
        self._sources.fromlist(list(sources))
        self._weights.fromlist([1.0] * len(sources) if weights is None else list(weights))
        self._neurons.fromlist(
            [len(sources), combine, transfer, bias, threshold, floor and reachable(floor), quorum]
        )
        self._require_room()
        return len(self.names) - 1

    def add_many(self, names: list[str], widths: Array, sources: Array, combines: Array) -> None:
        """Add plain sums and products, each of which reads its width of the sources."""
        neurons = np.zeros((len(names), 7))
        neurons[:, 0], neurons[:, 1] = widths, combines
        self.names += names
        self.lines += [()] * len(names)
        self._sources.frombytes(sources.astype(np.int64).tobytes())
        self._weights += array("d", [1]) * len(sources)
        self._neurons.frombytes(neurons.tobytes())
        self._require_room()

    def _require_room(self) -> None:
        if len(self._weights) > limits.SYNAPSES:
            raise RulenetError(f"the network would have more than {limits.SYNAPSES:,} synapses")

    def build(
        self,
        decisions: Sequence[int],
        undecided: Sequence[int] = (),
        precise: bool = False,
    ) -> Network:
        columns = np.array(self._neurons).reshape(-1, 7).T
        widths, combines, transfers, biases, thresholds, floors, quorums = columns
        return Network(
            self._receptor_count,
            np.cumsum(np.append(0, widths)),
            np.array(self._sources),
            np.array(self._weights),
            combines,
            transfers,
            biases,
            thresholds,
            floors,
            quorums,
            np.array(decisions),
            np.array(undecided),
            _unique(self.names, first=[*range(self._receptor_count), *decisions]),
            self.lines,
            precise,
        )


_COMPARING = frozenset({Transfer.STEP, Transfer.BIPOLAR, Transfer.PASS})


def _within(array: Array, bound: int | Array) -> bool:
    return bool(((array >= 0) & (array < bound)).all())


def _unique(names: list[str], first: list[int]) -> list[str]:
    """Number the repeats of a name. The neurons in `first` get the plain name before others."""
    if len(set(names)) == len(names):
        return names
    unique, uses = list(names), dict.fromkeys(names, 0)
    for neuron in dict.fromkeys([*first, *range(len(names))]):
        name = names[neuron]
        uses[name] += 1
        if uses[name] > 1:
            while f"{name} #{uses[name]}" in uses:
                uses[name] += 1
            unique[neuron] = f"{name} #{uses[name]}"
    return unique


def _transfer(transfer: str | Transfer) -> Transfer:
    if isinstance(transfer, Transfer):
        return transfer
    if transfer.upper() not in Transfer.__members__:
        known = ", ".join(kind.name.lower() for kind in Transfer)
        raise RulenetError(f"unknown transfer function `{transfer}`", f"choose one of {known}")
    return Transfer[transfer.upper()]


def _matrices(layers: Sequence[tuple[ArrayLike, ArrayLike]]) -> list[tuple[Array, Array]]:
    matrices: list[tuple[Array, Array]] = []
    try:
        for weights, thresholds in layers:
            matrix = np.atleast_2d(np.asarray(weights, np.float64))
            if matrix.ndim > 2 or (matrices and matrix.shape[1] != len(matrices[-1][0])):
                raise ValueError("it needs a column for each neuron of the layer before")
            matrices.append((matrix, np.broadcast_to(np.asarray(thresholds, float), len(matrix))))
    except (TypeError, ValueError) as error:
        raise RulenetError(f"layer {len(matrices) + 1} does not fit: {error}") from None
    if not matrices:
        raise RulenetError("a network needs at least one layer")
    return matrices
