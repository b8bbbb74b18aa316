"""Counts chains without listing them, and lists the first few."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

MOST_COUNTED = 10**300  # exact counts past this would take time quadratic in the depth

# The neurons, in topological order, with those that each may follow in a chain.
Inputs = Mapping[int, Sequence[int]]


class Chains(NamedTuple):
    total: int  # up to MOST_COUNTED
    longest: int  # in neurons
    listed: list[list[str]]


def chains(
    inputs: Inputs,
    starts: Collection[int],
    ends: Sequence[int],
    names: Sequence[str],
    limit: int,
    critical: bool = False,
) -> Chains:
    """The chains from `starts` to `ends`, or the longest alone. A start reaches every neuron."""
    lengths: dict[int, int] = {}
    for neuron, sources in inputs.items():
        lengths[neuron] = 1 + max([lengths[source] for source in sources], default=0)
    longest = max([lengths[end] for end in ends], default=0)
    if critical:
        inputs = {n: [s for s in inputs[n] if lengths[s] == lengths[n] - 1] for n in inputs}
        starts = {start for start in starts if lengths.get(start) == 1}
        ends = [end for end in ends if lengths[end] == longest]
    counts: dict[int, int] = {}
    for neuron, sources in inputs.items():
        counts[neuron] = min((neuron in starts) + sum([counts[s] for s in sources]), MOST_COUNTED)
    listed = [[names[n] for n in chain] for chain in islice(_walk(inputs, starts, ends), limit)]
    return Chains(min(sum(counts[end] for end in ends), MOST_COUNTED), longest, listed)


def _walk(inputs: Inputs, starts: Collection[int], ends: Sequence[int]) -> Iterator[list[int]]:
    """Backwards from the ends, so that no step is wasted."""
    chain: list[int] = []
    pending = [(0, end) for end in reversed(ends)]
    while pending:
        depth, neuron = pending.pop()
        chain[depth:] = [neuron]
        if neuron in starts:
            yield chain[::-1]
        pending += [(depth + 1, source) for source in reversed(inputs[neuron])]
