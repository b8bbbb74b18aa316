"""The default target against brute force: scores, explanations, blanks, levels and estimates."""

import itertools
import math
import pickle
import random
import re
from collections import Counter
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest

import rulenet
from conftest import EXAMPLES, REFERENCE
from oracle import INPUTS, RandomRules
from rulenet import RulenetError
from rulenet.engine import Engine
from rulenet.language.written import Written
from rulenet.lowering import chances
from rulenet.runtime.engines import Engines


@pytest.fixture
def estimated(monkeypatch):
    """With no budget, whatever does not fall into independent parts is estimated."""
    monkeypatch.setattr(chances, "SPARE_STEPS", 0)
    monkeypatch.setattr(chances, "STEPS_PER_OPERAND", 0)


def hedged(rules, model, r):
    """A case of confidences, and each certain row with its chance."""
    case, options = {}, []
    for name in rules.inputs:
        by_state = {}
        for cell in INPUTS[name][1]:
            events = model.evaluator.cases.read({name: cell}).evidence
            named = zip(model.receptors, events.receptors[0] * ~events.unknown[0], strict=True)
            own = [n for n, x in named if x == 1 and n.partition("=")[0] == name]
            by_state.setdefault(own[0] if own else None, cell)
        weights = {event: r.random() for event in by_state}
        total = sum(weights.values())
        scale = 1 / total if name in "abc" else 1
        case |= {event: weight * scale for event, weight in weights.items() if event}
        options.append([(by_state[event], weight / total) for event, weight in weights.items()])
    rows = [
        (
            dict(zip(rules.inputs, [cell for cell, _ in row], strict=True)),
            math.prod(p for _, p in row),
        )
        for row in itertools.product(*options)
    ]
    return case, rows


def brute_force(rules, rows):
    totals = Counter()
    for row, chance in rows:
        for name, values in rules.decide(row).items():
            for value in values or [None]:
                totals[name, value] += chance
    return totals


def test_scores_are_chances_and_the_likeliest_wins():
    for seed in range(80):
        rules = RandomRules(seed)
        model = rulenet.compile(rules.text)
        case, rows = hedged(rules, model, random.Random(seed))
        row, totals = model.decide(case, scores=True), brute_force(rules, rows)
        assert model.exact
        for name in rules.outputs:
            values = rules.concluded[name].values
            scores = [row[f"{name}={value}"] for value in values]
            assert scores == pytest.approx([totals[name, v] for v in values], abs=1e-5), rules.text
            best = max(totals[name, value] for value in [*values, None])
            if values == ["true"]:
                assert (row[name], row[f"{name}.score"]) == (scores[0] >= 0.5, scores[0])
            else:
                assert totals[name, row[name] and row[name].split("|")[0]] == pytest.approx(best)
                assert row[f"{name}.score"] in (None, pytest.approx(best, abs=1e-5))


@pytest.mark.parametrize("target", ["auto", "probability"])
def test_each_neuron_shows_the_chance_of_its_condition(target):
    for seed in range(30):
        rules = RandomRules(seed)
        model, gates = rulenet.compile(rules.text, target), rulenet.compile(rules.text, "gates")
        case, rows = hedged(rules, model, random.Random(seed))
        x = np.vstack([gates.evaluator.cases.read(row).evidence.receptors for row, _ in rows])
        fired = Engine(gates.network, range(len(gates.network))).run(x)
        expected = np.array([chance for _, chance in rows]) @ fired
        assert model.matrix().names == gates.matrix().names

        read = [gates.compiled.schema.inputs[i].read for i in gates.compiled.schema.receptor_inputs]
        shown = np.append(read, np.ones(len(expected) - len(read), bool))
        assert model.paths(case=case).excitation[shown] == pytest.approx(expected[shown], abs=1e-5)
        by_node = expected[gates.compiled.lowered.neurons]
        by_text = {}
        written = Written(model.rulebase)
        for node, label in enumerate(model.rulebase.labels):
            by_text.setdefault(label, []).append(pytest.approx(by_node[node], abs=1e-5))
        for rule in model.rulebase.rules:
            for phrase in (phrases := [x for c in written.clauses(rule) for x in c.conjuncts]):
                phrases += phrase.parts
                chance = pytest.approx(by_node[written.node(phrase)], abs=1e-5)
                by_text.setdefault(written.quote(phrase), []).append(chance)
        pending = [g for account in model.explain(case).outputs for g in account.grounds]
        for ground in pending:
            pending += ground.parts
            assert ground.kind == "rule" or ground.excitation in by_text[ground.text]


