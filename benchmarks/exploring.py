"""What the explorer's server does for a slider's move, and for a new diagram."""

from functools import partial

import rulenet
from benchmarks import harness, workloads
from rulenet.explorer.scene import Scene

FRAME = 1 / 60


def run() -> None:
    harness.section("Explorer: one move of a slider, in frames of a 60 Hz screen")
    for workload in (workloads.five(), *map(workloads.overlapping, (100, 1_000, 10_000))):
        model = rulenet.compile(workload.text)
        case = dict(zip(model.receptors, workload.confidences(1)[0].tolist(), strict=True))
        scene = Scene(model.compiled, "")
        behind = scene.draw(case)["behind"]
        (ranking,) = scene.decide(case, behind)["rankings"]
        assert ranking["entries"][0]["score"] == model.decide(case)["decision.score"]
        move, layout = harness.seconds(
            partial(scene.decide, case, behind), partial(scene.draw, case, behind)
        )
        detail = f"{harness.duration(move)}; a new diagram {harness.duration(layout)}"
        harness.report(workload.name, move / FRAME, detail)
