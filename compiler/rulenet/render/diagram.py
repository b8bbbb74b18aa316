"""A network, the rules' DAG or a part of either, as DOT.

In an SVG, neuron i is the element `n{i}`, and the synapse from j to i is `s{j}-{i}`.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import groupby, pairwise

import numpy as np
from graphviz import Digraph

from rulenet.errors import RulenetError
from rulenet.explain.paths import ExcitationPath
from rulenet.explain.plain import number
from rulenet.explain.stated import CaseValues
from rulenet.explain.view import Role
from rulenet.language.unparse import relation
from rulenet.network import Combine
from rulenet.render import style
from rulenet.render.formats import literal, shortened, tooltip
from rulenet.render.style import LOOKS, blend, coloured, swatch
from rulenet.runtime.results import Answers

NEURONS = 250
SYNAPSES = 600
WEAK = 0.1  # in a trained network, of the neuron's strongest synapse
_LINE_LENGTH = 22
_UNBROKEN_LENGTH = 32


def diagram(path: ExcitationPath, answers: Answers | None = None, shade: str = "excitation") -> str:
    """The static path, shaded by the path's evidence if it has any."""
    winners = path.network.decisions[answers.all_winners()[0]].tolist() if answers else []
    return str(_Drawing(path, winners, shade).graph().source)


