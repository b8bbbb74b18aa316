"""The network as GraphML, through networkx."""

import io
import re

import networkx as nx

from rulenet.analysis.graph import network_graph
from rulenet.runtime.compiled import Compiled

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def to_graphml(compiled: Compiled) -> bytes:
    graph = network_graph(compiled)
    if any(map(_NOT_IN_XML.search, graph)):
        graph = nx.relabel_nodes(graph, _escaped)
    for name, neuron in graph.nodes(data=True):
        neuron["label"] = name
        neuron["lines"] = " ".join(map(str, neuron["lines"]))
        neuron["decision"] = _escaped(neuron["decision"])
    file = io.BytesIO()
    nx.write_graphml(graph, file, named_key_ids=True)
    return file.getvalue()


def _escaped(name: str) -> str:
    return _NOT_IN_XML.sub(lambda found: f"\\u{ord(found[0]):04x}", name)
