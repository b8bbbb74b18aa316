"""Types the expressions, and makes a computed field of each that a rule tests or reports.

After it, a condition only tests names against constants.
"""

import math
from dataclasses import replace

from lark import Token

from rulenet import limits
from rulenet.errors import listing, suggestion
from rulenet.expression import (
    CONSTANT,
    FIELD,
    FUNCTIONS,
    Expression,
    Scalars,
    Type,
    evaluate,
    expected,
    is_blank,
    overload,
    tidied,
    usage,
)
from rulenet.language import unparse
from rulenet.language.parser import compared, day_number, finite
from rulenet.language.syntax import (
    Call,
    Condition,
    InputDeclaration,
    Logic,
    Mistake,
    OneOf,
    Problems,
    RuleFile,
    Within,
    ends_of,
    spanning,
    type_name,
)
from rulenet.schema import Field, format_number
from rulenet.words import TRUTH, Lookup, exact_number

TYPE_NAMES = (Type.NUMBER, Type.INTEGER, Type.DATE, Type.TEXT)
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "="}
_ARTICLES = {Type.FLAG: "yes or no", Type.TEXT: "text", Type.INTEGER: "a number"}
_INTERNAL = ("and", "or", "xor", "not", "if", "blank", "atleast")


def described(kind: Type) -> str:
    return _ARTICLES.get(kind, f"a {kind}")


def declared_field(declaration: InputDeclaration) -> Field:
    name, entries = declaration.name.value, declaration.entries
    if declaration.verbatim and (declaration.others or not type_name(entries, [Type.TEXT])):
        raise Mistake(declaration.verbatim, "only text is verbatim", "write `text verbatim`")
    if not entries:
        return Field(name, Type.FLAG)
    if declaration.others or not (word := type_name(entries, TYPE_NAMES)):
        return Field(name, Type.NUMBER if entries[0].range else Type.GROUP)
    field = Field(name, Type(word), entries[0].range, verbatim=bool(declaration.verbatim))
    if field.range and (field.type is Type.TEXT or not field.cut_at(())):
        raise Mistake(entries[0].value, f"no {word} lies in this range")
    return field


