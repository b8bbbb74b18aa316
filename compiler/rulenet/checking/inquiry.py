"""What the searches of one check share."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, zip_longest
from time import thread_time
from typing import Any

from rulenet.checking.boxes import Boxes
from rulenet.checking.report import Search
from rulenet.checking.sampling import Sample
from rulenet.logic.clauses import Encoding, Formula
from rulenet.rulebase import Rule, RuleBase
from rulenet.runtime.compiled import Compiled


@dataclass(frozen=True)
class Inquiry:
    compiled: Compiled
    budget: float  # seconds for each search

    @property
    def rulebase(self) -> RuleBase:
        return self.compiled.rulebase

    @cached_property
    def givers(self) -> dict[int, list[int]]:
        """For each conclusion's node, the positions of its rules, `otherwise` aside."""
        givers = defaultdict(list)
        for index, rule in enumerate(self.rulebase.rules):
            for conclusion in () if rule.otherwise else rule.conclusions:
                givers[conclusion].append(index)
        return dict(givers)

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.rulebase, self.compiled.logic, self.givers)

    @cached_property
    def boxes(self) -> Boxes:
        return Boxes(self.rulebase)

    @cached_property
    def ranked(self) -> set[int]:
        """The nodes of the decisions that have priorities."""
        ranked = (output.ranked for output in self.rulebase.schema.outputs for _ in output.values)
        return set(compress(self.rulebase.decisions, ranked))

    def rules_for(self, conclusion: int) -> list[Rule]:
        return [self.rulebase.rules[index] for index in self.givers.get(conclusion, ())]

    def deadline(self) -> float:
        return thread_time() + self.budget

    def encoding(self, deadline: float | None = None) -> Encoding:
        """An empty encoding, whose budget starts now unless it shares a deadline."""
        return Encoding(self.rulebase, Formula(deadline or self.deadline()))

    def cite(self, rules: list[Rule]) -> dict[str, Any]:
        """The `lines` and `rules` of a finding."""
        lines = tuple(rule.line for rule in rules)
        return {"lines": lines, "rules": tuple(map(self.rulebase.wording, rules))}


def in_turn(searches: Iterable[Search]) -> Search:
    """One result of each at a time, so that no output's findings crowd out another's."""
    return filter(None, chain.from_iterable(zip_longest(*searches)))
