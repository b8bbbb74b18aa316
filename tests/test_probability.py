"""The `probability` target against brute force, closed forms and published figures."""

import csv
import itertools
import math
import random
from dataclasses import replace
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest

import rulenet
import test_properties
from oracle import RandomRules
from rulenet.engine import Engine
from rulenet.logic import bdd, formula, mdd, orders, partition
from rulenet.lowering import chances as lowering
from rulenet.network import Combine
from rulenet.rulebase import Node, Op
from rulenet.target import Target


def chances(model, row):
    """Those of the decisions, then each output's "no decision"."""
    return Engine(model.network, model.network.scored).run([row])[0]


def assert_matches_brute_force(text, seed):
    """Sums the chances of the certain rows on which the rules give each decision."""
    model, draw = rulenet.compile(text, "probability"), np.random.default_rng(seed)
    schema, row = model.compiled.schema, draw.random(len(model.receptors))
    states = np.array(list(itertools.product(*(range(input.states) for input in schema.inputs))))
    certain, weights = [], np.ones(len(states))
    for input, events, state in zip(schema.inputs, schema.input_slices, states.T, strict=True):
        given = row[events]
        weights *= (given / given.sum() if input.exclusive else np.append(given, 1 - given))[state]
        certain.append(state[:, None] == np.arange(len(given)))
    logic, rows = model.compiled.logic.network, np.hstack(certain).astype(float)
    holds = Engine(logic, logic.scored).run(rows)
    np.testing.assert_allclose(chances(model, row), weights @ holds, rtol=1e-5, err_msg=text)
    assert (Engine(model.network, model.network.scored).run(rows) == holds).all(), text


def fault_tree(seed):
    """Gates that share gates, flags and a group, under two outputs."""
    r = random.Random(seed)
    pool = [f"e{i}" for i in range(11)] + ["k = p", "k in {q, r}", "k = t"]
    lines = [f"input e{i}" for i in range(11)] + [
        "input k: p, q, r, s, t",
        "output top",
        "output g7",
    ]
    for gate in range(10):
        parts = ["!" * (r.random() < 0.2) + f"({x})" for x in r.sample(pool, r.randint(2, 4))]
        forms = " & ".join(parts), " | ".join(parts), f"atleast(2, {', '.join(parts)})"
        lines.append(f"if {r.choice(forms)} then g{gate}")
        pool = [x for x in pool if x[0] == "g" or r.random() < 0.9] + [f"g{gate}"] * 2
    unread = [f"g{i}" for i in range(10) if not any(f"(g{i})" in line for line in lines)]
    return "\n".join([*lines, f"if {' | '.join(unread)} then top"])


def tree_rules(leaves, seed):
    """The paths of a tree that tests 30 flags, in a different order on each."""
    r, paths = random.Random(seed), [{}]
    while len(paths) < leaves:
        path = paths.pop(0)
        flag = r.choice([i for i in range(30) if i not in path])
        paths += [path | {flag: True}, path | {flag: False}]
    conditions = [" & ".join(f"{'!' * (not v)}x{i}" for i, v in path.items()) for path in paths]
    return paths, [f"if {condition} then d{i % 3}" for i, condition in enumerate(conditions)]


@pytest.fixture
def without_cells(monkeypatch):
    monkeypatch.setattr(partition.Cutter, "partition", lambda *_: None)


@pytest.fixture
def without_diagrams(monkeypatch):
    monkeypatch.setattr(mdd, "built", lambda *_: pytest.fail("it took a diagram"))


@pytest.fixture(params=range(4))
def each_order(request, monkeypatch):
    every = orders.Part.orders
    monkeypatch.setattr(orders.Part, "orders", lambda *x: iter([list(every(*x))[request.param]]))


def test_an_answer_despite_blanks_holds_for_every_filling():
    test_properties.test_an_answer_despite_blanks_holds_for_every_filling("probability")


def test_it_matches_brute_force():
    for seed in range(60):
        assert_matches_brute_force(RandomRules(seed).text, seed)
    for seed in range(10):
        assert_matches_brute_force(fault_tree(seed), seed)


