"""Published worked examples, and public rule bases with known answers."""

import itertools

import numpy as np
import polars as pl
import pytest

import rulenet
from conftest import EXAMPLES, REFERENCE

FIVE = (EXAMPLES / "five.rules").read_text()
EXPECTED = pl.read_csv(REFERENCE / "five-expected.csv")
SITUATIONS = pl.DataFrame(
    list(itertools.product(["A1", "A2"], ["B1", "B2", "B3"], ["C1", "C2", "C3", "C4", "C5"])),
    schema=["A", "B", "C"],
    orient="row",
)
FLAT = FIVE.replace("((C1|C2|C3) | (C4|C5))", "(C1|C2|C3|C4|C5)")


@pytest.mark.parametrize(
    ("text", "target", "options"),
    [
        (FIVE, "gates", {}),
        (FIVE, "gates", {"floor": 0, "delta": 0.4}),
        (FIVE, "uniform", {}),
        (FIVE, "single-layer", {}),
        (FLAT, "gates", {}),
        (FLAT, "single-layer", {}),
        (FIVE[FIVE.index("if") :], "gates", {}),
    ],
)
def test_every_published_score(text, target, options):
    cells = EXPECTED.filter(pl.col("target") == target).drop("target").to_numpy()
    scores = rulenet.compile(text, target, **options).scores(cells[:, :10])
    np.testing.assert_allclose(scores, cells[:, 10:], atol=1e-6)


@pytest.mark.parametrize("target", ["gates", "single-layer", "threshold", "fuzzy"])
def test_nested_rules_decide_as_flat_ones(target):
    flat = rulenet.compile(FIVE).evaluate(SITUATIONS)
    nested = rulenet.load(REFERENCE / "five-nested.rules", target).evaluate(SITUATIONS)
    assert nested["decision"].to_list() == flat["decision"].to_list()
    assert set(nested["decision.status"]) == {"certain"}


def test_the_published_network_size():
    assert rulenet.compile(FIVE).compiled.size == (24, 29, 4)


def test_the_expected_payoff_of_the_uncertain_row():
    model = rulenet.compile(FIVE + "payoff R1 = 10, R2 = 20, R3 = 30, R4 = 40, R5 = -50")
    row = model.decide({"A1": 0.5, "A2": 0.5, "B1": 0.8, "B2": 0.8, "C1": 0.7, "C5": 0.8})
    assert (row["decision"], row["decision.status"]) == ("R5", "uncertain")
    assert row["payoff"] == pytest.approx((8.25 + 13.5 + 21.75 - 43.75) / 3.1, abs=1e-5)


def test_single_layer_takes_four_neurons_for_undeclared_groups_and_one_for_declared():
    rule = "if A1 & (B2|B3) & (C4|C5) then R3"
    assert rulenet.compile(rule, "single-layer").compiled.size[0] == 5 + 4 + 1
    assert rulenet.compile(FIVE[: FIVE.index("if")] + rule, "single-layer").compiled.size[0] == 11


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ([([1, 1], 2)], [0, 0, 0, 1]),
        ([([1, 1], 1)], [0, 1, 1, 1]),
        ([([[1, -1], [-1, 1]], 1), ([1, 1], 1)], [0, 1, 1, 0]),
    ],
)
def test_mcculloch_pitts_and_or_xor(layers, expected):
    engine = rulenet.Engine(rulenet.Network.from_layers(layers, "step"))
    assert engine.run([[0, 0], [0, 1], [1, 0], [1, 1]])[:, 0].tolist() == expected


@pytest.mark.parametrize("target", ["gates", "single-layer", "threshold", "fuzzy"])
@pytest.mark.parametrize(("rule_count", "errors"), [(1, 120), (2, 48), (3, 8), (4, 0)])
def test_mushroom(data, target, rule_count, errors):
    lines = (data / "mushroom/mushroom.rules").read_text().splitlines()
    dropped = [line for line in lines if line.startswith("if")][rule_count:]
    model = rulenet.compile("\n".join(line for line in lines if line not in dropped), target)
    table = pl.read_csv(data / "mushroom/mushroom.csv")
    assert (model.evaluate(table)["class"] != table["class"]).sum() == errors


def test_promoters(data):
    counts = {"contact": 4, "minus_35": 14, "minus_10": 28, "conformation": 12}
    text = (data / "promoters/promoters.rules").read_text()
    model = rulenet.compile(text + "".join(f"\noutput {name}" for name in counts))
    result = model.evaluate(pl.read_csv(data / "promoters/promoters.csv"))
    assert result["class"].to_list() == ["other"] * 106
    assert {name: result[name].sum() for name in counts} == counts


@pytest.mark.parametrize("target", ["gates", "threshold", "fuzzy"])
def test_c6288_multiplies(data, target):
    a, b = np.random.default_rng(0).integers(2**16, size=(2, 1000, 1))
    bits = np.arange(16)
    model = rulenet.load(data / "iscas85/c6288.rules", target)
    scores = model.scores(np.hstack([a >> bits & 1, b >> bits & 1]))
    np.testing.assert_array_equal(scores[:, [*range(30), 31, 30]], a * b >> np.arange(32) & 1)
