"""Hebb's rule, and reinforced paths."""

import itertools

import numpy as np
import polars as pl
import pytest

import rulenet
from conftest import EXAMPLES
from oracle import RandomRules
from rulenet import RulenetError

FIVE = rulenet.load(EXAMPLES / "five.rules")
SITUATIONS = pl.DataFrame(
    itertools.product(*(input.values for input in FIVE.compiled.schema.inputs)),
    ["A", "B", "C"],
    orient="row",
)
ROWS = SITUATIONS.with_columns(FIVE.evaluate(SITUATIONS)["decision"].cast(pl.String))


def right(model):
    return (model.evaluate(SITUATIONS)["decision"].cast(pl.String) == ROWS["decision"]).sum()


def layer(model):
    network, matrix = model.network, np.zeros((len(model.network), len(model.network)))
    matrix[network.targets, network.sources] = network.weights
    return matrix[network.decisions, : network.receptor_count]


def test_hebb_learns_and(run, tmp_path):
    files = EXAMPLES / "and.rules", EXAMPLES / "and.csv"
    model = rulenet.load(files[0]).hebb(files[1])
    assert (model.training.weights.tolist(), model.training.biases.tolist()) == ([[2, 2]], [-2])
    assert model.evaluate(pl.read_csv(files[1]))["y"].to_list() == [True, False, False, False]
    said = run("train", *files, "--method", "hebb", "--plot", "line.svg").stdout
    assert "w = (2, 2), b = -2\nthe layer separates the data" in said
    assert "decision line" in (tmp_path / "line.svg").read_text()


def test_hebb_fails_on_xor(run):
    files = EXAMPLES / "and.rules", EXAMPLES / "xor.csv"
    said = run("train", *files, "--method", "hebb", "--plot", "line.png").stdout
    assert "does not separate the data" in said


def test_hebb_with_several_values_has_no_line_to_plot(tmp_path):
    model = rulenet.compile("input x: a, b, c\nif a then A if b then A if c then B otherwise C")
    rows = pl.DataFrame({"x": list("abc") * 500, "decision": list("CAB") * 500})
    training = model.hebb(rows).training
    assert training.separates
    with pytest.raises(RulenetError, match="needs two inputs"):
        training.plot(tmp_path / "line.png")


@pytest.mark.parametrize("rows", [None, ROWS])
def test_one_layer_gets_the_synapses_of_the_single_layer_target(rows):
    taught = FIVE.teach(rows, step=1, epochs=1)
    assert (
        layer(taught) == (layer(rulenet.load(EXAMPLES / "five.rules", "single-layer")) > 0)
    ).all()
    assert right(taught) == 30


@pytest.mark.parametrize("rows", [None, ROWS])
@pytest.mark.parametrize("hidden", [[5], [8, 6], [10, 10, 10]])
def test_reference_chains_succeed_where_static_paths_saturate(rows, hidden):
    assert right(FIVE.teach(rows, hidden=hidden)) == 30
    saturated = FIVE.teach(rows, hidden=hidden, policy="static")
    assert (saturated.network.weights == 1).all()
    assert saturated.training.after == right(saturated) == 0


def test_reference_chains_teach_any_rules_given_room():
    for seed in range(25):
        rules = RandomRules(seed, rule_count=2, depth=1)
        taught = rulenet.compile(rules.text).teach(hidden=[150, 12])
        cases = rules.situations()
        expected = [rules.cells(case) for case in cases]
        table = taught.evaluate(pl.DataFrame(cases))
        assert table.select(list(expected[0])).to_dicts() == expected, rules.text


def test_unused_synapses_decay_in_a_saved_network(run, tmp_path):
    ROWS.filter(decision="R1").write_csv(tmp_path / "r1.csv")
    paths = ["--method", "paths"]
    run("train", EXAMPLES / "five.rules", *paths, "-o", "a.rnet")
    run("train", "a.rnet", "r1.csv", *paths, "--decay", 0.5, "--epochs", 2, "-o", "b.rnet")
    before, after = (layer(rulenet.load(tmp_path / name)) for name in ("a.rnet", "b.rnet"))
    assert (after == before * [[1], [0.25], [0.25], [0.25], [0.25]]).all()
    forgotten = rulenet.load(tmp_path / "b.rnet").teach(tmp_path / "r1.csv", decay=0.5)
    assert not layer(forgotten)[1:].any()


def test_continuing_keeps_the_chains_and_adds_others():
    first = FIVE.teach(ROWS.filter(A="A1"), hidden=[6, 5])
    assert right(first) == 15
    assert right(first.teach(ROWS.filter(A="A2"), decay=0)) == 30


def test_dynamic_paths_strengthen_only_what_is_excited():
    faint = FIVE.teach(ROWS.filter(A="A1"), hidden=[6], step=0.8, epochs=1)
    grown = faint.teach(policy="dynamic")
    assert (grown.network.sources == faint.network.sources).all()
    assert (grown.network.weights == 1).all()
    assert right(grown) == 15


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "dynamic"}, "no dynamic path yet"),
        ({"policy": "best"}, "unknown policy"),
        ({"hidden": [0]}, "`hidden` must be"),
        ({"hidden": [5000, 5000]}, "more than 1,000,000 synapses"),
        ({"decay": 2}, "`decay` must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(RulenetError, match=message):
        FIVE.teach(**options)


def test_one_hidden_layer_may_be_a_number():
    assert rulenet.load(EXAMPLES / "five.rules").teach(hidden=8).training.after == 1
