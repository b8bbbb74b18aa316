"""Outputs whose conclusions are amounts: numbers, text and dates, and sums and lists of them."""

from collections import Counter, defaultdict

from lark import Token

from rulenet.expression import CONSTANT, Expression, Type
from rulenet.language import unparse
from rulenet.language.fields import TYPE_NAMES, Fields, described, settled
from rulenet.language.syntax import (
    Conclusion,
    Mistake,
    OutputDeclaration,
    Problems,
    RuleFile,
    type_name,
)
from rulenet.schema import GATHERING, Output, Policy

KIND_NAMES = (*TYPE_NAMES, *GATHERING)
_ONE = Expression(CONSTANT, Type.INTEGER, value=1.0)


class Amounts:
    """`outputs` are the computed ones, declared or not. `positions` go by a conclusion's start."""

    def __init__(self, file: RuleFile, fields: Fields, problems: Problems) -> None:
        self.outputs: dict[str, Output] = {}
        self.positions: dict[int | None, int] = {}
        self._fields, self._problems = fields, problems
        by_subject: dict[str, list[Conclusion]] = defaultdict(list)
        for conclusion in file.conclusions:
            if conclusion.subject is not None:
                by_subject[conclusion.subject.value].append(conclusion)
        self._defaults = {c.value.start_pos for _, defaults in file.defaults for c in defaults}

        declared = {declaration.name.value: declaration for declaration in file.outputs}
        for name in declared | by_subject:
            with problems:
                conclusions = by_subject.get(name, [])
                if fields.is_let(name):
                    self._report(declared.get(name), conclusions)
                elif kind := self._kind(declared.get(name), conclusions):
                    self._add(name, kind, conclusions)

    def _report(self, declaration: OutputDeclaration | None, conclusions: list[Conclusion]) -> None:
        if declaration is None or conclusions:
            name = conclusions[0].subject or conclusions[0].value
            raise Mistake(name, f"`{name}` is computed by `let`", "a rule cannot conclude it")
        name = declaration.name
        if declaration.policy is not Policy.YES_NO or declaration.entries[0].chance:
            raise Mistake(name, f"`{name}` is declared twice", f"`output {name}` alone reports it")
        value = settled(self._fields.typed(name.update("NAME"), None))
        self.outputs[name.value] = Output(name.value, ("value",), Policy.REPORT, amounts=(value,))

    def _kind(
        self, declaration: OutputDeclaration | None, conclusions: list[Conclusion]
    ) -> str | None:
        """The word that declares it, or would. None for an output of plain values."""
        computed = [c for c in conclusions if c.adds or c.expression or c.value.type == "BLANK"]
        if declaration is not None:
            kind = (
                type_name(declaration.entries, KIND_NAMES)
                if declaration.policy is Policy.ANY
                else None
            )
            if computed and not kind:
                name, word = (
                    unparse.spell(declaration.name),
                    "sum" if computed[0].adds else "number",
                )
                help = f"to compute it, declare it as in `output {name}: {word}`"
                raise Mistake(
                    computed[0].value, f"`{declaration.name}` takes one of its values", help
                )
            return kind
        computed += [
            c for c in conclusions if c.value.type == "NAME" and self._fields.is_let(c.value)
        ]
        if not computed or conclusions[0].subject in self._fields.known:
            return None
        kind = self._amount(computed[0], computed[0].adds, None).type
        if computed[0].adds:
            return Policy.SUM if kind.is_number else Policy.LIST
        return Type.NUMBER if kind.is_number else kind

    def _add(self, name: str, kind: str, conclusions: list[Conclusion]) -> None:
        policy = Policy(kind) if kind in GATHERING else Policy.ANY
        wanted = (
            Type(kind) if policy is Policy.ANY else None if policy is Policy.LIST else Type.NUMBER
        )
        amounts: list[Expression] = []
        places: dict[Expression, int] = {}
        for conclusion in conclusions:
            self.positions[conclusion.value.start_pos] = 0
            with self._problems:
                self._check_sign(name, policy, conclusion)
                amount = (
                    _ONE
                    if policy is Policy.COUNT
                    else self._amount(conclusion, policy is Policy.LIST, wanted)
                )
                if amount.value is not None:
                    wanted = self._check_type(name, wanted, amount, conclusion.value)
                if policy is not Policy.ANY or amount not in places:
                    places[amount] = len(amounts)
                    amounts.append(amount)
                self.positions[conclusion.value.start_pos] = places[amount]
        blank = Expression(CONSTANT, wanted or Type.TEXT)
        amounts = [blank if amount.value is None else amount for amount in amounts] or [blank]
        self.outputs[name] = Output(name, _labels(amounts, policy), policy, amounts=tuple(amounts))

    def _amount(self, conclusion: Conclusion, listed: bool, wanted: Type | None) -> Expression:
        """In a list, a bare word is text, whatever else bears that name."""
        part = conclusion.expression or conclusion.value
        if listed and isinstance(part, Token) and part.type in ("NAME", "STRING"):
            return Expression(CONSTANT, Type.TEXT, value=part.value)
        return settled(self._fields.as_field(self._fields.typed(part, wanted)))

    def _check_sign(self, name: str, policy: Policy, conclusion: Conclusion) -> None:
        at, must_add = (
            conclusion.subject or conclusion.value,
            policy in (Policy.LIST, Policy.SUM, Policy.COUNT),
        )
        if must_add and conclusion.value.start_pos in self._defaults:
            help = "with no rule it is 0 or empty; add to it in an `else`"
            raise Mistake(at, f"the {policy} `{name}` takes no `otherwise`", help)
        if must_add and not conclusion.adds:
            raise Mistake(
                at, f"`{name}` is a {policy}", f"add to it with `{unparse.spell(name)} += …`"
            )
        if conclusion.adds and policy is Policy.ANY:
            help = f"write `=`, or declare `output {unparse.spell(name)}: sum`"
            raise Mistake(at, f"`{name}` is no sum or list", help)

    def _check_type(self, name: str, wanted: Type | None, amount: Expression, at: Token) -> Type:
        kind, wanted = amount.type, wanted or amount.type
        fits = kind is wanted or (kind.is_number and wanted.is_number)
        if not fits or kind is Type.GROUP:
            takes = "text, numbers or dates" if fits else described(wanted)
            raise Mistake(at, f"this is {described(kind)}", f"`{name}` takes {takes}")
        return wanted


def _labels(amounts: list[Expression], policy: Policy) -> tuple[str, ...]:
    """As in `+3`, and `+3 #2` for the next of the same."""
    labels, uses = [], Counter[str]()
    for amount in amounts:
        is_word = isinstance(amount.value, str) and unparse.is_name(amount.value)
        label = str(amount.value) if is_word else unparse.expression(amount)
        label = "null" if amount.value is None else label
        label = f"+{label}" if policy in (Policy.SUM, Policy.COUNT) and label[0] != "-" else label
        uses[label] += 1
        labels.append(label if uses[label] == 1 else f"{label} #{uses[label]}")
    return tuple(labels)
