"""Reading a trained network back as rules."""

import numpy as np
import polars as pl
import pytest

import rulenet
from conftest import EXAMPLES
from oracle import RandomRules
from rulenet.learning.sigmoids import sigmoid_network


def untouched(text):
    """A model that counts as trained, and still computes its rules."""
    rules = rulenet.compile(text, "fuzzy").compiled
    return rulenet.Model(rules.trained("refine", rules.schema, rules.network))


def test_an_unchanged_network_gives_back_rules_that_mean_the_same():
    for seed in range(40):
        rules = RandomRules(seed)
        extraction = untouched(rules.text).extract()
        assert (extraction.changes, extraction.agreement) == ((), 1), rules.text
        cases = rules.situations()
        expected = [rules.cells(case) for case in cases]
        table = rulenet.compile(extraction.text).evaluate(pl.DataFrame(cases))
        assert table.select(list(expected[0])).to_dicts() == expected, extraction.text


@pytest.mark.parametrize("name", ["five", "guard", "speeding", "diagnosis"])
def test_the_sigmoids_of_the_examples_read_back_unchanged(name):
    rules = rulenet.load(EXAMPLES / f"{name}.rules").compiled
    network = sigmoid_network(rules.rulebase, rules.schema)
    trained = rulenet.Model(rules.trained("refine", rules.schema, network))
    extraction = trained.extract()
    assert (extraction.changes, extraction.agreement) == ((), 1)
    assert rulenet.compile(extraction.text).compiled.schema.outputs == rules.schema.outputs


def test_odd_names_and_inferred_inputs_survive():
    text = 'if "a b" & "if" = "x\\"y" then "the risk" = "very high"\nif "very high" & n < 5 then go'
    learned = rulenet.compile(untouched(text).extract().text)
    assert learned.compiled.schema == rulenet.compile(text).compiled.schema


def rules_in(text):
    return [line for line in text.split("\n") if line.startswith("if")]


def learned(before, truth):
    head = "input a input b input c input d input e output y\n"
    rows = pl.DataFrame(
        {name: [i >> bit & 1 for i in range(640)] for bit, name in enumerate("abcde")}
    )
    rows = rows.with_columns(rulenet.compile(head + truth).evaluate(rows)["y"])
    extraction = rulenet.compile(head + before).refine(rows, cv=0).extract(rows)
    assert extraction.agreement == 1
    return extraction


@pytest.mark.parametrize(
    ("before", "truth"),
    [
        ("if a & b & c & d & e then y", "if atleast(3, a, b, c, d, e) then y"),
        ("if a & atleast(3, b, c, d, e) then y", "if a & atleast(2, b, c, d, e) then y"),
        ("if a & b then y", "if a & !b then y"),
        ("if a & b then y", "if a & b then y\nif !d & c then y"),
        ("if a & b then y\nif c & d then y", "if a & b then y"),
        ("if a & b then p\nif p & e then y\nif c & d then y", "if c & d then y"),
    ],
)
def test_the_true_rules_come_back(before, truth):
    assert rules_in(learned(before, truth).text) == truth.split("\n")


def test_the_command_says_what_changed(run, tmp_path):
    rows = EXAMPLES / "loans.csv"
    run("train", EXAMPLES / "loans.rules", rows, "--use", "homeowner", "--cv", 0, "-o", "l.rnet")
    said = run("export", "l.rnet", rows, "-o", "l.rules").stdout
    assert "changed line 12\n  - if guarantor & history != defaulted & purpose = home" in said
    assert "added\n  + if income = high & homeowner then loan = approve\n" in said
    assert "agree with the network on 300 of 300 rows (100.0%)" in said
    assert "less accurate" not in said
    said = run("export", "l.rnet", "-o", "again.rules").stdout
    assert "made-up situations (100.0%)\nreal rows were not compared" in said
    with pytest.warns(UserWarning, match="real rows were not compared"):
        rulenet.load(tmp_path / "l.rnet").export(tmp_path / "python.rules")
    assert (tmp_path / "python.rules").read_text() == (tmp_path / "l.rules").read_text()


