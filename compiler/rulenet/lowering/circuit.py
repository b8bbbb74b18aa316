"""Product and sum neurons over the chances of the inputs' states.

Nothing is subtracted but a yes/no receptor from 1, so tiny chances keep their relative precision.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from rulenet.network import Combine, Network, NetworkBuilder, Transfer
from rulenet.rulebase import RuleBase

NEVER, ALWAYS = -1, -2  # constants, which need no neuron

_FLOAT32_ROUNDINGS = 1_000  # up to here, float32 is right to a relative 1e-4 at the worst
_BLOCK = 16
_NAME_LENGTH = 60
_SPELLED_NEURONS = 100_000  # later ones are only numbered


class Circuit:
    def __init__(self, rulebase: RuleBase) -> None:
        self._schema = schema = rulebase.schema
        self._labels = rulebase.labels[: len(schema.receptors)]  # as they read in others' names
        self._builder = NetworkBuilder(self._labels)
        self._roundings = [1] * len(self._labels)  # bounds each neuron's relative error
        self._complements = False
        self._named = set(range(len(self._labels)))
        self._scored: set[int] = set()
        self._products: dict[tuple[int, int], int] = {}
        self._chances: dict[tuple[int, int], int] = {}
        self._scales: dict[int, int] = {}
        self._states = [Sums(self, partial(self._state, i)) for i in range(len(schema.inputs))]

    def product(self, first: int, second: int) -> int:
        if first < 0 or second < 0:
            return NEVER if NEVER in (first, second) else max(first, second)
        if (neuron := self._products.get(pair := (first, second))) is None:
            roundings = self._roundings[first] + self._roundings[second] + 1
            self._products[pair] = neuron = self._add("&", pair, roundings, Combine.PRODUCT)
        return neuron

    def sum(self, terms: Iterable[int]) -> int:
        """The chance of any of some events that exclude each other."""
        sources = [term for term in terms if term != NEVER]
        if len(sources) < 2 or ALWAYS in sources:
            return min(sources, default=NEVER)
        roundings = max(map(self._roundings.__getitem__, sources)) + len(sources) - 1
        return self._add("|", sources, roundings, Combine.SUM)

    def states(self, input: int, mask: int) -> int:
        """The chance that an input has one of the states in a bit mask."""
        if (neuron := self._chances.get((input, mask))) is None:
            neuron = self._chances[input, mask] = self._states[input].of(mask)
        return neuron

    def describe(self, neuron: int, name: str, lines: Sequence[int]) -> None:
        """Name a neuron, unless it has a name."""
        if neuron >= 0 and neuron not in self._named:
            self._named.add(neuron)
            self._builder.names[neuron] = self._labels[neuron] = name
            self._builder.lines[neuron] = lines

    def scored(self, neuron: int, name: str, lines: Sequence[int]) -> int:
        """A neuron for a decision alone: the given one if it is free, or else a copy."""
        if neuron < 0:
            neuron = self._new(name, 0, bias=float(neuron == ALWAYS))
        elif neuron < len(self._schema.receptors) or neuron in self._scored:
            neuron = self._new(name, self._roundings[neuron], [neuron])
        self._scored.add(neuron)
        self._named.discard(neuron)
        self.describe(neuron, name, lines)
        return neuron

    def network(self, decisions: Sequence[int], undecided: Sequence[int]) -> Network:
        # 1 − x would magnify the error of rounding x to float32.
        precise = self._complements or max(self._roundings) > _FLOAT32_ROUNDINGS
        network = self._builder.build(decisions, undecided, precise=precise)
        transfers = network.transfers.copy()
        transfers[network.scored] = Transfer.CAPPED  # rounding must not take a chance past 1
        return replace(network, transfers=transfers)

    def _state(self, input: int, state: int) -> int:
        declared, first = self._schema.inputs[input], self._schema.input_slices[input].start
        if not declared.exclusive and state == 0:
            return int(first)
        if (neuron := self._chances.get((input, ~state))) is not None:
            return neuron
        if declared.exclusive:
            event, width = first + state, len(declared.events)
            if input not in self._scales:
                receptors, name = range(first, first + width), f"1/Σ {declared.name}"
                self._scales[input] = self._new(name, 0, receptors, transfer=Transfer.RECIPROCAL)
            sources = event, self._scales[input]
            # The cap keeps the bounds finite for a blank, whose sum may be as low as 0.
            kind = {"combine": Combine.PRODUCT, "transfer": Transfer.CAPPED}
            neuron = self._new(self._labels[event], width + 3, sources, **kind)
            self._builder.names[neuron] = f"P({self._labels[event]})"
        else:
            self._complements = True
            neuron = self._new(f"!{self._labels[first]}", 1, [first], [-1], bias=1)
        self._named.add(neuron)
        self._chances[input, ~state] = neuron
        return neuron

    def _add(self, sign: str, sources: Sequence[int], roundings: int, combine: Combine) -> int:
        number, name = len(self._labels), ""
        if number < _SPELLED_NEURONS and len(sources) < _NAME_LENGTH:
            parts = [self._labels[source] for source in sources]
            name = sign.join(
                [f"({part})" if sign == "&" and _is_sum(part) else part for part in parts]
            )
        if not 0 < len(name) <= _NAME_LENGTH:
            name = f"part {number}"
        self._labels.append(name)
        self._roundings.append(roundings)
        return self._builder.add(name, sources, combine=combine)

    def _new(self, name: str, roundings: int, *arguments: Any, **options: Any) -> int:
        self._labels.append(name)
        self._roundings.append(roundings)
        return self._builder.add(name, *arguments, **options)


def _is_sum(label: str) -> bool:
    return "|" in re.sub(r"\([^()]*\)", "", label) if "|" in label else False


class Sums:
    """Sums of many sets of the same terms. Long runs of neighbours share the sums of blocks."""

    def __init__(self, circuit: Circuit, term: Callable[[int], int]) -> None:
        self._circuit, self._term = circuit, term
        self._blocks: dict[tuple[int, int], int] = {}

    def of(self, mask: int) -> int:
        return self._circuit.sum([self._block(*block) for block in _blocks(mask)])

    def _block(self, start: int, size: int) -> int:
        if size == 1:
            return self._term(start)
        if (start, size) not in self._blocks:
            step = 1 if size == _BLOCK else size // 2
            parts = [self._block(first, step) for first in range(start, start + size, step)]
            self._blocks[start, size] = self._circuit.sum(parts)
        return self._blocks[start, size]


def _blocks(mask: int) -> Iterator[tuple[int, int]]:
    """The set bits, as the start and size of single ones and of aligned blocks."""
    for run in re.finditer("1+", f"{mask:b}"[::-1]):
        start, stop = run.span()
        while start < stop:
            size = min(start & -start or stop, 1 << (stop - start).bit_length() - 1)
            size = size if size >= _BLOCK else 1
            yield start, size
            start += size
