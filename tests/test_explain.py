import json

import numpy as np
import polars as pl
import pytest

import rulenet
from conftest import EXAMPLES
from oracle import RandomRules
from rulenet.network import NetworkBuilder, Transfer
from rulenet.target import TARGETS

FIVE, SPEEDING = EXAMPLES / "five.rules", EXAMPLES / "speeding.rules"


@pytest.mark.parametrize("target", TARGETS)
def test_the_winning_rule_and_where_the_signal_died(target):
    explanation = rulenet.load(FIVE, target).explain({"A": "A1", "B": "B3", "C": "C4"}, "R4")
    (account,), (objection,) = explanation.outputs, explanation.why_not
    (rule,) = account.grounds[0].parts
    assert (account.decision, rule.lines) == ("R3", (7,))
    assert rule.text == "if A1 & (B2|B3) & (C4|C5) then R3"
    assert [(c.text, c.excitation) for c in rule.parts] == [("A1", 1), ("B2|B3", 1), ("C4|C5", 1)]
    assert (objection.died_at, account.pivots) == (("A2",), ())


def test_conditions_have_the_excitation_of_their_neurons():
    case = {"A1": 1, "B2": 0.3, "B3": 0.4, "C4": 0.9}
    (rule,) = rulenet.load(FIVE).explain(case).outputs[0].grounds[0].parts
    assert [c.excitation for c in rule.parts] == pytest.approx([1, 0.7, 0.9])


@pytest.mark.parametrize("seed", range(15))
def test_explanations_agree_with_the_rules(seed):
    rules = RandomRules(seed)
    model = rulenet.compile(rules.text, ["gates", "threshold", "fuzzy"][seed % 3])
    for case in rules.random.choices(rules.situations(), k=4):
        explanation, expected = model.explain(case, model.decisions), rules.decide(case)
        for account in explanation.outputs:
            winners = [ground for ground in account.grounds if ground.holds]
            assert len(winners) == len(expected[account.output])
            for winner in winners:
                assert winner.parts[0].holds
                assert all(condition.holds for condition in winner.parts[0].parts)
        for objection in explanation.why_not:
            if not objection.won and objection.ground.parts:
                assert objection.died_at or objection.yields_to


def test_the_input_that_would_most_change_the_decision(run):
    output = run("explain", SPEEDING, EXAMPLES / "speeding.csv", "--row", 4, "--json").stdout
    pivot = json.loads(output)["outputs"][0]["pivots"][0]
    assert (pivot["input"], pivot["chance"]) == ("raining", pytest.approx(0.3))
    assert {o["value"]: o["decision"] for o in pivot["outcomes"]} == {"yes": "fine", "no": "warn"}


def test_a_blank_leaves_conditions_open():
    row = pl.read_csv(EXAMPLES / "speeding.csv")[6]
    account = rulenet.load(SPEEDING).explain(row).outputs[0]
    assert (account.status, account.needs) == ("incomplete", ("raining",))
    assert {ground.holds for ground in account.grounds} == {None}


def test_priorities_and_otherwise_give_way():
    model = rulenet.compile("output o: x > y > z\nif a then x\nif b then y\notherwise z")
    explanation = model.explain({"a": 1, "b": 1}, "y,z")
    assert [(o.died_at, o.yields_to) for o in explanation.why_not] == [((), ("x",))] * 2


def test_a_trained_network_names_its_strong_synapses():
    compiled = rulenet.compile("if a & b & c then d").compiled
    builder = NetworkBuilder(["a", "b", "c"])
    d = builder.add("d", [0, 1, 2], [4, 4, 0.01], transfer=Transfer.SIGMOID, threshold=6)
    network = builder.build([d], [builder.add("no decision", [d], [-1], bias=1)])
    model = rulenet.Model(compiled.trained("refine", compiled.schema, network))
    ground = model.explain({"a": 1, "b": 1, "c": 1}).outputs[0].grounds[0]
    assert ([(p.text, p.weight) for p in ground.parts], ground.omitted) == ([("a", 4), ("b", 4)], 1)
    assert ground.excitation == pytest.approx(1 / (1 + np.exp(-2.01)))
    assert model.explain({"a": 1}, "d").why_not[0].died_at == ("b",)
    assert model.paths(case={"a": 1}).degenerate().listed == [["a", "d"]]
    assert "weak synapses left out" in model.draw().dot


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a case"),
        (["--row", 1], "go together"),
        ([EXAMPLES / "five.csv", "--row", 5], "has no row 5"),
        (["-e", "A1", "--why-not", "B1"], "`B1` is not a decision"),
    ],
)
def test_bad_requests(run, arguments, message):
    assert message in run("explain", FIVE, *arguments, code=2).stderr


@pytest.mark.parametrize("command", ["explain", "paths", "draw"])
def test_a_table_in_a_code_page(run, tmp_path, command):
    (tmp_path / "t.csv").write_text("city\nKöln\n", encoding="cp1252")
    arguments, rules = [command, "-", "t.csv", "--row", 1], "if city = Köln then go"
    assert "--encoding" in run(*arguments, stdin=rules, code=2).stderr
    assert "Köln" in run(*arguments, "--encoding", "cp1252", stdin=rules).stdout
