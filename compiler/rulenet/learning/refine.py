"""`refine`: corrects nearly right rules by gradient descent."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from rulenet.compiled import Compiled
from rulenet.engine import Engine
from rulenet.errors import RulenetError
from rulenet.files import PathLike
from rulenet.learning.descent import Descent
from rulenet.learning.examples import Data, Examples
from rulenet.learning.sigmoids import sigmoid_network
from rulenet.learning.training import (
    Training,
    progress_bar,
    require,
    require_trainable,
    scores,
    winners,
)
from rulenet.network import Array, Network, NetworkBuilder, Transfer
from rulenet.schema import Schema

BATCH_ROWS = 8192
_CURVE_POINTS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Refinement(Training):
    # Rows of a step, then the mean squared error on the rows learned from, and on those held out.
    curve: Array = field(kw_only=True)

    def plot(self, path: PathLike) -> None:
        from rulenet.learning.plots import learning_curve

        learning_curve(self.curve, path)


def refine(
    source: Compiled, data: Data, cv: int, steps: int, pull: float, seed: int, progress: bool
) -> Refinement:
    """The network learns from all rows. Its scores come from `cv` others, each lacking a fold.

    A trained `source` keeps its inputs, but starts from its rules again.
    """
    require_trainable(source)
    require("cv", cv, 0, 1_000_000, whole=True)
    require("steps", steps, 0, 1_000_000, whole=True)
    require("pull", pull, 0, 1_000_000)
    require("seed", seed, 0, 2**32 - 1, whole=True)
    if cv == 1:
        raise RulenetError("cross-validation takes at least 2 folds", "0 leaves it out")
    examples = Examples.read(source.schema, data)
    order = np.random.default_rng(seed).permutation(len(examples))
    count = min(cv, len(examples))
    folds = np.array_split(order, count) if count > 1 else []
    refiner = _Refiner(sigmoid_network(source.rulebase, examples.schema), steps, pull)

    with progress_bar((len(folds) + 1) * (steps + 1), progress) as advance:
        network, learned = refiner.fit(examples.take(order), advance)
        after, held_out = winners(examples.schema, network, examples.x), []
        for fold in folds:
            unseen = examples.take(fold)
            rest = examples.take(order[~np.isin(order, fold)])
            fitted, errors = refiner.fit(rest, advance, unseen)
            after[fold] = winners(examples.schema, fitted, unseen.x)
            held_out.append(errors)
    curve = [refiner.marks, learned, *([np.mean(held_out, axis=0)] if folds else [])]
    schema = _reading_only(examples.schema, source.rulebase.schema, network)
    compiled = source.trained("refine", schema, network)
    found = scores(source, examples, after)
    return Refinement(compiled, found, examples.unlabelled, len(folds), curve=np.array(curve).T)


class _Refiner:
    def __init__(self, start: Network, steps: int, pull: float) -> None:
        self._start, self._descent = start, Descent(start, steps, pull)
        # The curve falls fastest at first, so it is measured most often there.
        self.marks = sorted({round(steps * at**2) for at in np.linspace(0, 1, _CURVE_POINTS)})

    def fit(
        self, examples: Examples, advance: Callable[[], None], watched: Examples | None = None
    ) -> tuple[Network, list[float]]:
        """The network, and the error on `watched` rows at each of the steps in `marks`."""
        parts = np.array_split(np.arange(len(examples)), math.ceil(len(examples) / BATCH_ROWS))
        batches = [examples.take(rows) for rows in parts[: self._descent.steps]]
        watched, curve = (watched or examples).take(slice(BATCH_ROWS)), []
        for step, parameters in enumerate(self._descent.path(batches)):
            advance()
            if step in self.marks:
                errors = self._descent.backpropagation.errors(parameters, watched.x, watched.y)
                curve.append(float(np.vdot(errors, errors) / np.isfinite(watched.y).sum()))
        return _with_levels(_pruned(self._start, parameters), examples), curve


def _pruned(network: Network, parameters: Array) -> Network:
    """Without the synapses that stayed at 0, and the spare neurons that gained none."""
    weights, biases = np.split(parameters.astype(float), [len(network.weights)])
    builder = NetworkBuilder(list(network.names[: network.receptor_count]))
    places, scored = list(range(network.receptor_count)), set(network.scored)
    constants = np.zeros(len(network))
    for neuron in range(network.receptor_count, len(network)):
        synapses = slice(*network.offsets[neuron : neuron + 2])
        sources, strengths = network.sources[synapses], weights[synapses]
        bias = float(biases[neuron] + strengths @ constants[sources])
        live = (strengths != 0) & (constants[sources] == 0)
        places.append(len(builder.names))
        if live.any() or neuron in scored:
            builder.add(
                network.names[neuron],
                [places[source] for source in sources[live]],
                strengths[live].tolist(),
                transfer=Transfer(network.transfers[neuron]),
                bias=bias,
                lines=network.lines[neuron],
            )
        else:
            constants[neuron] = 1 / (1 + math.exp(min(-bias, 700)))
    return builder.build(
        [places[neuron] for neuron in network.decisions],
        [places[neuron] for neuron in network.undecided],
    )


def _with_levels(network: Network, examples: Examples) -> Network:
    """Lowers "no decision" until every row that is labelled with a value gets one."""
    scored, biases = Engine(network).run(examples.x), network.biases.copy()
    parts = zip(examples.schema.outputs, examples.schema.output_slices, strict=True)
    for (output, values), undecided in zip(parts, network.undecided, strict=True):
        if not output.yes_no:
            best = scored[~np.isnan(examples.y[:, values.start]), values].max(axis=1)
            biases[undecided] = best.min(initial=biases[undecided])
    return replace(network, biases=biases)


def _reading_only(schema: Schema, rules: Schema, network: Network) -> Schema:
    """An input that neither the rules nor the network came to read needs no column."""
    sources = network.sources[network.sources < network.receptor_count]
    read = {schema.receptor_inputs[source] for source in sources}
    read |= {index for index, input in enumerate(rules.inputs) if input.read}
    inputs = (replace(input, read=index in read) for index, input in enumerate(schema.inputs))
    return replace(schema, inputs=tuple(inputs))
