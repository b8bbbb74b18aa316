"""Any text is either refused with a RulenetError, or compiles and decides alike on every target.

Run under atheris with: python tests/fuzz/rule_text.py -max_total_time=300
"""

import random
import re
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

if __name__ == "__main__":
    import atheris

with atheris.instrument_imports(["rulenet"]) if __name__ == "__main__" else nullcontext():
    import rulenet
    import rulenet.language
    from rulenet import rnet
    from rulenet.checking.examples import usual
    from rulenet.target import TARGETS

SEEDS = [
    path.read_text("utf-8")
    for path in sorted(Path(__file__).parents[2].glob("examples/*.rules"))
    if path.stat().st_size < 2000
]
SEEDS += [
    "if a xor b then r",
    "if atleast(2, a, !b, x < 5) then r = 1 else if x = ? then r = 2",
    "output o: p > q\nif x in [1, 2) then p\nif y != u then q\notherwise q",
    "input x: a [0, 1), b [1, inf) smooth\noutput o: p, q\npayoff p = 1\nif a then p else q",
    "input c: u, v, ...\noutput f\noutput g\nif c in {u, ?} then f\nif !f then g",
    "let d = x / y\noutput d\nrule r: if d > 1 & x -1 < y then s += 2\nif s >= 2 then t += d",
    'input t: text\noutput o: list\nif contains(t + "a", "b") then o += upper(t), o += ?',
    "input d: date\noutput o: date\nif d + 1 > 2026-01-01 then o = if x > 1 then d else d - 3",
    "input x: number ± 2\ninput a ~ 0.1\noutput o: p at 0.2 > q\nif a | x > 1 then p else q",
    "input n: integer [0, 9]\noutput o: max\nif n not in {1, 2} then o += round(n * 10%, 1)",
]
WORDS = r"""
if then else otherwise input output payoff atleast xor in smooth number ... ? ! & | ( ) [ ] { }
, : ; = != < >= > a b r x 0 1 -1 2.5 1e308 -1e308 1e-320 inf -inf "a=b" "1" "x.score" "\\" é #
let rule target at sum list min max count integer date text + - * / += == && ~ ± 5% 2026-06-01 abs
""".split()  # noqa: SIM905
_WORD = re.compile(r'"[^"\n]*"|\d{4}-\d\d-\d\d|-?[\w.]+%?|[<>!+=]=|[^ ]')


def mutated(text, r):
    """Whole words are changed, so that many mutants get past the parser."""
    lines = [line for line in text.split("\n") if not line.startswith("#")]
    if r.random() < 0.3:
        lines.insert(r.randint(0, len(lines)), r.choice(r.choice(SEEDS).split("\n")))
    words = _WORD.findall("\n".join(lines)) or ["if"]
    at = r.randrange(len(words))
    alike = [w for w in words + WORDS if _shape(w) == _shape(words[at])]
    new = r.choice([[r.choice(alike)]] * 4 + [[], [r.choice(WORDS), words[at]]])
    return " ".join(words[:at] + new + words[at + 1 :])


def _shape(word):
    return bool(re.match(r'[^\W\d]|"', word)), bool(re.match(r"-?(\d|inf)", word))


def check(text, scratch):
    """Returns whether the text compiled."""
    models = []
    for target in TARGETS:
        try:
            models.append(rulenet.compile(text, target))
        except rulenet.RulenetError:
            if not models:
                return False
    models[0].save(scratch)
    models.append(rulenet.Model(rnet.restore(scratch.read_bytes(), "saved")))
    r, schema = random.Random(text), models[0].compiled.schema
    fields = [schema.fields[index] for index in sorted(schema.wanted)]
    inputs = [
        x
        for x in schema.inputs
        if not x.source and schema.positions[x.name] not in schema.computed_with
    ]
    for _ in range(3):
        case = {r.choice(i.receptors): r.randint(0, 1) if not i.exclusive else 1 for i in inputs}
        typed = {field.name for field in fields}.difference(input.name for input in inputs)
        case |= {name: cell for name, cell in usual(schema).items() if name in typed}
        rows = [model.decide(case) for model in models]
        for output in models[0].compiled.schema.outputs:
            assert len({repr(row[output.name]) for row in rows}) == 1, (text, case, rows)
    models[0].check(budget=1, limit=2)
    models[0].explain(case)
    for model in models:
        with suppress(rulenet.RulenetError):
            model.decide({}, scores=True)
    return True


if __name__ == "__main__":
    from tempfile import TemporaryDirectory

    def mutate(content, size, seed):
        r = random.Random(seed)
        if r.random() < 0.15:
            return atheris.Mutate(content, size)
        text = r.choice(SEEDS) if r.random() < 0.3 else content.decode(errors="replace")
        return mutated(text, r).encode()[:size]

    with TemporaryDirectory() as folder:
        atheris.Setup(
            [*sys.argv, "-len_control=0"],
            lambda content: check(content.decode(errors="replace"), Path(folder) / "saved"),
            custom_mutator=mutate,
        )
        atheris.Fuzz()
