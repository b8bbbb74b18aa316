"""What rule text means, and what its errors say."""

import networkx as nx
import pytest

import rulenet
from rulenet.language import parse, spell


def decided(text, case, name="decision"):
    return rulenet.compile(text).decide(case)[name]


def error_of(text):
    with pytest.raises(rulenet.RulenetError) as caught:
        rulenet.compile(text)
    return str(caught.value)


def test_the_smallest_file_infers_events_and_decisions_in_natural_order():
    model = rulenet.compile("if A10 & (A2|B) then R10; if A2 then R9")
    assert model.receptors == ("A2", "A10", "B")
    assert model.decisions == ("decision=R9", "decision=R10")


def test_inference_of_numbers_open_groups_and_named_outputs():
    model = rulenet.compile("if x < 5 & colour = red then risk = high otherwise low")
    assert model.receptors == ("colour=red", "colour=...", "x=(-inf, 5)", "x=[5, inf)")
    assert model.decisions == ("risk=high", "risk=low")
    assert model.decide({"x": 1, "colour": "teal"})["risk"] == "low"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("a | b & c", "a | (b & c)"),
        ("a xor b & c", "a xor (b & c)"),
        ("a | b xor c", "a | (b xor c)"),
        ("!a & b | c", "((!a) & b) | c"),
        ("NOT a AND b Or c", "¬a ∧ b ∨ c"),
        ("c & (b & a)", "a & b & c"),
        ("c xor a xor b", "a xor b xor c"),
        ("a & a & b & !!c", "a & b & c"),
        ("a xor b | c", "(a & !b | !a & b) | c"),
    ],
)
def test_equal_conditions_score_alike(written, meant):
    x = [[0.9, 0.6, 0.7], [0.1, 0.8, 0.55], [0.7, 0.2, 0.1], [0.3, 0.4, 0.05]]
    first, second = (rulenet.compile(f"if {text} then R").scores(x) for text in (written, meant))
    assert first.tolist() == second.tolist()


def test_else_binds_to_the_nearest_if():
    text = "if a then if b then X else Y"
    assert decided(text, {"a": 1, "b": 0}) == "Y"
    assert decided(text, {"b": 1}) is None


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        (-0.1, None),
        (0, None),
        (1e-300, "low"),
        (0.1, "low"),
        (0.1 + 2e-17, "high"),
        (1e300, "high"),
    ],
)
def test_range_ends_are_compared_exactly(number, expected):
    text = "if x in (0, 0.1] then low; if x in (0.1, inf) then high"
    assert decided(text, {"x": number}) == expected


@pytest.mark.parametrize(
    ("load", "scores"),
    [
        (0, [1, 0]),
        (1, [1, 0]),
        (1.5, [0.75, 0.25]),
        (2, [0.5, 0.5]),
        (4, [0.25, 0.75]),
        (9, [0, 1]),
    ],
)
def test_smooth_ranges(load, scores):
    text = "input load: light [0, 2), heavy [2, 10] smooth; if light then L; if heavy then M"
    row = rulenet.compile(text).decide({"load": load}, scores=True)
    assert [row["decision=L"], row["decision=M"]] == scores


def test_an_unbounded_smooth_range_borrows_its_neighbours_width():
    text = "input t: mild [0, 10), hot [10, inf) smooth; if hot then H"
    model = rulenet.compile(text)
    assert [model.decide({"t": t}, True)["decision=H"] for t in (10, 12.5, 15, 99)] == [
        0.5,
        0.75,
        1,
        1,
    ]


def test_many_comparisons_of_one_number_stay_right():
    spans = [(low, low + width) for low in range(0, 90, 7) for width in (1, 9, 20, 47)]
    lines = [f"output o{i}; if x in [{a}, {b}) then o{i}" for i, (a, b) in enumerate(spans)]
    lines += [f"output p{i}; if x < {i} | x > {i + 60} then p{i}" for i in range(70)]
    model = rulenet.compile("\n".join(lines))
    for x in range(-1, 140):
        row = model.decide({"x": x})
        assert [row[f"o{i}"] for i in range(len(spans))] == [a <= x < b for a, b in spans]
        assert [row[f"p{i}"] for i in range(70)] == [x < i or x > i + 60 for i in range(70)]


def test_contextual_words_are_ordinary_names():
    text = 'input kind: number, none, smooth; input n: "number"; if none | kind = number then info'
    assert decided(text, {"kind": "none"}) == "info"


@pytest.mark.parametrize("name", ["größe", "दाम", "速度", 'a "b" \\', "if", "Inf", "4x4", "a#b"])
def test_any_name_can_be_spelled(name):
    assert rulenet.compile(f"if {spell(name)} then R").receptors == (name,)


def test_a_blank_is_a_value_where_a_rule_tests_for_it():
    text = "if x = ? then ask; if x = no then stop; if x then go"
    assert [decided(text, {"x": x}) for x in (None, False, True, 0.8)] == [
        "ask",
        "stop",
        "go",
        "go",
    ]


def test_a_rule_may_read_another_value_of_its_own_output():
    text = "output act: warn, fine; if a then warn; if warn & again then fine"
    assert decided(text, {"a": 1, "again": 1}, "act") == "warn|fine"


def test_the_rules_are_a_networkx_dag_that_shares_equal_parts():
    graph = parse("if a & (b|c) then X; if (c|b) & d then Y").graph
    assert nx.is_directed_acyclic_graph(graph)
    [shared] = [node for node, label in graph.nodes(data="label") if label == "b|c"]
    assert graph.out_degree(shared) == 2


