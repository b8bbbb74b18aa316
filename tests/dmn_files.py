"""DMN files written from plain lists, and what must hold for any text in a cell."""

import re
from xml.sax.saxutils import escape, quoteattr

import rulenet
from rulenet.importers.decisions import dmn_rules
from rulenet.importers.decisions.entries import Entry, entry_of
from rulenet.importers.decisions.feel import Parser

NAMESPACE = "https://www.omg.org/spec/DMN/20230324/MODEL/"
_NOT_IN_XML = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")

# fmt: off
PIECES = [
    "not(", ")", "(", "[", "]", "..", ",", ",", "<", "<=", ">", ">=", "=", "!=", "-", " ", "\n",
    "0", "1", "5", "007", ".5", "2.50", "e3", "e-400", "e308", "1e99999999999999999999",
    "1.7976931348623157e308", "5e-324", "9007199254740993", "true", "false", "null", "/*", "*/",
    "//", '"', '"', '"a"', '"A"', '""', '"?"', '"..."', '"5"', '"true"', '"null"', '"inf"',
    '"always"', '"number"', '"x"', '"if"', "\\", '\\"', "\\n", "\\u00e9", "e\u0301", "\u0301",
    "\\ud83d", "\\ude00", "\\U01F600", "²", "ſ", "İ",
]
# fmt: on


def table(inputs, outputs, rows, policy="UNIQUE", name="T", values=(), defaults=(), requires=()):
    """`values` and `defaults` map a column's name to the text of a cell."""

    def text(tag, content):
        return f"<{tag}><text>{escape(content)}</text></{tag}>" if content is not None else ""

    policy, _, aggregation = policy.partition(":")
    values, defaults = dict(values), dict(defaults)
    parts = [
        f"<input>{text('inputExpression', n)}{text('inputValues', values.get(n))}</input>"
        for n in inputs
    ]
    for n in outputs:
        inner = text("outputValues", values.get(n)) + text("defaultOutputEntry", defaults.get(n))
        parts.append(f"<output name={quoteattr(n)}>{inner}</output>")
    for row in rows:
        tags = ["inputEntry"] * len(inputs) + ["outputEntry"] * len(row)
        parts.append(f"<rule>{''.join(map(text, tags, row))}</rule>")
    links = "".join(f'<requiredDecision href="#{other}"/>' for other in requires)
    return (
        f"<decision id={quoteattr(name)} name={quoteattr(name)}>"
        f"<informationRequirement>{links}</informationRequirement>"
        f'<decisionTable hitPolicy="{policy}" aggregation="{aggregation}">'
        f"{''.join(parts)}</decisionTable></decision>"
    )


def literal(name, text, requires=()):
    links = "".join(f'<requiredDecision href="#{other}"/>' for other in requires)
    return (
        f"<decision id={quoteattr(name)} name={quoteattr(name)}>"
        f"<informationRequirement>{links}</informationRequirement>"
        f"<literalExpression><text>{escape(text)}</text></literalExpression></decision>"
    )


def document(*parts, namespace=NAMESPACE):
    return f'<definitions xmlns="{namespace}">{"".join(parts)}</definitions>'


def model_of(*parts, blank_is_null=False):
    return rulenet.compile(dmn_rules(document(*parts).encode(), "t.dmn", blank_is_null).text)


def check_cell(text):
    """Wherever it stands, a cell is refused by the importer or gives rules that compile."""
    try:
        cell = entry_of(Parser().parse(text, "tests")) or Entry()
    except rulenet.RulenetError:
        return False
    if _NOT_IN_XML.search(text):
        return True
    rows = [[text, '"hit"'], ["-", '"miss"']]
    tested = table(["x"], ["y"], rows, "FIRST")
    for parts in (
        [tested],
        [table(["x"], ["y"], rows, "FIRST", values={"x": "[-5..5], > 9"})],
        [table(["x"], ["y"], [["1", '"hit"'], ["null", "2"]], values={"x": text})],
        [tested, table(["a"], ["x"], [["true", "1"], ["false", "7.5"]], name="U")],
        [table(["x"], ["y"], [["true", text], ["false", ""]], defaults={"y": text})],
    ):
        try:
            rules = dmn_rules(document(*parts).encode(), "t.dmn").text
        except rulenet.RulenetError:
            continue
        model = rulenet.compile(rules)
        if parts == [tested]:
            inside = cell.texts + [end for span in cell.ranges for end in (span.first, span.last)]
            for value in inside:
                assert model.decide({"x": value})["y"] == ("miss" if cell.negated else "hit"), rules
    return True
