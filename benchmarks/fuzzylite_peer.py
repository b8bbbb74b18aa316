"""Scores the job in the folder named by argv[1] with pyfuzzylite, and prints its best time."""

import json
import sys
import time
from pathlib import Path

import fuzzylite as fl
import numpy as np


class Confidence(fl.Term):
    """A term whose membership is the input itself: the cheapest that a term can be."""

    def membership(self, x):
        return x


def main(job: Path) -> None:
    widths, decision_count, rules = json.loads((job / "rules.json").read_text())
    x = np.load(job / "x.npy")
    events = [f"v{i}_{v}" for i, width in enumerate(widths) for v in range(width)]
    inputs = [fl.InputVariable(event, terms=[Confidence("on")]) for event in events]
    terms = [fl.Constant(f"d{d}", d) for d in range(decision_count)]
    output = fl.OutputVariable("decision", aggregation=fl.Maximum(), terms=terms)
    block = fl.RuleBlock(
        conjunction=fl.Minimum(),
        disjunction=fl.Maximum(),
        implication=fl.Minimum(),
        activation=fl.General(),
    )
    for conditions, decision in rules:
        sets = (" or ".join(f"v{i}_{v} is on" for v in values) for i, values in conditions.items())
        block.rules.append(
            fl.Rule.create(f"if ({') and ('.join(sets)}) then decision is d{decision}")
        )
    block.load_rules(fl.Engine(input_variables=inputs, output_variables=[output]))

    def scores(batch: np.ndarray) -> np.ndarray:
        for variable, column in zip(inputs, batch.T, strict=True):
            variable.value = column
        output.fuzzy.clear()
        block.activate()
        grouped = output.fuzzy.grouped_terms()
        return np.stack([grouped[term.name].degree for term in terms], axis=1)

    times = []
    for size in (4096, 16_384, 32_768):
        start = time.perf_counter()
        result = np.vstack([scores(x[row : row + size]) for row in range(0, len(x), size)])
        times.append(time.perf_counter() - start)
    np.save(job / "scores.npy", result)
    print(min(times))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
