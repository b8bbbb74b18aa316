"""The targets and their options."""

from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from rulenet.errors import RulenetError, suggestion

# The options that each target takes.
TARGETS: dict[str, tuple[str, ...]] = {
    "gates": ("floor", "delta", "fan_in"),
    "single-layer": ("weight", "threshold"),
    "uniform": ("weight", "threshold", "fan_in"),
    "threshold": (),
    "fuzzy": (),
    "probability": (),
}

_LIMITS = {
    "floor": (0, 1),
    "delta": (0, 1),
    "fan_in": (2, 4096),
    "weight": (1e-6, 1e6),
    "threshold": (0, 1e6),
}


@dataclass(frozen=True)
class Target:
    name: str = "gates"
    floor: float = 0.5  # that each input of a conjunctor must reach
    delta: float = 1.0  # their mean must also reach 1 − delta
    fan_in: int = 2
    weight: float = 0.8
    threshold: float = 0.2

    @classmethod
    def of(cls, name: str | None = None, **options: Any) -> "Target":
        """A checked target. What is None keeps its default."""
        name = cls.name if name is None else name
        if name not in TARGETS:
            help = suggestion(str(name), TARGETS, f"choose one of {', '.join(TARGETS)}")
            raise RulenetError(f"unknown target `{name}`", help)
        given = {option: value for option, value in options.items() if value is not None}
        for option, value in given.items():
            if option not in TARGETS[name]:
                takers = " and ".join(target for target in TARGETS if option in TARGETS[target])
                help = f"it is for {takers}" if takers else suggestion(option, _LIMITS)
                raise RulenetError(f"the target `{name}` has no option `{option}`", help)
            low, high = _LIMITS[option]
            if not isinstance(value, Real) or not low <= float(value) <= high:
                raise RulenetError(f"`{option}` must lie from {low:g} to {high:g}, not {value!r}")
            given[option] = int(float(value)) if option == "fan_in" else float(value)
        return cls(name, **given)

    @property
    def options(self) -> dict[str, float]:
        own = TARGETS[self.name]
        return {
            field.name: getattr(self, field.name) for field in fields(self) if field.name in own
        }

    @property
    def crisp(self) -> bool:
        """Every score on a certain row is exactly 0 or 1."""
        if self.name == "gates":
            return self.floor > 0 or self.delta < 1 / self.fan_in - 1e-5
        return self.name not in ("single-layer", "uniform")

    @property
    def undecided_pays(self) -> bool:
        """The "no decision" score takes part in the expected payoff."""
        return self.name in ("gates", "fuzzy", "probability")
