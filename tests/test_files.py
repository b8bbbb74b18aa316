"""A table or a rule file as people save it gives a clean one's result, or names the cause."""

import csv
import datetime
import gzip
import io
import json
import random
import unicodedata

import polars as pl
import pytest
import xlsxwriter

import rulenet
from rulenet.tables import delimited, table
from rulenet.tables.reading import open_table

RULES = """
input car: sedan, "coupé", none, NA, "007"
input wet
input speed: number
output action: pass, warn, fine, odd
if car in {none, NA, "007"} then odd
else if speed > 100.25 & wet then fine
else if speed > 100.25 then warn
otherwise pass
"""
CLEAN = """\
id,car,wet,speed
1,sedan,yes,100.5
2,coupé,no,100.5
3,sedan,0.75,120
4,sedan,no,100.125
5,none,no,1
6,NA,no,1
7,007,no,1
8,sedan,,130
"""
ACTIONS = ["fine", "warn", "fine", "pass", "odd", "odd", "odd", ""]
HEADER, *LINES = CLEAN.splitlines()
CELLS = [line.split(",") for line in CLEAN.splitlines()]


@pytest.fixture
def evaluate(run, tmp_path):
    """The rows of the result, or the message if `code` is 2."""

    def invoke(content, *options, name="t.csv", rules=RULES, code=0):
        (tmp_path / "r.rules").write_text(rules, "utf-8")
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        result = run("eval", "r.rules", name, *options, code=code)
        return result.stderr if code else list(csv.DictReader(io.StringIO(result.stdout)))

    return invoke


def column(rows, name="action"):
    return [row[name] for row in rows]


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(
        content, {"default_date_format": "yyyy-mm-dd", "strings_to_formulas": False}
    ) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return content.getvalue()


SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr crlf": CLEAN.replace("\n", "\r\r\n"),
    "no last newline": CLEAN.rstrip(),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": 'Speed, by car\n"Camera 5\n,,,\n\n' + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n2", "\n\n,,,\n  \n , ,,\n2") + "\n\n",
    "upper case": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": "\n".join(", ".join(f'"{c}"' for c in row) for row in CELLS),
    "no-break spaces": CLEAN.replace("sedan", "\xa0sedan\u200b"),
    "quoted": "\n".join(",".join(f'"{c}"' for c in row) for row in CELLS),
    "true and false": CLEAN.replace("yes", "TRUE").replace("no,", "False,"),
    "1 and 0": CLEAN.replace("yes", "1").replace("no,", "0,"),
    "percentages": CLEAN.replace("0.75", "75 %").replace("yes", "100%"),
    "separators end rows": "\n".join([HEADER, *(f"{line}," for line in LINES)]),
    "unnamed columns": CLEAN.replace("\n", ",,\n"),
    "last cells left out": CLEAN.replace("speed", "speed,note,note"),
    "inch marks": "\n".join([f"{HEADER},tyre", *(f'{line},17" rim' for line in LINES)]),
    "semicolon in a header": CLEAN.replace("speed", "speed,note; misc"),
    "comma in a header": CLEAN.replace(",", ";").replace("speed", "speed;name, first"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_table_reads_as_a_clean_one(evaluate, way):
    rows = evaluate(SAVED[way], "--keep", "id")
    assert column(rows) == ACTIONS
    assert [next(iter(row.values())).strip() for row in rows] == list("12345678")
    assert rows[2]["action.score"] == "0.9375"


def test_standard_input_and_gzip(evaluate, run):
    assert column(evaluate(gzip.compress(CLEAN.encode()), name="t [1].CSV.gz")) == ACTIONS
    piped = run("eval", "r.rules", "-", stdin=SAVED["utf-16"]).stdout
    assert column(csv.DictReader(io.StringIO(piped))) == ACTIONS


def test_a_clean_table_takes_the_fast_path(evaluate, monkeypatch):
    monkeypatch.delattr(delimited.DelimitedTable, "_records")
    for way in ("clean", "bom", "crlf", "title", "blank rows", "decimal commas", "quoted"):
        assert column(evaluate(SAVED[way])) == ACTIONS


def test_a_code_page_is_never_guessed(evaluate, run):
    message = evaluate(CLEAN.encode("cp1252"), code=2)
    assert "t.csv, line 3: not UTF-8" in message and "--encoding" in message
    with open_table("t.csv", encoding="cp1252") as opened:
        assert opened.collect()["car"][1] == "coupé"
    with (
        pytest.raises(rulenet.RulenetError, match="unknown encoding"),
        open_table("t.csv", None, "hex"),
    ):
        pass


LONG = HEADER + "\n" + "1,sedan,no,5\n" * 3000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv is empty"),
        (b"\xd0\xcf\x11\xe0\0\0", "not a text file"),
        ("Title\nid,car,wet,sped\n1,sedan,no,5", "is `sped` meant to be `speed`?"),
        ("car,wet,speed,speed\nsedan,no,1,2", "several columns named `speed`"),
        ("car,wet,speed,Speed\nsedan,no,1,2", "`speed`, `Speed` all give"),
        (LONG + "2,sedan,no,100,5\n", "line 3002: 5 cells, but the header has 4"),
        ("speed,car,wet,note\n1,sedan,no,\n100,5,sedan,no,\n", "line 3: 5 cells"),
        (LONG + '"2,sedan,no,5\n3,sedan,no,5\n', "line 3002: a quoted cell does not end"),
        (LONG.encode() + b"\xe9,sedan,no,5\n", "line 3002: not UTF-8"),
        (
            f'Title\n\n{HEADER}\n"a\nb",sedan,no,5\n\n2,van,no,5',
            "row 2 (line 7 of t.csv), column `car`",
        ),
        (f'{HEADER}\n1,sedan,no,"1,500"', "`1,500` is ambiguous\nhelp: write 1.500 or 1500"),
        ("car;wet;speed\nsedan;no;1.500", "`1.500` is ambiguous"),
        ("car\twet\tspeed\nsedan\tno\t1,5\nsedan\tno\t1.500", "row 2 (line 3 of t.csv)"),
        ("car;wet;speed\nsedan;0.5;1,500", "`1,500` is ambiguous"),
        (f"{HEADER}\n1,sedan,75,5", "`75` is not a confidence"),
        (f"{HEADER}\n1,\x1b[2J,no,5", "`\ufffd[2J` is not a value"),
    ],
    ids=lambda part: str(part)[-24:],
)
def test_a_refusal_names_the_cause(evaluate, content, message):
    assert message in evaluate(content, code=2)


@pytest.mark.parametrize(
    ("spelling", "number"),
    [
        ("1,5", 1.5),
        ("0,500", 0.5),
        ("1234,567", 1234.567),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1,234,567", 1234567),
        ("1\u202f234,5", 1234.5),
        ("1'234", 1234),
        ("−2,5e3", -2500),
        ("1.500", 1.5),
    ],
)
def test_a_number_with_one_meaning_is_read(spelling, number):
    model = rulenet.compile(f"if x in [{number}, {number}] then hit")
    assert model.decide({"x": spelling})["decision"] == "hit"


def test_a_numeric_value_of_an_open_group_is_not_taken_for_another():
    model = rulenet.compile("input x: 2.5, 1500, ...\nif x in {2.5, 1500} then hit")
    assert model.decide({"x": "2,5"})["decision"] == "hit"
    with pytest.raises(rulenet.RulenetError, match="ambiguous"):
        model.decide({"x": "1,500"})


