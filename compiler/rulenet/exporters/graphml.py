"""The network as GraphML, through networkx."""

import io

import networkx as nx

from rulenet.compiled import Compiled
from rulenet.explain.view import NetworkView, network_graph
from rulenet.render.formats import NOT_IN_XML
from rulenet.runtime.evaluator import Evaluator


def to_graphml(compiled: Compiled) -> bytes:
    graph = network_graph(NetworkView(Evaluator(compiled)))
    for name, neuron in graph.nodes(data=True):
        neuron["label"] = _escaped(name)
        neuron["lines"] = " ".join(map(str, neuron["lines"]))
        neuron["decision"] = _escaped(neuron["decision"])
    # The schema allows an id no space, `=` or `&`, so a name cannot be one.
    graph = nx.relabel_nodes(graph, {name: f"n{graph.nodes[name]['index']}" for name in graph})
    file = io.BytesIO()
    nx.write_graphml(graph, file, named_key_ids=True)
    return file.getvalue()


def _escaped(name: str) -> str:
    return NOT_IN_XML.sub(lambda found: f"\\u{ord(found[0]):04x}", name)
