"""The network in networkx."""

import networkx as nx

from rulenet.analysis.anatomy import Anatomy
from rulenet.analysis.matrix import SuccessorMatrix
from rulenet.network import Combine, Transfer
from rulenet.runtime.compiled import Compiled


def network_graph(compiled: Compiled) -> "nx.DiGraph[str]":
    """A node for each neuron, by name, with "no decision" left out. Edges have a `weight`."""
    network, roles = compiled.network, Anatomy(compiled).roles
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
