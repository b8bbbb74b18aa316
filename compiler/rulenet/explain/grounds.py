"""The grounds of a decision's score, as a tree of rules and conditions or of synapses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal, TypeVar

import numpy as np

from rulenet.evidence.batch import Evidence
from rulenet.explain.plain import fact
from rulenet.explain.stated import CaseValues
from rulenet.explain.view import NetworkView, RulesView
from rulenet.language.unparse import spell, unquote
from rulenet.language.written import Clause, Phrase
from rulenet.network import Combine, reachable
from rulenet.rulebase import Rule
from rulenet.schema import Input, Output, Range

T = TypeVar("T")

DEPTH = 12
BREADTH = 12
RULES = 5
SYNAPSES = (6, 4, 3)  # by depth


@dataclass(frozen=True)
class Ground:
    """A rival and the `if` before an `else` stand in the way: `holds` says that they do not."""

    kind: Literal["decision", "rule", "guard", "else", "condition", "rival", "synapse"]
    text: str
    excitation: float
    holds: bool | None  # None where a blank leaves it open
    lines: tuple[int, ...] = ()
    weight: float | None = None  # of a synapse
    parts: tuple["Ground", ...] = ()
    omitted: int = 0  # further parts, which matter less or are spelled out elsewhere
    value: str = ""  # what the case has for a test, as in `it is 600`
    operator: str = ""  # that joins the parts of a condition, such as `and` or `sum`
    title: str = ""  # of a rule
    place: str = ""  # `lines` in words: `line 14`, or the row of a table
    is_row: bool = False
    fact: str = ""  # how a condition without parts comes out, in plain words


class RuleGrounds:
    """Spells out each conclusion once, so that a tree is never larger than the rules."""

    def __init__(self, dag: RulesView, view: NetworkView, evidence: Evidence) -> None:
        self._rulebase, self._written, self._places = dag.rulebase, view.written, view.places
        self._values = CaseValues(dag.schema, evidence)
        self._levels: list[float] = dag.excitation(evidence).tolist()
        self._open: list[bool] = dag.evaluator.blanks.undetermined(evidence).tolist()
        self._bar = reachable(dag.compiled.target.bar or 0.5)
        self._spelled: set[int] = set()

    def of(self, decision: int) -> Ground:
        node = self._rulebase.decisions[decision]
        self._spelled = set()
        return self._conclusion(node, depth=0)

    def nearness(self, decision: int) -> tuple[bool, float]:
        """Greater for a decision that a blank leaves open, or whose rules miss by less."""
        node = self._rulebase.decisions[decision]
        return self._open[node], max(map(self._match, self._rules_for(node)), default=0.0)

    def lacking(self, decision: int) -> set[int]:
        """The inputs behind the conditions that its nearest rule fails."""
        rules, owners = (
            self._rules_for(self._rulebase.decisions[decision]),
            self._rulebase.schema.receptor_inputs,
        )
        if not rules:
            return set()
        rule = max(rules, key=self._match)
        failing = (node for node in _demands(rule) if not self._holds(node))
        return {owners[node] for node in self._rulebase.behind(failing) if node < len(owners)}

    def _rules_for(self, node: int) -> list[Rule]:
        return [self._rulebase.rules[i] for i in self._rulebase.support.get(node, ())]

    def _holds(self, node: int) -> bool | None:
        return None if self._open[node] else self._levels[node] >= self._bar

    def _match(self, rule: Rule) -> float:
        nodes = _demands(rule)
        return sum(self._levels[node] for node in nodes) / max(len(nodes), 1)

    def _conclusion(self, node: int, depth: int) -> Ground:
        """With the rules that excite it or, if none does, those that come nearest."""
        levels, rules = self._levels, self._rules_for(node)
        ground = Ground("condition", self._rulebase.labels[node], levels[node], self._holds(node))
        ground = _told(ground, ground.text)
        if node in self._spelled or depth >= DEPTH:
            return replace(ground, omitted=len(rules))
        self._spelled.add(node)
        rules = [rule for rule in rules if levels[rule.node] or self._open[rule.node]] or rules
        rules = sorted(rules, key=lambda rule: (-levels[rule.node], -self._match(rule)))
        ground = _with_parts(ground, rules, RULES, lambda rule: self._rule(rule, depth + 1))
        told = [part for rule in ground.parts for part in rule.parts if part.kind == "rival"]
        rivals = tuple(rival for rival in self._outranking(node) if rival not in told)
        return replace(ground, parts=ground.parts + rivals)

    def _condition(self, phrase: Phrase, depth: int) -> Ground:
        node = self._node(phrase)
        ground = Ground(
            "condition", self._written.quote(phrase), self._levels[node], self._holds(node)
        )
        if not phrase.parts:
            return self._test(ground, phrase, depth)
        if depth >= DEPTH:
            return _told(replace(ground, omitted=len(phrase.parts)), ground.text)
        owners = [choice.owner for choice in self._written.choices(phrase)]
        if owners and isinstance(owners[0], Input) and all(x is owners[0] for x in owners):
            inputs = [self._rulebase.schema.positions[owners[0].name]]
            ground = replace(ground, value=self._values.remark(inputs, ground.text))
        return self._with_phrases(replace(ground, operator=phrase.operator), phrase.parts, depth)

    def _test(self, ground: Ground, test: Phrase, depth: int) -> Ground:
        choices, positions = self._written.choices(test), self._rulebase.schema.positions
        nodes = [node for choice in choices for node in self._written.conclusions(choice)]
        in_full = _in_full(ground.text, choices[0].owner) if choices else ground.text
        if not nodes:
            inputs = [positions[choice.owner.name] for choice in choices]
            ground = _told(ground, in_full, self._values.remark(inputs, in_full))
            return replace(ground, value=self._values.remark(inputs, ground.text))
        ground = _told(ground, in_full)
        if isinstance(owner := choices[0].owner, Output) and choices[0].spans:
            if owner.adds:
                total = self._total(owner, nodes, choices[0].spans)
                ground = _told(replace(ground, value=total), in_full, total)
            rules = [rule for node in nodes for rule in self._rules_for(node)]
            rules = [rule for rule in rules if self._levels[rule.node] or self._open[rule.node]]
            return _with_parts(
                replace(ground, operator=owner.policy.value), rules, BREADTH, self._cited
            )
        if nodes == [self._node(test)]:
            return replace(self._conclusion(nodes[0], depth), text=ground.text, fact=ground.fact)
        return _with_parts(ground, nodes, BREADTH, lambda node: self._conclusion(node, depth + 1))

    def _total(self, output: Output, nodes: list[int], spans: Sequence[Range]) -> str:
        """A sum, and how far it is from where a test wants it."""
        if any(self._open[node] for node in nodes):
            return ""
        levels = [self._levels[node] for node in nodes]
        terms = (
            Fraction(str(x.value or 0)) * Fraction(y)
            for x, y in zip(output.amounts, levels, strict=True)
        )
        total = sum(terms, Fraction())
        if any(0 < level < 1 for level in levels):
            return f"it is about {float(total):.3g}"
        remark, span = f"it is {float(total):.12g}", spans[0]
        if len(spans) == 1 and total < span.low and (gap := Fraction(str(span.low)) - total):
            return f"{remark}, {float(gap):.12g} short{' of the bound' * (not span.low_closed)}"
        if len(spans) == 1 and total > span.high and (gap := total - Fraction(str(span.high))):
            return f"{remark}, {float(gap):.12g} over{' the bound' * (not span.high_closed)}"
        return remark

    def _node(self, phrase: Phrase) -> int:
        node = self._written.node(phrase)
        assert node is not None
        return node

    def _outranking(self, node: int) -> tuple[Ground, ...]:
        """The strongest higher value of an output with priorities."""
        rulebase, schema = self._rulebase, self._rulebase.schema
        for output, values in zip(schema.outputs, schema.output_slices, strict=True):
            if output.ranked and node in (ranks := rulebase.decisions[values])[1:]:
                rival = max(ranks[: ranks.index(node)], key=self._levels.__getitem__)
                return self._rivals([rival])
        return ()

    def _rivals(self, nodes: Sequence[int]) -> tuple[Ground, ...]:
        levels, labels = self._levels, self._rulebase.labels
        rivals = sorted((n for n in nodes if levels[n] or self._open[n]), key=lambda n: -levels[n])
        return tuple(
            Ground(
                "rival", labels[n], levels[n], None if self._open[n] else 1 - levels[n] >= self._bar
            )
            for n in rivals[:BREADTH]
        )

    def _cited(self, rule: Rule) -> Ground:
        level, holds = self._levels[rule.node], self._holds(rule.node)
        wording = self._places.beside(rule.line, self._written.wording(rule))
        return self._at(rule.line, Ground("rule", wording, level, holds, title=rule.title))

    def _at(self, line: int, ground: Ground) -> Ground:
        place, is_row = self._places.of([line]), line in self._places.rows
        return replace(ground, lines=(line,), place=place, is_row=is_row)

    def _rule(self, rule: Rule, depth: int) -> Ground:
        ground, node = self._cited(rule), rule.node
        if rule.otherwise:
            return replace(ground, parts=self._rivals(self._rulebase.nodes[node].operands))
        clauses = self._written.clauses(rule)
        if not clauses[-1].is_else:
            ground = self._with_phrases(ground, clauses.pop().conjuncts, depth)
        guards = [(clause, phrase) for clause in clauses for phrase in clause.conjuncts]
        if len(guards) > BREADTH:
            guards.sort(key=lambda pair: self._holds(self._node(pair[1])) is (not pair[0].is_else))
        parts = tuple(self._guard(*pair, depth + 1) for pair in guards[:BREADTH])
        if ground.parts:  # then an `else` that was reached needs no more than its line
            parts = tuple(_folded(x) if x.kind == "else" and x.holds else x for x in parts)
        omitted = ground.omitted + len(guards) - len(parts)
        return replace(ground, parts=parts + ground.parts, omitted=omitted)

    def _guard(self, clause: Clause, phrase: Phrase, depth: int) -> Ground:
        ground = self._at(clause.line, replace(self._condition(phrase, depth), kind="guard"))
        if not clause.is_else:
            return ground
        holds = None if ground.holds is None else 1 - ground.excitation >= self._bar
        return replace(ground, kind="else", holds=holds)

    def _with_phrases(self, ground: Ground, phrases: Sequence[Phrase], depth: int) -> Ground:
        """In the order written. Of too many, those that explain the whole are kept."""
        telling = sorted(phrases, key=lambda x: self._holds(self._node(x)) != ground.holds)
        kept = sorted(telling[:BREADTH], key=lambda phrase: phrase.span) + telling[BREADTH:]
        return _with_parts(ground, kept, BREADTH, lambda x: self._condition(x, depth + 1))


class SynapseGrounds:
    """For a trained network: the synapses that do most to excite or to silence each neuron."""

    def __init__(self, view: NetworkView, evidence: Evidence) -> None:
        self._network, self._levels = view.network, view.excitation(evidence)
        self._excited, self._places = view.excited(self._levels), view.places

    def of(self, decision: int) -> Ground:
        return self._neuron(int(self._network.decisions[decision]), None, depth=0)

    def nearness(self, decision: int) -> tuple[bool, float]:
        return False, 0.0

    def lacking(self, decision: int) -> set[int]:
        return set()

    def _neuron(self, neuron: int, weight: float | None, depth: int) -> Ground:
        network, excited = self._network, bool(self._excited[neuron])
        name, lines = network.names[neuron], tuple(network.lines[neuron])
        ground = Ground("synapse", name, float(self._levels[neuron]), excited, lines, weight)
        ground = replace(ground, place=self._places.of(lines))
        synapses = slice(*network.offsets[neuron : neuron + 2])
        sources, weights = network.sources[synapses], network.weights[synapses]
        if depth == len(SYNAPSES):
            return replace(ground, omitted=len(sources))
        # A synapse helps by as much as it could do worse, and hinders by as much as it could help.
        levels = self._levels[sources]
        effects = np.abs(weights * np.where((weights > 0) == excited, levels, 1 - levels))
        is_sum = network.combines[neuron] == Combine.SUM

        def part(i: int) -> Ground:
            return self._neuron(int(sources[i]), float(weights[i]) if is_sum else None, depth + 1)

        order = np.lexsort((-np.abs(weights), -effects)).tolist()
        telling = int((effects >= effects.max(initial=0) / 10).sum())
        return _with_parts(ground, order, min(telling, SYNAPSES[depth]), part)


def _in_full(test: str, owner: Input | Output) -> str:
    """A value that stands alone, with whose it is: `car = truck`."""
    word = unquote(test) if test.startswith('"') else test
    is_value = word != owner.name and word in owner.values
    return f"{spell(owner.name)} = {test}" if is_value else test


def _told(ground: Ground, condition: str, value: str = "") -> Ground:
    return replace(ground, fact=fact(condition, ground.holds, ground.excitation, value))


def _demands(rule: Rule) -> list[int]:
    return [*rule.conditions, *([] if rule.guard is None else [rule.guard])]


def _folded(ground: Ground) -> Ground:
    return replace(ground, parts=(), omitted=ground.omitted + len(ground.parts))


def _with_parts(
    ground: Ground, items: Sequence[T], limit: int, part: Callable[[T], Ground]
) -> Ground:
    parts = tuple(map(part, items[:limit]))
    return replace(ground, parts=parts, omitted=len(items) - len(parts))
