"""The default target: its cost beside `gates`, its estimates, and how often each target errs."""

import time
from functools import lru_cache, partial

import numpy as np
import polars as pl

import rulenet
from benchmarks import workloads
from benchmarks.harness import DATA, ROOT, duration, rate, report, seconds, section

SITUATIONS = 1024


def run() -> None:
    section("auto beside gates: compiling, the first uncertain answer, and scores on one core")
    rulenet.compile("if a & b then r").decide({"a": 0.5})  # imports, and the parser's tables
    tables = [workloads.tree(count) for count in (5, 100, 1000, 10_000)]
    tables += [workloads.overlapping(count) for count in (10, 30, 100, 1000, 10_000)]
    tables.append(workloads.overlapping(3000, inputs=8, width=12, decisions=500, seed=8))
    for table in tables:
        beside_gates(table.name, table.text, is_tree="tree" in table.name)
    for path in ("iscas85/c6288", "iscas85/c7552", "aralia/baobab1", "aralia/edf9202"):
        if (DATA / f"{path}.rules").exists():
            beside_gates(path, (DATA / f"{path}.rules").read_text(), is_tree=False)

    section("estimates on 1,000 overlapping rules")
    estimates(workloads.overlapping(1000))

    section("share of wrong decisions on calibrated confidences")
    texts = {name: (ROOT / f"examples/{name}.rules").read_text() for name in ("diagnosis", "loans")}
    texts["six conditions"] = "if a & b & c & d & e & f then yes otherwise no"
    texts["300 tree-shaped rules"] = workloads.tree(300).text
    for name, text in texts.items():
        wrong_decisions(name, text)


def beside_gates(name: str, text: str, is_tree: bool) -> None:
    own, gates = seconds(*(partial(rulenet.compile, text, t) for t in ("auto", "gates")), rounds=3)
    report(f"{name}, compile", own / gates, f"{duration(own)} / {duration(gates)}", at_most=1.2)

    model, rival = rulenet.compile(text, "auto"), rulenet.compile(text, "gates")
    x = np.random.default_rng(1).random((len(model.receptors), 50_000), np.float32).T
    case, start = dict(zip(model.receptors, x[0].tolist(), strict=True)), time.perf_counter()
    model.decide(case)
    first, allowed = time.perf_counter() - start, 3 * gates + 1
    detail = f"{duration(first)} / {duration(allowed)}"
    report(f"{name}, first answer over 3× that + 1 s", first / allowed, detail, at_most=1)

    own, gates = seconds(partial(model.scores, x, 1), partial(rival.scores, x, 1), rounds=3)
    goal = 1 if is_tree else float("inf") if model.exact else 40
    detail = f"{rate(len(x), own)} / {rate(len(x), gates)}"
    report(f"{name}, {'exact' if model.exact else 'estimated'}", own / gates, detail, at_most=goal)


def estimates(table: workloads.Workload) -> None:
    model, x = rulenet.compile(table.text), table.confidences(4096) ** 3
    # Plain sampling of 2¹⁸ situations is off by at most 0.001, which is counted against rulenet.
    truth = np.mean([in_numpy(table, x[:200], seed) for seed in range(256)], axis=0)
    scores = model.scores(x[:200])
    error = np.sqrt(np.mean((scores - truth) ** 2))
    regret = np.mean(truth.max(axis=1) - truth[np.arange(200), scores.argmax(axis=1)])
    print(f"root-mean-square error {error:.4f} (goal 0.015)")
    print(f"the choice is less likely than the best by {regret:.4f} (goal 0.002)")
    batches = [np.array_split(x, count) for count in (4, 16, 64)]
    rivals = [lambda parts=parts: [in_numpy(table, part, 0) for part in parts] for parts in batches]
    own, *theirs = seconds(partial(model.scores, x, 1), *rivals, rounds=3)
    detail = f"{rate(len(x), own)} / {rate(len(x), min(theirs))}"
    report("beside the same sampling in bit-packed numpy", min(theirs) / own, detail, 10)


def in_numpy(table: workloads.Workload, x: np.ndarray, seed: int) -> np.ndarray:
    """Each event is a look-up of packed bits, and each distinct set of events is joined once."""
    events = {}
    for input, group in enumerate(np.split(x, np.cumsum(table.widths)[:-1], axis=1)):
        ends = np.rint(group.cumsum(axis=1) / group.sum(axis=1, keepdims=True) * SITUATIONS)
        below = _masks(input, seed)[np.pad(ends, ((0, 0), (1, 0))).astype(int).T]
        events[input] = below[1:] ^ below[:-1]
    tests = {test for conditions, _ in table.rules for test in conditions.items()}
    sets = {(i, values): np.bitwise_or.reduce(events[i][list(values)]) for i, values in tests}
    held = np.zeros((table.decision_count, len(x), SITUATIONS // 64), np.uint64)
    fires = np.empty_like(held[0])
    for conditions, decision in table.rules:
        first, second, *others = (sets[test] for test in conditions.items())
        np.bitwise_and(first, second, out=fires)
        for other in others:
            fires &= other
        held[decision] |= fires
    return np.bitwise_count(held).sum(axis=2).T / SITUATIONS


@lru_cache(maxsize=64)
def _masks(input: int, seed: int) -> np.ndarray:
    """For each count, that many of the situations."""
    ranks = np.random.default_rng([input, seed]).permutation(SITUATIONS)
    return np.packbits(ranks < np.arange(SITUATIONS + 1)[:, None], axis=1).view(np.uint64)


def wrong_decisions(name: str, text: str, rows: int = 20_000) -> None:
    """Each input's true state is drawn from its own confidences, so those are calibrated."""
    draw, rules = np.random.default_rng(0), rulenet.compile(text)
    given, rounded, true = [], [], []
    for input in rules.compiled.schema.inputs:
        shares = draw.dirichlet(np.full(input.states, 0.5), rows)
        if name == "six conditions":  # or hardly any row would meet them all
            shares = draw.dirichlet([4, 0.5], rows)
        drawn = (draw.random((rows, 1)) > shares.cumsum(axis=1)[:, :-1]).sum(axis=1)
        events = np.arange(len(input.events))
        given.append(shares[:, events])
        rounded.append(shares.argmax(axis=1)[:, None] == events)
        true.append(drawn[:, None] == events)

    def decided(model: rulenet.Model, parts: list[np.ndarray]) -> pl.Series:
        frame = pl.DataFrame(np.hstack(parts).astype(float), list(model.receptors), orient="row")
        return model.evaluate(frame).to_series()

    truth, answers = decided(rules, true), {"rounding": decided(rules, rounded)}
    for target in ("auto", "gates", "fuzzy", "single-layer", "threshold"):
        answers[target] = decided(rulenet.compile(text, target), given)
    shares = (f"{way} {answer.ne_missing(truth).mean():.1%}" for way, answer in answers.items())
    print(f"{name:<24} {', '.join(shares)}", flush=True)
