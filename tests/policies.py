"""Random policies that know their own meaning, in exact arithmetic and without the product."""

import itertools
import operator
import random
from datetime import date
from fractions import Fraction

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARISONS |= {"=": operator.eq, "==": operator.eq, "!=": operator.ne}

DECLARATIONS = """
input x: number
input y: number [0, 100]
input n: integer [0, 5]
input born: date
input seen: date
input home.town: text
input a
input b
input car: van, bus, cab
output verdict: stop > wait > go
output points: sum
output hits: count
output least: min
output most: max
output reasons: list
output fee: number
"""
# Expressions read these.
FIELDS = {
    "x": ["0", "0.1", "0.2", "0.3", "-2.5", "7", "100.3"],
    "y": ["0", "0.1", "0.2", "3", "100"],
    "born": ["2000-02-29", "2008-06-01", "2026-01-31"],
    "seen": ["2018-02-28", "2026-05-31", "2026-06-01"],
    "home.town": ["Oslo", "oslo east", "Rome"],
}
# Only rules test these.
INPUTS = {"n": [0, 1, 2, 3, 4, 5], "a": [True, False], "b": [True, False]}
INPUTS["car"] = ["van", "bus", "cab"]
OUTPUTS = ("verdict", "points", "hits", "least", "most", "reasons", "fee")


def years(start, end):
    first, last = sorted([start, end])
    whole = last.year - first.year - ((last.month, last.day) < (first.month, first.day))
    return whole if start <= end else -whole


class RandomPolicy:
    """`text`, and `decide(case)` for a case without blanks."""

    def __init__(self, seed):
        self.random = r = random.Random(seed)
        self.lets, self.rules, lines = {}, [], []
        for name in ("u", "v")[: r.randint(0, 2)]:
            text, value = self._number(2)
            lines.append(f"let {name} = {text} + x")
            self.lets[name] = lambda case, value=value: value(case) + case["x"]
        for number in range(r.randint(6, 10)):
            output = OUTPUTS[1:][number] if number < 6 else r.choice(["points", "reasons", "least"])
            (condition, holds), (amount, value) = self._condition(2), self._amount(output)
            sign = "=" if output == "fee" else "+="
            lines.append(f"rule r{number}: if {condition} then {output} {sign} {amount}")
            self.rules.append((output, holds, value))
        self.cut, (condition, self.waits) = Fraction(r.randint(-2, 8), 2), self._condition(1)
        lines += [f"if hits >= 1 & n > {float(self.cut)} then stop", f"if {condition} then wait"]
        self.whole = all(value({}) is not None for value in self._constants("points"))
        if self.whole:
            lines.append(f"if points > {float(self.cut)} then stop")
        self.text = DECLARATIONS + "\n".join([*lines, "otherwise go"]) + "\n"

    def case(self):
        return {name: self.random.choice(cells) for name, cells in (FIELDS | INPUTS).items()}

    def fillings(self, case, names):
        for cells in itertools.product(*(INPUTS[name] for name in names)):
            yield case | dict(zip(names, cells, strict=True))

    def decide(self, cells):
        case = cells | {name: Fraction(cells[name]) for name in ("x", "y")}
        case |= {name: date.fromisoformat(cells[name]) for name in ("born", "seen")}
        fired = {name: [] for name in OUTPUTS}
        for output, holds, value in self.rules:
            fired[output] += [value(case)] * holds(case)
        total = sum(fired["points"])
        stops = (fired["hits"] and case["n"] > self.cut) or (self.whole and total > self.cut)
        return {
            "verdict": "stop" if stops else "wait" if self.waits(case) else "go",
            "points": total,
            "hits": len(fired["hits"]),
            "least": min(fired["least"], default=None),
            "most": max(fired["most"], default=None),
            "reasons": fired["reasons"],
            "fee": next(iter(fired["fee"]), None),
        }

    def _constants(self, output):
        for name, _, value in self.rules:
            if name == output:
                yield value if getattr(value, "constant", False) else lambda _: None

    def _amount(self, output):
        r = self.random
        if output == "reasons":
            word = r.choice(["late", "young", "x"])
            return word, lambda _: word
        if output != "hits" and r.random() < 0.25:
            return self._number(1)
        text = r.choice(["1", "2", "3", "-1", "0.5", "0.1"])

        def constant(_):
            return Fraction(text)

        constant.constant = True
        return text, constant

    def _number(self, depth):
        r = self.random
        if depth and r.random() < 0.7:
            (a, left), (b, right) = self._number(depth - 1), self._number(depth - 1)
            return r.choice(
                [
                    (f"({a} + {b})", lambda c: left(c) + right(c)),
                    (f"({a} - {b})", lambda c: left(c) - right(c)),
                    (f"{a} * 3", lambda c: left(c) * 3),
                    (f"{a} / 4", lambda c: Fraction(left(c)) / 4),
                    (f"min({a}, {b})", lambda c: min(left(c), right(c))),
                    (f"max({a}, 20%)", lambda c: max(left(c), Fraction(1, 5))),
                    (f"abs({a})", lambda c: abs(left(c))),
                    (f"floor({a} * 10)", lambda c: left(c) * 10 // 1),
                    (
                        f"(if x > y then {a} else {b})",
                        lambda c: (left if c["x"] > c["y"] else right)(c),
                    ),
                ]
            )
        plain = {
            "x": lambda c: c["x"],
            "y": lambda c: c["y"],
            "years(born, seen)": lambda c: years(c["born"], c["seen"]),
            "days(born, seen)": lambda c: (c["seen"] - c["born"]).days,
            "month(seen + 1)": lambda c: date.fromordinal(c["seen"].toordinal() + 1).month,
            "length(home.town)": lambda c: len(c["home.town"]),
        }
        return r.choice(list((plain | self.lets).items()))

    def _condition(self, depth):
        r = self.random
        if depth and r.random() < 0.6:
            (a, left), (b, right) = self._condition(depth - 1), self._condition(depth - 1)
            return r.choice(
                [
                    (f"({a} & {b})", lambda c: left(c) and right(c)),
                    (f"({a} | {b})", lambda c: left(c) or right(c)),
                    (f"!({a})", lambda c: not left(c)),
                ]
            )
        (sign, compare), (a, left) = r.choice(list(COMPARISONS.items())), self._number(1)
        bound, whole = r.choice(["0", "0.3", "0.1", "3", "18"]), r.randint(0, 5)
        return r.choice(
            [
                (f"{a} {sign} {bound}", lambda c: compare(left(c), Fraction(bound))),
                (f"{a} {sign} y + 0.1", lambda c: compare(left(c), c["y"] + Fraction(1, 10))),
                (f"n {sign} {whole}", lambda c: compare(c["n"], whole)),
                (f"seen {sign} 2026-05-31", lambda c: compare(c["seen"], date(2026, 5, 31))),
                (f"born {sign} seen", lambda c: compare(c["born"], c["seen"])),
                ('starts_with(lower(home.town), "oslo")', lambda c: c["home.town"] != "Rome"),
                ('home.town = "Rome"', lambda c: c["home.town"] == "Rome"),
                ("a", lambda c: c["a"]),
                ("b", lambda c: c["b"]),
                ("car not in {van, bus}", lambda c: c["car"] == "cab"),
                ("bus", lambda c: c["car"] == "bus"),
            ]
        )
