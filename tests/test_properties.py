"""Seeded random rule bases against the naive evaluators."""

import itertools
import random

import numpy as np
import polars as pl
import pytest

import rulenet
from oracle import INPUTS, RandomRules, neuron_values

EXACT = [
    ("gates", {}),
    ("gates", {"floor": 0, "delta": 0.4}),
    ("gates", {"fan_in": 3, "floor": 0.3, "delta": 0.5}),
    ("single-layer", {}),
    ("threshold", {}),
    ("fuzzy", {}),
    ("probability", {}),
]


def assert_agrees(model, rules):
    cases = rules.situations()
    expected = [rules.cells(case) for case in cases]
    table = model.evaluate(pl.DataFrame(cases))
    assert table.select(list(expected[0])).to_dicts() == expected, rules.text
    assert [model.decide(case) for case in cases] == table.to_dicts(), rules.text


@pytest.mark.parametrize(("target", "options"), EXACT)
def test_each_target_is_the_rules_on_certain_rows(target, options):
    for seed in range(60):
        rules = RandomRules(seed)
        assert_agrees(rulenet.compile(rules.text, target, **options), rules)


def test_uniform_is_the_rules_or_refuses_with_a_counterexample():
    accepted = 0
    for seed in range(150):
        rules = RandomRules(seed, rule_count=2, depth=1)
        try:
            model = rulenet.compile(rules.text, "uniform")
        except rulenet.RulenetError as error:
            assert "Counterexample" in str(error)
        else:
            accepted += 1
            assert_agrees(model, rules)
    assert 10 < accepted < 150


@pytest.mark.parametrize(("target", "options"), EXACT)
def test_the_engine_matches_a_naive_evaluator_on_uncertain_rows(target, options):
    for seed in range(25):
        model = rulenet.compile(RandomRules(seed).text, target, **options)
        # Eighths land on thresholds exactly, and never just beside them.
        x = np.random.default_rng(seed).integers(0, 9, (12, len(model.receptors))) / 8
        expected = [neuron_values(model.network, row)[model.network.decisions] for row in x]
        np.testing.assert_allclose(model.scores(x), expected, atol=1e-5)


def test_reordering_rules_never_changes_a_score():
    for seed in range(30):
        rules = RandomRules(seed)
        outputs = [line for line in rules.statements if line.startswith("output")]
        others = [line for line in rules.statements if line not in outputs]
        models = [
            rulenet.compile("\n".join(rules.declarations + outputs + statements))
            for statements in (others, others[::-1])
        ]
        x = np.random.default_rng(seed).random((200, len(models[0].receptors))) ** 0.4
        np.testing.assert_array_equal(models[0].scores(x), models[1].scores(x))


@pytest.mark.parametrize("target", ["gates", "single-layer", "threshold", "fuzzy"])
def test_an_answer_despite_blanks_holds_for_every_filling(target):
    answered = incomplete = 0
    for seed in range(40):
        rules, r = RandomRules(seed), random.Random(seed)
        model = rulenet.compile(rules.text, target)
        for case in r.choices(rules.situations(), k=8):
            blanks = [name for name in r.sample(rules.inputs, 2) if name != "tier"]
            row = model.decide(case | dict.fromkeys(blanks))
            fillings = itertools.product(*(INPUTS[name][1] for name in blanks))
            filled = [
                rules.cells(case | dict(zip(blanks, cells, strict=True))) for cells in fillings
            ]
            for name in rules.outputs:
                if row[f"{name}.status"] == "incomplete":
                    incomplete += 1
                    assert row[name] is None
                else:
                    answered += 1
                    assert {cells[name] for cells in filled} == {row[name]}, rules.text
    assert min(answered, incomplete) > 100


def test_large_tables_decide_as_small_ones_do():
    """Certain rows of a large table take another way through the engine, one bit each."""
    for seed in range(12):
        rules = RandomRules(seed)
        cases = rules.situations()
        small = pl.DataFrame([*cases, *(case | {rules.inputs[0]: None} for case in cases[:3])])
        rows = np.random.default_rng(seed).integers(len(small), size=140_001)
        model = rulenet.compile(rules.text)
        assert model.evaluate(small[rows], scores=True).equals(model.evaluate(small, True)[rows])


def test_a_case_of_confidences_decides_as_its_row_in_a_table():
    for seed in range(40):
        model, r = rulenet.compile(RandomRules(seed).text), np.random.default_rng(seed)
        levels = r.choice([0, 0, 1, 1, 0.3, 0.75], (25, len(model.receptors)))
        table = pl.DataFrame(levels, model.receptors, orient="row")
        expected = model.evaluate(table, scores=True).to_dicts()
        assert [model.decide(case, scores=True) for case in table.to_dicts()] == expected
