"""Posteriors, importances, cut sets and questions, against brute force."""

import itertools
import json
import math
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import rulenet
from conftest import EXAMPLES
from oracle import RandomRules
from rulenet.engine import Engine
from rulenet.lowering import chances as lowering
from rulenet.rulebase import Op
from test_probability import fault_tree

TANK, CAR = EXAMPLES / "tank.rules", EXAMPLES / "diagnosis.rules"


class World:
    """Every certain row of a rule base, and a case of random chances of which some are 0 or 1."""

    def __init__(self, text, seed, known=0.15):
        self.model, r = rulenet.compile(text), random.Random(seed)
        self.inputs = inputs = self.model.compiled.schema.inputs
        self.states = np.array(list(itertools.product(*(range(x.states) for x in inputs))))
        self.shares, self.case = [], {}
        for input in inputs:
            shares = np.array([r.random() * (r.random() > known) for _ in range(input.states)])
            shares[r.randrange(input.states)] += 0.1
            self.shares.append(shares / shares.sum())
            self.case |= dict(zip(input.receptors, self.shares[-1].tolist(), strict=False))
        self.events = {
            name: (index, state)
            for index, input in enumerate(inputs)
            for state, name in enumerate(input.receptors)
            if input.read
        }
        rows = [self.states[:, [i]] == np.arange(len(x.events)) for i, x in enumerate(inputs)]
        self.truth = Engine(*self.model.compiled.logic).run(np.hstack(rows).astype(float)) > 0.5

        rulebase = self.model.rulebase
        names = {n: x for n, x in rulebase.names.items() if rulebase.nodes[n].op is Op.CONCLUSION}
        names |= zip(rulebase.decisions, self.model.decisions, strict=True)
        claims = {
            n: r.random() < 0.8 for n in r.sample(sorted(names), min(len(names), 1 + seed % 2))
        }
        self.given = {names[node]: holds for node, holds in claims.items()}
        self.holds = np.all([self.truth[:, n] == holds for n, holds in claims.items()], axis=0)

    def chance(self, input=None, shares=None):
        every = [shares if i == input else usual for i, usual in enumerate(self.shares)]
        return np.prod([x[s] for x, s in zip(every, self.states.T, strict=True)], 0) @ self.holds

    def cut_sets(self):
        """An input's choice is an event in doubt, or None."""
        choices, holds = [], self.holds.reshape([input.states for input in self.inputs])
        for input, shares in zip(self.inputs, self.shares, strict=True):
            possible = np.flatnonzero(shares).tolist()
            events = [state for state in possible if possible[1:] and state < len(input.events)]
            rest = possible if input.exclusive else possible[-1:]
            choices.append([(None, rest), *((input.receptors[s], [s]) for s in events)])
        enough = [
            frozenset(name for name, _ in choice if name)
            for choice in itertools.product(*choices)
            if holds[np.ix_(*(states for _, states in choice))].all()
        ]
        minimal = []
        for events in sorted(enough, key=len):
            minimal += [events] * (not any(smaller <= events for smaller in minimal))
        return {events: math.prod(self.case[name] for name in events) for events in minimal}


def worlds(rules, trees):
    yield from (World(RandomRules(seed).text, seed) for seed in range(rules))
    yield from (World(fault_tree(seed), seed) for seed in range(trees))


def test_posteriors_and_importances_match_brute_force():
    compared = 0
    for world in worlds(60, 12):
        if not (chance := world.chance()):
            with pytest.raises(rulenet.RulenetError, match="cannot happen"):
                world.model.causes(world.given, world.case)
            continue
        causes = world.model.causes(world.given, world.case)
        assert causes.chance == pytest.approx(chance, rel=1e-9)
        assert {event.name for event in causes.events} == set(world.events)
        posteriors = [event.posterior for event in causes.events]
        assert posteriors == sorted(posteriors, reverse=True)
        for name, *figures in causes.events:
            input, state = world.events[name]
            shares = world.shares[input]
            sure = np.arange(len(shares)) == state
            others = shares * ~sure if (shares * ~sure).any() else ~sure + sure * (len(shares) == 1)
            high, low = world.chance(input, sure), world.chance(input, others / others.sum())
            prior, rrw = shares[state], chance / low if low else math.inf
            expected = prior, prior * high / chance, high - low, prior * (high - low) / chance
            assert figures == pytest.approx([*expected, high / chance, rrw], rel=1e-7, abs=1e-11)
            compared += 1
    assert compared > 300


