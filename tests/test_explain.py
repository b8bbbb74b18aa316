import json
import re

import numpy as np
import polars as pl
import pytest

import rulenet
from conftest import EXAMPLES
from oracle import RandomRules
from policies import RandomPolicy
from rulenet.explain.plain import plainly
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


UNSURE = {"car": "sedan", "speed": 115, "raining": 0.7, "load": 0.5}


def test_an_else_names_the_branch_before_it(run):
    words = [word for name, cell in UNSURE.items() for word in ("-e", f"{name}={cell}")]
    text = run("explain", SPEEDING, *words, "--why-not", "warn").stdout
    assert "line 15 is an `else`, and `risky | speed >= 130` on line 14 holds" in text
    assert "line 15: else if speed >= 110" in text and "speed >= 130 (it is 115)" in text
    assert "It would win if raining were no." in text and "inf" not in text


@pytest.mark.parametrize(
    "written",
    [
        "!(b | a)",
        "not  a",
        "(n + m) * 2 > 1",
        "n not in [m, 5)",
        "n in (1, 2]",
        "¬!(k != p)",
        "(a|b) xor b",
        "atleast(1, b, (a))",
        "k in {q, p}",
        "limit > 2",
        "1 < (n - m)",
        'k = "p"',
    ],
)
def test_conditions_are_quoted_as_written(written):
    declared = "input a; input b; input n: number; input m: number; input k: p, q; let limit = 3\n"
    model = rulenet.compile(f"{declared}if (k = q # ( why\n | a) & ({written}) & b then x")
    case = {"a": 1, "b": 1, "n": 2, "m": 1, "k": "p"}
    (rule,) = model.explain(case, "x").why_not[0].ground.parts
    assert [part.text for part in rule.parts] == ["k = q | a", " ".join(written.split()), "b"]


def test_the_ends_of_a_computed_range_are_told_apart():
    model = rulenet.compile("if a & n in [m, 5) then x")
    objection = model.explain({"a": 1, "n": 7, "m": 1}, "x").why_not[0]
    assert objection.died_at == ("n in [m, 5) at its upper end",)


def test_a_value_that_lost_to_a_level_is_told_so():
    model = rulenet.compile("output o: block at 0.2 > allow\nif a then block\notherwise allow")
    reason = model.explain({"a": 0.3}, "allow").why_not[0].reason
    assert reason.startswith("Not allow, because the levels given with `at` call for block.")


def test_a_shortened_formula_looks_shortened():
    model = rulenet.compile(f"if {' | '.join(f'event_{i}' for i in range(40))} then x")
    (condition,) = model.explain({"event_39": 1}).outputs[0].grounds[0].parts[0].parts
    assert re.fullmatch(r"event_0 \| event_1 .* …", condition.text)
    assert (condition.parts[-1].text, condition.omitted) == ("event_39", 28)


def test_a_policy_gives_its_reasons_its_contributions_and_its_shortfall():
    case = {"fico": 650, "debt": 10, "income": 50, "housing": "renter"}
    case |= {"born": "1990-06-02", "applied": "2026-06-01"}
    model = rulenet.load(EXAMPLES / "credit.rules")
    for given in (case, pl.DataFrame([case])):
        explanation = model.explain(given, "reasons=several_risks")
        assert explanation.outputs[2].reason == (
            "points is 3: +2 because fico is at least 620 and below 680 (it is 650); "
            "+1 because housing is not owner (it is renter)."
        )
        assert explanation.why_not[0].reason == (
            "Not several_risks for reasons, because points is below 5 (it is 3, 2 short). "
            "It would win if born were 2001-06-02 (it is 1990-06-02)."
        )
    assert model.explain(case | {"fico": 600}).outputs[0].reason == (
        "decision is decline (Score below minimum) because fico is below 620 (it is 600)."
    )


