"""Edits one conclusion's rules until they hold where the network draws that conclusion.

An edit stays only if it mends enough situations to pay for the words that it changes. Where
something holds is a Python integer, with one bit for each situation.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial, reduce
from itertools import accumulate
from operator import or_
from typing import NamedTuple

import numpy as np

from rulenet.language import unparse
from rulenet.learning.situations import ROWS
from rulenet.logic.counting import at_least
from rulenet.network import Array
from rulenet.rulebase import Rule
from rulenet.schema import Input

EVERYWHERE = (1 << ROWS) - 1

PRICE = 4  # of a word, in situations
_SHARE = 0.005  # and at least this share of those still wrong, or a vague neuron would fill pages
_LONGEST_NEW_RULE = 12
_CAUTION = 8
_OFFERED_CUTS = 8
_PLAIN = 12  # words that rules may cost, their errors included, before a sum is tried


def bits_of(mask: Array) -> int:
    return int.from_bytes(np.packbits(mask).tobytes())


def mask_of(bits: int) -> Array:
    return np.unpackbits(np.frombuffer(bits.to_bytes(ROWS // 8), np.uint8)).view(bool)


@dataclass(frozen=True)
class Premise:
    text: str  # which can stand beside `&` as it is
    holds: int = field(compare=False)
    reads: frozenset[str] = field(compare=False)  # the names of inputs and conclusions
    tests: "InputTests | None" = field(default=None, compare=False)  # if it is about one input
    states: int = field(default=0, compare=False)
    rules: tuple[str, ...] = ()  # that add up the sum which it tests

    @cached_property
    def words(self) -> set[object]:
        """What a reader must take in: its subject, and each value or cut that it names."""
        if self.tests is None:
            return {self.text, *self.rules, *((rule, "points") for rule in self.rules)}
        return {self.reads, *((self.reads, word) for word in self.tests.named(self.states))}

    def negated(self) -> "Premise":
        if self.tests:
            return self.tests.of(self.tests.every ^ self.states)
        return Premise(f"!{self.text}", EVERYWHERE ^ self.holds, self.reads)

    def variants(self) -> list["Premise"]:
        return self.tests.variants(self.states) if self.tests else []


class InputTests:
    """The premises about one input, each for a bit mask of its states."""

    def __init__(self, input: Input, situations: Array) -> None:
        self.input, self.every = input, (1 << input.states) - 1
        self._singles = [1 << state for state in range(input.states)]
        # The states below each cut of a number, and those that a test names one by one
        self._below = list(accumulate(1 << state for state in input.ascending[:-1]))
        self._values = self._singles[len(input.ranges) * input.is_cut :]
        self._holds = [bits_of(situations == state) for state in range(input.states)]
        self.of, self.variants = cache(self._premise), cache(self._variants)

    def signs(self) -> list[Premise]:
        """Each value, or being above each cut of a number."""
        sets = [self.every ^ below for below in self._below] or self._singles
        return [self.of(states) for states in sets[: len(self.input.events)] if self.every > 1]

    def simple(self) -> list[Premise]:
        """What a new condition starts as: a sign or its opposite. A cut can move from there."""
        signs = self.signs()[:: len(self._below) // _OFFERED_CUTS + 1]
        return list(dict.fromkeys([*(sign.negated() for sign in signs), *signs]))

    def named(self, states: int) -> list[object]:
        shorter = min(states, self.every ^ states, key=int.bit_count)
        values = [(state, shorter == states) for state in self._values if state & shorter]
        return [*values, *((below, "cut", states & below + 1 > 0) for below in self._cuts(states))]

    def _cuts(self, states: int) -> list[int]:
        """Those at which a test of a number begins or ends."""
        edges = states ^ states >> 1
        return [below for at, below in enumerate(self._below) if edges >> at & self.input.is_cut]

    def _variants(self, states: int) -> list[Premise]:
        """With one value more, fewer or changed, or with a cut moved, dropped or added."""
        sets = [states ^ state for state in self._values] + self._values * (states in self._values)
        places = [0, *self._below, sum(self._singles[: len(self.input.ranges)])]
        sets += [states ^ cut ^ place for cut in self._cuts(states) for place in places]
        sets += [states & test.states for test in self.simple() if self.input.is_cut]
        return [self.of(other) for other in dict.fromkeys(sets) if 0 < other < self.every]

    def _premise(self, states: int) -> Premise:
        holds = reduce(or_, (h for i, h in enumerate(self._holds) if states >> i & 1), 0)
        text, reads = unparse.test(self.input, states), frozenset([self.input.name])
        return Premise(text, holds, reads, self, states)


class Clause(NamedTuple):
    """All that is required, and at least a quorum of the pool."""

    required: tuple[Premise, ...] = ()
    pool: tuple[Premise, ...] = ()
    quorum: int = 0

    @classmethod
    def of(
        cls, required: Iterable[Premise], pool: Iterable[Premise] = (), quorum: int = 0
    ) -> "Clause":
        pool = tuple(pool)
        if quorum == len(pool):
            return cls((*required, *pool))
        return cls(tuple(required), pool, quorum) if quorum else cls(tuple(required))

    @property
    def conditions(self) -> tuple[Premise, ...]:
        return self.required + self.pool

    @property
    def holds(self) -> int:
        holds, pool = EVERYWHERE, [condition.holds for condition in self.pool]
        if self.quorum:
            holds = at_least(self.quorum, pool, [1] * len(pool), _choose, EVERYWHERE, 0)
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
            parts.append(unparse.either(pool) if parts else " | ".join(pool))
        elif pool:
            parts.append(f"atleast({self.quorum}, {', '.join(pool)})")
        return " & ".join(parts)


def _choose(part: int, helped: int, alone: int, *_: int) -> int:
    return alone | helped & part


@dataclass
class Draft:
    clause: Clause | None  # None once it is dropped
    original: Clause | None = None  # None if it is new
    rule: Rule | None = None


def revised(
    drafts: list[Draft],
    wanted: int,
    unwanted: int,
    offered: Sequence[Premise],
    price: float,
    scorecard: Callable[[float], Premise | None],
) -> list[Draft]:
    """The best of several searches, since one alone can get stuck. A word costs at least `price`.

    The first begins by shunning false alarms, so that a missing rule is written anew. The second
    is free to loosen the rules that are there. If they leave much wrong, a third starts from a sum.
    """
    start = partial(_Search, wanted=wanted, unwanted=unwanted, offered=offered, least=price)
    searches = [start(list(map(replace, drafts))) for _ in range(2)]
    searches[0].run(caution=_CAUTION)
    for search in searches:
        search.run(caution=1)
    if min(search.total(price) for search in searches) > _PLAIN * price and (
        card := scorecard(2 * price)
    ):
        searches.append(start([*(replace(x, clause=None) for x in drafts), Draft(Clause((card,)))]))
        searches[-1].run(caution=1)
    price = min(search.price for search in searches)
    return min(searches, key=lambda search: search.total(price)).drafts


def useless(drafts: Sequence[Draft], wanted: int, unwanted: int) -> bool:
    """Whether the rules do more harm than good, or were edited until they never hold."""
    if holds := holding(drafts):
        return (holds & unwanted).bit_count() > (holds & wanted).bit_count() + PRICE
    return any(draft.clause != draft.original for draft in drafts)


class _Search:
    def __init__(
        self,
        drafts: list[Draft],
        wanted: int,
        unwanted: int,
        offered: Sequence[Premise],
        least: float,
    ) -> None:
        self.drafts, self._wanted, self._unwanted = drafts, wanted, unwanted
        self._offered, self._caution, self.price = offered, 1, least
        self._least = least

    def run(self, caution: int) -> None:
        """`caution` is how many misses a false alarm is worth."""
        self._caution, self.price = caution, math.inf
        while True:
            wrong = self._wrong(holding(self.drafts))
            price = min(self.price, max(self._least, _SHARE * wrong))
            cheaper, self.price = price < self.price, price
            if not wrong or not (self._edit() or self._add() or cheaper):
                return

    def total(self, price: float) -> float:
        changed = sum(_changed(draft.clause, draft.original) for draft in self.drafts)
        return self._wrong(holding(self.drafts)) + price * changed

    def _edit(self) -> bool:
        """The rule that is nearest to a fault goes first, lest another be bent to mend it."""
        return sum(map(self._improve, sorted(self.drafts, key=self._prospect))) > 0

    def _wrong(self, holds: int) -> int:
        alarms = (self._unwanted & holds).bit_count()
        return (self._wanted & ~holds).bit_count() + self._caution * alarms

    def _cost(self, clause: Clause | None, original: Clause | None, others: int) -> float:
        holds = others | clause.holds if clause else others
        return self._wrong(holds) + self.price * _changed(clause, original)

    def _others(self, draft: Draft) -> int:
        return holding([other for other in self.drafts if other is not draft])

    def _best_edit(self, clause: Clause, original: Clause | None, others: int) -> Clause:
        best, least = clause, self._cost(clause, original, others)
        for edit in self._edits(clause):
            promising = self._wrong(others | edit.holds) < least
            if promising and (cost := self._cost(edit, original, others)) < least:
                best, least = edit, cost
        return best

    def _prospect(self, draft: Draft) -> int:
        """How many situations would be wrong after its best edit."""
        if draft.clause is None:
            return 0
        others = self._others(draft)
        return self._wrong(others | self._best_edit(draft.clause, draft.original, others).holds)

    def _improve(self, draft: Draft) -> bool:
        """Climbs from best edit to best edit, and then tries doing without the rule."""
        if (start := draft.clause) is None:
            return False
        best, others = start, self._others(draft)
        while (edit := self._best_edit(best, draft.original, others)) is not best:
            best = edit
        least = self._cost(best, draft.original, others)
        # One rule stays, since other rules may read this conclusion.
        dropped = others and self._cost(None, draft.original, others) <= least
        draft.clause = None if dropped else best
        return draft.clause is not start

    def _add(self) -> bool:
        """Grows a rule for the situations that are missed, by FOIL's information gain."""
        others = holding(self.drafts)
        missed, unwanted = self._wanted & ~others, self._unwanted & ~others

        def covered(clause: Clause) -> tuple[int, float]:
            right = (missed & (holds := clause.holds)).bit_count()
            return right, math.log((right + 1) / (right + (unwanted & holds).bit_count() + 2))

        clause, grown = Clause(), []
        for _ in range(_LONGEST_NEW_RULE):
            edits, precision = list(self._edits(clause)), covered(clause)[1]
            gains = [right * (reached - precision) for right, reached in map(covered, edits)]
            if max(gains, default=0) <= 0:
                break
            grown.append(clause := edits[gains.index(max(gains))])
        if not grown:
            return False
        draft = Draft(min(grown, key=lambda clause: self._cost(clause, None, others)))
        self._improve(draft)
        if pays := self._cost(draft.clause, None, others) < self._wrong(others):
            self.drafts.append(draft)
        return pays

    def _edits(self, clause: Clause) -> Iterator[Clause]:
        required, pool, quorum = clause
        for at, condition in enumerate(required):
            before, after = required[:at], required[at + 1 :]
            if len(clause.conditions) > 1:
                yield Clause(before + after, pool, quorum)
            if pool:
                yield Clause(before + after, (*pool, condition), quorum + 1)
            yield from (Clause((*before, v, *after), pool, quorum) for v in condition.variants())
        for at, condition in enumerate(pool):
            before, after = pool[:at], pool[at + 1 :]
            yield Clause.of(required, before + after, quorum)
            if required or quorum > 1:
                yield Clause.of(required, before + after, quorum - 1)
            yield from (
                Clause(required, (*before, v, *after), quorum) for v in condition.variants()
            )
        if pool:
            yield from (Clause.of(required, pool, k) for k in (quorum - 1, quorum + 1) if k)
        else:
            yield from (Clause((), required, k) for k in range(1, len(required)))
        read = clause.reads
        for condition in self._offered:
            if condition.reads.isdisjoint(read):
                yield Clause((*required, condition), pool, quorum)
                if pool:
                    yield from (Clause(required, (*pool, condition), quorum + k) for k in (0, 1))


def _changed(clause: Clause | None, original: Clause | None) -> int:
    """How many words differ. Dropping a rule counts as one."""
    if clause is None:
        return int(original is not None)
    return len(clause.words ^ (original.words if original else set()))


def holding(drafts: Sequence[Draft]) -> int:
    """Where any of the rules holds."""
    return reduce(or_, (draft.clause.holds for draft in drafts if draft.clause), 0)
