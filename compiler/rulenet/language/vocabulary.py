"""Decides what each name in a rule file is: an input, an output or an intermediate conclusion."""

from collections import defaultdict
from dataclasses import replace

from lark import Token

from rulenet.errors import suggestion
from rulenet.language.inputs import declared_input, distinct, gathered, inferred_input
from rulenet.language.report import Mistake, Report
from rulenet.language.syntax import Conclusion, OneOf, RuleFile, Within, tests_in
from rulenet.schema import Input, Kind, Output
from rulenet.words import TRUTH, natural_order

INFERRED_OUTPUT = "decision"

Owner = Input | Output


class Vocabulary:
    """An intermediate conclusion is kept as an `Output` that the schema leaves out."""

    def __init__(self, file: RuleFile, report: Report) -> None:
        self.owners: dict[str, Owner] = {}
        self.bare: dict[str, list[tuple[str, int]]] = defaultdict(list)  # name -> (owner, value)
        self.inputs: list[Input] = []
        self.outputs: list[Output] = []
        self._report = report

        self._tested: dict[str, list[OneOf | Within]] = defaultdict(list)
        self._named: set[str] = set()
        for test in tests_in(branch.condition for branch in file.branches):
            if isinstance(test, Token):
                self._named.add(test.value)
            else:
                self._tested[test.subject.value].append(test)

        self._add_declarations(file)
        report.raise_any()
        self._add_conclusions(file)
        if not file.inputs:
            self._infer_inputs()
            report.raise_any()

        self.read = self._tested.keys() | {
            owner for name in self._named for owner, _ in self.bare.get(name, ())
        }
        self.inputs = [replace(input, read=input.name in self.read) for input in self.inputs]

    def _add(self, owner: Owner) -> None:
        self.owners[owner.name] = owner
        if owner.yes_no if isinstance(owner, Output) else owner.kind is Kind.FLAG:
            self.bare[owner.name].append((owner.name, 0))
        else:
            for position, value in enumerate(owner.values):
                self.bare[value].append((owner.name, position))
                # With the values yes and no, `if approved` means `approved = yes`.
                if TRUTH.get(value.lower()) and len(owner.values) <= 2:
                    self.bare[owner.name].append((owner.name, position))

    def _claim(self, name: Token) -> None:
        if name.value in self.owners:
            raise Mistake(name, f"`{name}` is declared twice", "give each its own name")

    def _add_declarations(self, file: RuleFile) -> None:
        for declaration in file.inputs:
            with self._report:
                self._claim(declaration.name)
                tests = self._tested.get(declaration.name.value, ())
                self.inputs.append(declared_input(declaration, tests))
                self._add(self.inputs[-1])
        for name, values, ranked in file.outputs:
            with self._report:
                self._claim(name)
                yes_no = Output(name.value, yes_no=True)
                output = Output(name.value, distinct(values), ranked=ranked) if values else yes_no
                self.outputs.append(output)
                self._add(output)

    def _add_conclusions(self, file: RuleFile) -> None:
        ruled = [conclusion for branch in file.branches for conclusion in branch.conclusions]
        defaults = [conclusion for default in file.defaults for conclusion in default.conclusions]
        valued: dict[str, list[Conclusion]] = defaultdict(list)
        for conclusion in ruled + defaults:
            if conclusion.subject is not None and conclusion.subject.value not in self.owners:
                valued[conclusion.subject.value].append(conclusion)
        known = {value.value for conclusions in valued.values() for _, value in conclusions}
        final = self._final_names(ruled, known | valued.keys())
        final_defaults = self._final_names(defaults, known | valued.keys())

        # `then risk = high … otherwise low` means `risk = low`.
        home = next(iter(valued)) if len(valued) == 1 and not final else INFERRED_OUTPUT
        strays = final + final_defaults
        if file.outputs:
            for stray in strays:
                self._reject_stray(stray)
        elif strays:
            with self._report:
                if home in self.owners:
                    help = "declare the output, as in `output action: pass, fine`"
                    raise Mistake(strays[0], f"the output cannot be named `{home}` too", help)
                valued[home] += [Conclusion(None, stray) for stray in strays]

        for name in natural_order(valued):
            values = gathered(value for _, value in valued[name])
            unclaimed = {word for word in (name, *values) if word not in self.bare}
            is_read = name in self._tested or not unclaimed.isdisjoint(self._named)
            self._add(output := Output(name, values))
            if file.outputs and not is_read:
                self._reject_stray(valued[name][0].subject or valued[name][0].value)
            elif not file.outputs and (not is_read or (final and name == home)):
                self.outputs.append(output)

    def _final_names(self, conclusions: list[Conclusion], known: set[str]) -> list[Token]:
        """The undeclared bare conclusions that nothing reads. Those read become intermediate."""
        final = []
        for subject, value in conclusions:
            name = value.value
            if subject is not None or name in known or name in self.bare or name in self.owners:
                continue
            if name in self._named or name in self._tested:
                self._add(Output(name, yes_no=True))
            else:
                final.append(value)
        return final

    def _reject_stray(self, name: Token) -> None:
        known = [word for output in self.outputs for word in (output.name, *output.values)]
        help = suggestion(name, known, "no output has it, and no condition reads it")
        self._report.add(Mistake(name, f"unknown name `{name}`", help).problem)

    def _infer_inputs(self) -> None:
        for name, tests in self._tested.items():
            if name not in self.owners:
                with self._report:
                    self._add(inferred_input(name, tests, name in self._named))
        for name in self._named - self.bare.keys() - self.owners.keys():
            self._add(inferred_input(name, (), stands_alone=True))
        owners = (self.owners[name] for name in natural_order(self.owners))
        self.inputs = [owner for owner in owners if isinstance(owner, Input)]
