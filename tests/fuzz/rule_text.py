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
]
WORDS = r"""
if then else otherwise input output payoff atleast xor in smooth number ... ? ! & | ( ) [ ] { }
, : ; = != < >= > a b r x 0 1 -1 2.5 1e308 -1e308 1e-320 inf -inf "a=b" "1" "x.score" "\\" é #
""".split()  # noqa: SIM905
_WORD = re.compile(r'"[^"\n]*"|-?[\w.]+|[<>!]=|[^ ]')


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
    r, inputs = random.Random(text), models[0].compiled.schema.inputs
    for _ in range(3):
        case = {r.choice(i.receptors): r.randint(0, 1) if not i.exclusive else 1 for i in inputs}
        rows = [model.decide(case) for model in models]
        for output in models[0].compiled.schema.outputs:
            assert len({row[output.name] for row in rows}) == 1, (text, case, rows)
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
