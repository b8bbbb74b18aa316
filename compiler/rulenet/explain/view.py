"""What each neuron is, what it is called, and how far a case excites it."""

import re
from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from rulenet.errors import RulenetError, listing, printable, suggestion
from rulenet.evidence.batch import Evidence
from rulenet.explain.matrix import SuccessorMatrix
from rulenet.importers import Places
from rulenet.language.unparse import within
from rulenet.language.written import Written
from rulenet.network import Array, Combine, Network, NetworkBuilder, Transfer
from rulenet.rulebase import Op
from rulenet.runtime.evaluator import Evaluator
from rulenet.schema import Input, Output
from rulenet.words import Lookup, fold

if TYPE_CHECKING:
    import networkx as nx

Names = str | Iterable[str]

_NAMES_COMPARED = 2000


class Role(StrEnum):
    RECEPTOR = "receptor"
    CONJUNCTOR = "conjunctor"
    DISJUNCTOR = "disjunctor"
    NEGATION = "negation"
    QUORUM = "at least"
    CONSTANT = "constant"
    TRAINED = "trained"
    CONCLUSION = "conclusion"  # only in the rules' DAG


ROLES = {
    Op.EVENT: Role.RECEPTOR,
    Op.NOT: Role.NEGATION,
    Op.AND: Role.CONJUNCTOR,
    Op.OR: Role.DISJUNCTOR,
    Op.ATLEAST: Role.QUORUM,
    Op.CONCLUSION: Role.DISJUNCTOR,
}
_OPERATORS = {
    Role.CONJUNCTOR: "… & …",
    Role.DISJUNCTOR: "… | …",
    Role.NEGATION: "not …",
    Role.QUORUM: "at least …",
}
_RANGE = re.compile(r"=[(\[]")  # in a name that the compiler made up


class NetworkView:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.compiled, self.schema = evaluator, evaluator.compiled, evaluator.schema
        self.learned = bool(
            evaluator.target.training
        )  # its weights, not its wiring, tell the story

    @cached_property
    def network(self) -> Network:
        return self.compiled.network

    @cached_property
    def roles(self) -> list[Role]:
        roles = [self._role(neuron) for neuron in range(len(self.network))]
        if len(neurons := self.compiled.lowered.neurons):
            pairs = zip(self.compiled.rulebase.nodes, neurons.tolist(), strict=True)
            # Backwards, since a conclusion may share the neuron of an earlier node.
            for node, neuron in reversed(list(pairs)):
                if node.operands:
                    roles[neuron] = ROLES[node.op]
        return roles

    @cached_property
    def places(self) -> Places:
        return Places(self.compiled.text)

    @cached_property
    def written(self) -> Written:
        return Written(self.compiled.rulebase)

    @cached_property
    def nodes(self) -> dict[int, int]:
        """The last node of the rules that each neuron computes, where the target keeps track."""
        return {neuron: node for node, neuron in enumerate(self.compiled.lowered.neurons.tolist())}

    def caption(self, neuron: int, length: int) -> str:
        """As written. A longer formula gives way to its operator."""
        name, role, schema = self.network.names[neuron], self.roles[neuron], self.schema
        if role is Role.RECEPTOR:
            input = schema.inputs[index := schema.receptor_inputs[neuron]]
            spans = input.ranges[neuron - schema.input_slices[index].start :]
            return within(input.field, spans[0]) if input.is_cut and spans else name
        if role not in _OPERATORS or name in self._given_names:
            return name
        node = self.nodes.get(neuron)
        if node is not None and (phrase := self.written.phrases.get(node)):
            if len(words := self.written.quote(phrase)) <= length or not phrase.parts:
                return words
        elif len(name) <= length and not _RANGE.search(name):
            return name
        quorum = role is Role.QUORUM and re.match(r"atleast\((\d+)", name)
        return f"at least {quorum[1]} of …" if quorum else _OPERATORS[role]

    @cached_property
    def _given_names(self) -> set[str]:
        return set(self.network.names if self.learned else self.compiled.rulebase.names.values())

    def excitation(self, evidence: Evidence) -> Array:
        """What each neuron puts out for one case or, where scores are chances, its chance."""
        return self.evaluator.engines.excitation(evidence)

    def settled_scores(self, evidence: Evidence) -> dict[int, float]:
        """Those of one filling, by column, for each output that no blank changes.

        On the even spread its winner could be seen to lose.
        """
        evaluator, schema = self.evaluator, self.schema
        if self.learned or evaluator.target.chances or not evidence.blank.any():
            return {}
        firsts = np.array([evidence.unknown[0, events].argmax() for events in schema.input_slices])
        answers = evaluator.answers(evidence)
        scores = evaluator.answers(evidence.filled(schema, firsts)).scores[0].tolist()
        return {
            column: scores[column]
            for output, values in enumerate(schema.output_slices)
            if answers.complete(output)[0]
            for column in (*range(values.start, values.stop), len(schema.decisions) + output)
        }

    def excited(self, excitation: Array) -> Array:
        """A mask of the neurons above 0. A sigmoid always is, so it must reach one half."""
        sigmoid = self.network.transfers == Transfer.SIGMOID
        return np.where(sigmoid, excitation >= 0.5, excitation > 0)

    def find(self, names: Names) -> list[int]:
        """Neurons by name. An input or output stands for all its events or values."""
        if not isinstance(names, Iterable):
            raise RulenetError(f"expected the name of a neuron, not {names!r}")
        given = [names] if isinstance(names, str) else map(str, names)
        return list(dict.fromkeys(neuron for name in given for neuron in self._find(name)))

    def _find(self, text: str) -> list[int]:
        """Names are separated by commas, but may hold them too, as `speed=[90, 110)` does."""
        found, pending = [], ""
        for piece in [text] if self._lookup.all(text) else text.split(","):
            matches = self._lookup.all(pending + piece)
            if len(matches) > 1:
                names = [self.network.names[neuron] for match in matches for neuron in match]
                raise RulenetError(
                    f"`{printable(piece)}` is ambiguous", f"it fits {listing(names)}"
                )
            found += matches[0] if matches else []
            pending = "" if matches else f"{pending}{piece},"
        if pending:
            name = pending.partition(",")[0].strip()
            network = self.network
            known = [network.names[neuron] for neuron in network.decisions]
            help = f"the decisions are {listing(known)}"
            help = suggestion(name, [*known, *network.names[:_NAMES_COMPARED]], help)
            raise RulenetError(f"no neuron is named `{printable(name)}`", help)
        return found

    @cached_property
    def _lookup(self) -> Lookup[list[int]]:
        schema, network = self.schema, self.network
        receptors, decisions = list(range(network.receptor_count)), network.decisions.tolist()
        named = {network.names[n]: [n] for n in np.flatnonzero(network.visible).tolist()}
        for input, events in zip(schema.inputs, schema.input_slices, strict=True):
            named[input.name] = receptors[events]
        for output, values in zip(schema.outputs, schema.output_slices, strict=True):
            named[output.name] = decisions[values]
        for name, n in zip(schema.receptors + schema.decisions, receptors + decisions, strict=True):
            named[name] = named[schema.short_names[name]] = [n]
        owners: list[Input | Output] = [*schema.inputs, *schema.outputs]
        bare = [
            (value, named[name])
            for owner in owners
            for value in owner.values
            if value not in named and (name := f"{owner.name}={value}") in named
        ]
        return Lookup([*named.items(), *bare], lambda name: fold(name).replace(" ", ""))

    def _role(self, neuron: int) -> Role:
        """As far as the neuron's own numbers tell."""
        network = self.network
        start, stop = network.offsets[neuron : neuron + 2]
        if start == stop:
            return Role.RECEPTOR if neuron < network.receptor_count else Role.CONSTANT
        if (combine := network.combines[neuron]) != Combine.SUM:
            return Role.DISJUNCTOR if combine == Combine.MAXIMUM else Role.CONJUNCTOR
        return Role.TRAINED if self.learned else Role.CONJUNCTOR


