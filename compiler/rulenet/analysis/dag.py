"""The rules' DAG, in a form that can be traced and drawn as a network can."""

from functools import cached_property

import numpy as np

from rulenet.analysis.anatomy import ROLES, Anatomy, Role, node_neurons
from rulenet.engine import Engine
from rulenet.engine.bounds import bounding
from rulenet.errors import RulenetError
from rulenet.evidence.batch import Evidence
from rulenet.lowering import Target
from rulenet.network import Array, Network, NetworkBuilder
from rulenet.rulebase import Op
from rulenet.runtime.compiled import Compiled


class RuleDag(Anatomy):
    """Neuron i is node i of the rules, and has the excitation of the neuron that computes it.

    Where a target has no neuron that says whether a condition holds, the rules' logic stands in.
    """

    def __init__(self, compiled: Compiled) -> None:
        if compiled.trained:
            raise RulenetError("a trained network has left its rules behind", "export it as rules")
        super().__init__(compiled)
        self.rulebase = compiled.rulebase
        self.through_logic = compiled.target.name not in ("gates", "threshold", "fuzzy")
        self._computed = compiled.logic if self.through_logic else compiled.network
        target = Target("fuzzy") if self.through_logic else compiled.target
        self._neurons = np.array(node_neurons(self.rulebase, target))

    @cached_property
    def network(self) -> Network:
        rulebase, receptors = self.rulebase, len(self.schema.receptors)
        builder = NetworkBuilder(rulebase.labels[:receptors])
        for index, (op, operands, _) in enumerate(rulebase.nodes[receptors:], receptors):
            weights = [-1.0 if op is Op.NOT else 1.0] * len(operands)
            builder.add(rulebase.labels[index], operands, weights, lines=rulebase.lines[index])
        return builder.build(rulebase.decisions)

    @cached_property
    def roles(self) -> list[Role]:
        roles = ROLES | {Op.CONCLUSION: Role.CONCLUSION}
        return [roles[node.op] for node in self.rulebase.nodes]

    def undetermined(self, evidence: Evidence) -> Array:
        """A mask of the nodes whose excitation depends on a blank."""
        if not evidence.blank.any():
            return np.zeros(len(self._neurons), bool)
        bounds = self._bounds.run(evidence.bounds(self.schema), threads=1)[0]
        mask: Array = (bounds[0::2] < bounds[1::2])[self._neurons]
        return mask

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self._computed, self._neurons)

    @cached_property
    def _bounds(self) -> Engine:
        return Engine(bounding(self._computed), range(2 * len(self._computed)))
