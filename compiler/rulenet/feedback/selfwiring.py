"""Neurons in a plane that grow their own synapses, and learn from pleasure and pain."""

import math
import random
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from rulenet.errors import RulenetError, suggestion

Point = tuple[float, float]

_EXPLORING = 0.3  # the chance, each tick, that a neuron with nothing to go by fires
_GROWTH = 0.7  # of a synapse, each time that two neurons in one spot fire together
_PRAISE = 0.05
_BLAME = 0.4
_WEAR = 0.02


class Role(StrEnum):
    SENSOR = "sensor"
    PLEASURE = "pleasure"
    PAIN = "pain"
    ORDINARY = "ordinary"
    EFFECTOR = "effector"


_FIXED_SIGNS = {Role.PLEASURE: 1.0, Role.PAIN: -1.0}


@dataclass(eq=False)
class Link:
    """A neuron within another's radius. It becomes a synapse once its growth reaches 1."""

    source: "Neuron"
    closeness: float
    growth: float = 0.0
    weight: float = 0.0  # from −1 to 1. Only the sign is felt; the size is how settled it is

    def __post_init__(self) -> None:
        self.plastic = self.source.role not in _FIXED_SIGNS

    def drift(self, step: float) -> None:
        self.weight = max(-1.0, min(1.0, self.weight + step)) or step

    def grow(self) -> None:
        self.growth += _GROWTH * self.closeness
        if self.growth >= 1:
            self.weight = _FIXED_SIGNS.get(self.source.role, _PRAISE)

    def wear(self) -> None:
        self.weight += _WEAR
        if self.weight >= 0:
            self.weight = self.growth = 0.0


@dataclass(eq=False)
class Neuron:
    name: str
    role: Role
    at: Point
    radius: float = 0.0
    links: list[Link] = field(default_factory=list, repr=False)
    rivals: list["Neuron"] = field(default_factory=list, repr=False)
    firing: bool = False
    causes: list[Link] = field(default_factory=list, repr=False)  # active on the tick before

    def notice(self, other: "Neuron") -> None:
        distance = math.dist(self.at, other.at)
        if distance < self.radius and other.role is not Role.EFFECTOR:
            self.links.append(Link(other, 1 - distance / self.radius))

    def urge(self, active: list[Link], chance: random.Random) -> float:
        """Above 0 if it would fire. The fraction settles a tie between rivals."""
        learnt = [link.weight for link in active if link.plastic]
        if learnt and not any(learnt) and chance.random() < _EXPLORING:
            return len(active) + 1 + chance.random()
        votes = sum((link.weight > 0) - (link.weight < 0) for link in active)
        return votes + chance.random() if votes > 0 else 0

    def learn(self, active: list[Link], fires: bool, idle: bool) -> None:
        hurt = any(link.source.role is Role.PAIN for link in active)
        if hurt and self.firing and not fires:
            for link in self.causes:
                if link.plastic and link.weight:
                    link.drift(-_BLAME)
        for link in active:
            if not link.weight:
                # A feeling comes a tick after the act that it is about.
                if fires if link.plastic else self.firing:
                    link.grow()
            elif link.plastic and fires:
                link.drift(_PRAISE)
            elif link.plastic and link.weight < 0 and idle:
                link.wear()  # or else a lesson that has become wrong would paralyse it for good
        self.causes = active


class SelfWiring:
    """Place neurons, then call `step` once a frame. The same seed gives the same life."""

    def __init__(self, seed: int | None = None) -> None:
        self.neurons: dict[str, Neuron] = {}
        self._sensors: dict[str, Neuron] = {}
        self._listeners: list[Neuron] = []
        self._chance = random.Random(seed)

    def sensor(self, name: str, at: Point) -> None:
        self._sensors[name] = self._place(name, Role.SENSOR, at)

    def pleasure(self, name: str, at: Point) -> None:
        """A sensor whose synapses always excite."""
        self._sensors[name] = self._place(name, Role.PLEASURE, at)

    def pain(self, name: str, at: Point) -> None:
        """A sensor whose synapses always inhibit."""
        self._sensors[name] = self._place(name, Role.PAIN, at)

    def neuron(self, name: str, at: Point, radius: float) -> None:
        """An ordinary neuron, which can grow synapses from those within `radius`."""
        self._listeners.append(self._place(name, Role.ORDINARY, at, radius))

    def effector(self, name: str, at: Point, radius: float, opposes: Iterable[str] = ()) -> None:
        """An output. It never fires together with the effectors that it `opposes`."""
        effectors = {n.name: n for n in self._listeners if n.role is Role.EFFECTOR}
        rivals = _named(opposes, effectors, "effector")
        effector = self._place(name, Role.EFFECTOR, at, radius)
        self._listeners.append(effector)
        for rival in rivals:
            effector.rivals.append(rival)
            rival.rivals.append(effector)

    def step(self, active: Iterable[str] = ()) -> list[str]:
        """One tick: from the names of the sensors that are on, to the effectors that fire."""
        sensed = set(_named(active, self._sensors, "sensor"))
        for sensor in self._sensors.values():
            sensor.firing = sensor in sensed
        heard = {n: [link for link in n.links if link.source.firing] for n in self._listeners}
        urges = {neuron: neuron.urge(links, self._chance) for neuron, links in heard.items()}
        for neuron, links in heard.items():
            urge, rival = urges[neuron], max(map(urges.__getitem__, neuron.rivals), default=0)
            neuron.learn(links, fires=urge > rival, idle=not (urge or rival))
            neuron.firing = urge > rival
        return [n.name for n in self._listeners if n.firing and n.role is Role.EFFECTOR]

    @property
    def synapses(self) -> dict[tuple[str, str], float]:
        """The weight of each (source, target) that has grown so far."""
        return {
            (link.source.name, neuron.name): link.weight
            for neuron in self._listeners
            for link in neuron.links
            if link.weight
        }

    def _place(self, name: str, role: Role, at: Point, radius: float = 0.0) -> Neuron:
        if name in self.neurons:
            raise RulenetError(f"there is already a neuron `{name}`")
        try:
            x, y = map(float, at)
            placed = math.isfinite(x + y) and radius >= 0
        except (TypeError, ValueError):
            placed = False
        if not placed:
            raise RulenetError(f"`{name}` needs a position (x, y), and no radius below 0")
        neuron = Neuron(name, role, (x, y), radius)
        for other in self.neurons.values():
            neuron.notice(other)
            other.notice(neuron)
        self.neurons[name] = neuron
        return neuron


def _named(names: Iterable[str], among: dict[str, Neuron], what: str) -> list[Neuron]:
    if isinstance(names, dict):
        names = [name for name, on in names.items() if on]
    try:
        return [among[name] for name in ([names] if isinstance(names, str) else names)]
    except KeyError as error:
        name = str(error.args[0])
        raise RulenetError(f"there is no {what} `{name}`", suggestion(name, among)) from None
