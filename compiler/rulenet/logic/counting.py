"""Whether the weights of the parts that hold reach a quorum, in any algebra of truth."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Protocol, TypeVar

T = TypeVar("T")


def counting_steps(quorum: int, weights: Sequence[int]) -> int:
    """No fewer than `at_least` takes. For plain counting it is k · (n − k + 1)."""
    total = sum(weights)
    return sum(
        min(min(seen, quorum) - max(1, quorum - total + seen) + 1, 2 ** min(later, 60))
        for seen, later in zip(accumulate(weights), reversed(range(len(weights))), strict=True)
    )


def at_least(
    quorum: int,
    parts: Sequence[T],
    weights: Sequence[int],
    choose: Callable[[T, T, T, int, int], T],
    true: T,
    false: T,
) -> T:
    """Takes in one part after another, keeping for each sum whether those so far reach it.

    `choose(part, a, b, sum, seen)` is `a` where the part holds and `b` elsewhere. `b` implies `a`.
    """
    totals, sums = [0, *accumulate(weights)], [{quorum}]
    for weight, most in zip(weights[::-1], totals[-2::-1], strict=True):
        sums.append({s for later in sums[-1] for s in (later, later - weight) if 0 < s <= most})
    reached: dict[int, T] = {}
    for seen, (part, weight) in enumerate(zip(parts, weights, strict=True), 1):
        before, reached = reached, {}
        for wanted in sorted(sums[-1 - seen], reverse=True):
            helped = true if wanted <= weight else before.get(wanted - weight, false)
            reached[wanted] = choose(part, helped, before.get(wanted, false), wanted, seen)
    return reached[quorum]


class Conjoiner(Protocol):
    """Builds literals: numbers that are negated where they are to fail."""

    def all_of(self, literals: list[int], /) -> int: ...


def binary_total(
    gates: Conjoiner, parts: Sequence[int], weights: Sequence[int]
) -> list[int | None]:
    """The bits of the sum, the lowest first, by adders. They grow with the parts alone."""

    def unequal(a: int, b: int) -> int:
        return gates.all_of([-gates.all_of([a, b]), -gates.all_of([-a, -b])])

    bits: list[int | None] = []
    carries: list[int] = []
    for place in range(sum(weights).bit_length()):
        column = deque(
            [*carries, *(p for p, w in zip(parts, weights, strict=True) if w >> place & 1)]
        )
        carries = []
        while len(column) > 1:
            a, b = column.popleft(), column.popleft()
            bit, carry = unequal(a, b), gates.all_of([a, b])
            if column:
                c = column.popleft()
                bit, carry = unequal(bit, c), -gates.all_of([-carry, -gates.all_of([bit, c])])
            column.append(bit)
            carries.append(carry)
        bits.append(column[0] if column else None)
    return bits


def reaches(gates: Conjoiner, bits: Sequence[int | None], quorum: int) -> int:
    """That a binary total is at least the quorum, which has no more bits."""
    enough = true = gates.all_of([])
    for place, bit in enumerate(bits):
        bit = -true if bit is None else bit
        needed = quorum >> place & 1
        enough = gates.all_of([bit, enough]) if needed else -gates.all_of([-bit, -enough])
    return enough