class _Drawing:
    def __init__(self, path: ExcitationPath, winners: Collection[int], shade: str) -> None:
        self.shade = shade
        self.path, self.network, self.winners = path, path.network, winners
        self.learned = path.view.learned
        self.decisions = set(self.network.decisions.tolist())
        self.lit = {} if path.excitation is None else path.lit
        self.neurons = list(path.static)
        if path.from_receptors:
            # These are on no chain, but belong to the picture: constants and unread receptors.
            whole = self.network.visible if path.to_decisions else self.network.upstream(path.ends)
            self.neurons = np.flatnonzero(whole).tolist()
        self.synapses, self.weak = self._synapses()
        self.varied = len(set(self.synapses.values())) > 1
        if self.weak:
            linked = {*path.ends, *(neuron for pair in self.synapses for neuron in pair)}
            self.neurons = [neuron for neuron in self.neurons if neuron in linked]
        if not self.neurons:
            raise RulenetError("there is nothing to draw: no chain joins those neurons")
        if len(self.neurons) > NEURONS or len(self.synapses) > SYNAPSES:
            raise RulenetError(
                f"{len(self.neurons):,} neurons and {len(self.synapses):,} synapses are too many "
                f"to read; a diagram takes up to {NEURONS} and {SYNAPSES}",
                "cut out a part with --to and --from; `rulenet paths` lists the neurons",
            )

    def graph(self) -> Digraph:
        text = {"fontname": style.FONT, "fontcolor": style.INK, "fontsize": "11"}
        graph = Digraph("rulenet", node_attr=text, edge_attr=text | {"fontsize": "9"})
        graph.attr(rankdir="LR", newrank="true", nodesep="0.12", ranksep="0.65", pad="0.2", **text)
        graph.attr(nslimit="8")  # bounds the time that a deep network takes to lay out
        graph.attr(remincross="false")  # a second pass would shuffle each input's values
        graph.attr("node", width="0.55", height="0.28", margin="0.09,0.04")
        self._add_receptors(graph)
        for neuron in self.neurons:
            if neuron >= self.network.receptor_count:
                self._add_neuron(graph, neuron)
        read = {source for source, _ in self.synapses}
        _align(graph, "same", [n for n in self.neurons if n < self.network.receptor_count])
        _align(graph, "max", [n for n in self.neurons if n in self.decisions and n not in read])
        # The lit synapses come last, to lie on top.
        for source, target in sorted(self.synapses, key=lambda pair: self._is_lit(*pair)):
            self._add_synapse(graph, source, target)
        graph.attr(label=style.legend(self._swatches()), labeljust="l")
        return graph

    def _synapses(self) -> tuple[dict[tuple[int, int], float], int]:
        """The weights of those to draw, and how many are too weak to."""
        network, drawn = self.network, set(self.neurons)
        synapses, weak = {}, 0
        for target in self.neurons:
            weights: dict[int, float] = defaultdict(float)
            span = slice(*network.offsets[target : target + 2])
            for source, weight in zip(network.inputs[target], network.weights[span], strict=True):
                weights[source] += weight
            least = WEAK * max(map(abs, weights.values()), default=0) if self.learned else -1
            for source in filter(drawn.__contains__, weights):
                if abs(weights[source]) > least:
                    synapses[source, target] = weights[source]
                else:
                    weak += 1
        return synapses, weak

    def _add_receptors(self, graph: Digraph) -> None:
        schema, evidence = self.path.view.schema, self.path.evidence
        receptors = [neuron for neuron in self.neurons if neuron < self.network.receptor_count]
        for index, events in groupby(receptors, schema.receptor_inputs.__getitem__):
            input, first = schema.inputs[index], schema.input_slices[index].start
            names = {neuron: input.events[neuron - first] for neuron in events}
            if input.is_cut:
                spans = enumerate(input.ranges, first)
                names |= {n: relation(x, input.field.format) for n, x in spans if n in names}
            reading = evidence and CaseValues(schema, evidence).reading(index)
            title = f"<<b>{_wrapped(input.name)} </b>{literal(f'= {reading}') if reading else ''}>"
            if len(names) == 1:
                alone = {
                    n: f"{input.name} {x}" if input.is_cut else schema.receptors[n]
                    for n, x in names.items()
                }
                names, title = alone, ""
            letters = max(map(len, names.values())) + 4 * (self.path.excitation is not None)
            with graph.subgraph(name=f"cluster_{index}") as group:
                group.attr(label=title, labeljust="c", margin="6", fontcolor=style.MUTED)
                group.attr(style="filled,rounded", color=style.PANEL)
                group.attr("node", width=f"{0.2 + 0.08 * min(letters, _LINE_LENGTH):.2f}")
                for neuron, name in names.items():
                    self._add_neuron(group, neuron, name)
                with group.subgraph() as column:
                    column.attr(rank="same")
                    # In a cluster, such edges order the values from the bottom up.
                    for upper, lower in pairwise(names):
                        column.edge(f"n{lower}", f"n{upper}", style="invis")

    def _add_neuron(self, graph: Digraph, neuron: int, name: str | None = None) -> None:
        role, excitation = self.path.view.roles[neuron], self.path.excitation
        shape, colour, fill = LOOKS[role]
        label = _wrapped(name or self.path.view.caption(neuron, _LINE_LENGTH))
        lines = self.path.view.places.of(self.network.lines[neuron])
        width, classes = 1.0, ["neuron", role.name.lower()]
        if neuron in self.decisions:
            label, width = f"<b>{label}</b>", 1.6
            classes.append("decision")
        if excitation is not None:
            level = float(excitation[neuron])
            fill = blend(style.EXCITED, level)
            if level:
                gap = "  " if role is Role.RECEPTOR else "<br/>"
                label += gap + coloured(number(level), style.INK, 9)
            else:
                label, colour = coloured(label, style.MUTED, 11), blend(colour, 0.5)
        if neuron in self.winners:
            colour, width = style.WINNER, 2.8
        graph.node(
            f"n{neuron}",
            f"<{label}>",
            id=f"n{neuron}",
            shape=shape,
            style="filled",
            color=colour,
            fillcolor=fill,
            penwidth=str(width),
            margin="0.02,0.02" if shape == "ellipse" else None,
            tooltip=tooltip(f"{self.network.names[neuron]}: {role} {lines}".strip()),
            **{"class": " ".join(classes)},
        )

    def _add_synapse(self, graph: Digraph, source: int, target: int) -> None:
        weight, lit = self.synapses[source, target], self._is_lit(source, target)
        colour = style.INHIBITORY if weight < 0 else style.INK if lit else style.MUTED
        width, excitation = 0.9, self.path.excitation
        if excitation is not None and lit:
            width = 1.1 + 1.2 * min(float(excitation[target]), 1)
        elif excitation is not None:
            colour = blend(colour, 0.8 if excitation[source] > 0 else 0.4)
        weighed = self.learned and self.varied and self.network.combines[target] == Combine.SUM
        graph.edge(
            f"n{source}",
            f"n{target}",
            f" {weight:.2g} " if weighed else None,
            id=f"s{source}-{target}",
            color=colour,
            fontcolor=style.INHIBITORY if weight < 0 else style.MUTED,
            penwidth=f"{width:.2g}",
            arrowhead="dot" if weight < 0 else "normal",
            arrowsize="0.6",
            tooltip=f"weight {number(weight)}",
            **{"class": "synapse" + " inhibitory" * bool(weight < 0) + " lit" * lit},
        )

    def _is_lit(self, source: int, target: int) -> bool:
        return source in self.lit and target in self.lit

    def _swatches(self) -> list[str]:
        shaded = self.path.excitation is not None
        roles = {self.path.view.roles[neuron] for neuron in self.neurons}
        swatches = [
            swatch(
                role, "", style.PAPER if shaded else fill, colour, "rounded" * (shape == "ellipse")
            )
            for role, (shape, colour, fill) in LOOKS.items()
            if role in roles
        ]
        if not self.decisions.isdisjoint(self.neurons):
            swatches.append(swatch("decision", coloured("<b>bold</b>", style.INK, 9)))
        if min(self.synapses.values(), default=0) < 0:
            swatches.append(swatch("inhibitory", coloured("—●", style.INHIBITORY, 10)))
        if shaded:
            swatches.append(swatch(f"{self.shade}, 0 to 1", fill=f"{style.PAPER}:{style.EXCITED}"))
            swatches.append(swatch("dynamic path", fill=style.INK, height=2))
        if any(winner in self.neurons for winner in self.winners):
            swatches.append(swatch("winner", outline=style.WINNER))
        if self.learned and self.synapses and not self.varied:
            weight = number(min(self.synapses.values()))
            swatches.append(swatch("every weight", coloured(weight, style.MUTED, 10)))
        if self.weak:
            swatches.append(
                swatch("weak synapses left out", coloured(f"{self.weak:,}", style.MUTED, 10))
            )
        return swatches


def _align(graph: Digraph, rank: str, neurons: list[int]) -> None:
    with graph.subgraph() as column:
        column.attr(rank=rank)
        for neuron in neurons:
            column.node(f"n{neuron}")


def _wrapped(name: str) -> str:
    """A long name on several lines, broken after an operator, a space or an underscore."""
    lines, words = [""], re.split(r"(?<=[&|_ ])", shortened(name))
    for word in words if len(name) > _UNBROKEN_LENGTH else [name]:
        if lines[-1] and len(lines[-1] + word) > _LINE_LENGTH:
            lines.append("")
        lines[-1] += word
    return "<br/>".join(map(literal, lines))
