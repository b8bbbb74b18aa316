"""Large decision diagrams, by OxiDD, for what is too entangled for a small one."""

import marshal
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from rulenet.logic import bdd_worker
from rulenet.logic.bdd_worker import READING_SECONDS, Bdd, Request
from rulenet.logic.formula import TRUE, Branches, Formula, TooLarge
from rulenet.logic.modules import bundled, flattened, modules, orders

BRANCHES = 1_600_000
BRIEF_TRY, LONG_TRY = (2**21, 2.0), (2**24, 20.0)  # nodes, and seconds of the processor's time
_SECONDS_PER_GATE = 5e-5  # on top of those, so that long and easy rules pass
_PATIENCE = 4  # seconds on the clock for each of the processor's
_FEW_BRANCHES, _FEW_PER_NODE = 2_000, 4  # not worth trying another order

_HOLDS = 0b10  # among a module's states


def branches(formula: Formula, nodes: Sequence[int]) -> Branches:
    """The branches of some nodes, and of the new nodes that those lead to."""
    flat = flattened(formula, nodes)
    bundles = bundled(formula, _gates_among(formula, [flat[node] for node in nodes]))
    equals = {node: bundles.get(flat[node], flat[node]) for node in nodes}
    found: Branches = {node: [(TRUE, equal)] for node, equal in equals.items()}
    variables, (choices, tops) = _smallest(formula, _gates_among(formula, equals.values()))

    shift = formula.reserve(len(choices)) - 2

    def shifted(literal: int) -> int:
        return literal if abs(literal) == TRUE else literal + (shift if literal > 0 else -shift)

    @cache
    def condition(variable: int, states: int) -> int:
        module, input = variables[variable]
        if module:
            return module if states == _HOLDS else -module
        return formula.test(input, states)

    for node, (variable, outcomes) in enumerate(choices, shift + 2):
        found[node] = [(condition(variable, states), shifted(rest)) for states, rest in outcomes]
    return found | {node: [(TRUE, shifted(top))] for node, top in tops.items()}


def _gates_among(formula: Formula, literals: Iterable[int]) -> list[int]:
    return [node for node in dict.fromkeys(map(abs, literals)) if node in formula.gates]


class _Variable(NamedTuple):
    """Either a module or an input."""

    module: int = 0
    input: int = 0


_Ordered = tuple[list[_Variable], Bdd]


def _smallest(formula: Formula, roots: Sequence[int]) -> _Ordered:
    """Tries each order briefly, and if none will do, the first at length."""
    cone, separate = formula.cone(roots), modules(formula, roots)
    gates = {node: formula.gates[node] for node in cone if node in formula.gates}
    reads = {node: (_Variable(module=node), _HOLDS) for node in separate}
    for node in set(cone).difference(gates, separate):
        input, states, _ = formula.tests[node]
        reads[node] = _Variable(input=input), states

    def built(order: list[int], budget: tuple[int, float], size: int) -> _Ordered | None:
        variables = list(dict.fromkeys(reads[node][0] for node in order if node in reads))
        levels = {variable: level for level, variable in enumerate(variables)}
        counts = [2 if v.module else formula.all_states[v.input].bit_length() for v in variables]
        tests = {node: (levels[variable], states) for node, (variable, states) in reads.items()}
        nodes, seconds = budget[0], budget[1] + _SECONDS_PER_GATE * len(gates)
        diagram = _run(Request(counts, tests, gates, set(roots), nodes, seconds, size))
        return diagram and (variables, diagram)

    best, size = None, BRANCHES
    for order in orders(formula, roots):
        if smaller := built(order, BRIEF_TRY, size):
            _, (choices, _) = best = smaller
            size = sum(len(outcomes) for _, outcomes in choices) - 1
            if size < _FEW_BRANCHES + _FEW_PER_NODE * len(cone):
                break
    if best := best or built(next(orders(formula, roots)), LONG_TRY, size):
        return best
    raise TooLarge("they overlap in too many ways")


def _run(request: Request) -> Bdd | None:
    """None if it ran out of memory or time."""
    try:
        worker = subprocess.run(
            [sys.executable, "-P", bdd_worker.__file__],
            input=marshal.dumps(tuple(request)),
            capture_output=True,
            timeout=(request.seconds + READING_SECONDS) * _PATIENCE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
    except subprocess.TimeoutExpired:
        return None
    if worker.returncode == 1:
        raise RuntimeError(f"building a diagram failed:\n{worker.stderr.decode(errors='replace')}")
    return marshal.loads(worker.stdout) if worker.returncode == 0 else None
