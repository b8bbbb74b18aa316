"""A conclusion that rests on many weak signs, as small whole points and a threshold."""

from collections.abc import Sequence

import numpy as np

from rulenet.language.unparse import spell
from rulenet.learning.revision import InputTests, Premise, bits_of, mask_of
from rulenet.network import Array

_LARGEST_POINTS = (1, 2, 3, 5, 9)
_LONGEST = 40  # signs, which fill a screen
_MOST_SIGNS = 400
_RIDGE, _NEWTON_STEPS = 3.0, 8


def scorecard(
    name: str, tests: Sequence[InputTests], wanted: int, unwanted: int, price: float
) -> Premise | None:
    """The test of the sum `name` that errs least, if each sign costs `price` situations."""
    signs = [sign for input in tests for sign in input.signs()]
    if not (wanted and unwanted and 2 < len(signs) <= _MOST_SIGNS):
        return None
    every = np.array([mask_of(sign.holds) for sign in signs])
    rows = mask_of(wanted | unwanted)
    x, y = every[:, rows], mask_of(wanted)[rows]
    weights = _logistic(x.astype(np.float32), y)
    for input in (input for input in tests if input.input.exclusive and not input.input.ranges):
        own = [i for i, sign in enumerate(signs) if sign.tests is input]
        weights[own] -= np.sort(weights[own])[len(own) // 2]  # one value of a group is for free
    scaled = (weights * most / max(np.abs(weights).max(), 1e-9) for most in _LARGEST_POINTS)
    cards = [np.round(points).astype(np.int16) for points in scaled]
    points = min(
        cards, key=lambda card: _threshold(card @ x, y)[0] + price * np.count_nonzero(card)
    )
    points = _polished(points, x, y, price)
    while np.count_nonzero(points) > _LONGEST:
        points = _polished(points, x, y, price := price * 1.3)
    if np.count_nonzero(points) < 3:
        return None
    least = _threshold(points @ x, y)[1]
    entries = [(sign, int(n)) for sign, n in zip(signs, points, strict=True) if n]
    return Premise(
        f"{spell(name)} >= {least}",
        bits_of(points @ every >= least),
        frozenset().union(*(sign.reads for sign, _ in entries)),
        rules=tuple(f"if {sign.text} then {spell(name)} += {n}" for sign, n in entries),
    )


def _logistic(x: Array, y: Array) -> Array:
    x = np.vstack([x, np.ones(len(y), x.dtype)])
    weights = np.zeros(len(x), x.dtype)
    for _ in range(_NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-(weights @ x).clip(-30, 30)))
        curvature = (x * (chances * (1 - chances))) @ x.T + _RIDGE * np.eye(len(x))
        weights -= np.linalg.solve(curvature, x @ (chances - y) + _RIDGE * weights)
    return weights[:-1]


def _threshold(totals: Array, y: Array) -> tuple[int, int]:
    """How many situations the best threshold gets wrong, and that threshold."""
    low = int(totals.min())
    wrong = np.cumsum([np.count_nonzero(~y), *np.bincount(totals - low, 2.0 * y - 1)])
    best = np.flatnonzero(wrong == wrong.min())
    return int(wrong.min()), low + int(best[len(best) // 2])


def _polished(points: Array, x: Array, y: Array, price: float) -> Array:
    """Drops a sign, or gives it a point more or less, for as long as that pays."""
    totals, improved = points @ x, True
    wrong = _threshold(totals, y)[0]
    while improved:
        improved = False
        for at in np.argsort(np.abs(points), kind="stable").tolist():
            now = int(points[at])
            for new in dict.fromkeys([0, now - 1, now + 1]) if now else (-1, 1):
                tried = totals + np.int16(new - now) * x[at]
                errors = _threshold(tried, y)[0]
                if abs(new) <= _LARGEST_POINTS[-1] and errors + price * bool(
                    new
                ) < wrong + price * bool(now):
                    points[at], totals, wrong, improved = new, tried, errors, True
                    break
    return points
