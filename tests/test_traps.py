"""What users of other rule engines trip over."""

import numpy as np
import polars as pl
import pytest

import rulenet

every_target = pytest.mark.parametrize(
    "target", ["gates", "single-layer", "threshold", "fuzzy", "probability"]
)


def decisions(text, target, **columns):
    return rulenet.compile(text, target).evaluate(pl.DataFrame(columns))["decision"].to_list()


def chance(text, case):
    return rulenet.compile(text, "probability").decide(case, scores=True)["decision=r"]


@every_target
def test_a_row_on_which_no_rule_fires_spares_the_batch(target):
    result = rulenet.compile("if a then r", target).evaluate(pl.DataFrame({"a": [1, 0, 1]}))
    assert result["decision"].to_list() == ["r", None, "r"]
    assert result["decision.status"].to_list() == ["certain", "none", "certain"]


@every_target
def test_two_rules_with_one_conclusion_both_count(target):
    assert decisions("if a then r\nif b then r", target, a=[1, 0, 0], b=[0, 1, 0]) == [
        "r",
        "r",
        None,
    ]


@every_target
def test_negative_and_huge_numbers(target):
    text = "if x < -5 then low else if x > 1e300 then huge else middle"
    x = [-1e308, -5.000000001, -5.0, 1e300, 1.1e300, float("inf")]
    assert decisions(text, target, x=x) == ["low", "low", "middle", "middle", "huge", "huge"]
    assert rulenet.compile(text, target).decide({"x": 10**400})["decision"] == "huge"


@every_target
@pytest.mark.parametrize("blank", [None, float("nan"), "", "?"])
def test_a_missing_value_does_not_fall_to_the_catch_all(target, blank):
    row = rulenet.compile("if x >= 5 then high\notherwise low", target).decide({"x": blank})
    assert (row["decision"], row["decision.status"]) == (None, "incomplete")


@pytest.mark.parametrize("five", [5, 5.0, "5", " 5.0", np.int64(5), np.float32(5), np.uint8(5)])
@pytest.mark.parametrize("declaration", ["", "input x: number", "input x: 4, 5", "input x: 5, ..."])
def test_five_is_five_whatever_its_type(declaration, five):
    model = rulenet.compile(f"{declaration}\nif x = 5 then hit\notherwise miss")
    assert model.decide({"x": five})["decision"] == "hit"
    assert model.evaluate(pl.DataFrame({"x": [five]}))["decision"][0] == "hit"


def test_exclusive_events_are_not_independent():
    die = {"x": {"u": 0.3, "v": 0.5, "w": 0.2}}
    assert chance("input x: u, v, w\nif u | v then r", die) == pytest.approx(0.8)
    assert chance("input x: u, v, w\nif (u | v) & (v | w) then r", die) == pytest.approx(0.5)


@pytest.mark.parametrize("condition", ["a & b | a & c", "a & (b | c)", "((a) & b) | (c & (a))"])
def test_parentheses_do_not_change_a_probability(condition):
    expected = 0.9 * (1 - 0.4 * 0.7)
    assert chance(f"if {condition} then r", {"a": 0.9, "b": 0.6, "c": 0.3}) == pytest.approx(
        expected
    )


def test_a_disjunction_is_no_more_likely_than_certain():
    assert chance("if a | b then r", {"a": 0.8, "b": 0.8}) == pytest.approx(0.96)


@pytest.mark.parametrize("target", ["gates", "fuzzy", "probability"])
def test_a_subformula_written_twice_counts_once(target):
    x = np.random.default_rng(0).random((100, 3))
    once = rulenet.compile("if (a | b) & c then r", target)
    twice = rulenet.compile("if (a | b) & c & (b | a) then r\nif c & (a | b) then r", target)
    assert twice.scores(x) == pytest.approx(once.scores(x))


def test_exact_compilation_gives_up_rather_than_hanging():
    r = np.random.default_rng(0)
    rules = [f"if {' & '.join(f'a{i}' for i in r.choice(300, 6))} then r" for _ in range(600)]
    with pytest.raises(rulenet.RulenetError, match="for `probability`"):
        rulenet.compile("\n".join(rules), "probability")


@every_target
@pytest.mark.parametrize("brackets", ["[]", "[)", "(]", "()"])
def test_the_ends_of_a_range_are_exact(target, brackets):
    opening, closing = brackets
    x = [np.nextafter(0.1, 0), 0.1, np.nextafter(0.1, 1), np.nextafter(0.3, 0), 0.3, 0.1 + 0.2]
    held = [False, opening == "[", True, True, closing == "]", False]
    decided = decisions(f"if x in {opening}0.1, 0.3{closing} then r", target, x=x)
    assert [decision == "r" for decision in decided] == held


def test_a_conflict_shows_both_sides_and_a_blank_is_named():
    model = rulenet.compile("input a\ninput b\nif a then go\nif b then stop")
    result = model.evaluate(pl.DataFrame({"a": [1, 1], "b": [1, None]}), why=True)
    assert result.select("decision", "decision.status", "decision.why").rows() == [
        ("go|stop", "conflict", "line 3|line 4"),
        (None, "incomplete", "needs b"),
    ]


def test_the_condition_that_failed_is_named():
    model = rulenet.compile("if employed & score >= 700 then approve\notherwise decline")
    explanation = str(model.explain({"employed": 1, "score": 650}, why_not="approve"))
    assert "✓ employed" in explanation and "✗ score >= 700 (it is 650)" in explanation
