"""What goes into a rule base and what comes out of it."""

import math
from collections import Counter
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from rulenet.expression import FIELD, Expression, Type, date_of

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

    def whole_numbers(self) -> "Range | None":
        """The range from the least to the greatest of them, if it has any."""
        low = float(math.ceil(self.first)) if math.isfinite(self.low) else self.low
        high = float(math.floor(self.last)) if math.isfinite(self.high) else self.high
        return Range(low, high, math.isfinite(low), math.isfinite(high)) if low <= high else None

    def spelled(self, format: Callable[[float], str] = format_number) -> str:
        opening, closing = "(["[self.low_closed], ")]"[self.high_closed]
        return f"{opening}{format(self.low)}, {format(self.high)}{closing}"

    def __str__(self) -> str:
        return self.spelled()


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


def number_in(span: Range, roundest: bool = False) -> float:
    """A finite number, as round as the range allows.

    Mistakes gather at ends, so those go first, unless the `roundest` is asked for.
    """
    middle = span.low / 2 + span.high / 2
    starts = [middle, span.low, span.high] if roundest else [middle]
    rounded = [round(x, digits) for digits in range(-9 * roundest, 18) for x in starts]
    beyond = [span.low // 1 + 1, -(-span.high // 1) - 1, 0.0]
    ends = [span.low, span.high] * (not roundest)
    numbers = [*ends, *rounded, middle, *beyond, span.first, span.last]
    return next(x for x in numbers if math.isfinite(x) and span.first <= x <= span.last)


class Kind(StrEnum):
    FLAG = "flag"
    GROUP = "group"
    NUMBER = "number"


_KINDS = {Type.FLAG: Kind.FLAG, Type.GROUP: Kind.GROUP, Type.TEXT: Kind.GROUP}


@dataclass(frozen=True)
class Field:
    """What a column of a table or a key of a case holds, or else what is computed from those."""

    name: str
    type: Type
    range: Range | None = None  # outside which a value is bad input
    expression: Expression | None = None
    verbatim: bool = False  # text that is taken as it stands, so that only a null is blank

    @property
    def whole(self) -> bool:
        return self.type in (Type.INTEGER, Type.DATE)

    def format(self, number: float) -> str:
        is_date = self.type is Type.DATE and math.isfinite(number)
        return date_of(number).isoformat() if is_date else format_number(number)

    def cut_at(self, spans: Iterable[Range]) -> list[Range]:
        """Its values as the fewest ranges, of which each span is a run."""
        within = self.range or EVERY_NUMBER
        pieces = [x for x in cut_at([*spans, within]) if within.first <= x.first <= within.last]
        return [whole for x in pieces if (whole := x.whole_numbers())] if self.whole else pieces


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
    source: Field | None = None  # its field, if there is more to say of that than its kind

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
            or (self.field.name, _KINDS.get(self.field.type, Kind.NUMBER)) != (self.name, self.kind)
        ):
            raise ValueError(f"the input `{self.name}` is inconsistent")

    @classmethod
    def number(cls, name: str, spans: Iterable[Range], source: Field | None = None) -> "Input":
        """A number that is cut at the ends of the spans."""
        field = source or Field(name, Type.NUMBER)
        ranges = tuple(field.cut_at(spans))
        values = tuple(span.spelled(field.format) for span in ranges)
        return cls(name, Kind.NUMBER, values, ranges, source=source)

    @cached_property
    def field(self) -> Field:
        return self.source or Field(self.name, Type[self.kind.name])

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
        return bool(self.ranges) and self.values == tuple(
            span.spelled(self.field.format) for span in self.ranges
        )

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
    REPORT = "report"  # it has no rules, and is a computed field
    # These gather what each rule adds.
    LIST = "list"
    SUM = "sum"
    COUNT = "count"
    MIN = "min"
    MAX = "max"


GATHERING = (Policy.LIST, Policy.SUM, Policy.COUNT, Policy.MIN, Policy.MAX)


