"""Decides what each name in a rule file is: an input, an output or an intermediate conclusion."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from lark import Token

from rulenet.errors import suggestion
from rulenet.expression import Type
from rulenet.language.amounts import Amounts
from rulenet.language.fields import TYPE_NAMES, Fields, declared_field
from rulenet.language.parser import finite
from rulenet.language.syntax import (
    Conclusion,
    Entry,
    InputDeclaration,
    Mistake,
    OneOf,
    OutputDeclaration,
    Problems,
    RuleFile,
    Within,
    atoms_in,
    type_name,
)
from rulenet.language.unparse import quote, two_meanings
from rulenet.schema import BLANK, NO, YES, Field, Input, Kind, Output, Policy, Range
from rulenet.words import TRUTH, as_number, exact_number, natural_order

INFERRED_OUTPUT = "decision"
_ROUNDING = 0.011  # chances of 0.33, 0.33 and 0.33 add up to 1

Owner = Input | Output

Tests = Sequence[OneOf | Within]


class Vocabulary:
    """An intermediate conclusion is kept as an `Output` that the schema leaves out."""

    def __init__(self, file: RuleFile, problems: Problems) -> None:
        self.owners: dict[str, Owner] = {}
        self.bare: dict[str, list[tuple[str, int]]] = defaultdict(list)  # name -> (owner, value)
        self.inputs: list[Input] = []
        self.outputs: list[Output] = []
        self._problems, self._claimed = problems, set[str]()

        self._fields = fields = Fields(file, problems)
        file.branches[:] = [b._replace(condition=fields.lift(b.condition)) for b in file.branches]
        self.amounts = Amounts(file, fields, problems)
        problems.raise_any()

        self._tested: dict[str, list[OneOf | Within]] = defaultdict(list)
        self._named: set[str] = set()
        for test in atoms_in(branch.condition for branch in file.branches):
            if isinstance(test, Token):
                self._named.add(test.value)
            else:
                self._tested[test.subject.value].append(test)

        self._add_declarations(file)
        problems.raise_any()
        self._add_conclusions(file)
        if not file.inputs:
            self._infer_inputs()
            problems.raise_any()

        self.read = self._tested.keys() | {
            owner for name in self._named for owner, _ in self.bare.get(name, ())
        }
        self.inputs = [replace(input, read=input.name in self.read) for input in self.inputs]
        self.operands = tuple(
            field for name, field in fields.known.items() if name not in self.owners
        )

    def _add(self, owner: Owner) -> None:
        self.owners[owner.name] = owner
        if owner.yes_no if isinstance(owner, Output) else owner.kind is Kind.FLAG:
            self.bare[owner.name].append((owner.name, 0))
        elif not (owner.amounts if isinstance(owner, Output) else owner.source):
            for position, value in enumerate(owner.values):
                self.bare[value].append((owner.name, position))
                # With the values yes and no, `if approved` means `approved = yes`.
                if TRUTH.get(value.lower()) and len(owner.values) <= 2:
                    self.bare[owner.name].append((owner.name, position))

    def _claim(self, name: Token) -> None:
        if name.value in self._claimed:
            raise Mistake(name, f"`{name}` is declared twice", "give each its own name")
        self._claimed.add(name.value)

    def _add_declarations(self, file: RuleFile) -> None:
        fields, declared = self._fields, {x.name.value: x for x in file.inputs}
        for declaration in file.inputs:
            with self._problems:
                self._claim(name := declaration.name)
                input = _declared_input(declaration, self._tested.get(name.value, ()))
                if name in fields.places and (input.chances or input.error or input.smooth):
                    help = "chances need independent inputs; drop its `~`, `±` or `smooth`"
                    raise Mistake(fields.places[name], f"no expression can read `{name}`", help)
                # What only expressions read needs no receptor, unless its values have names.
                named = input.kind is not Kind.FLAG and not (input.source or input.is_cut)
                if named or name not in fields.places or self._is_tested(name):
                    self._add_input(input)
        for word, field in fields.known.items():
            if word not in declared and self._is_tested(word):
                with self._problems:
                    tests = self._tested.get(word, ())
                    self._add_input(_fitted(_typed_input(field, tests), tests))
        for listing in file.outputs:
            with self._problems:
                self._claim(listing.name)
                output = self.amounts.outputs.get(listing.name.value) or _declared_output(listing)
                self.outputs.append(output)
                if output.policy is not Policy.REPORT:
                    self._add(output)

    def _is_tested(self, name: str) -> bool:
        return name in self._tested or name in self._named

    def _add_input(self, input: Input) -> None:
        self.inputs.append(input)
        self._add(input)

    def _add_conclusions(self, file: RuleFile) -> None:
        ruled = [conclusion for branch in file.branches for conclusion in branch.conclusions]
        defaults = [conclusion for default in file.defaults for conclusion in default.conclusions]
        valued: dict[str, list[Conclusion]] = defaultdict(list)
        for conclusion in ruled + defaults:
            if (subject := conclusion.subject) is None or subject.value in self.owners:
                continue
            if subject.value in self._fields.known:
                self._problems.add(
                    Mistake(subject, f"a rule cannot conclude the field `{subject}`").problem
                )
            else:
                valued[subject.value].append(conclusion)
        plain = (valued[name] for name in valued if name not in self.amounts.outputs)
        known = {conclusion.value.value for conclusions in plain for conclusion in conclusions}
        final = self._final_names(ruled, known | valued.keys())
        final_defaults = self._final_names(defaults, known | valued.keys())

        # `then risk = high … otherwise low` means `risk = low`.
        groups = [name for name in valued if name not in self.amounts.outputs]
        home = groups[0] if len(groups) == 1 and not final else INFERRED_OUTPUT
        strays = final + final_defaults
        if file.outputs:
            for stray in strays:
                self._reject_stray(stray)
        elif strays:
            with self._problems:
                if home in self.owners:
                    help = "declare the output, as in `output action: pass, fine`"
                    raise Mistake(strays[0], f"the output cannot be named `{home}` too", help)
                valued[home] += [Conclusion(None, stray) for stray in strays]

        for name in natural_order(valued):
            computed = self.amounts.outputs.get(name)
            values = () if computed else _gathered([c.value for c in valued[name]])
            unclaimed = {word for word in (name, *values) if word not in self.bare}
            is_read = name in self._tested or not unclaimed.isdisjoint(self._named)
            self._add(output := computed or Output(name, values))
            if file.outputs and not is_read:
                self._reject_stray(valued[name][0].subject or valued[name][0].value)
            elif not file.outputs and (not is_read or (final and name == home)):
                self.outputs.append(output)

    def _final_names(self, conclusions: list[Conclusion], known: set[str]) -> list[Token]:
        """The undeclared bare conclusions that nothing reads. Those read become intermediate."""
        final = []
        for subject, value, *_ in conclusions:
            name = value.value
            if subject is not None or name in known or name in self.bare or name in self.owners:
                continue
            if name in self._fields.known:
                self._problems.add(
                    Mistake(value, f"a rule cannot conclude the field `{name}`").problem
                )
            elif self._is_tested(name):
                self._add(Output(name, policy=Policy.YES_NO))
            else:
                final.append(value)
        return final

    def _reject_stray(self, name: Token) -> None:
        known = [word for output in self.outputs for word in (output.name, *output.values)]
        help = suggestion(name, known, "no output has it, and no condition reads it")
        self._problems.add(Mistake(name, f"unknown name `{name}`", help).problem)

    def _infer_inputs(self) -> None:
        for name, tests in self._tested.items():
            if name not in self.owners:
                with self._problems:
                    self._add(_inferred_input(name, tests, name in self._named))
        for name in self._named - self.bare.keys() - self.owners.keys():
            self._add(_inferred_input(name, (), stands_alone=True))
        owners = (self.owners[name] for name in natural_order(self.owners))
        self.inputs = [owner for owner in owners if isinstance(owner, Input)]
        for input in self.inputs:
            for value in _values(self._tested.get(input.name, ())) * input.open:
                is_field = (
                    isinstance(self.owners.get(value.value), Input) or value in self._fields.known
                )
                if value.type == "NAME" and is_field:
                    fault, help = two_meanings(input.name, value)
                    self._problems.add(Mistake(value, fault, help, fix=quote(value)).problem)


def _declared_input(declaration: InputDeclaration, tests: Tests) -> Input:
    name, entries, others, smooth, error, chance, *_ = declaration
    values = [entry.value for entry in entries]
    if not entries:
        input = Input(name.value, chances=() if chance is None else (float(chance),))
    elif not others and type_name(entries, TYPE_NAMES):
        input = _typed_input(declared_field(declaration), tests)
    elif any(entry.range for entry in entries):
        input = _banded_input(declaration)
    else:
        listed = _distinct(values)
        input = Input(name.value, Kind.GROUP, listed, open=bool(others), quoted=_quoted(values))
    if (setting := smooth or error) and (not input.ranges or (smooth and input.is_cut)):
        raise Mistake(setting, f"`{name}` has no ranges", "`smooth` follows ranges, `±` a number")
    if smooth and error:
        raise Mistake(error, "a number is smooth or has an error, not both", "keep one of them")
    every = [*entries, *filter(None, [others])]
    if any(entry.chance for entry in every):
        input = replace(input, chances=_chances(name, every))
    return _fitted(replace(input, error=float(error or 0)), tests)


def _chances(name: Token, entries: list[Entry]) -> tuple[float, ...]:
    """The values that have none share what the others leave."""
    given = [float(entry.chance) for entry in entries if entry.chance]
    total, silent = math.fsum(given), len(entries) - len(given)
    if total > 1 + _ROUNDING or (not silent and total < 1 - _ROUNDING):
        help = "they must add up to 1, or leave the rest to values without `~`"
        raise Mistake(name, f"the chances of `{name}` add up to {total:g}", help)
    rest = max(0.0, 1 - total) if silent else 0.0
    return tuple((float(e.chance) if e.chance else rest / silent) / (total + rest) for e in entries)


def _declared_output(declaration: OutputDeclaration) -> Output:
    name, policy, entries = declaration
    levels = [float(entry.chance or 0) for entry in takewhile(lambda entry: entry.chance, entries)]
    if stray := next((entry.chance for entry in entries[len(levels) :] if entry.chance), None):
        message = f"`{entries[len(levels)].value}` stands above this value, and has no level"
        raise Mistake(stray, message, "give every value above one with a level its own")
    if levels and entries[1:] and policy is not Policy.RANKED:
        help = "rank the values with `>`, as in `block at 0.8 > review at 0.2 > allow`"
        raise Mistake(entries[0].chance or name, "levels need an order of the values", help)
    return Output(name.value, _distinct(e.value for e in entries), policy, levels=tuple(levels))


def _typed_input(field: Field, tests: Tests) -> Input:
    if field.type is Type.FLAG:
        return Input(field.name, source=field if field.expression else None)
    if field.type is Type.TEXT:
        texts = tuple(natural_order({v.value for v in _values(tests) if v.type != "BLANK"}))
        return Input(field.name, Kind.GROUP, texts, open=True, quoted=texts, source=field)
    return _cut_number(
        field.name, tests, None if field == Field(field.name, Type.NUMBER) else field
    )


def _inferred_input(name: str, tests: Tests, stands_alone: bool) -> Input:
    values = [value for value in _values(tests) if value != BLANK]
    if any(isinstance(test, Within) for test in tests):
        input = _cut_number(name, tests)
    elif (values or stands_alone) and all(v.type == "NAME" and v.lower() in TRUTH for v in values):
        input = Input(name)
    else:
        input = Input(name, Kind.GROUP, _gathered(values), open=True, quoted=_quoted(values))
    return replace(_fitted(input, tests), inferred=True)


def _distinct(values: Iterable[Token]) -> tuple[str, ...]:
    """The values of a declaration, which must differ."""
    seen: dict[str, None] = {}
    for value in values:
        if value.value in seen:
            raise Mistake(value, f"`{value}` is listed twice", "list each value once")
        seen[value.value] = None
    return tuple(seen)


def _gathered(values: Sequence[Token]) -> tuple[str, ...]:
    """The values that rules mention, in natural order. Unquoted, 0.5 and 0.50 are one."""
    by_meaning: dict[object, str] = {}
    texts = set(_quoted(values))
    for value in natural_order({value.value for value in values}):
        number = None if value in texts else exact_number(value)
        by_meaning.setdefault(value if number is None else number, value)
    return tuple(by_meaning.values())


def _values(tests: Tests) -> list[Token]:
    return [value for test in tests if isinstance(test, OneOf) for value in test.values]


def _quoted(values: Iterable[Token]) -> tuple[str, ...]:
    return tuple(sorted({value.value for value in values if value.type == "STRING"}))


def _fitted(input: Input, tests: Tests) -> Input:
    """The input with an event for the blank, if a rule tests for one."""
    blank = next((value for value in _values(tests) if value.type == "BLANK"), None)
    if blank is None:
        return input
    if input.chances:
        message = f"`{input.name}` is never blank, since `~` stands in for one"
        raise Mistake(blank, message, "keep either the test or the chances")
    values = (YES, NO) if input.kind is Kind.FLAG else input.values
    return replace(input, values=values, blank_is_value=True)


def _cut_number(name: str, tests: Tests, source: Field | None = None) -> Input:
    """A number with a range between each two neighbouring places where it is compared."""
    points = {finite(value) for value in _values(tests) if as_number(value) is not None}
    spans = {test.range for test in tests if isinstance(test, Within)}
    return Input.number(name, spans | {Range(point, point, True, True) for point in points}, source)


def _banded_input(declaration: InputDeclaration) -> Input:
    name, entries, others, smooth, *_ = declaration
    if bare := others or next((entry for entry in entries if not entry.range), None):
        help = "give every value a range, as in `light [0, 2), heavy [2, 10]`"
        raise Mistake(bare.value, f"`{bare.value}` has no range", help)
    bands = [(entry.range, entry.value) for entry in entries if entry.range]
    for (low, below), (high, above) in pairwise(sorted(bands, key=lambda band: band[0].first)):
        if low.last >= high.first:
            help = "a number lies in one range; leave a shared end open, as in [0, 2)"
            raise Mistake(above, f"`{above}` overlaps `{below}`", help)
    ranges, values = zip(*bands, strict=True)
    widths = [span.high - span.low for span in ranges]
    if smooth and (0 in widths or (len(widths) > 1 and min(widths) == math.inf)):
        help = "no range may be a single number, and one must have two finite ends"
        raise Mistake(smooth, "these ranges have no width to be smooth over", help)
    return Input(name.value, Kind.NUMBER, _distinct(values), ranges, smooth=bool(smooth))
