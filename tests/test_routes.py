"""Every way through a table or a case gives what the evaluator does."""

import random
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import rulenet
from oracle import INPUTS, RandomRules
from policies import RandomPolicy
from rulenet.engine import arithmetic, columns
from rulenet.engine.index import Index
from rulenet.engine.walker import Walker
from rulenet.evidence.arrow import chunks
from rulenet.evidence.scanner import Scan, Scanner
from rulenet.evidence.states import as_printed
from rulenet.logic.terms import Terms
from rulenet.runtime import memo, routes, shortcut, table
from rulenet.runtime.bitwise import Bitwise
from rulenet.runtime.results import Options, result_row
from rulenet.runtime.routes import Routes

OPTIONS = [{}, {"why": True}, {"scores": True, "possible": True}, {"guess": True, "why": True}]
TARGETS = ["auto", "gates", "fuzzy"]


def worked_out(model, case, **options):
    evidence = model.evaluator.read(case).evidence
    answers = model.evaluator.answers(evidence, Options(**options))
    return result_row(answers, options.get("scores", False))


def random_cases(seed):
    """Rule text, and cases of which a third have a blank."""
    r = random.Random(seed)
    if seed % 2:
        policy = RandomPolicy(seed)
        text, cases = policy.text, [policy.case() for _ in range(90)]
    else:
        rules = RandomRules(seed)
        text, cases = rules.text, r.choices(rules.situations(), k=90)
    return text, [x if i % 3 else x | {r.choice(list(x)): None} for i, x in enumerate(cases)]


SCORECARD = """
input a; input b; input c; input x: number; input y: number; input car: van, bus, cab
let ratio = x / y
output verdict: stop > go
output points: sum
output share: sum
output reasons: list
output most: max
if a & ratio > 1 then stop, reasons += steep, points += 3, share += 0.1, most += 4
if b | van then points += -3, share += 0.2, reasons += plain, most += 7
if c & !bus then points += 5, share += -0.3
if points >= 5 then stop
otherwise go
"""
AMOUNTS = """
input note: text
output fee: number; output ratio; output cost: sum; output said: text
if a then fee = x * 2, cost += y, said = note
if b then fee = 4, cost += 0.1, said = "b"
"""
CELLS = dict.fromkeys("abc", (True, False)) | {"car": ("van", "bus", "cab")}
CELLS |= {"x": (0.0, 2.0, 3.5), "y": (0.0, 1.0, 2.0, 8.0), "note": ("b", "other")}


def random_tree(seed):
    """Nested rules, which cut one number at more places than a byte can count."""
    r = random.Random(seed)

    def branch(depth):
        if depth == 4 or (depth > 1 and r.random() < 0.2):
            return "  " * depth + r.choice("pqr")
        test = r.choice([f"x < {r.randrange(140)}", r.choice("abc"), r.choice(CELLS["car"])])
        indent = "  " * depth
        return f"{indent}if {test} then\n{branch(depth + 1)}\n{indent}else\n{branch(depth + 1)}"

    lines = ["input a; input b; input c; input x: number; input car: van, bus, cab", branch(0)]
    lines += [f"if x = {i} then parity = p{i % 2}" for i in range(70 * (seed % 2))]
    cells = CELLS | {"x": range(-1, 141)}
    cases = [
        {name: r.choice(cells[name]) for name in ("a", "b", "c", "x", "car")} for _ in range(150)
    ]
    return "\n".join(lines), [x if i % 9 else x | {"x": None} for i, x in enumerate(cases)]


def workloads():
    for seed in range(16):
        yield random_cases(seed)
    for seed, text in enumerate([SCORECARD] * 4 + [SCORECARD + AMOUNTS] * 4):
        r = random.Random(seed)
        cases = [
            {name: r.choice(cells) for name, cells in CELLS.items() if name in text}
            for _ in range(150)
        ]
        yield text, [x if i % 5 else x | {r.choice(list(x)): None} for i, x in enumerate(cases)]
    yield from map(random_tree, range(6))


