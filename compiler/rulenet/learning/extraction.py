"""Reads a trained network back as a rule file."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from rulenet.compiled import Compiled
from rulenet.engine import Engine
from rulenet.errors import RulenetError
from rulenet.language.unparse import equality, field_line, input_line, output_lines, spell
from rulenet.learning.examples import Data, receptors
from rulenet.learning.revision import (
    EVERYWHERE,
    Clause,
    Draft,
    InputTests,
    Premise,
    bits_of,
    holding,
    revised,
    useless,
)
from rulenet.learning.situations import receptors_of, situations, table_of
from rulenet.learning.training import winners
from rulenet.rulebase import Op
from rulenet.sources import compile_text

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

    @property
    def agreement(self) -> float:
        return self.agreed / self.rows


def learned_rules(compiled: Compiled) -> str:
    return _written(compiled)[0]


def extract(compiled: Compiled, data: Data | None = None) -> Extraction:
    """`data` only measures the rules. Without it, that is done on fresh made-up situations."""
    if not compiled.target.training:
        raise RulenetError("this network is not trained, so its rules are those it was given")
    text, changes = _written(compiled)
    rules, schema = compile_text(text, "fuzzy", "<learned rules>"), compiled.schema
    data = data or Data(table_of(schema, situations(compiled.rulebase, schema, seed=1)))
    with data.frame(schema) as frame:
        if frame.is_empty():
            raise RulenetError("the table has no rows to compare on")
        agreed = _agreed(compiled, rules, frame)
    return Extraction(text, tuple(changes), len(frame), agreed)


def _agreed(first: Compiled, second: Compiled, frame: pl.DataFrame) -> int:
    won = [winners(c.schema, c.network, receptors(c.schema, frame)) for c in (first, second)]
    return int((won[0] == won[1]).all(axis=1).sum())


def _written(compiled: Compiled) -> tuple[str, list[Change]]:
    editor, schema = RuleEditor(compiled), compiled.schema
    read = _names_read(editor, {output.name for output in schema.outputs})
    rules, defaults, changes = [], [], []
    for node, drafts in editor.drafts.items():
        owner, conclusion = editor.names[node]
        defaults += [f"otherwise {conclusion}"] * (node in editor.defaults and owner in read)
        for draft in drafts:
            clauses = draft.original, draft.clause if owner in read else None
            before, after = (clause and f"if {clause} then {conclusion}" for clause in clauses)
            rules += [after] if after else []
            changes += [Change(draft.line or None, before, after)] if before != after else []
    if not rules and not defaults:
        help = "it hardly ever decides, or by many weak signs; train it on more rows"
        raise RulenetError("no short rule describes this network", help)
    used, order = schema.plan(()) if schema.sources else ((), [])
    fields = [
        schema.fields[index]
        for index in (*used, *order)
        if index in schema.computed_with or index in order
    ]
    read |= {field.name for field in fields}
    inputs = [x for x in schema.inputs if x.name in read and not x.field.expression]
    # Declaring an inferred event would turn it from absent to blank where it is not named.
    declared = (
        [] if all(x.inferred for x in inputs) and not fields else list(map(input_line, inputs))
    )
    declared += [field_line(x) for x in fields if x.expression or x in schema.operands]
    declared += [line for output in schema.outputs for line in output_lines(output)]
    changes.sort(key=lambda change: (change.line is None, change.line))
    return "\n".join([*declared, "", *rules, *defaults, ""]), changes


def _names_read(editor: "RuleEditor", outputs: set[str]) -> set[str]:
    read, count = set(outputs), 0
    while count < (count := len(read)):
        for node, drafts in reversed(editor.drafts.items()):
            if editor.names[node][0] in read:
                read.update(*(draft.clause.reads for draft in drafts if draft.clause))
    return read


class RuleEditor:
    def __init__(self, compiled: Compiled) -> None:
        self._schema, self._network = schema, network = compiled.schema, compiled.network
        self._rulebase = rulebase = compiled.rulebase
        states = situations(rulebase, schema, seed=0)
        self._x = receptors_of(schema, states)
        self._tests = {i: InputTests(schema.inputs[i], column) for i, column in states.items()}
        self._won = [bits_of(column) for column in winners(schema, network, self._x).T]
        self._neurons = {name: neuron for neuron, name in enumerate(network.names)}
        self._conditions: dict[int, Premise] = {}  # by node
        self._clauses: dict[int, Clause] = {}

        self.drafts: dict[int, list[Draft]] = {}  # by the node of their conclusion
        self.defaults = {rule.conclusions[0] for rule in rulebase.rules if rule.otherwise}
        self._support = {
            node: [rulebase.rules[i] for i in positions if not rulebase.rules[i].otherwise]
            for node, positions in rulebase.support.items()
        }
        self.names = {node: self._name(node) for node in [*self._support, *rulebase.decisions]}

        spelled = [rule.node for rules in self._support.values() for rule in rules]
        for node in sorted(rulebase.behind(spelled, stop=self.names) | self.names.keys()):
            self._conditions[node] = self._condition(node)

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
            owner, text = self.names[node]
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
        originals = [(self._clause(rule.node), rule.line) for rule in self._support.get(node, ())]
        drafts = self.drafts[node] = [Draft(clause, clause, line) for clause, line in originals]
        if node in self._rulebase.decisions:
            decision = self._rulebase.decisions.index(node)
            wanted, excused, neurons = self._won[decision], *self._contest(decision)
        elif self._rulebase.names[node] in self._neurons:
            neurons, excused = [self._neurons[self._rulebase.names[node]]], 0
            wanted = bits_of(Engine(self._network, neurons).run(self._x)[:, 0] >= 0.5)
        else:
            return holding(drafts)
        # Where `otherwise` gives the value, its rules need only keep out of the others' way.
        is_default, unwanted = node in self.defaults, EVERYWHERE ^ (wanted | excused)
        sought = wanted * (not is_default)
        drafts = revised(drafts, sought, unwanted, self._offered(neurons))
        # A decision is declared, so unlike an intermediate conclusion it can do without rules.
        if node in self._rulebase.decisions and useless(drafts, sought, unwanted):
            drafts = [Draft(None, clause, line) for clause, line in originals]
        self.drafts[node] = drafts
        return wanted if is_default or excused else holding(drafts)

    def _contest(self, decision: int) -> tuple[int, list[int]]:
        """Where a value of higher priority wins, and the neurons of all its output's values."""
        parts = zip(self._schema.outputs, self._schema.output_slices, strict=True)
        output, values = next(part for part in parts if decision < part[1].stop)
        excused = 0
        for higher in self._won[values.start : decision] * output.ranked:
            excused |= higher
        return excused, self._network.decisions[values].tolist()

    def _offered(self, neurons: list[int]) -> list[Premise]:
        """InputTests of the inputs that reach the neurons."""
        reaching = self._network.upstream(neurons)
        inputs = (i for i in self._tests if reaching[self._schema.input_slices[i]].any())
        return [condition for input in inputs for condition in self._tests[input].simple()]
