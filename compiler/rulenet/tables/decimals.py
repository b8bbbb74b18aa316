"""Settles what `1,500` and `1.500` mean in a text table, from how it writes other numbers."""

from dataclasses import dataclass

import polars as pl

from rulenet.evidence.cells import BadCell

_COMMA = r"^\s*[-+−]?\d*,\d+([eE][-+]?\d+)?\s*%?\s*$"
_POINT = _COMMA.replace(",", r"\.")
_COMMA_OR_THOUSANDS = r"^\s*[-+−]?[1-9]\d?\d?,\d{3}\s*$"
_POINT_OR_THOUSANDS = _COMMA_OR_THOUSANDS.replace(",", r"\.")


@dataclass(frozen=True)
class DecimalMarks:
    """The marks that a table is known to use."""

    comma: bool
    point: bool

    @classmethod
    def of(cls, cells: list[str], separator: str) -> "DecimalMarks":
        sample = pl.Series(cells, dtype=pl.String).str
        comma = (sample.contains(_COMMA) & ~sample.contains(_COMMA_OR_THOUSANDS)).any()
        point = (sample.contains(_POINT) & ~sample.contains(_POINT_OR_THOUSANDS)).any()
        # Spreadsheets separate by semicolons just where the comma is taken for decimals.
        return cls(comma or (separator == ";" and not point), point)

    def plain(self, column: pl.Series, first_row: int) -> pl.Series:
        """For a table that uses the comma: the column with decimal points instead."""
        # Polars would take a name such as ^a.*$ for a pattern.
        name, column = column.name, column.alias("")

        if len(rows := column.str.contains(_POINT_OR_THOUSANDS).arg_true()):
            cell = column[rows[0]]
            help = f"write {cell.replace('.', '')} or {cell.replace('.', ',')}"
            bad = BadCell(cell, "is ambiguous in a table with decimal commas", help)
            raise bad.in_table(first_row + rows[0], name)
        if not self.point:
            pointed = column.str.replace(",", ".", literal=True)
            column = pointed.zip_with(column.str.contains(_COMMA), column)
        return column.alias(name)
