"""Past a limit comes a refusal that names it. Below the limits, nothing recurses too deep."""

import zipfile
from pathlib import Path

import pytest
import xlsxwriter

import rulenet
from rulenet import limits

DEEP = 1500  # past Python's recursion limit


def nested(depth):
    return "if " + "".join("!(" if i % 2 else "a & (" for i in range(depth)) + "b" + ")" * depth


def refused(message):
    return pytest.raises(rulenet.RulenetError, match=message)


@pytest.mark.parametrize("target", ["gates", "single-layer", "threshold", "fuzzy", "probability"])
def test_nesting_up_to_the_limit(target):
    model = rulenet.compile(f"{nested(limits.NESTING - 4)} then r", target)
    assert model.decide({"a": 1, "b": 1})["decision"] == "r"


@pytest.mark.parametrize("depth", [limits.NESTING + 2, 20_000])
def test_nesting_past_the_limit(depth):
    with refused("nested more than 200 deep"):
        rulenet.compile(f"{nested(depth)} then r")


LONG = {
    "parentheses": "if " + "(" * DEEP + "a" + ")" * DEEP + " then r",
    "else if": "".join(f"if x < {i} then s else " for i in range(DEEP)) + "if a then r",
    "then if": "if a then " * DEEP + "r",
    "conclusions": "if a then m0\n"
    + "".join(f"if m{i} & a then m{i + 1}\n" for i in range(DEEP))
    + f"if m{DEEP} then r",
    "xor": "if a" + "".join(f" xor b{i}" for i in range(DEEP)) + " then r",
}


@pytest.mark.parametrize("chain", LONG)
def test_chains_may_be_of_any_length(chain):
    case = {"a": 1, "x": DEEP} if chain == "else if" else {"a": 1}
    assert rulenet.compile(LONG[chain]).decide(case, rest_absent=True)["decision"] == "r"


def test_a_rule_file_too_large(tmp_path):
    with (tmp_path / "r.rules").open("wb") as file:
        file.truncate(limits.RULE_FILE_BYTES + 1)
    with refused("larger than 64 MiB"):
        rulenet.load(tmp_path / "r.rules")


@pytest.mark.parametrize(("limit", "message"), [("RULES", "rules"), ("SYNAPSES", "synapses")])
def test_too_many(monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 10)
    rules = [f"if a{i} then r # then" for i in range(11)]
    with refused(f"more than 10 {message}"):
        rulenet.compile("\n".join(rules), "fuzzy")
    assert rulenet.compile("\n".join(rules[:8]), "fuzzy").decide({"a7": 1})["decision"] == "r"


@pytest.mark.parametrize(
    ("target", "message"), [("single-layer", "2,000 products"), ("uniform", "too many")]
)
def test_an_explosion_is_refused(monkeypatch, target, message):
    monkeypatch.setattr(limits, "PRODUCTS", 2000)
    with refused(message):
        rulenet.compile("if " + " & ".join(f"(a{i} | b{i})" for i in range(40)) + " then r", target)


@pytest.fixture
def refusal(run):
    Path("r.rules").write_text("if a then r")
    return lambda name: run("eval", "r.rules", name, code=2).stderr


def test_a_header_too_far_down(run, refusal):
    Path("t.csv").write_text("title\n" * (limits.HEADER_ROW - 1) + "a\n1\n")
    assert "r,1.0,certain" in run("eval", "r.rules", "t.csv").stdout
    Path("t.csv").write_text("title\n" * limits.HEADER_ROW + "a\n1\n")
    assert "no column for `a`" in refusal("t.csv")


def test_a_line_too_long(refusal):
    Path("t.csv").write_text("a\n" + "1" * limits.LINE_BYTES)
    assert "line 2: it is 16 MiB or longer" in refusal("t.csv")


def test_a_workbook_too_large(refusal, monkeypatch):
    with xlsxwriter.Workbook("far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD9999", 1)
    assert "reaches to XFD9999, which is more than 50,000,000 cells" in refusal("far.xlsx")
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 2**20)
    with zipfile.ZipFile("packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2**21))
    assert "unpacks to more than 1 MiB" in refusal("packed.xlsx")
