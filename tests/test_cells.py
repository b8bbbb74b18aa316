"""One cell gives one answer, through every interface and in every type and format."""

import csv
import datetime
import io
import json
import random
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rulenet
from rulenet import RulenetError

OPEN_DAY = 'if x = "2024-12-25" then hit otherwise miss'
RATE = "if x >= 0.7 then hit otherwise miss"
FLAG = "input x\nif x then hit otherwise miss"
BAD = "bad input"


def outcome(call):
    try:
        return call()
    except RulenetError:
        return BAD


def through_files(run, frame):
    """The first row's decision from each format that the frame can be written in."""
    writers = {"parquet": frame.write_parquet, "jsonl": frame.write_ndjson, "csv": frame.write_csv}
    for suffix, write in writers.items():
        write(f"t.{suffix}")
        result = run("eval", "r.rules", f"t.{suffix}", code=None)
        rows = csv.DictReader(io.StringIO(result.stdout))
        yield suffix, BAD if result.exit_code else next(rows)["decision"] or None


CELLS = [
    (RATE, np.float32(0.7), "hit"),
    (RATE, np.nextafter(np.float32(0.7), 0), "miss"),
    ("if x > 0.1 then hit otherwise miss", np.float32(0.1), "miss"),
    ("if x = 0.1 then hit otherwise miss", np.float32(0.1), "hit"),
    ("input x: a [0, 0.1], b (0.1, 0.3]\nif b then hit", np.float32(0.3), "hit"),
    (RATE, Decimal("0.7"), "hit"),
    (RATE, "70%", "hit"),
    (RATE, "69.9 %", "miss"),
    ("if x >= 12 then hit otherwise miss", "12%", BAD),
    ("if x >= 12% then hit otherwise miss", 0.12, "hit"),
    (RATE, True, "hit"),
    (RATE, False, "miss"),
    (RATE, "\\N", None),
    (RATE, "#N/A", None),
    (RATE, "#DIV/0!", BAD),
    ("if x >= 1500 then hit otherwise miss", "$1500.00", "hit"),
    ("if x < 0 then hit otherwise miss", "(500.00)", "hit"),
    (FLAG, "t", "hit"),
    (FLAG, "f", "miss"),
    (FLAG, "#REF!", BAD),
    ("input x: yes, no\nif yes then hit", "t", "hit"),
    ("input x: t, f, n\nif x = f then hit otherwise miss", "n", "miss"),
    (OPEN_DAY, datetime.date(2024, 12, 25), "hit"),
    (OPEN_DAY, datetime.datetime(2024, 12, 25), "hit"),
    (OPEN_DAY, datetime.datetime(2024, 12, 25, tzinfo=datetime.UTC), "hit"),
    (OPEN_DAY, pd.Timestamp("2024-12-25"), "hit"),
    (OPEN_DAY, pd.Timestamp("2024-12-26"), "miss"),
    (OPEN_DAY, datetime.datetime(2024, 12, 25, 14, 30), BAD),
    ("if x = ? then hit otherwise miss", "#DIV/0!", BAD),
    ("if x = red then hit otherwise miss", "#VALUE!", BAD),
    ('if x = "1.1" then hit otherwise miss', "1.10", "miss"),
    ('if x = "1.1" then hit otherwise miss', 1.1, "hit"),
    ('if x = "1.1" then hit else if x = "1.10" then miss', "1.10", "miss"),
    ("if x = 1.1 then hit otherwise miss", "1.10", "hit"),
    ('if x = "MW" then hit otherwise miss', "mW", "miss"),
    ('if x = "MB" then hit otherwise miss', "Mb", "miss"),
    ('if x = "New York" then hit otherwise miss', "NEW YORK", "hit"),
    ('input x: "MW", "kW"\nif x = "kW" then hit otherwise miss', "kw", "hit"),
    ('if x = "yes" then hit otherwise miss', 1, "miss"),
    ('if x = ? then hit else if x = "DE" then hit otherwise miss', "NA", "miss"),
    ("if x = DE then hit otherwise miss", "NA", None),
    ("input x: number\nif x = 9007199254740992 then hit otherwise miss", 2**53 + 1, BAD),
    ("input x: number\nif x = 9007199254740992 then hit otherwise miss", 2**53, "hit"),
    ("if x > 5 then hit otherwise miss", 2**53 + 1, "hit"),
    ("if x < 92 then hit otherwise miss", "91 ± 2", "hit"),
]


