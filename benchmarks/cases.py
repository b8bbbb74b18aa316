"""`Model.decide`, one case at a time, beside zen-engine."""

import json

import zen

import rulenet
from benchmarks import workloads
from benchmarks.harness import duration, report, seconds, section


def run() -> None:
    section("decide beside zen-engine")
    for workload in (
        workloads.five(),
        workloads.tree(1000),
        workloads.overlapping(1000),
        workloads.tree(50, 6, 7, 3, seed=5),
    ):
        compare(workload)


def compare(workload: workloads.Workload) -> None:
    model, cases = rulenet.compile(workload.text), workload.frame(1000).to_dicts()
    # zen-engine stops at the first match, while rulenet also finds any conflict.
    engine = zen_engine(workload)
    table = engine.get_decision("table")
    for case in cases:
        assert table.evaluate(case)["result"]["decision"] in model.decide(case)["decision"].split(
            "|"
        )
    texts = [json.dumps(case) for case in cases]
    requests = [{"key": "table", "context": text} for text in texts]
    ours, *times = seconds(
        lambda: [model.decide(case) for case in cases],
        lambda: [table.evaluate(case) for case in cases],
        lambda: [table.evaluate(text) for text in texts],
        lambda: engine.evaluate_batch(requests),
    )
    theirs, batched = min(times[:2]), times[2]
    detail = f"{duration(ours / len(cases))} / {duration(theirs / len(cases))}"
    report(f"{workload.name}, one call", theirs / ours, detail, 2)

    detail = f"{duration(batched / len(cases))} a case"
    report(f"{workload.name}, beside a batch on all cores", batched / ours, detail)

    hedged = [dict.fromkeys(case.values(), 0.8) for case in cases]
    blank = [case | {"x0": None} for case in cases]
    for name, variants in (("confidences", hedged), ("a blank", blank)):
        [ours] = seconds(lambda variants=variants: [model.decide(case) for case in variants])
        report(f"{workload.name}, with {name}", theirs / ours, duration(ours / len(cases)))


def zen_engine(workload: workloads.Workload) -> zen.ZenEngine:
    inputs = range(len(workload.widths))
    rows = [
        {"_id": str(index), "decision": f'"d{decision}"'}
        | {f"x{i}": ", ".join(f'"v{i}_{v}"' for v in conditions.get(i, ())) for i in inputs}
        for index, (conditions, decision) in enumerate(workload.rules)
    ]
    content = {
        "hitPolicy": "first",
        "inputs": [{"id": f"x{i}", "name": f"x{i}", "field": f"x{i}"} for i in inputs],
        "outputs": [{"id": "decision", "name": "decision", "field": "decision"}],
        "rules": rows,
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
