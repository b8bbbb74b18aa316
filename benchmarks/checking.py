"""Checking a rule base, beside compiling it."""

from functools import partial

import rulenet
from benchmarks.harness import duration, report, seconds, section
from benchmarks.workloads import overlapping, tree

WASTE = ("dead", "redundant", "unused", "unreachable")


def run() -> None:
    section("Checking: time taken, over the time to compile")
    for shape in (tree, overlapping):
        for count in (100, 1_000, 10_000):
            workload = shape(count)
            compile = partial(rulenet.compile, workload.text)
            model = compile()
            soundness = partial(model.check, allow=WASTE)
            assert soundness().status == ("passed" if shape is tree else "failed")
            compiling, sound, whole = seconds(
                compile, soundness, model.check, rounds=1 if count > 1_000 else 3, warm=False
            )
            goal = 10 if count == 10_000 else float("inf")
            what = f"gaps and conflicts, {workload.name}"
            report(what, sound / compiling, duration(sound), at_most=goal)
            report(f"whole check, {workload.name}", whole / compiling, duration(whole))