def test_equivalent_rules_score_alike():
    declared = "input k: u, v, w\ninput a\ninput b\ninput c\n"
    texts = [
        "if u & a then x\nif v & a then x\nif b & c then y",
        "if c & b then y\nif a & (v | u) then x",
        "if !w then if a then x\nif !(!b | !c) then y",
    ]
    x = np.random.default_rng(0).random((100, 6))
    first, *others = (rulenet.compile(declared + text).scores(x) for text in texts)
    for scores in others:
        np.testing.assert_allclose(scores, first, atol=1e-6)


COLOURS = (
    "input c: r, g, b\ninput k\nif r & k then x\nif g & k then x\nif b & k then x\notherwise y"
)


def test_split_evidence_adds_up():
    model = rulenet.compile(COLOURS)
    row = model.decide({"k": 1, "r": 0.4, "g": 0.3, "b": 0.3})
    assert (row["decision"], row["decision.score"]) == ("x", pytest.approx(1))


@pytest.mark.parametrize("target", ["auto", "gates"])
def test_fillings_are_compared_with_each_other(target):
    assert rulenet.compile(COLOURS, target).decide({"k": 0.99})["decision"] == "x"


@pytest.mark.parametrize("first", ["a", "z"])
def test_a_name_changes_no_decision(first):
    model = rulenet.compile(f"if {first} & b & c then x\nif d then y")
    assert model.decide({first: 1, "b": 1, "c": 0.5, "d": 0.8})["decision"] == "y"


@pytest.mark.parametrize("target", ["auto", "probability"])
def test_blanks_that_cannot_reach_the_output_are_not_needed(target):
    model = rulenet.load(REFERENCE / "triage.rules", target)
    case = {"lifesaving": "no", "high_risk": 0.1, "confused": "no", "pain": 2, "resources": 0}
    assert model.decide(case)["esi"] == "5"
    row = model.decide(case | {"resources": None, "age": 30, "hr": 70, "rr": 12}, why=True)
    assert row["esi.why"] == "needs resources, spo2"
    assert model.decide(case | {"pain": None}, why=True)["esi.why"] == "needs pain"


@pytest.mark.parametrize("target", ["auto", "probability"])
def test_a_rare_event_shows_its_chance(target):
    model = rulenet.load(REFERENCE / "tank.rules", target)
    case = {"T": 5e-6, "K2": 3e-5, "S": 1e-4, "K1": 3e-5, "R": 1e-4, "S1": 3e-5}
    row = model.decide(case)
    assert (row["rupture"], row["rupture.score"]) == (False, pytest.approx(3.5016e-5, rel=1e-4))
    for shown in (str(model.explain(case)), model.draw(case, rules=True).dot, model.draw(case).dot):
        assert re.search(r"emf_on_k2.*1\.6e-08", shown) and re.search(r"rupture.*3\.5e-05", shown)


def test_why_names_the_likeliest_rule():
    model = rulenet.compile("if a & b & c then x\nif d then x", "probability")
    assert (
        model.decide({"a": 0.7, "b": 0.7, "c": 0.7, "d": 0.6}, why=True)["decision.why"] == "line 2"
    )


def test_the_expected_payoff_follows_the_chances():
    case = {"sedan": 1, "speed": 115, "raining": 0.7, "load": 0.5}
    assert rulenet.load(EXAMPLES / "speeding.rules").decide(case)["payoff"] == pytest.approx(105)


def test_a_near_miss_has_the_score_of_no_decision():
    model = rulenet.compile("if a & b then r")
    assert model.decide({"a": 0.8, "b": 0.6})["decision.score"] == pytest.approx(0.52)
    assert model.decide({"a": 1, "b": 0})["decision.score"] is None


@pytest.mark.parametrize(
    ("rules", "case", "expected"),
    [
        ("if bankrupt then decline otherwise approve", {}, "incomplete"),
        ("if a then x else y", {}, "incomplete"),
        ("if a & !b then x", {"a": 1}, "incomplete"),
        ("if a & !b then x", {"a": 0.9}, "incomplete"),
        ("output decision: x > y; if a then x; if b then y", {"b": 1}, "incomplete"),
        ("if a then x", {}, "none"),
        ("if a & !b then x", {}, "none"),
        ("if a & b then x otherwise y", {"a": 0}, "certain"),
        ("if a then x; if b then y; otherwise z", {"a": 1}, "certain"),
        ("if a then x; if b then y; otherwise x", {"a": 1}, "certain"),
    ],
)
def test_no_rule_fires_on_an_event_that_was_left_out(rules, case, expected):
    model = rulenet.compile(rules)
    assert model.decide(case)["decision.status"] == expected
    assert model.explain(case).outputs[0].status == expected
    everything = dict.fromkeys(model.receptors, 0) | case
    assert model.decide(case, rest_absent=True) == model.decide(everything)


