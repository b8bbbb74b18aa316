"""`paths`: teaches a ready-made network by reinforcing excitation paths."""

from collections.abc import Iterable, Sequence

import numpy as np

from rulenet.errors import RulenetError
from rulenet.learning.examples import Data, Examples
from rulenet.learning.layers import SYNAPSES, Layers
from rulenet.learning.patterns import Patterns, Senses
from rulenet.learning.policies import POLICIES
from rulenet.learning.situations import decided_situations
from rulenet.learning.training import Training, progress_bar, require, scores, winners
from rulenet.runtime.compiled import Compiled

_FORGOTTEN = 0.01  # a synapse that decays below this is gone


def teach(
    source: Compiled,
    data: Data | None,
    hidden: Sequence[int],
    policy: str,
    step: float,
    decay: float,
    epochs: int,
    seed: int,
    progress: bool,
) -> Training:
    """Without `data` it teaches the rules. A `source` that was taught so goes on learning.

    In each epoch the synapses on some pattern's path rise by `step`, up to 1, and the others
    lose the share `decay` of their weight.
    """
    require("step", step, 0, 1)
    require("decay", decay, 0, 1)
    require("epochs", epochs, 1, 1_000_000, whole=True)
    require("seed", seed, 0, 2**32 - 1, whole=True)
    if policy not in POLICIES:
        raise RulenetError(f"unknown policy `{policy}`", f"choose one of {', '.join(POLICIES)}")
    hidden = hidden if isinstance(hidden, Iterable) else [hidden]
    continuing = source.trained == "paths"
    if continuing and (hidden or (data and data.use)):
        raise RulenetError("a taught network keeps its inputs and layers", "start from its rules")
    if policy == "dynamic" and not continuing:
        help = "teach a little by another policy first, and continue from that network"
        raise RulenetError("no signal passes weights of 0, so there is no dynamic path yet", help)

    if data is None:
        examples = decided_situations(source.rulebase, source.schema, seed)
    else:
        examples = Examples.read(source.schema, data, widen=not continuing)
    senses = Senses(examples.schema)
    if continuing:
        layers = Layers.restored(source.rulebase, senses, source.network)
    else:
        for size in hidden:
            require("hidden", size, 1, SYNAPSES, whole=True)
        examples.require_all_outputs()
        layers = Layers.blank(source.rulebase, senses, hidden)
    patterns = (
        Patterns.of_rows(examples, senses) if data else Patterns.of_rules(source.rulebase, senses)
    )

    with progress_bar(epochs, progress) as advance:
        for epoch in range(epochs):
            if epoch == 0 or policy == "dynamic":
                paths = POLICIES[policy](layers, patterns)
            for weights, used in zip(layers.weights, paths, strict=True):
                weights[:] = np.where(used, np.minimum(weights + step, 1), weights * (1 - decay))
                weights[~used & (weights < _FORGOTTEN)] = 0
            advance()
    network = layers.network()
    compiled = Compiled(examples.schema, network, source.target, source.text, "paths")
    after = winners(examples.schema, network, examples.x)
    return Training(compiled, scores(source, examples, after), examples.unlabelled)
