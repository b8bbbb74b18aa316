from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from rulenet.facade.core import Core

if TYPE_CHECKING:
    from rulenet.learning.examples import Data
    from rulenet.learning.extraction import Extraction
    from rulenet.learning.training import Training


class Learning(Core):
    """`data` is a file's name, or a polars, pandas or Arrow table with a column for the output."""

    training: "Training | None" = None  # the report, on a model that one of these returned

    def refine(
        self,
        data: Any,
        use: str | Sequence[str] = (),
        *,
        cv: int = 5,
        steps: int = 300,
        pull: float = 1.0,
        seed: int = 0,
        progress: bool = False,
    ) -> Self:
        """The rules, corrected by gradient descent. `use` names further columns to learn from."""
        from rulenet.learning.refine import refine

        rows = _data(data, use)
        return self._trained(refine(self.compiled, rows, cv, steps, pull, seed, progress))

    def hebb(self, data: Any, use: str | Sequence[str] = (), *, progress: bool = False) -> Self:
        """A single layer, learned from nothing by Hebb's rule."""
        from rulenet.learning.hebb import hebb

        return self._trained(hebb(self.compiled, _data(data, use), progress))

    def teach(
        self,
        data: Any = None,
        use: str | Sequence[str] = (),
        *,
        hidden: Sequence[int] = (),
        policy: str = "reference",
        step: float = 0.25,
        decay: float = 0.1,
        epochs: int = 8,
        seed: int = 0,
        progress: bool = False,
    ) -> Self:
        """A ready-made network, taught the rows or else the rules by reinforcing paths."""
        from rulenet.learning.paths import teach

        rows = None if data is None else _data(data, use)
        options = hidden, policy, step, decay, epochs, seed, progress
        return self._trained(teach(self.compiled, rows, *options))

    def extract(self, data: Any = None) -> "Extraction":
        """A trained network as rules, with their changes and their agreement with it on `data`."""
        from rulenet.learning.extraction import extract

        return extract(self.compiled, None if data is None else _data(data, ()))

    def _trained(self, training: "Training") -> Self:
        model = type(self)(training.compiled)
        model.training = training
        return model


def _data(table: Any, use: str | Sequence[str]) -> "Data":
    from rulenet.learning.examples import Data

    if isinstance(table, Data):
        return table
    return Data(table, [use] if isinstance(use, str) else use)
