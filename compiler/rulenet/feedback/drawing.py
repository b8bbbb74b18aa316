"""A self-wiring network as it lies in its plane, with its radii and the synapses that grew."""

import math

from graphviz import Digraph

from rulenet.feedback.selfwiring import Role, SelfWiring
from rulenet.files import PathLike
from rulenet.render import style
from rulenet.render.formats import literal, save

_INCHES = 10  # along the longer side
_FILLS = {
    Role.SENSOR: style.PANEL,
    Role.PLEASURE: style.blend(style.WINNER, 0.25),
    Role.PAIN: style.blend(style.INHIBITORY, 0.25),
    Role.ORDINARY: style.PAPER,
    Role.EFFECTOR: style.EXCITED,
}


def draw(brain: SelfWiring, path: PathLike) -> None:
    """To an SVG, PNG, PDF or DOT file."""
    save(to_dot(brain), path)


def to_dot(brain: SelfWiring) -> str:
    graph = Digraph(
        graph_attr={"layout": "neato", "pad": "0.1"},
        node_attr={"fontname": style.FONT, "fontsize": "8", "color": style.MUTED, "pin": "true"},
        edge_attr={"arrowsize": "0.6"},
    )
    scale, nodes = _INCHES / (_extent(brain) or 1), {}
    for index, neuron in enumerate(brain.neurons.values()):
        nodes[neuron.name], at = f"n{index}", f"{neuron.at[0] * scale},{neuron.at[1] * scale}"
        if 0 < neuron.radius < math.inf:
            ring = {"shape": "circle", "style": "dashed", "color": style.FAINT}
            graph.node(f"r{index}", "", pos=at, width=str(2 * neuron.radius * scale), **ring)
        graph.node(
            f"n{index}",
            f"<{literal(neuron.name) or ' '}>",
            pos=at,
            shape="circle" if neuron.role in (Role.ORDINARY, Role.EFFECTOR) else "box",
            style="filled,rounded",
            fillcolor=_FILLS[neuron.role],
            width="0.3",
            height="0.2",
            margin="0.05,0.03",
        )
    for (source, target), weight in brain.synapses.items():
        colour, head = (style.DIRECT, "normal") if weight > 0 else (style.INHIBITORY, "tee")
        width = f"{0.5 + 1.5 * abs(weight):.2f}"
        graph.edge(nodes[source], nodes[target], color=colour, arrowhead=head, penwidth=width)
    return str(graph.source)


def _extent(brain: SelfWiring) -> float:
    reaches = [(n.at, n.radius if n.radius < math.inf else 0) for n in brain.neurons.values()]
    ends = [[at[axis] + side * r for at, r in reaches for side in (-1, 1)] for axis in (0, 1)]
    return max(max(axis, default=0) - min(axis, default=0) for axis in ends)
