import itertools
import json
import random
from collections import Counter, defaultdict
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import rulenet
from conftest import EXAMPLES
from dmn_cases import kit_cases, verdict
from dmn_files import PIECES, check_cell, document, model_of, table
from rulenet.importers.decisions import dmn_rules


def answers(model, cells, output="y"):
    return [model.decide({"x": cell})[output] for cell in cells]


def verdicts(model, cases):
    return [verdict(model.decide(given), *result) for given, results in cases for result in results]


def test_the_conformance_kit_directly_and_through_import(data, run):
    results = 0
    for folder in sorted((data / "dmn-tck" / "cases").iterdir()):
        source, cases = folder / f"{folder.name}.dmn", list(kit_cases(folder))
        run("import", source, "-o", "x.rules")
        for model in rulenet.load(source), rulenet.load("x.rules"):
            assert set(verdicts(model, cases)) == {"right"}
        results += len(cases)
    assert results == 51


def test_the_kits_harder_models_are_right_or_say_that_they_have_no_answer(data):
    found = Counter()
    for source in sorted((data / "dmn-tck" / "more").glob("*/*.dmn")):
        if source.stem == source.parent.name:
            found.update(
                verdicts(rulenet.load(source, blank_is_null=True), kit_cases(source.parent))
            )
    assert found.keys() == {"right", "open"} and found["right"] >= 50


def test_real_files_directly_and_through_import(data, run):
    files, whole = defaultdict(list), 0
    for case in map(json.loads, (data / "dmn-real" / "cases.jsonl").read_text().splitlines()):
        results = [(x["decision"], x["output"], x["value"]) for x in case["expected"]]
        files[data / "dmn-real" / case["file"]].append((case["inputs"], results))
    for source, cases in files.items():
        try:
            found = verdicts(rulenet.load(source, blank_is_null=True), cases)
        except rulenet.RulenetError as error:
            assert "is a script" in str(error) or "needs output values" in str(error)
            continue
        run("import", source, "--blank-is-null", "-o", "x.rules")
        assert found == verdicts(rulenet.load("x.rules"), cases)
        assert set(found) <= {"right", "open"}, source
        whole += "open" not in found
    assert whole >= 0.9 * len(files)


def test_the_kits_examples(data):
    kit = data / "dmn-tck"
    discounts = rulenet.load(kit / "examples/order-discount/order-discount.dmn")
    assert discounts.decide({"amount": 501})["discount"] == "2"
    prices = rulenet.load(kit / "examples/calc-discount/A.1.dmn")
    cases = sorted(kit.glob("examples/calc-discount/A.1-input-*.json"))
    found = [prices.decide(json.loads(case.read_text()))["price"] for case in cases]
    assert found == ["0", "10", "20", "30", "20|40", "30|50"]  # two UNIQUE rows hold at age 16


# Each input's probes, and cells with the probes that they match.
NUMBERS = [-2, 0, 1, 1.5, 2, None]
COLUMNS = {
    "n": {
        "< 0": [-2],
        ">= 1": [1, 1.5, 2],
        "]0..2[": [1, 1.5],
        "[0..1], 2": [0, 1, 2],
        "not(> 1)": [-2, 0, 1],
        "not(1, 2)": [-2, 0, 1.5, None],
        "null, <= -2": [-2, None],
    },
    "s": {'"a"': ["a"], '"a","b"': ["a", "b"], 'not("b")': ["a", "z", None], "null": [None]},
    "f": {"true": [True], "false": [False], "not(true)": [False, None], "not(null)": [True, False]},
}
PROBES = {"n": NUMBERS, "s": ["a", "b", "z", None], "f": [True, False, None]}
CHAINED = {"1": ["1"], "> 1": ["2", "3"], "not(2)": ["1", "3", None], "not(< 3)": ["3"]}
CHAINED |= {"null": [None], "not(null)": ["1", "2", "3"], "9": [], "3, null": ["3", None]}


