"""A blank never decides: finds the rows whose answer no way of filling in could change."""

from functools import cached_property

import numpy as np

from rulenet import limits
from rulenet.engine import Engine
from rulenet.engine.bounds import bounding
from rulenet.engine.winners import TIE
from rulenet.evidence.batch import Evidence
from rulenet.network import Array, Network
from rulenet.runtime.compiled import Compiled
from rulenet.runtime.verdicts import Referee


class BlankTest:
    """Three tests, each enough alone, each run on the rows that those before it left open."""

    def __init__(self, compiled: Compiled, engine: Engine, referee: Referee) -> None:
        self._compiled, self._engine, self._referee = compiled, engine, referee
        self._schema = compiled.schema
        self._states = np.array([input.states for input in self._schema.inputs])

    def settle(self, evidence: Evidence, findings: Array) -> tuple[Array, Array]:
        """A (rows, outputs) mask of the answers that stand, and the findings with those answers.

        A row that is certain but for its blanks takes its scores from a filling, not the spread.
        """
        firm, filled = np.flatnonzero(evidence.firm), findings.copy()
        filled[firm] = self._findings(evidence.take(firm), np.zeros_like(evidence.blank[firm], int))
        settled = self._settled(evidence, filled)
        return settled, self._referee.merged(filled, findings, settled)

    def _settled(self, evidence: Evidence, findings: Array) -> Array:
        """A (rows, outputs) mask of where `findings` stand however the blanks are filled in."""
        settled = self._bounded(self._own_bounds, evidence, findings)
        # The other targets' bounds are looser than three-valued logic on the rules themselves.
        if self._compiled.target.name not in ("gates", "fuzzy", "threshold"):
            rows = np.flatnonzero(~settled.all(axis=1) & evidence.firm)
            if len(rows):
                settled[rows] |= self._bounded(
                    self._rule_bounds, evidence.take(rows), findings[rows]
                )
        fillings = np.where(evidence.blank, np.log2(self._states), 0).sum(axis=1)
        few = fillings <= np.log2(limits.FILLINGS) + 1e-9
        rows = np.flatnonzero(~settled.all(axis=1) & few)
        settled[rows] |= self._tried(evidence.take(rows), findings[rows], ~settled[rows])
        return settled

    @cached_property
    def _own_bounds(self) -> Engine:
        return _bounds_engine(self._compiled.network)

    @cached_property
    def _rule_bounds(self) -> Engine:
        return _bounds_engine(self._compiled.logic)

    def _bounded(self, engine: Engine, evidence: Evidence, findings: Array) -> Array:
        """Whether the winners at their lowest still beat the others at their highest."""
        schema, referee = self._schema, self._referee
        bounds = engine.run(evidence.bounds(schema), threads=1)
        low, high = bounds[:, 0::2], bounds[:, 1::2]
        worst, steady = high.copy("F"), []
        for output, values in enumerate(schema.output_slices):
            wins, undecided = referee.winners(findings, output), len(schema.decisions) + output
            np.copyto(worst[:, values], low[:, values], where=wins)
            np.copyto(worst[:, undecided], low[:, undecided], where=~wins.any(axis=1))
            # A tie could also be broken by one of the winners rising.
            rising = (wins & (high[:, values] * (1 - TIE / 2) > low[:, values])).any(axis=1)
            finite = np.isfinite(worst[:, values]).all(axis=1) & np.isfinite(worst[:, undecided])
            steady.append(finite & ~(rising & (wins.sum(axis=1) > 1)))
        settled: Array = referee.agree(referee.findings(worst), findings) & np.stack(steady, axis=1)
        return settled

    def _tried(self, evidence: Evidence, findings: Array, standing: Array) -> Array:
        """Tries each filling in turn, on the rows where an output has stood all so far."""
        radices = np.where(evidence.blank, self._states, 1)
        places, counts = np.cumprod(radices, axis=1) // radices, radices.prod(axis=1)
        for filling in range(counts.max(initial=0)):
            rows = np.flatnonzero(standing.any(axis=1) & (counts > filling))
            if not len(rows):
                break
            filled = self._findings(evidence.take(rows), filling // places[rows] % radices[rows])
            standing[rows] &= self._referee.agree(filled, findings[rows])
        return standing

    def _findings(self, evidence: Evidence, states: Array) -> Array:
        """Those with each blank filled in by its state in (rows, inputs) `states`."""
        receptors = evidence.receptors.copy()
        for input in np.flatnonzero(evidence.blank.any(axis=0)):
            events, rows = self._schema.input_slices[input], evidence.blank[:, input]
            receptors[rows, events] = states[rows, input, None] == np.arange(
                events.stop - events.start
            )
        return self._referee.findings(self._engine.run(receptors, threads=1, dtype=np.float32))


def _bounds_engine(network: Network) -> Engine:
    bounded = bounding(network)
    return Engine(bounded, bounded.scored)
