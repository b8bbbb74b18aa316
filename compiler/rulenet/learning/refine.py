"""`refine`: corrects nearly right rules by gradient descent."""

import math
from collections import deque
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rulenet.compiled import Compiled
from rulenet.engine import Engine
from rulenet.errors import RulenetError
from rulenet.files import PathLike
from rulenet.learning.descent import BATCH_ROWS, Descent, Setting
from rulenet.learning.examples import Data, Examples, bare_rules, is_bare
from rulenet.learning.plots import learning_curve
from rulenet.learning.sigmoids import sigmoid_network
from rulenet.learning.training import Training, require, require_trainable, scores, tracked, winners
from rulenet.learning.tuning import Move, Tuner
from rulenet.network import Array, Network, NetworkBuilder, Transfer
from rulenet.schema import Schema
from rulenet.sources import compile_text

_CURVE_POINTS = 20
# What learning without rules chooses among: a few signs, many weak ones, and interactions
# in noisy, middling and clean labels
_SETTINGS = (
    Setting(1.0, 1, sparse=True, roughness=4),
    Setting(8.0, 1, sparse=False, roughness=1),
    Setting(2.0, 8, sparse=True, roughness=2),
    Setting(1.0, 8, sparse=True, roughness=4),
    Setting(0.1, 8, sparse=True, roughness=4),
)
_INNER_FOLDS, _INNER_ROWS = 4, 2000


@dataclass(frozen=True, eq=False, repr=False)
class Refinement(Training):
    # Rows of a step, then the mean squared error on the rows learned from, and on those held out.
    curve: Array = field(kw_only=True)
    moves: tuple[Move, ...] = ()  # of the numbers in the rules
    kept: bool = False  # held-out rows showed no gain, so the rules stay as they were
    skipped: tuple[str, ...] = ()  # the columns that could not be inputs

    def plot(self, path: PathLike) -> None:
        if not self.curve.size:
            super().plot(path)
        learning_curve(self.curve, path)


class _Fit(NamedTuple):
    rules: Compiled
    moves: tuple[Move, ...]
    examples: Examples  # all of them, as those rules read them
    network: Network
    errors: list[float]  # at each of the marks


def refine(
    source: Compiled, data: Data, cv: int, steps: int, pull: float | None, seed: int, progress: bool
) -> Refinement:
    """The network learns from all rows. Its scores come from `cv` others, each lacking a fold.

    A trained `source` keeps its inputs, but starts from its rules again. In rules with amounts,
    which no trained network can carry, only the numbers move.
    """
    require_trainable(source, amounts=True)
    require("cv", cv, 0, 1_000_000, whole=True)
    require("steps", steps, 0, 1_000_000, whole=True)
    require("pull", 1 if pull is None else pull, 0, 1_000_000)
    require("seed", seed, 0, 2**32 - 1, whole=True)
    if cv == 1:
        raise RulenetError("cross-validation takes at least 2 folds", "0 leaves it out")
    with data.frame(source.schema) as frame:
        refiner = _Refiner(source, frame, data, steps, pull)
    examples = refiner.examples
    order = np.random.default_rng(seed).permutation(len(examples))
    count = min(cv, len(examples))
    folds = np.array_split(order, count) if count > 1 else []

    fits = (refiner.fit(order, fold) for fold in tracked([order[:0], *folds], progress))
    fit, held_out = next(fits), []
    after = winners(fit.examples.schema, fit.network, fit.examples.x)
    for fold, other in zip(folds, fits, strict=True):
        after[fold] = winners(other.examples.schema, other.network, other.examples.x[fold])
        held_out.append(other.errors)
    curve = [refiner.marks, fit.errors, *([np.mean(held_out, axis=0)] if folds else [])]
    found = scores(source, examples, after)
    gained = sum(score.after - score.before for score in found) > 0
    if kept := bool(folds) and not (gained or source.target.training):
        found, fit = tuple(x._replace(after=x.before) for x in found), refiner.unchanged()
    compiled = fit.rules
    if not compiled.rulebase.computed:
        schema = _reading_only(fit.examples.schema, compiled.rulebase.schema, fit.network)
        compiled = compiled.trained("refine", schema, fit.network)
    points = np.array(curve if fit.errors or kept else []).T
    return Refinement(
        compiled, found, examples.unlabelled, len(folds), fit.moves, kept, curve=points
    )


