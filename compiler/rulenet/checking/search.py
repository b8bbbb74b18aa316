"""What the searches of one check share: the rules, a budget, and a sample of random rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, zip_longest
from time import thread_time
from typing import Any

import numpy as np

from rulenet.checking.boxes import Boxes
from rulenet.checking.report import Search
from rulenet.compiled import Compiled
from rulenet.engine import Engine
from rulenet.evidence.batch import receptor_bits
from rulenet.importers import Places
from rulenet.logic.sat import Encoding, Solver
from rulenet.lowering import Lowered
from rulenet.network import Array
from rulenet.rulebase import Rule, RuleBase
from rulenet.schema import Schema

_MOST_ROWS = 2**16
_MOST_BITS = 2**28


@dataclass(frozen=True)
class Searcher:
    compiled: Compiled
    budget: float  # seconds for each search

    @property
    def rulebase(self) -> RuleBase:
        return self.compiled.rulebase

    @cached_property
    def places(self) -> Places:
        return Places(self.rulebase.text)

    @cached_property
    def supporters(self) -> dict[int, list[int]]:
        """For each conclusion's node, the positions of its rules, `otherwise` aside."""
        supporters = defaultdict(list)
        for index, rule in enumerate(self.rulebase.rules):
            for conclusion in () if rule.otherwise else rule.conclusions:
                supporters[conclusion].append(index)
        return dict(supporters)

    @cached_property
    def supporting(self) -> dict[int, int]:
        """The same, as a bit for each rule."""
        return {node: sum(1 << i for i in rules) for node, rules in self.supporters.items()}

    @cached_property
    def sample(self) -> "Sample":
        return Sample.of(self.rulebase, self.compiled.logic, self.supporters)

    @cached_property
    def boxes(self) -> Boxes:
        return Boxes(self.rulebase)

    @cached_property
    def ranked(self) -> set[int]:
        """The nodes of the decisions that have priorities."""
        ranked = (output.ranked for output in self.rulebase.schema.outputs for _ in output.values)
        return set(compress(self.rulebase.decisions, ranked))

    def rules_for(self, conclusion: int) -> list[Rule]:
        return [self.rulebase.rules[index] for index in self.supporters.get(conclusion, ())]

    def deadline(self) -> float:
        return thread_time() + self.budget

    def encoding(self, deadline: float | None = None) -> Encoding:
        """An empty encoding, whose budget starts now unless it shares a deadline."""
        return Encoding(self.rulebase, Solver(deadline or self.deadline()))

    def cite(self, rules: list[Rule]) -> dict[str, Any]:
        """The `lines`, `places` and `rules` of a finding."""
        places, wording = self.places, self.rulebase.wording
        return {
            "lines": tuple(rule.line for rule in rules),
            "places": tuple(places.of([rule.line]) for rule in rules),
            "rules": tuple(places.beside(rule.line, wording(rule)) for rule in rules),
        }


def in_turn(searches: Iterable[Search]) -> Search:
    """One result of each at a time, so that no output's findings crowd out another's."""
    return filter(None, chain.from_iterable(zip_longest(*searches)))


@dataclass(frozen=True)
class Sample:
    """Rules go by their position in the rule base."""

    fired: set[int]
    needed: set[int]  # the rules that alone gave a conclusion
    reached: set[int]  # the nodes of the decisions that held

    @classmethod
    def of(
        cls, rulebase: RuleBase, logic: Lowered, supporters: Mapping[int, list[int]]
    ) -> "Sample":
        network, count = logic.network, len(rulebase.rules)
        keep = logic.neurons[[*(rule.node for rule in rulebase.rules), *rulebase.decisions]]
        bits = _random_bits(rulebase.schema, _MOST_BITS // (len(keep) + network.receptor_count))
        words = Engine(network, keep, np.uint64).run(bits, threads=1).T
        fires = words[:count]
        holds = dict(zip(rulebase.decisions, words[count:], strict=True))
        needed = set()
        for conclusion, rules in supporters.items():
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
