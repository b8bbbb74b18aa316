"""Fault trees as Open-PSA files, and what SCRAM makes of them."""

import math
import resource
import subprocess
from typing import NamedTuple
from xml.etree.ElementTree import iterparse

import numpy as np

from rulenet.rulebase import Op


def exported(rulebase, chances):
    """A rule base of yes/no inputs and one decision, with a gate for each operation."""
    nodes, events = rulebase.nodes, rulebase.schema.receptors

    def argument(node):
        op, operands = nodes[node][:2]
        if op is Op.EVENT:
            return f'<basic-event name="{events[node]}"/>'
        if op is not Op.NOT and len(operands) == 1:
            return argument(operands[0])
        pending.append(node)
        return f'<gate name="gate{node}"/>'

    pending, gates = [], {}
    top = argument(rulebase.decisions[0])
    while pending:
        if (node := pending.pop()) not in gates:
            op, operands, quorum, _ = nodes[node]
            tag = {Op.AND: "and", Op.ATLEAST: "atleast", Op.NOT: "nor"}.get(op, "or")
            arguments = dict.fromkeys(map(argument, operands))
            if len(arguments) == 1:
                tag = "not" if op is Op.NOT else "null"
            least = f' min="{quorum}"' if op is Op.ATLEAST else ""
            inner = "".join(arguments)
            gates[node] = inner if tag == "null" else f"<{tag}{least}>{inner}</{tag}>"
    return "\n".join(
        [
            '<opsa-mef><define-fault-tree name="tree">',
            f'<define-gate name="top">{top}</define-gate>',
            *(f'<define-gate name="gate{n}">{gate}</define-gate>' for n, gate in gates.items()),
            "</define-fault-tree><model-data>",
            *(
                f'<define-basic-event name="{name}"><float value="{chance}"/></define-basic-event>'
                for name, chance in zip(events, chances, strict=True)
            ),
            "</model-data></opsa-mef>",
        ]
    )


class Scram(NamedTuple):
    seconds: float  # of the processor's time
    chance: float
    cut_sets: int
    events: dict[str, dict[str, float]]


def scram(path, order=1000, timeout=None):
    """It lists the cut sets of up to `order` events, and the importances of the events in them."""
    report = path.with_suffix(".report")
    options = f"--bdd --probability true --importance true --limit-order {order} --no-indent"
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(["scram", *options.split(), path, "-o", report], check=True, timeout=timeout)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    chance, count, events = math.nan, 0, {}
    for _, element in iterparse(report):
        if element.tag == "sum-of-products":
            chance, count = float(element.get("probability")), int(element.get("products"))
        elif "MIF" in element.attrib:
            name = element.attrib.pop("name")
            events[name] = {key: float(figure) for key, figure in element.attrib.items()}
        element.clear()
    report.unlink()
    return Scram(sum(after[:2]) - sum(before[:2]), chance, count, events)


def opposed(causes, theirs):
    """Asserts that the figures agree, and returns the events whose importance differs in sign.

    Under a negation SCRAM can get that sign wrong, and then reports posteriors below 0. It prints
    six digits, and for an infinite RRW it has 0 or the noise of its rounding.
    """
    assert math.isclose(causes.chance, theirs.chance, rel_tol=1e-5)
    found = []
    for event in (event for event in causes.events if event.name in theirs.events):
        figures = theirs.events[event.name]
        pairs = [(abs(event.birnbaum) / causes.chance, abs(figures["MIF"]) / theirs.chance)]
        if event.birnbaum * figures["MIF"] < 0:
            found.append(event)
        else:
            own = event.posterior, event.criticality, event.raw, 1 / event.rrw
            inverse = figures["RRW"] and 1 / figures["RRW"]
            pairs += zip(own, [*map(figures.get, ("DIF", "CIF", "RAW")), inverse], strict=True)
        np.testing.assert_allclose(*np.transpose(pairs), rtol=2e-5, atol=1e-11, err_msg=event.name)
    return found
