"""`rulenet compile` and `rulenet eval`."""

import io
import json

import polars as pl
import pytest

from conftest import EXAMPLES
from rulenet.cli import COMMANDS

FIVE, SPEEDING, CARS = (
    EXAMPLES / "five.rules",
    EXAMPLES / "speeding.rules",
    EXAMPLES / "speeding.csv",
)
ACTIONS = ["pass", "warn", "fine", "fine", "fine", "pass", None]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example(run, command):
    assert f"  rulenet {command} " in run(command, "--help").stdout.partition("Example")[2]


def test_compile_prints_the_size_and_saves_a_network_that_keeps_its_target(run):
    assert (
        "24 neurons (10 receptors, 5 decisions), 29 synapses, depth 4"
        in run("compile", FIVE).stdout
    )
    run("compile", FIVE, "-t", "single-layer", "-o", "five.rnet")
    case = ["-e", "A1", "-e", "B=B3", "-e", "C4", "--json"]
    assert json.loads(run("eval", "five.rnet", *case).stdout)["decision.score"] == pytest.approx(
        2.2
    )
    assert json.loads(run("eval", "five.rnet", "-t", "gates", *case).stdout)["decision.score"] == 1


def test_one_case_is_ranked_with_bars(run):
    evidence = ["A1=0.5", "A2=0.5", "B1=0.8", "B=B2=0.8", "C1=0.7", "C5=80%"]
    lines = run("eval", FIVE, *(f"-e{word}" for word in evidence)).stdout.splitlines()
    assert lines[0] == "decision: R5 (uncertain)"
    ranking = [(line.split()[0], line.split()[-1]) for line in lines[1:]]
    assert ranking == [
        ("R5", "0.875"),
        ("R1", "0.825"),
        ("R3", "0.725"),
        ("R2", "0.675"),
        ("R4", "0"),
    ]
    assert lines[1].count("█") > lines[4].count("█") > lines[5].count("█")


def test_one_case_says_what_was_blank_and_what_was_taken_as_absent(run):
    result = run("eval", "-", "-e", "a", stdin="if a & x > 1 | b then R")
    assert result.stderr == "blank: x\ntaken as absent: b\n"
    assert "incomplete, needs x" in result.stdout


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "jsonl"])
def test_each_table_format_in_and_out(run, suffix):
    read, write = {
        "csv": (pl.read_csv, pl.DataFrame.write_csv),
        "tsv": (
            lambda p: pl.read_csv(p, separator="\t"),
            lambda t, p: t.write_csv(p, separator="\t"),
        ),
        "parquet": (pl.read_parquet, pl.DataFrame.write_parquet),
        "jsonl": (pl.read_ndjson, pl.DataFrame.write_ndjson),
    }[suffix]
    write(pl.read_csv(CARS), f"in.{suffix}")
    result = run("eval", SPEEDING, f"in.{suffix}", "-o", f"out.{suffix}", "--keep", "id")
    assert read(f"out.{suffix}").select("id", "action").rows() == list(enumerate(ACTIONS, 1))
    assert (result.stdout, result.stderr) == ("", "action: 1 incomplete row of 7\n")


def test_a_pipe_gets_csv_with_enough_digits(run, tmp_path):
    (tmp_path / "x.rules").write_text("if a then R")
    printed = run("eval", "x.rules", "-", "--scores", stdin="a\n1.234e-13\n").stdout
    assert pl.read_csv(io.StringIO(printed))["decision=R"].to_list() == [
        pytest.approx(1.234e-13, abs=0, rel=1e-6)
    ]


def test_summary(run):
    summary = json.loads(run("eval", SPEEDING, CARS, "--summary", "--json").stdout)
    assert summary["outputs"]["action"]["values"] == {"pass": 2, "warn": 1, "fine": 3}
    assert [rule["rows"] for rule in summary["rules"]] == [3, 3, 1, 2, 2]
    results = pl.read_csv(io.StringIO(run("eval", SPEEDING, CARS).stdout))
    assert summary["payoff"] == pytest.approx(results["payoff"].mean())
    assert "3   42.9%  fine" in run("eval", SPEEDING, CARS, "--summary").stdout


@pytest.mark.parametrize("name", ["five", "speeding", "diagnosis", "guard"])
def test_each_example_decides_its_table(run, name):
    printed = run("eval", EXAMPLES / f"{name}.rules", EXAMPLES / f"{name}.csv").stdout
    assert {"certain", "uncertain"} <= set(pl.read_csv(io.StringIO(printed)).to_series(2))


@pytest.mark.parametrize(
    ("files", "arguments", "fragment"),
    [
        ({"x.rules": "if a then"}, ["compile", "x.rules"], "x.rules:1:10"),
        ({"x.rules": "if a then a"}, ["compile", "x.rules"], "cycle"),
        ({"x.rules": ""}, ["compile", "x.rules"], "no rules"),
        ({}, ["compile", "x.rules"], "cannot read x.rules"),
        ({"x.rnet": "PK\x03\x04"}, ["compile", "x.rnet"], "damaged"),
        ({}, ["compile", FIVE, "-t", "fuzzy", "--floor", "0.2"], "no option `floor`"),
        ({}, ["compile", FIVE, "-o", "-"], "standard output"),
        ({}, ["eval", FIVE, "-e", "B4"], "unknown input `B4`"),
        ({}, ["eval", FIVE, "-e", "B=B4"], "B has the values"),
        ({}, ["eval", FIVE, "-e", "B1=1.5"], "`1.5` is not a confidence"),
        ({}, ["eval", SPEEDING, "-e", "speed"], "needs a value"),
        ({"x.csv": "A,B\nA1,B1\n"}, ["eval", FIVE, "x.csv"], "no column for `C`"),
        ({"x.csv": "A,B,C\nA1,B1,C1\nA1,B9,C1\n"}, ["eval", FIVE, "x.csv"], "column `B`: `B9`"),
    ],
)
def test_bad_input_gets_a_clear_error(run, tmp_path, files, arguments, fragment):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert fragment in run(*arguments, code=2).stderr
