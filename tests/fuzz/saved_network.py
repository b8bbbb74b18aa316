"""A damaged .rnet is either refused with a RulenetError, or runs.

Run under atheris with: python tests/fuzz/saved_network.py -max_total_time=300
"""

import io
import json
import sys
import zipfile
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import polars as pl

if __name__ == "__main__":
    import atheris

with atheris.instrument_imports(["rulenet"]) if __name__ == "__main__" else nullcontext():
    import rulenet
    from rulenet import rnet
    from rulenet.network import ARRAYS

SAVED = [path.read_bytes() for path in sorted(Path(__file__).parents[1].glob("fixtures/*/*.rnet"))]
INTEGERS = [*range(-1, 24), 2**31, 2**32 + 1, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 0.5, 2.0, 1e-40, 3e38, -3e38, 1e308, np.inf, np.nan]
VALUES = [
    None,
    True,
    False,
    -1,
    10**6,
    0.5,
    1e308,
    np.nan,
    [],
    {},
    "",
    "?",
    "\ud800",
    "nan",
    "-inf",
    "5",
    "flag",
    "group",
    "number",
    "uniform",
    "fuzzy",
    "gates",
    "threshold",
    "probability",
    "car",
    "action",
]


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, method=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def damaged(choices):
    """The bytes `choices` pick edits within the members, where the zip's checksums miss them."""
    stream = iter(choices)

    def pick(options):
        return options[next(stream, 0) % len(options)]

    members = members_of(pick(SAVED))
    header = json.loads(members["header.json"])
    for _ in range(pick([1, 1, 2, 4])):
        name = pick([*ARRAYS, "rules.txt", *["header.json"] * 6])
        if name == "header.json":
            places = list(_places(header))
            parent, key = pick(pick([places[:256], places[-256:]]))
            if pick([0, 0, 0, 1]):
                del parent[key]
            else:
                parent[key] = not parent[key] if type(parent[key]) is bool else pick(VALUES)
        elif name == "rules.txt":
            lines = members[name].split(b"\n")
            lines[pick(range(len(lines)))] = pick(lines)
            members[name] = b"\n".join(lines)
        elif len(array := np.frombuffer(members[name], ARRAYS[name]).copy()):
            array[pick(range(len(array)))] = pick(FLOATS if array.dtype == float else INTEGERS)
            members[name] = array[: pick([None] * 9 + [-1])].tobytes()
    content = bytearray(zipped(members | {"header.json": json.dumps(header)}))
    if pick([0] * 7 + [1]):
        content[-1 - pick(range(256)) * pick([1, 3, 7])] = pick(range(256))
    return bytes(content)


def _places(part):
    for key in list(part) if isinstance(part, dict) else range(len(part)):
        yield part, key
        if isinstance(part[key], dict | list):
            yield from _places(part[key])


def check(content):
    """Returns whether the file opened."""
    try:
        model = rulenet.Model(rnet.restore(content, "damaged.rnet"))
    except rulenet.RulenetError:
        return False
    x = np.random.default_rng(0).choice([0, 1, 0.6, np.nan], (140, len(model.receptors)))
    assert model.scores(x).shape == (140, len(model.decisions))
    assert repr(model)
    frame = pl.DataFrame(x, list(model.receptors), orient="row")
    for use in (
        lambda: model.decide({}),
        lambda: model.decide(dict.fromkeys(model.receptors, 0.7), scores=True),
        lambda: model.evaluate(frame, scores=True),
        lambda: model.evaluate(frame, why=True),
    ):
        with suppress(rulenet.RulenetError):
            use()
    return True


if __name__ == "__main__":
    atheris.Setup(
        [*sys.argv, "-max_len=24", "-len_control=0"], lambda choices: check(damaged(choices))
    )
    atheris.Fuzz()
