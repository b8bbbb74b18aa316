"""Revises a trained network's original rules, one conclusion at a time, from the inputs up."""

from rulenet.engine import Engine
from rulenet.errors import RulenetError
from rulenet.language import spell
from rulenet.learning.conditions import EVERYWHERE, Clause, Condition, Tests, bits_of
from rulenet.learning.revision import Draft, holding, revised, useless
from rulenet.learning.sigmoids import behind
from rulenet.learning.situations import receptors_of, situations
from rulenet.learning.training import winners
from rulenet.rulebase import Op
from rulenet.runtime.compiled import Compiled

_LONGEST_CONDITION = 100_000  # characters; a chain of `xor` doubles with each link


class Reviser:
    def __init__(self, compiled: Compiled) -> None:
        self._schema, self._network = schema, network = compiled.schema, compiled.network
        self._rulebase = rulebase = compiled.rulebase
        states = situations(rulebase, schema, seed=0)
        self._x = receptors_of(schema, states)
        self._tests = {i: Tests(schema.inputs[i], column) for i, column in states.items()}
        self._won = [bits_of(column) for column in winners(schema, network, self._x).T]
        self._neurons = {name: neuron for neuron, name in enumerate(network.names)}
        self._conditions: dict[int, Condition] = {}  # by node
        self._clauses: dict[int, Clause] = {}

        self.drafts: dict[int, list[Draft]] = {}  # by the node of their conclusion
        self.defaults = {rule.conclusions[0] for rule in rulebase.rules if rule.otherwise}
        self._support = {
            node: [rulebase.rules[i] for i in positions if not rulebase.rules[i].otherwise]
            for node, positions in rulebase.support.items()
        }
        self.names = {node: self._name(node) for node in [*self._support, *rulebase.decisions]}

        spelled = [rule.node for rules in self._support.values() for rule in rules]
        for node in sorted(behind(rulebase, spelled, stop=self.names) | self.names.keys()):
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
        return owner, f"{spell(owner)} = {spell(value, value=True)}" if value else spell(owner)

    def _condition(self, node: int) -> Condition:
        op, operands, quorum = self._rulebase.nodes[node]
        own = self._rulebase.schema
        if op is Op.EVENT:
            input = own.receptor_inputs[node]
            return self._tests[input].of(frozenset([node - own.input_slices[input].start]))
        if op is Op.CONCLUSION:
            owner, text = self.names[node]
            return Condition(text, self._revise(node), frozenset([owner]))
        parts = [self._conditions[operand] for operand in operands]
        tests = parts[0].tests if parts else next(iter(self._tests.values()))
        if tests and op is not Op.ATLEAST and all(part.tests is tests for part in parts):
            sets = [part.states for part in parts]
            states = tests.every.intersection(*sets) if op is Op.AND else frozenset().union(*sets)
            condition = tests.of(states)
        else:
            clause = Clause.of((), parts, {Op.AND: len(parts), Op.ATLEAST: quorum}.get(op, 1))
            condition = self._enclosed(clause)
            if op is not Op.NOT:
                self._clauses[node] = clause
        return condition.negated() if op is Op.NOT else condition

    def _enclosed(self, clause: Clause) -> Condition:
        if len(text := str(clause)) > _LONGEST_CONDITION:
            raise RulenetError("a condition is too long to write out", "give its parts names")
        enclosed = len(clause.conditions) == 1 and text.startswith("(")
        bare = clause.quorum > 1 or text.isidentifier() or enclosed
        return Condition(text if bare else f"({text})", clause.holds, clause.reads)

    def _clause(self, node: int) -> Clause:
        """A rule with its guards spread out, and its first `|` or `atleast` open to edits."""
        required: list[Condition] = []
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

    def _offered(self, neurons: list[int]) -> list[Condition]:
        """Tests of the inputs that reach the neurons."""
        reaching = self._network.upstream(neurons)
        inputs = (i for i in self._tests if reaching[self._schema.input_slices[i]].any())
        return [condition for input in inputs for condition in self._tests[input].simple()]
