"""FEEL's expressions, its null, and the hit policies that gather."""

import itertools
import operator
import random
from datetime import date
from pathlib import Path

import polars as pl
import pytest

import rulenet
from dmn_files import document, literal, model_of, table


def value_of(text, **case):
    model = model_of(literal("y", text), blank_is_null=True)
    row = model.decide(case)
    assert row["y.status"] != "incomplete"
    if not any(isinstance(cell, dict) for cell in case.values()) and case:
        assert model.evaluate(pl.DataFrame([case]))["y"][0] == row["y"]
    return row["y"]


GUARDED = 'if a != null and a.b != null then a.b else "No"'


@pytest.mark.parametrize(
    ("text", "case", "expected"),
    [
        (GUARDED, {"a": {"b": "x", "other": [1]}}, "x"),
        (GUARDED, {"a": {"b": ""}}, ""),
        (GUARDED, {"a": {"b": "N/A"}}, "N/A"),
        (GUARDED, {"a": {}}, "No"),
        ('if a != null then a.b else "No"', {"a": {"c": 1}}, None),
        ('if a != null then a.b else "No"', {}, "No"),
        ('a = ""', {"a": None}, "false"),
        ('a = ""', {"a": ""}, "true"),
        ("a = null", {"a": ""}, "false"),
        ('a + " " + b + "\\n"', {"a": "x", "b": "y"}, "x y\n"),
        ('a + " " + b', {"a": "x", "b": None}, None),
        ("first name = last name", {"first name": "x", "last name": "x"}, "true"),
        ('first name + "first name"', {"first name": "x"}, "xfirst name"),
        ("a / b", {"a": 1, "b": 0}, None),
        ("(a / b) = null", {"a": 1, "b": 0}, "true"),
        ("-a ** 2 + 1", {"a": 3}, 10),
        ("decimal(a, 1)", {"a": 0.25}, 0.2),
        ("decimal(a, 1)", {"a": 0.35}, 0.4),
        ("ceiling(a)", {"a": -1.5}, -1),
        ('"n" + string(a + 0.2)', {"a": 0.1}, "n0.3"),
        ("a between 1 and b", {"a": 2, "b": 2}, "true"),
        ('a in ("x", "y")', {"a": "y"}, "true"),
        ('list contains(["x", "y"], a)', {"a": "z"}, "false"),
        ('starts with(upper case(a), "X")', {"a": "xy"}, "true"),
        ('date(a) + duration("P2D")', {"a": "2024-02-28"}, date(2024, 3, 1)),
        ('(date(a) - date("2024-01-01")).days', {"a": "2024-02-01"}, 31),
        ("years and months duration(a, b).years", {"a": "2000-06-02", "b": "2018-06-01"}, 17),
        ("{t: a * 2, u: t + 1}.u", {"a": 2}, 5),
    ],
)
def test_expressions(text, case, expected):
    assert value_of(text, **case) == expected


def random_test(r, depth):
    """FEEL, and its meaning in a logic of true, false and None."""
    if not depth:
        name, sign = r.choice("ab"), r.choice(["<", ">=", "=", "!="])
        other = r.choice(["1", "a + b", "1 / b", *["null"] * ("=" in sign and sign != ">=")])
        apply = {"<": operator.lt, ">=": operator.ge, "=": operator.eq, "!=": operator.ne}[sign]

        def compared(case):
            a, b = case.values()
            sides = {
                "1": 1,
                "a + b": None if None in (a, b) else a + b,
                "1 / b": 1 / b if b else None,
            }
            left, right = case[name], sides.get(other)
            return (
                None
                if None in (left, right) and sign in "<>=" and sign != "="
                else apply(left, right)
            )

        return f"{name} {sign} {other}", compared
    (p, f), (q, g), (s, h) = (random_test(r, r.randrange(depth)) for _ in range(3))

    def joined(decisive):
        return lambda c: (
            decisive if decisive in (f(c), g(c)) else None if None in (f(c), g(c)) else not decisive
        )

    return r.choice(
        [
            (f"({p} and {q})", joined(False)),
            (f"({p} or {q})", joined(True)),
            (f"not({p})", lambda c: None if f(c) is None else not f(c)),
            (f"(if {p} then {q} else {s})", lambda c: g(c) if f(c) else h(c)),
            (f"(({p}) = null)", lambda c: f(c) is None),
        ]
    )


@pytest.mark.parametrize("seed", range(60))
def test_null_spreads_as_the_standard_says(seed):
    text, meaning = random_test(random.Random(seed), 3)
    parts = literal("t", text), literal("unused", "a + b"), literal("y", "if t then 1 else 0", "t")
    exact, careful = model_of(*parts, blank_is_null=True), model_of(*parts)
    for a, b in itertools.product([0, 1, 2, None], repeat=2):
        expected = meaning(case := {"a": a, "b": b})
        wanted = {True: "true", False: "false", None: None}[expected], 1 if expected else 0
        row = exact.decide(case)
        assert (row["t"], row["y"], row["t.status"]) == (*wanted, "certain"), (text, case)
        row = careful.decide(case)
        if row["y.status"] == "incomplete":
            assert None in (a, b)
        elif row["y"] != wanted[1]:  # a blank that no test names stands for any number
            unknown = [n for n in case if case[n] is None]
            fillings = list(itertools.product([0, 1, 2], repeat=2))
            found = [
                {bool(meaning(case | dict(zip(some, cells, strict=False)))) for cells in fillings}
                for some in (unknown, unknown[:1], unknown[1:])
            ]
            assert {bool(row["y"])} in found


