"""The fault trees of an Open-PSA file, as rule text."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from rulenet import limits
from rulenet.errors import RulenetError, printable
from rulenet.importers import checked_name
from rulenet.language.unparse import input_line, output_lines, spell
from rulenet.schema import Input, Output, Policy
from rulenet.words import as_number

ROOT = re.compile(r"<(opsa-mef|open-psa)[\s/>]")
MISSION_HOURS = 8760

_CONTAINERS = ("define-fault-tree", "define-component", "model-data")
_EVENTS = ("gate", "basic-event", "house-event")
_REMARKS = ("label", "attributes")
_SIGNS = {"and": " & ", "or": " | ", "xor": " xor ", "nand": " & ", "nor": " | ", "iff": " xor "}
_ARITIES = {"not": 1, "imply": 2, "iff": 2}
_TRUTH = {"true": 1.0, "1": 1.0, "false": 0.0, "0": 0.0}
_ALWAYS = "(true)"  # rules have no constants, so this is a house event
_READ = "gates, house events, and constant or exponential basic events are read"


def open_psa_rules(content: bytes, filename: str) -> str:
    try:
        return "\n".join(_Model(_root(content)).lines()) + "\n"
    except RulenetError as error:
        raise RulenetError(f"{filename}: {error}") from None


def _root(content: bytes) -> Element:
    def doctype(_: str, system: str | None, public: str | None, has_subset: int) -> None:
        if system or public or has_subset:
            raise RulenetError("its DOCTYPE has a DTD", "none is needed, and entities are not read")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.StartDoctypeDeclHandler = doctype
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise RulenetError(f"this is not well-formed XML: {error}") from None
    return builder.close()


class _Definition(NamedTuple):
    kind: str
    name: str  # its whole path, if it is private
    scope: str  # the path of its container, with the last dot
    element: Element

    def fault(self, message: str, help: str = "") -> RulenetError:
        return RulenetError(f"the {self.kind} `{self.name}` {message}", help)

    def refusal(self, part: Element) -> RulenetError:
        return self.fault(f"has a `{part.tag}`, which cannot be imported", _READ)

    @property
    def body(self) -> Element | None:
        if len(parts := _parts(self.element)) > 1:
            raise self.fault("is defined in more than one way")
        return parts[0] if parts else None


def _parts(element: Element) -> list[Element]:
    return [part for part in element if part.tag not in _REMARKS]


class _Model:
    def __init__(self, root: Element) -> None:
        self._events: dict[str, _Definition] = {}
        # By whether it is a parameter, and by each name that reaches it from anywhere
        self._named: dict[tuple[bool, str], _Definition] = {}
        self._read: set[str] = set()
        self._uses_mission_time = self._uses_constant = False
        self._collect(root, "", "public", 0)

    def _collect(self, container: Element, scope: str, role: str, depth: int) -> None:
        _require_shallow(depth)
        for part in _parts(container):
            kind, name = part.tag.removeprefix("define-"), part.get("name", "")
            if part.tag in _CONTAINERS:
                inner = scope if part.tag == "model-data" else f"{scope}{name}."
                self._collect(part, inner, part.get("role", role), depth + 1)
            elif kind in (*_EVENTS, "parameter") and kind != part.tag:
                name = checked_name(name)
                known_as = scope + name if part.get("role", role) == "private" else name
                definition = _Definition(kind, known_as, scope, part)
                for key in {(kind == "parameter", x) for x in (known_as, scope + name)}:
                    if self._named.setdefault(key, definition) is not definition:
                        raise definition.fault("is defined twice")
                if kind in _EVENTS:
                    self._events[known_as] = definition
            else:
                named = f" `{printable(name)}`" if name else ""
                raise RulenetError(f"the `{part.tag}`{named} cannot be imported", _READ)

    def lines(self) -> Iterator[str]:
        gates = [event for event in self._events.values() if event.kind == "gate"]
        if not gates:
            raise RulenetError("it has no gate")
        rules = [f"if {self._gate(gate)} then {spell(gate.name)}" for gate in gates]
        inputs = [self._input(event) for event in self._events.values() if event.kind != "gate"]
        if self._uses_mission_time:
            yield f"# The mission time is {MISSION_HOURS} hours."
        yield from map(input_line, inputs + [Input(_ALWAYS, chances=(1.0,))] * self._uses_constant)
        for top in (gate for gate in gates if gate.name not in self._read):
            yield from output_lines(Output(top.name, policy=Policy.YES_NO))
        yield from rules

    def _gate(self, gate: _Definition) -> str:
        if (formula := gate.body) is None:
            raise gate.fault("has no formula")
        return self._formula(formula, gate, 0)

    def _formula(self, formula: Element, gate: _Definition, depth: int) -> str:
        """At any depth but 0, it can stand beside an operator."""
        _require_shallow(depth)
        if (tag := formula.tag) in (*_EVENTS, "event"):
            return spell(self._event(formula, gate))
        if tag == "constant":
            self._uses_constant = True
            return "!" * (not self._number(formula, gate, 0)[0]) + spell(_ALWAYS)
        if tag not in (*_SIGNS, *_ARITIES, "atleast"):
            raise gate.refusal(formula)
        operands = [self._formula(part, gate, depth + 1) for part in formula]
        if not operands or len(operands) != _ARITIES.get(tag, len(operands)):
            raise gate.fault(f"has an `{tag}` of {len(operands)} arguments")
        if tag == "not":
            return f"!{operands[0]}"
        if tag == "atleast":
            if not re.fullmatch("[0-9]{1,9}", least := formula.get("min", "").strip()):
                raise gate.fault("has an `atleast` whose `min` is no whole number")
            return f"atleast({int(least)}, {', '.join(operands)})"
        text = "!" + " | ".join(operands) if tag == "imply" else _SIGNS[tag].join(operands)
        return f"!({text})" if tag in ("nand", "nor", "iff") else f"({text})" if depth else text

    def _event(self, reference: Element, gate: _Definition) -> str:
        name, kind = checked_name(reference.get("name", "")), reference.get("type", reference.tag)
        event = self._find(name, gate)
        if event is None or kind not in (event.kind, "event"):
            help = "if another file defines it, copy that file's `model-data` into this one"
            raise gate.fault(f"reads the {kind} `{name}`, which is not defined", help)
        self._read.add(event.name)
        return event.name

    def _find(self, name: str, user: _Definition, parameter: bool = False) -> _Definition | None:
        return self._named.get((parameter, user.scope + name)) or self._named.get((parameter, name))

    def _input(self, event: _Definition) -> Input:
        if (expression := event.body) is None:
            return Input(event.name, chances=(0.0,) * (event.kind == "house-event"))
        if expression.tag == "exponential":
            chance = self._exponential(expression, event)
        else:
            chance, _ = self._number(expression, event, 0)
        if not 0 <= chance <= 1:
            raise event.fault(f"has the chance {chance:g}", "a chance lies from 0 to 1")
        return Input(event.name, chances=(chance,))

    def _number(self, part: Element, owner: _Definition, depth: int) -> tuple[float, str | None]:
        """Its value, and its unit if it has one."""
        _require_shallow(depth)
        match part.tag:
            case "float" | "int" | "bool" | "constant":
                text = part.get("value", "").strip()
                number = as_number(text) if part.tag in ("float", "int") else _TRUTH.get(text)
                if number is None:
                    raise owner.fault(f"has `{printable(text)[:80]}` for a {part.tag}")
                return number, None
            case "system-mission-time":
                self._uses_mission_time = True
                return MISSION_HOURS, part.get("unit", "hours")
            case "parameter":
                parameter = self._find(name := part.get("name", ""), owner, parameter=True)
                if parameter is None or (body := parameter.body) is None:
                    raise owner.fault(f"reads the parameter `{name}`, which is not defined")
                number, unit = self._number(body, parameter, depth + 1)
                return number, parameter.element.get("unit", unit)
        raise owner.refusal(part)

    def _exponential(self, part: Element, owner: _Definition) -> float:
        if len(part) != 2:
            raise owner.fault("has an `exponential` that is not of a rate and a time")
        (rate, per), (time, unit) = (self._number(x, owner, 0) for x in part)
        if per and unit and per != f"{unit}-1":
            raise owner.fault(f"has a rate in {per} and a time in {unit}", "give both in hours")
        if rate < 0 or time < 0:
            raise owner.fault("has a rate or a time below 0")
        return -math.expm1(-rate * time)


def _require_shallow(depth: int) -> None:
    if depth > limits.NESTING:
        raise RulenetError(f"it nests more than {limits.NESTING} deep, or a parameter reads itself")