class RandomTable:
    def __init__(self, r, name, columns, outputs, requires=()):
        self.policy = r.choice(["UNIQUE", "ANY", "FIRST", "PRIORITY"])
        self.columns, self.outputs = columns, outputs
        results = ["1", "2", "3"] + [None] * (r.random() < 0.4)
        self.rows = [
            (
                [r.choice([*cells, "-", "", "-"]) for cells in columns.values()],
                [r.choice(results) if number else "2" for _ in outputs],
            )
            for number in range(r.randint(1, 5))
        ]
        r.shuffle(self.rows)
        self.defaults = {output: r.choice("123") for output in outputs if r.random() < 0.4}
        rows = [cells + [value or "null" for value in values] for cells, values in self.rows]
        values = dict.fromkeys(outputs, "3, 1, 2")
        self.xml = table(columns, outputs, rows, self.policy, name, values, self.defaults, requires)

    def decide(self, case):
        """The set of values for each output, which has several in a conflict."""
        hits = [
            values
            for cells, values in self.rows
            if all(
                cell in ("", "-") or case[name] in self.columns[name][cell]
                for name, cell in zip(self.columns, cells, strict=True)
            )
        ]
        if self.policy == "PRIORITY":
            hits.sort(key=lambda values: [["3", "1", "2", None].index(v) for v in values])
        hits = hits[:1] if self.policy in ("FIRST", "PRIORITY") else hits
        return {
            output: {values[i] for values in hits} or {self.defaults.get(output)}
            for i, output in enumerate(self.outputs)
        }


@pytest.mark.parametrize("seed", range(150))
def test_random_chained_tables_mean_what_dmn_says(seed):
    r = random.Random(seed)
    first = RandomTable(r, "First", COLUMNS, ["p", "q"][: r.randint(1, 2)])
    second = RandomTable(r, "Second", {"p": CHAINED, "n": COLUMNS["n"]}, ["y"], ["First"])
    model = model_of(second.xml, first.xml)
    cases = [dict(zip(PROBES, row, strict=True)) for row in itertools.product(*PROBES.values())]
    results = model.evaluate(pl.DataFrame(cases, infer_schema_length=None))
    for case, row in zip(cases, results.iter_rows(named=True), strict=True):
        if any(case[name] is None and f"{name}=?" not in model.receptors for name in case):
            continue  # a blank that no cell tests for is unknown, not null
        expected = first.decide(case)
        if len(expected["p"]) == 1:
            expected |= second.decide(case | {"p": next(iter(expected["p"]))})
        for output, values in expected.items():
            if len(values) == 1:
                assert {row[output]} == values, (case, model.compiled.text)
            else:
                assert set(row[output].split("|")) == {value or "null" for value in values}


def test_any_cell_is_refused_or_compiles():
    r = random.Random(0)
    cells = {"".join(r.choices(PIECES, k=r.randint(1, 5))) for _ in range(2500)}
    assert sum(map(check_cell, sorted(cells))) > 100


@pytest.mark.parametrize(
    ("cell", "matched"),
    [
        ("[1..2]", [1, 1.5, 2]),
        ("(1..2]", [1.5, 2]),
        ("]1..2]", [1.5, 2]),
        ("[1..2)", [1, 1.5]),
        ("[1..2[", [1, 1.5]),
        ("(1..2)", [1.5]),
        ("< -1", [-1e300, -1.5]),
        ("[- 1.5..-1]", [-1.5, -1]),
        ("> 99999999999999999999999999999999", [1e300]),
        ("= 1.0, 002", [1, 2]),
        ("!= 1 // all but one", [-1e300, -1.5, -1, 1.5, 2, 1e300]),
    ],
)
def test_open_ends_and_negative_or_huge_numbers(cell, matched):
    model = model_of(table(["x"], ["y"], [[cell, "true"]]))
    probes = [-1e300, -1.5, -1, 1, 1.5, 2, 1e300]
    assert answers(model, probes) == ["true" if probe in matched else None for probe in probes]


def test_an_open_end_is_exact():
    model = model_of(table(["x"], ["y"], [["(0.1..0.3)", "1"]]))
    probes = [0.1, np.nextafter(0.1, 1), np.nextafter(0.3, 0), 0.3]
    assert answers(model, probes) == [None, "1", "1", None]


def test_long_codes_stay_apart():
    model = model_of(table(["x"], ["y"], [["9007199254740993", "1"], ["9007199254740992", "2"]]))
    assert answers(model, [9007199254740993, "9007199254740992", 5]) == ["1", "2", None]


def test_nothing_falls_silently_to_the_catch_all_row():
    model = model_of(table(["x"], ["y"], [["5", '"five"'], ["-", '"other"']], "FIRST"))
    assert answers(model, [5, "5", 5.0, np.int64(5), Decimal(5), 6]) == ["five"] * 5 + ["other"]
    assert model.decide({"x": None})["y.status"] == model.decide({})["y.status"] == "incomplete"
    with pytest.raises(rulenet.RulenetError, match="not a number"):
        model.decide({"x": "five"})


