"""Spreadsheets as decision tables."""

from datetime import date
from pathlib import Path

import pytest
import xlsxwriter

import rulenet
from conftest import EXAMPLES

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def book(tmp_path):
    def load(**sheets):
        with xlsxwriter.Workbook(
            tmp_path / "t.xlsx", {"default_date_format": "yyyy-mm-dd"}
        ) as file:
            for name, rows in sheets.items():
                sheet = file.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
        return rulenet.load(tmp_path / "t.xlsx")

    return load


@pytest.mark.parametrize(
    "path", [EXAMPLES / "pricing.xlsx", FIXTURES / "pricing.xls", FIXTURES / "pricing.ods"]
)
def test_what_libreoffice_saved(path, run):
    model = rulenet.load(path)
    row = model.decide({"fico": 650, "purpose": "car", "employed": True}, why=True)
    assert (row["decision"], row["rate"], row["decision.why"]) == ("approve", 0.075, "Offers row 6")
    assert model.decide({"fico": 700, "purpose": "boat", "employed": True})["rate"] == 0.05
    gap, _ = model.check().findings
    assert gap.condition == 'fico >= 680 & purpose = "travel" & employed'
    assert "Offers row 8" in run("check", path, code=1).stdout
    run("import", path, "-o", "x.rules")
    assert model.check(rulenet.load("x.rules")).ok


@pytest.mark.parametrize(
    ("cell", "hits", "misses"),
    [
        ("18 - 25", [18, 25], [17, 26]),
        ("18–25", [18, 25], [17, 26]),
        ("-5..-1", [-5, -1], [0]),
        ("26+", [26, 99], [25.9]),
        ("≥ 7.5%", [0.075], [0.07]),
        ("[1, 5)", [1], [5]),
        ("< 1, > 5", [0, 6], [1, 5]),
        ("1, 2", [1, 2], [1.2]),
        (0.075, [0.075], [0.07]),
        ("Yes", [True], [False]),
        (False, [False], [True]),
        ("“a, b”, sports car", ["a, b", "sports car"], ["a"]),
        ("not(car, home)", ["boat"], ["car"]),
        ("007", ["007"], ["008"]),
        ("O'Brien (jr)", ["O'Brien (jr)"], ["O"]),
        (date(2026, 1, 2), ["2026-01-02"], ["2026-01-03"]),
        ("2026-01-01 - 2026-01-31", ["2026-01-31"], ["2026-02-01"]),
        ('starts with(?, "N")', ["NW1"], ["SW1"]),
    ],
)
def test_what_people_type(cell, hits, misses, book):
    model = book(T=[["x", "y"], [cell, "hit"]])
    assert [model.decide({"x": x})["y"] for x in hits + misses] == ["hit"] * len(hits) + [
        None
    ] * len(misses)


def test_sheets_are_chained_and_notes_are_no_table(book):
    model = book(
        About=[["Read me"]],
        Offer=[["#", "Risky", "out: offer"], [1, "YES", "refer"], [2, "no", "approve"]],
        Risk=[["Hit policy", "First"], ["score", "risky"], ["< 600", "yes"], ["-", "no"]],
    )
    assert [model.decide({"score": x})["offer"] for x in (500, 700)] == ["refer", "approve"]


@pytest.mark.parametrize("separator", ",;\t")
def test_csv(separator, tmp_path):
    rows = ["hit policy: collect sum", "age|kind|then points", '< 25|"a, b"|3', "-|a|2"]
    (tmp_path / "t.csv").write_text("\r\n".join(rows).replace("|", separator), "utf-8-sig")
    assert rulenet.load(tmp_path / "t.csv").decide({"age": 20, "kind": "a"})["points"] == 5


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["RuleSet", "pricing"], ["RuleTable x"]], "a Drools template"),
        ([["Rules String greet(Integer hour)"], ["C1", "RET1"]], "an OpenL template"),
        ([["x", "y"], ["1,500", "a"]], "sheet `T`: row 2, column `x`, cell `1,500`"),
        ([["x", "y"], ["< 5 kg", "a"]], "without a unit"),
        ([["x", "y"], ["01/02/2026", "a"]], "YYYY-MM-DD"),
        ([["x", "y"], ["< 5", "a"], ["over 5", "b"]], "row 3"),
        ([["x", "y"], ["#REF!", "a"]], "a spreadsheet's error"),
        ([["x", "y"], [1, "a", "remark"]], "has no header"),
        ([["x", "y"], [1, "a"], [], ["Last changed in May"]], "row 4 is no rule"),
        ([["x", "then y"], [1, "a"], [], ["z", "then w"], [1, "b"]], "row 4 is no rule"),
        ([["hit policy: best"], ["x", "y"], [1, "a"]], "no hit policy `best`"),
        ([["only words"]], "no decision table"),
    ],
)
def test_what_is_unclear_is_refused(rows, message, book):
    with pytest.raises(rulenet.RulenetError, match=message):
        book(T=rows)


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_a_damaged_file(suffix, run):
    whole = (EXAMPLES if suffix == "xlsx" else FIXTURES).joinpath(f"pricing.{suffix}").read_bytes()
    for content in b"", b"words", whole[: len(whole) // 2]:
        Path(f"t.{suffix}").write_bytes(content)
        assert "damaged" in run("check", f"t.{suffix}", code=2).stderr


def test_published_workbooks(data):
    for path in (data / "sheets").glob("*/*.xlsx"):
        if path.name.startswith(("Example", "test6")):
            with pytest.raises(rulenet.RulenetError, match="a sheet has one table"):
                rulenet.load(path)
        else:
            assert rulenet.load(path).outputs
    folder = data / "sheets" / "tarilabs+kie-dmn-xls2dmn"
    loans, case = (
        rulenet.load(folder / "Loan_approvals.xlsx"),
        {"DTI Ratio": 0.1, "PITI Ratio": 0.1},
    )
    assert loans.decide(case | {"FICO Score": 800})["Loan Approval"] == "Approved"
    years = rulenet.load(folder / "ChineseLunarYears.xlsx")
    assert years.decide({"Date": "1985-02-20"})["Chinese Year"] == "Wood Ox"
