"""A table or a rule file as people save it gives a clean one's result, or names the cause."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import random
import subprocess
import sys
import tarfile
import unicodedata
import zipfile
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

import rulenet
from rulenet.files import ReadOptions
from rulenet.tables import delimited, json_rows, table
from rulenet.tables.reading import open_table
from rulenet.words import plain_numbers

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


def parquet(cases):
    pl.DataFrame(cases).write_parquet(content := io.BytesIO())
    return content.getvalue()


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


CASE = '{"car": "sedan", "wet": 1, "speed": 5}'
CASES = [dict(zip(CELLS[0], row, strict=True)) for row in CELLS[1:]]
JSON_LINES = "\n".join(map(json.dumps, CASES)).encode()
PACKAGED = {
    "t [1].CSV.gz": gzip.compress(CLEAN.encode()),
    "t.csv.bz2": bz2.compress(CLEAN.encode()),
    "t.jsonl.xz": lzma.compress(JSON_LINES),
    "t.zip": zipped({"d/": "", "d/t.jsonl": JSON_LINES, "__MACOSX/d/._t.jsonl": "x"}),
    "t.jsonl": JSON_LINES,
    "t.json": json.dumps(CASES).encode(),
    "indented.json": json.dumps(CASES, indent=2).encode("utf-8-sig"),
    "t.parquet.gzip": parquet(CASES),  # as pandas names one
    "t.xlsx": workbook(Data=CELLS),
    "utf-16.csv": CLEAN.encode("utf-16"),
}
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
    assert rows[2]["action.score"] == "0.75"


@pytest.mark.parametrize("name", PACKAGED)
def test_each_format_by_name_and_on_standard_input(evaluate, run, monkeypatch, name):
    monkeypatch.setattr(json_rows, "BLOCK_BYTES", 7)
    assert column(evaluate(PACKAGED[name], name=name)) == ACTIONS
    piped = run("eval", "r.rules", "-", stdin=PACKAGED[name]).stdout
    assert column(csv.DictReader(io.StringIO(piped))) == ACTIONS


def test_a_clean_table_takes_the_fast_path(evaluate, monkeypatch):
    monkeypatch.delattr(delimited.DelimitedTable, "_rewritten")
    for way in ("clean", "bom", "crlf", "title", "blank rows", "decimal commas", "quoted"):
        assert column(evaluate(SAVED[way])) == ACTIONS


def test_a_code_page_is_never_guessed(evaluate, run):
    message = evaluate(CLEAN.encode("cp1252"), code=2)
    assert "t.csv, line 3: not UTF-8" in message and "--encoding" in message
    with open_table("t.csv", None, ReadOptions("cp1252")) as opened:
        assert opened.collect()["car"][1] == "coupé"
    with (
        pytest.raises(rulenet.RulenetError, match="unknown encoding"),
        open_table("t.csv", None, ReadOptions("hex")),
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
        (
            f'{HEADER}\n1,sedan,no,"1,500"',
            "`1,500` is ambiguous\nhelp: name the decimal mark, with --decimal",
        ),
        ("car;wet;speed\nsedan;no;1.500", "`1.500` is ambiguous"),
        ("car\twet\tspeed\nsedan\t0,5\t1\nsedan\tno\t1.500", "row 2 (line 3 of t.csv)"),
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
        ("$1500.00", 1500),
        ("1500,00\xa0€", 1500),
        ("-£1,234.50", -1234.5),
        ("$-5", -5),
        ("(500.00)", -500),
        ("($1,234.50)", -1234.5),
        ("12%", 0.12),
        ("-1,1 %", -0.011),
        ("0.7%", 0.007),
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


# As written, and as meant
PLAIN_NOTES = [("x", "x"), ("", ""), ("é", "é"), ('"a,b"', "a,b"), ('"a""b"', 'a"b')]
BROKEN_NOTES = [('"a\nb"', "a\nb"), ('"\r\n\n1,x,2\n"', "\r\n\n1,x,2\n"), ('"a\rb"', "a\rb")]
STRAY_NOTES = [(note, note) for note in ('a 5" disk', 'a "b" c', '5"', 'x""', "a\rb")]


@pytest.mark.parametrize("seed", range(40))
def test_every_row_comes_once_and_in_order(tmp_path, monkeypatch, seed):
    r = random.Random(seed)
    monkeypatch.setattr(table, "_ROWS_PER_READ", r.choice([1, 5, 40]))
    ending, rarely = r.choice(["\n", "\r\n"]), r.choice([0.005, 0.05, 0.5])
    text, rows, lines = f"id,note,amount{ending}", [], []
    for id in map(str, range(400)):
        kinds = [BROKEN_NOTES, STRAY_NOTES] if r.random() < rarely else [PLAIN_NOTES]
        written, meant = r.choice(r.choice(kinds))
        short = r.random() < rarely and not text.endswith("\r")
        lines.append(len(text.splitlines()) + 1)
        text += f"{id},{written}" if short else f"{id},{written},7"
        odd_endings = [ending * 2] if short else ["\r", ending * 2]
        text += r.choice(odd_endings) if r.random() < rarely else ending
        rows.append((id, meant, "" if short else "7"))
    (tmp_path / "t.csv").write_bytes(text.encode(r.choice(["utf-8", "utf-8", "utf-16"])))
    schema = rulenet.compile("if amount > 1 then r").compiled.schema
    with open_table(str(tmp_path / "t.csv"), schema) as opened:
        batches = list(opened.batches(opened.headers))
        assert len(batches) >= 10
        assert pl.concat(batches).fill_null("").rows() == rows
        row = r.randrange(len(rows))
        assert opened.place(row + 1).startswith(f"line {lines[row]} of")


@pytest.mark.parametrize("header", ["a", "a,b", "a,b,note"])
def test_rows_and_refusals_are_those_of_the_csv_module(tmp_path, monkeypatch, header):
    monkeypatch.setattr("rulenet.limits.HEADER_ROW", 1)
    cells = ["", "1", "é", " ", '""', '"x,y"', '"x\n\ny"', '"a""b"', '5"', '"', '"a"b"c"', "x^"]
    width, path = header.count(",") + 1, tmp_path / "t.csv"
    for seed in range(100):
        r = random.Random(seed)
        monkeypatch.setattr(table, "_ROWS_PER_READ", r.choice([1, 3, 100]))
        widths = r.choices([width, 1, width + 1], [20, 4, 1], k=r.randint(0, 8))
        lines = [",".join(r.choices(cells[: r.choice([5, 8, 12])], k=k)) for k in widths]
        text = r.choice(["\n", "\r\n"]).join([header, "1", *lines, ""])
        path.write_bytes(text.encode())
        try:
            _, *rows = csv.reader(io.StringIO(text, newline=""), strict=True)
            rows = [(*row, *[""] * (width - len(row))) for row in rows if "".join(row).strip(" ")]
        except csv.Error:
            rows = None
        schema = rulenet.compile("if other then r").compiled.schema
        with open_table(str(path), schema) as opened:
            if rows is None or any(len(row) > width for row in rows):
                with pytest.raises(rulenet.RulenetError, match=r"t\.csv, line"):
                    opened.collect()
            else:
                assert opened.collect().fill_null("").rows() == rows, repr(text)


def test_two_inch_marks_in_a_large_file_lose_no_row(evaluate):
    notes = {400_000: 'a 5" disk', 400_007: 'a 5" disk'}
    content = "id,note,x\n" + "".join(f"{i},{notes.get(i, 'n')},5\n" for i in range(600_000))
    evaluate(content, "--keep", "id", "-o", "out.csv", rules="if x > 1 then r")
    assert pl.read_csv("out.csv")["id"].to_list() == list(range(600_000))


def test_a_long_cell_needs_no_change_to_the_csv_module(evaluate):
    content = f'note,x\n{"n" * 200_000} 5",2\n'
    assert column(evaluate(content, rules="if x > 1 then r"), "decision") == ["r"]
    program = "import csv, rulenet.tables.reading; print(csv.field_size_limit())"
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"131072"


@pytest.mark.parametrize(
    ("name", "later"),
    [
        ("t.csv", b"3,sedan,no,5,6"),
        ("t.csv", b'3,"sedan"x,no,5'),
        ("t.csv", b'3,sedan,no,"1,500"'),
        ("t.csv", b"3,sedan,no,5\n" * 200 + b"\xe9,sedan,no,5"),
        ("t.jsonl", b"{"),
    ],
    ids=range(5),
)
def test_a_later_fault_does_not_hide_a_bad_cell(evaluate, name, later):
    first = f"{HEADER}\n1,sedan,no,5\n2,van,no,5\n"
    first = first if name == "t.csv" else f"{CASE}\n{CASE.replace('sedan', 'van')}\n"
    message = evaluate(first.encode() + later, name=name, code=2)
    assert "row 2" in message and "`van`" in message


def amounts(path, separator, cells, decimal=None):
    path.write_text(f"id{separator}x\n" + "".join(f'1{separator}"{c}"\n' for c in cells), "utf-8")
    schema = rulenet.compile("if x > 1 then r").compiled.schema
    with open_table(str(path), schema, ReadOptions(decimal=decimal)) as opened:
        meanings = map(plain_numbers, opened.collect()["x"])
        return [float(number) for (number,) in meanings]


@pytest.mark.parametrize("rows_per_read", [1, 100])
@pytest.mark.parametrize(
    ("separator", "numbers", "decimal"),
    [
        ("\t", {"1.500": 1500, "1.234,50": 1234.5}, None),
        (";", {"1,500": 1500, "1,200,000": 1200000}, None),
        (",", {"1,500": 1500, "12,000.50": 12000.5, "950.25": 950.25}, None),
        (",", {"1.500": 1500, "2,500": 2.5, "1.200.000": 1200000}, None),
        (";", {"1.500 €": 1500, "(2.000)": -2000, "12,5 %": 0.125}, None),
        (",", {"$1,500": 1500, "$1.799": 1.799, "($0.50)": -0.5}, None),
        (";", {"1,500": 1.5, "7": 7}, None),
        (",", {"1.500": 1.5, "7": 7}, None),
        (",", {"1,5": 1.5, "2.25": 2.25}, None),
        (";", {"1,500": 1500, "2.500": 2.5}, "."),
        (",", {"1,500": 1.5, "2.500": 2500, "2.25": 2.25}, ","),
    ],
)
def test_a_columns_numbers_settle_its_decimal_mark(
    tmp_path, monkeypatch, rows_per_read, separator, numbers, decimal
):
    monkeypatch.setattr(table, "_ROWS_PER_READ", rows_per_read)
    for cells in (list(numbers), list(numbers)[::-1]):
        assert amounts(tmp_path / "t.csv", separator, cells, decimal) == [numbers[c] for c in cells]


@pytest.mark.parametrize("cells", [["2.25", "1.500", "7", "1,5"], ["7", "1.500 €"]])
def test_a_mark_that_stays_in_doubt_is_refused(tmp_path, monkeypatch, cells):
    monkeypatch.setattr(table, "_ROWS_PER_READ", 1)
    with pytest.raises(rulenet.RulenetError, match=r"(?s)row 2 \(line 3 .*`1.500.*--decimal"):
        amounts(tmp_path / "t.csv", "\t", cells)


def test_the_decimal_option(evaluate, run):
    content, rules = 'x\n"1,500"\n', "if x > 2 then big otherwise small"
    for mark, decision in {"point": "big", ".": "big", "comma": "small", ",": "small"}.items():
        assert evaluate(content, "--decimal", mark, rules=rules)[0]["decision"] == decision
    assert "big" in run("explain", "r.rules", "t.csv", "--row", 1, "--decimal", ".").stdout
    assert "is for CSV" in evaluate(JSON_LINES, "--decimal", ",", name="t.jsonl", code=2)
    assert "is for a table" in run("eval", "r.rules", "-e", "x=1", "--decimal", ",", code=2).stderr


@pytest.mark.parametrize("text", ["$", "%", "(5", "5)", "-(5)", "--5", "$5%", "5%%", "$5€", "5 kg"])
def test_what_is_no_number(text):
    assert plain_numbers(text) == []


@pytest.mark.parametrize("name", ["t.jsonl", "t.json", "t.parquet"])
def test_nested_fields_are_columns(evaluate, name):
    cases = [{"a": {"b": {"c": 5}, "id": "007"}}, {"a": {"b": {"c": 0}}}, {"a": None}]
    content = {"t.json": json.dumps(cases), "t.jsonl": "\n".join(map(json.dumps, cases))}
    content, rules = content.get(name, parquet(cases)), 'if "a.b.c" > 1 then r'
    rows = evaluate(content, "--keep", "a.id", name=name, rules=rules)
    assert column(rows, "decision.status") == ["certain", "none", "incomplete"]
    assert column(rows, "a.id") == ["007", "", ""]


@pytest.mark.parametrize("stored", [False, True], ids=["as Spark", "as polars"])
def test_a_folder_of_parquet_files(run, stored):
    Path("r.rules").write_text('if zip = "007" & x > 1 then r')
    folders = {"1": "1", "007": "007", None: "__HIVE_DEFAULT_PARTITION__"}
    for x, (zip, folder) in enumerate(folders.items()):
        (path := Path("parts", f"zip={folder}")).mkdir(parents=True)
        frame = pl.DataFrame({"x": [x + 2], "zip": pl.Series([zip], dtype=pl.String)})
        frame[:, : 1 + stored].write_parquet(path / "part-0.snappy.parquet")
        (path / ".part-0.snappy.parquet.crc").write_text("crc")
    Path("parts/_SUCCESS").touch()
    printed = run("eval", "r.rules", "parts", "--keep", "zip").stdout
    assert printed.splitlines()[1:] == ["1,,,none", "007,r,1.0,certain", ",,,incomplete"]
    assert "is an input" in run("eval", "r.rules", "parts", "-o", "parts/o.csv", code=2).stderr
    Path("parts/more.csv").write_text("x\n1\n")
    assert "it holds more.csv" in run("eval", "r.rules", "parts", code=2).stderr


def test_several_sheets_need_a_choice(evaluate):
    content = workbook(Jan=CELLS[:2], Notes=[["car"]], Feb=[["Title"], *CELLS])
    message = evaluate(content, name="t.xlsx", code=2)
    assert "Jan, Feb" in message and "--sheet" in message
    assert column(evaluate(content, "--sheet", "feb", name="t.xlsx")) == ACTIONS
    assert "no sheet `Mar`" in evaluate(content, "--sheet", "Mar", name="t.xlsx", code=2)


def test_a_workbooks_errors_are_read_as_text(tmp_path):
    errors = ["#DIV/0!", "#REF!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#VALUE!"]
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["k", 'a t="e"'])
        for row, error in enumerate(errors, 2):
            sheet.write_formula(row, 0, "=1/0", None, error)
    with open_table(str(tmp_path / "t.xlsx")) as opened:
        assert opened.collect()["k"].to_list() == ['a t="e"', *errors]


def test_wide_results_make_short_batches(evaluate, monkeypatch):
    monkeypatch.setattr(table, "_CELLS_PER_READ", 1000)
    shapes = []
    monkeypatch.setattr(
        "rulenet.cli.streaming.write_table",
        lambda parts, *_: shapes.extend(part.shape for part in parts),
    )
    rules = "\n".join(f"if x > {i} then d{i}" for i in range(95))
    evaluate("x\n" + "5\n" * 100, "--scores", rules=rules)
    assert sum(rows for rows, _ in shapes) == 100
    assert max(rows * width for rows, width in shapes) < 1100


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
        ("t.jsonl", CASE + '\n{"wet": ', "line 2: not a JSON object"),
        ("t.json", f"[\n{CASE},\n5]", "line 3: not a JSON object"),
        ("t.json", f"[{CASE},\n{CASE}", "line 2: not a JSON object"),
        ("t.json", f"[{CASE}]\n[{CASE}]", "more after the array"),
        ("t.json", "[ ]", "is empty"),
        ("t.zip", zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "holds a.csv, b.csv"),
        (
            "t.csv.tar.gz",
            gzip.compress(tarfile.TarInfo("t.csv").tobuf() + CLEAN.encode()),
            ".tar archive",
        ),
        ("t.zip", CLEAN, "cannot read t.zip"),
        ("t.xz", lzma.compress(CLEAN.encode())[:-20], "cannot read t.xz"),
        ("t.bz2", CLEAN, "cannot read t.bz2"),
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
