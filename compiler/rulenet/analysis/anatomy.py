"""What each neuron is, what it is called, and how far a case excites it."""

from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property

import numpy as np

from rulenet.engine import Engine
from rulenet.errors import RulenetError, listing, printable, suggestion
from rulenet.evidence.batch import Evidence
from rulenet.lowering import Target, fuzzy, gates, threshold, uniform
from rulenet.lowering.wiring import Wiring
from rulenet.network import Array, Combine, Network, Transfer
from rulenet.rulebase import Op, RuleBase
from rulenet.runtime.compiled import Compiled
from rulenet.schema import Input, Output
from rulenet.words import Lookup, fold

Names = str | Iterable[str]

_NAMES_COMPARED = 2000
_WIRINGS: dict[str, type[Wiring]] = {
    "gates": gates.Gates,
    "uniform": uniform.Uniform,
    "threshold": threshold.Threshold,
    "fuzzy": fuzzy.Fuzzy,
}


class Role(StrEnum):
    RECEPTOR = "receptor"
    CONJUNCTOR = "conjunctor"
    DISJUNCTOR = "disjunctor"
    NEGATION = "negation"
    QUORUM = "at least"
    RECIPROCAL = "reciprocal"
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


def node_neurons(rulebase: RuleBase, target: Target) -> list[int]:
    """The neuron of each node of the rules, or nothing if the target has no such neurons."""
    wiring = _WIRINGS.get(target.name)
    return wiring(rulebase, target).wire().neurons if wiring else []


class Anatomy:
    def __init__(self, compiled: Compiled) -> None:
        self.compiled, self.schema = compiled, compiled.schema

    @cached_property
    def network(self) -> Network:
        return self.compiled.network

    @cached_property
    def roles(self) -> list[Role]:
        roles = [self._role(neuron) for neuron in range(len(self.network))]
        if not self.compiled.trained:
            rulebase = self.compiled.rulebase
            pairs = zip(rulebase.nodes, node_neurons(rulebase, self.compiled.target), strict=False)
            # Backwards, since a conclusion may share the neuron of an earlier node.
            for node, neuron in reversed(list(pairs)):
                if node.operands:
                    roles[neuron] = ROLES[node.op]
        return roles

    def excitation(self, evidence: Evidence) -> Array:
        """What each neuron puts out for one case."""
        row: Array = self._engine.run(evidence.receptors, threads=1)[0]
        return row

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

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self.network, range(len(self.network)))

    def _role(self, neuron: int) -> Role:
        """As far as the neuron's own numbers tell."""
        network, compiled = self.network, self.compiled
        start, stop = network.offsets[neuron : neuron + 2]
        if start == stop:
            return Role.RECEPTOR if neuron < network.receptor_count else Role.CONSTANT
        if network.transfers[neuron] == Transfer.RECIPROCAL:
            return Role.RECIPROCAL
        if (combine := network.combines[neuron]) != Combine.SUM:
            return Role.DISJUNCTOR if combine == Combine.MAXIMUM else Role.CONJUNCTOR
        if compiled.trained:
            return Role.TRAINED
        if compiled.target.name != "probability":
            return Role.CONJUNCTOR
        return Role.NEGATION if network.weights[start] < 0 else Role.DISJUNCTOR
