"""Product and sum neurons over the chances of the inputs' states.

Nothing is subtracted but a yes/no receptor from 1, so tiny chances keep their relative precision.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rulenet.logic.mdd import Forks
from rulenet.network import Array, Combine, Network, NetworkBuilder, Transfer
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
        self._scored = set(self._named)
        self._products: dict[tuple[int, int], int] = {}
        self._scales: dict[int, int] = {}
        self.states = [Sums(self, partial(self._state, i)) for i in range(len(schema.inputs))]

    def product(self, first: int, second: int) -> int:
        """The chance of both of two independent events."""
        if first < 0 or second < 0:
            return NEVER if NEVER in (first, second) else max(first, second)
        if (neuron := self._products.get(pair := (first, second))) is None:
            roundings = self._roundings[first] + self._roundings[second] + 1
            self._products[pair] = neuron = self._joined(pair, roundings, Combine.PRODUCT)
        return neuron

    def sum(self, terms: Iterable[int]) -> int:
        """The chance of any of some events that exclude each other."""
        sources = [term for term in terms if term != NEVER]
        if len(sources) < 2:
            return sources[0] if sources else NEVER
        roundings = max(map(self._roundings.__getitem__, sources)) + len(sources) - 1
        return self._joined(sources, roundings, Combine.SUM)

    def diagram(self, forks: Forks, conditions: Sequence[int], depth: int) -> list[int]:
        """The chances of the roots, given the neurons of the conditions.

        Each node becomes a product for each branch, and then their sum.
        """
        _, owners, asked, children, roots = forks
        conditions = [self.scored(x, "constant", ()) if x < 0 else x for x in conditions]
        terms, leads_on, widths = np.array(conditions)[asked], children >= 0, np.bincount(owners)
        last = np.append(owners[1:] != owners[:-1], True)
        summed = last & (widths[owners] > 1)
        first, made = len(self._labels), np.cumsum(leads_on.astype(np.int64) + summed)
        products, sums = (made - summed - 1)[leads_on], made[summed] - 1
        factors = terms[leads_on]
        terms[leads_on] = first + products
        neurons: Array = np.empty(len(widths), np.int64)
        neurons[owners[last]] = np.where(summed, first + made - 1, terms)[last]

        counts, combines = np.full(made[-1], 2), np.full(made[-1], Combine.PRODUCT)
        counts[sums], combines[sums] = widths[owners[summed]], Combine.SUM
        starts, sources = np.cumsum(counts) - counts, np.empty(counts.sum(), np.int64)
        sources[starts[products]] = neurons[children[leads_on]]
        sources[starts[products] + 1] = factors
        sources[np.repeat(combines == Combine.SUM, counts)] = terms[widths[owners] > 1]

        names = [f"part {neuron}" for neuron in range(first, first + len(counts))]
        roundings = max(map(self._roundings.__getitem__, conditions)) + int(widths.max())
        self._builder.add_many(names, counts, sources, combines)
        self._labels += names
        self._roundings += [depth * roundings] * len(names)
        return [int(neuron) for neuron in neurons[roots]]

    def describe(self, neuron: int, name: str, label: str, lines: Sequence[int]) -> None:
        """Name a neuron in the user's words, unless it has been."""
        if neuron >= 0 and neuron not in self._named:
            self._named.add(neuron)
            self._builder.names[neuron], self._builder.lines[neuron] = name, lines
            self._labels[neuron] = label

    def scored(self, neuron: int, name: str, lines: Sequence[int]) -> int:
        """A neuron for one decision alone: the given one if it is free, or else a copy."""
        if neuron < 0:
            neuron = self._add(name, name, 0, bias=float(neuron == ALWAYS))
        elif neuron in self._scored:
            neuron = self._add(name, name, self._roundings[neuron], sources=[neuron])
        self._scored.add(neuron)
        self._named.add(neuron)
        self._builder.names[neuron], self._builder.lines[neuron] = name, lines
        return neuron

    def network(self, decisions: Sequence[int], undecided: Sequence[int]) -> Network:
        # 1 − x would magnify the error of rounding x to float32.
        precise = self._complements or max(self._roundings) > _FLOAT32_ROUNDINGS
        network = self._builder.build(decisions, undecided, precise=precise)
        transfers = network.transfers.copy()
        transfers[network.scored] = Transfer.CAPPED  # rounding must not take a chance past 1
        return replace(network, transfers=transfers)

    def _state(self, index: int, state: int) -> int:
        input, first = self._schema.inputs[index], self._schema.input_slices[index].start
        if input.exclusive:
            return self._share(index, range(first, first + len(input.events)), state)
        if state == 0:
            return int(first)
        self._complements, name = True, f"!{self._labels[first]}"
        return self._add(name, name, 1, sources=[first], weights=[-1], bias=1)

    def _share(self, input: int, receptors: range, state: int) -> int:
        """A receptor over its group's sum, capped so that the bounds for a blank stay finite."""
        if input not in self._scales:
            name, reciprocal = f"1/Σ {self._schema.inputs[input].name}", Transfer.RECIPROCAL
            self._scales[input] = self._add(name, name, 0, sources=receptors, transfer=reciprocal)
        label = self._labels[receptors[state]]
        neuron = self._add(
            f"P({label})",
            label,
            len(receptors) + 3,
            sources=(receptors[state], self._scales[input]),
            combine=Combine.PRODUCT,
            transfer=Transfer.CAPPED,
        )
        self._named.add(neuron)
        return neuron

    def _joined(self, sources: Sequence[int], roundings: int, combine: Combine) -> int:
        name = label = f"part {len(self._labels)}"
        if len(self._labels) < _SPELLED_NEURONS:
            sign = "|" if combine is Combine.SUM else "&"
            spelled = sign.join([self._labels[source] for source in sources])
            if len(spelled) <= _NAME_LENGTH:
                name, label = spelled, f"({spelled})" if combine is Combine.SUM else spelled
        return self._add(name, label, roundings, sources=sources, combine=combine)

    def _add(self, name: str, label: str, roundings: int, **neuron: Any) -> int:
        self._labels.append(label)
        self._roundings.append(roundings)
        return self._builder.add(name, **neuron)


class Sums:
    """Sums of many sets of the same terms. Long runs of neighbours share the sums of blocks."""

    def __init__(self, circuit: Circuit, term: Callable[[int], int]) -> None:
        self._circuit, self._term = circuit, term
        self._blocks: dict[tuple[int, int], int] = {}

    def of(self, mask: int) -> int:
        return self._circuit.sum([self._block(*block) for block in _runs(mask)])

    def _block(self, start: int, size: int) -> int:
        if (start, size) not in self._blocks:
            if size == 1:
                neuron = self._term(start)
            else:
                step = 1 if size == _BLOCK else size // 2
                firsts = range(start, start + size, step)
                neuron = self._circuit.sum([self._block(first, step) for first in firsts])
            self._blocks[start, size] = neuron
        return self._blocks[start, size]


def _runs(mask: int) -> Iterator[tuple[int, int]]:
    """The set bits, as the start and size of single ones and of aligned blocks."""
    for run in re.finditer("1+", f"{mask:b}"[::-1]):
        start, stop = run.span()
        while start < stop:
            size = min(start & -start or stop, 1 << (stop - start).bit_length() - 1)
            size = size if size >= _BLOCK else 1
            yield start, size
            start += size
