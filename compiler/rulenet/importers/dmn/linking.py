"""Names the outputs of a file's tables, and finds what each input column reads."""

import re
from collections import Counter, defaultdict
from graphlib import CycleError, TopologicalSorter

from rulenet.errors import RulenetError, listing
from rulenet.importers.dmn.cells import ANYTHING, Cell
from rulenet.importers.dmn.document import Table, within
from rulenet.importers.dmn.subjects import Input, Output

Source = tuple[Table, int]  # a table, and the position of one of its outputs


class Links:
    def __init__(self, tables: list[Table]) -> None:
        self._tables = {table.name: table for table in tables}
        self._givers: dict[str, list[Source]] = defaultdict(list)
        for table in tables:
            for position in range(len(table.outputs)):
                for name in _aliases(table, position):
                    self._givers[name].append((table, position))
        self._sources = {t: [self._source(t, c.name) for c in t.inputs] for t in tables}
        self._refuse_cycles()
        self.inputs = self._inputs()
        uses = Counter([*self.inputs, *(column.name for t in tables for column in t.outputs)])
        self.outputs = {table: _outputs(table, uses) for table in tables}

    def subjects(self, table: Table) -> list[Input | Output]:
        """What each input column tests."""
        return [
            self.outputs[source[0]][source[1]] if source else self.inputs[column.name]
            for column, source in zip(table.inputs, self._sources[table], strict=True)
        ]

    def _source(self, table: Table, expression: str) -> Source | None:
        """The output that an expression names. Links settle it where names are shared."""
        named = [source for source in self._givers.get(expression, ()) if source[0] is not table]
        linked = [source for source in named if source[0].name in table.requires]
        if not linked and expression in table.data:
            return None
        place = f"table `{table.name}`: the input `{expression}`"
        if len(sources := linked or named) > 1:
            givers = listing([giver.name for giver, _ in sources])
            raise RulenetError(f"{place} could come from any of {givers}", "write TABLE.OUTPUT")
        if sources:
            return sources[0]
        for name in sorted(table.requires & self._tables.keys()):
            giver = self._tables[name]
            for word in (name, giver.variable, *(column.name for column in giver.outputs)):
                if re.search(rf"(^|[^\w.\s])\s*{re.escape(word)}\s*($|[^\w\s])", expression):
                    message = f"{place} is computed from the table `{name}`"
                    raise RulenetError(message, "an input can only name another table's output")
        return None

    def _refuse_cycles(self) -> None:
        needs = {t: [source[0] for source in read if source] for t, read in self._sources.items()}
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as cycle:
            chain = " -> ".join(table.name for table in cycle.args[1])
            raise RulenetError(f"the tables form a cycle: {chain}") from None

    def _inputs(self) -> dict[str, Input]:
        cells: dict[str, list[Cell]] = defaultdict(list)
        allowed: dict[str, list[Cell]] = defaultdict(list)
        for table, sources in self._sources.items():
            for position, column in enumerate(table.inputs):
                if sources[position] is None:
                    cells[column.name] += dict.fromkeys(row.cells[position] for row in table.rows)
                    allowed[column.name] += [column.allowed] * (column.allowed != ANYTHING)
        inputs = {}
        for name in cells:
            with within(f"input `{name}`"):
                inputs[name] = Input(name, cells[name], allowed[name])
        return inputs


def _aliases(table: Table, position: int) -> set[str]:
    name, owners = table.outputs[position].name, {table.name, table.variable}
    aliases = {name, *(f"{owner}.{name}" for owner in owners)}
    return aliases | owners if len(table.outputs) == 1 else aliases


def _outputs(table: Table, uses: Counter[str]) -> list[Output]:
    """An output whose name is not its own alone is called TABLE.OUTPUT."""
    outputs = []
    for position, (name, allowed, default) in enumerate(table.outputs):
        values = [*allowed.texts, *(row.results[position] for row in table.rows), default]
        full_name = name if uses[name] == 1 else f"{table.name}.{name}"
        outputs.append(Output(full_name, (value for value in values if value is not None)))
    return outputs