class RulesView(NetworkView):
    """The rules' DAG, to trace and draw as a network. Neuron i is node i.

    Where a target has no neuron that says whether a condition holds, the rules' logic stands in.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        super().__init__(evaluator)
        self._neurons, self.rulebase = self.compiled.conditions.neurons, self.compiled.rulebase

    @cached_property
    def network(self) -> Network:
        rulebase, receptors = self.rulebase, len(self.schema.receptors)
        builder = NetworkBuilder(rulebase.labels[:receptors])
        for index, (op, operands, _, _) in enumerate(rulebase.nodes[receptors:], receptors):
            weights = [-1.0 if op is Op.NOT else 1.0] * len(operands)
            builder.add(rulebase.labels[index], operands, weights, lines=rulebase.lines[index])
        return builder.build(rulebase.decisions)

    @cached_property
    def nodes(self) -> dict[int, int]:
        return {node: node for node in range(len(self.rulebase.nodes))}

    @cached_property
    def roles(self) -> list[Role]:
        roles = ROLES | {Op.CONCLUSION: Role.CONCLUSION}
        return [roles[node.op] for node in self.rulebase.nodes]

    def excitation(self, evidence: Evidence) -> Array:
        engines = self.evaluator.engines
        if engines.by_chance(evidence)[0]:
            return engines.excitation(evidence)[self._neurons]
        row: Array = engines.nodes.run(evidence.receptors, threads=1)[0]
        return row


def network_graph(view: NetworkView) -> "nx.DiGraph[str]":
    """A node for each neuron, by name, with "no decision" left out. Edges have a `weight`."""
    import networkx as nx

    compiled, network, roles = view.compiled, view.network, view.roles
    matrix = SuccessorMatrix(network)
    decisions = dict(zip(network.decisions.tolist(), compiled.schema.decisions, strict=True))
    graph: nx.DiGraph[str] = nx.DiGraph(target=compiled.target.name)
    for neuron, name in zip(matrix.neurons.tolist(), matrix.names, strict=True):
        graph.add_node(
            name,
            index=neuron,
            role=roles[neuron].value,
            decision=decisions.get(neuron, ""),
            lines=tuple(network.lines[neuron]),
            combine=Combine(network.combines[neuron]).name.lower(),
            transfer=Transfer(network.transfers[neuron]).name.lower(),
            bias=float(network.biases[neuron]),
            threshold=float(network.thresholds[neuron]),
            floor=float(network.floors[neuron]),
            quorum=int(network.quorums[neuron]),
        )
    synapses = zip(matrix.sources, matrix.targets, matrix.strengths.tolist(), strict=True)
    graph.add_weighted_edges_from((matrix.names[j], matrix.names[i], w) for j, i, w in synapses)
    return graph
