"""What each FEEL name stands for. Contexts are opened and knowledge models inlined."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from rulenet.errors import RulenetError, listing
from rulenet.importers.decisions.feel import NULL, Node
from rulenet.importers.decisions.model import Decision, Decisions, DecisionTable


@dataclass(eq=False)
class Scope:
    names: dict[str, list["Bound"]] = field(default_factory=dict)
    outer: "Scope | None" = None
    label: str = ""  # tells its local names from others that are spelled alike

    def find(self, name: str) -> "Bound | None":
        if len(found := self.names.get(name, ())) > 1:
            either = listing(sorted(bound.node.text for bound in found))
            raise RulenetError(f"`{name}` could be any of {either}", "write one")
        return found[0] if found else self.outer.find(name) if self.outer else None


class Bound(NamedTuple):
    node: Node
    scope: Scope


def data(name: str) -> Bound:
    return Bound(Node("data", (name,), name), _NOWHERE)


def result(table: DecisionTable, position: int) -> Node:
    return Node("result", (table, position), f"{table.name}.{table.outputs[position].name}")


_NOWHERE = Scope()


class Scopes:
    def __init__(self, decisions: Decisions) -> None:
        self._data = decisions.types
        self.of, self.resolve = cache(self._of), cache(self._resolve)
        self.entries = cache(self._entries)

    def _of(self, decision: Decision) -> Scope:
        """The nearest decisions come first. Camunda 7 sees those that are required indirectly."""
        names = {name: [data(name)] for name in decision.data}
        required, seen = decision.requires, set[Decision]()
        while required:
            level: dict[str, dict[Bound, None]] = {}
            for other in required:
                logic, scope = other.logic, self.of(other)
                table: Any = logic.parts[0] if logic.kind == "table" else None
                for position, output in enumerate(table.outputs if table else ()):
                    level.setdefault(output.name, {})[Bound(result(table, position), scope)] = None
                for name in (other.name, *other.aliases):
                    if not (table and len(table.outputs) == 1 and name == table.outputs[0].name):
                        level.setdefault(name, {})[Bound(logic, scope)] = None
            hidden = self._data if seen else ()
            names = {name: [*x] for name, x in level.items() if name not in hidden} | names
            seen.update(required)
            required = list({far: None for x in required for far in x.requires if far not in seen})
        return Scope(names)

    def _entries(self, context: Node, scope: Scope) -> dict[str, Bound]:
        """Each sees those before it. The one without a name is the result."""
        entries = {}
        for entry in context.parts:
            name, node = entry.parts
            entries[name] = bound = Bound(node, scope)
            scope = Scope({name: [bound]}, scope, scope.label or context.text)
        return entries

    def _resolve(self, node: Node, scope: Scope) -> Bound:
        """Follows names, paths and calls as far as they go without computing."""
        match node.shape:
            case "name", name:
                return self.resolve(*bound) if (bound := scope.find(name)) else data(name)
            case "table", table if len(table.outputs) == 1:
                return Bound(result(table, 0), scope)
            case "context", *_ if "" in (entries := self.entries(node, scope)):
                return self.resolve(*entries[""])
            case "path", base, key:
                return self._member(self.resolve(base, scope), key) or Bound(node, scope)
            case "call", callee, *arguments:
                function, home = self.resolve(callee, scope)
                if function.kind == "function":
                    parameters, body = function.parts
                    named = dict(x.parts for x in arguments if x.kind == "entry")
                    given = named or dict(zip(parameters, arguments, strict=False))
                    names = {x: [Bound(given.get(x, NULL), scope)] for x in parameters}
                    label = f"{scope.label}: {node.text}".removeprefix(": ")
                    return self.resolve(body, Scope(names, home, label))
        return Bound(node, scope)

    def _member(self, base: Bound, key: str) -> Bound | None:
        node, scope = base
        if node.kind == "data":
            is_scalar = self._data.get(node.text) is not None
            return None if is_scalar else data(f"{node.text}.{key}")
        if node.kind == "context":
            return self.resolve(*self.entries(node, scope).get(key, Bound(NULL, scope)))
        if node.kind in ("table", "result"):
            for position, output in enumerate(node.parts[0].outputs):
                if output.name == key:
                    return Bound(result(node.parts[0], position), scope)
        return base if node == NULL else None