def test_diagrams_match_brute_force(without_cells, each_order):
    for seed in range(15):
        assert_matches_brute_force(RandomRules(seed).text, seed)
        assert_matches_brute_force(fault_tree(seed), seed)


def test_many_cuts_match_brute_force_in_a_diagram(without_cells, each_order):
    rules = [f"if t in [{i}, {i + 40}) & x{i % 3} then d{i % 2}" for i in range(0, 300, 7)]
    assert_matches_brute_force("\n".join(rules), seed=0)


@pytest.mark.parametrize("joint", ["\n", "\nelse "])
def test_a_tree_with_gaps_needs_no_diagram(joint, without_diagrams):
    paths, rules = tree_rules(600, seed=0)
    model = rulenet.compile(joint.join(rules[:500]), "probability")
    row = np.random.default_rng(0).random(len(model.receptors))
    given = dict(zip(model.receptors, row, strict=True))
    leaves = [math.prod(abs(given[f"x{i}"] - (not v)) for i, v in p.items()) for p in paths]
    expected = [*(sum(leaves[d:500:3]) for d in range(3)), sum(leaves[500:])]
    np.testing.assert_allclose(chances(model, row), expected, rtol=1e-9)
    assert len(model.network) < 3 * 600


def test_independent_parts_need_no_diagram_however_deep(without_diagrams):
    links = [f"if c{i - 1} {'&|'[i % 2]} x{i} then c{i}" for i in range(1, 3000)]
    model = rulenet.compile("\n".join(["if x0 then c0", *links]), "probability")
    # The fixed point of p ↦ 1/2 + p/4
    np.testing.assert_allclose(chances(model, np.full(3000, 0.5)), [2 / 3, 1 / 3], rtol=1e-9)


def test_a_fault_tree_is_exact_by_default(data):
    assert rulenet.load(data / "aralia" / "jbd9601.rules").exact


def test_a_deep_diagram_is_read_without_recursion():
    model = rulenet.compile(
        f"if {' xor '.join(f'x{i}' for i in range(2000))} then odd", "probability"
    )
    bias = (1 - 2e-4) ** 2000
    expected = [(1 - bias) / 2, (1 + bias) / 2]
    np.testing.assert_allclose(chances(model, np.full(2000, 1e-4)), expected, rtol=1e-9)


def test_comparisons_of_one_number_share_their_sums(without_diagrams):
    model = rulenet.compile("\n".join(f"if t < {i} then d{i}" for i in range(1000)), "probability")
    expected = np.append(np.arange(1, 1001), 1) / 1001
    np.testing.assert_allclose(chances(model, np.full(1001, 0.3)), expected, rtol=1e-4)
    assert len(model.network.sources) < 20 * 1000


def test_tiny_chances_keep_their_relative_precision():
    text = "output any\noutput none\nif a | b then any\nif !c & !d then none"
    model = rulenet.compile(text, "probability")
    tiny, sure = 1e-12, 1 - 1e-9
    row = model.decide({"a": tiny, "b": tiny, "c": sure, "d": sure}, scores=True)
    assert row["any=true"] == pytest.approx(2e-12, rel=1e-6, abs=0)
    assert row["none=true"] == pytest.approx(float((1 - Fraction(sure)) ** 2), rel=1e-6, abs=0)


def test_groups_are_normalised_and_run_in_float32():
    model = rulenet.compile("input A: A1, A2, A3\nif A1 | A2 then low", "probability")
    assert not model.network.precise
    np.testing.assert_allclose(chances(model, [0.9, 0.6, 0.5]), [0.75, 0.25], rtol=1e-6)
    np.testing.assert_allclose(chances(model, [1, 1, 2e-20]), [1, 1e-20], rtol=1e-6)
    assert model.scores(np.random.default_rng(0).random((999, 3)) * [1, 1, 0]).max() == 1


def test_nothing_is_subtracted_but_a_receptor():
    for seed in range(30):
        network = rulenet.compile(RandomRules(seed).text, "probability").network
        assert (network.sources[network.weights < 0] < network.receptor_count).all()
        assert set(network.combines) <= {Combine.SUM, Combine.PRODUCT}


