"""The decisions of a DMN file."""

import re
from collections.abc import Iterator
from functools import reduce
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser, fromstring

from rulenet.errors import RulenetError
from rulenet.expression import Type
from rulenet.importers import checked_name
from rulenet.importers.decisions import feel
from rulenet.importers.decisions.entries import ANYTHING, Entry, entry_of
from rulenet.importers.decisions.feel import ANY, NULL, Node, tidy
from rulenet.importers.decisions.model import (
    AGGREGATORS,
    LISTING,
    SINGLE_HIT,
    Decision,
    DecisionRule,
    Decisions,
    DecisionTable,
    InputClause,
    OutputClause,
    within,
)
from rulenet.rulebase import abridged

_INPUT_VARIABLE = "{http://camunda.org/schema/1.0/dmn}inputVariable"
_JUEL = re.compile(r"[$#]\{(.*)\}", re.DOTALL)
_CODE = re.compile(r"[{};=]|&&|\|\||\w\(| [-+*/<>] ")
_BOXES = ("literalExpression", "decisionTable", "context", "invocation", "functionDefinition")
_OTHER_BOXES = ("list", "relation", "conditional", "filter", "for", "some", "every")
_TYPES = {"string": Type.TEXT, "boolean": Type.FLAG, "date": Type.DATE}
_TYPES |= dict.fromkeys(("number", "integer", "long", "double"), Type.NUMBER)
_MOMENT = re.compile(r"time|dateTime|date and time|.*[dD]uration")
_DEEPEST_FIELD = 4


