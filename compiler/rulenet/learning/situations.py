"""Certain rows, on which to compare a network with rules."""

import math
from collections import defaultdict

import numpy as np
import polars as pl

from rulenet.checking.examples import cell
from rulenet.errors import RulenetError
from rulenet.evidence.batch import Evidence, Readings
from rulenet.evidence.cells import text_of
from rulenet.learning.examples import Examples
from rulenet.learning.sigmoids import own_receptors
from rulenet.learning.training import winners
from rulenet.lowering import fuzzy
from rulenet.network import Array
from rulenet.rulebase import Op, RuleBase
from rulenet.schema import Schema

ROWS = 2**14

_REDRAWN = (0, 0.1, 0.3, 1, 1, 1)  # the chance for each input, in equal shares of the rows
_SWAPPED = (0, 0, 0.1, 0.3)  # the same, for taking another row's cell
_MADE_UP = 0.02


def situations(
    rulebase: RuleBase, schema: Schema, seed: int, near: Array | None = None
) -> Readings:
    """Half are random. The rest lie at or near a rule, which chance alone might never fire.

    With rows of receptors to be `near`, nearly all are those instead, some with cells of others.
    """
    random = np.random.default_rng(seed)
    counts = {index: input.states for index, input in enumerate(schema.inputs) if input.read}
    states = {index: random.integers(count, size=ROWS) for index, count in counts.items()}
    _steer(rulebase, states, random)
    chances = random.choice(_REDRAWN, ROWS)
    for index, count in counts.items():
        redrawn = random.random(ROWS) < chances
        states[index][redrawn] = random.integers(count, size=redrawn.sum())
    if near is None:
        return states
    rows = np.resize(random.permutation(len(near)), ROWS)
    swapped, real = random.choice(_SWAPPED, ROWS), random.random(ROWS) >= _MADE_UP
    for index, column in states.items():
        own = np.where(random.random(ROWS) < swapped, random.integers(len(near), size=ROWS), rows)
        reached = near[own, schema.input_slices[index]].cumsum(axis=1)
        total = reached[:, -1] if schema.inputs[index].exclusive else 1
        drawn = (reached <= (random.random(ROWS) * total)[:, None]).sum(axis=1)
        column[real] = drawn.clip(max=schema.inputs[index].states - 1)[real]
    return states


def decided_situations(rulebase: RuleBase, schema: Schema, seed: int) -> Examples:
    """All situations if they are few, or else a sample, labelled by the rules."""
    counts = {index: input.states for index, input in enumerate(schema.inputs) if input.read}
    if math.prod(counts.values()) <= ROWS:
        rows = np.arange(math.prod(counts.values()))
        states = {}
        for index, count in counts.items():
            rows, states[index] = np.divmod(rows, count)
    else:
        states = situations(rulebase, schema, seed)
    x = receptors_of(schema, states)
    own = x[:, own_receptors(rulebase.schema, schema)]
    y = winners(rulebase.schema, fuzzy.logic(rulebase).network, own)
    return Examples(schema, x, y.astype(np.float32))


def receptors_of(schema: Schema, states: Readings) -> Array:
    if not states:
        raise RulenetError("the network reads no input, so there is nothing to tell apart")
    return Evidence.of(schema, states, len(next(iter(states.values()))), np.float32).receptors


def table_of(schema: Schema, states: Readings) -> pl.DataFrame:
    columns = {}
    for index, column in states.items():
        input = schema.inputs[index]
        cells = [text_of(cell(input, state)) for state in range(input.states)]
        columns[input.name] = pl.Series(cells).gather(column)
    return pl.DataFrame(columns)


def _steer(rulebase: RuleBase, states: Readings, random: np.random.Generator) -> None:
    """Picks a decision for each row, and passes the wish for it down to the inputs."""
    wishes: dict[tuple[int, bool], list[Array]] = defaultdict(list)
    for turn, node in enumerate(rulebase.decisions):
        wishes[node, True].append(np.arange(turn, ROWS, len(rulebase.decisions)))
    schema = rulebase.schema
    for node in reversed(range(len(rulebase.nodes))):
        op, operands, quorum, _ = rulebase.nodes[node]
        for holds in [holds for holds in (False, True) if (node, holds) in wishes]:
            rows = np.unique(np.concatenate(wishes.pop((node, holds))))
            if op is Op.EVENT:
                input = schema.receptor_inputs[node]
                state, count = node - schema.input_slices[input].start, schema.inputs[input].states
                if not holds:
                    rows = rows[states[input][rows] == state]
                shift = 0 if holds else random.integers(1, max(count, 2), len(rows))
                states[input][rows] = (state + shift) % count
                continue
            count, passed = len(operands), holds != (op is Op.NOT)
            needed = {Op.AND: count, Op.ATLEAST: quorum}.get(op, 1)
            needed = needed if passed else count - needed + 1
            first = random.integers(max(count, 1), size=len(rows))
            for position, operand in enumerate(operands):
                wishes[operand, passed].append(rows[(position - first) % count < needed])
