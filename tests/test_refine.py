"""Refinement: the network that it starts from, its gradient, and what it learns."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import rulenet
from conftest import EXAMPLES
from oracle import RandomRules, neuron_values
from rulenet import RulenetError
from rulenet.learning import descent, sigmoids
from rulenet.learning.descent import Backpropagation

LOANS = pl.read_csv(EXAMPLES / "loans.csv")


@pytest.fixture(scope="module")
def loans():
    return rulenet.load(EXAMPLES / "loans.rules")


def flags(names, rows, seed=0):
    draw = np.random.default_rng(seed)
    return pl.DataFrame({name: draw.random(rows) < 0.5 for name in names})


def accuracy(model, frame, output):
    return (model.evaluate(frame)[output].cast(frame[output].dtype) == frame[output]).mean()


def test_the_sigmoids_start_out_computing_the_rules():
    for seed in range(100):
        rules = rulenet.compile(RandomRules(seed).text, "fuzzy")
        x = situations(rules)
        start = sigmoids.sigmoid_network(rules.rulebase, rules.compiled.schema)
        assert ((rulenet.Engine(start).run(x) > 0.5) == rules.scores(x)).all(), seed


def situations(model):
    draw, inputs = np.random.default_rng(0), model.compiled.schema.inputs
    return np.hstack(
        [draw.integers(x.states, size=(300, 1)) == np.arange(len(x.events)) for x in inputs]
    ).astype(float)


def test_a_wide_and_deep_theory_starts_exact_too():
    chain = "\nelse ".join(f"if x = {i} & a then v{i % 3}" for i in range(200))
    rules = rulenet.compile(f"{chain}\notherwise w", "fuzzy")
    start, x = sigmoids.sigmoid_network(rules.rulebase, rules.compiled.schema), situations(rules)
    assert ((rulenet.Engine(start).run(x) > 0.5) == rules.scores(x)).all()


@pytest.mark.parametrize("seed", range(4))
def test_gradients_match_finite_differences(seed):
    rules, draw = rulenet.compile(RandomRules(seed, 2, 1).text), np.random.default_rng(seed)
    network = sigmoids.sigmoid_network(rules.rulebase, rules.compiled.schema)
    x, y = draw.random((3, len(rules.receptors))), draw.random((3, len(rules.decisions)))
    y[0, 0] = np.nan
    count = len(network.weights)
    parameters = draw.normal(size=count + len(network))

    def loss(at):
        moved = replace(network, weights=at[:count], biases=at[count:])
        scores = np.array([neuron_values(moved, row)[network.decisions] for row in x])
        return -np.nansum(y * np.log(scores) + (1 - y) * np.log(1 - scores))

    gradient, _ = Backpropagation(network, np.float64).gradient(parameters, x, y)
    nudges = 1e-6 * np.eye(len(parameters))
    expected = [(loss(parameters + h) - loss(parameters - h)) / 2e-6 for h in nudges]
    np.testing.assert_allclose(gradient, expected, atol=1e-6)


def test_it_narrows_widens_and_adds_rules(loans):
    refined = loans.refine(LOANS, use="homeowner")
    training = refined.training
    assert (training.unlabelled, training.folds) == (2, 5)
    assert training.scores == (("loan", 298, 212, 298),)
    assert training.curve[-1, 2] < training.curve[0, 2] / 10
    assert accuracy(refined, LOANS, "loan") == 1


def test_scores_come_from_rows_that_were_held_out():
    noise = flags([*(f"x{i}" for i in range(40)), "y"], 40)
    rules, use = rulenet.compile("output y\nif x0 then y"), noise.columns[:-1]
    assert accuracy(rules.refine(noise, use, pull=0, cv=0), noise, "y") == 1
    assert rules.refine(noise, use, pull=0).training.after < 0.7


def test_right_rules_survive_noisy_labels():
    rules = rulenet.compile("input a input b input c input d output y\nif a & !b | c & d then y")
    rows = flags("abcd", 2000)
    clean = rows.with_columns(y=rules.evaluate(rows)["y"])
    noisy = clean.with_columns(y=clean["y"] ^ pl.Series(np.arange(2000) % 10 == 0))
    assert accuracy(rules.refine(noisy, cv=0), clean, "y") == 1


def test_several_outputs_atleast_negation_and_blanks():
    head = "input a input b input c input d output alarm output level: high > low output idle\n"
    text = "if atleast({}, a, b, c) then alarm if d & {} then high otherwise low if !a then idle"
    rows = flags("abcd", 400)
    truth = rulenet.compile(head + text.format(2, "!b")).evaluate(rows)
    rows = rows.with_columns(truth["alarm"], truth["level"].cast(pl.String))
    holes = {"a": 7, "alarm": 3, "level": 5}
    holed = rows.with_columns(
        pl.when(pl.row_index() % every > 0).then(name) for name, every in holes.items()
    )
    refined = rulenet.compile(head + text.format(3, "b")).refine(holed, cv=0)
    assert accuracy(refined, rows, "alarm") == accuracy(refined, rows, "level") == 1
    assert [score.output for score in refined.training.scores] == ["alarm", "level"]
    assert refined.training.unlabelled == 27
    assert (refined.evaluate(rows)["idle"] == ~rows["a"]).all()
    assert refined.decide({"a": None, "b": 0, "c": 0, "d": 1})["level.status"] == "uncertain"


def test_a_gap_that_no_row_speaks_of_stays_a_gap():
    rules = rulenet.compile("if a & !b then left\nif b & !a then right")
    rows = pl.DataFrame({"a": [1, 0] * 20, "b": [0, 1] * 20, "decision": ["left", "right"] * 20})
    assert rules.refine(rows, cv=0).decide({"a": 0, "b": 0})["decision"] is None


def test_numbers_and_words_become_inputs():
    draw = np.random.default_rng(0)
    rows = flags("a", 400).with_columns(
        age=draw.integers(1, 6, 400),
        size=draw.random(400),
        town=draw.choice(["Rome", "rome ", "Oslo", "", "n/a"], 400),
    )
    rows = rows.with_columns(y=(pl.col("age") >= 4) | (pl.col("town") == "Oslo"))
    rules = rulenet.compile("input a input age: number input absent output y if a then y")
    refined = rules.refine(rows, ["town", "size"], cv=0)
    _, age, absent, town, size = refined.compiled.schema.inputs
    assert (len(age.ranges), len(town.values), len(size.ranges)) == (5, 2, 8)
    assert not absent.read
    assert accuracy(refined, rows, "y") == 1


@pytest.mark.parametrize("declared", ["", "input size: number"])
def test_a_new_number_may_have_decimal_commas(tmp_path, declared):
    rules, path = rulenet.compile(f"input a {declared} output y if a then y"), tmp_path / "t.csv"
    path.write_text("a;size;y\n1;−0,5;0\n1;1,250;1\n0;2,5;0\n", encoding="utf-8")
    _, size = rules.refine(path, "size", cv=0, steps=1).compiled.schema.inputs
    assert [span.low for span in size.ranges[1:]] == [1.25, 2.5]


def test_rows_in_several_batches(loans, monkeypatch):
    monkeypatch.setattr(descent, "BATCH_ROWS", 150)
    assert loans.refine(LOANS, "homeowner", cv=0).training.after > 0.97


def test_the_result_is_an_ordinary_network(loans, run, tmp_path):
    said = run("train", EXAMPLES / "loans.rules", EXAMPLES / "loans.csv", "--use", "homeowner",
               "-o", "a.rnet", "--plot", "curve.svg", "--cv", 2)  # fmt: skip
    assert "of 298 rows held out in 2 folds, 212 (71.1%) right before" in said.stdout
    assert "left out 2 rows with a blank label" in said.stderr
    assert "rows held out" in (tmp_path / "curve.svg").read_text()
    case = ["-e", "homeowner", "-e", "income=80", "-e", "history=defaulted"]
    assert "approve" in run("eval", "a.rnet", *case).stdout
    assert "new rule for approve" in run("explain", "a.rnet", *case).stdout
    run("draw", "a.rnet", "-o", "a.dot")
    assert "homeowner" in (tmp_path / "a.dot").read_text()

    again = pickle.loads(pickle.dumps(loans.refine(LOANS.to_pandas(), "homeowner", cv=0)))
    again.save(tmp_path / "b.rnet")
    assert (tmp_path / "a.rnet").read_bytes() == (tmp_path / "b.rnet").read_bytes()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (LOANS.drop("loan"), {}, "no column for `loan`"),
        (LOANS.drop("history"), {}, "no column for `history`"),
        (LOANS.clear(), {}, "no row of the table has a label"),
        (LOANS.with_columns(loan=pl.lit("maybe")), {}, "row 1, column `loan`: `maybe`"),
        (LOANS, {"use": "homeonwer"}, "did you mean `homeowner`"),
        (
            LOANS.with_columns(n=pl.Series(["lost", *"0123456789" * 30][:300])),
            {"use": "n"},
            "`lost`",
        ),
        (LOANS, {"use": "Loan"}, "holds labels"),
        (LOANS.with_columns(id="n" + pl.row_index().cast(pl.String)), {"use": "id"}, "300 values"),
        (LOANS, {"pull": float("nan")}, "`pull` must be a number"),
        (LOANS, {"cv": 1}, "at least 2 folds"),
        (LOANS, {"steps": 2.5}, "`steps` must be a whole number"),
        (np.zeros((2, 2)), {}, "expected a polars"),
    ],
)
def test_bad_input_is_named(loans, rows, options, message):
    with pytest.raises(RulenetError, match=message):
        loans.refine(rows, **options)


def test_the_command_refuses_before_it_trains(run):
    train = ["train", EXAMPLES / "loans.rules", EXAMPLES / "loans.csv"]
    assert "DATA is missing" in run(*train[:2], code=2).stderr
    assert "not an option of --method refine" in run(*train, "--decay", 0, code=2).stderr
    assert "cannot plot" in run(*train, "--plot", "curve.txt", code=2).stderr
    for name in ("new.rules", "new.onnx", "-"):
        assert "no name for a network" in run(*train, "-o", name, code=2).stderr
    assert "there is no folder" in run(*train, "-o", "absent/new.rnet", code=2).stderr


def test_a_refined_network_keeps_its_inputs_when_refined_again(loans):
    assert loans.refine(LOANS, "homeowner", cv=0).refine(LOANS, cv=0).training.after == 1


def test_rules_that_read_nothing_need_a_column():
    with pytest.raises(RulenetError, match="no input to learn from"):
        rulenet.compile("output loan: approve, decline otherwise decline").refine(LOANS)


def test_too_many_synapses_are_refused(loans, monkeypatch):
    monkeypatch.setattr(sigmoids, "SYNAPSES", 20)
    with pytest.raises(RulenetError, match="the limit is 20 synapses"):
        loans.refine(LOANS)


def test_promoters(data):
    rules = rulenet.load(data / "promoters" / "promoters.rules")
    training = rules.refine(data / "promoters" / "promoters.csv", cv=10).training
    assert training.before == 0.5
    assert training.after > 0.9


@pytest.mark.parametrize(
    ("dropped", "slip"), [("= green", ("anise,", "foul,")), ("!(odor", ("= scaly", "= smooth"))]
)
def test_damaged_mushroom_rules_are_mended(data, dropped, slip):
    lines = (data / "mushroom" / "mushroom.rules").read_text().splitlines()
    damaged = [x.replace(*slip) if x.startswith("if") else x for x in lines if dropped not in x]
    rows = pl.read_csv(data / "mushroom" / "mushroom.csv").sample(8124, shuffle=True, seed=0)
    refined = rulenet.compile("\n".join(damaged)).refine(rows[:1000], cv=0)
    extraction = refined.extract(rows[1000:])
    assert refined.training.before < 0.9
    assert accuracy(refined, rows[1000:], "class") >= 0.995
    assert extraction.agreement >= 0.99
    assert extraction.text.count("\n") <= 24


def speeds(truth, rows=600):
    random = np.random.default_rng(0)
    columns = {
        "speed": random.integers(60, 160, rows),
        "load": random.uniform(-5, 5, rows).round(1),
    }
    table = pl.DataFrame(columns | {name: random.random(rows) < 0.5 for name in "abc"})
    return table.with_columns(rulenet.compile(truth).evaluate(table)["y"])


@pytest.mark.parametrize(
    ("rules", "wrong", "right"),
    [
        ("if speed >= N & a then y", 110, 104),
        ("if speed > N then y", 90, 121),
        ("let limit = N\nif speed in [80, limit) | a then y", 140, 120),
        ("if a & speed < N then y\nif b & speed >= N then y", 100, 113),
        ("let twice = 2 * load\nif twice <= N then y", 4, -3),
        ("if a then s += N\nif b then s += 1\nif c then s += 2\nif s >= 3 then y", 1, 2),
    ],
)
def test_a_wrong_number_moves(rules, wrong, right):
    before, truth = (f"output y\n{rules.replace('N', str(n))}\n" for n in (wrong, right))
    refined = rulenet.compile(before).refine(speeds(truth), cv=3)
    assert [move[2:] for move in refined.training.moves] == [(wrong, right)]
    assert refined.compiled.text == truth
    assert refined.training.after > 0.99


def test_rules_that_refining_does_not_better_are_kept(run, tmp_path):
    text = "output y\nif speed >= 110 & a | b & c then y\n"
    rows = speeds(text, 200)
    rows.with_columns(pl.col("y") ^ (pl.int_range(200) % 7 == 0)).write_csv(tmp_path / "t.csv")
    assert "the rules are kept" in run("train", "-", "t.csv", "-o", "n.rnet", stdin=text).stdout
    kept = rulenet.load(tmp_path / "n.rnet")
    assert kept.evaluate(rows)["y"].equals(rows["y"])
    assert kept.extract(rows).text == text


def test_a_table_alone_is_learned_with_its_interactions(run, tmp_path):
    random = np.random.default_rng(0)
    table = pl.DataFrame({name: random.choice(["p", "q", "r"], 500) for name in "abcd"})
    table = table.with_columns(Same=pl.col("a") == pl.col("b")).with_row_index("id")
    table[:200].write_csv(tmp_path / "t.csv")
    result = run("train", "t.csv", "--label", "same", "--cv", 0, "-o", "n.rnet")
    assert "telling each row apart: id" in result.stderr
    got = rulenet.load(tmp_path / "n.rnet").evaluate(table)["Same"]
    assert got.dtype == pl.Boolean
    assert (got == table["Same"]).mean() > 0.98
    assert "no column `sane`" in run("train", "t.csv", "--label", "sane", code=2).stderr


def test_a_table_alone_may_come_from_standard_input(run, tmp_path):
    table = "size;y\n" + "1,250;low\n2,5;high\n" * 10
    run("train", "-", "--label", "y", "--cv", 0, "-o", "n.rnet", stdin=table)
    model = rulenet.load(tmp_path / "n.rnet")
    assert [model.decide({"size": size})["y"] for size in (1.25, 2.5)] == ["low", "high"]
    sizes = "".join(f"{size},y{size % 2}\n" for size in [*range(20), 3])
    said = run("train", "-", "--label", "y", stdin=f"size,y\n{sizes}lost,y0\n", code=2).stderr
    assert "line 23" in said
    assert "<stdin>" in said


def test_a_slanted_border_between_numbers_is_learned_from_few_rows():
    x = np.random.default_rng(0).normal(size=(2000, 8))
    table = pl.DataFrame(x).with_columns(y=pl.Series(np.where(x.sum(axis=1) > 0, "up", "down")))
    assert accuracy(rulenet.learn(table[:150], "y", cv=0), table[150:], "y") > 0.9


def test_a_table_alone_admits_counts_that_it_never_saw():
    rows = flags("ay", 100).with_columns(never=0, seldom=(pl.row_index() < 3).cast(int))
    model = rulenet.learn(rows.with_columns(y=pl.col("a") | (pl.col("seldom") > 0)), "y", cv=0)
    assert model.training.skipped == ("never",)
    assert model.evaluate(rows.with_columns(never=2, seldom=2))["y"].all()
