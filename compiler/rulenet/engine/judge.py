"""Picks the winners of each output. It is a network too, so the one kernel serves every caller.

What it puts out for a row are its *findings*, which only this file takes apart.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rulenet.engine.engine import Engine
from rulenet.network import Array, Combine, NetworkBuilder, Transfer
from rulenet.schema import Output, Schema
from rulenet.target import Target

TIE = 1e-5  # scores within this relative distance tie
_VALUES_PER_WORD = 48  # whole bytes that a float64 holds exactly
_ABOVE_ZERO = 1e-300


class Place(NamedTuple):
    """Where the findings on one output of n values stand."""

    choice: int  # 0 if no value wins, 1 + i if value i alone does, n + 1 if several do
    score: int
    words: slice  # bit i of word w is set if value `w * _VALUES_PER_WORD + i` wins


class Judge:
    """It reads the decisions' scores, then each output's "no decision" score."""

    def __init__(self, schema: Schema, target: Target) -> None:
        self._outputs, first_undecided = schema.outputs, len(schema.decisions)
        builder = NetworkBuilder([str(i) for i in range(first_undecided + len(schema.outputs))])
        kept: list[int] = []
        self.places, payoffs = [], []
        for index, (output, at) in enumerate(
            zip(schema.outputs, schema.output_slices, strict=True)
        ):
            values, undecided = range(at.start, at.stop), first_undecided + index
            score, wins = _contest(builder, output, values, undecided, bool(target.chances))
            start = len(kept)
            kept += [_choice(builder, wins), score]
            for first in range(0, len(wins), _VALUES_PER_WORD):
                word = wins[first : first + _VALUES_PER_WORD]
                kept.append(builder.add("word", word, [2.0**bit for bit in range(len(word))]))
            self.places.append(Place(start, start + 1, slice(start + 2, len(kept))))
            if output.payoffs:
                payoffs.append(
                    _payoff(builder, output, values, [undecided] * target.undecided_pays)
                )
        # The column of the expected payoff. The next is 0 if all the scores behind it are.
        self.payoff = len(kept) if payoffs else None
        if payoffs:
            means, divisors = zip(*payoffs, strict=True)
            kept += [builder.add("payoff", means), builder.add("divisor", divisors)]
        self.engine = Engine(builder.build(kept, precise=True))

    def findings(self, scores: Array) -> Array:
        return self.engine.run(scores, threads=1)

    def lone_winners(self, findings: Array, output: int) -> Array:
        """1 + the position of the value that wins alone; 0 if none does, and n + 1 if several."""
        return findings[:, self.places[output].choice].astype(np.int32).view(np.uint32)

    def winner_bytes(self, findings: Array, output: int) -> Array:
        """(rows, bytes) in which bit i, counted from the lowest, is set if value i wins."""
        words = np.ascontiguousarray(findings[:, self.places[output].words], "<u8")
        used = words.view(np.uint8).reshape(*words.shape, 8)[:, :, : _VALUES_PER_WORD // 8]
        count = len(self._outputs[output].values)
        return used.reshape(len(words), words.shape[1] * used.shape[2])[:, : -(-count // 8)]

    def winners(self, findings: Array, output: int) -> Array:
        """A (rows, values) mask."""
        count, packed = len(self._outputs[output].values), self.winner_bytes(findings, output)
        return np.unpackbits(packed, axis=1, count=count, bitorder="little").view(bool)

    def all_winners(self, findings: Array) -> Array:
        """A (rows, decisions) mask."""
        return np.hstack([self.winners(findings, output) for output in range(len(self.places))])

    def award(self, findings: Array, rows: Array, output: int, positions: Array) -> None:
        """Make one value the only winner in each of some rows."""
        choice, _, words = self.places[output]
        findings[rows, choice] = 1 + positions
        findings[rows, words] = 0
        word, bit = np.divmod(positions, _VALUES_PER_WORD)
        findings[rows, words.start + word] = 2.0**bit

    def payoffs(self, findings: Array) -> Array:
        """The expected payoff of each row, or NaN."""
        assert self.payoff is not None
        return np.where(findings[:, self.payoff + 1] > 0, findings[:, self.payoff], np.nan)

    def agree(self, findings: Array, others: Array) -> Array:
        """A (rows, outputs) mask of where the same values win."""
        same = findings == others
        return np.stack([same[:, place.words].all(axis=1) for place in self.places], axis=1)

    def merged(self, findings: Array, others: Array, chosen: Array) -> Array:
        """`findings` for the (rows, outputs) that are `chosen`, and `others` for the rest."""
        widths = [place.words.stop - place.choice for place in self.places]
        masks: list[Any] = [np.repeat(chosen, widths, axis=1)]
        if self.payoff is not None:
            paying = [bool(output.payoffs) for output in self._outputs]
            masks += [chosen[:, paying].all(axis=1, keepdims=True)] * 2
        return np.where(np.hstack(masks), findings, others)


def winning_positions(words: Sequence[float]) -> list[int]:
    """From one row's words, without the delay of numpy."""
    won, byte = [], 0
    for word in words:
        for bits in int(word).to_bytes(_VALUES_PER_WORD // 8, "little"):
            if bits:
                won += _positions(byte << 8 | bits)
            byte += 1
    return won


@lru_cache(maxsize=2**14)
def _positions(key: int) -> list[int]:
    """Of the values whose bits are set in a byte. The key has the byte's place above its bits."""
    return [8 * (key >> 8) + bit for bit in range(8) if key >> bit & 1]


def _contest(
    builder: NetworkBuilder, output: Output, values: range, undecided: int, chances: bool
) -> tuple[int, list[int]]:
    """The neuron of the score to report, and for each value one that says whether it wins."""
    if output.gathers:
        holding = [builder.add("wins", [v], transfer=Transfer.STEP, threshold=0.5) for v in values]
        return undecided, holding
    add, leveled, others = builder.add, values[: len(output.levels)], values[len(output.levels) :]
    best = add("best", others, combine=Combine.MAXIMUM)
    top = add("top", [best, undecided], combine=Combine.MAXIMUM)
    score = top if chances else best
    wins = [
        add("wins", [value, top], [1, TIE - 1], transfer=Transfer.STEP, threshold=_ABOVE_ZERO)
        for value in others
    ]
    if leveled:
        unreached, chance, firsts, scores = add("none reached", bias=1), add("so far"), [], []
        for value, level in zip(leveled, output.levels, strict=True):
            chance = add("so far", [chance, value], transfer=Transfer.CAPPED)
            reached = add("reached", [chance], [1 / level], transfer=Transfer.STEP, threshold=1)
            firsts.append(add("wins", [unreached, reached], combine=Combine.PRODUCT))
            scores.append(add("score", [firsts[-1], chance], combine=Combine.PRODUCT))
            unreached = add("none reached", [unreached, firsts[-1]], [1, -1])
        wins = firsts + [add("wins", [unreached, win], combine=Combine.PRODUCT) for win in wins]
        score = add("score", [*scores, add("score", [unreached, score], combine=Combine.PRODUCT)])
    return values[0] if output.yes_no else score, wins


def _choice(builder: NetworkBuilder, wins: list[int]) -> int:
    """Value i weighs n + 1 + i, so that any two outweigh every single one."""
    count = len(wins)
    weights = range(count + 1, 2 * count + 1)
    past = builder.add("past n", wins, weights, transfer=Transfer.RAMP, threshold=count)
    return builder.add(
        "choice", [past, builder.add("several", bias=count + 1)], combine=Combine.MINIMUM
    )


def _payoff(
    builder: NetworkBuilder, output: Output, values: range, unpaid: list[int]
) -> tuple[int, int]:
    total = builder.add("total", [*values, *unpaid])
    share = builder.add("share", [total], transfer=Transfer.RECIPROCAL)
    earned = builder.add("earned", values, output.payoffs)
    return builder.add("mean", [earned, share], combine=Combine.PRODUCT), total
