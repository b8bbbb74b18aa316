"""Reads a trained network back as a rule file."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import polars as pl

from rulenet.compiled import Compiled
from rulenet.engine import Engine
from rulenet.errors import RulenetError
from rulenet.language import parse
from rulenet.language.places import Rewording, reworded
from rulenet.language.unparse import equality, input_line, output_lines, spell
from rulenet.learning.examples import Data, is_bare, receptors
from rulenet.learning.revision import (
    EVERYWHERE,
    PRICE,
    Clause,
    Draft,
    InputTests,
    Premise,
    bits_of,
    holding,
    revised,
    useless,
)
from rulenet.learning.scorecard import scorecard
from rulenet.learning.situations import ROWS, receptors_of, situations, table_of
from rulenet.learning.training import winners
from rulenet.network import Array
from rulenet.rulebase import Op
from rulenet.sources import compile_text

_CLOSE = 0.985
_ROWS_PER_WORD = 0.1  # of the user's, that a word must mend
_LONGEST_CONDITION = 100_000  # characters; a chain of `xor` doubles with each link


class Change(NamedTuple):
    line: int | None  # in the original; None for a new rule
    before: str | None
    after: str | None

    def __str__(self) -> str:
        verb = "changed" if self.before and self.after else "dropped" if self.before else "added"
        rules = [f"  {sign} {rule}" for sign, rule in zip("-+", self[1:], strict=True) if rule]
        return "\n".join([f"{verb} line {self.line}" if self.line else verb, *rules])


@dataclass(frozen=True)
class Extraction:
    text: str
    changes: tuple[Change, ...]
    rows: int  # on which the rules were compared with the network
    agreed: int
    caveat: str | None  # unless they can be taken for as accurate as the network

    @property
    def agreement(self) -> float:
        return self.agreed / self.rows


def extract(compiled: Compiled, data: Data | None = None) -> Extraction:
    """The rules are fitted and measured on `data`, or else on two sets of made-up situations."""
    if not compiled.target.training:
        raise RulenetError("this network is not trained, so its rules are those it was given")
    schema, x = compiled.schema, None
    if data:
        with data.frame(schema) as frame:
            x = receptors(schema, frame)
        if frame.is_empty():
            raise RulenetError("the table has no rows to compare on")
    text, changes = _Editor(compiled, x).written()
    both = compiled, compile_text(text, "gates", "<learned rules>")
    fresh = _agreeing(*both, table_of(schema, situations(compiled.rulebase, schema, 1, near=x)))
    agreeing, caveat = _agreeing(*both, frame) if data else fresh, None
    if not data:
        caveat = "real rows were not compared, and there the rules may be far less accurate"
    # The rows that they were fitted to flatter them, so rows like those count too.
    elif (share := min(agreeing.mean(), fresh.mean())) < _CLOSE:
        caveat = f"the rules may be less accurate: on rows like these, {1 - share:.1%} differ"
    return Extraction(text, tuple(changes), len(agreeing), int(agreeing.sum()), caveat)


def _agreeing(first: Compiled, second: Compiled, frame: pl.DataFrame) -> Array:
    won = [winners(c.schema, c.network, receptors(c.schema, frame)) for c in (first, second)]
    same: Array = (won[0] == won[1]).all(axis=1)
    return same


class _Editor:
    """`rows` are the receptors of the user's rows, if there are any."""

    def __init__(self, compiled: Compiled, rows: Array | None) -> None:
        self._schema, self._network = schema, network = compiled.schema, compiled.network
        self._rulebase = rulebase = compiled.rulebase
        states = situations(rulebase, schema, 0, near=rows)
        self._price = PRICE if rows is None else max(PRICE, _ROWS_PER_WORD * ROWS / len(rows))
        self._x = receptors_of(schema, states)
        self._tests = {i: InputTests(schema.inputs[i], column) for i, column in states.items()}
        self._won = [bits_of(column) for column in winners(schema, network, self._x).T]
        self._neurons = {name: neuron for neuron, name in enumerate(network.names)}
        self._conditions: dict[int, Premise] = {}  # by node
        self._clauses: dict[int, Clause] = {}

        self._drafts: dict[int, list[Draft]] = {}  # by the node of their conclusion
        self._defaults = {rule.conclusions[0]: rule for rule in rulebase.rules if rule.otherwise}
        # Where no rule reads an input, one is there only because a file must have a rule.
        self._placeholders = [x for x in rulebase.rules if is_bare(rulebase) and not x.otherwise]
        self._support = {
            node: [x for i in at if not ((x := rulebase.rules[i]).otherwise or self._placeholders)]
            for node, at in rulebase.support.items()
        }
        self._names = {node: self._name(node) for node in [*self._support, *rulebase.decisions]}

        spelled = [rule.node for rules in self._support.values() for rule in rules]
        for node in sorted(rulebase.behind(spelled, stop=self._names) | self._names.keys()):
            self._conditions[node] = self._condition(node)

    def written(self) -> tuple[str, list[Change]]:
        """The author's text, in which only the statements that changed are written anew."""
        read, changes = self._names_read(), []
        rewordings = [Rewording(rule, "placeholder", None) for rule in self._placeholders]
        for node, drafts in self._drafts.items():
            owner, conclusion = self._names[node]
            if node in self._defaults:
                default = f"otherwise {conclusion}"
                kept = default if owner in read else None
                rewordings.append(Rewording(self._defaults[node], default, kept))
            for draft in drafts:
                clauses = draft.original, draft.clause if owner in read else None
                before, after = (clause and f"if {clause} then {conclusion}" for clause in clauses)
                sums = (rule for part in (clauses[1] or Clause()).conditions for rule in part.rules)
                changes += [Change(None, None, rule) for rule in sums]
                if draft.rule and before:
                    rewordings.append(Rewording(draft.rule, before, after))
                if before != after:
                    changes.append(Change(draft.rule and draft.rule.line, before, after))
        changes = sorted(dict.fromkeys(changes), key=lambda change: change.line or math.inf)
        added = "".join(f"{change.after}\n" for change in changes if not change.before)
        if not (added or any(rewording.after for rewording in rewordings)):
            help = "it hardly ever decides, or by many weak signs; train it on more rows"
            raise RulenetError("no short rule describes this network", help)
        text = reworded(self._rulebase.text, rewordings).rstrip("\n") + "\n"
        return self._declared(f"{text}\n{added}" if added else text, read), changes

    def _declared(self, text: str, read: set[str]) -> str:
        """With the declarations that the new rules need."""
        own, schema = self._rulebase.schema, self._schema
        declares = not all(input.inferred or input.field.expression for input in own.inputs)
        lines = [
            input_line(x) for x in schema.inputs[len(own.inputs) :] if x.name in read and declares
        ]
        with suppress(RulenetError):
            if parse("\n".join([*lines, text])).schema.outputs == own.outputs:
                return "\n".join([*lines, text])
        # Inferred outputs have lost a value, or gained an intermediate conclusion.
        return "\n".join([*lines, *(next(output_lines(x)) for x in own.outputs), text])

    def _names_read(self) -> set[str]:
        read, count = {output.name for output in self._schema.outputs}, 0
        while count < (count := len(read)):
            for node, drafts in reversed(self._drafts.items()):
                if self._names[node][0] in read:
                    read.update(*(draft.clause.reads for draft in drafts if draft.clause))
        return read

    def _name(self, node: int) -> tuple[str, str]:
        """A conclusion's owner, and how a rule spells it."""
        if node not in self._rulebase.decisions:
            owner, _, value = self._rulebase.names[node].partition("=")
        else:
            values = [
                (o.name, "" if o.yes_no else v) for o in self._schema.outputs for v in o.values
            ]
            owner, value = values[self._rulebase.decisions.index(node)]
        return owner, equality(owner, value) if value else spell(owner)

    def _condition(self, node: int) -> Premise:
        op, operands, quorum, _ = self._rulebase.nodes[node]
        if test := self._rulebase.tests.get(node):
            return self._tests[test.input].of(test.states)
        if op is Op.CONCLUSION:
            owner, text = self._names[node]
            return Premise(text, self._revise(node), frozenset([owner]))
        if not operands:  # a constant
            tests = next(iter(self._tests.values()))
            return tests.of(tests.every * (op is Op.AND))
        parts = [self._conditions[operand] for operand in operands]
        clause = Clause.of((), parts, {Op.AND: len(parts), Op.ATLEAST: quorum}.get(op, 1))
        if op is Op.NOT:
            return self._enclosed(clause).negated()
        self._clauses[node] = clause
        return self._enclosed(clause)

    def _enclosed(self, clause: Clause) -> Premise:
        if len(text := str(clause)) > _LONGEST_CONDITION:
            raise RulenetError("a condition is too long to write out", "give its parts names")
        enclosed = len(clause.conditions) == 1 and text.startswith("(")
        bare = clause.quorum > 1 or text.isidentifier() or enclosed
        return Premise(text if bare else f"({text})", clause.holds, clause.reads)

    def _clause(self, node: int) -> Clause:
        """A rule with its guards spread out, and its first `|` or `atleast` open to edits."""
        required: list[Premise] = []
        pool, pending = Clause(), [node]
        while pending:
            inner = self._clauses.get(part := pending.pop())
            if inner and not inner.pool:
                pending += reversed(self._rulebase.nodes[part].operands)
            elif inner and not pool.pool:
                pool = inner
            else:
                required.append(self._conditions[part])
        return pool._replace(required=tuple(dict.fromkeys(required)))

    def _revise(self, node: int) -> int:
        """Returns where the conclusion holds."""
        originals = [(self._clause(rule.node), rule) for rule in self._support.get(node, ())]
        drafts = self._drafts[node] = [Draft(clause, clause, rule) for clause, rule in originals]
        if node in self._rulebase.decisions:
            decision = self._rulebase.decisions.index(node)
            wanted, excused, sure, neurons = self._won[decision], *self._contest(decision)
        elif self._rulebase.names[node] in self._neurons:
            neurons, excused, sure = [self._neurons[self._rulebase.names[node]]], 0, EVERYWHERE
            wanted = bits_of(Engine(self._network, neurons).run(self._x)[:, 0] >= 0.5)
        else:
            return holding(drafts)
        # Where `otherwise` gives the value, its rules need only keep out of the others' way.
        is_default, unwanted = node in self._defaults, sure & ~(wanted | excused)
        sought = (sure & wanted) * (not is_default)
        reaching = self._network.upstream(neurons)
        tests = [x for i, x in self._tests.items() if reaching[self._schema.input_slices[i]].any()]
        offered = [premise for input in tests for premise in input.simple()]
        signs = [sign for input in tests for sign in input.signs()]
        card = partial(scorecard, self._sum_for(node), signs, sought, unwanted)
        drafts = revised(drafts, sought, unwanted, offered, self._price, card)
        # A decision is declared, so unlike an intermediate conclusion it can do without rules.
        if node in self._rulebase.decisions and useless(drafts, sought, unwanted):
            drafts = [Draft(None, clause, rule) for clause, rule in originals]
        self._drafts[node] = drafts
        return wanted if is_default or excused else holding(drafts)

    def _contest(self, decision: int) -> tuple[int, int, list[int]]:
        """Where a value of higher priority wins, where the winner matters, and the rival neurons.

        Differing from the network in a close call loses little, so few of those count.
        """
        schema, network = self._schema, self._network
        at = next(i for i, values in enumerate(schema.output_slices) if decision < values.stop)
        values = schema.output_slices[at]
        excused = reduce(or_, self._won[values.start : decision] * schema.outputs[at].ranked, 0)
        neurons = [*network.decisions[values], network.undecided[at]]
        leads = np.diff(np.sort(Engine(network, neurons).run(self._x)))[:, -1]
        sure = leads >= np.median(leads) * np.random.default_rng(0).random(ROWS)
        return excused, bits_of(sure), neurons

    def _sum_for(self, node: int) -> str:
        """A name that nothing else has."""
        name = "_".join(dict.fromkeys(re.findall(r"\w+", self._names[node][1]))) + "_points"
        while name in self._rulebase.text or name in self._schema.positions:
            name += "_"
        return name