@pytest.mark.parametrize(("rules", "cell", "expected"), CELLS, ids=[repr(c[1]) for c in CELLS])
def test_a_cell_has_one_right_answer(rules, cell, expected, run, tmp_path):
    (tmp_path / "r.rules").write_text(rules, "utf-8")
    model, pandas = rulenet.compile(rules), pd.DataFrame({"x": [cell], "id": [1]})
    frame = pl.from_pandas(pandas)
    answers = {
        "decide": outcome(lambda: model.decide({"x": cell})["decision"]),
        "polars": outcome(lambda: model.evaluate(frame)["decision"][0]),
        "arrow": outcome(lambda: model.evaluate(frame.to_arrow())["decision"][0].as_py()),
        "pandas": outcome(lambda: pl.from_pandas(model.evaluate(pandas))["decision"][0]),
        "objects": outcome(
            lambda: pl.from_pandas(model.evaluate(pd.DataFrame({"x": [cell]}, dtype=object)))[0, 0]
        ),
        **dict(through_files(run, frame)),
    }
    assert answers == dict.fromkeys(answers, expected)


NUMERIC_TYPES = [pl.Float32, pl.Float64, pl.Decimal(12, 3), pl.String, pl.Categorical]


@pytest.mark.parametrize("seed", range(8))
def test_numbers_at_and_beside_cuts_answer_alike_in_every_type(seed):
    r = random.Random(seed)
    cuts = sorted(r.sample(range(-9999, 9999), 6))
    signs = r.choices(["<", "<=", "="], k=len(cuts))
    tests = (
        f"if x {s} {c / 1000} then d{i}" for i, (s, c) in enumerate(zip(signs, cuts, strict=True))
    )
    model = rulenet.compile("input x: number\n" + " else ".join(tests) + " otherwise rest")
    texts = pl.Series("x", [str((cut + step) / 1000) for cut in cuts for step in (-1, 0, 1)])
    expected = [model.decide({"x": float(text)})["decision"] for text in texts]
    assert len(set(expected)) == 7
    for dtype in NUMERIC_TYPES:
        column = texts.cast(dtype)
        assert model.evaluate(column.to_frame())["decision"].to_list() == expected, dtype
        cells = column.to_numpy() if dtype == pl.Float32 else column
        assert [model.decide({"x": cell})["decision"] for cell in cells] == expected, dtype


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64, pl.Decimal(4, 2), pl.String])
def test_confidences_score_alike_through_every_interface(dtype):
    model = rulenet.compile("input k: u, v\ninput a\nif u & !a | v & a then r")
    x = np.random.default_rng(0).integers(1, 100, (20, 3)) / 100
    frame = pl.DataFrame(x.astype(str), list(model.receptors), orient="row").cast(dtype)
    decided = [model.decide(row, scores=True)["decision=r"] for row in frame.to_dicts()]
    assert model.evaluate(frame, scores=True)["decision=r"].to_list() == pytest.approx(decided)
    assert model.scores(x)[:, 0] == pytest.approx(decided)


@pytest.mark.parametrize("make", [pa.table, pl.DataFrame, pl.LazyFrame, pd.DataFrame])
def test_scores_reads_every_table_by_name(make):
    model = rulenet.compile("if a & !b then x otherwise y")
    assert model.scores(make({"b": [0.0], "note": [0.5], "a": [1.0]})).tolist() == [[1, 0]]
    with pytest.raises(RulenetError, match="no column for `a`"):
        model.scores(make({"b": [0.0], "c": [1.0]}))


