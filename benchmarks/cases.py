"""`Model.decide`, one case at a time, beside zen-engine."""

import json
from functools import partial

import numpy as np
import zen

import rulenet
from benchmarks import ordinary, workloads
from benchmarks.harness import duration, report, seconds, section


def run() -> None:
    section("decide under auto, beside zen-engine")
    credit()
    lookup()
    for workload in (
        workloads.five(),
        workloads.tree(1000),
        workloads.overlapping(1000),
        workloads.tree(50, 6, 7, 3, seed=5),
    ):
        compare(workload)


def decided(model: rulenet.Model, cases: list[dict], **options: bool) -> list[dict]:
    return [model.decide(case, **options) for case in cases]


def unseen(model: rulenet.Model, cases: list[dict], **options: bool) -> float:
    """The best time for a case, in rounds that each have cases of their own."""
    size = len(cases) // 6
    rounds = (cases[start : start + size] for start in range(0, len(cases), size))
    return seconds(lambda: decided(model, next(rounds), **options))[0] / size


def beside_batch(name: str, own: float, engine: zen.ZenEngine, cases: list[dict]) -> None:
    requests = [{"key": "table", "context": json.dumps(case)} for case in cases]
    theirs = seconds(partial(engine.evaluate_batch, requests), rounds=3)[0] / len(cases)
    report(f"{name} / a batch", theirs / own, f"{duration(own)} / {duration(theirs)}", 2)


def credit() -> None:
    model, cases = rulenet.compile(ordinary.CREDIT), ordinary.applicants(12_000).to_dicts()
    engine = zen_table(list(cases[0]), ["decision"], ordinary.CREDIT_FOR_ZEN)
    for case in cases[:1000]:
        assert engine.evaluate("table", case)["result"].items() <= model.decide(case).items()
    ranges = "dti: fair [0, 0.43], high (0.43, 0.55], extreme (0.55, 1] smooth"
    smooth = rulenet.compile(ordinary.CREDIT.replace("dti: number", ranges))
    for name, own in {
        "plain": unseen(model, cases),
        "with a blank": unseen(model, [case | {"dti": None} for case in cases]),
        "with why": unseen(model, cases, why=True),
        "with a numpy number": unseen(model, [x | {"dti": np.float64(x["dti"])} for x in cases]),
        "with a float32": unseen(model, [x | {"dti": np.float32(x["dti"])} for x in cases]),
        "with a smooth number": unseen(smooth, cases),
    }.items():
        beside_batch(f"credit policy, {name}", own, engine, cases[:2000])
    card = ordinary.Scorecard.of(100)
    own = unseen(rulenet.compile(card.text), card.frame(600).to_dicts())
    print(f"100 rules with let, a sum and a list: {duration(own)}")


def lookup() -> None:
    table = ordinary.Lookup.of(16_000)
    model, cases = rulenet.compile(table.text), table.table[table.keys].to_dicts()[::8][:1800]
    rules = [{k: json.dumps(x) for k, x in row.items()} for row in table.table.to_dicts()]
    engine = zen_table(table.keys, table.table.columns[len(table.keys) :], rules)
    for case in cases[::200]:
        assert engine.evaluate("table", case)["result"].items() <= model.decide(case).items()
    beside_batch("lookup table, a new case", unseen(model, cases), engine, cases[::18])
    beside_batch("lookup table, a case seen before", unseen(model, cases), engine, cases[::18])


def compare(workload: workloads.Workload) -> None:
    model, fresh = rulenet.compile(workload.text), workload.frame(7000).to_dicts()
    # zen-engine stops at the first match, while rulenet also finds any conflict.
    engine, cases, fresh = zen_engine(workload), fresh[:1000], fresh[1000:]
    table = engine.get_decision("table")
    for case in cases:
        assert table.evaluate(case)["result"]["decision"] in model.decide(case)["decision"].split(
            "|"
        )
    texts = [json.dumps(case) for case in cases]
    ours = unseen(model, fresh)
    times = seconds(
        lambda: [table.evaluate(case) for case in cases],
        lambda: [table.evaluate(text) for text in texts],
        rounds=2,
    )
    theirs = min(times) / len(cases)
    report(f"{workload.name}, one call", theirs / ours, f"{duration(ours)} / {duration(theirs)}", 2)
    beside_batch(workload.name, ours, engine, cases)
    hedged = [dict.fromkeys(case.values(), 0.8) for case in fresh[:600]]
    blank = [case | {"x0": None} for case in fresh[:600]]
    for name, variants in (("confidences", hedged), ("a blank", blank)):
        ours = unseen(model, variants)
        report(f"{workload.name}, with {name}", theirs / ours, duration(ours))


def zen_engine(workload: workloads.Workload) -> zen.ZenEngine:
    inputs = range(len(workload.widths))
    rows = [
        {"decision": f'"d{decision}"'}
        | {f"x{i}": ", ".join(f'"v{i}_{v}"' for v in conditions.get(i, ())) for i in inputs}
        for conditions, decision in workload.rules
    ]
    return zen_table([f"x{i}" for i in inputs], ["decision"], rows)


def zen_table(inputs: list[str], outputs: list[str], rows: list[dict[str, str]]) -> zen.ZenEngine:
    content = {
        "hitPolicy": "first",
        "inputs": [{"id": name, "name": name, "field": name} for name in inputs],
        "outputs": [{"id": name, "name": name, "field": name} for name in outputs],
        "rules": [dict.fromkeys(inputs, "") | x | {"_id": str(i)} for i, x in enumerate(rows)],
    }
    nodes = [
        {"id": "in", "name": "in", "type": "inputNode"},
        {"id": "table", "name": "table", "type": "decisionTableNode", "content": content},
        {"id": "out", "name": "out", "type": "outputNode"},
    ]
    edges = [
        {"id": a, "sourceId": a, "targetId": b} for a, b in (("in", "table"), ("table", "out"))
    ]
    graph = {"nodes": nodes, "edges": edges}
    return zen.ZenEngine({"loader": {"type": "static", "content": {"table": graph}}})