@pytest.mark.parametrize("seed", range(25))
def test_the_changes_that_are_offered_suffice_and_are_the_fewest(seed):
    rules = RandomRules(seed)
    model, situations = rulenet.compile(rules.text), rules.situations()
    case, winning = rules.random.choice(situations), {}
    for situation in situations:
        for value in (values := rules.decide(situation)["action"]):
            winning.setdefault(value, []).extend([situation] * (len(values) == 1))
    for value in set(rules.concluded["action"].values) - set(rules.decide(case)["action"]):
        changes = model.explain(case, f"action={value}").why_not[0].changes
        distances = [sum(x[name] != case[name] for name in case) for x in winning.get(value, [])]
        assert len(changes) == min(distances, default=0)
        if changes:
            lines = [*rules.declarations[: len(rules.inputs)], "output fits"]
            lines.append(f"if {' & '.join(change.condition for change in changes)} then fits")
            fits, kept = rulenet.compile("\n".join(lines)), case.keys() - {x.input for x in changes}
            alike = [x for x in situations if all(x[name] == case[name] for name in kept)]
            offered = [x for x in alike if fits.decide(x)["fits"]]
            assert offered and all(x in winning[value] for x in offered)


def test_a_rule_that_lacks_much_still_gets_its_changes():
    rules = (f"if {' & '.join(f'{x}{i}' for i in range(8))} then {x}_wins" for x in "abcdef")
    assert len(rulenet.compile("\n".join(rules)).explain({}, "f_wins").why_not[0].changes) == 8


def test_no_change_is_offered_that_would_move_another_input_too():
    model = rulenet.compile("if n > 5 & n * 2 < 4 then x\nif a then y")
    assert model.explain({"n": 1, "a": 0}, "x").why_not[0].changes == ()


@pytest.mark.parametrize(
    ("condition", "case", "changes"),
    [
        ("n / m <= 43%", {"n": 30000, "m": 50000}, ["n = 21500"]),
        ("n > 5 & n * 2 < 15", {"n": 1, "m": 0}, ["n = 5.01"]),
        ("n * 2 > 9 & m - 1 < -3", {"n": 1, "m": 0}, ["n = 4.51", "m = -2.01"]),
        ("n + m > 9", {"n": None, "m": 1}, ["n = 10"]),
        ("(if a then n else m) > 5", {"a": True, "n": 0, "m": 7}, ["a = no"]),
        ('starts_with(t, "N") & a', {"t": "SW1", "a": 0}, ["a = yes", "t = N"]),
        ("min(n, m) > 5", {"n": 1, "m": 1}, ["min(n, m) > 5"]),
    ],
)
def test_changes_are_of_fields_where_some_are_found(condition, case, changes):
    declared = "input a; input n: number; input m: number; input t: text\n"
    objection = rulenet.compile(f"{declared}if {condition} then x").explain(case, "x").why_not[0]
    assert [change.condition for change in objection.changes] == changes


@pytest.mark.parametrize("row", range(6))
def test_the_fields_that_are_offered_bring_the_decision_about(row):
    model = rulenet.load(EXAMPLES / "credit.rules")
    case = pl.read_csv(EXAMPLES / "credit.csv").select(*model.inputs).row(row, named=True)
    for objection in model.explain(case, "decision").why_not:
        changed = dict(case)
        for change in objection.changes:
            assert change.input in case
            word = re.search(r"[=\[] ?(\w[-\w.]*)", change.condition)[1]
            changed[change.input] = "renter" if "!=" in change.condition else word
        assert model.decide(changed)["decision"] == objection.decision


@pytest.mark.parametrize("seed", range(12))
def test_the_fields_offered_for_a_random_policy_suffice(seed):
    policy = RandomPolicy(seed)
    model, case = rulenet.compile(policy.text), policy.case()
    for objection in model.explain(case, model.decisions).why_not:
        cells = dict(change.condition.partition(" = ")[::2] for change in objection.changes)
        if cells and cells.keys() <= set(model.inputs):
            changed = case | {name: cell.strip('"') for name, cell in cells.items()}
            assert model.explain(changed, objection.decision).why_not[0].won, objection.reason


@pytest.mark.parametrize(
    ("condition", "holding", "failing"),
    [
        ("dti>43%", "dti is above 43%", "dti is at most 43%"),
        ("(n + m) * 2 <= 1", "(n + m) * 2 is at most 1", "(n + m) * 2 is above 1"),
        ("d >= 2026-01-01", "d is on or after 2026-01-01", "d is before 2026-01-01"),
        ("n in [1, 5)", "n is at least 1 and below 5", "n is below 1 or at least 5"),
        ("n NOT in (1, inf)", "n is at most 1", "n is above 1"),
        ("n in [m, 5) at its upper end", "n is below 5", "n is at least 5"),
        ('k in {p, "a, b", r}', "k is p, a, b or r", "k is not p, a, b or r"),
        ('"a < b" <> ?', "a < b is not blank", "a < b is blank"),
        ("(n < 1 | n > 5)", "n is below 1 or above 5", "n is at least 1 and at most 5"),
        (
            "k in {1,2,3,4,5,6,7}",
            "k is 1, 2, 3, 4, 5 or 2 more",
            "k is not 1, 2, 3, 4, 5 or 2 more",
        ),
        ("not notice", "notice is false", "notice is true"),
        ("a xor b", "a xor b is true", "a xor b is false"),
    ],
)
def test_conditions_in_plain_words(condition, holding, failing):
    assert (plainly(condition), plainly(condition, False)) == (holding, failing)


