"""The winners of each row, as the judge found them."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from rulenet.engine import Engine
from rulenet.engine.winners import VALUES_PER_WORD, judge
from rulenet.network import Array
from rulenet.schema import Schema


class Status(IntEnum):
    CERTAIN = 0
    UNCERTAIN = 1
    CONFLICT = 2
    NONE = 3
    INCOMPLETE = 4


STATUS_NAMES = [status.name.lower() for status in Status]


def status_of(choice: Any, value_count: int, certain: Any) -> Any:
    """The status for the judge's `choice`. It takes numbers or arrays."""
    none, tie = choice == 0, choice > 2 * value_count
    uncertain = (none | tie | certain) ^ True
    return uncertain + tie * np.uint8(Status.CONFLICT) + none * np.uint8(Status.NONE)


class Referee:
    """Runs the judge, and reads its findings."""

    def __init__(self, schema: Schema, undecided_pays: bool) -> None:
        self.schema = schema
        network, self.columns, self.payoff = judge(schema, undecided_pays)
        self.engine = Engine(network)

    def findings(self, scores: Array) -> Array:
        return self.engine.run(scores, threads=1)

    def winner_bytes(self, findings: Array, output: int) -> Array:
        """(rows, bytes) in which bit i, counted from the lowest, is set if value i wins."""
        words = np.ascontiguousarray(findings[:, self.columns[output].words], "<u8")
        used = words.view(np.uint8).reshape(*words.shape, 8)[:, :, : VALUES_PER_WORD // 8]
        count = len(self.schema.outputs[output].values)
        return used.reshape(len(words), words.shape[1] * used.shape[2])[:, : -(-count // 8)]

    def winners(self, findings: Array, output: int) -> Array:
        """A (rows, values) mask."""
        count = len(self.schema.outputs[output].values)
        packed = self.winner_bytes(findings, output)
        return np.unpackbits(packed, axis=1, count=count, bitorder="little").view(bool)

    def agree(self, findings: Array, others: Array) -> Array:
        """A (rows, outputs) mask of where the same values win."""
        same = findings == others
        return np.stack([same[:, columns.words].all(axis=1) for columns in self.columns], axis=1)

    def merged(self, findings: Array, others: Array, chosen: Array) -> Array:
        """`findings` for the (rows, outputs) that are `chosen`, and `others` for the rest."""
        widths = [columns.words.stop - columns.choice for columns in self.columns]
        masks: list[Any] = [np.repeat(chosen, widths, axis=1)]
        if self.payoff is not None:
            paying = [bool(output.payoffs) for output in self.schema.outputs]
            masks += [chosen[:, paying].all(axis=1, keepdims=True)] * 2
        return np.where(np.hstack(masks), findings, others)


@dataclass(frozen=True)
class Verdicts:
    referee: Referee
    scores: Array  # (rows, decisions then each output's "no decision")
    findings: Array
    statuses: list[Array]  # for each output

    def __len__(self) -> int:
        return len(self.scores)

    def winners(self, output: int) -> Array:
        """A (rows, values) mask, in which an incomplete row has none."""
        complete = self.statuses[output] != Status.INCOMPLETE
        mask: Array = self.referee.winners(self.findings, output) & complete[:, None]
        return mask

    def payoffs(self) -> Array:
        """The expected payoff of each row, or NaN."""
        column = self.referee.payoff
        assert column is not None
        known = self.findings[:, column + 1] > 0
        for output, statuses in zip(self.referee.schema.outputs, self.statuses, strict=True):
            if output.payoffs:
                known &= statuses != Status.INCOMPLETE
        return np.where(known, self.findings[:, column], np.nan)
