"""Naive evaluators, and random rule bases that know their own meaning.

Nothing here uses the product's parser, lowering or engine.
"""

import itertools
import math
import operator
import random
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from rulenet.network import TINY, Combine, Transfer


def neuron_values(network, receptors):
    """Every neuron's value for one row, a neuron at a time."""
    values = [float(value) for value in receptors]
    for neuron in range(network.receptor_count, len(network)):
        synapses = range(network.offsets[neuron], network.offsets[neuron + 1])
        inputs = [(values[network.sources[s]], network.weights[s]) for s in synapses]
        if network.quorums[neuron]:
            inputs = [(x, w) for x, w in inputs if x >= network.floors[neuron]]
            inputs = inputs if len(inputs) >= network.quorums[neuron] else []
        s = {
            Combine.SUM: sum(x * w for x, w in inputs) + network.biases[neuron],
            Combine.PRODUCT: math.prod(x for x, _ in inputs),
            Combine.MINIMUM: min((x for x, _ in inputs), default=1),
            Combine.MAXIMUM: max((x for x, _ in inputs), default=0),
        }[network.combines[neuron]]
        t = network.thresholds[neuron]
        values.append(
            {
                Transfer.LINEAR: s,
                Transfer.STEP: float(s >= t),
                Transfer.BIPOLAR: 1.0 if s >= t else -1.0,
                Transfer.SIGMOID: 1 / (1 + math.exp(min(t - s, 700))),
                Transfer.RAMP: max(0, s - t),
                Transfer.CAPPED: min(1, s),
                Transfer.PASS: s if s >= t else 0,
                Transfer.RECIPROCAL: 1 / max(s, TINY),
            }[network.transfers[neuron]]
        )
    return np.array(values)


COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
CUTS = [-1.5, 0, 2]

# Each input's declaration, and a cell for each of its certain states. `tier` tests for None.
INPUTS = {
    "a": ("input a", [True, False]),
    "b": ("input b", [True, False]),
    "c": ("input c", [True, False]),
    "car": ('input car: sedan, truck, "sports car"', ["sedan", "truck", "sports car"]),
    "city": ("input city: Paris, Rome, ...", ["Paris", "Rome", "Oslo"]),
    "doors": ("input doors: 2, 4", [2, 4]),
    "t": ("input t: number", [-7.0, -1.5, -1.0, 0.0, 1.0, 2.0, 9.0]),
    "load": ("input load: heavy [2, 10], light [0, 2)", [0.0, 2.0]),
    "tier": ("input tier: gold, tin", ["gold", "tin", None]),
}


@dataclass
class Conclusions:
    """An output or an intermediate, with a (condition, value) pair for each concluding branch."""

    values: list
    ranked: bool = False
    default: str | None = None
    rules: list = field(default_factory=list)