SHAPES = {
    "chain": lambda n: "\n".join(f"if c{i} & x then c{i + 1}" for i in range(n)),
    "else-if": lambda n: " else ".join(f"if x{i} then d{i % 7}" for i in range(n)),
    "constants": lambda n: "\n".join(f"if x < {i} then d{i % 7}" for i in range(n)),
}


@pytest.mark.parametrize(
    ("shape", "case", "expected"),
    [
        ("chain", {"c0": 1, "x": 1}, "c10000"),
        ("else-if", {"x9999": 1}, "d3"),
        ("constants", {"x": 9998.5}, "d3"),
    ],
)
def test_ten_thousand_of_a_kind_compile_to_linear_size(shape, case, expected):
    model = rulenet.compile(SHAPES[shape](10_000))
    assert len(model.network.sources) < 7 * 10_000
    assert model.decide(case, rest_absent=True)["decision"] == expected


def test_an_error_shows_position_excerpt_and_help():
    text = "input A: A1, A2\ninput B: B1, B2, B3\nif A1 & (B2|B4) then R2"
    assert error_of(text) == (
        "unknown name `B4`\n"
        " --> <rules>:3:13\n"
        "  |\n"
        "3 | if A1 & (B2|B4) then R2\n"
        "  |             ^^ B has the values B1, B2, B3"
    )


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("if a & then X\nif b then Y\nif (c then Z\nif d $ then W", [1, 3, 4]),
        ("input a\nif b then X\nif a & c then Y", [2, 3]),
    ],
)
def test_one_run_reports_several_errors(text, lines):
    with pytest.raises(rulenet.RuleError) as caught:
        rulenet.compile(text)
    assert [text.count("\n", 0, problem.start) + 1 for problem in caught.value.problems] == lines


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        ("", "no rules"),
        ("# nothing\ninput a", "no rules"),
        ("if a then", "end too early"),
        ("if a b then X", "an operator or `then`"),
        ("if a then X Y", "a new statement"),
        ("if x is null then X", "`x = ?`"),
        ("if x between 1 and 5 then X", "a range"),
        ("if a then s -= 1", "negative amount"),
        ("if a = = 1 then X", "expected a value"),
        ("if “a” then X", "typographic quote"),
        ("if input then X", 'write "input"'),
        ("if a then b; if b then c; if c & d then a; if c then R", "b -> c -> a -> b"),
        ("if a & R then R", "R -> R"),
        ("output o: x, y; if y then x; otherwise y", "cycle"),
        ("input a: p, q; input b: p, r; if p then X", "`a = p`, `b = p`"),
        ("input rain; if rian then X", "did you mean `rain`?"),
        ("output o: warn; if a then wran", "did you mean `warn`?"),
        ("input a: p, q; if a = r then X", "a has the values p, q"),
        ("input a: p, q; if a then X", "not yes or no"),
        ("input a: p, q; if a < 3 then X", "not a number"),
        ("input a; input a; if a then X", "declared twice"),
        ("input a: p, p; if p then X", "listed twice"),
        ("input a; input b; if a then b", "cannot conclude the input"),
        ("input x: lo [0, 2], hi [2, 4]; if lo then X", "overlaps"),
        ("input x: lo [0, 2), hi [2, 4]; if x > 3 then X", "splits the range `hi`"),
        ("if x in [5, 3] then X", "no number lies"),
        ("if x > 1e999 then X", "too large"),
        ("if x <= 1.7976931348623157e308 then X", "too large"),
        ("if atleast(3, a, b) then X", "from 1 to 2"),
        ("if a then X; otherwise Y; otherwise Z", "second `otherwise`"),
        ("if a then X; payoff Y = 1", "unknown name `Y`"),
        ("output o; if a then o = no", "cannot make `o` false"),
        ('input "a=b"; input a: b; if b then X', "two columns"),
        ("if " + "!(a & " * 300 + "b" + ")" * 300 + " then X", "nested more than"),
    ],
)
def test_errors(text, fragment):
    assert fragment in error_of(text)


def test_a_shared_conjunctor_knows_every_line_that_uses_it():
    network = rulenet.compile("if a & b & c then X\nif a & b & d then Y").network
    assert list(network.lines[network.names.index("a&b")]) == [1, 2]


def test_a_very_wide_atleast_is_one_neuron_or_a_quick_refusal():
    text = f"if atleast(1000, {', '.join(f'a{i}' for i in range(2000))}) then R"
    assert rulenet.compile(text).compiled.size[0] == 2001
    with pytest.raises(rulenet.RulenetError, match="too wide"):
        rulenet.compile(text, "fuzzy")


def test_comparing_a_large_group_of_numbers_stays_linear():
    values = ", ".join(map(str, range(2000, 0, -1)))
    rules = "\n".join(f"if x >= {i} & x < {i + 1} then d{i % 7}" for i in range(1, 2001))
    model = rulenet.compile(f"input x: {values}\n{rules}")
    assert len(model.network.sources) < 8 * 2000
    assert model.decide({"x": 1500})["decision"] == "d2"


def test_a_name_with_the_values_yes_and_no_may_stand_alone():
    assert decided("if a then alarm = true; if alarm then R", {"a": 1}) == "R"
    assert decided("input ok: no, yes; if ok then R", {"ok": "yes"}) == "R"
