"""Typed inputs, expressions, sums and lists, against an oracle and in every interface."""

import json
import math
import pickle
from collections import Counter
from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import rulenet
from policies import FIELDS, INPUTS, OUTPUTS, RandomPolicy
from rulenet import RulenetError
from rulenet.cli import cli

EXAMPLES = Path(__file__).parents[1] / "examples"
CREDIT = (EXAMPLES / "credit.rules").read_text("utf-8")
APPLICANT = {"fico": 700, "debt": 100, "income": 1000, "housing": "owner"}
APPLICANT |= {"born": "1990-01-01", "applied": "2026-06-01"}
SEEDS = range(40)


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)))


def near(answers):
    return {
        name: x if x is None or isinstance(x, str | list) else pytest.approx(float(x), abs=1e-9)
        for name, x in answers.items()
    }


def answers_of(row):
    return {name: row[name] for name in OUTPUTS}


def both_ways(model, cases):
    """The rows of a table, which `decide` must agree with."""
    rows = model.evaluate(pl.DataFrame(cases, infer_schema_length=None), why=True).to_dicts()
    assert rows == [model.decide(case, why=True) for case in cases]
    return rows


@pytest.mark.parametrize("seed", SEEDS)
def test_certain_rows_follow_exact_arithmetic(seed, tmp_path):
    policy = RandomPolicy(seed)
    target = ("auto", "gates", "fuzzy", "threshold", "probability")[seed % 5]
    model, cases = rulenet.compile(policy.text, target), [policy.case() for _ in range(30)]
    rows = both_ways(model, cases)
    assert list(map(answers_of, rows)) == [near(policy.decide(case)) for case in cases]
    model.save(tmp_path / "saved.rnet")
    model.export(tmp_path / "again.rules")
    copies = [rulenet.load(tmp_path / name) for name in ("saved.rnet", "again.rules")]
    for copy in (*copies, pickle.loads(pickle.dumps(model))):
        assert copy.evaluate(pl.DataFrame(cases), why=True).to_dicts() == rows


