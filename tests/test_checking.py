"""`check` against brute force. Every witness is replayed through the engine."""

import itertools

import polars as pl
import pytest

import rulenet
from oracle import RandomRules
from rulenet.checking import search

SEEDS = range(60)


def found(report, kind):
    return [finding for finding in report.findings if finding.kind == kind]


def lines(text, kind):
    return [finding.lines for finding in found(rulenet.compile(text).check(), kind)]


def replay(model, situation, output):
    """The output's cell and status, which must be the same for a case and for a table row."""
    assert set(situation) == {input.name for input in model.rulebase.schema.inputs}
    row = model.decide(situation)
    (table_row,) = model.evaluate(pl.DataFrame([situation])).to_dicts()
    assert table_row[output] == row[output]
    return row[output], row[f"{output}.status"]


def where(rules, conditions):
    """For each condition, pasted into the rules, a mask of the situations in which it holds."""
    probes = "".join(f"output p{i} if {c} then p{i}\n" for i, c in enumerate(conditions))
    model = rulenet.compile(rules.text + probes)
    rows = [model.decide(case) for case in rules.situations()]
    return [[row[f"p{i}"] for row in rows] for i in range(len(conditions))]


def truths(rulebase):
    """The truth of every node on every certain row."""
    inputs = rulebase.schema.inputs
    for states in itertools.product(*(range(input.states) for input in inputs)):
        events = zip(inputs, states, strict=True)
        row = [event == state for input, state in events for event in range(len(input.events))]
        for op, operands, quorum, _ in rulebase.nodes[len(row) :]:
            count = sum(row[operand] for operand in operands)
            least = {"AND": len(operands), "ATLEAST": quorum}.get(op.name, 1)
            row.append((count >= least) != (op.name == "NOT"))
        yield row


@pytest.mark.parametrize("seed", SEEDS)
def test_gap_conditions_cover_the_gaps_exactly(seed):
    rules = RandomRules(seed, rule_count=2)
    model = rulenet.compile(rules.text)
    gaps = found(model.check(), "gap")
    masks = where(rules, [gap.condition for gap in gaps if gap.condition])
    answers = [rules.decide(case) for case in rules.situations()]
    for gap in gaps:
        assert replay(model, gap.situation, gap.output) == (None, "none")
    masks = [masks.pop(0) if gap.condition else [True] * len(answers) for gap in gaps]
    for output in rules.outputs:
        own = [mask for gap, mask in zip(gaps, masks, strict=True) if gap.output == output]
        valued = rules.concluded[output].values != ["true"]
        covered = [any(mask[row] for mask in own) for row in range(len(answers))]
        assert covered == [valued and not answer[output] for answer in answers]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_conflicting_pair_is_found(seed):
    rules = RandomRules(seed)
    model = rulenet.compile(rules.text)
    rulebase, conflicts = model.rulebase, found(model.check(), "conflict")
    expected = set()
    for row in truths(rulebase):
        fired = [rule for rule in rulebase.rules if row[rule.node]]
        for values in rulebase.schema.output_slices:
            held = {node for node in rulebase.decisions[values] if row[node]}
            giving = [rule for rule in fired if held & set(rule.conclusions)]
            pairs = itertools.combinations(giving, 2)
            expected |= {(a, b) for a, b in pairs if a.conclusions != b.conclusions}
    assert sorted(c.lines for c in conflicts) == sorted((a.line, b.line) for a, b in expected)
    for conflict in conflicts:
        cell, status = replay(model, conflict.situation, conflict.output)
        assert status == "conflict" and set(conflict.values) <= set(cell.split("|"))
    conditional = [conflict for conflict in conflicts if conflict.condition]
    answers = [rules.decide(case) for case in rules.situations()]
    for c, mask in zip(conditional, where(rules, [c.condition for c in conditional]), strict=True):
        assert any(mask)
        assert all(set(c.values) <= set(a[c.output]) for a in itertools.compress(answers, mask))


@pytest.mark.parametrize("sampled", [True, False])
@pytest.mark.parametrize("seed", SEEDS)
def test_waste_agrees_with_brute_force(seed, sampled, monkeypatch):
    if not sampled:
        monkeypatch.setattr(search.Sample, "of", lambda *_: search.Sample(set(), set(), set()))
    rules = RandomRules(seed)
    model = rulenet.compile(rules.text)
    rulebase, report = model.rulebase, model.check()
    rows = list(truths(rulebase))
    alive = [rule for rule in rulebase.rules if any(row[rule.node] for row in rows)]
    dead = [(rule.line,) for rule in rulebase.rules if rule not in alive]
    assert [finding.lines for finding in found(report, "dead")] == dead

    kept = [rule for rule in alive if not rule.otherwise]
    redundant = []
    for rule in kept[::-1]:
        others = [
            other for other in kept if other != rule and other.conclusions == rule.conclusions
        ]
        decisive = (row for row in rows if row[rule.node] and row[rule.conclusions[0]])
        if all(any(row[other.node] for other in others) for row in decisive):
            kept.remove(rule)
            redundant.append((rule.line,))
    assert [finding.lines for finding in found(report, "redundant")] == sorted(redundant)

    answers = [rules.decide(case) for case in rules.situations()]
    reached = {f"{out}={value}" for answer in answers for out in answer for value in answer[out]}
    never = {f"{f.output}={f.values[0]}" for f in found(report, "unreachable")}
    assert never == set(model.decisions) - reached