@pytest.mark.parametrize("route", ["states", "tree", "bits"])
def test_each_route_gives_the_evaluators_results(route, monkeypatch):
    owner, name = {
        "states": (Routes, "_by_logic"),
        "tree": (Walker, "walking"),
        "bits": (Bitwise, "results"),
    }[route]
    taken, own = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: taken.append(own(*given)) or taken[-1])
    monkeypatch.setattr(memo, "_ROWS_WORTH_MASKS", 50)
    monkeypatch.setattr(memo, "_ROWS_WORTH_SHARING", 10)
    if route != "states":
        monkeypatch.setattr(Routes, "results", Routes._by_logic)
        for name in ("FEW_ROWS", "ROWS_WORTH_BITS", "ROWS_WORTH_TREE"):
            monkeypatch.setattr(routes, name, 1)
        monkeypatch.setattr(routes, "NODES_WORTH_TREE", 0 if route == "tree" else 10**9)
    for seed, (text, cases) in enumerate(workloads()):
        model, options = rulenet.compile(text, TARGETS[seed % 3]), OPTIONS[seed // 2 % 4]
        options = OPTIONS[seed % 4] if seed >= 16 else options
        frame = pl.DataFrame(cases, infer_schema_length=None)
        with monkeypatch.context() as patch:
            patch.setattr(Routes, "results", Routes._worked_out)
            expected = model.evaluate(frame, **options)
        for rows in (slice(20), slice(None), slice(None, None, -1)):
            found = model.evaluate(frame[rows], **options)
            assert found.schema == expected.schema
            assert found.equals(expected[rows]), text
    assert sum(found is not None for found in taken) > 20


@pytest.mark.parametrize("options", [{}, {"why": True}, {"possible": True}])
def test_blanks_on_bits_give_the_evaluators_results(options, monkeypatch):
    """With any number of blanks in a row."""
    monkeypatch.setattr(routes, "ROWS_WORTH_BITS", 1)
    for seed, (text, cases) in enumerate(workloads()):
        model, r = rulenet.compile(text, TARGETS[seed % 3]), random.Random(seed)
        cases = [
            {k: None if r.random() < 0.1 else x for k, x in case.items()} for case in cases * 3
        ]
        frame = pl.DataFrame(cases, infer_schema_length=None)
        results = []
        for route in (Routes._worked_out, Routes._by_logic):
            monkeypatch.setattr(Routes, "results", route)
            results.append(model.evaluate(frame, **options))
        assert results[0].equals(results[1]), text


@pytest.mark.parametrize("by_tree", [False, True])
def test_one_pass_gives_the_evaluators_results(by_tree, monkeypatch):
    """On chunks, with blanks and odd spellings, and with situations that are not known yet."""
    passed, in_one_pass, make = [], Routes.in_one_pass, Routes.__init__

    def made(self, *given):
        make(self, *given)
        self._by_states.is_full = by_tree

    monkeypatch.setattr(Routes, "__init__", made)
    monkeypatch.setattr(
        Routes, "in_one_pass", lambda *x: passed.append(in_one_pass(*x)) or passed[-1]
    )
    for name in ("FEW_ROWS", "ROWS_WORTH_BITS", "ROWS_WORTH_TREE", "NODES_WORTH_TREE"):
        monkeypatch.setattr(routes, name, 1)
    monkeypatch.setattr(table, "_ROWS_WORTH_THREAD", 200)
    for seed, (text, cases) in enumerate(
        [*map(random_tree, range(8)), *map(random_cases, (0, 2, 4))]
    ):
        model, options = rulenet.compile(text, TARGETS[seed % 3]), OPTIONS[seed % 4]
        frame = pl.DataFrame(cases, infer_schema_length=None)
        if "car" in frame:
            frame[[0, 50, 100], "car"] = "CAB "
        expected = [worked_out(model, case, **options) for case in frame.to_dicts()]
        model.evaluate(frame[:-9], **options)
        chunked = pl.concat([frame, frame[3:], frame, frame[::-1]], rechunk=False)
        found = model.evaluate(chunked, **options, threads=2).to_dicts()
        assert found == expected + expected[3:] + expected + expected[::-1], text
    assert sum(columns is not None for columns in passed) > 10


def test_a_bad_cell_in_one_pass_is_reported_at_its_row():
    model = rulenet.compile("input car: van, bus\nif van then p otherwise q")
    frame = pl.DataFrame({"car": ["van", "bus"] * 150_000})
    frame[[170_001, 299_000], "car"] = "cab"
    with pytest.raises(rulenet.RulenetError, match=r"row 170,?002"):
        model.evaluate(frame, threads=3)
    marked = model.evaluate(frame, on_error="mark")
    assert marked["error"].is_not_null().arg_true().to_list() == [170_001, 299_000]


@pytest.mark.parametrize("by_terms", [False, True])
def test_a_case_gets_its_own_results_after_others_like_it(by_terms, monkeypatch):
    monkeypatch.setattr(shortcut, "SYNAPSES_WORTH_TERMS", 0 if by_terms else 10**9)
    monkeypatch.setattr(shortcut, "CASES_WORTH_TERMS", 1)
    found, signals = [], Terms.signals
    monkeypatch.setattr(Terms, "signals", lambda *x: found.append(signals(*x)) or found[-1])
    for seed, (text, cases) in enumerate(workloads()):
        model = rulenet.compile(text, TARGETS[seed % 3])
        options = {} if by_terms else [*OPTIONS, {"scores": True}][seed // 2 % 5]
        for case in cases[:60] + cases[:20]:
            row = model.decide(case, **options)
            assert list(row.items()) == list(worked_out(model, case, **options).items()), text
            for cell in row.values():
                if isinstance(cell, list):
                    cell.append("changed by the caller")
            row.clear()
    assert (sum(x is not None for x in found) > 500) == by_terms


ODDITIES = """
input load: light [0, 2), medium [2, 3), heavy [3, 10], huge (11, 20) smooth
input level: number ± 0.5; input count: integer [0, 9]; input day: date; input note: text
input car: van, bus, ...; input wet; input unread; input seen; input missed
output action: stop > slow > go
output due: date
output tags: list
rule first: if heavy & wet | level > 4 then stop
if medium | count >= 3 & !van | seen then slow, tags += slow
if note = "urgent" & !missed then tags += urgent, due = day + 3
if day < 2020-01-01 | car = ? then tags += old
otherwise go
"""
UNDECLARED = "if wet & !seen then stop else if missed | level > 4 then slow otherwise go"
ODD_CELLS = {
    "load": [0, 1.0, 1.5, 2, 2.5, 2.9, 3, 6.5, 9.9, 10.5, 12, "2.2", "heavy", np.float32(2.2)],
    "level": [-40, 3.9, 4, 100, "4±0", np.int8(4)],
    "count": [0, 3, 3.0, 2.5, 10, np.int64(2), np.float32(3), 2**60, True],
    "day": [date(2019, 12, 31), "2020-01-01", 5],
    "note": ["urgent", " urgent", "other", "NA", 7],
    "car": ["van", "VAN", "cab", {"van": 0.5}],
    "wet": [True, 0, 1.0, 0.3, 1 - 1e-9, 1e-60, "no", "Y", np.True_, 2],
    "unread": [True, 0.5],
    "seen": [1, 0, 0.7],
    "missed": [1, 0],
    "van": [0, 1, 0.4],
    "car=bus": [0, 1, 0.6],
    "medium": [1, 0.2],
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("text", [ODDITIES, ODDITIES.replace("± 0.5", ""), UNDECLARED])
def test_cases_of_any_spelling_are_decided_or_refused_as_the_evaluator_does(target, text):
    model, r = rulenet.compile(text, target), random.Random(0)
    keys = [name for name in ODD_CELLS if model.evaluator.cases.known({name: 0})]

    def outcome(decide, case, why):
        try:
            return decide(case, why=why)
        except rulenet.RulenetError as error:
            return str(error)

    for _ in range(500):
        names = [
            x for x in keys if r.random() < (0.06 if x in ("van", "car=bus", "medium") else 0.9)
        ]
        case = {name: r.choice(ODD_CELLS[name][: r.choice([2, 2, 20])]) for name in names}
        case |= {name: r.choice([None, float("nan")]) for name in names if r.random() < 0.04}
        why = r.random() < 0.3
        expected = outcome(partial(worked_out, model), case, why)
        assert outcome(model.decide, case, why) == expected, case


def test_a_pandas_row_is_a_case():
    model = rulenet.compile(
        "input tier: gold, tin; input n: integer\nif tier = ? | n < 0 then p otherwise q"
    )
    assert model.decide(pd.Series({"tier": "gold", "n": 3.0}))["decision"] == "q"


def test_the_score_of_a_level_is_rounded_alike_for_a_case_and_a_table():
    model = rulenet.compile(
        "output d: p at 0.9 > q at 0.2 > r\nif a then p\nif b then q\notherwise r"
    )
    cases = [{"a": a / 10, "b": b / 10} for a in range(10) for b in range(10)]
    assert list(map(model.decide, cases)) == model.evaluate(pl.DataFrame(cases)).to_dicts()


def test_names_like_patterns_are_names_in_a_long_table(run):
    model = rulenet.compile('input "^x.*$": number\noutput "^a.*$": p\nif "^x.*$" > 0 then p')
    frame = pl.DataFrame({"^x.*$": [1.0, 0.0] * 20_000, "^k.*$": np.ones(40_000, np.float32)})
    assert model.evaluate(frame).get_column("^a.*$").to_list() == ["p", None] * 20_000
    model.save("m.rnet")
    frame.write_parquet("t.parquet")
    frame.write_csv("t.csv")
    for name in ("t.parquet", "t.csv"):
        printed = run("eval", "m.rnet", name, "--keep", "^k.*$").stdout.splitlines()
        assert printed[1:] == ["1.0,p,1.0,certain", "1.0,,,none"] * 20_000


def test_a_step_keeps_its_table_when_the_scanner_takes_a_new_one():
    model = rulenet.compile("input x: van, bus\nif van then p")
    scanner = Scanner(
        model.evaluator.cases.readers[0], model.evaluator.cases.states[0], np.dtype("i1")
    )
    cells = pl.Series("x", ["VAN"] * 100)
    for [chunk] in chunks(cells.to_frame()):
        steps, earlier = scanner.steps(chunk, 0), weakref.ref(scanner._spellings)
    assert scanner.learn(cells, np.full(100, columns.MISSED))
    assert earlier() is steps[0].memory is not scanner._spellings
    assert (Scan([scanner], cells.to_frame()).states() == 0).all()


def test_a_full_memo_gives_way(monkeypatch):
    monkeypatch.setattr(memo, "MOST_SITUATIONS", 6)
    monkeypatch.setattr(routes, "ROWS_WORTH_BITS", 1)
    monkeypatch.setattr(routes, "FEW_ROWS", 1)
    for text, cases in list(workloads())[::4]:
        model, frame = rulenet.compile(text), pl.DataFrame(cases, infer_schema_length=None)
        parts = [model.evaluate(frame[rows]) for rows in (slice(3), slice(3, None), slice(3))]
        assert pl.concat(parts).to_dicts() == [worked_out(model, x) for x in cases + cases[:3]]


def test_threads_share_a_memo():
    rules = RandomRules(3, rule_count=8)
    frame = pl.DataFrame(rules.situations(), infer_schema_length=None)
    model, expected = rulenet.compile(rules.text), rulenet.compile(rules.text).evaluate(frame)
    picks = np.random.default_rng(0).integers(len(frame), size=(40, 9))
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda rows: model.evaluate(frame[rows]), picks)
    assert pl.concat(found).equals(expected[picks.ravel()])


LONG = ["a value of 13", "a value of sixteen", "a value of sixteeN", "twelve bytes", "é" * 20]
NUMBERS = [-7, -1, 0, 1, 2, 3, 100, 127]
FLOATS = [*NUMBERS, 0.7, 0.1, -0.0, 2.0000002, float("nan"), float("inf"), -float("inf")]
WHOLE = [pl.Int8, pl.Int16, pl.Int32, pl.Int64]
UNSIGNED = [pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64]
NAMES = [f"v{i}" for i in range(300)]
CUTS = "if x <= 0.7 then p\nif x > 2 then q\nif x = 0 then r"
MANY_CUTS = "\n".join(f"if x = {i / 10} then d{i % 7}" for i in range(-150, 150))
QUOTED = ", ".join(f'"{text}"' for text in LONG)
BY_TEXT = "\n".join(f'if x = "{text}" then d{i}' for i, text in enumerate(LONG))
COLUMNS = [
    (f"input x: number\n{CUTS}", FLOATS, [pl.Float32, pl.Float64]),
    (f"input x: number\n{MANY_CUTS}", FLOATS, [pl.Float32, pl.Float64]),
    (f"input x: number\n{CUTS}\nif x = ? then s", NUMBERS, WHOLE),
    (f"input x: number\n{CUTS}", [0, 1, 3, 255], UNSIGNED),
    (f"input x: integer [0, 100]\n{CUTS}", FLOATS, [pl.Float32, pl.Float64]),
    ("input x: low [0, 0.7), high [2, 3]\nif low then p", FLOATS, [pl.Float32, pl.Float64]),
    ("input x\nif x then p", [True, False], [pl.Boolean, pl.Int8, pl.Float64]),
    ("input x\nif x then p\nif x = ? then q", [0, 1, 0.5, 2, -1], [pl.Float64]),
    ("input x\nif x then p", ["yes", "no", "TRUE", " Y", "", "0.5", "eh"], [pl.String]),
    ("input x: date\nif x < 2020-01-01 then p", [date(2019, 12, 31), date(2020, 1, 1)], [pl.Date]),
    (f"input x: {QUOTED}\n{BY_TEXT}", [*LONG, "", "NA", "no such value at all"], None),
    (f"input x: {QUOTED}, ...\n{BY_TEXT}", [*LONG, "TWELVE BYTES", "other", "#REF!"], None),
    (f"input x: text\n{BY_TEXT}", [*LONG, " twelve bytes", "other", "", "#REF!"], None),
    ("input x: -1, 2, 03, 2.5, yes\nif x = 2 then p\nif x = 03 then q", FLOATS, [pl.Float64]),
    ('input x: 0, 3, "100", ...\nif x = 0 then p\nif x = "100" then q', NUMBERS, WHOLE),
    (f"input x: {', '.join(NAMES)}\nif v7 | v299 then p", [*NAMES[:40], "v299", "V7"], None),
]


@pytest.mark.parametrize(("text", "cells", "dtypes"), COLUMNS)
def test_buffers_read_as_their_cells_do(text, cells, dtypes, monkeypatch):
    """Whatever the slice, the chunks and the nulls, and with bad cells and without."""
    model, r = rulenet.compile(text), random.Random(0)

    def slowly(frame):
        with monkeypatch.context() as patch:
            patch.setattr(Scanner, "reads", lambda *_: False)
            patch.setattr(Scanner, "of_numbers", lambda *_: np.array([columns.MISSED]))
            return model.evaluate(frame, on_error="mark")

    for dtype in dtypes or [pl.String, pl.Categorical, pl.Enum(cells)]:
        every = pl.Series("x", [*cells, None], strict=False).cast(dtype).to_frame()
        good = every.filter(slowly(every)["error"].is_null())
        for pool in (every, good, good.drop_nulls()):
            frame = pool[r.choices(range(len(pool)), k=400)]
            expected = slowly(frame)
            for spans in ([(0, 400)], [(3, 0)], [(9, 1)], [(5, 131), (7, 0), (64, 64), (1, 399)]):
                chunked, wanted = (
                    pl.concat([whole.slice(*span) for span in spans], rechunk=False)
                    for whole in (frame, expected)
                )
                assert model.evaluate(chunked, on_error="mark").equals(wanted), (dtype, spans)


PIECES = [
    "a",
    "B",
    "z",
    "ß",
    "ss",
    "É",
    "é",
    " ",
    " ",
    "\t",
    "\xa0",
    "'",
    '"',
    "#",
    "-",
    ":",
    "+",
    "$",
]
PIECES += [
    "NA",
    "n/a",
    "Null",
    "Err:502",
    "ref!",
    "yes",
    "T",
    "2",
    "0",
    ".",
    "inf",
    "long words",
    "?",
]


@pytest.mark.parametrize("values", ["{}, ...", "{}, 2, no, inf, 007, ...", "text", "text verbatim"])
def test_texts_that_an_open_input_does_not_list_are_read_as_their_cells_are(values):
    r, listed = (
        random.Random(0),
        ["a", "aB", "ss", "a z", "long words a z", "long wordslong words", "-a", "é"],
    )
    rules = "".join(f'if x = "{text}" then d{i}\n' for i, text in enumerate(listed))
    declared = values.format(", ".join(f'"{text}"' for text in listed))
    model = rulenet.compile(f"input x: {declared}\n{rules}if x = ? then blank\notherwise other")
    cells = ["".join(r.choices(PIECES, k=r.randint(1, 4))) for _ in range(3000)]
    for text in listed * 30:
        place = r.randint(0, len(text))
        cells.append(
            r.choice([str.upper, str])(text[:place] + r.choice([" ", "", "\u200b"]) + text[place:])
        )
    reader, states = model.evaluator.cases.readers[0], model.evaluator.cases.states[0]
    [found] = Scan(
        [Scanner(reader, states, np.dtype(np.int8))], pl.DataFrame({"x": cells})
    ).states()
    for cell, state in zip(cells, found.tolist(), strict=True):
        assert state == columns.MISSED or [state] == states.reading(
            np.array([reader.value(cell)])
        ), cell
    assert (found == states.input.others).sum() > 300


def test_a_sliced_arrow_table_reads_as_its_rows():
    rules = RandomRules(1, rule_count=8)
    cases = [
        {name: rules.random.choice([*INPUTS[name][1], None]) for name in rules.inputs}
        for _ in range(200)
    ]
    model, sliced = rulenet.compile(rules.text), pa.Table.from_pylist(cases).slice(13, 170)
    assert model.evaluate(sliced).to_pylist() == [worked_out(model, x) for x in cases[13:183]]


@pytest.mark.parametrize("bits", [4, 17, 18, 64])
def test_an_index_finds_its_keys_and_no_others(bits):
    keys = np.random.default_rng(0).permutation(
        np.unique(np.random.PCG64(0).random_raw(5000) >> np.uint64(64 - bits))
    )
    for count in (0, 1, min(200, len(keys) - 1), len(keys) // 2):
        expected = np.minimum(np.arange(len(keys)), count)
        for given in (keys, keys.astype(np.min_scalar_type(keys.max()))):
            assert (Index(keys[:count]).positions(given) == expected).all()


def test_enums_have_the_same_cells_but_for_a_conflict():
    model = rulenet.compile("output d: p, q\nif a then p\nif b then q")
    frame = pl.DataFrame(
        {"a": [True, False, True, False, None], "b": [False, True, True, False, True]}
    )
    found = model.evaluate(frame, enums=True)
    assert found["d"].dtype == pl.Enum(["p", "q"])
    assert found["d"].to_list() == ["p", "q", None, None, None]
    assert found["d.status"].dtype == pl.Enum
    assert found["d.status"].to_list() == model.evaluate(frame)["d.status"].to_list()


def test_numpy_numbers_decide_as_they_print():
    model = rulenet.compile("input x: number\nif x >= 0.7 then p otherwise q")
    cells = np.float32(0.7), np.float64(0.699999988), np.int8(1), np.float32("nan")
    assert [model.decide({"x": x})["decision"] for x in cells] == ["p", "q", "p", None]


def test_generated_arithmetic_gives_numpys_results(monkeypatch):
    lets = """x + y - n; x * 0.1 + y / n; -x; abs(x - y); min(x, y, 2); max(x, n) * n; round(x)
        round(x * y, 2); round(x, n); floor(x / 0.1); x + 0.2 >= y; x = y | n < 2 & !a
        atleast(2, a, x > y, n = 1); years(d, e); days(d, e) + 1; year(d) * month(e) + weekday(d)
        d + n; max(d, e); length(text(x)) + v0; v18 / 3""".replace("\n", ";").split(";")
    text = "input x: number; input y: number; input n: integer\n"
    text += "input a; input d: date; input e: date\n"
    text += "".join(f"let v{i} = {x}\noutput v{i}\n" for i, x in enumerate(lets))
    text += "output s: sum\nif a then s += x, s += 0.1\nif n > 0 then s += y"
    r, rows = np.random.default_rng(0), 5003
    odd = [0, -0.0, 0.1, 0.3, 1e3, 999.9999999999999, 1e-300, 1e300, np.inf, np.nan, 5e-324]
    scaled = (r.normal(size=400) * 1000).round() * 10.0 ** r.integers(-15, 13, 400)
    x, y = r.choice([*odd * 9, *np.arange(-99, 99) / 10, *scaled], (2, rows))
    d, e = (pl.Series(days).cast(pl.Date) for days in r.integers(-719_162, 2_932_896, (2, rows)))
    frame = pl.DataFrame({"x": x, "y": y, "n": r.integers(-3, 4, rows), "a": x > y, "d": d, "e": e})
    frame = frame.select(pl.when(pl.lit(r.random(rows) > 0.05)).then(column) for column in frame)
    expected = rulenet.compile(text).evaluate(frame)
    monkeypatch.setattr(arithmetic, "ROWS_WORTH_CODE", 0)
    assert_frame_equal(rulenet.compile(text).evaluate(frame), expected, check_exact=True)
    monkeypatch.setattr(Routes, "results", Routes._worked_out)
    assert_frame_equal(rulenet.compile(text).evaluate(frame), expected, check_exact=True)


def test_every_day_has_its_place_in_the_calendar():
    model = rulenet.compile("input d: date\nlet y = year(d) * 100 + month(d)\noutput y")
    days = pl.date_range(date.min, date.max, eager=True).alias("d")
    assert (model.evaluate(days.to_frame())["y"] == days.dt.year() * 100 + days.dt.month()).all()


def test_many_narrow_floats_print_as_few_do():
    numbers = np.random.default_rng(0).integers(2**31, size=5000).astype(np.uint32).view(np.float32)
    numbers = np.append(numbers, np.float32([0.7, -0.0, np.inf, *2.0 ** np.arange(-149, 128)]))
    few = [as_printed(part) for part in np.array_split(numbers, 9)]
    np.testing.assert_array_equal(as_printed(numbers), np.concatenate(few))


def test_a_null_in_a_sum_and_verbatim_text_are_alike_on_every_route():
    flags = "".join(f"input f{i}\n" for i in range(30))
    points = "".join(f"if f{i} then s += {'?' if i == 0 else 1}\n" for i in range(30))
    tests = 'if t = "NA" then r = na else if t = ? then r = blank else r = other'
    model = rulenet.compile(
        f"{flags}input t: text verbatim\noutput s: sum\noutput r: na, blank, other\n{points}{tests}"
    )
    random, rows = np.random.default_rng(0), 300_000
    frame = pl.DataFrame({f"f{i}": random.random(rows) < 0.5 for i in range(30)})
    texts = {"NA": "na", " NA": "other", "": "other", "null": "other", None: "blank"}
    frame = frame.with_columns(t=pl.Series(list(texts)).gather(np.arange(rows) % 5))
    result = model.evaluate(frame)
    assert result["s"].is_null().equals(frame["f0"])
    assert result["r"].to_list() == list(texts.values()) * (rows // 5)
    assert [model.decide(case) for case in frame[:20].to_dicts()] == result[:20].to_dicts()
