"""A table in a file, and what the formats share."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import polars as pl

from rulenet.errors import RulenetError
from rulenet.evidence.names import DEVIATION, Keys
from rulenet.schema import Input, Kind, Schema
from rulenet.words import Lookup

T = TypeVar("T")

_ROWS_PER_READ = 2**18
_CELLS_PER_READ = 2**23


class Batch(NamedTuple):
    given: pl.DataFrame  # as the file spells it
    plain: pl.DataFrame  # with its numbers spelled plainly

    def slice(self, start: int, rows: int) -> "Batch":
        return Batch(self.given.slice(start, rows), self.plain.slice(start, rows))


class Table(ABC):
    """`name` is what messages call the file. No two `headers` are the same."""

    name: str
    headers: list[str]

    def collect(self) -> pl.DataFrame:
        return pl.concat(self.batches(self.headers))

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return (batch.plain for batch in self.given_and_plain(columns))

    def given_and_plain(self, columns: Sequence[str], result_width: int = 0) -> Iterator[Batch]:
        """Batches that leave room for so many columns of results.

        There is at least one, so that a table with no rows still gives a result with headers.
        """
        columns, rows = list(columns or self.headers[:1]), 0
        size = rows_per_read(len(columns) + result_width)
        with reading(self.name):
            for batch in self._batches(columns):
                rows += (height := len(batch.given))
                yield from (batch.slice(start, size) for start in range(0, height, size))
        if not rows:
            yield Batch(self._empty(columns), self._empty(columns))

    def place(self, row: int) -> str:
        """Where a person finds the row, which is counted from 1 below the header."""
        return f"in {self.name}"

    @abstractmethod
    def _batches(self, columns: list[str]) -> Iterator[Batch]: ...

    def _empty(self, columns: list[str]) -> pl.DataFrame:
        return pl.DataFrame(schema=dict.fromkeys(columns, pl.String))


class HeaderFinder:
    """The header is the first row that names the inputs or, with no schema, has several cells."""

    def __init__(self, name: str, schema: Schema | None) -> None:
        self._name = name
        self._inputs = schema.inputs if schema else ()
        self._keys = Keys(schema) if schema else Lookup(())

    def choose(self, candidates: Iterable[T], cells_of: Callable[[T], Sequence[str]]) -> T:
        """If no row names them all, the likeliest, so that an error can say what it lacks."""
        ranked = []
        for candidate in candidates:
            if cells := [cell for cell in cells_of(candidate) if cell.strip()]:
                if self.names_all(cells) or (not self._inputs and len(cells) > 1):
                    return candidate
                ranked.append(((len(self._inputs_named(cells)), len(cells)), candidate))
        if not ranked:
            raise RulenetError(f"{self._name} is empty")
        return max(ranked, key=lambda entry: entry[0])[1]

    def names_all(self, cells: Sequence[str]) -> bool:
        named = self._inputs_named(cells)
        needed = (i for i, input in enumerate(self._inputs) if input.read and not input.chances)
        return bool(named) and named.issuperset(needed)

    def headers(self, cells: Sequence[str]) -> list[str]:
        """A repeated header gets a number, as in `note (2)`, unless it names an input."""
        headers: dict[str, None] = {}
        uses: dict[str, int] = defaultdict(int)
        for cell in map(str.strip, cells):
            header = cell
            while header in headers:
                if self.input(cell):
                    message = f"{self._name} has several columns named `{cell}`"
                    raise RulenetError(message, "keep one of them")
                uses[cell] += 1
                header = f"{cell} ({uses[cell] + 1})"
            headers[header] = None
        return list(headers)

    def input(self, header: str) -> Input | None:
        """The input that the column gives, if the rules read it."""
        key = self._keys.get(header)
        return self._inputs[key.input] if key and self._inputs[key.input].read else None

    def holds_numbers(self, header: str) -> bool:
        input = self.input(header)
        return bool(input and input.kind is Kind.NUMBER) and not self.holds_confidences(header)

    def holds_confidences(self, header: str) -> bool:
        key, input = self._keys.get(header), self.input(header)
        return bool(
            key and input and (key.event not in (None, DEVIATION) or input.kind is Kind.FLAG)
        )

    def _inputs_named(self, cells: Sequence[str]) -> set[int]:
        """One bare value such as `truck` names nothing, for rows of data hold those too."""
        named, events = set(), defaultdict(set)
        for cell in cells:
            if key := self._keys.get(cell):
                events[key.input].add(key.event)
                all_values = len(events[key.input]) >= max(2, len(self._inputs[key.input].values))
                if key.event is None or "=" in cell or all_values:
                    named.add(key.input)
        return {index for index in named if self._inputs[index].read}


def fields_of(schema: pl.Schema) -> dict[str, pl.Expr]:
    """What selects each column, and each nested field as `a.b` unless a column has that name."""
    found = [(name, pl.nth(i), dtype) for i, (name, dtype) in enumerate(schema.items())]
    fields: dict[str, pl.Expr] = {}
    for name, column, dtype in found:
        fields.setdefault(name, column.alias(name))
        for i, part in enumerate(dtype.fields if isinstance(dtype, pl.Struct) else ()):
            found.append((f"{name}.{part.name}", column.struct[i], part.dtype))  # type: ignore[arg-type]
    return fields


def rows_per_read(width: int) -> int:
    return min(_ROWS_PER_READ, _CELLS_PER_READ // max(width, 1) + 1)


def read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Reads the next batch on another thread while this one is in use."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RulenetError(f"cannot read {name}: {error.strerror or error}") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise RulenetError(f"cannot read {name}: {str(error).splitlines()[0][:200]}") from None
