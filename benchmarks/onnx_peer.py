"""A network as an ONNX graph with one node per operation, for ONNX Runtime on one thread.

Each receptor is an input of its own and each decision an output, so that the graph spends nothing
on slicing or stacking.
"""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from benchmarks.harness import seconds
from rulenet.network import Combine, Network, Transfer


class OnnxPeer:
    def __init__(self, network: Network) -> None:
        self._nodes, self._constants, self._known = [], {}, {}
        values = [f"x{i}" for i in range(network.receptor_count)]
        needed = network.upstream(network.decisions)
        for neuron in range(network.receptor_count, len(network)):
            inputs = [values[source] for source in network.inputs[neuron]]
            values.append(self._neuron(network, neuron, inputs) if needed[neuron] else "")
        self._inputs = values[: network.receptor_count]
        outputs = [values[neuron] for neuron in network.decisions]
        outputs = [
            self._op("Identity", v, unique=i) if outputs.count(v) > 1 or v in self._constants else v
            for i, v in enumerate(outputs)
        ]

        def columns(names):
            return [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in names]

        constants = [numpy_helper.from_array(v, name) for name, v in self._constants.items()]
        graph = helper.make_graph(
            self._nodes, "rules", columns(self._inputs), columns(outputs), constants
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        self.batch = 4096

    def tune(self, x: np.ndarray) -> None:
        """Choose the batch size that is fastest on `x`."""

        def time_with(batch: int) -> float:
            self.batch = batch
            return seconds(lambda: self.run(x), rounds=2)[0]

        self.batch = min((1024, 4096, 16384, 65536), key=time_with)

    def run(self, x: np.ndarray) -> list[list[np.ndarray]]:
        """For `x` in Fortran order, each batch's columns of scores."""
        starts = range(0, len(x), self.batch)
        feeds = (zip(self._inputs, x[s : s + self.batch].T, strict=True) for s in starts)
        return [self._session.run(None, dict(feed)) for feed in feeds]

    def scores(self, x: np.ndarray) -> np.ndarray:
        return np.vstack([np.stack(np.broadcast_arrays(*batch), axis=1) for batch in self.run(x)])

    def _op(self, kind: str, *inputs: str | float, unique: int = -1, **attributes) -> str:
        """Equal operations are done once."""
        names = tuple(x if isinstance(x, str) else self._constant(x) for x in inputs)
        key = kind, names, unique, *attributes.values()
        if key not in self._known:
            self._known[key] = f"n{len(self._nodes)}"
            self._nodes.append(helper.make_node(kind, names, [self._known[key]], **attributes))
        return self._known[key]

    def _constant(self, value: float) -> str:
        self._constants[f"c{value}"] = np.array(value, np.float32)
        return f"c{value}"

    def _neuron(self, network: Network, neuron: int, inputs: list[str]) -> str:
        op, threshold = self._op, float(network.thresholds[neuron])
        if not inputs:
            return self._constant(float(network.biases[neuron]))
        if network.combines[neuron] != Combine.SUM:
            kind = "Min" if network.combines[neuron] == Combine.MINIMUM else "Max"
            return op(kind, *inputs) if len(inputs) > 1 else inputs[0]
        weight, total = network.weights[network.offsets[neuron]], inputs[0]
        if len(inputs) > 1:
            total = op("Add" if len(inputs) == 2 else "Sum", *inputs)
        if weight == -1:
            total = op("Sub", 1.0, total)
        elif weight != 1:
            total = op("Mul", total, float(weight))
        if network.quorums[neuron]:
            # Multiplying by a cast mask is faster in ONNX Runtime than `Where`.
            passes = op("GreaterOrEqual", op("Min", *inputs), float(network.floors[neuron]))
            total = op("Mul", total, op("Cast", passes, to=TensorProto.FLOAT))
        match network.transfers[neuron]:
            case Transfer.CAPPED if len(inputs) > 1:
                return op("Min", total, 1.0)
            case Transfer.PASS:
                return op("ThresholdedRelu", total, alpha=threshold)
            case Transfer.RAMP:
                return op("Relu", total)
        return total
