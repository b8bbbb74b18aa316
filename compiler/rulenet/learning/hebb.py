"""`hebb`: Hebb's rule on a single layer."""

from dataclasses import dataclass, field

import numpy as np

from rulenet.compiled import Compiled
from rulenet.files import PathLike
from rulenet.learning.examples import Data, Examples
from rulenet.learning.plots import decision_line
from rulenet.learning.training import Training, require_trainable, scores, tracked, winners
from rulenet.network import Array, Network, NetworkBuilder, Transfer
from rulenet.rulebase import RuleBase
from rulenet.schema import Schema

_ROWS_AT_ONCE = 2**14
_LARGEST_SUM = 4


@dataclass(frozen=True, eq=False, repr=False)
class Hebbian(Training):
    weights: Array = field(kw_only=True)  # (decisions, receptors), for inputs of −1 and 1
    biases: Array = field(kw_only=True)
    examples: Examples = field(kw_only=True)

    @property
    def separates(self) -> bool:
        return self.after == 1

    def plot(self, path: PathLike) -> None:
        decision_line(self.examples, self.weights, self.biases, path)


def hebb(source: Compiled, data: Data, progress: bool) -> Hebbian:
    """From zero, w += x·y and b += y for each row, where confidences 0 to 1 become −1 to 1."""
    require_trainable(source)
    examples = Examples.read(source.schema, data)
    examples.require_all_outputs()
    schema = examples.schema
    weights = np.zeros((len(schema.decisions), len(schema.receptors)))
    biases = np.zeros(len(weights))
    for start in tracked(range(0, len(examples), _ROWS_AT_ONCE), progress):
        rows = examples.take(slice(start, start + _ROWS_AT_ONCE))
        x, y = 2.0 * rows.x - 1, np.nan_to_num(2.0 * rows.y - 1)
        weights += y.T @ x
        biases += y.sum(axis=0)
    weights *= [schema.inputs[input].read for input in schema.receptor_inputs]
    network = _layer(source.rulebase, schema, weights, biases)
    compiled = source.trained("hebb", schema, network)
    found = scores(source, examples, winners(schema, network, examples.x))
    return Hebbian(
        compiled, found, examples.unlabelled, weights=weights, biases=biases, examples=examples
    )


def _layer(rulebase: RuleBase, schema: Schema, weights: Array, biases: Array) -> Network:
    """The same lines for inputs of 0 and 1, scaled so that no sigmoid saturates into a tie."""
    builder = NetworkBuilder([schema.short_names[name] for name in schema.receptors])
    decisions, undecided = [], []
    for output, values in zip(schema.outputs, schema.output_slices, strict=True):
        scale = _LARGEST_SUM / max(
            1, (np.abs(weights[values]).sum(axis=1) + np.abs(biases[values])).max()
        )
        nodes = rulebase.decisions[values]
        for node, row, bias in zip(nodes, weights[values], biases[values], strict=True):
            neuron = builder.add(
                rulebase.labels[node],
                np.flatnonzero(row).tolist(),
                (2 * scale * row[row != 0]).tolist(),
                transfer=Transfer.SIGMOID,
                bias=scale * (bias - row.sum()),
                lines=sorted(set(rulebase.lines[node])),
            )
            decisions.append(neuron)
        undecided.append(builder.add("no decision", bias=0.5 * output.yes_no))
    return builder.build(decisions, undecided)
