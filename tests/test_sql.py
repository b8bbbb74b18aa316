"""Exported SQL, run by DuckDB, SQLite and PostgreSQL."""

import os
import random
import shutil
import sqlite3
import subprocess
import tempfile
from datetime import date
from pathlib import Path

import duckdb
import psycopg
import pytest

import rulenet
from conftest import EXAMPLES
from oracle import RandomRules
from policies import RandomPolicy
from rulenet.expression import Type, date_of

TYPES = {Type.FLAG: "BOOLEAN", Type.NUMBER: "FLOAT8", Type.INTEGER: "INT", Type.DATE: "DATE"}
SOURCES = sorted(x.name for x in EXAMPLES.iterdir() if x.suffix in (".rules", ".dmn", ".xlsx"))


@pytest.fixture(scope="module")
def postgres():
    """A server of its own, which listens on a socket in its folder alone."""
    if not (programs := sorted(Path("/usr/lib/postgresql").glob("*/bin"))):
        pytest.skip("PostgreSQL is not installed")
    folder, user = tempfile.mkdtemp(), "postgres" if os.getuid() == 0 else None

    def call(program, *arguments):
        command = [programs[-1] / program, "-D", f"{folder}/data", *arguments]
        subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

    if user:
        shutil.chown(folder, user)
    call("initdb", "-N", "-A", "trust", "-U", "rulenet", "-E", "UTF8", "--locale", "C.UTF-8")
    call("pg_ctl", "-w", "-l", "log", "-o", f"-h '' -k {folder} -c jit=off", "start")
    with psycopg.connect(host=folder, user="rulenet", dbname="postgres", autocommit=True) as server:
        yield server
    call("pg_ctl", "-m", "immediate", "stop")
    shutil.rmtree(folder)


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def select(request, tmp_path):
    """The rows that the database gives for some cases."""
    dialect = request.param
    if dialect == "postgres":
        database = request.getfixturevalue("postgres")
    else:
        database = (duckdb if dialect == "duckdb" else sqlite3).connect(":memory:")

    def literal(cell):
        is_text = isinstance(cell, str | date)
        return (
            "'{}'".format(str(cell).replace("'", "''"))
            if is_text
            else "NULL"
            if cell is None
            else repr(cell)
        )

    def rows(model, cases):
        model.export(tmp_path / "x.sql", dialect)
        inputs = model.inputs
        columns = [
            '"{}" {}'.format(n.replace('"', '""'), TYPES.get(x.type, "TEXT"))
            for n, x in inputs.items()
        ]
        values = (
            ", ".join([str(i), *(literal(case[n]) for n in inputs)]) for i, case in enumerate(cases)
        )
        database.execute("DROP TABLE IF EXISTS cases")
        database.execute(f"CREATE TABLE cases (id INT, {', '.join(columns)})")
        database.execute(f"INSERT INTO cases VALUES ({'), ('.join(values)})")
        cursor = database.execute((tmp_path / "x.sql").read_text())
        names = [column[0] for column in cursor.description]
        assert names == ["id", *inputs, *(n + s for n in model.outputs for s in ("", ".status"))]
        return [dict(zip(names, row, strict=True)) for row in sorted(cursor.fetchall())]

    return rows


def random_cases(model, r, count):
    """Half have blanks. Numbers lie at and beside the cuts."""
    inputs = {x.name: x for x in model.compiled.schema.inputs}

    def cell(name, kind):
        if kind.type is Type.FLAG:
            return r.random() < 0.5
        if kind.type in (Type.GROUP, Type.TEXT):
            listed = inputs[name].values if name in inputs else ()
            return r.choice(
                [*listed, *["Oslo", "oslo east"] * (kind.open or kind.type is Type.TEXT)]
            )
        ends = [end for span in getattr(inputs.get(name), "ranges", ()) for end in span[:2]]
        numbers = [x + step for x in [*ends, 0, 3, 100, 11016, 20500] for step in (-1, 0, 1)]
        numbers += [0.1, 0.2, 0.3] * 3 * (kind.type is Type.NUMBER)
        span = kind.range
        inside = [x for x in numbers if abs(x) < 1e9 and (not span or span.first <= x <= span.last)]
        return date_of(r.choice(inside)) if kind.type is Type.DATE else r.choice(inside)

    return [
        {n: None if i % 2 and r.random() < 0.2 else cell(n, x) for n, x in model.inputs.items()}
        for i in range(count)
    ]