def test_kept_columns_come_out_as_they_went_in(evaluate):
    ids = ["007", "1.50", "NA", " a ", "=A1", "+49 30", "1e3", 'x"y', "a\nb"]
    quoted = (id.replace('"', '""') for id in ids)
    content = "id;car;wet;speed\n" + "".join(f'"{id}";sedan;no;100,500\n' for id in quoted)
    rows = evaluate(content, "--keep", "id", "--keep", "speed")
    assert column(rows, "id") == ids
    assert {(row["speed"], row["action"]) for row in rows} == {("100,500", "warn")}


@pytest.mark.parametrize(
    ("content", "rules", "statuses"),
    [
        ("a\n1\n\n0\n", "if a then r", ["certain", "incomplete", "none"]),
        ("a,b\n1,1\n,\n0,0\n", "if a & b then r", ["certain", "incomplete", "none"]),
        ("a,b\n1,1\n\n0,0\n\n", "if a & b then r", ["certain", "none"]),
        ("a,b\r\n1,1\r\n\r\n,\r\n0,0\r\n", "if a & b then r", ["certain", "incomplete", "none"]),
        ("id,a\n1,1\n,\n2,\n", "if a then r", ["certain", "incomplete"]),
        ("a,b\n", "if a & b then r", []),
    ],
)
def test_a_gap_is_told_from_a_case_of_blanks(evaluate, content, rules, statuses):
    assert column(evaluate(content, rules=rules), "decision.status") == statuses


@pytest.mark.parametrize("header", ["a", "a,b", "a,b,note"])
def test_polars_and_the_csv_module_read_the_same_rows(tmp_path, monkeypatch, header):
    monkeypatch.setattr(table, "_ROWS_PER_READ", 3)
    monkeypatch.setattr(delimited, "_ROWS_SAMPLED", 0)
    schema = rulenet.compile("if a & b then r").compiled.schema
    cells = ["", "", "", "1", "1", "é", " ", '""', '"x,y"', '"x\n\ny"', '"a""b"', '5"', '"']

    def rows(text, encoding):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        try:
            with open_table(str(tmp_path / "t.csv"), schema) as opened:
                return [[cell or "" for cell in row] for row in opened.collect().rows()]
        except rulenet.RulenetError as error:
            return str(error)

    for seed in range(60):
        r, width = random.Random(seed), header.count(",") + 1
        widths = r.choices([width, 1, width + 1], [20, 4, 1], k=r.randint(0, 8))
        lines = [",".join(r.choices(cells[: r.choice([7, 11, 13])], k=k)) for k in widths]
        text = r.choice(["\n", "\r\n"]).join([header, *lines, ""])
        assert rows(text, "utf-8") == rows(text, "utf-16"), repr(text)


def test_a_workbook(evaluate):
    typed = [
        [1, "sedan", True, 100.25000000001],
        [2, "coupé", False, "100,5"],
        [3, "sedan", 0.75, 120],
    ]
    rows = [["Report"], [], CELLS[0], *typed, [], *CELLS[4:]]
    result = evaluate(workbook(Notes=[["car"]], Data=rows), "--keep", "id", name="t.xlsx")
    assert column(result) == ACTIONS
    assert column(result, "id") == list("12345678")
    message = evaluate(workbook(Data=[*rows, [9, "van"]]), name="t.xlsx", code=2)
    assert "row 9 (row 13 of the sheet `Data` in t.xlsx)" in message


def test_a_workbook_of_one_column_keeps_its_blanks(evaluate):
    rows = evaluate(workbook(Data=[["a"], [1], [], [0]]), name="t.xlsx", rules="if a then r")
    assert column(rows, "decision.status") == ["certain", "incomplete", "none"]


