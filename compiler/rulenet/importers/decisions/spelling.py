"""Expressions as rule text, so that no text is taken for a field, nor a field for text."""

from collections.abc import Container
from dataclasses import replace

from rulenet.expression import FIELD, Expression, Type
from rulenet.importers.decisions.columns import Written
from rulenet.importers.decisions.values import NO, YES, fixed
from rulenet.language import unparse

_OF_OPERAND = 4  # the rank of what can stand beside `&`


class Speller:
    def __init__(self, lets: dict[str, Expression], fields: Container[str]) -> None:
        self._lets, self._fields = lets, fields
        self.used: dict[str, None] = {}
        self.let_lines: list[str] = []

    def expression(self, part: Expression, rank: int = 0) -> str:
        for name in part.fields():
            if name not in self.used:
                self.used[name] = None
                if name in self._lets:
                    line = f"let {unparse.spell(name)} = {self.expression(self._lets[name])}"
                    self.let_lines.append(line)
        return unparse.expression(self._unmistakable(part), rank)

    def entry(self, part: Expression) -> str:
        """Of a list, where a name alone would be text."""
        if part.function == FIELD:
            nothing = fixed("" if part.type is Type.TEXT else 0.0)
            part = Expression("+", part.type, (part, nothing))
        return self.expression(part)

    def condition(self, test: Expression) -> Written:
        """As the network's own logic, which needs no guard against blanks."""
        if test.is_constant:
            return bool(test.value)
        name, operands = _as_logic(test)
        if name == "not":
            inner = operands[0]
            if inner.function == "blank":
                return f"{self.expression(inner.operands[0], _OF_OPERAND + 2)} != ?"
            return f"!({self.condition(inner)})"
        if name not in ("and", "or"):
            return self.expression(test, _OF_OPERAND)
        if name == "or" and (words := _words(operands)):
            subject = self.expression(operands[0].operands[0], _OF_OPERAND + 2)
            return unparse.one_of(subject, words)
        parts = list(dict.fromkeys(str(self.condition(x)) for x in _flattened(name, test)))
        return " & ".join(parts) if name == "and" else unparse.either(parts)

    def _unmistakable(self, part: Expression) -> Expression:
        if part.is_constant and isinstance(text := part.value, str):
            is_taken = (text in self._fields or text in self._lets) and unparse.spell(text) != text
            return (
                Expression("+", Type.TEXT, (fixed(text[0]), fixed(text[1:]))) if is_taken else part
            )
        if not part.operands:
            return part
        operands = [self._unmistakable(operand) for operand in part.operands]
        if part.function == "=" and operands[1].type is Type.TEXT and operands[1].function == FIELD:
            operands[1] = Expression("+", Type.TEXT, (operands[1], fixed("")))
        return replace(part, operands=tuple(operands))


def _as_logic(test: Expression) -> tuple[str, tuple[Expression, ...]]:
    if test.function == "if" and not all(x.is_constant for x in test.operands[1:]):
        condition, then, otherwise = test.operands
        if otherwise == NO or then == YES:
            return ("and", (condition, then)) if otherwise == NO else ("or", (condition, otherwise))
    return test.function, test.operands


def _flattened(name: str, test: Expression) -> list[Expression]:
    own, operands = _as_logic(test)
    if own != name or (own == "or" and _words(operands)):
        return [test]
    return [x for operand in operands for x in _flattened(name, operand)]


def _words(tests: tuple[Expression, ...]) -> list[str]:
    """The texts that one field is compared with, if that is all that the tests do."""
    words = []
    for test in tests:
        if test.function != "=" or test.operands[0] != tests[0].operands[0]:
            return []
        subject, text = test.operands
        is_text = text.is_constant and isinstance(text.value, str) and unparse.is_name(text.value)
        if subject.function != FIELD or not is_text:
            return []
        words.append(unparse.quote(str(text.value)))
    return words
