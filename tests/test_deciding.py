"""Winners, statuses and blanks, through `decide` and `evaluate`."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rulenet
from conftest import EXAMPLES

LOAN = "if employed & score >= 700 then approve\notherwise decline"
TARGETS = ["gates", "single-layer", "threshold", "fuzzy", "probability"]


def outcome(text, case, target="gates", **options):
    row = rulenet.compile(text, target).decide(case, **options)
    return row["decision"], row["decision.status"]


@pytest.mark.parametrize("target", [*TARGETS, "uniform"])
def test_a_blank_never_decides(target):
    assert outcome(LOAN, {"employed": False, "score": None}, target) == ("decline", "certain")
    assert outcome(LOAN, {"employed": True}, target) == (None, "incomplete")
    assert outcome(LOAN, {"employed": "?", "score": 800}, target) == (None, "incomplete")


@pytest.mark.parametrize("target", TARGETS)
def test_many_blanks_that_cannot_matter_leave_the_answer(target):
    text = f"if ok & ({'|'.join(f'b{i}' for i in range(12))}) then go otherwise stop"
    blanks = {f"b{i}": None for i in range(12)}
    assert outcome(text, blanks | {"ok": 0}, target) == ("stop", "certain")
    assert outcome(text, blanks | {"ok": 1}, target) == (None, "incomplete")


def test_a_blank_that_every_filling_covers_leaves_the_answer():
    assert outcome((EXAMPLES / "five.rules").read_text(), {"A1": 1, "B1": 1}) == ("R1", "certain")


def test_blanks_beside_uncertain_inputs():
    assert outcome(LOAN, {"employed": 0.2}) == ("decline", "uncertain")
    assert outcome(LOAN, {"employed": 0.8}) == (None, "incomplete")
    assert outcome(LOAN, {"employed": 0.8}, guess=True) == ("approve", "uncertain")


def test_a_doubted_condition_never_fires_a_rule():
    assert outcome("if income_ok & !fraud then pay", {"income_ok": 1, "fraud": 0.8}) == (
        None,
        "none",
    )
    assert outcome("if a then R", {"a": 0.2}) == (None, "none")
    many = dict.fromkeys("abcdefghij", 0.2)
    assert outcome(f"if atleast(2, {', '.join(many)}) then R", many) == (None, "none")


def test_else_keeps_its_priority_on_uncertain_rows():
    text = "if a & b then first else if c then second else third"
    assert outcome(text, {"a": 0.55, "b": 0.55, "c": 1}) == ("first", "uncertain")
    assert outcome(text, {"a": 0.4, "b": 1, "c": 0.6}) == ("second", "uncertain")


def test_yes_no_outputs_never_suppress_each_other():
    model = rulenet.compile("output p; output q; output r; if a then p; if b then q; if c then r")
    row = model.decide({"a": 1, "b": 0.6})
    assert (row["p"], row["q"], row["r"]) == (True, True, False)


def test_ties():
    text = "output decision: Y, X; if a then X; if b then Y"
    assert outcome(text, {"a": 0.9, "b": 0.900001}) == ("Y|X", "conflict")
    assert outcome(text, {"a": 0.9, "b": 0.8999}) == ("X", "uncertain")
    assert outcome(text, {"a": 0.5}) == ("X", "uncertain")


def test_a_conflict_among_many_values_names_them_all():
    model = rulenet.compile("\n".join(f"if x >= {i} & x < {i + 60} then d{i}" for i in range(130)))
    expected = "|".join(f"d{i}" for i in range(41, 101))
    assert model.decide({"x": 100})["decision"] == expected
    assert model.evaluate(pl.DataFrame({"x": [100, 0]}))["decision"].to_list() == [expected, "d0"]


@pytest.mark.parametrize(("target", "none"), [("gates", 0), ("fuzzy", 0), ("threshold", None)])
def test_payoffs(target, none):
    model = rulenet.compile("if a & x > 1 then win; payoff win = 1234567.89", target)
    table = pl.DataFrame({"a": [1, 0, 1], "x": [2, 2, None]})
    assert model.evaluate(table)["payoff"].to_list() == [1234567.89, none, None]
    assert [model.decide(row)["payoff"] for row in table.to_dicts()] == [1234567.89, none, None]


def test_why_names_the_rule_or_the_blanks_that_are_needed():
    text = "if a & b then X\nif c & d then X\nif e then Y\notherwise Z"
    rows = [(1, 1, 0, 0, 0), (0.6, 1, 1, 1, 0), (1, 1, 0, 0, 1), (0, None, 1, None, 0), (0,) * 5]
    table = pl.DataFrame(rows, dict.fromkeys("abcde", pl.Float64), orient="row")
    for target in ("gates", "fuzzy", "probability"):
        why = rulenet.compile(text, target).evaluate(table, why=True)["decision.why"]
        assert why.to_list() == ["line 1", "line 2", "line 1|line 3", "needs d", "line 4"]


@pytest.mark.parametrize(
    "case",
    [
        {"car": "truck", "doors": 2, "wet": True},
        {"CAR": " Truck ", "doors": "2.0", "wet": "Yes"},
        {"truck": 1, "van": None, "doors": np.int64(2), "wet": np.True_},
        {"car=truck": "100%", "car=van": 0, "doors": 2.0, "wet": 1},
        {"car": {"truck": 1, "van": 0}, "doors": np.float32(2), "wet": "true"},
    ],
)
def test_spellings_of_one_case(case):
    model = rulenet.compile(
        "input car: truck, van; input doors: 2, 4; input wet; if truck & doors = 2 & wet then R"
    )
    expected = {"decision": "R", "decision.score": 1, "decision.status": "certain"}
    assert model.decide(case) == expected
    if not any(isinstance(cell, dict) for cell in case.values()):
        assert model.evaluate(pd.DataFrame([case])).iloc[0].to_dict() == expected


@pytest.mark.parametrize(
    ("case", "fragment"),
    [
        ({"sped": 3}, "did you mean `speed`"),
        ({"car": "bus"}, "`bus` is not a value of car"),
        ({"raining": 1.5}, "`1.5` is not a confidence"),
        ({"speed": "fast"}, "`fast` is not a number"),
        ({"load": 11}, "`11` is in no range"),
        ({"car": "truck", "sedan": 0.5}, "given twice"),
        ({"car": ["truck"]}, "not a single value"),
        (["car"], "mapping"),
    ],
)
def test_a_bad_case(case, fragment):
    with pytest.raises(rulenet.RulenetError, match=fragment):
        rulenet.load(EXAMPLES / "speeding.rules").decide(case)


def test_a_table_comes_back_as_its_own_kind():
    model, table = rulenet.load(EXAMPLES / "speeding.rules"), pl.read_csv(EXAMPLES / "speeding.csv")
    expected = model.evaluate(table, scores=True)
    assert expected["action"].to_list() == ["pass", "warn", "fine", "fine", "fine", "pass", None]
    assert expected.columns[-4:] == list(model.decisions)
    arrow = model.evaluate(table.to_arrow(), scores=True)
    assert isinstance(arrow, pa.Table)
    assert pl.DataFrame(arrow).equals(expected)
    pandas = model.evaluate(table.to_pandas().set_index("id"), scores=True)
    assert pandas.index.tolist() == table["id"].to_list()
    assert pl.from_pandas(pandas).equals(expected)
    assert model.evaluate(table.clear(), scores=True).schema == expected.schema


@pytest.mark.parametrize(
    "dtype", [pl.String, pl.Categorical, pl.Enum(["Oslo", "Rome", "?", "paris"])]
)
def test_text_columns_of_each_type(dtype):
    model = rulenet.compile("input city: Paris, Rome, ...; if Paris then P; if Rome then R")
    column = pl.Series("city", ["Rome", "Oslo", None, "?", "paris"], dtype)
    result = model.evaluate(column.to_frame())
    assert result["decision"].to_list() == ["R", None, None, None, "P"]
    assert result["decision.status"].to_list()[1:4] == ["none", "incomplete", "incomplete"]


def test_a_group_of_thousands_of_values():
    values = [f"v{i}" for i in range(3000)]
    every, even = ", ".join(values), ", ".join(values[::2])
    model = rulenet.compile(f"input x: {every}; if x in {{{even}}} then even otherwise odd")
    assert (
        model.evaluate(pl.DataFrame({"x": values}))["decision"].to_list() == ["even", "odd"] * 1500
    )


def test_a_bad_cell_far_down_is_named_by_row_column_and_value():
    table = pl.DataFrame({"^a.*$": ["1"] * 200_000 + ["maybe"]})
    with pytest.raises(rulenet.RulenetError, match=r"row 200001, column `\^a\.\*\$`: `maybe`"):
        rulenet.compile('if "^a.*$" then R').evaluate(table)


def test_inputs_that_no_rule_reads_need_no_column():
    model = rulenet.compile("input a; input unused: p, q; if a then R")
    assert model.evaluate(pl.DataFrame({"a": [1]}))["decision.status"].to_list() == ["certain"]


@pytest.mark.parametrize("options", [{"floor": 0}, {"floor": 0, "delta": 0.4, "fan_in": 3}])
def test_options_that_break_the_rules_are_refused_with_a_counterexample(options):
    with pytest.raises(rulenet.RulenetError, match="Counterexample: with a="):
        rulenet.compile("if a & b & c then R", **options)


def test_uniform_refuses_what_it_cannot_compare():
    text = "\n".join(f"output o{i}; if a{i} then o{i}" for i in range(40))
    with pytest.raises(rulenet.RulenetError, match="too many"):
        rulenet.compile(text, "uniform")


def test_single_layer_refuses_an_expansion_past_its_limit():
    text = f"if {' & '.join(f'(a{i}|b{i})' for i in range(30))} then R"
    with pytest.raises(rulenet.RulenetError, match="too large to expand"):
        rulenet.compile(text, "single-layer")


def test_a_model_pickles_after_use():
    model = rulenet.compile(LOAN)
    row = model.decide({"employed": 1, "score": 700})
    assert pickle.loads(pickle.dumps(model)).decide({"employed": 1, "score": 700}) == row


@pytest.mark.parametrize("target", TARGETS)
def test_a_certain_answer_despite_a_blank_has_the_score_of_its_fillings(target):
    rules = "if a & s >= 7 then X; if a & s in (3, 7) then X; if a & s <= 3 then X; payoff X = 100"
    model = rulenet.compile(rules, target)
    assert model.decide({"a": 1, "s": None}) == model.decide({"a": 1, "s": 5})


def test_long_numbers_match_a_value_exactly():
    text = "if id = 123456789012345678 then block otherwise allow"
    assert outcome(text, {"id": 123456789012345678})[0] == "block"
    assert outcome(text, {"id": 123456789012345679})[0] == "allow"


@pytest.mark.parametrize("blank", [pd.NaT, pd.NA, Decimal("NaN"), np.timedelta64("NaT"), np.nan])
def test_every_librarys_blank_is_a_blank(blank):
    assert outcome("if c = red then R otherwise Q", {"c": blank}) == (None, "incomplete")


def test_confidences_for_values_that_an_open_group_does_not_list_add_up():
    model = rulenet.compile("if city = Paris then P; if city != Paris then Q", "probability")
    case = model.evaluator.cases.parse(["city=Paris=0.4", "city=Rome=0.35", "city=Oslo=0.25"])
    for row in (model.decide(case), model.evaluate(pl.DataFrame([case])).row(0, named=True)):
        assert (row["decision"], row["decision.score"]) == ("Q", pytest.approx(0.6))


def test_an_input_tested_only_for_a_blank_takes_any_value(tmp_path):
    rulenet.compile("if name = ? then ask otherwise go").save(tmp_path / "x.rnet")
    model, names = rulenet.load(tmp_path / "x.rnet"), ["Bob", None]
    assert [model.decide({"name": name})["decision"] for name in names] == ["go", "ask"]
    assert model.evaluate(pl.DataFrame({"name": names}))["decision"].to_list() == ["go", "ask"]


def test_scores_reads_any_byte_order_and_a_frame_by_its_column_names():
    model = rulenet.compile("if a & !b then R")
    for x in (np.array([[1, 0]], ">f4"), pd.DataFrame({"b": [0], "a": [1]}), [[True, False]]):
        assert model.scores(x).tolist() == [[1]]


def test_a_network_is_not_saved_over_a_rule_file(tmp_path):
    (path := tmp_path / "loan.rules").write_text(LOAN)
    with pytest.raises(rulenet.RulenetError, match="a name for rules"):
        rulenet.load(path).save(path)
    assert path.read_text() == LOAN
