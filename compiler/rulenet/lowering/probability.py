"""`probability`: products and sums that give each decision's exact chance."""

import os
from functools import reduce
from operator import and_, or_

from rulenet.errors import RulenetError
from rulenet.lowering.target import Target
from rulenet.network import Combine, Network, NetworkBuilder, Transfer
from rulenet.rulebase import Op, RuleBase

os.environ.setdefault("OXIDD_STACK_SIZE", str(2**26))

from oxidd.bdd import BDDFunction, BDDManager
from oxidd.util import DDMemoryError


def lower(rulebase: RuleBase, target: Target) -> Network:
    schema = rulebase.schema
    manager = BDDManager(2**20, 2**16, 1)
    builder = NetworkBuilder(rulebase.labels[: len(schema.receptors)])
    owners: list[int] = []
    firsts, shares = [], []
    functions: list[BDDFunction] = []
    try:
        for index, input in enumerate(schema.inputs):
            firsts.append(len(owners))
            owners += [index] * (input.states - 1)
            rest, states = manager.true(), []
            for variable in manager.add_vars(input.states - 1):
                states.append(rest & manager.var(variable))
                rest &= manager.not_var(variable)
            functions += [*states, rest][: len(input.events)]
            events = list(range(len(schema.receptors))[schema.input_slices[index]])
            if input.exclusive:
                scale = builder.add(f"1/Σ {input.name}", events, transfer=Transfer.RECIPROCAL)
                product = Combine.PRODUCT
                names = [f"P({builder.names[event]})" for event in events]
                pairs = zip(names, events, strict=True)
                shares.append([builder.add(n, [e, scale], combine=product) for n, e in pairs])
            else:
                shares.append([events[0], builder.add(f"!{input.name}", events, [-1], bias=1)])
        for op, operands, quorum in rulebase.nodes[len(functions) :]:
            parts = [functions[operand] for operand in operands]
            if op is Op.ATLEAST:
                reached = [manager.true()] + [manager.false()] * quorum
                for part in parts:
                    for k in range(quorum, 0, -1):
                        reached[k] = part.ite(reached[k - 1], reached[k])
                functions.append(reached[quorum])
            elif op is Op.AND:
                functions.append(reduce(and_, parts, manager.true()))
            else:
                either = reduce(or_, parts, manager.false())
                functions.append(~either if op is Op.NOT else either)
    except DDMemoryError:
        raise RulenetError("these rules are too entangled for `probability`") from None

    neurons = {manager.true(): builder.add("always", bias=1), manager.false(): builder.add("never")}

    def chance(function: BDDFunction) -> int:
        if function not in neurons:
            owner, rest, terms = owners[function.node_var() or 0], function, []
            for state, share in enumerate(shares[owner]):
                child, variable = rest, rest.node_var()
                if variable == firsts[owner] + state and owners[variable] == owner:
                    child, rest = rest.cofactors() or (rest, rest)
                terms.append(builder.add("case", [share, chance(child)], combine=Combine.PRODUCT))
            neurons[function] = builder.add("cases", terms)
        return neurons[function]

    def scored(node: int, name: str) -> int:
        return builder.add(name, [chance(functions[node])], lines=rulebase.lines[node])

    decisions = [scored(node, rulebase.names[node]) for node in rulebase.decisions]
    return builder.build(decisions, [scored(node, "no decision") for node in rulebase.undecided])