@dataclass(frozen=True)
class Output:
    """Values of which one is decided. If it is computed, each stands for an amount."""

    name: str
    values: tuple[str, ...] = (TRUE,)
    policy: Policy = Policy.ANY
    payoffs: tuple[float, ...] = ()  # one for each value, or none
    levels: tuple[float, ...] = ()  # the chance from which each of the first values wins
    amounts: tuple[Expression, ...] = ()  # a constant or a field for each value, or none

    def __post_init__(self) -> None:
        count = len(self.values)
        if (
            not (self.values and all(self.values))
            or len(self.payoffs) not in (0, count)
            or not all(map(math.isfinite, self.payoffs))
            or len(self.levels) > count
            or not all(0 < level <= 1 for level in self.levels)
            or (self.yes_no and count != 1)
            or len(self.amounts) not in ((0, count) if self.competes else (count,))
            or any(amount.operands for amount in self.amounts)
        ):
            raise ValueError(f"the output `{self.name}` is inconsistent")

    @property
    def yes_no(self) -> bool:
        return self.policy is Policy.YES_NO

    @property
    def ranked(self) -> bool:
        return self.policy is Policy.RANKED

    @property
    def gathers(self) -> bool:
        return self.policy in GATHERING

    @property
    def adds(self) -> bool:
        return self.policy in (Policy.SUM, Policy.COUNT)

    @property
    def competes(self) -> bool:
        """Its values and "no decision" compete, and the winner has a score."""
        return not self.gathers and self.policy is not Policy.REPORT

    @property
    def type(self) -> Type:
        """That of its cells, or of the entries of a list."""
        if not self.amounts:
            return Type.FLAG if self.yes_no else Type.GROUP
        kind = self.amounts[0].type
        return Type.NUMBER if kind.is_number and self.policy is not Policy.REPORT else kind

    @property
    def columns(self) -> list[str]:
        """Those that it can have in a result table, beside its decisions' scores."""
        return [self.name + suffix for suffix in ("", ".score", ".status", ".why", ".possible")]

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
    operands: tuple[Field, ...] = ()  # the fields that no rule tests, and so are no inputs
    optional: tuple[str, ...] = ()  # the fields for which a table needs no column

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """Field i is that of input i."""
        return (*(input.field for input in self.inputs), *self.operands)

    @cached_property
    def positions(self) -> dict[str, int]:
        """Of each field, by name."""
        return {field.name: position for position, field in enumerate(self.fields)}

    @cached_property
    def read(self) -> tuple[int, ...]:
        """The positions of the inputs for which evidence is needed."""
        return tuple(index for index, input in enumerate(self.inputs) if input.read)

    @cached_property
    def sources(self) -> dict[int, list[int]]:
        """For each computed field, those that it reads. Each comes after them."""
        reads = {
            index: [self.positions[name] for name in field.expression.fields()]
            for index, field in enumerate(self.fields)
            if field.expression
        }
        return {
            index: reads[index]
            for index in TopologicalSorter(reads).static_order()
            if index in reads
        }

    def require_fields(self) -> None:
        """Every field that is read exists and has the type that it is read as, with no cycle."""
        roots = [field.expression for field in self.fields if field.expression]
        for root in (*roots, *(amount for output in self.outputs for amount in output.amounts)):
            for part in root.parts():
                if (
                    part.function == FIELD
                    and self.fields[self.positions[str(part.value)]].type != part.type
                ):
                    raise ValueError(f"the field `{part.value}` is of another type")
        if any(
            self.fields[i].type != (self.fields[i].expression or self.fields[i]).type
            for i in self.sources
        ):
            raise ValueError("a computed field is of another type")

    @cached_property
    def reported(self) -> list[int]:
        """The fields that are amounts."""
        names = (name for out in self.outputs for amount in out.amounts for name in amount.fields())
        return [self.positions[name] for name in dict.fromkeys(names)]

    @cached_property
    def computed_with(self) -> frozenset[int]:
        """The fields whose values are used, rather than only their states. They must be certain."""
        return frozenset(self.reported).union(*self.sources.values())

    def behind(self, index: int) -> list[int]:
        """The fields that are given for the sake of this one, which may be itself."""
        found, pending = set(), [index]
        for field in pending:
            pending += () if field in found else self.sources.get(field, ())
            found.add(field)
        return sorted(found.difference(self.sources))

    def plan(self, given: Container[int]) -> tuple[list[int], list[int]]:
        """The fields to take from the evidence, and those to compute from them, in order.

        A computed field is taken only if it is `given` and some field that it needs is not.
        """
        computable: set[int] = set()
        for index, sources in self.sources.items():
            if all(source in given or source in computable for source in sources):
                computable.add(index)
        needed = {*self.read, *self.reported}
        computed = []
        for index, sources in reversed(self.sources.items()):
            if index in needed and (index in computable or index not in given):
                computed.append(index)
                needed.update(sources)
        return sorted(needed.difference(computed)), computed[::-1]

    @cached_property
    def wanted(self) -> frozenset[int]:
        """The fields that complete evidence has."""
        return frozenset(self.plan(())[0])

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
        columns = [name for output in self.outputs for name in output.columns]
        columns += [*self.decisions, *["payoff"] * self.has_payoffs]
        for names in (self.receptors, columns, [field.name for field in self.fields]):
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
            if not output.yes_no and not output.amounts:
                bare |= dict(zip(output.decisions, output.values, strict=True))
        uses = Counter(bare.values())
        uses.update([input.name for input in self.inputs] + [out.name for out in self.outputs])
        short = {name: name for name in self.receptors + self.decisions}
        short |= {name: v for name, v in bare.items() if uses[v] == 1 and v[0].isidentifier()}
        return short | {out.decisions[0]: out.name for out in self.outputs if out.yes_no}


def _slices(lengths: list[int]) -> tuple[slice, ...]:
    ends = accumulate(lengths)
    return tuple(slice(end - length, end) for length, end in zip(lengths, ends, strict=True))