def test_cut_sets_match_brute_force():
    found = 0
    for world in (world for world in worlds(100, 6) if world.chance()):
        expected = world.cut_sets()
        causes = world.model.causes(world.given, world.case, cut_sets=1000)
        assert {frozenset(x): chance for x, chance in causes.cut_sets} == pytest.approx(expected)
        few = world.model.causes(world.given, world.case, cut_sets=3)
        assert few.cut_set_count == len(expected)
        likeliest = sorted(expected.values(), reverse=True)[:3]
        assert [cut.chance for cut in few.cut_sets] == pytest.approx(likeliest)
        found += len(expected)
    assert found > 100


def test_cut_sets_are_counted_without_being_listed():
    text = " & ".join(f"(a{i} | b{i})" for i in range(700))
    case = {f"{x}{i}": p for i in range(700) for x, p in (("a", 0.99), ("b", 0.5))}
    causes = rulenet.compile(f"if {text} then top").causes(case=case, cut_sets=2)
    assert causes.cut_set_count == 2**700
    assert [cut.chance for cut in causes.cut_sets] == pytest.approx([0.99**700, 0.99**699 / 2])


def test_the_pressure_tank(run):
    report = json.loads(run("causes", TANK, "--given", "rupture", "--cut-sets", 3, "--json").stdout)
    assert report == rulenet.load(TANK).causes({"rupture": True}, cut_sets=3).to_dict()
    assert f"{report['chance']:.1e}" == "3.5e-05"
    assert [event["name"] for event in report["events"][:3]] == ["K2", "T", "S"]
    assert report["cut_sets"]["count"] == 5
    assert [cut["events"] for cut in report["cut_sets"]["likeliest"]] == [["K2"], ["T"], ["S", "R"]]


def test_an_event_that_the_effect_needs_has_no_finite_rrw(run):
    printed = run("causes", TANK, "-e", "K2=no", "-e", "T=no", "--json").stdout
    first = json.loads(printed, parse_constant=pytest.fail)["events"][0]
    assert (first["name"], first["posterior"], first["rrw"]) == ("S", pytest.approx(1), None)


def test_the_text_names_absences_and_what_was_assumed(run):
    text = run("causes", CAR, "--given", "fault=ignition", "-e", "spark=0.9").stdout
    assert re.search(r"!spark +1 +0.1 ", text)
    assert "fuel >= 2" in text
    assert "`~`: crank, fuel\n" in text
    assert "clicks" not in text


@pytest.mark.parametrize("target", ["auto", "gates", "single-layer"])
def test_a_table_of_cases_gives_what_each_case_does(target):
    model = rulenet.load(TANK, target)
    cases = {"K2": [None, 0.0, 1 - 1e-9, 0.0], "T": [0.2, 0.0, 0.0, 0.0], "S": [0.5, 0.1, 0.3, 0.0]}
    rows = [[t, k, s, *[None] * 3] for k, t, s in zip(*cases.values(), strict=True)]
    for table in (pl.DataFrame(cases), pd.DataFrame(cases), np.array(rows, float)):
        found = model.importances("rupture", table)
        for row in range(3):
            causes = model.causes("rupture", {name: x[row] for name, x in cases.items()})
            expected = {event.name: event.posterior for event in causes.events}
            assert dict(zip(model.receptors, found.posterior[row], strict=True)) == expected
        assert found.prior[2, 1] == 1 - 1e-9
        assert found.chance[3] == 0
        assert np.isnan(found.posterior[3]).all()


def test_a_network_runs_alike_with_and_without_planning():
    for seed in range(8):
        network = rulenet.compile(fault_tree(seed), "probability").network
        x = np.random.default_rng(seed).random((70, network.receptor_count))
        planned, plain = (Engine(network, network.scored, planned=p) for p in (True, False))
        np.testing.assert_allclose(plain.run(x), planned.run(x), rtol=1e-5)


