"""What goes into a rule base and what comes out of it."""

import math
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

OTHERS = "..."
BLANK = "?"
YES, NO, TRUE = "yes", "no", "true"


def format_number(number: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(number) + 0.0).removesuffix(".0")


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    low_closed: bool
    high_closed: bool

    @property
    def first(self) -> float:
        """The least float in the range."""
        included = self.low_closed or math.isinf(self.low)
        return self.low if included else math.nextafter(self.low, math.inf)

    @property
    def last(self) -> float:
        """The greatest float in the range."""
        included = self.high_closed or math.isinf(self.high)
        return self.high if included else math.nextafter(self.high, -math.inf)

    def __str__(self) -> str:
        opening, closing = "(["[self.low_closed], ")]"[self.high_closed]
        return f"{opening}{format_number(self.low)}, {format_number(self.high)}{closing}"


class Kind(StrEnum):
    FLAG = "flag"
    GROUP = "group"
    NUMBER = "number"


@dataclass(frozen=True)
class Input:
    """A yes/no input, a group of values or a number. Each of its events has a receptor."""

    name: str
    kind: Kind = Kind.FLAG
    values: tuple[str, ...] = (YES,)
    ranges: tuple[Range, ...] = ()  # one for each value of a number
    open: bool = False  # admits values beyond those listed
    blank_is_value: bool = False  # some rule tests `name = ?`
    smooth: bool = False
    inferred: bool = False
    read: bool = True  # evidence for it is needed

    @cached_property
    def events(self) -> tuple[str, ...]:
        return self.values + (OTHERS,) * self.open + (BLANK,) * self.blank_is_value

    @property
    def others(self) -> int | None:
        """The position of the event that stands for every value not listed."""
        return len(self.values) if self.open else None

    @property
    def exclusive(self) -> bool:
        """Exactly one event holds on a certain row. Otherwise the one event may hold or not."""
        return self.kind is not Kind.FLAG or self.blank_is_value

    @property
    def states(self) -> int:
        """How many certain states it has. State i sets event i; a plain flag's state 1 is no."""
        return len(self.events) if self.exclusive else 2

    @property
    def state_names(self) -> tuple[str, ...]:
        return self.events if self.exclusive else (YES, NO)

    @cached_property
    def is_cut(self) -> bool:
        """It is a number whose ranges have no names of their own."""
        return bool(self.ranges) and self.values == tuple(map(str, self.ranges))

    @cached_property
    def receptors(self) -> tuple[str, ...]:
        names = tuple(f"{self.name}={event}" for event in self.events)
        return (self.name, *names[1:]) if self.kind is Kind.FLAG else names

    @cached_property
    def ascending(self) -> tuple[int, ...]:
        """The positions of a number's ranges, from the lowest range to the highest."""
        return tuple(sorted(range(len(self.ranges)), key=lambda i: self.ranges[i].first))


@dataclass(frozen=True)
class Output:
    """Values of which one is decided. A yes/no output has the one value `true`."""

    name: str
    values: tuple[str, ...] = (TRUE,)
    yes_no: bool = False
    ranked: bool = False  # a value holds only where no earlier one does
    payoffs: tuple[float, ...] = ()  # one for each value, or none

    @cached_property
    def decisions(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={value}" for value in self.values)


class Run(NamedTuple):
    """Neighbouring inputs of one shape, whose receptors can be handled as one block."""

    inputs: slice
    receptors: slice
    width: int
    exclusive: bool
    blank_is_value: bool
    read: bool


@dataclass(frozen=True)
class Schema:
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]

    @cached_property
    def receptors(self) -> tuple[str, ...]:
        return tuple(name for input in self.inputs for name in input.receptors)

    @cached_property
    def decisions(self) -> tuple[str, ...]:
        return tuple(name for output in self.outputs for name in output.decisions)

    @cached_property
    def input_slices(self) -> tuple[slice, ...]:
        """Where each input's events stand among the receptors."""
        return _slices([len(input.events) for input in self.inputs])

    @cached_property
    def output_slices(self) -> tuple[slice, ...]:
        """Where each output's values stand among the decisions."""
        return _slices([len(output.values) for output in self.outputs])

    @cached_property
    def receptor_inputs(self) -> tuple[int, ...]:
        """The position of the input that each receptor belongs to."""
        return tuple(i for i, input in enumerate(self.inputs) for _ in input.events)

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        shapes = ((len(x.events), x.exclusive, x.blank_is_value, x.read) for x in self.inputs)
        counted = [(shape, len(list(alike))) for shape, alike in groupby(shapes)]
        inputs = _slices([count for _, count in counted])
        receptors = _slices([count * shape[0] for shape, count in counted])
        return tuple(Run(inputs[i], receptors[i], *shape) for i, (shape, _) in enumerate(counted))

    @property
    def has_payoffs(self) -> bool:
        return any(output.payoffs for output in self.outputs)

    def clash(self) -> str | None:
        """Why it cannot name a table's columns. Quoted names can collide, as "a=b" with a: b."""
        suffixes = ("", ".score", ".status", ".why")
        columns = [output.name + suffix for output in self.outputs for suffix in suffixes]
        columns += [*self.decisions, *["payoff"] * self.has_payoffs]
        for names in (self.receptors, columns):
            for name, uses in Counter(names).most_common(1):
                if uses > 1:
                    return f"two columns would be named `{name}`; rename one of them"
        return None if self.outputs else "it has no output; declare one with `output NAME`"

    @cached_property
    def short_names(self) -> dict[str, str]:
        """Each receptor and decision as a person would say it: `truck` if that is unambiguous."""
        bare: dict[str, str] = {}
        for input in self.inputs:
            if input.kind is not Kind.FLAG:
                bare |= dict(zip(input.receptors, input.values, strict=False))
        for output in self.outputs:
            if not output.yes_no:
                bare |= dict(zip(output.decisions, output.values, strict=True))
        uses = Counter(bare.values())
        uses.update([input.name for input in self.inputs] + [out.name for out in self.outputs])
        short = {name: name for name in self.receptors + self.decisions}
        short |= {name: v for name, v in bare.items() if uses[v] == 1 and v[0].isidentifier()}
        return short | {out.decisions[0]: out.name for out in self.outputs if out.yes_no}


def _slices(lengths: list[int]) -> tuple[slice, ...]:
    ends = accumulate(lengths)
    return tuple(slice(end - length, end) for length, end in zip(lengths, ends, strict=True))
