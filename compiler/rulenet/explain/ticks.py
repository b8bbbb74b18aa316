"""Time, as a transformation of the network: a signal crosses one synapse a tick."""

from collections import deque
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulenet.engine import Engine
from rulenet.errors import RulenetError
from rulenet.evidence.batch import Evidence
from rulenet.evidence.case import Given
from rulenet.explain.view import Names, NetworkView
from rulenet.network import PER_NEURON, Array, Network
from rulenet.runtime.evaluator import Evaluator

NEURON_TICKS = 500_000_000  # neurons × ticks of a wave
DELAYS = 2_000_000  # neurons that a pipeline may add


class Tick(NamedTuple):
    """What changed on one tick. Tick 0 holds the evidence."""

    tick: int
    excited: dict[str, float]  # silent on the tick before
    changed: dict[str, float]  # excited before too, but not as much
    silenced: list[str]


def wave(view: NetworkView, evidence: Evidence, to: Names | None = None) -> list[Tick]:
    """From silence, with the evidence held, until all that leads to `to` has settled."""
    network = view.network
    shown = network.upstream(view.find(to)) if to else network.visible
    depth = int(network.levels[shown].max(initial=0)) + 1
    if depth * len(network) > NEURON_TICKS:
        raise RulenetError(
            f"{depth:,} ticks of {len(network):,} neurons are too many to follow",
            "without ticks, paths and explanations show where the wave ends",
        )
    clock, names = _Clock(network, network.sources), network.names
    clock.state[: network.receptor_count] = evidence.receptors[0]
    before, were, ticks = np.zeros_like(clock.state), np.zeros(len(network), bool), []
    for tick in range(depth + 1):
        now = clock.state.copy()
        are = view.excited(now) & shown
        excited, changed, silenced = (
            {names[neuron]: float(now[neuron]) for neuron in np.flatnonzero(mask).tolist()}
            for mask in (are & ~were, are & were & (now != before), were & ~are)
        )
        ticks.append(Tick(tick, excited, changed, list(silenced)))
        before, were = now, are
        clock.step(evidence.receptors[0])
    while len(ticks) > 1 and not any(ticks[-1][1:]):
        ticks.pop()
    return ticks


class Pipeline:
    """Takes a new frame of evidence on each tick, and scores it `delay` ticks later.

    Shorter chains pass through added neurons, so that frames never mix. One thread at a time.
    `target` says whose scores it gives: `gates`, where the model's own are chances.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        network, target = evaluator.compiled.network, evaluator.target
        self.target = target.wiring if target.chances else target.name
        self._cases, levels = evaluator.cases, network.levels
        self.delay = int(levels[network.decisions].max())
        # How long each synapse, and then each decision, has to wait for the longest chain.
        read = np.concatenate([network.sources, network.decisions])
        due = np.concatenate([levels[network.targets] - 1, [self.delay] * len(network.decisions)])
        waits, lengths = due - levels[read], np.zeros(len(network), np.int64)
        np.maximum.at(lengths, read, waits)
        if lengths.sum() > DELAYS:
            raise RulenetError(f"the pipeline would need more than {DELAYS:,} delay neurons")
        # Each neuron gets one line of delays, which its readers tap.
        lines = len(network) + np.cumsum(lengths) - lengths
        taps = np.where(waits > 0, lines[read] + waits - 1, read)
        delayed = np.arange(lengths.sum()) + len(network) - 1
        delayed[lines[lengths > 0] - len(network)] = np.flatnonzero(lengths)
        sources, self._decisions = np.split(taps, [len(network.sources)])
        self._clock = _Clock(network, np.concatenate([sources, delayed]))
        self._frames: deque[bool] = deque([False] * self.delay)

    def tick(self, case: Given | None = None) -> dict[str, float] | None:
        """The decisions' scores for the frame of `delay` ticks ago, or None if there was none."""
        self._clock.step(0 if case is None else self._cases.read(case).evidence.receptors[0])
        self._frames.append(case is not None)
        if not self._frames.popleft():
            return None
        scores = self._clock.state[self._decisions].tolist()
        return dict(zip(self._cases.schema.decisions, scores, strict=True))


class _Clock:
    """Runs a network of one layer, from every neuron's state to its state a tick later.

    `sources` replaces the network's own. Each entry beyond those makes a neuron that delays it.
    """

    def __init__(self, network: Network, sources: Array) -> None:
        first, delays = network.receptor_count, len(sources) - len(network.sources)
        size = len(network) + delays
        counts = np.pad(np.diff(network.offsets)[first:], (0, delays), constant_values=1)
        kinds: dict[str, Any] = {
            name: np.pad(getattr(network, name)[first:], (size, delays)) for name in PER_NEURON
        }
        total = size + len(counts)
        layer = replace(
            network,
            receptor_count=size,
            offsets=np.pad(np.cumsum(counts), (size + 1, 0)),
            sources=sources,
            weights=np.pad(network.weights, (0, delays), constant_values=1),
            decisions=np.arange(size, total),
            undecided=np.array([], np.int64),
            names=[str(neuron) for neuron in range(total)],
            lines=[()] * total,
            **kinds,
        )
        self._engine, self._first = Engine(layer), first
        self.state: Array = np.zeros(size, self._engine.dtype)

    def step(self, receptors: Array | float) -> None:
        self.state[self._first :] = self._engine.run(self.state[None], threads=1)[0]
        self.state[: self._first] = receptors
