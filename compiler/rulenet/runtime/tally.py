"""Counts of what came up in a table."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rulenet.runtime.verdicts import Status, Verdicts
from rulenet.schema import Schema


@dataclass
class Tally:
    """Each count starts as 0 and becomes an array when one is added to it."""

    schema: Schema = field(repr=False)
    rows: int = 0
    statuses: Any = 0  # (outputs, statuses)
    decisions: Any = 0  # rows won alone
    rules: Any = 0  # rows fired on
    payoff_total: float = 0.0
    payoff_rows: int = 0

    @classmethod
    def of(cls, verdicts: Verdicts, in_full: bool) -> "Tally":
        schema = verdicts.referee.schema
        counts = [[np.count_nonzero(s == kind.value) for kind in Status] for s in verdicts.statuses]
        tally = cls(schema, len(verdicts), np.array(counts))
        if in_full:
            alone = (statuses < Status.CONFLICT.value for statuses in verdicts.statuses)
            wins = [verdicts.winners(i)[rows].sum(axis=0) for i, rows in enumerate(alone)]
            tally.decisions = np.concatenate(wins)
        if in_full and schema.has_payoffs:
            payoffs = verdicts.payoffs()
            tally.payoff_total = float(np.nansum(payoffs))
            tally.payoff_rows = int(np.count_nonzero(~np.isnan(payoffs)))
        return tally

    def add(self, other: "Tally") -> None:
        for name in ("rows", "statuses", "decisions", "rules", "payoff_total", "payoff_rows"):
            setattr(self, name, getattr(self, name) + getattr(other, name))

    @property
    def mean_payoff(self) -> float | None:
        return self.payoff_total / self.payoff_rows if self.payoff_rows else None