def wide_rules(r):
    """Fourteen flags, under conditions that hide what the blanks can do."""

    def condition():
        flags = [f"{r.choice(['', '!'])}x{i}" for i in r.sample(range(14), r.choice([2, 3, 9, 12]))]
        return r.choice(
            [" & ".join(flags), " xor ".join(flags[:3]), f"atleast(2, {', '.join(flags)})"]
        )

    a, b, c = condition(), condition(), condition()
    lines = [f"input x{i}" for i in range(14)]
    lines += [f"if ({a}) & ({b}) then p", f"if !({a}) | !({b}) then {r.choice('pq')}"]
    return "\n".join([*lines, f"if {c} then {r.choice('pqs')}"])


@pytest.mark.parametrize("confidences", [0, 2])
@pytest.mark.parametrize("target", ["auto", "gates"])
def test_incomplete_and_possible_match_every_filling(target, confidences):
    statuses = Counter()
    for seed in range(20):
        r = random.Random(seed)
        model = rulenet.compile(wide_rules(r), target)
        names = r.sample([f"x{i}" for i in range(14)], 14)
        blanks = names[: r.choice([1, 5, 8, 12])]
        case = {name: r.choice([0.0, 1.0]) for name in names[len(blanks) :]}
        case |= {name: r.random() for name in names[14 - confidences :]}
        fillings = pl.DataFrame(
            list(itertools.product([0, 1], repeat=len(blanks))), blanks, orient="row"
        )
        given = set(model.evaluate(fillings.with_columns(**case))["decision"])
        row = model.decide(case, possible=True)
        statuses[row["decision.status"] == "incomplete"] += 1
        assert (row["decision.status"] == "incomplete") == (len(given) > 1)
        assert len(given) > 1 or {row["decision"]} == given
        values = {value for cell in given if cell for value in cell.split("|")}
        assert row["decision.possible"] == ("|".join(sorted(values)) or None)
        table = pl.DataFrame([case | dict.fromkeys(blanks)] * 3)
        assert model.evaluate(table, possible=True).to_dicts() == [row] * 3
    assert min(statuses[False], statuses[True]) >= 3


def test_possible_over_the_whole_language():
    for seed in range(40):
        rules, r = RandomRules(seed), random.Random(seed)
        model, case = rulenet.compile(rules.text), r.choice(rules.situations())
        blanks = [name for name in rules.inputs[1:] if name != "tier"]
        fillings = itertools.product(*(INPUTS[name][1] for name in blanks))
        decided = [rules.decide(case | dict(zip(blanks, cells, strict=True))) for cells in fillings]
        row = model.decide(case | dict.fromkeys(blanks), possible=True)
        for name in rules.outputs:
            answers, values = {tuple(d[name]) for d in decided}, rules.concluded[name].values
            possible = [value for value in values if any(value in answer for answer in answers)]
            possible += ["false"] * (values == ["true"] and () in answers)
            assert (row[f"{name}.status"] == "incomplete") == (len(answers) > 1), rules.text
            assert row[f"{name}.possible"] == ("|".join(possible) or None), rules.text


SEASONS = "input fails ~ 0.3%\ninput season: summer ~ 0.3, winter, spring\noutput stop\n"


