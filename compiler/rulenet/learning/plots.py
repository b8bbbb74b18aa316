"""Charts of a training, in the format that the file's suffix names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rulenet.errors import RulenetError, needing, printable
from rulenet.files import PathLike, replacing
from rulenet.learning.examples import Examples
from rulenet.network import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = (".png", ".svg", ".pdf")
_POINTS = 2000


def require_plotting(path: PathLike) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise RulenetError(f"cannot plot to {path}", f"end its name in {', '.join(FORMATS)}")
    with needing("plot"):
        import matplotlib  # noqa: F401


def learning_curve(curve: Array, path: PathLike) -> None:
    with _chart(path) as axes:
        for errors, label in zip(curve.T[1:], ("rows learned from", "rows held out"), strict=False):
            axes.plot(curve[:, 0], errors, label=label)
        axes.set(xlabel="step", ylabel="mean squared error", ylim=(0, None))


def decision_line(examples: Examples, weights: Array, biases: Array, path: PathLike) -> None:
    schema = examples.schema
    # An input of two values is one axis too, because its second receptor mirrors its first.
    read = [(x, at) for x, at in zip(schema.inputs, schema.input_slices, strict=True) if x.read]
    if [x.states for x, _ in read] != [2, 2] or len(schema.outputs) > 1 or len(weights) > 2:
        raise RulenetError("a decision line needs two inputs and one output, each of two values")
    events = [at for _, at in read]
    w = [weights[0, at.start] - weights[0, at][1:].sum() for at in events]
    rows = examples.take(slice(_POINTS))
    points, holds = 2 * rows.x[:, [at.start for at in events]] - 1, rows.y[:, 0] >= 0.5
    name = printable(schema.short_names[schema.decisions[0]])
    with _chart(path) as axes:
        axes.plot(*points[holds].T, ls="", ms=9, marker="o", label=f"is {name}")
        axes.plot(*points[~holds].T, ls="", ms=9, marker="x", label=f"is not {name}")
        if any(w):
            nearest = -biases[0] * np.array(w) / np.dot(w, w)
            along = nearest + np.array([-w[1], w[0]])
            axes.axline(tuple(nearest), tuple(along), color="black", label="decision line")
        title = f"w = ({w[0]:g}, {w[1]:g}), b = {biases[0]:g}"
        axes.set(title=title, xlim=(-2, 2), ylim=(-2, 2), aspect="equal")
        axes.set_xlabel(printable(schema.receptors[events[0].start]))
        axes.set_ylabel(printable(schema.receptors[events[1].start]))


@contextmanager
def _chart(path: PathLike) -> Iterator["Axes"]:
    require_plotting(path)
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False}):  # a `$` in a name stays text
        figure = Figure(layout="constrained")
        yield (axes := figure.subplots())
        axes.legend()
        with replacing(path) as scratch:
            figure.savefig(scratch, format=Path(path).suffix[1:].lower())