@pytest.mark.parametrize("seed", range(4))
def test_a_long_table_has_the_same_rows(seed):
    policy = RandomPolicy(seed)
    cases = [policy.case() | {"n": None, "x": None} for _ in range(3)]
    model, frame = (
        rulenet.compile(policy.text),
        pl.DataFrame([policy.case() for _ in range(47)] + cases),
    )
    long = pl.concat([frame] * 1400)
    assert model.evaluate(long).equals(pl.concat([model.evaluate(frame)] * 1400))
    assert model.evaluate(long.lazy()).collect().equals(model.evaluate(long))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_blank_row_answers_only_what_no_filling_could_change(seed):
    policy = RandomPolicy(seed)
    blanks = [policy.random.sample(sorted(INPUTS), 2) for _ in range(12)]
    cases = [policy.case() | dict.fromkeys(names) for names in blanks]
    rows = both_ways(rulenet.compile(policy.text), cases)
    for case, names, row in zip(cases, blanks, rows, strict=True):
        filled = [policy.decide(filling) for filling in policy.fillings(case, names)]
        for name in OUTPUTS:
            if row[f"{name}.status"] != "incomplete":
                assert all(row[name] == near(answers)[name] for answers in filled)
            else:
                assert row[name] is None
                assert set(row[f"{name}.why"].removeprefix("needs ").split(", ")) <= set(names)
        verdicts = {answers["verdict"] for answers in filled}
        assert (row["verdict.status"] == "incomplete") == (len(verdicts) > 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_blank_field_never_gives_an_answer_that_a_value_would_change(seed):
    policy = RandomPolicy(seed)
    cases = [policy.case() | {name: None} for name in FIELDS for _ in range(2)]
    for case, row in zip(cases, both_ways(rulenet.compile(policy.text), cases), strict=True):
        (blank,) = (name for name in FIELDS if case[name] is None)
        for cell in FIELDS[blank]:
            expected = near(policy.decide(case | {blank: cell}))
            for name in OUTPUTS:
                if row[f"{name}.status"] == "incomplete":
                    assert row[f"{name}.why"] == f"needs {blank}"
                else:
                    assert row[name] == expected[name]


@pytest.mark.parametrize("seed", SEEDS)
def test_an_uncertain_row_has_true_chances_and_expected_totals(seed):
    policy = RandomPolicy(seed)
    model = rulenet.compile(policy.text)
    chances = {"a": {True: 0.3, False: 0.7}, "b": {True: 0.85, False: 0.15}}
    chances["car"] = {"van": 0.2, "bus": 0.45, "cab": 0.35}
    for case in (policy.case() for _ in range(6)):
        verdicts, totals = Counter(), Counter()
        for filling in policy.fillings(case, list(chances)):
            chance = math.prod(chances[name][filling[name]] for name in chances)
            answers = policy.decide(filling)
            verdicts[answers["verdict"]] += chance
            totals.update({name: chance * float(answers[name]) for name in ("points", "hits")})
        row = model.decide(case | {"a": 0.3, "b": 0.85, "car": chances["car"]}, scores=True)
        for value in ("stop", "wait", "go"):
            assert row[f"verdict={value}"] == pytest.approx(verdicts[value], abs=1e-5)
        for name, total in totals.items():
            assert row[name] == pytest.approx(total, abs=1e-4, rel=1e-5)


@pytest.mark.parametrize("seed", range(25))
def test_check_finds_each_difference_and_its_examples_replay(seed):
    policy = RandomPolicy(seed)
    lines = policy.text.split("\n")
    changed = policy.random.choice([i for i, x in enumerate(lines) if x.startswith("rule")])
    lines[changed] = lines[changed].replace(
        ": if ", policy.random.choice([": if b & ", ": if a | "])
    )
    old, new = rulenet.compile(policy.text), rulenet.compile("\n".join(lines))
    assert old.check(rulenet.compile(policy.text.replace("let u", "let w = 1\nlet u"))).ok
    findings = new.check(old).findings
    for case in (policy.case() for _ in range(40)):
        rows = new.decide(case), old.decide(case)
        assert {x for x in OUTPUTS if rows[0][x] != rows[1][x]} <= {x.output for x in findings}
    for finding in findings:
        if not finding.may_be_out_of_reach:
            given = [
                model.decide(finding.situation, True, ignore_unknown=True) for model in (new, old)
            ]
            assert given[0] != given[1]


@pytest.mark.parametrize(
    ("new", "old", "alike"),
    [
        ("output s: sum\nif a then s += 1, s += 2", "output s: sum\nif a then s += 3", True),
        ("output s: sum\nif a then s += 1 else s += 1", "if a | !a then s += 1", True),
        ("if a then s += 0.1\nif b then s += -0.1",
         "if a & !b then s += 0.1\nif b & !a then s += -0.1", True),
        ("if a then s += 1\nif b then s += 2", "if a then s += 2\nif b then s += 1", False),
        ("if a then s += x\nif b then s += y", "if b then s += y\nif a then s += x", False),
        ("if a then s += x\nif !a then s += y", "if !a then s += y\nif a then s += x", True),
        ("output s: min\nif a then s += 1\nif b then s += 2",
         "output s: min\nif a then s += 1 else if b then s += 2", True),
        ("output s: max\nif a then s += 1\nif b then s += 2",
         "output s: max\nif a then s += 1 else if b then s += 2", False),
        ("output s: sum\nif a then s += 1", "output s: max\nif a then s += 1", False),
        ("let d = x / y\nif d > 1 then r", "let e = x / y\nif e > 1 then r", True),
        ("let d = x / y\nif d > 1 then r", "let d = y / x\nif d > 1 then r", False),
        ("let d = x + y\noutput d", "let d = x - y\noutput d", False),
        ("input x: number [0, 1]\ninput y: number\nif x + y > 1 then r",
         "if x + y > 1 then r", False),
        ("input n: integer\nif n > 1 then r", "input n: integer\nif n >= 2 then r", True),
        ("input n: integer\nif n > 1 then r", "if n > 1 then r", False),
        ("input d: date\nif d > 2026-01-01 then r",
         "input d: date\nif d >= 2026-01-02 then r", True),
    ],
)  # fmt: skip
def test_versions_are_compared_by_meaning(new, old, alike):
    assert rulenet.compile(new).check(rulenet.compile(old)).ok == alike


def test_a_difference_says_when():
    new, old = (rulenet.compile(f"if speed >= {cut} then fine") for cut in (110, 120))
    (finding,) = new.check(old).findings
    assert finding.condition == "speed >= 110 & speed < 120"


def test_check_knows_integers_ranges_and_sums():
    assert (
        rulenet.compile("input n: integer\nif n <= 1 then r = a\nif n >= 2 then r = b").check().ok
    )
    assert rulenet.compile("input n: number [0, 9]\nif n in [0, 9] then r = a").check().ok
    text = "if a then s += 2\nif b then s += 4\nif s < 3 then r = low\nif s >= {} then r = high"
    assert rulenet.compile(text.format(4)).check().ok
    (gap,) = rulenet.compile(text.format(5)).check().findings
    assert gap.condition == "!a & b"


def test_a_finding_on_computed_values_has_real_fields_or_says_that_it_may_not():
    model = rulenet.compile("let dti = debt / income\nif dti > 0.43 then r = high")
    (gap,) = model.check().findings
    assert (gap.inputs, gap.may_be_out_of_reach) == (("debt", "income"), False)
    assert all(type(cell) is int for cell in gap.situation.values())
    assert model.decide(gap.situation)["r.status"] == "none"
    model = rulenet.compile("let size = abs(x)\nif size >= 0 then r = fine")
    (gap,) = model.check().findings
    assert (gap.situation, gap.may_be_out_of_reach) == ({"size": -1}, True)
    assert model.decide(gap.situation)["r.status"] == "none"


def test_only_what_nothing_reads_is_unused():
    model = rulenet.compile(
        "input x: number\ninput z: number\nlet d = x + 1\nlet e = x * 2\noutput r\nif d > 1 then r"
    )
    assert sorted(finding.inputs for finding in model.check().findings) == [("e",), ("z",)]


@pytest.mark.parametrize("name", ["credit", "news2"])
def test_the_examples_pass_their_cases_and_their_check(name):
    result = run("test", EXAMPLES / f"{name}.rules", EXAMPLES / f"{name}.csv")
    assert (result.exit_code, "no case fires" in result.stdout) == (0, False)
    assert not rulenet.load(EXAMPLES / f"{name}.rules").check().findings


def test_test_shows_mismatches_and_idle_rules(tmp_path):
    (tmp_path / "cases.csv").write_text(
        "fico;debt;income;born;applied;housing;Decision;fee;reasons;decision.status\n"
        "600;1;10;1990-01-01;2026-06-01;owner;approve;0;low_score;certain\n"
        "700;1,5;60250;1990-01-01;2026-06-01;owner;APPROVE;120,5;;certain\n"
        "900;1;10;1990-01-01;2026-06-01;owner;;;;invalid\n"
    )
    result = run("test", EXAMPLES / "credit.rules", tmp_path / "cases.csv")
    assert result.exit_code == 1
    assert "decision is decline, expected approve\n  decided by low_score\n" in result.stdout
    assert "| rule minor" in result.stdout
    assert result.stdout.endswith("1 of 3 cases failed\n")
    report = json.loads(
        run("test", EXAMPLES / "credit.rules", tmp_path / "cases.csv", "--json").stdout
    )
    assert [mismatch["row"] for mismatch in report["mismatches"]] == [1]


@pytest.mark.parametrize(
    ("cases", "fault"), [("a\nyes\n", "no expected answers"), ("a,r\n", "has no cases")]
)
def test_a_test_that_cannot_fail_is_refused(cases, fault, tmp_path):
    (tmp_path / "r.rules").write_text("output r\nif a then r")
    (tmp_path / "cases.csv").write_text(cases)
    result = run("test", tmp_path / "r.rules", tmp_path / "cases.csv")
    assert (result.exit_code, fault in result.stderr) == (2, True)


def test_against_counts_moves_and_writes_those_rows(tmp_path):
    (tmp_path / "new.rules").write_text(CREDIT.replace("43%", "40%"))
    arguments = "eval", tmp_path / "new.rules", EXAMPLES / "credit.csv", "--against"
    result = run(*arguments, EXAMPLES / "credit.rules", "--json", "-o", tmp_path / "moved.parquet")
    report, moved = json.loads(result.stdout), pl.read_parquet(tmp_path / "moved.parquet")
    assert (report["rows"], report["changed"], report["outputs"]["points"]["changed"]) == (6, 1, 0)
    assert report["outputs"]["decision"]["moves"] == [{"old": "approve", "new": "refer", "rows": 1}]
    assert moved["id", "fee.old", "reasons.new"].rows() == [("4", 50, ["high_dti"])]
    assert run(*arguments, tmp_path / "new.rules").stdout == "0 of 6 rows changed\n"


def test_a_bad_row_is_named_or_marked(tmp_path):
    cases = [APPLICANT | change for change in ({}, {"fico": 198}, {"born": "1990-13-01"}, {})]
    pl.DataFrame(cases).write_csv(tmp_path / "t.csv")
    result = run("eval", EXAMPLES / "credit.rules", tmp_path / "t.csv")
    assert result.exit_code == 2
    assert all(x in result.stderr for x in ("row 2 (line 3", "`198` is out of range", "--on-error"))
    result = run("eval", EXAMPLES / "credit.rules", tmp_path / "t.csv", "--on-error", "mark")
    rows = pl.read_csv(result.stdout.encode())
    assert (result.exit_code, result.stderr) == (0, "2 invalid rows of 4\n")
    assert rows["points.status"].to_list() == ["certain", "invalid", "invalid", "certain"]
    assert rows["decision"].to_list() == ["approve", None, None, "approve"]
    assert rows["error"][2] == "column `born`: `1990-13-01` is not a date"
    with pytest.raises(RulenetError, match="row 2"):
        rulenet.compile(CREDIT).evaluate(pl.DataFrame(cases))
    with pytest.raises(RulenetError, match="row 2"):  # of several, whichever batch comes first
        rulenet.compile(CREDIT).evaluate(pl.LazyFrame(cases[:2])).collect()


def test_text_that_an_output_reports_stays_text_in_a_spreadsheet(tmp_path):
    (tmp_path / "r.rules").write_text("input name: text\nlet shown = lower(name)\noutput shown")
    (tmp_path / "t.csv").write_text("name\n=CMD()\n")
    assert (
        run("eval", tmp_path / "r.rules", tmp_path / "t.csv").stdout.split()[1] == "'=cmd(),certain"
    )


def test_nested_fields_and_dates_in_every_kind_of_table():
    model = rulenet.compile(
        "input home.town: text\ninput since: date\noutput due: date\n"
        'if ends_with(home.town, "lo") then due = since + 30'
    )
    case = {"home": {"town": "Oslo", "floor": 3}, "since": date(2026, 1, 31)}
    frame = pl.DataFrame([case])
    assert model.decide(case)["due"] == date(2026, 3, 2)
    assert model.evaluate(frame)["due"][0] == date(2026, 3, 2)
    assert model.evaluate(frame.lazy()).collect()["due"][0] == date(2026, 3, 2)
    assert model.evaluate(frame.to_arrow())["due"][0].as_py() == date(2026, 3, 2)
    assert model.evaluate(pd.DataFrame([case]))["due"][0] == pd.Timestamp(2026, 3, 2)


def test_whole_numbers_that_a_float_would_round_are_refused():
    model = rulenet.compile(
        "input n: number\ninput m: integer\nlet k = m * m\noutput k\noutput r\nif n = m then r"
    )
    case = {"n": 2**53 + 1, "m": 2**53}
    with pytest.raises(RulenetError, match="too long"):
        model.decide(case)
    with pytest.raises(RulenetError, match="too long"):
        model.evaluate(pl.DataFrame([case]))
    (row,) = both_ways(model, [{"n": 1e20, "m": 94906267}])
    assert (row["r"], row["k"], row["k.why"]) == (False, None, "needs k (it is out of range)")


@pytest.mark.parametrize(
    "cell", ["2026/6/1", "1.6.2026", "01-Jun-2026", "June 1, 2026", "2026-06-01 23:59"]
)
def test_a_date_as_people_write_it(cell):
    (row,) = both_ways(rulenet.compile("input d: date\nlet e = d + 0\noutput e"), [{"d": cell}])
    assert row["e"] == date(2026, 6, 1)


def test_a_bad_case_fails_though_it_expects_no_answer(tmp_path):
    (tmp_path / "r.rules").write_text("if x > 1 then r = high")
    (tmp_path / "cases.csv").write_text("x,r\n0,\nten,\n")
    result = run("test", tmp_path / "r.rules", tmp_path / "cases.csv")
    assert (result.exit_code, "`ten` is not a number" in result.stdout) == (1, True)


def test_a_division_by_zero_is_a_blank_and_a_computed_value_may_be_given():
    model = rulenet.compile("let dti = debt / income\noutput refer\nif dti > 0.4 then refer")
    row = model.decide({"debt": 1, "income": 0}, why=True)
    assert (row["refer"], row["refer.why"]) == (None, "needs dti (it divides by zero)")
    assert (
        model.decide({"dti": 0.5})["refer"]
        is model.evaluate(pl.DataFrame({"dti": [0.5]}))["refer"][0]
        is True
    )
    assert model.decide({"dti": 0.5, "debt": 1, "income": 10})["refer"] is False


def test_different_amounts_conflict_and_equal_ones_do_not():
    model = rulenet.compile("output fee: number\nif a then fee = x * 2\nif b then fee = 10")
    rows = both_ways(model, [{"a": 1, "b": 1, "x": x} for x in (5, 6)])
    assert [(row["fee"], row["fee.status"]) for row in rows] == [
        (10, "certain"),
        (None, "conflict"),
    ]


def test_a_field_that_an_expression_reads_takes_no_doubt():
    with pytest.raises(RulenetError, match="an expression reads debt"):
        rulenet.compile(CREDIT).decide(APPLICANT | {"debt": "100±5"})
    with pytest.raises(RulenetError, match="±"):
        rulenet.compile("input x: number ± 2\nif x * x > 1 then r")


def test_ask_asks_for_the_fields_behind_what_is_computed():
    model, case = rulenet.compile(CREDIT), {}
    while question := model.next_question(case):
        case[question.name] = APPLICANT[question.name]
    assert case == APPLICANT
    assert model.next_question({"fico": 500, "debt": None, "born": None}).name == "housing"
    causes = model.causes("decline", APPLICANT | {"born": None})
    assert "age" in repr(causes)


def test_a_service_learns_the_fields_and_may_ignore_others():
    model = rulenet.compile(CREDIT)
    schema = model.inputs.json_schema()
    assert set(schema["required"]) == set(APPLICANT) == set(model.inputs)
    assert schema["properties"]["fico"] == {
        "type": ["integer", "null"],
        "minimum": 300,
        "maximum": 850,
    }
    assert model.outputs.json_schema()["properties"]["reasons"]["type"] == ["array", "null"]
    assert model.decide(APPLICANT | {"id": 7}, ignore_unknown=True) == model.decide(APPLICANT)
    with pytest.raises(RulenetError, match="unknown input `id`"):
        model.decide(APPLICANT | {"id": 7})


@pytest.mark.parametrize("suffix", [".onnx", ".v"])
def test_a_format_that_cannot_carry_a_policy_says_so(suffix, tmp_path):
    with pytest.raises(RulenetError, match=r"reasons|dti|points"):
        rulenet.compile(CREDIT).export(tmp_path / f"out{suffix}")


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("x + y > 4", True), ("x -1 > 1", True), ("x-1 > 2", False), ("x == 3", True),
        ("x > 1 && y > 2", False), ("x > 5 || y > 1", True), ("x not in {1, 2}", True),
        ("x not in [1, 5]", False), ("-x < y", True), ("x > y + 0", True), ("x * 10% = 0.3", True),
        ("round(x / y) = 2", True), ("x / 30 + y / 10 <= 0.3", True),
    ],
)  # fmt: skip
def test_what_a_newcomer_types(condition, holds):
    model = rulenet.compile(f"input x: number\ninput y: number\noutput r\nif {condition} then r")
    assert model.decide({"x": 3, "y": 2})["r"] is holds


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("input d: date\nif d * 2 > 1 then r", "d * 2"),
        ("input t: text\nif t + 1 > 1 then r", "t + 1"),
        ("if yers(a, b) > 1 then r", "yers"),
        ('output s: sum\nif a then s += "x"', '"x"'),
        ("output s: sum\nif a then s = 1", "s"),
        ("input d: date\nif d > 2026-02-30 then r", "2026-02-30"),
    ],
)
def test_a_type_error_has_a_caret(text, marked):
    with pytest.raises(RulenetError) as caught:
        rulenet.compile(text)
    problem = caught.value.problems[0]
    assert text[problem.start : problem.end] == marked