def test_the_command_reads_a_code_page(run, tmp_path):
    (tmp_path / "t.csv").write_text("city,y\nKöln,1\nRom,0\n", encoding="cp1252")
    rows = ["t.csv", "--encoding", "cp1252"]
    run("train", "-", *rows, "--cv", 0, "-o", "t.rnet", stdin="output y if city = Köln then y")
    assert "2 of 2 rows" in run("export", "t.rnet", *rows, "-o", "t.rules").stdout


def test_a_decision_that_is_never_made_loses_its_rules():
    rows = pl.DataFrame({"a": [0, 1] * 50, "y": 0, "z": [0, 1] * 50})
    both = rulenet.compile("output y output z if a then y if a then z").refine(rows, cv=0)
    assert both.extract().text.split() == "output y output z if a then z".split()  # noqa: SIM905
    with pytest.raises(rulenet.RulenetError, match="no short rule"):
        rulenet.compile("output y if a then y").refine(rows, cv=0).extract()


def test_a_negated_formula_has_one_pair_of_brackets():
    assert "if !(a | b) & c then" in untouched("if !(a | b) & c then y").extract().text


def test_an_input_that_is_only_tested_for_a_blank_keeps_its_test():
    extraction = untouched("if name = ? & vip then ask otherwise go").extract()
    assert "if name = ? & vip then" in extraction.text
    assert extraction.agreement == 1


def test_disagreement_is_counted():
    hebbian = rulenet.load(EXAMPLES / "loans.rules").hebb(EXAMPLES / "loans.csv")
    rows = pl.read_csv(EXAMPLES / "loans.csv")
    extraction = hebbian.extract(rows)
    network, rules = (m.evaluate(rows)["loan"] for m in (hebbian, rulenet.compile(extraction.text)))
    assert extraction.agreed == (network == rules).sum()
    assert extraction.agreement > 0.9


def test_rules_that_fit_their_rows_but_not_the_network_say_so():
    x = np.random.default_rng(0).normal(size=(40, 12))
    rows = pl.DataFrame(x).with_columns(y=x[:, 0] + x.sum(axis=1) > 0)
    extraction = (
        rulenet.compile("output y if 0 > 1 then y").hebb(rows, rows.columns[:-1]).extract(rows)
    )
    assert extraction.agreement > 0.9
    assert "the rules may be less accurate" in extraction.caveat


def test_rules_that_were_never_trained_are_refused():
    with pytest.raises(rulenet.RulenetError, match="not trained"):
        rulenet.compile("if a then b").extract()


def test_what_did_not_change_stays_as_the_author_wrote_it():
    text = """# Who gets in.
input a  input b  input c  input d  input e
output y   # the answer

rule first "A and B": if a AND b THEN y   # too lax
rule second: if (c & d) then y
# Left over.
rule third: if e  # why?
  then y
"""
    rows = pl.DataFrame({x: [i >> bit & 1 for i in range(640)] for bit, x in enumerate("abcde")})
    rows = rows.with_columns(y=pl.col("a") * pl.col("b") * pl.col("e") | pl.col("c") * pl.col("d"))
    written = rulenet.compile(text).refine(rows, cv=0).extract(rows).text
    assert "# Who gets in.\ninput a  input b" in written
    assert all(x in written for x in ("# too lax", "# Left over.", "# why?", "if (c & d) then y"))
    assert rulenet.compile(written).evaluate(rows)["y"].to_list() == rows["y"].cast(bool).to_list()