def test_declared_chances_stand_in_for_silence():
    model = rulenet.compile(SEASONS + "if fails | winter then stop")
    expected = pytest.approx(1 - 0.997 * 0.65)
    assert model.decide({})["stop.score"] == model.decide({"fails": "?"})["stop.score"] == expected
    assert model.scores(np.full((1, 4), np.nan))[0, 0] == expected
    assert model.decide({"season": "winter"})["stop.status"] == "uncertain"
    for rows in (2, 70_000):
        table = pl.DataFrame(
            {"fails": [None, 1] * (rows // 2), "season": [None, "summer"] * (rows // 2)}
        )
        result = model.evaluate(table).tail(2)
        assert result.rows() == [(False, expected, "none"), (True, 1, "certain")]
    assert model.evaluate(pl.DataFrame({"id": [1]}))["stop.score"][0] == expected


@pytest.mark.parametrize("reading", [88, 92, 94, 110])
def test_a_reading_with_an_error_gives_each_range_its_normal_probability(reading):
    rules = "\noutput low\nif spo2 < 92 then low"
    expected = pytest.approx(math.erfc((reading - 92) / 2 / math.sqrt(2)) / 2, rel=1e-5)
    declared, plain = (rulenet.compile(f"input spo2: number {x}{rules}") for x in ("± 2", "+- 7"))
    assert declared.decide({"spo2": reading})["low.score"] == expected
    for case in (
        {"spo2": f"{reading}±2"},
        {"spo2": f"{reading} +- 2"},
        {"spo2": reading, "spo2.sd": 2},
    ):
        assert plain.decide(case)["low.score"] == expected
        assert plain.evaluate(pl.DataFrame([case]))["low.score"][0] == expected
    assert declared.decide({"spo2": "91±0"})["low.status"] == "certain"


def test_an_error_stays_within_the_declared_ranges():
    model = rulenet.compile("input load: light [0, 2), heavy [2, 10] ± 1\nif heavy then r")
    cdf = NormalDist(0.5, 1).cdf
    expected = (cdf(10) - cdf(2)) / (cdf(10) - cdf(0))
    assert model.decide({"load": 0.5}, scores=True)["decision=r"] == pytest.approx(expected, 1e-5)


LEVELS = """output action: block at 0.8 > review at 0.2 > allow
output alarm at 0.1
if stolen then block, alarm
otherwise allow"""


@pytest.mark.parametrize(
    ("stolen", "action", "score", "alarm"),
    [
        (1, "block", 1, True),
        (0.8, "block", 0.8, True),
        (0.79, "review", 0.79, True),
        (0.2, "review", 0.2, True),
        (0.1, "allow", 0.9, True),
        (0.09, "allow", 0.91, False),
        (0, "allow", 1, False),
    ],
)
def test_the_first_level_that_is_reached_wins(stolen, action, score, alarm):
    model = rulenet.compile(LEVELS)
    row = model.decide({"stolen": stolen}, why=True)
    assert (row["action"], row["action.score"], row["alarm"]) == (
        action,
        pytest.approx(score),
        alarm,
    )
    assert row["action.why"] == ("line 4" if action == "allow" else "line 3")
    assert model.evaluate(pl.DataFrame({"stolen": [stolen]}), why=True).row(0, named=True) == row


def test_a_value_that_only_its_level_brings_about_is_reachable():
    assert rulenet.compile(LEVELS).check().findings == ()
    (finding,) = rulenet.compile(LEVELS.replace("0.2", "0.9")).check().findings
    assert (finding.kind, finding.values) == ("unreachable", ("review",))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("output y: p > q at 0.5", "has no level"),
        ("output y: p at 0.5, q", "need an order"),
        ("output y at 0", "cannot be a level"),
        ("input k ~ 2", "not a chance"),
        ("input k: u ~ 0.7, v ~ 0.7", "add up to 1.4"),
        ("input k: u, v ± 1", "has no ranges"),
        ("input k ~ 0.5 if k = ? then r", "never blank"),
        ("target gate", "did you mean `gates`"),
        ("target single-layer output r at 0.5", "cannot carry the levels"),
    ],
)
def test_a_bad_declaration(line, message):
    with pytest.raises(RulenetError, match=message):
        rulenet.compile(f"{line}\nif a then r")


def test_the_target_comes_from_the_call_the_file_or_an_option():
    assert rulenet.compile("if a then r").target == "auto"
    assert rulenet.compile("if a then r", floor=0.4).target == "gates"
    assert rulenet.compile("target single-layer\nif a then r", weight=2).target == "single-layer"
    assert rulenet.compile("target gates\nif target & at then unique", "fuzzy").target == "fuzzy"


def test_a_tie_in_chance_goes_to_the_higher_value():
    model = rulenet.compile("output y: q > p\nif a then p else q")
    assert model.decide({"a": 0.5}) == {"y": "q", "y.score": 0.5, "y.status": "uncertain"}


def overlapping(count, r):
    lines = [f"input x{i}: {', '.join(f'v{i}_{v}' for v in range(3))}" for i in range(9)]
    for _ in range(count):
        tests = (f"v{i}_{r.randrange(3)}" for i in r.sample(range(9), r.randint(3, 4)))
        lines.append(f"if {' & '.join(tests)} then d{r.randrange(5)}")
    return "\n".join(lines)


