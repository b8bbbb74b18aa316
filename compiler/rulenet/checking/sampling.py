"""Random rows, which show most rules to be of use before the solver is asked."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rulenet.engine import Engine
from rulenet.evidence.batch import receptor_bits
from rulenet.network import Array, Network
from rulenet.rulebase import RuleBase
from rulenet.schema import Schema

_MOST_ROWS = 2**16
_MOST_BITS = 2**28


@dataclass(frozen=True)
class Sample:
    """Rules go by their position in the rule base."""

    fired: set[int]
    needed: set[int]  # the rules that alone gave a conclusion
    reached: set[int]  # the nodes of the decisions that held

    @classmethod
    def of(cls, rulebase: RuleBase, logic: Network, givers: Mapping[int, list[int]]) -> "Sample":
        keep = [*logic.rules, *logic.decisions]
        bits = _random_bits(rulebase.schema, _MOST_BITS // (len(keep) + logic.receptor_count))
        words = Engine(logic, keep, np.uint64).run(bits, threads=1).T
        fires = words[: len(logic.rules)]
        holds = dict(zip(rulebase.decisions, words[len(logic.rules) :], strict=True))
        needed = set()
        for conclusion, rules in givers.items():
            own = fires[rules]
            twice = np.bitwise_or.reduce(np.bitwise_or.accumulate(own)[:-1] & own[1:])
            alone = own & ~twice & holds.get(conclusion, own)
            needed.update(np.compress(alone.any(axis=1), rules).tolist())
        fired = set(np.flatnonzero(fires.any(axis=1)).tolist())
        return cls(fired, needed, {node for node, held in holds.items() if held.any()})


def _random_bits(schema: Schema, most_rows: int) -> Array:
    """(words, receptors), with a certain row in each bit."""
    random, rows = np.random.default_rng(0), max(1, min(most_rows, _MOST_ROWS) // 64) * 64
    states = (random.integers(input.states, size=rows, dtype=np.int32) for input in schema.inputs)
    return receptor_bits(schema, enumerate(states), rows)
