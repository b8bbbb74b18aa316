"""The network as an ONNX model, a layer at a time.

Values are held as (neurons, rows), so that gathering a neuron copies one stretch of memory. The
neurons of a level that are of one kind make a block, which a few tensor operations compute.
"""

import json
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rulenet.compiled import Compiled
from rulenet.errors import RulenetError, needing
from rulenet.network import TINY, Array, Combine, Network, Transfer

with needing("onnx"):
    from onnx import TensorProto, helper, numpy_helper

_OPSET, _IR_VERSION = 18, 8
_CELLS_PER_SYNAPSE = 16  # a sparser weight matrix is not written out
_REDUCTIONS = {
    Combine.SUM: "ReduceSum",
    Combine.PRODUCT: "ReduceProd",
    Combine.MINIMUM: "ReduceMin",
    Combine.MAXIMUM: "ReduceMax",
}


def to_onnx(compiled: Compiled) -> bytes:
    if estimated := compiled.estimated:
        message = f"ONNX takes exact chances only, and those of `{estimated[0]}` are estimated"
        raise RulenetError(message, "export the target `probability`, or `gates`")
    schema = compiled.schema
    layers = _Layers(compiled.chances.network if compiled.target.chances else compiled.network)
    names = {"receptors": schema.receptors, "decisions": schema.decisions}
    given, scored = (
        helper.make_tensor_value_info(end, TensorProto.FLOAT, ["rows", len(columns)])
        for end, columns in names.items()
    )
    graph = helper.make_graph(layers.nodes, "rulenet", [given], [scored], layers.constants)
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(
        graph, producer_name="rulenet", ir_version=_IR_VERSION, opset_imports=opsets
    )
    metadata = {end: json.dumps(columns) for end, columns in names.items()}
    helper.set_model_props(model, metadata | {"target": compiled.target.name})
    return bytes(model.SerializeToString())


