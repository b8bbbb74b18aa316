"""The `probability` target: compile time beside `gates`, and scores beside KLay."""

from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from shutil import which

import numpy as np

import rulenet
from benchmarks import workloads
from benchmarks.harness import duration, rate, report, seconds, section
from rulenet.network import Combine, Transfer

ROWS = 2**14
BATCHES = (16, 64, 256, 1024)


def run() -> None:
    section("probability: compile time over that of gates")
    for count in (100, 1_000, 10_000):
        table = workloads.tree(count, seed=count)
        rivals = [partial(rulenet.compile, table.text, name) for name in ("probability", "gates")]
        own, gates = seconds(*rivals, rounds=3)
        report(table.name, own / gates, f"{duration(own)}, gates {duration(gates)}", at_most=1.5)

    section("probability: speed over KLay's, on one core")
    if find_spec("klay"):
        for table in (workloads.five(), workloads.tree(100, seed=1), workloads.tree(1_000, seed=1)):
            _against_klay(table)
    else:
        print("skipped: klaycircuits is not installed")


def _against_klay(table: workloads.Workload) -> None:
    """KLay gets groups that are normalised already, and its best circuit, batch size and mode."""
    import torch

    torch.set_num_threads(1)
    model, x = rulenet.compile(table.text, "probability"), table.confidences(ROWS)
    groups = np.split(x, np.cumsum(table.widths)[:-1], axis=1)
    shares = torch.tensor(np.hstack([group / group.sum(axis=1, keepdims=True) for group in groups]))

    def scores(module: Callable, batch: int) -> np.ndarray:
        with torch.inference_mode():
            return torch.cat([module(part) for part in shares.split(batch)]).numpy()

    circuits = _sums_of_products(table), _same_circuit(model)
    modules = [circuit.to_torch_module("real", compile=False) for circuit in circuits]
    forms = [partial(scores, module, batch) for module in modules for batch in (*BATCHES, ROWS)]
    for form in forms[:: len(BATCHES) + 1]:
        np.testing.assert_allclose(form(), model.scores(x), rtol=1e-4)
    eager = forms[np.argmin(seconds(*forms, rounds=1, warm=False))]
    module, batch = eager.args
    # torch.compile needs a C++ compiler.
    compiled = (
        [partial(scores, torch.compile(module, dynamic=False), batch)] if which("g++") else []
    )
    own, *rivals = seconds(partial(model.scores, x, threads=1), eager, *compiled)
    klay = min(rivals)
    goal = 20 if len(table.rules) >= 1_000 else 2
    report(table.name, klay / own, f"{rate(ROWS, own)}, KLay {rate(ROWS, klay)}", at_least=goal)


def _sums_of_products(table: workloads.Workload):
    """Right only because the rules exclude each other."""
    from klay import Circuit

    circuit, starts = Circuit(), np.cumsum([1, *table.widths]).tolist()

    def any_of(input: int, values: tuple[int, ...]):
        return circuit.or_node([circuit.literal_node(starts[input] + value) for value in values])

    for decision in range(table.decision_count):
        rules = [conditions for conditions, decided in table.rules if decided == decision]
        products = [circuit.and_node([any_of(*test) for test in rule.items()]) for rule in rules]
        circuit.set_root(circuit.or_node(products) if products else circuit.false_node())
    return circuit


def _same_circuit(model: rulenet.Model):
    """The model's own network, without its normalising."""
    from klay import Circuit

    circuit, network = Circuit(), model.network

    @cache
    def node(neuron: int):
        inputs = network.inputs[neuron]
        if not inputs:
            return circuit.false_node()
        if network.transfers[inputs[-1]] == Transfer.RECIPROCAL:
            return circuit.literal_node(inputs[0] + 1)
        join = circuit.and_node if network.combines[neuron] == Combine.PRODUCT else circuit.or_node
        return join([node(source) for source in inputs])

    for decision in network.decisions.tolist():
        circuit.set_root(node(decision))
    return circuit
