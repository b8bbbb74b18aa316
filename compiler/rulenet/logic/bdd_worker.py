"""A program that builds one binary decision diagram: a `Request` on stdin, a `Bdd` on stdout.

An operation of oxidd's cannot be interrupted, and it can overflow the stack, so it gets a process
of its own. To start quickly, this file imports nothing of rulenet's.
"""

import gc
import marshal
import os
import signal
import sys
import threading
from operator import and_
from typing import NamedTuple

from oxidd.bcdd import BCDDFunction, BCDDManager
from oxidd.util import DDMemoryError

_STACK_BYTES = 2**27
READING_SECONDS = 15.0  # to turn a finished diagram into choices

# A variable, and for sets of its states, as bit masks, the literal that decides from there on
Fork = tuple[int, list[tuple[int, int]]]
# The choices, whose numbers start at 2 after TRUE, and the literal of each root and each module
Bdd = tuple[list[Fork], dict[int, int]]


class Request(NamedTuple):
    state_counts: list[int]  # of the variables, from the top down
    tests: dict[int, tuple[int, int]]  # a variable, and a bit mask of its states
    gates: dict[int, tuple[int, ...]]  # operands first. A module is among the tests too
    roots: set[int]
    nodes: int  # the budgets
    seconds: float
    branches: int


class _BddBuilder:
    """A variable of the request is a run of binary ones, which spell the number of its state."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.manager = BCDDManager(request.nodes, request.nodes // 4, 1)
        self.bits = [self.manager.add_vars((n - 1).bit_length()) for n in request.state_counts]
        self.owners = [variable for variable, bits in enumerate(self.bits) for _ in bits]

    def functions(self) -> dict[int, BCDDFunction]:
        """Those of the roots and the modules."""
        request, kept = self.request, {}
        read = {node: self._test(*test) for node, test in request.tests.items()}
        last_readers = {abs(x): node for node, operands in request.gates.items() for x in operands}
        for node, operands in request.gates.items():
            function = self._all_of([read[x] if x > 0 else ~read[-x] for x in operands])
            if node in read or node in request.roots:
                kept[node] = function
            read.setdefault(node, function)
            for operand in map(abs, operands):
                if last_readers[operand] == node:
                    read.pop(operand, None)
        return kept

    def _test(self, variable: int, states: int) -> BCDDFunction:
        bits, count = self.bits[variable], self.request.state_counts[variable]
        if states >> count - 1:  # the spare numbers stand for the last state
            states |= (1 << 2 ** len(bits)) - (1 << count)
        return self._spelled(bits, states)

    def _spelled(self, bits: range, numbers: int) -> BCDDFunction:
        if numbers.bit_count() in (0, 2 ** len(bits)):
            return self.manager.true() if numbers else self.manager.false()
        half = 2 ** len(bits) // 2
        high, low = (self._spelled(bits[1:], x) for x in (numbers >> half, numbers & ~(-1 << half)))
        return self.manager.var(bits[0]).ite(high, low)

    def _all_of(self, parts: list[BCDDFunction]) -> BCDDFunction:
        parts.sort(key=lambda part: -(part.node_level() or 0))
        while len(parts) > 1:
            parts = [*map(and_, parts[::2], parts[1::2]), *parts[len(parts) // 2 * 2 :]]
        return parts[0]

    def diagram(self, functions: dict[int, BCDDFunction]) -> Bdd:
        literals = {self.manager.true(): 1, self.manager.false(): -1}
        found: list[BCDDFunction] = []

        def literal(function: BCDDFunction) -> int:
            if (known := literals.get(function)) is None:
                found.append(function)
                known = literals[function] = len(found) + 1
                literals[~function] = -known
            return known

        roots = {node: literal(function) for node, function in functions.items()}
        choices, branch_count = [], 0
        for function in found:
            variable = self.owners[function.node_var() or 0]
            outcomes = self._outcomes(function, self.bits[variable])
            real = (1 << self.request.state_counts[variable]) - 1
            choices.append((variable, [(s & real, literal(rest)) for rest, s in outcomes.items()]))
            if (branch_count := branch_count + len(outcomes)) > self.request.branches:
                raise DDMemoryError
        return choices, roots

    def _outcomes(self, function: BCDDFunction, bits: range) -> dict[BCDDFunction, int]:
        """What is left of a function once these bits are known, and for which numbers."""
        if (top := function.node_var()) is None or top not in bits:
            return {function: (1 << 2 ** len(bits)) - 1}
        high, low = (top == bits[0] and function.cofactors()) or (function, function)
        if len(bits) == 1:
            return {low: 1, high: 2}
        outcomes = self._outcomes(low, bits[1:])
        for rest, numbers in self._outcomes(high, bits[1:]).items():
            outcomes[rest] = outcomes.get(rest, 0) | numbers << 2 ** len(bits) // 2
        return outcomes


def _allow(seconds: float) -> None:
    """End the process after so much of the processor's time, however busy the machine is."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_PROF, seconds)


def _serve() -> None:
    request = Request(*marshal.loads(sys.stdin.buffer.read()))
    _allow(request.seconds)
    try:
        builder = _BddBuilder(request)
        functions = builder.functions()
        _allow(READING_SECONDS)
        diagram = builder.diagram(functions)
    except DDMemoryError:
        diagram = None
    sys.stdout.buffer.write(marshal.dumps(diagram))
    sys.stdout.flush()
    os._exit(0)  # freeing millions of nodes would only take time


if __name__ == "__main__":
    gc.disable()
    os.environ["OXIDD_STACK_SIZE"] = str(2**20)  # or its idle thread reserves 1 GiB
    threading.stack_size(_STACK_BYTES)
    (thread := threading.Thread(target=_serve)).start()
    thread.join()
    sys.exit(1)
