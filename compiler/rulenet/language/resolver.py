"""Finds the events and conclusions that a test or a conclusion refers to."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from lark import Token

from rulenet.errors import closest, listing, suggestion
from rulenet.expression import Type
from rulenet.language.syntax import Atom, Conclusion, Mistake, OneOf, Within
from rulenet.language.unparse import equality, spell, two_meanings
from rulenet.language.vocabulary import Owner, Vocabulary
from rulenet.schema import Input, Kind, Output, Policy, Range
from rulenet.words import TRUTH, Lookup, as_number, exact_number

NO = -1  # the position of a yes/no owner's "no", which has no node of its own

_OTHER_TYPE_NAMES = ("int", "float", "str", "string", "bool", "boolean", "decimal")

Fact = tuple[str, int]  # an output or intermediate conclusion, and the position of its value


class Choice(NamedTuple):
    """Some values of one owner. A `range` counts them in `ascending` order."""

    owner: Owner
    positions: list[int] | range
    ascending: Sequence[int] = ()
    spans: Sequence[Range] = ()  # for a sum, a minimum or a maximum: where it is to lie


class Resolver:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._owners, self._bare = vocabulary.owners, vocabulary.bare
        self._amounts, self._fields = vocabulary.amounts, {f.name: f for f in vocabulary.operands}
        self._lookups: dict[str, Lookup[int]] = {}
        self._numbers: dict[str, tuple[list[float], list[int]]] = {}

    def test(self, test: Atom) -> Choice:
        if isinstance(test, Token):
            name, position = self._alone(test, self._bare.get(test.value, ()))
            return Choice(self._owners[name], [position])
        owner = self._owner(test.subject)
        if isinstance(owner, Output) and owner.amounts:
            return _among_amounts(owner, test)
        if isinstance(test, OneOf):
            return Choice(owner, [p for value in test.values for p in self._value(owner, value)])
        if isinstance(owner, Input) and owner.kind is Kind.NUMBER:
            return Choice(
                owner, _covered(owner, test.range, test.subject, test.last), owner.ascending
            )
        return self._numbers_within(owner, test)

    def conclusion(self, conclusion: Conclusion) -> Fact:
        subject, value, *_ = conclusion
        if subject is not None and value.start_pos in self._amounts.positions:
            return subject.value, self._amounts.positions[value.start_pos]
        if subject is None:
            meanings = self._bare.get(value.value, ())
            concludable = [m for m in meanings if isinstance(self._owners[m[0]], Output)]
            if not meanings and value.value not in self._owners:
                help = suggestion(value, self._bare, "no rule concludes it")
                raise Mistake(value, f"unknown name `{value}`", help)
            name, position = self._alone(value, concludable or meanings)
        else:
            name, position = subject.value, self._value(self._owner(subject), value)[0]
        if isinstance(self._owners[name], Input):
            help = "a rule concludes an output or a new name"
            raise Mistake(subject or value, f"a rule cannot conclude the input `{name}`", help)
        if position == NO:
            help = f"it is false unless a rule concludes it; or declare `output {name}: yes, no`"
            raise Mistake(value, f"a rule cannot make `{name}` false", help)
        return name, position

    def _owner(self, subject: Token) -> Owner:
        if subject.value not in self._owners:
            help = suggestion(subject, self._owners, f"declare it with `input {spell(subject)}: …`")
            raise Mistake(subject, f"unknown name `{subject}`", help)
        return self._owners[subject.value]

    def _alone(self, name: Token, meanings: Sequence[Fact]) -> Fact:
        if len(meanings) == 1:
            return meanings[0]
        if meanings:
            tests = [self._spelled(meaning) for meaning in meanings]
            raise Mistake(name, f"`{name}` is ambiguous", f"write one of {listing(tests)}")
        if name.value in self._owners:
            raise Mistake(name, f"`{name}` is not yes or no", _choices(self._owners[name.value]))
        raise Mistake(name, f"unknown name `{name}`", self._unknown_help(name))

    def _spelled(self, meaning: Fact) -> str:
        name, position = meaning
        return f"`{equality(name, self._owners[name].values[position])}`"

    def _unknown_help(self, name: Token) -> str:
        match = closest(name, self._bare)
        if match is None:
            return f"declare it with `input {spell(name)}`, or conclude it in a rule"
        owner = self._owners[self._bare[match][0][0]]
        return f"did you mean `{match}`?" if _is_yes_no(owner) else _choices(owner)

    def _value(self, owner: Owner, value: Token) -> list[int]:
        if _is_yes_no(owner) and value.type != "BLANK":
            truth = TRUTH.get(value.lower(), {"1": True, "0": False}.get(value.value))
            if truth is not None:
                return [0 if truth else 1 if len(owner.values) > 1 else NO]
        elif (position := self._lookup(owner).get(value.value)) is not None:
            return [position]
        elif isinstance(owner, Input) and owner.ranges and (number := as_number(value)) is not None:
            point = Range(number, number, True, True)
            return [owner.ascending[rank] for rank in _covered(owner, point, value, value)]
        is_field = value in self._fields or isinstance(self._owners.get(value), Input)
        if is_field and isinstance(owner, Input) and owner.open:
            raise Mistake(value, *two_meanings(owner.name, value))
        raise Mistake(value, f"`{owner.name}` has no value `{value}`", _choices(owner))

    def _numbers_within(self, owner: Owner, test: Within) -> Choice:
        """Compares a closed group of numbers, such as `doors: 2, 4`."""
        if owner.name not in self._numbers:
            numbers = [number for number in map(as_number, owner.values) if number is not None]
            if len(numbers) < len(owner.values) or (isinstance(owner, Input) and owner.open):
                message = f"`{owner.name}` is not a number"
                raise Mistake(test.subject, message, _choices(owner), test.last)
            order = sorted(range(len(numbers)), key=numbers.__getitem__)
            self._numbers[owner.name] = sorted(numbers), order
        numbers, order = self._numbers[owner.name]
        run = range(bisect_left(numbers, test.range.first), bisect_right(numbers, test.range.last))
        if isinstance(owner, Input):
            return Choice(owner, run, order)
        return Choice(owner, order[run.start : run.stop])

    def _lookup(self, owner: Owner) -> Lookup[int]:
        if owner.name not in self._lookups:
            events = owner.events if isinstance(owner, Input) else owner.values
            entries = ((event, position) for position, event in enumerate(events))
            self._lookups[owner.name] = Lookup(entries, exact_number)
        return self._lookups[owner.name]


def _among_amounts(output: Output, test: OneOf | Within) -> Choice:
    name, amounts = output.name, [amount.value for amount in output.amounts]
    if not all(amount.is_constant for amount in output.amounts):
        help = "only constant amounts can be tested; compute it with `let`, and test that"
        raise Mistake(test.subject, f"`{name}` has an amount that is computed", help, test.last)
    if isinstance(test, OneOf) and output.type is Type.TEXT:
        for value in test.values:
            if value.value not in amounts:
                raise Mistake(value, f"no rule gives `{name}` the text `{value}`")
        return Choice(output, [i for i, amount in enumerate(amounts) if amount in test.values])
    points = [as_number(value) for value in test.values] if isinstance(test, OneOf) else []
    if not output.type.is_number or None in points:
        help = "a number is compared with numbers, and text with text"
        raise Mistake(test.subject, f"`{name}` cannot be tested so", help, test.last)
    spans = [Range(x, x, True, True) for x in points if x is not None]
    spans += [test.range] if isinstance(test, Within) else []
    if output.gathers and output.policy is not Policy.LIST:
        return Choice(output, list(range(len(amounts))), spans=spans)
    numbers = ((i, x) for i, x in enumerate(amounts) if isinstance(x, float))
    return Choice(output, [i for i, x in numbers if any(s.first <= x <= s.last for s in spans)])


def _is_yes_no(owner: Owner) -> bool:
    return owner.yes_no if isinstance(owner, Output) else owner.kind is Kind.FLAG


def _choices(owner: Owner) -> str:
    if _is_yes_no(owner):
        return f"{owner.name} is yes or no"
    if isinstance(owner, Output) and owner.amounts:
        return f"{owner.name} is computed; conclude it with `=` or `+=`, and test it by comparing"
    if isinstance(owner, Input) and owner.field.type is Type.TEXT:
        return f'{owner.name} is text; compare it, as in `{spell(owner.name)} = "a"`'
    if isinstance(owner, Input) and owner.values[0:2] in [(word,) for word in _OTHER_TYPE_NAMES]:
        return "the types are number, integer, date and text; a yes/no input has none"
    if isinstance(owner, Input) and owner.is_cut:
        return f"{owner.name} is a number; compare it, as in `{spell(owner.name)} > 5`"
    return f"{owner.name} has the values {listing(owner.values)}"


def _covered(input: Input, span: Range, first: Token, last: Token) -> range:
    """The ranks of the number's ranges that make up `span`."""
    ranges, order = input.ranges, input.ascending
    start = bisect_left(order, span.first, key=lambda position: ranges[position].last)
    stop = bisect_right(order, span.last, key=lambda position: ranges[position].first)
    if start >= stop and not (input.source and input.is_cut):  # there, `check` finds the dead rule
        raise Mistake(first, f"`{input.name}` is never in {span}", _choices(input), last)
    for position in (order[start], order[stop - 1]) if start < stop else ():
        if ranges[position].first < span.first or ranges[position].last > span.last:
            message = f"this splits the range `{input.values[position]}` {ranges[position]}"
            help = f"compare at the end of a range, or declare `input {spell(input.name)}: number`"
            raise Mistake(first, message, help, last)
    return range(start, max(start, stop))