@pytest.mark.parametrize("seed", SEEDS)
def test_versions_differ_exactly_where_brute_force_says(seed):
    rules = RandomRules(seed)
    # This keeps the file valid, whichever rule goes.
    spare = "output spare otherwise spare" + " if risky then spare" * ("risky" in rules.concluded)
    dropped = next(s for s in rules.statements if s.endswith(("go", "wait", "stop")))
    new = rulenet.compile(rules.text.replace(f"\n{dropped}\n", "\n", 1) + spare)
    old = rulenet.compile(rules.text + spare)
    expected = set()
    for case in rules.situations():
        before, now = old.decide(case), new.decide(case)
        expected |= {(o, before[o], now[o]) for o in rules.outputs if before[o] != now[o]}
    report = new.check(old)
    changes = [
        (f.output, *(replay(model, f.situation, f.output)[0] for model in (old, new)))
        for f in report.findings
    ]
    assert set(changes) == expected and len(changes) == len(expected)
    assert report.ok == (not expected)


@pytest.mark.parametrize(
    ("text", "condition"),
    [
        ("if x < 1 | x > 2 then r", "x in [1, 2]"),
        ("if x <= 1 | x >= 1.001 then r", "x in (1, 1.001)"),
        ("if x != 1e-7 & x > -inf then r", "x = 1e-07"),
        ("if x <= 1e300 then r", "x > 1e+300"),
        ("if x >= 5 then r if x = ? & x > 9 then r", "(x < 5 | x = ?)"),
        ("if x = other then r", "x != other"),
        ("if x | x = ? then r", "x = no"),
        ('input "if": "a b", c, d if c | d then r', '"if" = "a b"'),
        ("input r output o: r, s if r = no then o = s", "r = yes"),
        ("input x: low (-inf, 2), high [2, 9] smooth if high then r", "x = low"),
    ],
)
def test_a_gap_can_be_replayed_and_pasted(text, condition):
    model = rulenet.compile(text)
    (gap,) = found(model.check(), "gap")
    assert gap.condition == condition
    assert replay(model, gap.situation, gap.output) == (None, "none")
    cured = rulenet.compile(f"{text} if {condition} then {gap.output} = r")
    assert cured.check().ok and replay(cured, gap.situation, gap.output) == ("r", "certain")


def test_a_rule_can_conflict_with_itself():
    assert lines("if a then x, y", "conflict") == [(1, 1)]


def test_rules_far_apart_on_a_finely_cut_number_are_told_from_those_that_touch():
    steps = "".join(f"if x in [{i}, {i + 1}) then d{i % 7}\n" for i in range(200))
    assert lines(steps + "if x = 150 then other", "conflict") == [(151, 201)]


def test_redundant_rules_can_all_go_together():
    assert lines("if a then x\nif a then x\nif a then x", "redundant") == [(2,), (3,)]
    assert lines("output p output q\nif a then p, q\nif a then p", "redundant") == [(3,)]


def test_promoter_rules_that_others_subsume(data):
    report = rulenet.load(data / "promoters" / "promoters.rules").check()
    covers = {f.lines: f.covered_by for f in found(report, "redundant")}
    assert covers == {(62,): (65,), (64,): (65,), (68,): (67,)}
    assert ("m50",) in [finding.inputs for finding in found(report, "unused")]


@pytest.mark.parametrize(
    ("new", "old", "situations"),
    [
        ("if x < 5 | x in [5, 7) then r", "if !(x >= 7) then r", []),
        ("if x <= 7 then r", "if x < 7 then r", [{"x": 7}]),
        ("input x: b, a if a then r", "input x: a, b if !b then r", []),
        ("if x in {a, b} then r", "if x = a then r", [{"x": "b"}]),
        ("if x != a | x = b then r", "if x != a then r", []),
        ("input x: lo (-inf, 2), hi [2, inf) if hi then r", "if x >= 2 then r", []),
        ("if x & y then r", "if x then r", [{"x": True, "y": False}]),
        ("input x: a, b, c if a then r", "input x: a, b if a then r", [{"x": "c"}]),
        ("input x: a, b if a then r", "if x > 1 then r", [{"x": x} for x in (0, 2, "a", "b")]),
        ("output p if x then p", "output q if x then q", [None, None]),
    ],
)
def test_versions_with_different_schemas(new, old, situations):
    report = rulenet.compile(new).check(rulenet.compile(old))
    assert [finding.situation for finding in report.findings] == situations


@pytest.mark.parametrize(
    "options", [{"allow": ["gaps"]}, {"budget": 0}, {"limit": 0}, {"against": "old.rules"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(rulenet.RulenetError):
        rulenet.compile("if a then r").check(**options)