def learn(data: Data, label: str, *options: Any) -> Refinement:
    """The same, from no rules."""
    with data.fetched() as table:
        text, skipped, ranges = bare_rules(table, label)
        refinement = refine(compile_text(text), replace(table, ranges=ranges), *options)
    return replace(refinement, skipped=tuple(skipped))


class _Refiner:
    def __init__(
        self, source: Compiled, frame: pl.DataFrame, data: Data, steps: int, pull: float | None
    ) -> None:
        self._source, self._data, self._steps = source, data, steps
        self._descends = not source.rulebase.computed
        if data.use:
            require_trainable(source)
        self.examples, self._frame = Examples.of(source.schema, frame, data, self._descends)
        self._tuner = Tuner(source, self._frame, self.examples)
        settings = _SETTINGS if is_bare(source.rulebase) else [Setting()]
        self._settings = [x if pull is None else x._replace(pull=pull) for x in settings]
        # The curve falls fastest at first, so it is measured most often there.
        self.marks = sorted({round(steps * at**2) for at in np.linspace(0, 1, _CURVE_POINTS)})
        self._read, self._descent = lru_cache(2)(self._reading), lru_cache(8)(self._descent_from)

    def unchanged(self) -> _Fit:
        start = self._source.network
        if self._descends:
            start, descent = self._descent(self._source.text, Setting())
            start = _pruned(start, descent.start)
        return _Fit(self._source, (), self.examples, start, [])

    def fit(self, rows: Array, fold: Array) -> _Fit:
        """To the rows outside the fold. The errors are those within it, unless it is empty."""
        rows = rows[~np.isin(rows, fold)]
        text, moves = self._tuner.tuned(rows) if self._steps else (self._source.text, ())
        rules, examples = self._read(text)
        if not self._descends:
            return _Fit(rules, moves, examples, rules.network, [])
        (start, descent), errors = self._descent(text, self._chosen(text, rows)), []
        watching = examples.take((fold if len(fold) else rows)[:BATCH_ROWS])
        for step, parameters in enumerate(descent.path(examples, rows)):
            if step in self.marks:
                errors.append(float(np.mean(descent.errors(parameters, watching) ** 2)))
        network = _with_levels(_pruned(start, parameters), examples.take(rows))
        return _Fit(rules, moves, examples, network, errors)

    def _chosen(self, text: str, rows: Array) -> Setting:
        """The setting that errs least on rows that are held out of these."""
        examples, rows = self._read(text)[1], rows[:_INNER_ROWS]
        if len(self._settings) == 1 or len(rows) < _INNER_FOLDS:
            return self._settings[0]

        def error(setting: Setting, fold: Array) -> float:
            _, descent = self._descent(text, setting)
            (parameters,) = deque(descent.path(examples, rows[~np.isin(rows, fold)]), maxlen=1)
            errors = descent.errors(parameters, examples.take(fold))
            # The count of wrong scores alone is noisy, and the squares alone favour the timid.
            return float(np.sum(errors > 0.5) + np.sum(errors**2))

        folds = np.array_split(rows, _INNER_FOLDS)
        return min(self._settings, key=lambda setting: sum(error(setting, x) for x in folds))

    def _reading(self, text: str) -> tuple[Compiled, Examples]:
        source = self._source
        if text == source.text:
            return source, self.examples
        rules = compile_text(text, source.target.name, **source.target.options)
        gained = [x.name for x in source.schema.inputs[len(rules.schema.inputs) :] if x.read]
        data = replace(self._data, use=[*self._data.use, *gained])
        return rules, Examples.of(rules.schema, self._frame, data, self._descends)[0]

    def _descent_from(self, text: str, setting: Setting) -> tuple[Network, Descent]:
        rules, examples = self._read(text)
        start = sigmoid_network(rules.rulebase, examples.schema, setting.spares)
        return start, Descent(start, examples.schema, self._steps, setting)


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
    read.update(rules.read)
    inputs = (replace(input, read=index in read) for index, input in enumerate(schema.inputs))
    return replace(schema, inputs=tuple(inputs))