@pytest.mark.parametrize(
    ("before", "truth", "written"),
    [
        (
            'if a then rule one "A \\"1\\"": if b then y else rule "2nd": if c then y',
            "if a & b & e then y if a & !b & c then y",
            'rule one "A \\"1\\"": if a & b & e then y\nrule "2nd": if a & !b & c then y',
        ),
        (
            "rule outer: # why\n if a then rule inner: if b # and why\n then y",
            "if a & b & e then y",
            "# why\n# and why\n# was: rule outer\nrule inner: if a & b & e then y",
        ),
        (
            "rule r: if a & b then y else if c & d then y\nrule r_2: if !a & e then y",
            "if a & b & !e then y if !(a & b) & c & d then y if !a & e then y",
            "rule r: if a & b & !e then y\nrule r_3: if !(a & b) & c & d then y\n"
            "rule r_2: if !a & e then y",
        ),
        (
            'if a & b then y\nrule stale "Old": if c & d then y',
            "if a & b then y",
            'if a & b then y\n# was: rule stale "Old"',
        ),
    ],
)
def test_no_name_of_a_rule_is_lost(before, truth, written):
    assert learned(before, truth).text.partition("\n")[2] == written + "\n"


def test_a_rewritten_rule_keeps_the_names_of_its_constants():
    rows = pl.DataFrame({"a": [0, 1] * 100, "speed": range(200)})
    rows = rows.with_columns(y=pl.col("a") * (pl.col("speed") >= 110))
    head = "input a input speed: number output y let limit = 110\n"
    rules = rulenet.compile(f"{head}if speed >= limit then y")
    assert "if speed >= limit & a then y" in rules.refine(rows, cv=0).extract(rows).text


def test_true_and_false_without_rules_give_a_yes_no_output():
    rows = pl.DataFrame({"size": [*range(10)] * 20, "town": ["Rome", "Oslo", "Bern", "Bern"] * 50})
    rows = rows.with_columns(y=(pl.col("size") >= 4) & (pl.col("town") == "Bern"))
    extraction = rulenet.learn(rows, "y", cv=0).extract(rows)
    (change,) = extraction.changes
    assert rules_in(extraction.text) == [change.after]
    assert set(change.after[3:].removesuffix(" then y").split(" & ")) == {
        "size >= 4",
        "town = Bern",
    }
    assert rulenet.compile(extraction.text).evaluate(rows)["y"].equals(rows["y"])


def test_a_scorecard_picks_its_few_signs_from_a_wide_table():
    x = np.random.default_rng(0).normal(size=(1500, 60))
    rows = pl.DataFrame(x).with_columns(y=(x[:, :7] > 0).sum(axis=1) + (x[:, 0] > 0) >= 5)
    text = rulenet.learn(rows[:800], "y", cv=0, steps=100).extract(rows[:800]).text
    assert len(rules_in(text)) < 25
    assert (rulenet.compile(text).evaluate(rows[800:])["y"] == rows[800:]["y"]).mean() > 0.9


def test_many_weak_signs_become_a_scorecard():
    random, points = np.random.default_rng(0), [2, 2, 1, 1, 1, 1, -1, -1, -2, 1]
    x = random.integers(2, size=(1500, 10))
    rows = pl.DataFrame(x).with_columns(y=pl.Series(np.where(x @ points >= 4, "high", "low")))
    extraction = rulenet.learn(rows[:500], "y", cv=0).extract(rows[:500])
    assert len(rules_in(extraction.text)) == 11
    assert (rulenet.compile(extraction.text).evaluate(rows)["y"] == rows["y"]).mean() > 0.99


@pytest.mark.parametrize("seed", range(12))
def test_edited_rules_compile_and_agree_as_they_say(seed):
    rules = RandomRules(seed)
    cases = rules.situations() * 3
    truth = rulenet.compile(rules.text).evaluate(pl.DataFrame(cases[::-1]))
    labels = [truth[name] for name in rules.outputs if truth[name].dtype == pl.Boolean]
    rows = pl.DataFrame(cases).with_columns(*labels, action=truth["action"].str.extract(r"(\w+)"))
    refined = rulenet.compile(rules.text.replace("\n", " # note\n")).refine(rows, cv=0, steps=60)
    extraction = refined.extract(rows)
    assert extraction.text.count("# note") == rules.text.count("\n")
    own, learned = (
        x.evaluate(rows)[rules.outputs] for x in (refined, rulenet.compile(extraction.text))
    )
    assert extraction.agreed == sum(map(tuple.__eq__, own.rows(), learned.rows()))