def test_a_row_with_no_match_spoils_no_other_and_equal_results_add_up():
    model = model_of(table(["x"], ["y"], [["1", '"a"'], ["2", '"a"']]))
    results = model.evaluate(pl.DataFrame({"x": [1, 3, 2]}))
    assert results["y"].to_list() == ["a", None, "a"]


@pytest.mark.parametrize("results", [('"a"', '"b"'), ("true", "false"), ("1", "")])
def test_an_overlapping_unique_table_is_a_conflict(results, run, tmp_path):
    rows = zip(["<= 5", ">= 5"], results, strict=True)
    (tmp_path / "t.dmn").write_text(document(table(["x"], ["y"], rows)))
    assert rulenet.load("t.dmn").decide({"x": 5})["y.status"] == "conflict"
    assert "conflict" in run("check", "t.dmn", code=1).stdout


def test_check_cites_rows_and_spares_the_rule_that_catches_overlaps():
    rows = [["< 1", '"a"'], ["< 0", '"a"'], ["[1..2)", ""], [">= 2", '"b"']]
    gap, redundant = model_of(table(["x"], ["y"], rows, "ANY")).check().findings
    assert "overlapping" not in gap.message
    assert (redundant.places, redundant.rules) == (("T row 2",), ("if x < 0 then y = a",))
    assert redundant.message == "this rule is covered by T row 1"


def test_the_rows_that_no_case_fires_are_named(run, tmp_path):
    rows = [["1", '"a"'], ["2", ""]]
    (tmp_path / "t.dmn").write_text(document(table(["x"], ["y"], rows)))
    printed = run("test", "t.dmn", "-", stdin="x,y\n2,\n").stdout
    assert printed == "no case fires\n  T row 1 | if x = 1 then y = a\n1 case passed\n"
    summary = run("eval", "t.dmn", "-", "--summary", stdin="x\n1\n").stdout
    assert "100.0%  T row 1: if x = 1 then y = a\n" in summary
    assert "overlapping" not in summary


@pytest.mark.parametrize(
    ("allowed", "outside"), [("[0..120]", 121), ("0, 17, 18, 120", 5), ("[0..18], 120", 19)]
)
def test_input_values_close_the_input(allowed, outside):
    rows = [["< 18", '"child"'], ["[18..500]", '"adult"'], ["> 500", '"tree"']]
    model = model_of(table(["x"], ["y"], rows, values={"x": allowed}))
    assert answers(model, [0, 17, 18, 120]) == ["child", "child", "adult", "adult"]
    with pytest.raises(rulenet.RulenetError, match=str(outside)):
        model.decide({"x": outside})


def test_types_come_from_the_cells_and_values_from_item_definitions():
    xml = table(["x"], ["y"], [["> 1", '"b"'], ["> 2", '"a"']], "PRIORITY")
    xml = xml.replace("<inputExpression", '<inputExpression typeRef="string"')
    xml = xml.replace("<output ", '<output typeRef="ns:grade" ')
    grade = '<allowedValues><text>"a", "b"</text></allowedValues>'
    model = model_of(f'<itemDefinition name="grade">{grade}</itemDefinition>', xml)
    assert answers(model, [2, 10]) == ["b", "a"]


def test_awkward_names_survive():
    names = ["if", 'say "hi"', "back\\slash", "größe €", "a.b", "# x", "always", "<&>", "😀"]
    quoted = [json.dumps(name) for name in names]
    for name in names:
        rows = [*zip(quoted, quoted, strict=True)]
        model = model_of(table([name], [f"{name}!"], [*rows, ["-", '"?!"'], ["-", "1"]], "FIRST"))
        assert [model.decide({name: value})[f"{name}!"] for value in [*names, "z"]] == [
            *names,
            "?!",
        ]


@pytest.mark.parametrize("reference", ["Risk", "level", "Risk.level", "r1", "r1.level", "`r1`"])
def test_a_table_reads_another_by_any_of_its_names(reference):
    risk = table(["x"], ["level"], [["> 5", '"high"']], name="Risk")
    reader = table([reference], ["y"], [['"high"', "1"], ["null", "0"]], requires=["r1"])
    model = model_of(reader, risk.replace('id="Risk"', 'id="r1"'))
    assert answers(model, [9, 1]) == ["1", "0"]


