"""A table in a file, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from rulenet.errors import RulenetError

_ROWS_PER_READ = 2**18
_CELLS_PER_READ = 2**23


class Table(ABC):
    """`name` is what messages call the file. No two `headers` are the same."""

    name: str
    headers: list[str]

    def collect(self) -> pl.DataFrame:
        return pl.concat(self.batches(self.headers))

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return (plain for _, plain in self.given_and_plain(columns))

    def given_and_plain(
        self, columns: Sequence[str]
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Each batch as the file spells it, and with its numbers spelled plainly.

        There is at least one, so that a table with no rows still gives a result with headers.
        """
        columns, rows = list(columns or self.headers[:1]), 0
        with reading(self.name):
            for frame in self._frames(columns):
                yield frame, self._plain(frame, rows + 1)
                rows += len(frame)
        if not rows:
            yield self._empty(columns), self._empty(columns)

    def place(self, row: int) -> str:
        """Where a person finds the row, which is counted from 1 below the header."""
        return f"in {self.name}"

    @abstractmethod
    def _frames(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        """Batches, none of them empty."""

    def _plain(self, frame: pl.DataFrame, first_row: int) -> pl.DataFrame:
        return frame

    def _empty(self, columns: list[str]) -> pl.DataFrame:
        return pl.DataFrame(schema=dict.fromkeys(columns, pl.String))


class TypedTable(Table):
    """One whose file tells numbers from text."""

    def __init__(self, name: str, scan: pl.LazyFrame) -> None:
        self.name, self._scan = name, scan
        self.headers = scan.collect_schema().names()

    def _frames(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        selected = self._scan.select(pl.selectors.by_name(columns))
        return filter(len, selected.collect_batches(chunk_size=rows_per_read(len(columns))))

    def _empty(self, columns: list[str]) -> pl.DataFrame:
        return pl.DataFrame(schema=self._scan.collect_schema())[columns]


def rows_per_read(width: int) -> int:
    return min(_ROWS_PER_READ, _CELLS_PER_READ // max(width, 1) + 1)


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RulenetError(f"cannot read {name}: {error.strerror or error}") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise RulenetError(f"cannot read {name}: {str(error).splitlines()[0][:200]}") from None
