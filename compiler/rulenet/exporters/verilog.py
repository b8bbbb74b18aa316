"""The `threshold` network as a combinational Verilog-2001 module."""

import json
import math
import re
import textwrap

import numpy as np

from rulenet.compiled import Compiled
from rulenet.errors import RulenetError
from rulenet.lowering import lower
from rulenet.network import Network
from rulenet.target import TARGETS

_WIDTH = 100


def to_verilog(compiled: Compiled, name: str) -> str:
    """The rules are lowered afresh. Names stand in comments, as JSON strings."""
    if compiled.target.training:
        help = "export it as rules, and export those as Verilog"
        raise RulenetError("Verilog needs a `threshold` network, and this one is trained", help)
    schema, network = compiled.schema, lower(compiled.rulebase, TARGETS["threshold"]).network
    lines = [
        "// A rulenet threshold network. Set one receptor of each group or number to 1.",
        f"module rules_{re.sub('[^A-Za-z0-9]', '_', name)} (",
        f"    input  wire [{max(len(schema.receptors), 1) - 1}:0] receptors,",
        f"    output wire [{len(schema.decisions) - 1}:0] decisions",
        ");",
    ]
    for index, receptor in enumerate(schema.receptors):
        lines += _statement(f"wire n{index} = receptors[{index}]", receptor)
    lines.append("")
    for neuron in np.flatnonzero(network.visible)[network.receptor_count :]:
        lines += _statement(f"wire n{neuron} = {_firing(network, neuron)}", network.names[neuron])
    lines.append("")
    for index, decision in enumerate(schema.decisions):
        lines += _statement(f"assign decisions[{index}] = n{network.decisions[index]}", decision)
    return "\n".join([*lines, "endmodule", ""])


def _statement(code: str, name: str) -> list[str]:
    lines = textwrap.wrap(code, _WIDTH, subsequent_indent="    ") if code[_WIDTH:] else [code]
    lines[-1] += f";  // {json.dumps(name)}"
    return [f"    {line}" for line in lines]


def _firing(network: Network, neuron: int) -> str:
    """An inhibitory synapse counts where its source is off, so that no sum is negative."""
    synapses = slice(network.offsets[neuron], network.offsets[neuron + 1])
    signed = network.weights[synapses].astype(int).tolist()
    bits = [f"{'~' * (w < 0)}n{s}" for s, w in zip(network.sources[synapses], signed, strict=True)]
    weights = [abs(weight) for weight in signed]
    needed = math.ceil(network.thresholds[neuron]) - sum(w for w in signed if w < 0)
    if not 0 < needed <= sum(weights):
        return "1'b1" if needed <= 0 else "1'b0"
    if needed <= min(weights) or needed == sum(weights):
        gate = "&" if needed == sum(weights) else "|"
        return f"{gate}{{{', '.join(bits)}}}" if bits[1:] else bits[0]
    size = f"{sum(weights).bit_length()}'d"
    terms = (f"({bit} ? {size}{w} : {size}0)" for bit, w in zip(bits, weights, strict=True))
    return f"{' + '.join(terms)} >= {size}{needed}"