def agree(model, select, cases):
    for case, row in zip(cases, select(model, cases), strict=True):
        expected, has_blanks = model.decide(case), None in case.values()
        for name in model.outputs:
            status, value = expected[f"{name}.status"], expected[name]
            if has_blanks and row[f"{name}.status"] == "incomplete":
                assert row[name] is None
                continue
            if has_blanks and status == "uncertain":  # by `~`, and yet the same on each filling
                status = row[f"{name}.status"]
            value = "|".join(x or "" for x in value) if isinstance(value, list) else value
            value = pytest.approx(value, 1e-11) if isinstance(value, float) else value
            assert (row[name], row[f"{name}.status"]) == (value, status), (name, case)


@pytest.mark.parametrize("source", SOURCES)
def test_the_examples(source, select):
    model = rulenet.load(EXAMPLES / source)
    if any(x.error or x.smooth for x in model.compiled.schema.inputs):
        with pytest.raises(rulenet.RulenetError, match="is never certain"):
            select(model, [])
    else:
        agree(model, select, random_cases(model, random.Random(0), 60))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", [RandomRules, RandomPolicy])
def test_random_rules(kind, seed, select):
    model = rulenet.compile(kind(seed).text)
    agree(model, select, random_cases(model, random.Random(seed), 40))


def test_a_tree_is_a_nested_case(select, tmp_path):
    leaves = [(a, b, c) for a in ("<", ">=") for b in ("<", ">=") for c in ("<", ">=")]
    rules = (f"if x {a} 1 & y {b} 2 & z {c} 3 then v{i}" for i, (a, b, c) in enumerate(leaves[1:]))
    model = rulenet.compile("\n".join(rules))
    agree(model, select, random_cases(model, random.Random(0), 60))
    value = (tmp_path / "x.sql").read_text().partition('AS "decision"')[0]
    assert value.count("< 1") == 1 and "||" not in value


def test_chained_conclusions_do_not_blow_up(select, tmp_path):
    rules = (f"if a{i} xor b{i} then a{i + 1}; if a{i} | !b{i} then b{i + 1}" for i in range(40))
    model = rulenet.compile("\n".join([*rules, "if a40 & b40 then top else bottom"]))
    agree(model, select, random_cases(model, random.Random(0), 8))
    assert (tmp_path / "x.sql").stat().st_size < 100_000


def test_names_and_values_stay_text(select):
    name, value = 'a"; DROP TABLE cases; --{0}', "x'); --\\ {1} %s"
    model = rulenet.compile(
        'if "a\\"; DROP TABLE cases; --{0}" = "x\'); --\\\\ {1} %s" then "o\'" = "it\'s"'
    )
    rows = select(model, [{name: value}, {name: "x"}, {name: None}])
    assert [(row["o'"], row["o'.status"]) for row in rows] == [
        ("it's", "certain"),
        (None, "none"),
        (None, "incomplete"),
    ]


def test_bad_input_is_invalid(select):
    model = rulenet.compile(
        "input n: integer [0, 5]\ninput g: a, b\nif n > 1 & g = a then x else y"
    )
    rows = select(model, [{"n": 9, "g": "a"}, {"n": 2, "g": "c"}, {"n": 2, "g": " A"}])
    assert [row["decision.status"] for row in rows] == ["invalid", "invalid", "certain"]
    assert [row["decision"] for row in rows] == [None, None, "x"]


def test_the_command(run):
    run("export", EXAMPLES / "five.rules", "-o", "x.sql", "--dialect", "postgres")
    assert Path("x.sql").read_text().startswith("SELECT\n  cases.*,")
    for name, dialect, message in ("x.sql", "pg", "unknown dialect"), ("x.v", "sqlite", "only SQL"):
        assert (
            message
            in run(
                "export", EXAMPLES / "five.rules", "-o", name, "--dialect", dialect, code=2
            ).stderr
        )
