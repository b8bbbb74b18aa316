"""Joins the branches of a rule file and their conclusions into one `RuleBase`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from lark import Token

from rulenet.errors import RulenetError, suggestion
from rulenet.language.dag import Conditions
from rulenet.language.parser import finite
from rulenet.language.resolver import Fact, Resolver
from rulenet.language.syntax import Conclusion, Mistake, Problems, RuleFile
from rulenet.language.vocabulary import Vocabulary
from rulenet.rulebase import Rule, RuleBase
from rulenet.schema import Output, Policy, Schema
from rulenet.target import TARGETS

# A branch by its index, a fact as the rules give it, or an output's `otherwise` by its name.
Step = int | Fact | str


def link(
    file: RuleFile,
    vocabulary: Vocabulary,
    problems: Problems,
    conditions: Callable[[Schema, Resolver, Problems], Conditions] = Conditions,
) -> RuleBase:
    resolver, target = Resolver(vocabulary), _target(file, problems)
    outputs = _with_payoffs(vocabulary.outputs, file, resolver, problems)
    optional = tuple(x.name.value for x in file.inputs if x.optional)
    schema = Schema(tuple(vocabulary.inputs), outputs, vocabulary.operands, optional)
    names: set[str] = set()
    for name, *_ in file.named:
        if name in names:
            problems.add(
                Mistake(name, f"two rules are named `{name}`", "give each its own").problem
            )
        names.add(name)
    linker = _Linker(
        file, vocabulary, schema, resolver, conditions(schema, resolver, problems), problems
    )
    for step in linker.steps():
        linker.take(step)
    problems.raise_any()
    if clash := schema.clash():
        raise RulenetError(f"{problems.filename}: {clash}")
    return linker.finish(target)


class _Linker:
    def __init__(
        self,
        file: RuleFile,
        vocabulary: Vocabulary,
        schema: Schema,
        resolver: Resolver,
        conditions: Conditions,
        problems: Problems,
    ) -> None:
        self.branches, self.schema, self.problems = file.branches, schema, problems
        self.conditions = conditions
        self.dag = self.conditions.dag
        self.owners = {n: o for n, o in vocabulary.owners.items() if isinstance(o, Output)}
        self.chained = not vocabulary.read.isdisjoint(self.owners)
        self.owners |= {out.name: out for out in schema.outputs if out.policy is Policy.REPORT}
        self.headings = file.headings

        self.concluded: list[list[Fact]] = []
        self.support: dict[Fact, list[int]] = defaultdict(list)
        for index, branch in enumerate(file.branches):
            self.concluded.append([])
            for conclusion in branch.conclusions:
                with problems:
                    fact = resolver.conclusion(conclusion)
                    self.concluded[index].append(fact)
                    self.support[fact].append(index)
        self.defaults: dict[str, tuple[int, Token, Conclusion]] = {}
        for keyword, conclusions in file.defaults:
            for conclusion in conclusions:
                with problems:
                    name, position = resolver.conclusion(conclusion)
                    if name in self.defaults:
                        message = f"`{name}` has a second `otherwise`"
                        raise Mistake(conclusion.value, message, "keep one of them")
                    self.defaults[name] = position, keyword, conclusion

        self.firing: dict[int, int] = {}
        self.operands: dict[int, tuple[int, ...]] = {}
        self.given: dict[Fact, int] = {}
        self.outranking: dict[str, int] = {}
        self.unmatched: dict[str, int] = {}

    def steps(self) -> Iterable[Step]:
        facts = [fact for name in self.owners for fact in self._facts(name)]
        steps: list[Step] = [*range(len(self.branches)), *facts, *self.defaults]
        if not self.chained:
            return steps
        try:
            return _in_order(steps, self._needs)
        except _Cycle as cycle:
            self._report_cycle(cycle.steps)
            return ()

    def take(self, step: Step) -> None:
        if isinstance(step, int):
            self._add_branch(step)
        elif isinstance(step, str):
            self._add_default(step)
        else:
            self._add_fact(step)

    def finish(self, target: str | None) -> RuleBase:
        self.dag.line = 0
        names = [output.name for output in self.schema.outputs]
        competing = {name for name in names if self.owners[name].competes}
        unmatched = tuple(self._unmatched(n) if n in competing else self.dag.false for n in names)
        facts = self.conditions.facts
        return RuleBase(
            text=self.problems.text,
            schema=self.schema,
            nodes=self.dag.nodes,
            rules=sorted(self._rules(), key=lambda rule: rule.start),
            decisions=tuple(facts[fact] for name in names for fact in self._facts(name)),
            unmatched=unmatched,
            undecided=tuple(
                self.dag.false if name in self.defaults else node
                for name, node in zip(names, unmatched, strict=True)
            ),
            names=self.conditions.names | {node: self._name(fact) for fact, node in facts.items()},
            lines=self.dag.lines,
            spans=self.conditions.spans,
            target=target,
            computed=tuple(name for name, owner in self.owners.items() if owner.amounts),
        )

    def _facts(self, name: str) -> list[Fact]:
        return [(name, position) for position in range(len(self.owners[name].values))]

    def _is_default(self, fact: Fact) -> bool:
        return fact[0] in self.defaults and self.defaults[fact[0]][0] == fact[1]

    def _name(self, fact: Fact) -> str:
        owner = self.owners[fact[0]]
        full = owner.decisions[fact[1]]
        return owner.name if owner.yes_no else self.schema.short_names.get(full, full)

    def _needs(self, step: Step) -> Iterator[Step]:
        if isinstance(step, int):
            branch = self.branches[step]
            if branch.parent is not None:
                yield branch.parent
            for fact in self.conditions.facts_read(branch.condition):
                yield fact[0] if self._is_default(fact) else fact
        elif isinstance(step, str):
            yield from self._facts(step)
        else:
            name, position = step
            yield from self.support.get(step, ())
            if self.owners[name].ranked and position:
                yield name, position - 1

    def _report_cycle(self, steps: list[Step]) -> None:
        facts = [(s, self.defaults[s][0]) if isinstance(s, str) else s for s in steps]
        names = list(dict.fromkeys(self._name(fact) for fact in facts if not isinstance(fact, int)))
        chain = [*names[:20], *["…"] * (len(names) > 20), names[0]]
        branch = self.branches[next(step for step in steps if isinstance(step, int))]
        message = f"the rules form a cycle: {' -> '.join(chain)}"
        help = "a conclusion cannot depend on itself"
        self.problems.add(Mistake(branch.keyword, message, help).problem)

    def _add_branch(self, index: int) -> None:
        keyword, parent, condition, _ = self.branches[index]
        self.dag.line = keyword.line or 0
        operands = []
        with self.problems:
            operands = self.conditions.operands(condition, keyword)
        self.operands[index] = tuple(operands)
        if parent is not None:
            operands.append(self.firing[parent])
        self.firing[index] = self.dag.all_of(operands)

    def _add_fact(self, fact: Fact) -> None:
        dag, name = self.dag, fact[0]
        dag.line = 0
        support = self.support.get(fact, ())
        operands = [self.firing[branch] for branch in support]
        if self.owners[name].policy is Policy.REPORT:
            operands = [dag.true]
        if self.owners[name].ranked:
            ruled, higher = dag.any_of(operands), self.outranking.get(name, dag.false)
            operands = [dag.all_of([ruled, dag.none_of([higher])])]
            self.outranking[name] = dag.any_of([higher, ruled])
        if self._is_default(fact):
            self.given[fact] = dag.any_of(operands)
        else:
            self.given[fact] = self._conclude(fact, operands)

    def _add_default(self, name: str) -> None:
        position, keyword, _ = self.defaults[name]
        self.dag.line = keyword.line or 0
        node = self._conclude((name, position), [self.given[name, position], self._unmatched(name)])
        self.dag.lines[node].append(self.dag.line)

    def _conclude(self, fact: Fact, operands: list[int]) -> int:
        node = self.conditions.facts[fact] = self.dag.conclusion(operands)
        support = self.support.get(fact, ())
        self.dag.lines[node] += [self.branches[branch].keyword.line or 0 for branch in support]
        return node

    def _unmatched(self, name: str) -> int:
        if name not in self.unmatched:
            self.unmatched[name] = self.dag.none_of(self.given[fact] for fact in self._facts(name))
        return self.unmatched[name]

    def _rules(self) -> Iterator[Rule]:
        facts = self.conditions.facts
        for index, (keyword, parent, _, conclusions) in enumerate(self.branches):
            if conclusions:
                guard = None if parent is None else self.firing[parent]
                nodes = tuple([facts[fact] for fact in dict.fromkeys(self.concluded[index])])
                place = _place(keyword, conclusions[-1])
                yield Rule(
                    *place,
                    self.firing[index],
                    guard,
                    self.operands[index],
                    nodes,
                    **self._heading(keyword),
                )
        for name, (position, keyword, conclusion) in self.defaults.items():
            place, nodes = _place(keyword, conclusion), (facts[name, position],)
            yield Rule(
                *place,
                self.unmatched[name],
                None,
                (),
                nodes,
                otherwise=True,
                **self._heading(keyword),
            )

    def _heading(self, keyword: Token) -> dict[str, Any]:
        named = self.headings.get(keyword.start_pos)
        return {"name": named.name.value, "title": named.title} if named else {}


def _target(file: RuleFile, problems: Problems) -> str | None:
    with problems:
        for name in file.targets:
            if name not in TARGETS:
                help = suggestion(name, TARGETS, f"choose one of {', '.join(TARGETS)}")
                raise Mistake(name, f"unknown target `{name}`", help)
            if name is not file.targets[0]:
                raise Mistake(name, "the rules name a second target", "keep one of them")
    return file.targets[0].value if file.targets else None


def _place(keyword: Token, last: Conclusion) -> tuple[int, int, int]:
    return keyword.line or 0, keyword.start_pos or 0, last.value.end_pos or 0


def _with_payoffs(
    outputs: list[Output], file: RuleFile, resolver: Resolver, problems: Problems
) -> tuple[Output, ...]:
    payoffs: dict[str, dict[int, float]] = {output.name: {} for output in outputs}
    for conclusion, amount in file.payoffs:
        with problems:
            name, position = resolver.conclusion(conclusion)
            value = conclusion.value
            if name not in payoffs or any(out.amounts for out in outputs if out.name == name):
                raise Mistake(
                    value, f"`{value}` is not a decision", "only the values of outputs have payoffs"
                )
            if position in payoffs[name]:
                raise Mistake(value, f"`{value}` has a second payoff", "keep one of them")
            if abs(finite(amount)) > 1e38:
                raise Mistake(amount, f"`{amount}` is too large", "payoffs go up to 1e38")
            payoffs[name][position] = float(amount)
    return tuple(
        replace(output, payoffs=tuple(given.get(i, 0.0) for i in range(len(output.values))))
        if (given := payoffs[output.name])
        else output
        for output in outputs
    )


class _Cycle(Exception):
    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps


def _in_order(steps: list[Step], needs: Callable[[Step], Iterable[Step]]) -> Iterator[Step]:
    import networkx as nx

    graph: nx.DiGraph[Step] = nx.DiGraph()
    graph.add_nodes_from(steps)
    graph.add_edges_from((need, step) for step in steps for need in needs(step))
    try:
        return iter(list(nx.topological_sort(graph)))
    except nx.NetworkXUnfeasible:
        # Searching one tangle only keeps this linear.
        tangle = next(part for part in nx.strongly_connected_components(graph) if len(part) > 1)
        start = next(step for step in steps if step in tangle)
        edges = nx.find_cycle(graph.subgraph(tangle), start)
        raise _Cycle([edge[0] for edge in edges]) from None
