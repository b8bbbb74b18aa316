"""The decision tables of a DMN file, and what each of their inputs reads."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, reduce
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, TypeVar
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser, fromstring

from rulenet.errors import RulenetError, listing
from rulenet.importers import checked_name
from rulenet.importers.dmn.entries import ANYTHING, Constant, Entry, parse_constant, parse_entry
from rulenet.rulebase import abridged

T = TypeVar("T")
Origin = tuple["DecisionTable", int]  # a table, and the position of one of its outputs

_POLICIES = ("UNIQUE", "ANY", "FIRST", "PRIORITY")
_ONLY_TABLES = "only decisions that are decision tables can be imported"
_INPUT_VARIABLE = "{http://camunda.org/schema/1.0/dmn}inputVariable"
# Those of FEEL, then those of the JUEL that Camunda and Flowable also take
_KEYWORD = r"\b(?:if|then|else|and|or|not|in|between|instance|return|satisfies|eq|ne|[lg][te])\b"
_OPERATOR = re.compile(r"[+*/<>=(\[]| - |^if ")
_NAMELESS = re.compile(
    rf'(?:"[^"]*"|[a-z][a-z ]{{,30}}\(|{_KEYWORD}|true|false|null|[ -@\[\]{{}}])++'
)


class InputClause(NamedTuple):
    name: str
    allowed: Entry
    origin: Origin | None  # None where it reads input data
    computed: bool  # from input data, so that evidence must give its value


class FixedClause(NamedTuple):
    """An input whose expression is a constant."""

    name: str
    value: Constant | None


class OutputClause(NamedTuple):
    name: str
    allowed: Entry
    default: str | None


class DecisionRule(NamedTuple):
    number: int
    entries: list[Entry]
    results: list[str | None]
    remark: str


@dataclass(frozen=True, eq=False)
class DecisionTable:
    name: str
    policy: str
    inputs: list[InputClause | FixedClause]
    outputs: list[OutputClause]
    rules: list[DecisionRule]


@contextmanager
def within(place: str) -> Iterator[None]:
    """Says where an error arose."""
    try:
        yield
    except RulenetError as error:
        raise RulenetError(f"{place}: {error}") from None


def read_tables(content: bytes) -> list[DecisionTable]:
    try:
        root = fromstring(content, XMLParser(target=_Builder()))
    except (ParseError, ValueError, LookupError) as error:
        raise RulenetError(f"this is not well-formed XML: {error}") from None
    for part in root:
        if part.tag in ("businessKnowledgeModel", "import"):
            raise RulenetError(f"it has the {part.tag} `{_name(part)}`", _ONLY_TABLES)
    if root.find("decision") is None:
        raise RulenetError("it has no DMN decision")
    return _Reader(root).tables()


class _Builder(TreeBuilder):
    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        """All versions of DMN share their tags, so namespaces are dropped."""
        return super().start(tag.rpartition("}")[2], attributes)

    def doctype(self, *_: str) -> None:
        raise RulenetError("it has a DOCTYPE", "DMN needs none, and entities are not read")


class _Reader:
    def __init__(self, root: Element) -> None:
        self._parts = {part.get("id"): part for part in root}
        self._data = {_name(part): part for part in root.iterfind("inputData")}
        self._types = {part.get("name"): part for part in root.iterfind("itemDefinition")}
        self._required = {d: self._links(d, "decision") for d in root.iterfind("decision")}
        self._tables: dict[Element, DecisionTable] = {}
        self._names: set[str] = set()  # of all results so far, to spare most inputs a search
        self._entry, self._constant = cache(parse_entry), cache(parse_constant)

    def tables(self) -> list[DecisionTable]:
        try:
            for decision in TopologicalSorter(self._required).static_order():
                self._tables[decision] = self._table(decision)
                self._names.update(name for name, _ in self._names_of(decision))
        except CycleError as cycle:
            chain = " -> ".join(map(_name, cycle.args[1]))
            raise RulenetError(f"the tables form a cycle: {chain}") from None
        return [self._tables[decision] for decision in self._required]

    def _links(self, decision: Element, tag: str) -> list[Element]:
        hrefs = (link.get("href", "") for link in decision.iterfind("informationRequirement/*"))
        parts = (self._parts.get(href.rpartition("#")[2]) for href in hrefs)
        return [part for part in parts if part is not None and part.tag == tag]

    def _table(self, decision: Element) -> DecisionTable:
        name, table = checked_name(_name(decision)), decision.find("decisionTable")
        if table is None:
            raise RulenetError(f"the decision `{name}` is not a table", _ONLY_TABLES)
        with within(f"table `{name}`"):
            if (policy := table.get("hitPolicy", "UNIQUE")) not in _POLICIES:
                help = f"the single-hit policies are: {', '.join(_POLICIES)}"
                raise RulenetError(f"the hit policy {policy} is not supported", help)
            inputs = [self._input(clause, decision) for clause in table.iterfind("input")]
            if not (clauses := table.findall("output")):
                raise RulenetError("it has no output")
            outputs = [self._output(clause, decision, len(clauses) == 1) for clause in clauses]
            rows = enumerate(table.iterfind("rule"), 1)
            names = [clause.name for clause in inputs], [clause.name for clause in outputs]
            rules = [self._rule(number, row, *names) for number, row in rows]
            return DecisionTable(name, policy, inputs, outputs, rules)

    def _input(self, clause: Element, decision: Element) -> InputClause | FixedClause:
        expression = _tidy(clause.findtext("inputExpression/text"))
        if not (name := expression or _tidy(clause.get(_INPUT_VARIABLE) or clause.get("label"))):
            raise RulenetError("an input has no expression")
        with suppress(RulenetError):
            if expression:
                return FixedClause(name, parse_constant(expression))
        origin = self._origin(name, decision)
        free = bool(expression) and not origin and name not in self._data
        if free and _NAMELESS.fullmatch(name) and re.search(r'[\d"(]|true|false', name):
            raise RulenetError(f"the input `{name}` is computed from constants", "write its value")
        head, *fields = name.split(".")
        types = self._types_of(clause.find("inputExpression"))
        types += self._types_of(self._data.get(head, clause).find("variable"), *fields)
        computed = free and bool(_OPERATOR.search(name))
        return InputClause(checked_name(name), self._allowed(clause, name, types), origin, computed)

    def _output(self, clause: Element, decision: Element, alone: bool) -> OutputClause:
        name = _tidy(clause.get("name")) or _name(decision) * alone or _tidy(clause.get("label"))
        if not name:
            raise RulenetError("an output has no name")
        text = clause.findtext("defaultOutputEntry/text", "")
        default = _parsed(self._result, text, f"the default of `{name}`")
        types = self._types_of(clause)
        types += self._types_of(decision.find("variable"), *([] if alone else [name]))
        return OutputClause(checked_name(name), self._allowed(clause, name, types), default)

    def _result(self, text: str) -> str | None:
        return constant.text if (constant := self._constant(text)) else None

    def _types_of(self, typed: Element | None, *fields: str) -> list[Element]:
        """An element, or a field within it, and the item definitions that it inherits from."""
        types: list[Element] = []
        while typed is not None and typed not in types:
            types.append(typed)
            base = typed.get("typeRef") or typed.findtext("typeRef", "")
            typed = self._types.get(base.strip().rpartition(":")[2])
        if not fields:
            return types
        parts = (part for type in types for part in type.iterfind("itemComponent"))
        return self._types_of(next((p for p in parts if _name(p) == fields[0]), None), *fields[1:])

    def _allowed(self, clause: Element, name: str, types: list[Element]) -> Entry:
        """The values that the clause lists, or else those that all its types allow."""
        own = clause.findtext(f"{clause.tag}Values/text", "").strip()
        paths = "allowedValues/text", "typeConstraint/text"
        texts = [own] if own else [type.findtext(path, "") for type in types for path in paths]
        entries = [_parsed(self._entry, text, f"the values of `{name}`") for text in texts]
        if not (limits := [entry for entry in entries if entry.constants or entry.ranges]):
            return ANYTHING
        if any(limit.negated for limit in limits):
            raise RulenetError(f"the values of `{name}` are given by not(…)", "list them")
        if (allowed := reduce(Entry.narrowed, dict.fromkeys(limits))) == Entry():
            raise RulenetError(f"the types of `{name}` have no value in common")
        return allowed

    def _rule(
        self, number: int, rule: Element, inputs: list[str], outputs: list[str]
    ) -> DecisionRule:
        def entries(tag: str, names: list[str], parse: Callable[[str], T]) -> list[T]:
            texts = [entry.findtext("text", "") for entry in rule.iterfind(f"{tag}Entry")]
            if len(texts) != len(names):
                raise RulenetError(f"row {number} has {len(texts)} {tag} cells, not {len(names)}")
            named = zip(texts, names, strict=True)
            return [_parsed(parse, text, f"row {number}, column `{name}`") for text, name in named]

        tests = entries("input", inputs, self._entry)
        remarks = [*rule.iterfind("description"), *rule.iterfind("annotationEntry/text")]
        remark = _tidy(" ".join(part.text or "" for part in remarks))
        return DecisionRule(number, tests, entries("output", outputs, self._result), remark)

    def _origin(self, expression: str, decision: Element) -> Origin | None:
        """The nearest required output of this name. Camunda 7 sees those required indirectly."""
        if expression in map(_name, self._links(decision, "inputData")):
            return None
        path = re.sub(r" ?\. ?", ".", expression.replace("`", ""))
        if not any(name in expression or name in path for name in self._names):
            return None
        required, seen = self._required[decision], set()
        while required:
            scope = [pair for other in required for pair in self._names_of(other)]
            found = {origin for name, origin in scope if name in (expression, path)}
            if len(found) > 1:
                outputs = listing(sorted(f"{t.name}.{t.outputs[i].name}" for t, i in found))
                raise RulenetError(
                    f"the input `{expression}` could be any of {outputs}", "write one"
                )
            if found or expression in self._data:
                return next(iter(found), None)
            for name, (table, _) in scope:
                if _mentions(expression, name):
                    message = f"the input `{expression}` is computed from the table `{table.name}`"
                    raise RulenetError(message, "an input can only name another table's output")
            seen.update(required)
            required = list({far for near in required for far in self._required[near]} - seen)
        return None

    def _names_of(self, decision: Element) -> Iterator[tuple[str, Origin]]:
        """DMN calls a result by the decision's variable, Camunda 8 by its id, and 7 by its own."""
        table, variables = self._tables[decision], map(_name, decision.iterfind("variable"))
        owners = {table.name, decision.get("id", ""), *variables} - {""}
        for position, (output, *_) in enumerate(table.outputs):
            for name in (output, *owners, *(f"{owner}.{output}" for owner in owners)):
                yield name, (table, position)


def _mentions(expression: str, name: str) -> bool:
    """The name stands in it, and not as some words of a longer name."""
    expression, name = (re.sub(rf"{_KEYWORD}|\.\.", ";", text) for text in (expression, name))
    alone = rf"(^|[^\w.\s])\s*{re.escape(name)}\s*($|[^\w\s])"
    return name in expression and bool(re.search(alone, expression))


def _parsed(parse: Callable[[str], T], text: str, place: str) -> T:
    try:
        return parse(text)
    except RulenetError as error:
        raise RulenetError(f"{place}, cell `{abridged(_tidy(text))}`: {error}") from None


def _name(element: Element) -> str:
    return _tidy(element.get("name") or element.get("id"))


def _tidy(text: str | None) -> str:
    return " ".join(unicodedata.normalize("NFC", text or "").split())
