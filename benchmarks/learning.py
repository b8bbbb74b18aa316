"""Refinement against the same network in PyTorch, and its accuracy on public data."""

from dataclasses import replace
from importlib.util import find_spec
from itertools import permutations

import numpy as np
import polars as pl

import rulenet
from benchmarks.harness import DATA, duration, report, seconds, section
from benchmarks.workloads import Workload, tree
from rulenet.learning import descent
from rulenet.learning.examples import Data, Examples
from rulenet.learning.sigmoids import sigmoid_network
from rulenet.network import Network

STEPS = 100

# A slip for each of the four mushroom rules.
SLIPS = [("anise", "foul"), ("green", "brown"), ("scaly", "smooth"), ("white", "brown")]


def run() -> None:
    section("Learning")
    if find_spec("torch"):
        for rules, rows in ((10, 100), (10, 1000), (10, 8000), (100, 1000), (1000, 1000)):
            against_torch(f"{rules:,} rules", *damaged(tree(rules, decisions=4), rows))
    else:
        print("skipped the comparison: torch is not installed")
    for rows in (1000, 10_000, 100_000):
        model, table = damaged(tree(10, decisions=4), rows)
        (taken,) = seconds(lambda m=model, t=table: m.refine(t, cv=0), rounds=1, warm=False)
        print(f"refine, 10 rules, {rows:,} rows: {duration(taken)}")
    if DATA.is_dir():
        promoters()
        mushroom()
    else:
        print("skipped promoters and mushroom: the public data sets are absent")


def damaged(workload: Workload, rows: int) -> tuple[rulenet.Model, pl.DataFrame]:
    """The rules without every fifth, and rows labelled by all of them."""
    table = workload.frame(rows)
    table = table.with_columns(rulenet.compile(workload.text).evaluate(table)["decision"])
    kept = [rule for number, rule in enumerate(workload.rules) if number % 5]
    return rulenet.compile(replace(workload, rules=kept).text), table


def against_torch(name: str, model: rulenet.Model, table: pl.DataFrame) -> None:
    examples = Examples.read(model.compiled.schema, Data(table)).take(slice(None))
    network, rows = sigmoid_network(model.rulebase, examples.schema), np.arange(len(examples))

    def ours(steps: int = STEPS) -> np.ndarray:
        *_, last = descent.Descent(network, examples.schema, steps, descent.Setting()).path(
            examples, rows
        )
        return last

    theirs = TorchRefiner(network, examples)
    # Rounding sends two descents apart in the end, so they are compared early on.
    assert np.quantile(np.abs(ours(5) - theirs(5)), 0.999) < 1e-3
    times = seconds(ours, lambda: theirs(STEPS), rounds=3)
    detail = f"{duration(times[0])} against {duration(times[1])} for {STEPS} steps"
    report(f"training against PyTorch: {name}, {len(table):,} rows", times[1] / times[0], detail, 2)


