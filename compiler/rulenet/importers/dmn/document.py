"""The decision tables of a DMN file. All versions share these tags, so namespaces are ignored."""

import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeVar
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser, fromstring

from rulenet.errors import RulenetError
from rulenet.importers.dmn.cells import ANYTHING, Cell, parse_cell, parse_result
from rulenet.importers.names import checked_name
from rulenet.rulebase import abridged

T = TypeVar("T")

_POLICIES = ("UNIQUE", "ANY", "FIRST", "PRIORITY")
_ONLY_TABLES = "only decisions that are decision tables can be imported"


class Column(NamedTuple):
    name: str
    allowed: Cell
    default: str | None = None


class Row(NamedTuple):
    number: int
    cells: list[Cell]
    results: list[str | None]
    remark: str


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    variable: str  # what other tables call it
    policy: str
    inputs: list[Column]
    outputs: list[Column]
    rows: list[Row]
    requires: set[str]  # the names of the decisions that it is linked to
    data: set[str]  # the names that the file declares as input data


@contextmanager
def within(place: str) -> Iterator[None]:
    """Says where an error arose."""
    try:
        yield
    except RulenetError as error:
        raise RulenetError(f"{place}: {error}") from None


def read_tables(content: bytes) -> list[Table]:
    try:
        root = fromstring(content, XMLParser(target=_Builder()))
    except (ParseError, ValueError, LookupError) as error:
        raise RulenetError(f"this is not well-formed XML: {error}") from None
    for part in root:
        if part.tag in ("businessKnowledgeModel", "import"):
            message = f"it has the {part.tag} `{_name(part)}`"
            raise RulenetError(message, _ONLY_TABLES)
    reader = _Reader(root)
    if not (tables := [reader.table(decision) for decision in root.iterfind("decision")]):
        raise RulenetError("it has no DMN decision")
    return tables


class _Builder(TreeBuilder):
    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        return super().start(tag.rpartition("}")[2], attributes)

    def doctype(self, *_: str) -> None:
        raise RulenetError("it has a DOCTYPE", "DMN needs none, and entities are not read")


class _Reader:
    def __init__(self, root: Element) -> None:
        self._names = {part.get("id"): _name(part) for part in root}
        self._data = set(map(_name, root.iterfind("inputData")))
        self._types = {part.get("name"): part for part in root.iterfind("itemDefinition")}
        self._cell, self._result = cache(parse_cell), cache(parse_result)

    def table(self, decision: Element) -> Table:
        name, table = checked_name(_name(decision)), decision.find("decisionTable")
        if table is None:
            raise RulenetError(f"the decision `{name}` is not a table", _ONLY_TABLES)
        with within(f"table `{name}`"):
            if (policy := table.get("hitPolicy", "UNIQUE")) not in _POLICIES:
                help = f"the single-hit policies are: {', '.join(_POLICIES)}"
                raise RulenetError(f"the hit policy {policy} is not supported", help)
            variable = next(map(_name, decision.iterfind("variable")), "") or name
            inputs = [self._input(column) for column in table.iterfind("input")]
            columns = table.findall("output")
            outputs = [self._output(c, name if len(columns) == 1 else "") for c in columns]
            rules = enumerate(table.iterfind("rule"), 1)
            rows = [self._row(number, rule, inputs, outputs) for number, rule in rules]
            if not outputs:
                raise RulenetError("it has no output")
            links = (link.get("href", "") for link in decision.iterfind("*/requiredDecision"))
            requires = {self._names.get(link.rpartition("#")[2], "") for link in links}
            return Table(name, variable, policy, inputs, outputs, rows, requires, self._data)

    def _input(self, column: Element) -> Column:
        name = _tidy(column.findtext("inputExpression/text")) or _tidy(column.get("label"))
        if not name:
            raise RulenetError("an input has no expression")
        type_name = next((e.get("typeRef") for e in column.iterfind("inputExpression")), None)
        return Column(checked_name(name), self._allowed(column, name, type_name))

    def _output(self, column: Element, fallback: str) -> Column:
        name = _tidy(column.get("name")) or fallback or _tidy(column.get("label"))
        if not name:
            raise RulenetError("an output has no name")
        text = column.findtext("defaultOutputEntry/text", "")
        default = _parsed(self._result, text, f"the default of `{name}`")
        return Column(
            checked_name(name), self._allowed(column, name, column.get("typeRef")), default
        )

    def _allowed(self, column: Element, name: str, type_name: str | None) -> Cell:
        """The values that the column lists, or else those that its type does."""
        text = column.findtext(f"{column.tag}Values/text", "").strip()
        if not text and type_name:
            definition = self._types.get(type_name.rpartition(":")[2], Element(""))
            text = definition.findtext("allowedValues/text", "")
        allowed = _parsed(self._cell, text, f"the values of `{name}`")
        if not (allowed.literals or allowed.ranges):
            return ANYTHING
        if allowed.negated:
            raise RulenetError(f"the values of `{name}` are given by not(…)", "list them")
        return allowed

    def _row(self, number: int, rule: Element, inputs: list[Column], outputs: list[Column]) -> Row:
        def entries(tag: str, columns: list[Column], parse: Callable[[str], T]) -> list[T]:
            texts = [entry.findtext("text", "") for entry in rule.iterfind(f"{tag}Entry")]
            if len(texts) != len(columns):
                raise RulenetError(f"row {number} has {len(texts)} {tag} cells, not {len(columns)}")
            return [
                _parsed(parse, text, f"row {number}, column `{column.name}`")
                for text, column in zip(texts, columns, strict=True)
            ]

        cells = entries("input", inputs, self._cell)
        remarks = [*rule.iterfind("description"), *rule.iterfind("annotationEntry/text")]
        remark = _tidy(" ".join(part.text or "" for part in remarks))
        return Row(number, cells, entries("output", outputs, self._result), remark)


def _parsed(parse: Callable[[str], T], text: str, place: str) -> T:
    try:
        return parse(text)
    except RulenetError as error:
        raise RulenetError(f"{place}, cell `{abridged(_tidy(text))}`: {error}") from None


def _name(element: Element) -> str:
    return _tidy(element.get("name") or element.get("id"))


def _tidy(text: str | None) -> str:
    return " ".join(unicodedata.normalize("NFC", text or "").split())