def test_outputs_that_share_a_name_take_their_tables():
    model = model_of(
        table(["x"], ["x"], [["1", "10"]], name="A"),
        table(["x"], ["x"], [["10", "100"]], name="B", requires=["A"]).replace(">x<", ">A<"),
        '<inputData id="i" name="x"/>',
    )
    assert (answers(model, [1], "A.x"), answers(model, [1], "B.x")) == (["10"], ["100"])


STATUS = table(["x"], ["status"], [["-", '"old"']], name="A")
STATUS_ROWS = [['"old"', "1"], ['"new"', "2"]]


def test_a_table_that_is_not_required_is_out_of_scope():
    row = model_of(STATUS, table(["status"], ["y"], STATUS_ROWS)).decide({"status": "new"})
    assert (row["A.status"], row["y"]) == ("old", "2")


def test_what_a_required_table_requires_is_in_scope_unless_it_is_input_data():
    between = table(["status"], ["z"], STATUS_ROWS, name="B", requires="A")
    tables = STATUS, between, table(["status"], ["y"], STATUS_ROWS, requires="B")
    assert model_of(*tables).decide({})["y"] == "1"
    row = model_of(*tables, '<inputData name="status"/>').decide({"status": "new"})
    assert (row["z"], row["y"]) == ("1", "2")


def test_required_input_data_hides_an_output_of_its_name():
    reader = table(["status"], ["y"], STATUS_ROWS, requires="A")
    reader = reader.replace("<requiredD", '<requiredInput href="#s"/><requiredD')
    model = model_of(STATUS, reader, '<inputData id="s" name="status"/>')
    assert model.decide({"status": "new"})["y"] == "2"


@pytest.mark.parametrize("expression", ["marital status", "case.status", "a[1]"])
def test_other_expressions_are_inputs_by_their_text(expression):
    model = model_of(STATUS, table([expression], ["y"], STATUS_ROWS, requires="A"))
    assert model.decide({expression: "new"})["y"] == "2"
    assert model.decide({})["y.status"] == "incomplete"


@pytest.mark.parametrize(("expression", "name"), [("", "jobKind"), ("job.kind", "job.kind")])
def test_camundas_input_variable_stands_in_for_a_missing_expression(expression, name):
    camunda = 'xmlns:c="http://camunda.org/schema/1.0/dmn" label="Job" c:inputVariable="jobKind"'
    xml = table([expression], ["y"], [['"repair"', "3"]]).replace("<input>", f"<input {camunda}>")
    assert model_of(xml).decide({name: "repair"})["y"] == "3"


@pytest.mark.parametrize(
    ("constant", "missed", "matched"),
    [
        ("true", ["false", '"true"', "1", "null"], "true"),
        ("2.0", ["< 2", '"2"', "not(2)"], "[1..2]"),
        ('"a"', ['"A"', "not(> 1)"], 'not("b")'),
        ("null", ["0", "not(> 1)", "not(null)"], "null"),
    ],
)
@pytest.mark.parametrize("policy", ["UNIQUE", "FIRST"])
def test_a_constant_input_has_its_value(constant, missed, matched, policy):
    rows = [*([cell, "-", "0"] for cell in missed), [matched, "> 5", "1"]]
    model = model_of(table([constant, "x"], ["y"], rows, policy))
    assert answers(model, [6, 5]) == ["1", None]


def test_strings_are_declared_in_quotes_and_other_values_bare():
    rows = [['"yes", "1.10", "a b"', "null", "1"], ["2, true", "-", "2"]]
    text = dmn_rules(document(table(["x", "z"], ["y"], rows)).encode(), "t.dmn").text
    assert text.startswith('input x: "yes", "1.10", "a b", 2, true, ...\ninput z: text verbatim\n')


def item(name, base="", tag="itemDefinition", inner="", **limits):
    inner += "".join(f"<{kind}><text>{text}</text></{kind}>" for kind, text in limits.items())
    return f'<{tag} name="{name}"><typeRef>{base}</typeRef>{inner}</{tag}>'