NEW_WORDS = "target let rule at list sum count min max text date integer unique abs years round"


@pytest.mark.parametrize("word", NEW_WORDS.split())
def test_a_new_word_is_an_ordinary_name_outside_its_place(word):
    for text, case, answer in [
        ("output r\nif W then r", {word: 1}, True),
        ("output r\nif W > 3 then r", {word: 4}, True),
        ("output r\nif a then W\nif W then r", {"a": 1}, True),
        ("input x: W, z\noutput r\nif W then r", {"x": word}, True),
        ("output r: W, z\nif a then W\notherwise z", {"a": 1}, word),
        ("output r: z > W\nif a then r = W", {"a": 1}, word),
        ("input W: p, q\noutput r\nif W = p then r", {word: "p"}, True),
    ]:
        assert rulenet.compile(text.replace("W", word)).decide(case)["r"] == answer


def test_a_long_sum_gets_exact_chances():
    points = [1 + i % 5 for i in range(200)]
    text = (
        "".join(f"if e{i} then s += {p}\n" for i, p in enumerate(points))
        + "output r\nif s >= 300 then r"
    )
    model, spread = rulenet.compile(text), Counter({0: 1.0})
    for point in points:
        spread = Counter({t: (spread[t] + spread[t - point]) / 2 for t in range(601)})
    row = model.decide({f"e{i}": 0.5 for i in range(200)}, scores=True)
    assert model.exact
    assert row["r=true"] == pytest.approx(sum(spread[t] for t in range(300, 601)), abs=1e-5)