def test_neurons_have_the_names_and_lines_of_the_rules():
    text = "if a | b then risky\nif risky & c then x\nif risky & c then y\nif a then z"
    network = rulenet.compile(text, "probability").network
    assert [network.names[neuron] for neuron in network.scored] == ["x", "y", "z", "no decision"]
    assert [list(network.lines[neuron]) for neuron in network.decisions] == [[2], [3], [4]]
    assert list(network.lines[network.names.index("risky")]) == [1]


def test_reordering_rules_never_changes_a_score():
    for seed in range(30):
        rules = RandomRules(seed)
        outputs = [line for line in rules.statements if line.startswith("output")]
        others = [line for line in rules.statements if line not in outputs]
        texts = ["\n".join(rules.declarations + outputs + x) for x in (others, others[::-1])]
        first, second = (rulenet.compile(text, "probability") for text in texts)
        x = np.random.default_rng(seed).random((50, len(first.receptors)))
        np.testing.assert_array_equal(first.scores(x), second.scores(x))


@pytest.mark.parametrize("budget", [(bdd, "NODES", 2**14), (lowering, "EXACT_STEPS", 0)])
def test_past_a_budget_it_refuses_and_names_the_alternatives(budget, monkeypatch):
    monkeypatch.setattr(*budget)
    r = random.Random(0)
    rules = [f"if {' & '.join(f'x{i}' for i in r.sample(range(60), 4))} then d" for _ in range(99)]
    with pytest.raises(rulenet.RulenetError, match=r"(?s)overlap in too many ways.*`gates`"):
        rulenet.compile("\n".join(rules), "probability")


def test_a_diagram_that_would_make_too_large_a_network_is_refused(monkeypatch):
    text = "\n".join(f"if x{i} & x{i + 1} then d" for i in range(40))
    rulenet.compile(text, "probability")
    monkeypatch.setattr(lowering, "DIAGRAM_NODES", 50)
    with pytest.raises(rulenet.RulenetError, match="overlap in too many ways"):
        rulenet.compile(text, "probability")


def test_bands_of_a_long_weighted_sum_are_exact_by_default():
    rulebase = rulenet.compile(f"if {' | '.join(f'x{i}' for i in range(200))} then d").rulebase
    points, first = tuple(1 + i % 5 for i in range(200)), len(rulebase.nodes)
    bands = [Node(Op.ATLEAST, tuple(range(200)), least, points) for least in (280, 320)]
    summed = replace(rulebase.extended(bands), decisions=(first,), undecided=(first + 1,))
    network, estimated = lowering.of_decisions(summed, Target.of())
    totals = reduce(np.convolve, ([0.5, *[0] * (point - 1), 0.5] for point in points))
    scores = Engine(network, network.scored).run(np.full((1, 200), 0.5))[0]
    assert not estimated.any()
    np.testing.assert_allclose(scores, [totals[280:].sum(), totals[320:].sum()], rtol=1e-9)


def test_huge_counts_and_groups_are_refused_at_once(monkeypatch):
    flags = ", ".join(f"x{i}" for i in range(2000))
    with pytest.raises(rulenet.RulenetError, match="`atleast` counts too many"):
        rulenet.compile(f"if atleast(1000, {flags}) then d", "probability")
    monkeypatch.setattr(formula, "MASK_BITS", 2**20)
    with pytest.raises(rulenet.RulenetError, match="too many inputs or values"):
        rulenet.compile(f"input k: {flags}\nif x0 then d", "probability")


@pytest.mark.parametrize("tree", ["baobab1", "das9204", "das9205", "edf9202", "edf9206", "isp9605"])
def test_fault_trees_give_their_published_chances(tree, data):
    rows = csv.DictReader((data / "aralia" / "expected.csv").read_text().splitlines())
    expected = next(float(row["probability"]) for row in rows if row["tree"] == tree)
    model = rulenet.load(data / "aralia" / f"{tree}.rules", "probability")
    scores = chances(model, np.full(len(model.receptors), 0.01))
    np.testing.assert_allclose(scores, [expected, 1 - expected], rtol=1e-4)