def test_kept_columns_keep_their_types():
    frame = pd.DataFrame(
        {
            "id": pd.array([9007199254740993, None], "Int64"),
            "uuid": [uuid.uuid4(), uuid.uuid4()],
            "day": [datetime.date(2024, 1, 2)] * 2,
            "size": pd.Categorical(["s", "l"], ["s", "l"], ordered=True),
            "a": [1, 0],
        },
        index=[7, 7],
    )
    model = rulenet.compile("if a then r")
    pd.testing.assert_frame_equal(model.evaluate(frame, keep=list(frame))[list(frame)], frame)
    table = pa.table({"tags": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), "a": [1]})
    assert model.evaluate(table, keep="tags")["tags"].equals(table["tags"])


def test_a_lazy_frame_of_which_no_column_is_needed():
    result = rulenet.compile("output y: a, b otherwise b").evaluate(pl.LazyFrame({"z": [1, 2]}))
    assert result.lazy().collect()["y"].to_list() == ["b", "b"]


def test_a_header_may_have_spaces_for_underscores():
    model = rulenet.compile("if fuel_smell then r")
    assert model.evaluate(pl.DataFrame({"Fuel Smell": [1]}))["decision"][0] == "r"
    assert (
        model.evaluate(pl.DataFrame({"Fuel Smell": [0], "fuel_smell": [1]}))["decision"][0] == "r"
    )


def test_the_first_bad_row_is_reported():
    model = rulenet.compile("input a\ninput x: low [0, 5)\nif a & low then r")
    frame = pl.DataFrame({"a": ["1", "1", "1", "maybe"], "x": ["1", "9", "fast", "1"]})
    with pytest.raises(RulenetError, match="row 2, column `x`: `9` is in no range"):
        model.evaluate(frame)
    with pytest.raises(RulenetError, match="row 1, receptor `x=low`"):
        model.scores([[1, 2], [2, 1]])


def test_a_value_that_is_also_a_field_is_refused_with_both_spellings():
    model, case = (
        rulenet.compile("if billing != shipping then r"),
        {"billing": "US", "shipping": "US"},
    )
    uses = (
        lambda: model.decide(case),
        lambda: model.evaluate(pl.DataFrame([case])),
        lambda: rulenet.compile("if billing != shipping & shipping = US then r"),
    )
    for use in uses:
        with pytest.raises(RulenetError, match=r'billing = "shipping".*input shipping: text'):
            use()
    quoted = rulenet.compile('if billing != "shipping" then r')
    assert quoted.evaluate(pl.DataFrame([case]))["decision"][0] == "r"


@pytest.mark.parametrize("condition", ["!fraud", "fraud = no", "!(fraud | late)", "!!!fraud"])
def test_a_blank_is_not_no(condition):
    model = rulenet.compile(
        f"input fraud; input late; if fraud = ? then ask; if {condition} then ok"
    )
    decided = [model.decide({"fraud": cell, "late": 0})["decision"] for cell in (None, 0, 1)]
    assert decided == ["ask", "ok", None]


def test_an_else_still_takes_a_blank():
    model = rulenet.compile("if vip then gold else if vip = ? then ask else plain")
    assert model.decide({"vip": None})["decision"] == "ask"


def test_a_number_that_a_float_cannot_hold_is_refused_in_rules():
    with pytest.raises(RulenetError, match="too long to compare"):
        rulenet.compile("input id: number\nif id = 9007199254740993 then r")


@pytest.mark.parametrize("target", ["auto", "gates", "fuzzy"])
def test_a_blank_among_confidences_is_unknown(target, run, tmp_path):
    rules = "input risk: high, medium, low\nif high then block otherwise allow"
    model = rulenet.compile(rules, target)
    rows = [(None, 0.05, 0.05), (None, 0.5, 0.5), (None, 0.1, 0.8), (0.9, None, None)]
    frame = pl.DataFrame(rows, dict.fromkeys(model.receptors, pl.Float64), orient="row")
    expected = [None, "allow", "allow", "block"]
    assert model.evaluate(frame)["decision"].to_list() == expected
    assert [model.decide(row)["decision"] for row in frame.to_dicts()] == expected
    (tmp_path / "r.rules").write_text(rules)
    printed = run("eval", "r.rules", "-t", target, "-e", "high=?", "-e", "low=0.05", "--json")
    assert json.loads(printed.stdout)["decision.status"] == "incomplete"