ROWS = [["> 1", "5"], ["> 2", "3"], ["> 3", "x"]]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("COLLECT:SUM", [None, 8, 12]),
        ("COLLECT:MIN", [None, 3, 3]),
        ("COLLECT:MAX", [None, 5, 5]),
        ("COLLECT:COUNT", [0, 2, 3]),
        ("FIRST", [None, 5, 5]),
    ],
)
def test_a_table_gives_the_same_as_an_output_and_in_an_expression(policy, expected):
    model = model_of(table(["x"], ["y"], ROWS, policy), literal("z", "T + 0", "T"))
    rows = [model.decide({"x": x}) for x in (0, 3, 4)]
    assert [row["y"] for row in rows] == [row["z"] for row in rows] == expected


def test_an_expression_has_no_answer_where_the_table_that_it_reads_is_in_conflict():
    model = model_of(table(["x"], ["y"], ROWS[:2]), literal("z", "T + 1", "T"))
    assert [model.decide({"x": x})["z"] for x in (2, 3)] == [6, None]
    assert model.decide({"x": 3})["z.status"] == "incomplete"


def test_lists_stay_aligned():
    rows = [["> 1", '"a"', ""], ["> 2", "name", "2"], ["> 9", '"c"', "3"]]
    model = model_of(table(["x"], ["p", "q"], rows, "RULE ORDER"), blank_is_null=True)
    for name in "n", None:
        row = model.decide({"x": 3, "name": name})
        assert (row["p"], row["q"]) == (["a", name], [None, 2])


def test_cells_take_variables_and_the_question_mark():
    rows = [["> limit", '"over"'], ["? * 2 = limit", '"half"'], ["== 3", "'three'"], ["-", "True"]]
    model = model_of(table(["x"], ["y"], rows, "FIRST"))
    found = [model.decide({"x": x, "limit": 10}, why=True) for x in (11, 5, 3, 4)]
    assert [row["y"] for row in found] == ["over", "half", "three", "true"]
    assert [row["y.why"] for row in found] == [f"T row {n}" for n in (1, 2, 3, 4)]


def test_what_is_out_of_reach_is_an_input_that_may_be_left_out(run):
    rows = [["1", "count(items[price > 5]) + 1", '"a"'], ["2", "0", "now()"]]
    Path("t.dmn").write_text(document(table(["x"], ["n", "when"], rows)))
    for command in "compile", "import":
        listed = run(command, "t.dmn").stderr
        assert '"now()"\n  in table `T`: row 2, column `when`' in listed and "count(items" in listed
    model = rulenet.load("t.dmn", blank_is_null=True)
    for row in (
        model.decide({"x": 1, "items": []}),
        model.evaluate(pl.DataFrame({"x": [1]})).row(0, named=True),
    ):
        assert (row["n.status"], row["when"]) == ("incomplete", "a")
    assert model.decide({"x": 1, "count(items[price > 5])": 2})["n"] == 3
    model.save("t.rnet")
    assert rulenet.load("t.rnet").compiled.schema == model.compiled.schema


def test_what_is_out_of_reach_is_never_taken_for_null():
    parts = literal("t", "sort(a)[1]"), literal("y", 'if t = null then "none" else "some"', "t")
    model = model_of(*parts, blank_is_null=True)
    assert model.decide({})["y.status"] == "incomplete"
    assert model.decide({"sort(a)[1]": "x"})["y"] == "some"


@pytest.mark.parametrize("cell", ['""', "null"])
def test_an_empty_cell_of_a_text_file_is_empty_text_or_null(cell, run):
    Path("t.dmn").write_text(
        document(table(["x"], ["y"], [[cell, '"hit"'], ["-", '"miss"']], "FIRST"))
    )
    Path("t.csv").write_text('id,x\n1,\n2,""\n3,a\n')
    lines = run("eval", "t.dmn", "t.csv", "--blank-is-null").stdout.splitlines()
    assert [line.split(",")[0] for line in lines[1:]] == ["hit", "hit", "miss"]


def test_the_note_on_incomplete_rows_names_the_option(run):
    Path("t.dmn").write_text(document(table(["x"], ["y"], [["1", "1"], ["-", "2"]], "FIRST")))
    Path("t.csv").write_text("id,x\n1,\n")
    assert "--blank-is-null" in run("eval", "t.dmn", "t.csv").stderr
    assert "\n2," in run("eval", "t.dmn", "t.csv", "--blank-is-null").stdout


def test_a_row_without_tests_is_explained():
    model = model_of(table(["x"], ["y"], [["1", '"one"'], ["-", '"other"']], "FIRST"))
    assert "T row 2" in str(model.explain({"x": 2}))
