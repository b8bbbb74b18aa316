import json
import os
import subprocess
import sys

import pytest

import rulenet
from conftest import EXAMPLES, REFERENCE

CLASHING = "if a then x\nif b then y\nif a & !a then x\n"


def test_the_five_rules_are_clean(run):
    assert json.loads(run("check", EXAMPLES / "five.rules", "--json").stdout)["findings"] == []


def test_findings_name_rules_situations_and_cures(run):
    printed = run("check", "-", stdin=CLASHING, code=1).stdout
    for part in ("when: !a & !b", "2 | if b then y", "a=yes, b=yes", "otherwise", "x > y"):
        assert part in printed
    findings = json.loads(run("check", "-", "--json", stdin=CLASHING, code=1).stdout)["findings"]
    assert [(f["kind"], f["lines"], f["situation"]) for f in findings] == [
        ("gap", [], {"a": False, "b": False}),
        ("conflict", [1, 2], {"a": True, "b": True}),
        ("dead", [3], None),
    ]


def test_only_gaps_and_conflicts_fail_unless_allowed(run):
    run("check", "-", "--allow", "gap", stdin=CLASHING, code=1)
    printed = run("check", "-", "--allow", "gap", "--allow", "conflict", stdin=CLASHING).stdout
    assert "1 dead rule" in printed and "gaps" not in printed


def test_a_limit_is_reported(run):
    printed = run("check", EXAMPLES / "diagnosis.rules", "--limit", 1, code=1).stdout
    assert "more than 1 gap" in printed


def test_undecided_is_not_fine(run):
    printed = run("check", EXAMPLES / "five.rules", "--budget", 1e-9, code=3).stdout
    assert "undecided: gaps, for `decision`" in printed and "no gaps" not in printed
    five = EXAMPLES / "five.rules"
    assert (
        "equivalent" not in run("check", five, "--against", five, "--budget", 1e-9, code=3).stdout
    )


def test_against(run):
    five = EXAMPLES / "five.rules"
    assert "equivalent" in run("check", five, "--against", REFERENCE / "five-nested.rules").stdout
    changed = five.read_text().replace("then R4", "then R5")
    printed = run("check", "-", "--against", five, stdin=changed, code=1).stdout
    assert "was `R4` and is now `R5`" in printed and "e.g.: A=A2, B=B3\n" in printed


def test_a_trained_network_is_not_vouched_for(run):
    compiled = rulenet.load(EXAMPLES / "five.rules").compiled
    rulenet.Model(compiled.trained("kbann", compiled.schema, compiled.network)).save("trained.rnet")
    result = run("check", "trained.rnet", "--json")
    assert "before training" in result.stderr and json.loads(result.stdout)["trained"]


INTERRUPTED = """
import os, signal, subprocess, time
from itertools import combinations
import rulenet

signal.signal(signal.SIGINT, signal.default_int_handler)
holes = ", ".join(f"h{i}" for i in range(13))
lines = [f"input p{i}: {holes}" for i in range(14)]
pairs = combinations(range(14), 2)
lines += [f"if p{a} = h{i} & p{b} = h{i} then shared" for a, b in pairs for i in range(13)]
pigeons = rulenet.compile("\\n".join(lines))
small = rulenet.compile("if atleast(2, a, b, c) then x")
small.check()
for work in (lambda: pigeons.check(budget=30), lambda: time.sleep(30)) * 2:
    try:
        subprocess.Popen(f"sleep 0.5; kill -INT {os.getpid()}", shell=True)
        work()
    except KeyboardInterrupt:
        print("interrupted")
print(small.check().findings[0].kind)
"""


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_ctrl_c_in_a_hard_search_can_be_pressed_again():
    result = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, text=True)
    assert (result.returncode, result.stdout.split()) == (0, ["interrupted"] * 4 + ["gap"])