class TorchRefiner:
    """The same network and steps: one dense product for the receptors, and one for each level."""

    def __init__(self, network: Network, examples: Examples) -> None:
        import torch

        self.torch, self.network = torch, network
        self.settings = descent.Descent(network, examples.schema, STEPS, descent.Setting())
        self.x, self.y = (torch.tensor(np.ascontiguousarray(a)) for a in (examples.x, examples.y))
        first, visible = network.receptor_count, np.flatnonzero(network.visible)
        depths = np.unique(network.levels[visible[first:]])
        # A spare neuron is on level 1 like the rules, since it reads receptors alone.
        levels = [visible[network.levels[visible] == depth] for depth in depths]
        order, self.sizes = np.concatenate(levels), [len(level) for level in levels]
        # Where each cell of a block stands among the parameters. −1 is a synapse that is absent.
        places = np.full((len(network), len(network)), -1)
        places[network.targets, network.sources] = np.arange(len(network.weights))
        self.places = [places[order, :first], len(network.weights) + order]
        for depth, level in enumerate(levels[1:], 1):
            self.places.append(places[np.ix_(level, np.concatenate(levels[:depth]))])
        self.decisions = torch.tensor([order.tolist().index(n) for n in network.decisions])

    def blocks(self, values: np.ndarray) -> list:
        return [self.torch.tensor(np.append(values, np.float32(0))[at]) for at in self.places]

    def __call__(self, steps: int) -> np.ndarray:
        torch, settings = self.torch, self.settings
        starts, rates, costs = map(self.blocks, (settings.start, settings.rates, settings.costs))
        blocks = [start.clone().requires_grad_() for start in starts]
        means, squares = ([torch.zeros_like(start) for start in starts] for _ in range(2))
        for step in range(1, steps + 1):
            logits = self.logits(*blocks)
            loss = torch.binary_cross_entropy_with_logits(logits, self.y).sum()
            gradients = torch.autograd.grad(loss, blocks)
            with torch.no_grad():
                noise = float((logits.sigmoid() - self.y).square().sum()) + descent.LEAST_NOISE**2
                for block, gradient, start, rate, cost, mean, square in zip(
                    blocks, gradients, starts, rates, costs, means, squares, strict=True
                ):
                    mean.lerp_(gradient, 1 - descent.MOMENTUM)
                    square.lerp_(gradient * gradient, 1 - descent.SMOOTHING)
                    scale = (square / (1 - descent.SMOOTHING**step)).sqrt_().add_(descent.EPSILON)
                    paced = rate * descent.pace(step, steps) / scale
                    change, shrinking = (
                        (block - start).addcmul_(paced, mean, value=-1),
                        paced * cost,
                    )
                    held = shrinking * (descent.L1 * noise**0.5)
                    change -= change.clamp(-held, held)
                    torch.addcdiv(start, change, shrinking.add_(1), out=block)
        parameters = np.append(settings.start, 0)
        for at, block in zip(self.places, blocks, strict=True):
            parameters[at] = block.detach().numpy()
        return parameters[:-1]

    def logits(self, direct, biases, *links):
        torch = self.torch
        first, *rest = torch.addmm(biases, self.x, direct.T).split(self.sizes, dim=1)
        sums, activities = [first], []
        for partial, weights in zip(rest, links, strict=True):
            activities.append(sums[-1].sigmoid())
            below = torch.cat(activities, dim=1) if len(activities) > 1 else activities[0]
            sums.append(torch.addmm(partial, below, weights.T))
        upper = torch.cat(sums[1:], dim=1)
        return upper[:, self.decisions - self.sizes[0]]


def promoters() -> None:
    model = rulenet.load(DATA / "promoters" / "promoters.rules")
    table = pl.read_csv(DATA / "promoters" / "promoters.csv")
    if find_spec("torch"):
        against_torch("promoters", model, table)
    _, rows, before, after = model.refine(table, cv=len(table)).training.scores[0]
    verdict = "met" if rows - after <= 4 else "MISSED"
    print(
        f"promoters, leave-one-out: {rows - after} errors of {rows}, the rules alone "
        f"{rows - before}  goal ≤ 4: {verdict}"
    )


def mushroom() -> None:
    """Each way to drop one rule and corrupt another, each on its own draw of 1,000 rows."""
    lines = (DATA / "mushroom" / "mushroom.rules").read_text().splitlines()
    table = pl.read_csv(DATA / "mushroom" / "mushroom.csv")
    at = [number for number, line in enumerate(lines) if line.startswith("if")]
    results = []
    for seed, (dropped, corrupted) in enumerate(permutations(range(4), 2), 100):
        text = list(lines)
        text[at[dropped]], text[at[corrupted]] = "", text[at[corrupted]].replace(*SLIPS[corrupted])
        rows = table[np.random.default_rng(seed).permutation(len(table))]
        refined, rest = rulenet.compile("\n".join(text)).refine(rows[:1000], cv=0), rows[1000:]
        right = (refined.evaluate(rest)["class"].cast(pl.String) == rest["class"]).mean()
        learned = refined.extract(rows[:1000]).text
        answers = [model.evaluate(rest)["class"] for model in (refined, rulenet.compile(learned))]
        results.append((right, answers[0].eq_missing(answers[1]).mean(), learned.count("\nif")))
    accuracies, agreements, lengths = np.array(results).T
    for what, shares, goal in (("accuracy", accuracies, 0.995), ("agreement", agreements, 0.99)):
        print(
            f"mushroom, {what}: mean {shares.mean():.2%}, least {shares.min():.2%}  "
            f"goal ≥ {goal:.1%}: met in {(shares >= goal).sum()} of {len(shares)}"
        )
    print(f"mushroom, longest file of learned rules: {lengths.max():.0f} rules")
