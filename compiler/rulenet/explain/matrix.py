"""The successor matrix and its closure."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from rulenet.errors import RulenetError
from rulenet.network import Array, Network

DENSE_NEURONS = 10_000
CLOSURE_NEURONS = 50_000
_CELLS_PER_BATCH = 2**22


class SuccessorMatrix:
    """Cell (i, j) is about the link j → i. `names` gives the order of the rows and the columns.

    `sources`, `targets` and `strengths` list the direct synapses, one entry for each pair.
    """

    def __init__(self, network: Network) -> None:
        self.neurons = np.flatnonzero(network.visible)
        self.names = [network.names[neuron] for neuron in self.neurons.tolist()]
        position, kept = np.cumsum(network.visible) - 1, network.visible[network.targets]
        cells = position[network.targets[kept]] * len(self) + position[network.sources[kept]]
        order = np.argsort(cells, kind="stable")  # quick, since the targets ascend already
        firsts = np.flatnonzero(np.diff(cells[order], prepend=-1))
        self.targets, self.sources = np.divmod(cells[order[firsts]], len(self))
        self.strengths = np.add.reduceat(network.weights[kept][order], firsts)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<SuccessorMatrix: {len(self):,} neurons, {len(self.sources):,} synapses>"

    def __array__(self, dtype: None = None, copy: bool | None = None) -> Array:
        return np.array(self.weights, dtype, copy=copy)

    @cached_property
    def weights(self) -> Array:
        return self._dense(self.strengths)

    @cached_property
    def direct(self) -> Array:
        """A mask of the synapses, those of weight 0 too."""
        return self._dense(np.ones(len(self.sources), bool))

    @cached_property
    def closure(self) -> Array:
        """A mask of where j reaches i, directly or not."""
        self._require_dense()
        return self._reached(0, len(self))

    @property
    def transitive(self) -> Array:
        """A mask of where j reaches i only through other neurons."""
        mask: Array = self.closure & ~self.direct
        return mask

    def links(self, closure: bool = False) -> Iterator[tuple[Array, Array, Array]]:
        """Batches of (sources, targets, weights). A transitive link has the weight NaN."""
        if not closure:
            yield self.sources, self.targets, self.strengths
            return
        size = len(self)
        direct, rows = self.targets * size + self.sources, max(1, _CELLS_PER_BATCH // size)
        for first in range(0, size, rows):
            reached = self._reached(first, first + rows)
            cells = np.flatnonzero(reached) + first * size
            synapses = slice(*np.searchsorted(self.targets, [first, first + rows]))
            weights = np.full(len(cells), np.nan)
            weights[np.searchsorted(cells, direct[synapses])] = self.strengths[synapses]
            yield cells % size, cells // size, weights

    @cached_property
    def _ancestors(self) -> list[int]:
        """For each neuron, a set of bits: itself, and those that reach it."""
        if len(self) > CLOSURE_NEURONS:
            raise RulenetError(
                f"the closure is limited to {CLOSURE_NEURONS:,} neurons, not {len(self):,}",
                "`paths` finds all that reaches one neuron, in a network of any size",
            )
        ancestors = [1 << neuron for neuron in range(len(self))]
        for source, target in zip(self.sources.tolist(), self.targets.tolist(), strict=True):
            ancestors[target] |= ancestors[source]
        return ancestors

    def _reached(self, start: int, stop: int) -> Array:
        """Some rows of the closure."""
        width = -(-len(self) // 8)
        packed = b"".join([row.to_bytes(width, "little") for row in self._ancestors[start:stop]])
        rows = np.frombuffer(packed, np.uint8).reshape(-1, width)
        reached = np.unpackbits(rows, 1, len(self), "little").view(bool)
        np.fill_diagonal(reached[:, start:], False)
        return reached

    def _dense(self, entries: Array) -> Array:
        self._require_dense()
        matrix = np.zeros((len(self), len(self)), entries.dtype)
        matrix[self.targets, self.sources] = entries
        return matrix

    def _require_dense(self) -> None:
        if len(self) > DENSE_NEURONS:
            raise RulenetError(
                f"a full matrix is limited to {DENSE_NEURONS:,} neurons, not {len(self):,}",
                "list the synapses instead, with --edges or `links()`",
            )
