"""The targets: what each kind of network can do, and its options."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

from rulenet.errors import RulenetError, suggestion
from rulenet.network import TINY

_OPTION_LIMITS = {
    "floor": (0, 1),
    "delta": (0, 1),
    "fan_in": (2, 4096),
    "weight": (1e-6, 1e6),
    "threshold": (0, 1e6),
}


@dataclass(frozen=True)
class Target:
    name: str
    wiring: str  # the module of `lowering` that builds the network
    takes: tuple[str, ...] = ()  # its options
    # What a condition's neuron must reach for it to hold. None if no neuron says whether it does.
    bar: float | None = 0.5
    # Scores are chances: always exact ones, or estimates where those would be slow to work out.
    chances: Literal["exact", "estimable"] | None = None
    undecided_pays: bool = True  # "no decision" takes part in the expected payoff
    training: str | None = None  # the method by which the network has left its rules behind

    floor: float = 0.5  # that each input of a conjunctor must reach
    delta: float = 1.0  # their mean must also reach 1 − delta
    fan_in: int = 2
    weight: float = 0.8
    threshold: float = 0.2

    @classmethod
    def of(cls, name: str | None = None, usual: str | None = None, /, **options: Any) -> "Target":
        """A checked target: `name`, or else the `usual` one of the rules, or else the default."""
        given = {option: value for option, value in options.items() if value is not None}
        if name is None:
            name = usual or DEFAULT
            # The default has no options, so one that only `gates` has asks for `gates`.
            if name == DEFAULT and given and given.keys() <= set(TARGETS["gates"].takes):
                name = "gates"
        if name not in TARGETS:
            help = suggestion(str(name), TARGETS, f"choose one of {', '.join(TARGETS)}")
            raise RulenetError(f"unknown target `{name}`", help)
        for option, value in given.items():
            if option not in TARGETS[name].takes:
                takers = " and ".join(t.name for t in TARGETS.values() if option in t.takes)
                help = f"it is for {takers}" if takers else suggestion(option, _OPTION_LIMITS)
                raise RulenetError(f"the target `{name}` has no option `{option}`", help)
            low, high = _OPTION_LIMITS[option]
            if not isinstance(value, Real) or not low <= float(value) <= high:
                raise RulenetError(f"`{option}` must lie from {low:g} to {high:g}, not {value!r}")
            given[option] = int(float(value)) if option == "fan_in" else float(value)
        if given.get("floor"):
            given["bar"] = given["floor"]
        return replace(TARGETS[name], **given)

    def trained(self, method: str) -> "Target":
        return replace(self, training=method, bar=None, chances=None)

    @property
    def options(self) -> dict[str, float]:
        return {option: getattr(self, option) for option in self.takes}

    @property
    def crisp(self) -> bool:
        """Every score on a certain row is exactly 0 or 1."""
        return self.bar is not None and (self.floor > 0 or self.delta < 1 / self.fan_in - 1e-5)


DEFAULT = "auto"
_LAYERED: dict[str, Any] = {"bar": None, "undecided_pays": False}

TARGETS = {
    target.name: target
    for target in (
        Target("auto", "gates", chances="estimable"),
        Target("gates", "gates", ("floor", "delta", "fan_in")),
        Target("single-layer", "single_layer", ("weight", "threshold"), **_LAYERED),
        Target("uniform", "uniform", ("weight", "threshold", "fan_in"), **_LAYERED),
        Target("threshold", "threshold", bar=1.0, undecided_pays=False),
        Target("fuzzy", "fuzzy"),
        Target("probability", "gates", bar=TINY, chances="exact"),
    )
}
