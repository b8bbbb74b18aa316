"""An associative memory: it feeds a probe back through one layer until it settles."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rulenet.engine import Engine
from rulenet.errors import RulenetError
from rulenet.network import Array, NetworkBuilder, Transfer

MAX_NEURONS = 2_000
MAX_PATTERNS = 5_000
MAX_STEPS = 1_000

RULES = {"projection": Transfer.BIPOLAR, "hebbian": Transfer.STEP}
STATUSES = ("stored", "spurious", "cycle", "incomplete")

# With its whole diagonal a projection holds on to wrong bits, and with none it oscillates.
_DIAGONAL_KEPT = 0.2
_CELLS_PER_SLICE = 2**18  # to stay in the cache


@dataclass(frozen=True)
class Recall:
    """What became of each probe."""

    states: Array  # (probes, neurons): 0 or 1, or NaN for a blank that stays open
    distance: Array  # how many of the given inputs changed
    status: Array  # one of STATUSES
    pattern: Array  # the index of the stored pattern reached, or −1


class Hopfield:
    """Remembers rows of 0 and 1, by the "projection" or the "hebbian" rule.

    `widths` says how many neighbouring neurons each input has. By default each has one, for yes
    or no. Of the neurons of a wider input exactly one fires: the most excited.
    """

    def __init__(
        self, patterns: ArrayLike, rule: str = "projection", widths: Sequence[int] | None = None
    ) -> None:
        if rule not in RULES:
            raise RulenetError(f"unknown rule `{rule}`", f"choose {' or '.join(RULES)}")
        self.rule, self.patterns = rule, _matrix(patterns, "patterns")
        self._columns = list(getattr(patterns, "columns", ()))
        count, size = self.patterns.shape
        check_size(count, size)
        self._widths = np.array([1] * size if widths is None else widths, int)
        if self._widths.sum() != size or self._widths.min() < 1:
            raise RulenetError(f"the widths must be positive and add up to {size}")
        self._starts = [0, *accumulate(self._widths[:-1].tolist())]
        spans = zip(self._starts, self._widths.tolist(), strict=True)
        self._groups = [slice(start, start + width) for start, width in spans if width > 1]
        self._grouped = np.repeat(self._widths > 1, self._widths)
        if (self._firmed(self.patterns) != self.patterns).any():
            raise RulenetError("patterns hold only 0 and 1, and one 1 for each wider input")

        self._bipolar = 2 * self.patterns - 1
        self.weights = _weights(self._bipolar.astype(np.float64), rule)
        builder = NetworkBuilder([f"x{i}" for i in range(size)])
        transfers = [Transfer.LINEAR if grouped else RULES[rule] for grouped in self._grouped]
        layer = [
            builder.add(f"y{i}", range(size), self.weights[i].tolist(), transfer=transfer)
            for i, transfer in enumerate(transfers)
        ]
        self._engine = Engine(builder.build(layer))

    def recall(self, probes: ArrayLike) -> Recall:
        """From (probes, neurons) confidences, where NaN, or a wide input all at 0, is a blank."""
        frame: Any = probes
        if self._columns and set(getattr(frame, "columns", ())) == set(self._columns):
            probes = frame[self._columns]
        given = _matrix(probes, "probes")
        if given.shape[1] != len(self.weights):
            raise RulenetError(f"a probe needs {len(self.weights)} numbers, not {given.shape[1]}")
        parts = np.array_split(given, 1 + given.size // _CELLS_PER_SLICE)
        fields = zip(*map(self._recall, parts), strict=True)
        states, distance, status, pattern = map(np.concatenate, fields)
        return Recall(states, distance, np.array(STATUSES)[status], pattern)

    def unstable(self) -> list[int]:
        """The patterns that do not recall themselves."""
        changed = (self._step(self.patterns) != self.patterns).any(axis=1)
        return list(map(int, np.flatnonzero(changed)))

    def interfering(self) -> list[tuple[int, int]]:
        """The pairs of patterns that agree on more than three quarters of the inputs.

        The Hebbian rule cannot tell a pattern from its inverse, so there opposites count too.
        """
        flags, groups = self._bipolar[:, ~self._grouped], self.patterns[:, self._grouped]
        opposed = (flags.shape[1] - flags @ flags.T) / 2
        alike = flags.shape[1] - opposed + groups @ groups.T
        overlap = np.maximum(alike, opposed) if self.rule == "hebbian" else alike
        pairs = np.argwhere(np.triu(overlap > 0.75 * len(self._widths), 1))
        return [(first, second) for first, second in pairs.tolist()]

    def _recall(self, given: Array) -> tuple[Array, Array, Array, Array]:
        start = self._completed(given)
        undecided = self._by_input(np.isnan(start))
        states, cycling = self._settled(np.nan_to_num(start, nan=0.5))

        overlaps = (2 * states - 1) @ self._bipolar.T
        stored = overlaps.max(axis=1) == len(self.weights)
        status = np.select([undecided.any(axis=1), cycling, ~stored], [3, 2, 1])
        moved = self._by_input(np.abs(states - given) > 0.5)
        states[np.repeat(undecided, self._widths, axis=1)] = np.nan
        pattern = np.where(status == 0, overlaps.argmax(axis=1), -1)
        return states, moved.sum(axis=1), status, pattern

    def _completed(self, given: Array) -> Array:
        """A blank starts as in the nearest patterns. It stays NaN where they disagree."""
        blank = np.isnan(given)
        for group in self._groups:
            blank[:, group] |= ~given[:, group].any(axis=1, keepdims=True)
        rows = blank.any(axis=1)
        known = np.where(self._grouped, given[rows], given[rows] - 0.5)
        matches = np.nan_to_num(known) @ np.where(self._grouped, self.patterns, self._bipolar).T
        nearest = (matches >= matches.max(axis=1, keepdims=True) - 1e-3).astype(np.float32)
        shares = nearest @ self.patterns / nearest.sum(axis=1, keepdims=True)
        start = given.copy()
        start[rows] = np.where(blank[rows], np.where(shares % 1, np.nan, shares), given[rows])
        return start

    def _settled(self, start: Array) -> tuple[Array, Array]:
        """The last states, and which of them still change. Symmetric weights cycle in twos."""
        states, cycling = np.empty_like(start), np.ones(len(start), bool)
        rows, earlier, current = np.arange(len(start)), start, start
        for _ in range(MAX_STEPS):
            states[rows] = following = self._step(current)
            cycling[rows] = changed = (following != current).any(axis=1)
            moving = changed & (following != earlier).any(axis=1)
            if not moving.any():
                break
            rows, earlier, current = rows[moving], current[moving], following[moving]
        return states, cycling

    def _step(self, states: Array) -> Array:
        bipolar = RULES[self.rule] is Transfer.BIPOLAR
        return self._firmed(self._engine.run(2 * states - 1 if bipolar else states))

    def _firmed(self, levels: Array) -> Array:
        """1 for each lone neuron above 0 and for the highest of each group, else 0."""
        states = (levels > 0).astype(np.float32)
        for group in self._groups:
            winners = levels[:, group].argmax(axis=1, keepdims=True)
            states[:, group] = winners == np.arange(group.stop - group.start)
        return states

    def _by_input(self, mask: Array) -> Array:
        return np.logical_or.reduceat(mask, self._starts, axis=1) if self._groups else mask


def check_size(patterns: int, neurons: int) -> None:
    if not (0 < patterns <= MAX_PATTERNS and 0 < neurons <= MAX_NEURONS):
        raise RulenetError(
            f"cannot remember {patterns:,} patterns of {neurons:,} neurons",
            f"a memory takes 1 to {MAX_PATTERNS:,} patterns of 1 to {MAX_NEURONS:,} neurons",
        )


def _weights(bipolar: Array, rule: str) -> Array:
    hebbian = rule == "hebbian"
    weights: Array = (bipolar.T if hebbian else np.linalg.pinv(bipolar, rtol=1e-10)) @ bipolar
    weights[np.diag_indices_from(weights)] *= 0 if hebbian else _DIAGONAL_KEPT
    return weights


def _matrix(rows: ArrayLike, what: str) -> Array:
    try:
        matrix = np.array(rows, np.float32, ndmin=2)
    except (TypeError, ValueError) as error:
        raise RulenetError(f"{what} must be rows of numbers: {error}") from None
    if matrix.ndim != 2 or ((matrix < 0) | (matrix > 1)).any():
        raise RulenetError(f"{what} must be rows of numbers from 0 to 1")
    return matrix
