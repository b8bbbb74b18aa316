"""Conditions and rules as the search for rules handles them: as text, and as where they hold.

Where something holds is a Python integer, with one bit for each made-up situation.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby
from operator import or_
from typing import NamedTuple

import numpy as np

from rulenet.language.spelling import comparison, spell
from rulenet.learning.situations import ROWS
from rulenet.network import Array
from rulenet.schema import BLANK, Input, Range

EVERYWHERE = (1 << ROWS) - 1


def bits_of(mask: Array) -> int:
    return int.from_bytes(np.packbits(mask).tobytes())


@dataclass(frozen=True)
class Condition:
    text: str  # which can stand beside `&` as it is
    holds: int = field(compare=False)
    reads: frozenset[str] = field(compare=False)  # the names of inputs and conclusions
    tests: "Tests | None" = field(default=None, compare=False)  # if it is about one input
    states: frozenset[int] = field(default=frozenset(), compare=False)

    @property
    def words(self) -> set[object]:
        """What a reader must take in: its subject, and each value that it names."""
        if self.tests is None:
            return {self.text}
        named = min(self.states, self.tests.every - self.states, key=len)
        return {self.reads, *((self.reads, state, state in self.states) for state in named)}

    def negated(self) -> "Condition":
        if self.tests:
            return self.tests.of(self.tests.every - self.states)
        return Condition(f"!{self.text}", EVERYWHERE ^ self.holds, self.reads)

    def variants(self) -> Iterator["Condition"]:
        """With one value more or fewer, or with another in the place of its only one."""
        if tests := self.tests:
            sets = [self.states ^ {state} for state in sorted(tests.every)]
            sets += [frozenset([state]) for state in sorted(tests.every) if len(self.states) == 1]
            yield from (tests.of(states) for states in sets if states and states != tests.every)


class Tests:
    """The conditions on one input, each a set of its states."""

    def __init__(self, input: Input, situations: Array) -> None:
        self.input, self.every = input, frozenset(range(input.states))
        self._holds = [bits_of(situations == state) for state in range(input.states)]
        self._known: dict[frozenset[int], Condition] = {}

    def of(self, states: frozenset[int]) -> Condition:
        if states not in self._known:
            holds = reduce(or_, (self._holds[state] for state in states), 0)
            reads = frozenset([self.input.name])
            self._known[states] = Condition(self._text(states), holds, reads, self, states)
        return self._known[states]

    def simple(self) -> list[Condition]:
        """Each value, or each cut of a number, and their opposites."""
        order = self.input.ascending
        sets = [order[:rank] for rank in range(1, len(order))] or [(s,) for s in sorted(self.every)]
        tests = [self.of(frozenset(states)) for states in sets if len(self.every) > 1]
        return list(dict.fromkeys([*tests, *(test.negated() for test in tests)]))

    def _text(self, states: frozenset[int]) -> str:
        input, name, rest = self.input, spell(self.input.name), self.every - states
        if not states or (not rest and (input.open or not input.exclusive)):
            some = self._text(frozenset([0]))
            return f"({some} {'|' if states else '&'} !({some}))"
        if not input.exclusive:
            return name if 0 in states else f"!{name}"
        if input.is_cut:
            return _either(list(self._comparisons(states)))
        others = input.others
        negated = others in states or (others not in rest and 0 < len(rest) < len(states))
        values = [input.events[state] for state in sorted(rest if negated else states)]
        values = [value if value == BLANK else spell(value, value=True) for value in values]
        if len(values) == 1:
            return f"{name} {'!=' if negated else '='} {values[0]}"
        test = f"{name} in {{{', '.join(values)}}}"
        return f"!({test})" if negated else test

    def _comparisons(self, states: frozenset[int]) -> Iterator[str]:
        name, ranges = spell(self.input.name), self.input.ranges
        for inside, run in groupby(range(len(ranges)), states.__contains__):
            first, last = (spans := [ranges[state] for state in run])[0], spans[-1]
            if inside:
                span = Range(first.low, last.high, first.low_closed, last.high_closed)
                yield comparison(self.input.name, span)
        if len(ranges) in states:
            yield f"{name} = {BLANK}"


class Clause(NamedTuple):
    """All that is required, and at least a quorum of the pool."""

    required: tuple[Condition, ...] = ()
    pool: tuple[Condition, ...] = ()
    quorum: int = 0

    @classmethod
    def of(
        cls, required: Iterable[Condition], pool: Iterable[Condition] = (), quorum: int = 0
    ) -> "Clause":
        pool = tuple(pool)
        if quorum == len(pool):
            return cls((*required, *pool))
        return cls(tuple(required), pool, quorum) if quorum else cls(tuple(required))

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.required + self.pool

    @property
    def holds(self) -> int:
        reaching = [EVERYWHERE] + [0] * self.quorum
        for condition in self.pool:
            for count in range(self.quorum, 0, -1):
                reaching[count] |= reaching[count - 1] & condition.holds
        holds = reaching[-1]
        for condition in self.required:
            holds &= condition.holds
        return holds

    @property
    def reads(self) -> frozenset[str]:
        return frozenset().union(*(condition.reads for condition in self.conditions))

    @property
    def words(self) -> set[object]:
        quorum = [self.quorum] if self.pool else []
        return set().union(quorum, *(condition.words for condition in self.conditions))

    def __str__(self) -> str:
        parts, pool = [c.text for c in self.required], [c.text for c in self.pool]
        if self.quorum == 1:
            parts.append(_either(pool) if parts else " | ".join(pool))
        elif pool:
            parts.append(f"atleast({self.quorum}, {', '.join(pool)})")
        return " & ".join(parts)


def _either(texts: list[str]) -> str:
    return texts[0] if len(texts) == 1 else f"({' | '.join(texts)})"