@pytest.mark.parametrize(
    "types",
    [
        item("t", "number", typeConstraint="[1..3]"),
        item("t", "u") + item("u", "ns:v") + item("v", "t", allowedValues="1, 2, 3"),
        item("t", "u", typeConstraint=">= 1") + item("u", allowedValues="[0..3]"),
        item("t", allowedValues="0, 1, 3, 4", typeConstraint="(0..4)"),
    ],
)
@pytest.mark.parametrize("name", ["x", "whole", "record.field"])
def test_every_constraint_on_an_inputs_type_closes_it(types, name):
    xml = table([name], ["y"], [["< 2", '"low"'], [">= 2", '"high"']])
    xml = xml.replace("<inputExpression><text>x", '<inputExpression typeRef="t"><text>x')
    for data, type in ("whole", "t"), ("record", "r"):
        xml += f'<inputData name="{data}"><variable typeRef="{type}"/></inputData>'
    model = model_of(types, item("r", inner=item("field", "t", "itemComponent")), xml)
    assert [model.decide({name: value})["y"] for value in (1, 3)] == ["low", "high"]
    for outside in 0, 4:
        with pytest.raises(rulenet.RulenetError, match=f"`{outside}`"):
            model.decide({name: outside})


def test_priorities_come_from_the_decisions_inherited_type():
    xml = table(["x"], ["y"], [["> 1", '"b"'], ["> 2", '"a"']], "PRIORITY")
    xml = xml.replace("<decisionTable", '<variable typeRef="t"/><decisionTable')
    model = model_of(item("t", "u"), item("u", typeConstraint='"a", "b"'), xml)
    assert answers(model, [2, 3]) == ["b", "a"]


def one_cell(cell, result="1", **options):
    return table(["x"], ["y"], [["1", "1"], [cell, result]], **options)


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        *(
            (one_cell(cell), f"t.dmn: table `T`: row 2, column `x`, cell `{cell}`: ")
            for cell in ["a && b", "${x > 1}", "[5..1]"]
        ),
        (one_cell("1e999"), "cell `1e999`: this number is out of range"),
        (one_cell("<= 1.7976931348623157e308"), "this number is out of range"),
        (one_cell("2", "1, 2"), "this is not FEEL"),
        (table(["x"], ["y"], [["< 1", "1"], ['"a"', "2"]]), "row 2, column `x`, cell"),
        (one_cell("2", policy="LAST"), "there is no hit policy LAST"),
        (one_cell("2", policy="PRIORITY"), "PRIORITY needs output values"),
        (one_cell("2", "5", policy="PRIORITY", values={"y": "1"}), "row 2, column `y`, cell `5`"),
        (table(["x"], ["y"], [["1"]]), "row 1 has 0 output cells, not 1"),
        (one_cell("2", requires="U") + one_cell("2", name="U", requires="T"), "form a cycle"),
        ("", "it has no DMN decision"),
        ("<decision>", "not well-formed XML"),
    ],
)
def test_what_rulenet_lacks_is_refused_by_name(xml, message):
    with pytest.raises(rulenet.RulenetError) as refusal:
        model_of(xml)
    assert message in str(refusal.value)


def test_entities_are_not_read(run, tmp_path):
    (tmp_path / "secret").write_text('"leaked"')
    doctype = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    (tmp_path / "t.dmn").write_text(doctype + document(one_cell("2", "E")).replace(">E<", ">&e;<"))
    assert "DOCTYPE" in run("import", "t.dmn", code=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
@pytest.mark.parametrize("version", ["20151101/dmn.xsd", "20191111/MODEL/"])
def test_versions_and_encodings(version, encoding, run):
    xml = document(one_cell("2", '"é"'), namespace=f"http://www.omg.org/spec/DMN/{version}")
    content = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>{xml}'
    assert "y = é" in run("import", "-", stdin=content.encode(encoding)).stdout


def test_a_long_first_table():
    model = model_of(table(["x"], ["y"], [[f"< {i}", f"{i % 7}"] for i in range(1500)], "FIRST"))
    assert answers(model, [-1, 1498, 1499]) == ["0", "1", None]


def test_import_never_overwrites_its_source(run, tmp_path):
    (tmp_path / "t.dmn").write_bytes((EXAMPLES / "loan.dmn").read_bytes())
    run("import", "t.dmn", "-o", "t.dmn", code=2)
    case = {"score": 650, "employed": True, "purpose": "travel"}
    assert rulenet.load("t.dmn").decide(case)["offer"] == "refer"


def test_import_writes_only_rule_text_that_means_the_same(run, tmp_path):
    assert "no name for rule" in run("import", EXAMPLES / "loan.dmn", "-o", "a.rnet", code=2).stderr
    assert not list(tmp_path.iterdir())
    rulenet.load(EXAMPLES / "five.rules").teach().save("taught.rnet")
    assert "trained network" in run("import", "taught.rnet", code=2).stderr