def read_dmn(content: bytes) -> Decisions:
    try:
        root = fromstring(content, XMLParser(target=_Builder()))
    except (ParseError, ValueError, LookupError) as error:
        raise RulenetError(f"this is not well-formed XML: {error}") from None
    if root.find("decision") is None:
        raise RulenetError("it has no DMN decision")
    return _Reader(root).decisions()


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
        self._imports = [_name(part) for part in root.iterfind("import")]
        self._language = root.get("expressionLanguage", "feel")
        self._logical = [x for x in root if x.tag in ("decision", "businessKnowledgeModel")]
        named = (x for x in root.iter() if x is not root and x.tag != "itemDefinition")
        names = [tidy(x.get("name")) for x in named] + [x.get("id", "") for x in self._logical]
        self._parser = feel.Parser(names)

    def decisions(self) -> Decisions:
        decisions = {part: self._decision(part) for part in self._logical}
        imports = [Decision(name, Node("other", (), name)) for name in self._imports]
        for part, decision in decisions.items():
            required = self._links(part, "decision", "businessKnowledgeModel")
            decision.requires += [*map(decisions.__getitem__, required), *imports]
        fields = (self._fields(name, x.find("variable")) for name, x in self._data.items())
        words = dict(x for field in fields for x in field)
        moments = frozenset(name for name, word in words.items() if _MOMENT.fullmatch(word))
        types = {name: _TYPES.get(word) for name, word in words.items()}
        return Decisions(list(decisions.values()), types, moments)

    def _links(self, decision: Element, *tags: str) -> list[Element]:
        links = (x for part in decision if part.tag != "authorityRequirement" for x in part)
        hrefs = (x.get("href", "") for x in links if x.tag.startswith("required"))
        parts = (self._parts.get(href.rpartition("#")[2]) for href in hrefs)
        return [part for part in parts if part is not None and part.tag in tags]

    def _fields(self, name: str, typed: Element | None) -> Iterator[tuple[str, str]]:
        """Input data and its fields, each with the name of its basic type."""
        types = self._types_of(typed)
        is_list = any(x.get("isCollection") == "true" for x in types)
        yield name, _type_name(types[-1]) if types and not is_list else ""
        for part in (x for type in types for x in type.iterfind("itemComponent")):
            if name.count(".") < _DEEPEST_FIELD and not is_list:
                yield from self._fields(f"{name}.{_name(part)}", part)

    def _decision(self, part: Element) -> Decision:
        name, function = checked_name(_name(part)), part.find("encapsulatedLogic")
        logic = self._boxed(part, name) if function is None else self._function(function, name)
        if function is None and not any(x.tag in (*_BOXES, *_OTHER_BOXES) for x in part):
            logic = Node("data", (name,), name)  # a person makes this decision
        aliases = {part.get("id", ""), *map(_name, part.iterfind("variable"))} - {"", name}
        data = tuple(map(_name, self._links(part, "inputData")))
        return Decision(name, logic, tuple(sorted(aliases)), [], data)

    def _function(self, part: Element, name: str) -> Node:
        parameters = tuple(map(_name, part.iterfind("formalParameter")))
        is_feel = part.get("kind", "FEEL") == "FEEL"
        body = self._boxed(part, name) if is_feel else Node("other", (), name)
        return Node("function", (parameters, body), name)

    def _boxed(self, owner: Element, name: str) -> Node:
        """The logic that an element holds. Without any, the caller supplies its value."""
        box = next((x for x in owner if x.tag in (*_BOXES, *_OTHER_BOXES)), None)
        if box is None or box.tag in _OTHER_BOXES:
            return Node("other", (), name)
        if box.tag == "decisionTable":
            with within(f"table `{name}`"):
                return self._table(box, owner, name).node
        if box.tag == "functionDefinition":
            return self._function(box, name)
        if box.tag == "literalExpression":
            return self._cell(box, "expression", f"decision `{name}`")
        entries = []
        for entry in (*box.iterfind("contextEntry"), *box.iterfind("binding")):
            key = "".join(_name(x) for x in entry if x.tag in ("variable", "parameter"))
            value = self._boxed(entry, f"{name}.{key}" if key else name)
            entries.append(Node("entry", (key, value), key))
        if box.tag == "context":
            return Node("context", tuple(entries), name)
        return Node("call", (self._boxed(box, name), *entries), name)

    def _cell(self, part: Element | None, start: str, place: str) -> Node:
        if part is None or not (text := part.findtext("text", "").strip()):
            return ANY if start == "tests" else NULL
        if text == "-" and start == "expression":
            return NULL
        language = part.get("expressionLanguage") or self._language
        if juel := _JUEL.fullmatch(text):
            language = "JUEL"
        try:
            if "feel" in language.lower():
                return self._parser.parse(text, start)
            return self._script(juel[1] if juel else text, start, language)
        except RulenetError as error:
            raise RulenetError(f"{place}, cell `{abridged(tidy(text))}`: {error}") from None

    def _script(self, text: str, start: str, language: str) -> Node:
        help = "only a plain name or constant is read; write the rest in FEEL"
        refusal = RulenetError(f"this is a script in {language}", help)
        try:
            node = self._parser.parse(text, start)
        except RulenetError:
            raise refusal from None
        is_name = all(x.kind in ("name", "path") and " " not in x.text for x in node.walk())
        if not (entry_of(node) if start == "tests" else is_name or node.kind == "constant"):
            raise refusal
        return node

    def _table(self, table: Element, owner: Element, name: str) -> DecisionTable:
        policy = table.get("hitPolicy", "UNIQUE").replace("_", " ")
        policy = (policy == "COLLECT" and table.get("aggregation")) or policy
        if policy not in (known := (*SINGLE_HIT, *LISTING, *AGGREGATORS)):
            raise RulenetError(f"there is no hit policy {policy}", f"there are {', '.join(known)}")
        inputs = [self._input(clause) for clause in table.iterfind("input")]
        if not (clauses := table.findall("output")):
            raise RulenetError("it has no output")
        alone = name if len(clauses) == 1 else ""
        outputs = [self._output(clause, owner, alone) for clause in clauses]
        names = [abridged(x.expression.text) for x in inputs], [x.name for x in outputs]
        rules = [self._rule(i, row, *names) for i, row in enumerate(table.iterfind("rule"), 1)]
        used = [
            i for i, x in enumerate(outputs) if x.name or any(r.results[i] != NULL for r in rules)
        ]
        if not (used and all(outputs[i].name for i in used)):
            raise RulenetError("an output has no name")
        for position, clause in enumerate(inputs):
            entries = (entry_of(row.tests[position]) for row in rules)
            if not clause.expression.text and any(x and x != ANYTHING for x in entries):
                raise RulenetError(f"input {position + 1} has tests, but no expression")
        columns = [*range(len(inputs)), *(len(inputs) + i for i in used)]
        rules = [
            row._replace(
                results=[row.results[i] for i in used], cells=tuple(row.cells[i] for i in columns)
            )
            for row in rules
        ]
        return DecisionTable(name, policy, inputs, [outputs[i] for i in used], rules)

    def _input(self, clause: Element) -> InputClause:
        part, variable = clause.find("inputExpression"), tidy(clause.get(_INPUT_VARIABLE))
        if part is not None and (text := tidy(part.findtext("text"))):
            try:
                node = self._cell(part, "expression", "an input")
            except RulenetError:
                if part.get("expressionLanguage") or _CODE.search(text):
                    raise
                node = feel.name(checked_name(text))  # a heading, such as `Weight in €`
        elif label := variable or tidy(clause.get("label")):
            node = feel.name(checked_name(label))
        else:
            node = NULL._replace(text="")
        head, *fields = node.text.split(".")
        types = self._types_of(part)
        types += self._types_of(self._data.get(head, clause).find("variable"), *fields)
        if any(x.get("isCollection") == "true" for x in types):
            raise RulenetError(f"the input `{node.text}` is a list", "a column tests one value")
        allowed = self._allowed(clause, node.text, types)
        return InputClause(node, allowed, variable or "cellInput", tidy(clause.get("label")))

    def _output(self, clause: Element, owner: Element, alone: str) -> OutputClause:
        name = tidy(clause.get("name")) or alone or tidy(clause.get("label"))
        default = self._cell(
            clause.find("defaultOutputEntry"), "expression", f"the default of `{name}`"
        )
        types = self._types_of(clause)
        types += self._types_of(owner.find("variable"), *([] if alone else [name]))
        return OutputClause(
            name and checked_name(name), self._allowed(clause, name, types), default
        )

    def _types_of(self, typed: Element | None, *fields: str) -> list[Element]:
        """An element, or a field within it, and the item definitions that it inherits from."""
        types: list[Element] = []
        while typed is not None and typed not in types:
            types.append(typed)
            typed = self._types.get(_type_name(typed))
        if not fields:
            return types
        parts = (part for type in types for part in type.iterfind("itemComponent"))
        return self._types_of(next((p for p in parts if _name(p) == fields[0]), None), *fields[1:])

    def _allowed(self, clause: Element, name: str, types: list[Element]) -> Entry:
        """The values that the clause lists, or else those that all its types allow."""
        parts = [
            x for x in clause.iterfind(f"{clause.tag}Values") if x.findtext("text", "").strip()
        ]
        parts = parts or [
            x for type in types for x in type if x.tag in ("allowedValues", "typeConstraint")
        ]
        entries = [entry_of(self._cell(x, "tests", f"the values of `{name}`")) for x in parts]
        if not all(entries):
            raise RulenetError(f"the values of `{name}` are not constants", "list them")
        if not (limits := [x for x in entries if x and (x.constants or x.ranges)]):
            return ANYTHING
        if any(limit.negated for limit in limits):
            raise RulenetError(f"the values of `{name}` are given by not(…)", "list them")
        if (allowed := reduce(Entry.narrowed, dict.fromkeys(limits))) == Entry():
            raise RulenetError(f"the types of `{name}` have no value in common")
        return allowed

    def _rule(
        self, number: int, rule: Element, inputs: list[str], outputs: list[str]
    ) -> DecisionRule:
        def cells(tag: str, names: list[str], start: str) -> list[Node]:
            if len(parts := rule.findall(f"{tag}Entry")) != len(names):
                raise RulenetError(f"row {number} has {len(parts)} {tag} cells, not {len(names)}")
            named = zip(parts, names, strict=True)
            return [self._cell(x, start, f"row {number}, column `{name}`") for x, name in named]

        remarks = [*rule.iterfind("description"), *rule.iterfind("annotationEntry/text")]
        remark = tidy(" ".join(part.text or "" for part in remarks))
        tests, results = cells("input", inputs, "tests"), cells("output", outputs, "expression")
        entries = [*rule.iterfind("inputEntry"), *rule.iterfind("outputEntry")]
        typed = tuple(entry.findtext("text", "").strip() for entry in entries)
        return DecisionRule(number, tests, results, remark, typed)


def _type_name(typed: Element) -> str:
    return (typed.get("typeRef") or typed.findtext("typeRef", "")).strip().rpartition(":")[2]


def _name(element: Element) -> str:
    return tidy(element.get("name") or element.get("id"))