@pytest.mark.parametrize("target", ["auto", "threshold"])
def test_the_picture_is_shaded_by_the_posteriors(run, target):
    Path("r.rules").write_text("if a & b & c | d then top")
    run("causes", "r.rules", "-t", target, "-o", "r.dot")
    labels = [
        re.sub("<[^<>]*>", " ", x).split()
        for x in re.findall("label=<(.*)>", Path("r.dot").read_text())
    ]
    shades = {"".join(x[:-1]): float(x[-1]) for x in labels if x[1:] and x[-1][0].isdigit()}
    expected = {"a": 5 / 9, "d": 8 / 9, "a&amp;b": 3 / 9, "a&amp;b&amp;c": 2 / 9, "top": 1}
    assert {name: shades[name] for name in expected} == pytest.approx(expected, abs=1e-2)
    run("causes", "r.rules", "-o", "r.svg")
    assert "posterior, 0 to 1" in Path("r.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "say which conclusion"),
        (["--given", "batery"], "did you mean `battery`"),
        (["--given", "spark"], "is an input"),
        (["--given", "battery", "-e", "lights=bright"], "cannot happen"),
        (["--given", "battery", "--given", "starter"], "cannot happen"),
    ],
)
def test_what_has_no_causes_is_refused(run, arguments, message):
    assert message in run("causes", CAR, *arguments, code=2).stderr


def test_causes_are_exact_or_refused(monkeypatch):
    monkeypatch.setattr(lowering, "EXACT_STEPS", 0)
    r = random.Random(0)
    rules = [f"if {' & '.join(f'x{i}' for i in r.sample(range(60), 4))} then d" for _ in range(99)]
    with pytest.raises(rulenet.RulenetError, match="too large for exact causes"):
        rulenet.compile("\n".join(rules)).causes()


def test_questions_can_matter_and_end_when_the_decision_stands():
    asked = 0
    for world in worlds(60, 5):
        model, r, case = world.model, random.Random(asked), {}
        decisions = world.truth[:, list(model.rulebase.decisions)]
        shape, truth = [input.states for input in world.inputs], r.choice(world.states)
        room = decisions.reshape(*shape, -1)
        while question := model.next_question(case):
            (index,) = (i for i, input in enumerate(world.inputs) if input.name == question.name)
            assert (room != room.take([0], index)).any()
            room, input = room.take([truth[index]], index), world.inputs[index]
            case |= {name: s == truth[index] for s, name in enumerate(input.receptors)}
            asked += 1
        assert len(np.unique(room.reshape(-1, room.shape[-1]), axis=0)) == 1
    assert asked > 100


def test_the_question_is_the_one_that_settles_most():
    model = rulenet.compile("input a ~ 0.01\ninput b ~ 0.4\ninput c ~ 0.9\nif a | b & c then r")
    question = model.next_question({})

    def entropy(p):
        return -p * math.log2(p) - (1 - p) * math.log2(1 - p)

    gain = entropy(1 - 0.99 * 0.64) - 0.4 * entropy(1 - 0.99 * 0.1) - 0.6 * entropy(0.01)
    assert (question.name, question.gain) == ("b", pytest.approx(gain))
    assert model.next_question({"b": None}).name == "a"
    assert model.next_question({"a": True}) is None


def test_only_what_can_matter_is_asked_even_where_no_one_answer_helps():
    model = rulenet.compile("if (a | !a & b | !a & !b) & (y xor z) then r")
    assert model.next_question().name == "y"
    assert model.next_question({"y": None, "z": None}) is None
    assert rulenet.compile("if a & b then r").next_question({"a": 0.1}) is None


@pytest.mark.parametrize(
    ("answers", "asked", "ending"),
    [
        ("normal\n20\nno\n", "crank fuel spark", "fault: ignition (certain)"),
        ("\ufeffSlow\r\ndim=0.7 bright=0.3\r\n", "crank lights", "fault: battery (uncertain)"),
        ("normal\n1,5\n", "crank fuel", "fault: empty_tank (certain)"),
        ("normal\n20\ndon't know\n80%\n", "crank fuel spark fuel_smell", "needs spark)"),
        ("normal\n", "crank fuel", "incomplete"),
    ],
)
def test_ask_reads_a_pipe_and_ends_with_the_explanation(run, answers, asked, ending):
    result = run("ask", CAR, stdin=answers)
    assert re.findall(r"^(\w+)\? ", result.stderr, re.MULTILINE) == asked.split()
    assert ending in result.stdout.splitlines()[1]


def test_a_bad_answer_ends_a_pipe_but_is_asked_again_in_a_terminal(run, monkeypatch):
    answers = "fast\nslow\ndark\n"
    assert "`fast` is not a value of crank" in run("ask", CAR, stdin=answers, code=2).stderr
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True, raising=False)
    result = run("ask", CAR, stdin=answers)
    assert result.stderr.count("crank? ") == 2
    assert result.stdout.startswith("fault is battery because")
