"""The network, shaded by the chance of each neuron's condition once an effect is given."""

import numpy as np

from rulenet.compiled import Compiled
from rulenet.diagnosis.causes import Causes
from rulenet.explain.paths import ExcitationPath
from rulenet.explain.view import Names, NetworkView
from rulenet.render.diagram import diagram
from rulenet.render.display import Diagram
from rulenet.runtime.evaluator import Evaluator
from rulenet.target import Target


def posterior_diagram(
    compiled: Compiled, causes: Causes, to: Names | None, sources: Names | None
) -> Diagram:
    if compiled.target.wiring != "gates":
        compiled = Compiled.of(compiled.rulebase, Target.of())
    network, neurons = compiled.lowered
    ends = to or [network.names[neuron] for neuron in neurons[causes.effect.concluded]]
    path = ExcitationPath(NetworkView(Evaluator(compiled)), ends, sources)
    diagram(path)  # what is too large to draw is refused before it is worked out

    # A neuron that is no node of the rules is a link of a conjunction.
    factors = {neuron: [node] for node, neuron in enumerate(neurons.tolist())}
    for link in (neuron for neuron in range(len(network)) if neuron not in factors):
        factors[link] = [node for source in network.inputs[link] for node in factors[source]]
    drawn = list(path.static) if sources else np.flatnonzero(network.upstream(path.ends)).tolist()
    path.excitation = np.zeros(len(network))
    path.excitation[drawn] = causes.effect.posteriors(
        causes.evidence.receptors, [factors[neuron] for neuron in drawn]
    )
    return Diagram(diagram(path, shade="posterior"))
