"""SQL expressions that share their parts, and their text, in DuckDB's dialect."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from sqlglot import exp

from rulenet.schema import format_number

_REPEATED_SIZE = 120  # characters, past which a part that is used again gets a name
_DEPTH = 12  # SQLite's parser goes little deeper
_WIDTH = 40


def _operator(sign: str, mirrored: bool = False) -> Callable[[Any, Any], "Term"]:
    template = f"({{1}} {sign} {{0}})" if mirrored else f"({{0}} {sign} {{1}})"
    return lambda a, b: Term(template, a, b)


class Term:
    """It computes as numpy does, so that the functions of `expression` can build one."""

    def __init__(self, template: str, *operands: Any) -> None:
        self.template, self.operands = template, tuple(map(term, operands))

    @cached_property
    def uses(self) -> list[int]:
        return [self.template.count(f"{{{i}}}") for i in range(len(self.operands))]

    __add__, __sub__, __mul__, __truediv__ = map(_operator, "+-*/")
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))
    __eq__, __ne__ = map(_operator, ("=", "<>"))  # type: ignore[assignment]
    __and__, __or__ = map(_operator, ("AND", "OR"))
    __rsub__, __rmul__ = _operator("-", True), _operator("*", True)
    __hash__ = object.__hash__

    def __rpow__(self, base: float) -> "Term":
        return Term("POWER({0}, {1})", double(base), self)

    def __neg__(self) -> "Term":
        return Term("(0 - {0})", self)

    def __abs__(self) -> "Term":
        return Term("ABS({0})", self)

    def __invert__(self) -> "Term":
        return Term("(NOT {0})", self)

    @property
    def is_null(self) -> "Term":
        return Term("({0} IS NULL)", self)


class Terms:
    """What the functions need of numpy."""

    @staticmethod
    def where(test: Term, then: Any, otherwise: Any) -> Term:
        return case([(test, then)], otherwise)

    @staticmethod
    def maximum(a: Term, b: Term) -> Term:
        return case([(a >= b, a), (a < b, b)])

    @staticmethod
    def floor(x: Any) -> Term:
        return Term("FLOOR({0})", x)

    @staticmethod
    def log10(x: Term) -> Term:
        return Term("(LN({0}) / LN(10))", x)


def term(value: Any) -> Term:
    if isinstance(value, Term):
        return value
    if value is None or value != value:
        return Term("NULL")
    if isinstance(value, bool | str):
        return Term(exp.convert(value).sql("duckdb"))
    text = format_number(max(-1e308, min(value, 1e308)) if math.isinf(value) else value)
    text += "e0" * ("." in text and "e" not in text)  # which makes it a float, not a decimal
    return Term(f"({text})" if value < 0 else text)


def identifier(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("duckdb")


def double(x: Any) -> Term:
    return Term("CAST({0} AS DOUBLE)", x)


def case(branches: Iterable[tuple[Any, Any]], otherwise: Any = None) -> Term:
    parts = [part for branch in branches for part in branch]
    whens = "".join(f" WHEN {{{i}}} THEN {{{i + 1}}}" for i in range(0, len(parts), 2))
    if otherwise is None and parts:
        return Term(f"CASE{whens} END", *parts)
    return (
        Term(f"CASE{whens} ELSE {{{len(parts)}}} END", *parts, otherwise)
        if parts
        else term(otherwise)
    )


def either(test: Term, then: Any, otherwise: Any) -> Term:
    """Null where the test is."""
    return Term("CASE {0} WHEN TRUE THEN {1} WHEN FALSE THEN {2} END", test, then, otherwise)


def joined(sign: str, terms: Iterable[Term], empty: Any, function: str = "") -> Term:
    parts = list(terms)
    if len(parts) < 2:
        return parts[0] if parts else term(empty)
    if len(parts) > _WIDTH:
        runs = (parts[i : i + _WIDTH] for i in range(0, len(parts), _WIDTH))
        return joined(sign, (joined(sign, run, empty, function) for run in runs), empty, function)
    return Term(
        function + "(" + f" {sign} ".join(f"{{{i}}}" for i in range(len(parts))) + ")", *parts
    )


def among(x: Term, values: Iterable[Any]) -> Term:
    listed = list(values)
    places = ", ".join(f"{{{i}}}" for i in range(1, len(listed) + 1))
    return Term(f"({{0}} IN ({places}))" if listed[1:] else "({0} = {1})", x, *listed)


def text_of(root: Term, barrier: str) -> str:
    """Parts that are used again are computed once, in the steps of a subquery.

    `barrier` ends each step, and keeps the database from writing them out after all.
    """
    order, uses, pending = [], Counter[int](), [(root, False)]
    seen: set[int] = set()
    while pending:
        part, done = pending.pop()
        if done:
            order.append(part)
        elif id(part) not in seen:
            seen.add(id(part))
            pending += [(part, True), *((x, False) for x in part.operands)]
            for operand, count in zip(part.operands, part.uses, strict=True):
                uses[id(operand)] += count
    steps: list[list[str]] = []
    written: dict[
        int, tuple[str, int, int]
    ] = {}  # the text, its depth, and the steps that it needs
    for part in order:
        if not part.operands:
            written[id(part)] = part.template, 0, 0
            continue
        texts, depths, needs = zip(*(written[id(x)] for x in part.operands), strict=True)
        text, depth, step = part.template.format(*texts), max(depths) + 1, max(needs)
        if part is not root and (
            depth > _DEPTH or (uses[id(part)] > 1 and len(text) > _REPEATED_SIZE)
        ):
            steps += [[]] * (step == len(steps))
            name = f"rulenet_{len(written)}"
            steps[step].append(f"{text} AS {name}")
            text, depth, step = name, 0, step + 1
        written[id(part)] = text, depth, step
    if not steps:
        return written[id(root)][0]
    selects = [f"{', '.join(steps[0])}"]
    selects += [f"*, {', '.join(step)} FROM step{i}" for i, step in enumerate(steps[1:], 1)]
    named = ", ".join(f"step{i} AS (SELECT {x} {barrier})" for i, x in enumerate(selects, 1))
    return f"(WITH {named} SELECT {written[id(root)][0]} FROM step{len(steps)})"
