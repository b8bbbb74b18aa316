"""What goes into a rule base and what comes out of it."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

OTHERS = "..."
BLANK = "?"
YES, NO, TRUE = "yes", "no", "true"


def format_number(number: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(number) + 0.0).removesuffix(".0")


def too_long(number: str) -> bool:
    """It is a whole number with digits that a float would lose."""
    whole = len(number) > 15 and number.lstrip("+-").isdecimal()
    return whole and Decimal(number) != Decimal(repr(float(number)))


class Range(NamedTuple):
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


EVERY_NUMBER = Range(-math.inf, math.inf, False, False)


def cut_at(spans: Iterable[Range]) -> list[Range]:
    """All numbers as the fewest ranges, from the lowest up, of which each span is a run."""
    # A cut is a range that runs from it to infinity. Equal ones may be spelled differently.
    cuts = {
        Range(end, math.inf, closed, False)
        for span in spans
        for end, closed in ((span.low, span.low_closed), (span.high, not span.high_closed))
    }
    ordered = sorted(cuts, key=lambda cut: (cut.first, cut.low))
    starts = [EVERY_NUMBER, *{c.first: c for c in ordered if math.isfinite(c.first)}.values()]
    ranges = [a._replace(high=b.low, high_closed=not b.low_closed) for a, b in pairwise(starts)]
    return [*ranges, starts[-1]]


class Kind(StrEnum):
    FLAG = "flag"
    GROUP = "group"
    NUMBER = "number"


@dataclass(frozen=True)
class Field:
    """What a column of a table, or a key of a case, holds."""

    name: str
    kind: Kind


@dataclass(frozen=True)
class Input:
    """A logical variable: the field of its name, as one of a few states.

    It is yes or no, a group of values or a number. Each of its events has a receptor.
    """

    name: str
    kind: Kind = Kind.FLAG
    values: tuple[str, ...] = (YES,)
    ranges: tuple[Range, ...] = ()  # one for each value of a number
    open: bool = False  # admits values beyond those listed
    blank_is_value: bool = False  # some rule tests `name = ?`
    smooth: bool = False
    inferred: bool = False
    read: bool = True  # evidence for it is needed
    quoted: tuple[str, ...] = ()  # the values that are text, and so match no other spelling
    chances: tuple[float, ...] = ()  # of each event where the evidence is silent, if declared
    error: float = 0.0  # the standard deviation of a reading

    def __post_init__(self) -> None:
        is_number, count, ranges = self.kind is Kind.NUMBER, len(self.values), self.ranges
        if (
            not ((self.values or self.open) and all(self.values))
            or len(ranges) != count * is_number
            or not all(span.first <= span.last for span in ranges)
            or any(ranges[a].last >= ranges[b].first for a, b in pairwise(self.ascending))
            or ((self.smooth or self.error) and not is_number)
            or (self.open and self.kind is not Kind.GROUP)
            or (self.kind is Kind.FLAG and count != 1 + self.blank_is_value)
            or len(self.chances) not in (0, len(self.events))
            or not all(0 <= chance <= 1 for chance in self.chances)
            or not 0 <= self.error < math.inf
        ):
            raise ValueError(f"the input `{self.name}` is inconsistent")

    @classmethod
    def number(cls, name: str, spans: Iterable[Range]) -> "Input":
        """A number that is cut at the ends of the spans."""
        ranges = tuple(cut_at(spans))
        return cls(name, Kind.NUMBER, tuple(map(str, ranges)), ranges)

    @cached_property
    def events(self) -> tuple[str, ...]:
        return self.values + (OTHERS,) * self.open + (BLANK,) * self.blank_is_value

    @cached_property
    def texts(self) -> frozenset[str]:
        return frozenset(self.quoted)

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

    @cached_property
    def midpoints(self) -> dict[int, float]:
        """Of each range, by position. An unbounded one borrows its neighbour's width."""
        spans = [self.ranges[position] for position in self.ascending]
        middles = [span.low / 2 + span.high / 2 for span in spans]
        if len(spans) == 1:
            return {0: middles[0] if math.isfinite(middles[0]) else spans[0].first}
        if spans[0].low == -math.inf:
            middles[0] = spans[0].high - (spans[1].high - spans[1].low) / 2
        if spans[-1].high == math.inf:
            middles[-1] = spans[-1].low + (spans[-2].high - spans[-2].low) / 2
        return dict(zip(self.ascending, middles, strict=True))


class Policy(StrEnum):
    """How the rules that fire make an output's answer."""

    ANY = "any"  # they must agree
    UNIQUE = "unique"  # and `check` asks that no two fire together
    RANKED = "ranked"  # a value holds only where no earlier one does
    YES_NO = "yes/no"  # the one value `true` holds or not


@dataclass(frozen=True)
class Output:
    """Values of which one is decided."""

    name: str
    values: tuple[str, ...] = (TRUE,)
    policy: Policy = Policy.ANY
    payoffs: tuple[float, ...] = ()  # one for each value, or none
    levels: tuple[float, ...] = ()  # the chance from which each of the first values wins

    def __post_init__(self) -> None:
        count = len(self.values)
        if (
            not (self.values and all(self.values))
            or len(self.payoffs) not in (0, count)
            or not all(map(math.isfinite, self.payoffs))
            or len(self.levels) > count
            or not all(0 < level <= 1 for level in self.levels)
            or (self.yes_no and count != 1)
        ):
            raise ValueError(f"the output `{self.name}` is inconsistent")

    @property
    def yes_no(self) -> bool:
        return self.policy is Policy.YES_NO

    @property
    def ranked(self) -> bool:
        return self.policy is Policy.RANKED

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
    has_chances: bool


@dataclass(frozen=True)
class Schema:
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]

    @cached_property
    def fields(self) -> dict[str, Field]:
        return {input.name: Field(input.name, input.kind) for input in self.inputs}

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
    def spread(self) -> tuple[float, ...]:
        """What each receptor holds where its input is blank."""
        shares = (x.chances or [1 / x.states] * len(x.events) for x in self.inputs)
        return tuple(share for events in shares for share in events)

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        shapes = (
            (len(x.events), x.exclusive, x.blank_is_value, x.read, bool(x.chances))
            for x in self.inputs
        )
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