class RandomRules:
    """A seeded rule base over the whole language: `text`, `situations()` and `decide(case)`."""

    def __init__(self, seed, rule_count=4, depth=2):
        self.random = r = random.Random(seed)
        self.inputs = r.sample(sorted(INPUTS), r.randint(2, 4))
        self.concluded = {}
        lines = [INPUTS[name][0] for name in self.inputs]
        if "tier" in self.inputs:
            lines += ["output untiered", "if tier = ? then untiered"]
            blank = Conclusions(["true"], rules=[(lambda case, _: case["tier"] is None, "true")])
            self.concluded["untiered"] = blank
        declarations, lines = lines[: len(self.inputs)], lines[len(self.inputs) :]
        for name in ("risky", "action", "level", "inspect"):
            if name != "action" and r.random() < 0.5:
                continue
            values = {"action": ["go", "wait", "stop"], "level": ["0.5", "red", "green"]}.get(name)
            target = Conclusions(values or ["true"], ranked=bool(values) and r.random() < 0.4)
            if name != "risky":
                listed = (" > " if target.ranked else ", ").join(values or [])
                declarations.append(f"output {name}: {listed}" if values else f"output {name}")
            for _ in range(r.randint(1, rule_count if values else 2)):
                lines.append(self._rule(name, target, lambda *_: True, depth, nesting=2))
            if values and r.random() < 0.4:
                target.default = r.choice(values)
                lines.append(f"otherwise {name} = {target.default}")
            if name == "risky":
                lines += ["output flagged", "if risky then flagged"]
                self.concluded[name] = target
                name, target = "flagged", Conclusions(["true"])
                target.rules.append((lambda _, holds: holds("risky", "true"), "true"))
            self.concluded[name] = target
        r.shuffle(lines)
        self.outputs = [name for name in self.concluded if name != "risky"]
        self.declarations, self.statements = declarations, lines
        self.text = "\n".join(declarations + lines) + "\n"

    def situations(self):
        """Every certain row."""
        cells = itertools.product(*(INPUTS[name][1] for name in self.inputs))
        return [dict(zip(self.inputs, row, strict=True)) for row in cells]

    def decide(self, case):
        """The values that hold for each output, in declaration order."""

        @cache
        def given(name):
            target = self.concluded[name]
            fired = {value for condition, value in target.rules if condition(case, holds)}
            values = [value for value in target.values if value in fired]
            values = values[:1] if target.ranked else values
            return values or [target.default] * (target.default is not None)

        def holds(name, value):
            return value in given(name)

        return {name: given(name) for name in self.outputs}

    def cells(self, case):
        """The cell and the status that the result table should have for each output."""
        row = {}
        for name, values in self.decide(case).items():
            yes_no = self.concluded[name].values == ["true"]
            row[name] = bool(values) if yes_no else "|".join(values) or None
            row[f"{name}.status"] = ["none", "certain", "conflict"][min(len(values), 2)]
        return row

    def _rule(self, name, target, guard, depth, nesting, closed=False):
        """`closed` forces an `else`, so that an outer one cannot bind to this rule."""
        r = self.random
        text, test = self._condition(depth)
        has_else = closed or r.random() < 0.3

        def arm(holds_here, closed):
            def condition(*facts):
                return guard(*facts) and test(*facts) == holds_here

            if nesting and r.random() < 0.25:
                return self._rule(name, target, condition, depth - 1, nesting - 1, closed)
            value = r.choice(target.values)
            target.rules.append((condition, value))
            return name if value == "true" else r.choice([value, f"{name} = {value}"])

        text = f"{r.choice(['if', 'IF'])} {text} then {arm(True, has_else)}"
        return f"{text}\nelse {arm(False, closed)}" if has_else else text

    def _condition(self, depth):
        r = self.random
        if depth <= 0 or r.random() < 0.25:
            return self._test()
        kind = r.choice(["and", "and", "or", "or", "not", "xor", "atleast"])
        count = 1 if kind == "not" else r.randint(2, 3)
        texts, tests = zip(*(self._condition(depth - 1) for _ in range(count)), strict=True)
        k = r.randint(1, count)
        passes = {"and": [count], "or": [1, 2, 3], "not": [0], "xor": [1, 3]}.get(kind, range(k, 4))
        if kind == "atleast":
            text = f"atleast({k}, {', '.join(texts)})"
        elif kind == "not":
            text = r.choice(["!", "not ", "¬"]) + texts[0]
        else:
            spellings = {"and": ["&", "and", "∧"], "or": ["|", "OR", "∨"], "xor": ["xor"]}[kind]
            text = f"({f' {r.choice(spellings)} '.join(texts)})"
        return text, lambda *facts: sum(test(*facts) for test in tests) in passes

    def _test(self):
        r = self.random
        if self.concluded and r.random() < 0.2:
            name = r.choice(list(self.concluded))
            value = r.choice(self.concluded[name].values)
            text = name if value == "true" else f"{name} = {value}"
            return text, lambda _, holds: holds(name, value)
        name = r.choice(self.inputs)
        text, passes = r.choice(self._tests_of(name))
        return text, lambda case, _: passes(case[name])

    def _tests_of(self, name):
        r = self.random
        if name in "abc":
            return [(name, bool), (name, bool), (f"{name} = no", operator.not_)]
        if name == "t":
            sign, cut, (low, high) = (
                r.choice(list(COMPARISONS)),
                r.choice(CUTS),
                sorted(r.sample(CUTS, 2)),
            )
            return [
                (f"t {sign} {cut}", lambda x: COMPARISONS[sign](x, cut)),
                (f"t in ({low}, {high}]", lambda x: low < x <= high),
                (f"t in [{low}, inf)", lambda x: low <= x),
                (f"t != {cut}", lambda x: x != cut),
            ]
        if name == "load":
            return [("heavy", lambda x: x >= 2), ("load < 2", lambda x: x < 2)]
        cells = [cell for cell in INPUTS[name][1] if cell != "Oslo"]
        spelled = {
            cell: {None: "?", "sports car": '"sports car"'}.get(cell, cell) for cell in cells
        }
        one, other = r.sample(cells, 2)
        tests = [
            (f"{name} = {spelled[one]}", lambda x: x == one),
            (f"{name} != {spelled[one]}", lambda x: x != one),
            (f"{name} in {{{spelled[one]}, {spelled[other]}}}", lambda x: x in (one, other)),
        ]
        if isinstance(one, str):
            tests.append((spelled[one], lambda x: x == one))
        return tests + [("doors > 2", lambda x: x > 2)] * (name == "doors")
