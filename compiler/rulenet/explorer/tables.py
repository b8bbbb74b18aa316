"""Decision tables for the page: their cells, and the rows that a case fires."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rulenet.evidence.batch import Evidence
from rulenet.explain.view import RulesView
from rulenet.importers import WrittenTable
from rulenet.network import Array
from rulenet.runtime.evaluator import Evaluator


class Tables:
    def __init__(self, tables: Sequence[WrittenTable], evaluator: Evaluator) -> None:
        self._tables, self._evaluator = tables, evaluator

    def outline(self) -> list[dict[str, Any]]:
        return [
            table._asdict() | {"rows": [(row.label, row.cells, row.remark) for row in table.rows]}
            for table in self._tables
        ]

    def firing(self, evidence: Evidence) -> list[dict[int, float | None]]:
        """For each table, the level of each row that has any. None where a blank leaves it open."""
        if not self._tables:
            return []
        levels = RulesView(self._evaluator).excitation(evidence)
        is_open, firing = self._evaluator.blanks.undetermined(evidence), []
        for rows, nodes in self._nodes:
            lit = np.flatnonzero((levels[nodes] > 0) | is_open[nodes])
            lit = lit[np.argsort(levels[nodes[lit]])]  # so that a row keeps its strongest rule
            pairs = zip(rows[lit].tolist(), nodes[lit].tolist(), strict=True)
            firing.append({row: None if is_open[n] else float(levels[n]) for row, n in pairs})
        return firing

    @cached_property
    def _nodes(self) -> list[Array]:
        """For each table, the position of each rule's row, and the rule's node."""
        named: dict[str, list[int]] = {}
        for rule in self._evaluator.compiled.rulebase.rules:
            named.setdefault(rule.name, []).append(rule.node)
        found = []
        for table in self._tables:
            names = ((i, name) for i, row in enumerate(table.rows) for name in row.rules)
            pairs = [(i, node) for i, name in names for node in named.get(name, ())]
            found.append(np.array(pairs, int).reshape(-1, 2).T)
        return found
