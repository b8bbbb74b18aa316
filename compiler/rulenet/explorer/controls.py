"""What the page needs to know of an input to build its control."""

import math
from typing import Any

from rulenet.checking.situations import cell
from rulenet.schema import Input

_LEAST_STEPS = 100


def control(input: Input) -> dict[str, Any]:
    """Each event comes with the cell that makes it certain."""
    return {
        "name": input.name,
        "kind": input.kind,
        "read": input.read,
        "events": [{"name": name, "cell": cell(input, i)} for i, name in enumerate(input.events)],
        "scale": _scale(input) if input.ranges else None,
    }


def _scale(input: Input) -> dict[str, float] | None:
    """Round ends and steps for a slider that passes every cut, and stays inside the ranges."""
    ends = [end for span in input.ranges for end in (span.low, span.high)]
    cuts = sorted(filter(math.isfinite, ends)) or [0.0]
    margin = (cuts[-1] - cuts[0]) / 2 or abs(cuts[0]) or 1.0
    low = max(cuts[0] - margin, min(span.first for span in input.ranges))
    high = min(cuts[-1] + margin, max(span.last for span in input.ranges))
    if not 1e-9 < high - low < 1e15:
        return None
    digits = -math.floor(math.log10((high - low) / _LEAST_STEPS))
    step, least, most = 10.0**-digits, round(low, digits), round(high, digits)
    return {
        "min": round(least + step * (least < low), digits),
        "max": round(most - step * (most > high), digits),
        "step": step,
    }
