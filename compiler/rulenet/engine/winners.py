"""Picks the winners of each output. It is a network too, so the one kernel serves every caller."""

from typing import NamedTuple

from rulenet.network import Combine, Network, NetworkBuilder, Transfer
from rulenet.schema import Output, Schema

TIE = 1e-5  # scores within this relative distance tie
VALUES_PER_WORD = 48  # whole bytes that a float64 holds exactly
_ABOVE_ZERO = 1e-300


class Columns(NamedTuple):
    """Where the judge puts its findings on one output of n values."""

    choice: int  # 0 if no value wins, n + 1 + i if value i alone does, over 2n if several tie
    score: int  # of the best value
    words: slice  # bit i of word w is set if value `w * VALUES_PER_WORD + i` wins


class Judge(NamedTuple):
    """A network that reads the decisions' scores, then each output's "no decision" score."""

    network: Network
    columns: tuple[Columns, ...]
    payoff: int | None  # the column of the expected payoff; the next is 0 if all its scores are


def judge(schema: Schema, undecided_pays: bool) -> Judge:
    """`undecided_pays`: "no decision" takes part in the expected payoff, at 0."""
    first_undecided = len(schema.decisions)
    builder = NetworkBuilder([str(i) for i in range(first_undecided + len(schema.outputs))])
    kept: list[int] = []
    columns, payoffs = [], []
    for index, (output, part) in enumerate(zip(schema.outputs, schema.output_slices, strict=True)):
        values, undecided = range(part.start, part.stop), first_undecided + index
        neurons = _contest(builder, values, undecided)
        columns.append(
            Columns(len(kept), len(kept) + 1, slice(len(kept) + 2, len(kept) + len(neurons)))
        )
        kept += neurons
        if output.payoffs:
            payoffs.append(_payoff(builder, output, values, [undecided] * undecided_pays))
    payoff = len(kept) if payoffs else None
    if payoffs:
        means, divisors = zip(*payoffs, strict=True)
        kept += [builder.add("payoff", means), builder.add("divisor", divisors)]
    return Judge(builder.build(kept, precise=True), tuple(columns), payoff)


def _contest(builder: NetworkBuilder, values: range, undecided: int) -> list[int]:
    best = builder.add("best", values, combine=Combine.MAXIMUM)
    top = builder.add("top", [best, undecided], combine=Combine.MAXIMUM)
    wins = [
        builder.add("wins", [v, top], [1, TIE - 1], transfer=Transfer.STEP, threshold=_ABOVE_ZERO)
        for v in values
    ]
    choice = builder.add("choice", wins, range(len(wins) + 1, 2 * len(wins) + 1))
    words = [wins[i : i + VALUES_PER_WORD] for i in range(0, len(wins), VALUES_PER_WORD)]
    packed = [builder.add("word", word, [2.0**bit for bit in range(len(word))]) for word in words]
    return [choice, best, *packed]


def _payoff(
    builder: NetworkBuilder, output: Output, values: range, unpaid: list[int]
) -> tuple[int, int]:
    total = builder.add("total", [*values, *unpaid])
    share = builder.add("share", [total], transfer=Transfer.RECIPROCAL)
    earned = builder.add("earned", values, output.payoffs)
    return builder.add("mean", [earned, share], combine=Combine.PRODUCT), total