class Fields:
    """`known` has the fields that are declared, computed, or inferred from an expression."""

    def __init__(self, file: RuleFile, problems: Problems) -> None:
        self.known: dict[str, Field] = {}
        self.places: dict[str, Token] = {}  # where an expression first reads each field
        self._declarations = {declaration.name.value: declaration for declaration in file.inputs}
        self._problems, self._infers = problems, not file.inputs
        self._lets = {let.name.value: let for let in file.lets}
        self._values: dict[str, Expression] = {}  # of each `let` so far: a constant, or its field
        self._names: dict[Expression, str] = {}
        self._resolving: list[str] = []
        self._concluded = {output.name.value for output in file.outputs} - self._lets.keys()
        self._concluded |= {(c.subject or c.value).value for c in file.conclusions}

        for declaration in file.inputs:
            with problems:
                self.known[declaration.name.value] = declared_field(declaration)
        taken = set(self.known)
        for name, _ in file.lets:
            with problems:
                if name in taken:
                    raise Mistake(name, f"`{name}` is declared twice", "give each its own name")
                taken.add(name.value)
                self._let(name, 0)
        problems.raise_any()

    def is_let(self, name: str) -> bool:
        return name in self._lets

    def lift(self, condition: Condition) -> Condition:
        """The condition with atoms in the place of its expressions. Parts are changed in place."""
        whole = Logic("and", [condition])
        pending = [whole]
        for logic in pending:
            for place, part in enumerate(logic.operands):
                if isinstance(part, Logic):
                    pending.append(part)
                elif not self._is_plain(part):
                    logic.operands[place] = Logic("or", [])
                    with self._problems:
                        logic.operands[place] = self._lifted(part)
        return whole.operands[0]

    def _is_plain(self, part: Condition) -> bool:
        """It needs no typing: it is as rules without expressions have it."""
        if isinstance(part, Token):
            return part.type in ("NAME", "STRING") and part.value not in self._lets
        if not isinstance(part, OneOf | Within):
            return False
        if part.subject.type == "FIELD" or part.subject.value in self._lets:
            return part.subject.type == "FIELD"  # it has been lifted, as the `if` of this `else`
        kind = field.type if (field := self.known.get(part.subject.value)) else None
        if isinstance(part, Within) or kind in (Type.DATE, Type.TEXT):
            return kind not in (Type.DATE, Type.TEXT)
        if kind is None:
            return not any(v.type == "DATE" or self._is_constant(v) for v in part.values)
        listed = self._listed(part.subject.value)
        return not kind.is_number or all(v in listed or not self._is_field(v) for v in part.values)

    def _is_field(self, word: Token) -> bool:
        return word.type in ("NAME", "STRING") and (word in self.known or word in self._lets)

    def _is_constant(self, word: Token) -> bool:
        return word.type == "NAME" and word in self._values and self._values[word].is_constant

    def _listed(self, name: str) -> list[str]:
        declaration = self._declarations.get(name)
        return [entry.value.value for entry in declaration.entries] if declaration else []

    def _lifted(self, part: Condition) -> Condition:
        if simple := self._against_constants(part):
            return simple
        test = self.typed(part, Type.FLAG)
        if test.type is not Type.FLAG:
            joins = isinstance(part, Call) and part.function in ("+", "*")
            help = "compare it, as in `… > 5`" + "; `|` is or, and `&` is and" * joins
            raise self._mistake(part, f"this is {described(test.type)}, not a condition", help)
        atoms = self._atoms(test, part)
        # One written test keeps a node of its own, which explanations quote.
        return (
            Logic("or", [atoms]) if isinstance(atoms, Logic) and atoms.operator == "and" else atoms
        )

    def _against_constants(self, part: Condition) -> Condition | None:
        """For a conclusion or a group, which no expression reads: `points >= limit`."""

        def is_logical(side: Condition) -> bool:
            if not isinstance(side, Token) or side in self._lets or side.type == "DATE":
                return False
            field = self.known.get(side.value)
            return field.type is Type.GROUP if field else side.value in self._concluded

        if isinstance(part, OneOf) and is_logical(part.subject):
            constants = (self._values[v] if self._is_constant(v) else v for v in part.values)
            return part._replace(values=tuple(_word(constant, part) for constant in constants))
        if not (isinstance(part, Call) and part.operands and part.function in _MIRRORED):
            return None
        (left, right), sign = part.operands, part.function.value
        if is_logical(right) and not is_logical(left):
            left, right, sign = right, left, _MIRRORED[sign]
        if not (isinstance(left, Token) and is_logical(left)):
            return None
        if not ((bound := self.typed(right, Type.NUMBER)).is_constant and bound.type.is_number):
            help = "a conclusion or a group is compared with a constant"
            raise self._mistake(right, f"`{left}` cannot be compared with this", help)
        return _test(left, sign, bound, part)

    def _atoms(self, test: Expression, at: Condition) -> Condition:
        function, operands = test.function, test.operands
        if test.is_constant:
            return Logic("and" if test.value else "or", [])
        if function in ("and", "or", "not"):
            return Logic(function, [self._atoms(operand, at) for operand in operands])
        if function == "blank":
            return OneOf(
                self._subject(operands[0], at), (spanning(at, "BLANK", "?"),), ends_of(at)[1]
            )
        constants = [x.value for x in operands if x.is_constant]
        if function in _MIRRORED and constants and unparse.is_name(str(constants[0])):
            if operands[0].is_constant:
                function, operands = _MIRRORED[function], operands[::-1]
            return _test(self._subject(operands[0], at), function, operands[1], at)
        return OneOf(self._subject(test, at), (spanning(at, "NAME", "yes"),), ends_of(at)[1])

    def _subject(self, expression: Expression, at: Condition) -> Token:
        return spanning(at, "FIELD", str(self.as_field(expression).value))

    def as_field(self, expression: Expression) -> Expression:
        """A field that has its value, named by its text if it has no other name."""
        if not expression.operands:
            return expression
        if expression not in self._names:
            name = unparse.expression(expression)
            while name in self.known or name in self._lets or name in self._concluded:
                name += "'"
            self._define(name, expression)
        return Expression(FIELD, expression.type, value=self._names[expression])

    def _define(self, name: str, expression: Expression) -> None:
        self._names.setdefault(expression, name)
        self.known[name] = Field(name, expression.type, expression=expression)

    def _let(self, name: Token, depth: int) -> Expression:
        if name.value not in self._values:
            if name.value in self._resolving:
                chain = [*self._resolving[self._resolving.index(name.value) :], name.value]
                message = f"the values form a cycle: {' -> '.join(chain)}"
                raise Mistake(name, message, "a value cannot depend on itself")
            self._resolving.append(name.value)
            try:
                value = self.typed(self._lets[name.value].expression, None, depth + 1)
            finally:
                self._resolving.pop()
            if value.type is Type.GROUP:
                raise Mistake(name, f"`{name}` would be a group", "test the group itself")
            if not value.is_constant:
                self._define(name.value, value)
                value = Expression(FIELD, value.type, value=name.value)
            self._values[name.value] = value
        return self._values[name.value]

    def typed(self, part: Condition, wanted: Type | None, depth: int = 0) -> Expression:
        """`wanted` is only what an undeclared name is taken for."""
        if depth > limits.EXPRESSION_NESTING:
            message = f"this is nested more than {limits.EXPRESSION_NESTING} deep"
            raise self._mistake(part, message, "name a part of it with `let`, above its use")
        if isinstance(part, Token):
            return self._token(part, wanted, depth)
        if isinstance(part, Within):
            (subject, span, last), tests = part, []
            for sign, end, closed in ((">", *span[0::2]), ("<", *span[1::2])):
                if math.isfinite(end):
                    bound = last.update("NUMBER", format_number(end))
                    tests.append(self._call(sign + "=" * closed, [subject, bound], part, depth))
            return _applied("and", tests) if tests[1:] else tests[0] if tests else _flag(True)
        if isinstance(part, OneOf):
            tests = [self._equality(part.subject, value, part, depth) for value in part.values]
            return _applied("or", tests) if tests[1:] else tests[0]
        if isinstance(part, Logic):
            count = [spanning(part, "NUMBER", str(part.quorum))] * (part.operator == "atleast")
            return self._call(part.operator, [*count, *part.operands], part, depth)
        name, operands = part.function, part.operands
        if name.type == "TEXT":
            return Expression(CONSTANT, Type.TEXT, value=name.value)
        if name == "=":
            return self._equality(operands[0], operands[1], part, depth)
        if name == "+" and len(operands) == 1:
            return self.typed(operands[0], Type.NUMBER, depth + 1)
        if name.type == "NAME" and (name not in FUNCTIONS or name in _INTERNAL):
            known = [word for word in FUNCTIONS if word.isidentifier() and word not in _INTERNAL]
            clock = "there is no clock; give the date as an input" * (name in ("now", "today"))
            help = clock or suggestion(name, known, f"there are {', '.join(known)}")
            raise Mistake(name, f"unknown function `{name}`", help)
        return self._call(name.value, operands, part, depth, wanted)

    def _token(self, token: Token, wanted: Type | None, depth: int) -> Expression:
        name = token.value
        if token.type == "NUMBER":
            return _number(finite(token))
        if token.type == "DATE":
            return Expression(CONSTANT, Type.DATE, value=day_number(token))
        if token.type == "BLANK":
            return Expression(CONSTANT, wanted or Type.NUMBER)
        # Quotes make text of any word that could have stood without them.
        needs_quotes = unparse.spell(name) != name and (name in self.known or name in self._lets)
        if token.type == "STRING" and not needs_quotes and wanted in (None, Type.TEXT):
            return Expression(CONSTANT, Type.TEXT, value=name)
        if name in self._lets:
            return self._let(token, depth)
        if name not in self.known:
            if token.type == "NAME" and name.lower() in TRUTH:
                return _flag(TRUTH[name.lower()])
            if name in self._concluded:
                help = "an expression reads inputs and `let` values; a rule can test the conclusion"
                raise Mistake(token, f"`{name}` is concluded by rules", help)
            if token.type == "STRING" and (not self._infers or unparse.spell(name) == name):
                return Expression(CONSTANT, Type.TEXT, value=name)
            if not self._infers:
                help = f"write text in quotes, as {unparse.quote(name)}" * (wanted is Type.TEXT)
                help = suggestion(
                    name, [*self.known, *self._lets], help or "declare it with `input`"
                )
                raise Mistake(token, f"unknown name `{name}`", help)
            self.known[name] = Field(name, wanted or Type.NUMBER)
        self.places.setdefault(name, token)
        return Expression(FIELD, self.known[name].type, value=name)

    def _equality(self, left: Condition, right: Condition, at: Condition, depth: int) -> Expression:
        if isinstance(left, Token) and left.type == "STRING" and self._is_field(left):
            left = left.update("NAME")
        if not isinstance(right, Token):
            return self._call("=", [left, right], at, depth)
        if right.type == "BLANK":
            return _applied("blank", [self.typed(left, Type.NUMBER, depth + 1)])
        if isinstance(left, Token) and (field := self.known.get(left)) and field.type is Type.GROUP:
            entries = ((value, i) for i, value in enumerate(self._listed(left.value)))
            if (position := Lookup(entries, exact_number).get(right.value)) is None:
                help = f"{left} has the values {listing(self._listed(left.value))}"
                raise Mistake(right, f"`{left}` has no value `{right}`", help)
            value = Expression(
                CONSTANT, Type.GROUP, (), float(position), self._listed(left)[position]
            )
            return _applied("=", [self._token(left, None, depth), value])
        is_word = right.type == "NAME" and not self._is_field(right) and right.lower() not in TRUTH
        if is_word and self._infers and self._type_of(left) in (None, Type.TEXT):
            right = right.update("STRING")
        if isinstance(left, Token) and right.type == "STRING" and self._type_of(left) is Type.TEXT:
            text = Expression(CONSTANT, Type.TEXT, value=right.value)
            return _applied("=", [self._token(left, Type.TEXT, depth), text])
        return self._call("=", [left, right], at, depth)

    def _type_of(self, part: Condition) -> Type | None:
        field = self.known.get(part) if isinstance(part, Token) else None
        return field.type if field else None

    def _is_undeclared(self, part: Condition) -> bool:
        if not (isinstance(part, Token) and self._infers) or self._is_field(part):
            return False
        return part.type == "NAME" and part.lower() not in TRUTH

    def _call(
        self,
        name: str,
        parts: list[Condition],
        at: Condition,
        depth: int,
        wanted: Type | None = None,
    ) -> Expression:
        """The operands that show their types go first, and settle those of the undeclared ones."""
        found: list[Expression | None] = [None] * len(parts)
        for index in sorted(range(len(parts)), key=lambda i: self._is_undeclared(parts[i])):
            kinds = expected(name, [operand.type if operand else None for operand in found])
            hint = kinds[index] if kinds else None
            is_quoted = isinstance(part := parts[index], Token) and part.type == "STRING"
            if is_quoted and hint is Type.NUMBER and any(Type.TEXT in u for u in usage(name)):
                hint = None
            found[index] = self.typed(
                part, wanted if name == "if" and index and wanted else hint, depth + 1
            )
        operands = [operand for operand in found if operand]
        if not overload(name, [operand.type for operand in operands]):
            raise self._misfit(name, operands, at)
        result = _applied(name, operands)
        if result.is_constant and (result.value is None or result.value in (math.inf, -math.inf)):
            raise self._mistake(at, "this has no value", "it divides by zero, or is too large")
        return result

    def _misfit(self, name: str, operands: list[Expression], at: Condition) -> Mistake:
        kinds = [operand.type for operand in operands]
        ways = (" and ".join(map(described, way)) for way in usage(name) if Type.GROUP not in way)
        help = f"it takes {', or '.join(dict.fromkeys(ways))}"
        if name in ("+", "*") and set(kinds) == {Type.FLAG}:
            help = "write `|` for or, and `&` for and; `atleast(2, a, b, c)` counts"
        elif Type.GROUP in kinds:
            help = "to compute with a group, declare it as `text`, `integer` or `number`"
        given = " and ".join(map(described, kinds)) or "nothing"
        return self._mistake(at, f"`{name}` cannot take {given}", help)

    def _mistake(self, at: Condition, message: str, help: str = "") -> Mistake:
        return Mistake(spanning(at, "", ""), message, help)


