"""A conclusion that rests on many weak signs, as small whole points and a threshold."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rulenet.language.unparse import spell
from rulenet.learning.revision import Premise, bits_of, mask_of
from rulenet.network import Array

_LARGEST_POINTS = (1, 2, 3, 5, 9)
_LONGEST = 40  # signs, which fill a screen
_RIDGE, _NEWTON_STEPS = 3.0, 3


def scorecard(
    name: str, signs: Sequence[Premise], wanted: int, unwanted: int, price: float
) -> Premise | None:
    """The test of the sum `name` that errs least, if each sign costs `price` situations."""
    if not (wanted and unwanted and signs):
        return None
    every = np.array([mask_of(sign.holds) for sign in signs])
    rows = mask_of(wanted | unwanted)
    x, y = every[:, rows], mask_of(wanted)[rows]
    least, chosen, weights = math.inf, list[int](), np.zeros(0)
    for some, fitted, wrong in _grown(x.astype(np.float32), y):
        if price * len(some) >= least:
            break
        if (cost := wrong + price * len(some)) < least:
            least, chosen, weights = cost, some, fitted
    scaled = (weights * most / max(np.abs(weights).max(), 1e-9) for most in _LARGEST_POINTS)
    cards = [_polished(np.round(points), x[chosen], y, price) for points in scaled]
    # Small points are easier to add up, so larger ones must pay like one more sign.
    _, points = min(cards, key=lambda card: card[0] + price * np.abs(card[1]).max() / 9)
    entries = [(signs[at], int(n)) for at, n in sorted(zip(chosen, points, strict=True)) if n]
    if len(entries) < 3:
        return None
    threshold = _threshold(points @ x[chosen], y)[1]
    return Premise(
        f"{spell(name)} >= {threshold}",
        bits_of(points @ every[chosen] >= threshold),
        frozenset().union(*(sign.reads for sign, _ in entries)),
        rules=tuple(f"if {sign.text} then {spell(name)} += {n}" for sign, n in entries),
    )


def _grown(x: Array, y: Array) -> Iterator[tuple[list[int], Array, int]]:
    """Logistic regressions on one sign more each time: the signs, their weights, and the errors."""
    chosen, own, weights = list[int](), np.ones((1, len(y)), x.dtype), np.zeros(1, x.dtype)
    for _ in range(min(_LONGEST, len(x)) + 1):
        for _ in range(_NEWTON_STEPS):
            chances = 1 / (1 + np.exp(-(weights @ own).clip(-30, 30)))
            slopes = chances * (1 - chances)
            curvature = (own * slopes) @ own.T + _RIDGE * np.eye(len(own), dtype=x.dtype)
            weights = weights - np.linalg.solve(curvature, own @ (chances - y) + _RIDGE * weights)
        if chosen:
            yield chosen, weights[1:], int(np.sum((weights @ own > 0) != y))
        shares = x @ slopes
        gains = (x @ (chances - y)) ** 2 / (shares * (1 - shares / (slopes.sum() + 1)) + _RIDGE)
        gains[chosen] = -1
        chosen = [*chosen, int(gains.argmax())]
        own, weights = np.vstack([own, x[chosen[-1]]]), np.append(weights, x.dtype.type(0))


def _threshold(totals: Array, y: Array) -> tuple[int, int]:
    """How many situations the best threshold gets wrong, and that threshold."""
    low = int(totals.min())
    steps = np.bincount((totals - low).astype(int), 2.0 * y - 1)
    wrong = np.cumsum([np.count_nonzero(~y), *steps])
    best = np.flatnonzero(wrong == wrong.min())
    return int(wrong.min()), low + int(best[len(best) // 2])


def _polished(points: Array, x: Array, y: Array, price: float) -> tuple[float, Array]:
    """Drops a sign, or gives it a point more or less, while that pays. Returns the cost too."""
    totals, before = points @ x, None
    least = _threshold(totals, y)[0] + price * np.count_nonzero(points)
    while before != (before := least):
        for at in np.argsort(np.abs(points), kind="stable"):
            for new in np.unique([0, *(points[at] + np.arange(-1, 2)).clip(-9, 9)]):
                tried, count = totals + (new - points[at]) * x[at], np.count_nonzero(points)
                cost = _threshold(tried, y)[0] + price * (count - bool(points[at]) + bool(new))
                if cost < least:
                    points[at], totals, least = new, tried, cost
    return least, points