def test_estimates_are_near_and_never_depend_on_the_table(estimated, tmp_path):
    text, x = overlapping(60, random.Random(0)), np.random.default_rng(0).random((3000, 27)) ** 2
    model, exact = rulenet.compile(text), rulenet.compile(text, "probability").scores(x)
    scores = model.scores(x, threads=2)
    assert (model.exact, model.estimated) == (False, ("decision",))
    assert 0 < np.sqrt(np.mean((scores - exact) ** 2)) <= 0.015
    assert np.mean(exact.max(axis=1) - exact[np.arange(len(x)), scores.argmax(axis=1)]) <= 0.002

    model.save(tmp_path / "n.rnet")
    for again in (rulenet.load(tmp_path / "n.rnet"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(again.scores(x[::-7], threads=1), scores[::-7])
    table = pl.DataFrame(x[:300], list(model.receptors), orient="row")
    result = model.evaluate(table, scores=True)
    np.testing.assert_array_equal(result[list(model.decisions)], scores[:300])
    assert [model.decide(row, scores=True) for row in table.to_dicts()] == result.to_dicts()
    with pytest.raises(RulenetError, match="exact chances only"):
        model.export(tmp_path / "n.onnx")


def test_estimates_over_the_whole_language(estimated):
    errors = []
    for seed in range(40):
        rules = RandomRules(seed)
        model = rulenet.compile(rules.text)
        case, rows = hedged(rules, model, random.Random(seed))
        row, totals = model.decide(case, scores=True), brute_force(rules, rows)
        for name in model.estimated:
            errors += [row[f"{name}={v}"] - totals[name, v] for v in rules.concluded[name].values]
        for certain in rules.situations()[::5]:
            assert model.decide(certain).items() >= rules.cells(certain).items()
    assert len(errors) > 50 and np.abs(errors).max() < 0.04


MAJORITY = "a & b | b & c | a & c"


def test_an_estimate_never_passes_for_a_proof(estimated):
    model = rulenet.compile(f"output y\noutput plain\nif {MAJORITY} then y\nif a & b then plain")
    assert model.estimated == ("y",)
    rare, likely, never, sure = model.scores([[1e-4] * 3, [0.9999] * 3, [0, 0, 0.5], [1, 1, 0.5]])[
        :, 0
    ]
    assert 0 < rare < 0.001 and 0.999 < likely < 1 and (never, sure) == (0, 1)
    assert "estimated" in str(model.explain({"a": 0.5, "b": 0.6, "c": 0.7}))
    with pytest.raises(RulenetError, match="too small"):
        rulenet.compile(f"output y at 0.001\nif {MAJORITY} then y")


def test_a_tie_of_estimates_goes_to_the_first_unless_both_hold(estimated):
    case = {"a": 1, "b": 0.5, "c": 0}
    apart = rulenet.compile(f"output y: q, p\nif {MAJORITY} then p else q")
    assert apart.decide(case) == {"y": "q", "y.score": 0.5, "y.status": "uncertain"}
    together = rulenet.compile(f"output y: q, p\nif {MAJORITY} then p, q")
    assert together.decide(case)["y"] == "q|p"


def test_a_count_too_wide_for_exact_chances_is_estimated():
    flags = [f"x{i}" for i in range(1200)]
    model = rulenet.compile(f"if atleast(600, {', '.join(flags)}) then r")
    expected = sum(math.comb(1200, k) for k in range(600, 1201)) / 2**1200
    assert model.scores(np.full((1, 1200), 0.5))[0, 0] == pytest.approx(expected, abs=0.05)
    assert not model.exact


def test_certain_rows_never_wait_for_the_chances(monkeypatch):
    monkeypatch.delattr(chances, "of_decisions")
    model, case = rulenet.compile(COLOURS), {"c": "r", "k": 1}
    assert model.decide(case)["decision"] == model.decide({"k": 1})["decision"] == "x"
    assert model.evaluate(pl.DataFrame([case]), why=True)["decision.why"][0] == "line 3"
    assert model.scores([[1, 0, 0, 1]]).tolist() == [[1, 0]]
    assert model.explain(case).outputs[0].decision == "x"


@pytest.mark.parametrize("target", ["auto", "gates", "fuzzy", "threshold", "probability"])
@pytest.mark.parametrize("too_varied", [False, True])
def test_a_large_certain_table_is_looked_up_or_runs_on_bits(target, too_varied, monkeypatch):
    monkeypatch.delattr(Engines, "chances")
    if too_varied:
        monkeypatch.setattr("rulenet.runtime.memo.MOST_SITUATIONS", 0)
        monkeypatch.delattr(Engines, "network")
    table = pl.DataFrame({"c": ["r", None] * 2**14, "k": [True, False] * 2**14})
    assert rulenet.compile(COLOURS, target).evaluate(table)["decision"].to_list()[-2:] == ["x", "y"]