def _number(number: float) -> Expression:
    return Expression(CONSTANT, Type.INTEGER if number.is_integer() else Type.NUMBER, value=number)


def _flag(holds: bool) -> Expression:
    return Expression(CONSTANT, Type.FLAG, value=float(holds))


def _applied(name: str, operands: list[Expression]) -> Expression:
    """Folded to a constant, if it reads no field."""
    kinds = [operand.type for operand in operands]
    function = overload(name, kinds)
    assert function is not None
    call = Expression(name, function.result(kinds), tuple(operands))
    if name == "if" and operands[0].is_constant:
        return operands[1 if operands[0].value else 2]
    if not all(operand.is_constant for operand in operands):
        return call
    value = evaluate(call, {}, Scalars)
    return Expression(CONSTANT, call.type, value=None if is_blank(value) else value)


def settled(constant: Expression) -> Expression:
    """Without the noise of the arithmetic that made it."""
    is_number = constant.is_constant and isinstance(constant.value, float)
    return replace(constant, value=tidied(Scalars, constant.value)) if is_number else constant


def _word(constant: Expression | Token, at: Condition) -> Token:
    if isinstance(constant, Token):
        return constant
    value = settled(constant).value
    if constant.type is Type.FLAG:
        return spanning(at, "NAME", "yes" if value else "no")
    if isinstance(value, float) and not constant.label:
        return spanning(at, "NUMBER", format_number(value))
    return spanning(at, "STRING", constant.label or str(value))


def _test(subject: Token, sign: str, constant: Expression, at: Condition) -> Condition:
    if sign == "=":
        return OneOf(subject, (_word(constant, at),), ends_of(at)[1])
    return Within(subject, compared(sign, float(settled(constant).value or 0)), ends_of(at)[1])