def test_only_dates_come_before_one_another():
    model = rulenet.compile("input d: date; input e: date\nif d < e & month(d) < month(e) then x")
    reason = model.explain({"d": "2026-01-01", "e": "2026-02-01"}).outputs[0].reason
    assert "d is before e" in reason and "month(d) is below month(e)" in reason


def test_a_table_is_cited_by_its_rows(run):
    case = ["-e", "score=500", "-e", "employed", "-e", "purpose=car"]
    refer = ["explain", "--why-not", "refer"]
    run("compile", EXAMPLES / "loan.dmn", "-o", "loan.rnet")
    for source in (EXAMPLES / "loan.dmn", "loan.rnet"):
        text = run("explain", source, *case, "--why-not", "approve").stdout
        assert "offer is decline (Terms row 1) because score is below 600 (it is 500)" in text
        assert "✗ else (Terms row 1): unless risk = high" in text
        assert "Terms default: otherwise offer" in run(*refer, source, *case).stdout
        assert "line" not in (text + run("paths", source).stdout).replace("decline", "")


def test_a_field_that_holds_a_list_is_kept_while_others_change():
    declared = "input t: text verbatim; input n: number\n"
    model = rulenet.compile(declared + 'if contains(t, "b") & n * 2 > 9 then x')
    (change,) = model.explain({"t": ["a", "b"], "n": 1}, "x").why_not[0].changes
    assert change.condition == "n = 4.51"


def test_knowing_is_offered_only_for_what_is_unknown_and_matters():
    model = rulenet.load(SPEEDING)
    known = model.explain({"car": "truck", "speed": 95, "raining": 0, "load": 4})
    assert known.outputs[1].status == "uncertain" and "know" not in str(known)
    assert "know" not in str(model.explain(UNSURE | {"raining": 0.999}))


@pytest.mark.parametrize("confidence", [1, 0.9])
def test_a_settled_answer_has_the_best_score(confidence):
    case = {"A2": confidence, "B2": 1, "C": None}
    (account,) = rulenet.load(FIVE, "fuzzy").explain(case).outputs
    assert (account.decision, account.scores["R5"]) == ("R5", pytest.approx(confidence))
    assert account.undecided == pytest.approx(1 - confidence)
    for rules in (False, True):
        dot = rulenet.load(FIVE, "fuzzy").draw(case, to="R5", rules=rules).dot
        assert re.search(rf"<b>R5</b><br/><font[^>]*>{confidence}<", dot)


def test_eval_draws_a_settled_answer_in_full(run):
    printed = run("eval", FIVE, "-t", "fuzzy", "-e", "A2", "-e", "B2").stdout
    assert f"R5  {'█' * 24}  1\n" in printed


def test_a_score_is_not_rounded_to_certainty(run):
    assert "0.99999" in run("eval", "-", "-e", "a=0.99999", stdin="if a then x").stdout
    assert "✓ x  0.9996" in str(rulenet.compile("if a then x").explain({"a": 0.9996}))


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


@pytest.mark.parametrize("seed", range(20))
def test_a_random_policy_is_quoted_from_its_text(seed):
    policy = RandomPolicy(seed)
    model = rulenet.compile(policy.text, ["auto", "gates"][seed % 2])
    explanation = model.explain(policy.case(), model.decisions)
    grounds, text = [objection.ground for objection in explanation.why_not], policy.text
    for ground in grounds:
        grounds += ground.parts
        if ground.kind in ("condition", "guard", "else") and not ground.text.endswith("…"):
            words = ground.text.partition(" at its ")[0]
            assert words in " ".join(text.split()) or words in model.rulebase.names.values()
    assert all(account.reason.endswith(".") for account in explanation.outputs)