def test_a_workbooks_kept_cells_keep_their_sense(evaluate):
    ids = [datetime.date(2020, 1, 2), "007", -5, "=1+1"]
    content = workbook(Data=[CELLS[0], *([id, "sedan", 0, 5] for id in ids)])
    rows = evaluate(content, "--keep", "id", name="t.xlsx")
    assert column(rows, "id") == ["2020-01-02", "007", "-5", "'=1+1"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_lines_of_mixed_types(evaluate, run, encoding):
    wets = [True, 0.75, "no", float("nan"), None]
    cases = [{"id": i, "car": "sedan", "wet": wet, "speed": 120} for i, wet in enumerate(wets)]
    cases[0]["extra"], cases[1]["extra"], cases[2]["speed"] = {"a": 1}, [1], "120"
    content = "\n\n".join(map(json.dumps, cases)).encode(encoding)
    assert column(evaluate(content, name="t[1].jsonl")) == ["fine", "fine", "warn", "", ""]
    lines = run("eval", "r.rules", "t[1].jsonl", "--keep", "id", "--json").stdout.splitlines()
    assert [json.loads(line)["id"] for line in lines] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", '{"wet": 1}\n{"wet": ', "line 2: not a JSON object"),
        ("t.json", '[{"wet": 1}]', "line 1: not a JSON object"),
        ("t.jsonl", "", "is empty"),
        ("t.xlsx", CLEAN, "not an xlsx workbook"),
        ("t.xlsx", workbook(Empty=[]), "is empty"),
        ("t.parquet", CLEAN, "cannot read t.parquet"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-20], "cannot read t.csv.gz"),
    ],
    ids=lambda part: part[:8] if isinstance(part, str) else "",
)
def test_a_damaged_table_is_refused(evaluate, name, content, message):
    assert message in evaluate(content, name=name, code=2)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "jsonl"])
def test_results_read_back_from_each_format(evaluate, monkeypatch, suffix):
    monkeypatch.setattr(table, "_ROWS_PER_READ", 3)
    evaluate(CLEAN, "-o", f"out.{suffix}")
    with open_table(f"out.{suffix}") as opened:
        assert (
            opened.collect().select(pl.col("action").fill_null("")).to_series().to_list() == ACTIONS
        )


@pytest.mark.parametrize(
    "content",
    [
        RULES.encode("utf-8-sig"),
        RULES.encode("utf-16"),
        RULES.replace("\n", "\r\n").encode(),
        unicodedata.normalize("NFD", RULES).encode(),
    ],
    ids=["bom", "utf-16", "crlf", "decomposed"],
)
def test_a_saved_rule_file_compiles_alike(tmp_path, content):
    (tmp_path / "r.rules").write_bytes(content)
    assert rulenet.load(tmp_path / "r.rules").compiled.text == RULES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RULES.encode("cp1252"), "line 2: not UTF-8"),
        ("if “a b” then r".encode(), "typographic quote"),
    ],
    ids=["code page", "quotes"],
)
def test_a_rule_file_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "r.rules").write_bytes(content)
    with pytest.raises(rulenet.RulenetError, match=message):
        rulenet.load(tmp_path / "r.rules")


@pytest.mark.parametrize("name", ["^a.*$", "*"])
@pytest.mark.parametrize("way", ["utf-8", "utf-16", "xlsx", "jsonl"])
def test_a_header_is_never_taken_for_a_pattern(evaluate, name, way):
    content = {
        "xlsx": workbook(Data=[[name, "ab"], ["7,5", "x"], [], [1, "y"]]),
        "jsonl": f'{{"{name}": "7,5", "ab": "x"}}\n{{"{name}": "1", "ab": "y"}}',
    }.get(way) or f"{name};ab\n7,5;x\n;\n1;y\n".encode(way)
    rules = f'if "{name}" > 5 then "=r"'
    rows = evaluate(content, "--keep", name, name=f"t.{way}", rules=rules)
    assert [(row[name], row["decision"]) for row in rows] == [("7,5", "'=r"), ("1", "")]


def test_a_value_marked_as_text_reads_back(evaluate):
    rows = evaluate('id,test\n1,\'+ve\n2, "+ve"\n3,-ve', rules='if test = "+ve" then r')
    assert column(rows, "decision") == ["r", "r", ""]