class _Layers:
    def __init__(self, network: Network) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._network, self._fan_ins = network, np.diff(network.offsets)
        self._dtype = np.dtype(np.float64 if network.precise else np.float32)
        self._known: dict[tuple[object, ...], str] = {}
        self._blocks: list[str] = []
        # Each neuron's block, and its row there
        self._homes, self._places = np.zeros((2, len(network)), np.int64)

        receptors = self._cast(self._op("Transpose", "receptors"))
        self._store(np.arange(network.receptor_count), receptors)
        for neurons in _alike(network):
            self._add(neurons)
        scores = self._op("Transpose", self._take(network.decisions))
        self.nodes.append(helper.make_node("Cast", [scores], ["decisions"], to=TensorProto.FLOAT))

    def _add(self, neurons: Array) -> None:
        network, fan_ins = self._network, self._fan_ins[neurons]
        if network.combines[neurons[0]] == Combine.SUM and not network.quorums[neurons[0]]:
            starts = np.cumsum(fan_ins) - fan_ins
            synapses = np.repeat(network.offsets[neurons] - starts, fan_ins) + np.arange(
                fan_ins.sum()
            )
            sources, columns = np.unique(network.sources[synapses], return_inverse=True)
            if 0 < len(neurons) * len(sources) <= _CELLS_PER_SYNAPSE * len(synapses):
                matrix = np.zeros((len(neurons), len(sources)))
                rows = np.repeat(np.arange(len(neurons)), fan_ins)
                np.add.at(matrix, (rows, columns), network.weights[synapses])
                self._fire(neurons, self._op("MatMul", self._floats(matrix), self._take(sources)))
                return
        for fan_in in np.unique(fan_ins):
            block = neurons[fan_ins == fan_in]
            self._fire(block, self._combined(block, fan_in) if fan_in else self._idle(block))

    def _combined(self, neurons: Array, fan_in: int) -> str:
        network, op = self._network, self._op
        combine = Combine(network.combines[neurons[0]])
        synapses = network.offsets[neurons] + np.arange(fan_in)[:, None]

        def reduced(values: str) -> str:
            return op(_REDUCTIONS[combine], values, self._indices([0]), keepdims=0)

        inputs = terms = self._take(network.sources[synapses])  # (fan-in, neurons, rows)
        if combine is Combine.SUM and (network.weights[synapses] != 1).any():
            terms = op("Mul", inputs, self._each(network.weights[synapses]))
        if not network.quorums[neurons[0]]:
            return reduced(terms)
        counted = self._reaches(inputs, network.floors[neurons])
        quorate = self._reaches(reduced(counted), network.quorums[neurons])
        return op("Mul", reduced(op("Mul", terms, counted)), quorate)

    def _idle(self, neurons: Array) -> str:
        """What neurons with no synapses make of nothing, for each row."""
        neutral = self._network.combines[neurons[0]] in (Combine.PRODUCT, Combine.MINIMUM)
        rows = self._op("Shape", "receptors", end=1)
        return self._op("Expand", self._floats(np.full((len(neurons), 1), neutral)), rows)

    def _fire(self, neurons: Array, s: str) -> None:
        network = self._network
        if network.combines[neurons[0]] == Combine.SUM and network.biases[neurons].any():
            s = self._op("Add", s, self._each(network.biases[neurons]))
        transfer = Transfer(network.transfers[neurons[0]])
        self._store(neurons, self._transferred(transfer, s, network.thresholds[neurons]))

    def _transferred(self, transfer: Transfer, s: str, thresholds: Array) -> str:
        op, floats = self._op, self._floats
        match transfer:
            case Transfer.LINEAR:
                return s
            case Transfer.STEP:
                return self._reaches(s, thresholds)
            case Transfer.BIPOLAR:
                return op("Sub", op("Mul", self._reaches(s, thresholds), floats(2)), floats(1))
            case Transfer.SIGMOID:
                return op("Sigmoid", op("Sub", s, self._each(thresholds)))
            case Transfer.RAMP:
                return op("Relu", op("Sub", s, self._each(thresholds)))
            case Transfer.CAPPED:
                return op("Min", s, floats(1))
            case Transfer.PASS:
                return op("Mul", s, self._reaches(s, thresholds))
            case Transfer.RECIPROCAL:
                return op("Reciprocal", op("Max", s, floats(TINY)))

    def _store(self, neurons: Array, block: str) -> None:
        self._homes[neurons], self._places[neurons] = len(self._blocks), np.arange(len(neurons))
        self._blocks.append(block)

    def _take(self, neurons: Array) -> str:
        """The values of an array of neurons, with one more axis for the rows."""
        keys = self._homes[neurons] * len(self._network) + self._places[neurons]
        distinct, positions = np.unique(keys, return_inverse=True)
        homes, places = np.divmod(distinct, len(self._network))
        if homes[0] == homes[-1]:
            return self._gather(self._blocks[homes[0]], self._places[neurons])
        homes, starts = np.unique(homes, return_index=True)
        parts = map(self._gather, [self._blocks[h] for h in homes], np.split(places, starts[1:]))
        return self._gather(self._op("Concat", *parts, axis=0), positions)

    def _gather(self, block: str, places: Array) -> str:
        return self._op("Gather", block, self._indices(places))

    def _reaches(self, values: str, thresholds: Array) -> str:
        return self._cast(self._op("GreaterOrEqual", values, self._each(thresholds)))

    def _cast(self, values: str) -> str:
        return self._op("Cast", values, to=helper.np_dtype_to_tensor_dtype(self._dtype))

    def _each(self, numbers: Array) -> str:
        """A number for each neuron or synapse, the same on every row."""
        alike = (numbers == numbers.flat[0]).all()
        return self._floats(numbers.flat[0] if alike else numbers[..., None])

    def _floats(self, numbers: ArrayLike) -> str:
        return self._constant(np.asarray(numbers, self._dtype))

    def _indices(self, numbers: ArrayLike) -> str:
        return self._constant(np.asarray(numbers, np.int64))

    def _constant(self, array: Array) -> str:
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._known:
            self._known[key] = f"c{len(self._known)}"
            self.constants.append(numpy_helper.from_array(array, self._known[key]))
        return self._known[key]

    def _op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name


def _alike(network: Network) -> list[Array]:
    """The neurons behind the decisions, by level and then by kind."""
    neurons = np.flatnonzero(network.visible)[network.receptor_count :]
    kinds = np.stack([network.levels, network.combines, network.transfers, network.quorums > 0])
    groups: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for neuron, kind in zip(neurons.tolist(), kinds.T[neurons].tolist(), strict=True):
        groups[tuple(kind)].append(neuron)
    return [np.array(groups[kind]) for kind in sorted(groups)]
