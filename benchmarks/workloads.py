"""Seeded decision tables, as rule text for rulenet and as data for its peers."""

import random
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

# For each input that a rule reads, the values that it accepts.
Conditions = dict[int, tuple[int, ...]]
# A decision, or an input and the branch that each set of its values takes
Tree = int | tuple[int, dict[tuple[int, ...], "Tree"]]


@dataclass(frozen=True)
class Workload:
    name: str
    widths: tuple[int, ...]  # how many values each input has
    decision_count: int
    rules: list[tuple[Conditions, int]]

    def values(self, input: int) -> list[str]:
        return [f"v{input}_{value}" for value in range(self.widths[input])]

    @property
    def text(self) -> str:
        lines = [f"input x{i}: {', '.join(self.values(i))}" for i in range(len(self.widths))]
        lines.append(f"output decision: {', '.join(f'd{d}' for d in range(self.decision_count))}")
        for conditions, decision in self.rules:
            sets = ("|".join(f"v{i}_{v}" for v in values) for i, values in conditions.items())
            condition = " & ".join(f"({names})" if "|" in names else names for names in sets)
            lines.append(f"if {condition} then d{decision}")
        return "\n".join(lines) + "\n"

    @property
    def tree(self) -> Tree:
        """Of rules that are the leaves of one."""

        def grown(rules: list[tuple[Conditions, int]], above: set[int]) -> Tree:
            if len(rules) == 1:
                return rules[0][1]
            shared = set.intersection(*(set(conditions) for conditions, _ in rules)) - above
            for input in shared:
                sets = {conditions[input] for conditions, _ in rules}
                if sum(map(len, sets)) == self.widths[input]:
                    parts = {own: [x for x in rules if x[0][input] == own] for own in sets}
                    return input, {own: grown(x, above | {input}) for own, x in parts.items()}
            raise ValueError("the rules are no tree")

        return grown(self.rules, set())

    def confidences(self, rows: int, order: str = "F") -> np.ndarray:
        x = np.random.default_rng(1).random((sum(self.widths), rows), np.float32).T
        return np.asarray(x, order=order)

    def frame(self, rows: int, enum: bool = False) -> pl.DataFrame:
        """Certain rows, in text or Enum columns."""
        draw, columns = np.random.default_rng(1), {}
        for i, width in enumerate(self.widths):
            values = pl.Series(self.values(i), dtype=pl.Enum(self.values(i)) if enum else pl.String)
            columns[f"x{i}"] = values.gather(draw.integers(width, size=rows))
        return pl.DataFrame(columns)


def five() -> Workload:
    """The shape of examples/five.rules."""
    every = (0, 1, 2, 3, 4)
    rows = [
        ((0,), (0,), every),
        ((0,), (1, 2), (0, 1, 2)),
        ((0,), (1, 2), (3, 4)),
        ((1,), (2,), every),
        ((1,), (0, 1), every),
    ]
    return Workload("5 rules", (2, 3, 5), 5, [(dict(enumerate(r)), d) for d, r in enumerate(rows)])


def overlapping(
    count: int, inputs: int = 20, width: int = 5, decisions: int = 20, seed: int = 0
) -> Workload:
    """Each rule reads 3 to 5 inputs and accepts 1 to 3 values of each."""
    r = random.Random(seed)

    def conditions() -> Conditions:
        read = sorted(r.sample(range(inputs), r.randint(3, 5)))
        return {i: tuple(sorted(r.sample(range(width), r.randint(1, 3)))) for i in read}

    rules = [(conditions(), r.randrange(decisions)) for _ in range(count)]
    return Workload(f"{count:,} overlapping rules", (width,) * inputs, decisions, rules)


def tree(
    count: int, inputs: int = 20, width: int = 5, decisions: int = 20, seed: int = 0
) -> Workload:
    """The leaves of a decision tree: exactly one rule fires on each certain row."""
    r = random.Random(seed)
    leaves: list[Conditions] = [{}]
    split = 0
    while len(leaves) - split < count:
        path, split = leaves[split], split + 1
        input = r.choice([i for i in range(inputs) if i not in path])
        values = r.sample(range(width), width)
        branches = min(r.randint(2, 3), count - (len(leaves) - split))
        ends = [0, *sorted(r.sample(range(1, width), branches - 1)), width]
        leaves += [path | {input: tuple(sorted(values[a:b]))} for a, b in pairwise(ends)]
    rules = [(dict(sorted(path.items())), r.randrange(decisions)) for path in leaves[split:]]
    return Workload(f"{count:,} tree-shaped rules", (width,) * inputs, decisions, rules)
