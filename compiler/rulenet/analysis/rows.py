"""One row of a table as a case."""

from typing import Any

from rulenet.errors import RulenetError
from rulenet.evidence.batch import Evidence
from rulenet.runtime.decider import Decider
from rulenet.tables.columns import ColumnReader
from rulenet.tables.frames import headers_of, to_polars
from rulenet.tables.layout import columns_in, layout_of


def frame_evidence(decider: Decider, frame: Any, row: int = 1) -> Evidence:
    """`row` is the number by which an error calls the frame's one row."""
    layout = layout_of(decider.schema, headers_of(frame))
    cells = to_polars(frame, columns_in(layout))
    if len(cells) != 1:
        raise RulenetError(f"a case is a table of one row, not {len(cells):,}")
    return decider.evidence(ColumnReader(decider.schema, layout).read(cells, row), 1)
