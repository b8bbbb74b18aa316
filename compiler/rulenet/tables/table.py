"""A table in a file, and what the formats share."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import polars as pl

from rulenet.errors import RulenetError
from rulenet.evidence.names import DEVIATION, Keys
from rulenet.expression import Type
from rulenet.schema import Field, Schema
from rulenet.words import Lookup, as_words, fold

T = TypeVar("T")

_ROWS_PER_READ = 2**18
_CELLS_PER_READ = 2**23


class Batch(NamedTuple):
    given: pl.DataFrame  # as the file spells it
    plain: pl.DataFrame  # with its numbers spelled plainly
    parsed: Sequence[pl.Series] = ()  # those of its columns that were read as numbers on the way

    @property
    def typed(self) -> pl.DataFrame:
        """The same cells as `plain`, but a column's type may differ from batch to batch."""
        return self.plain.with_columns(self.parsed) if self.parsed else self.plain

    def slice(self, start: int, rows: int) -> "Batch":
        parsed = [column.slice(start, rows) for column in self.parsed]
        return Batch(self.given.slice(start, rows), self.plain.slice(start, rows), parsed)


class Table(ABC):
    """`name` is what messages call the file. No two `headers` are the same."""

    name: str
    headers: list[str]
    empties: Mapping[
        str, str | None
    ] = {}  # what an empty cell is, in the columns where that matters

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
                batch = batch._replace(plain=self._with_empties(batch.plain))
                rows += (height := len(batch.given))
                yield from (batch.slice(start, size) for start in range(0, height, size))
        if not rows:
            yield Batch(self._empty(columns), self._empty(columns))

    def place(self, row: int) -> str:
        """Where a person finds the row, which is counted from 1 below the header."""
        return f"in {self.name}"

    @abstractmethod
    def _batches(self, columns: list[str]) -> Iterator[Batch]: ...

    def _with_empties(self, frame: pl.DataFrame) -> pl.DataFrame:
        names = [name for name in self.empties if name in frame]
        columns = [frame[x].fill_null("").replace("", self.empties[x]) for x in names]
        return frame.with_columns(columns) if columns else frame

    def _empty(self, columns: list[str]) -> pl.DataFrame:
        return pl.DataFrame(schema=dict.fromkeys(columns, pl.String))


class HeaderFinder:
    """The header is the first row that names the inputs or, with no schema, has several cells."""

    def __init__(self, name: str, schema: Schema | None, also: Iterable[Field] = ()) -> None:
        self._name = name
        self._schema = schema = schema or Schema((), ())
        # A computed field may be given in the place of those that it reads.
        self._read = schema.wanted.union(schema.plan(())[1])
        self._keys, self._also = Keys(schema), Lookup(((x.name, x) for x in also), fold, as_words)

    def choose(self, candidates: Iterable[T], cells_of: Callable[[T], Sequence[str]]) -> T:
        """If no row names them all, the likeliest, so that an error can say what it lacks."""
        ranked = []
        for candidate in candidates:
            if cells := [cell for cell in cells_of(candidate) if cell.strip()]:
                if self.names_all(cells) or (not self._schema.fields and len(cells) > 1):
                    return candidate
                ranked.append(((len(self._inputs_named(cells)), len(cells)), candidate))
        if not ranked:
            raise RulenetError(f"{self._name} is empty")
        return max(ranked, key=lambda entry: entry[0])[1]

    def names_all(self, cells: Sequence[str]) -> bool:
        named = self._inputs_named(cells)
        optional = {index for index, input in enumerate(self._schema.inputs) if input.chances}
        return bool(named) and (named | optional).issuperset(self._schema.plan(named)[0])

    def headers(self, cells: Sequence[str]) -> list[str]:
        """A repeated header gets a number, as in `note (2)`, unless it names an input."""
        headers: dict[str, None] = {}
        uses: dict[str, int] = defaultdict(int)
        for cell in map(str.strip, cells):
            header = cell
            while header in headers:
                if self.field(cell):
                    message = f"{self._name} has several columns named `{cell}`"
                    raise RulenetError(message, "keep one of them")
                uses[cell] += 1
                header = f"{cell} ({uses[cell] + 1})"
            headers[header] = None
        return list(headers)

    def field(self, header: str) -> Field | None:
        """The field that the column gives, if the rules read it."""
        if (key := self._keys.get(header)) and key.field in self._read:
            return self._schema.fields[key.field]
        return self._also.get(header)

    def holds_numbers(self, header: str) -> bool:
        field = self.field(header)
        return bool(field and field.type.is_number) and not self.holds_confidences(header)

    def holds_confidences(self, header: str) -> bool:
        key, field = self._keys.get(header), self.field(header)
        is_event = key and key.event not in (None, DEVIATION)
        return bool(field and (is_event or field.type is Type.FLAG))

    def _inputs_named(self, cells: Sequence[str]) -> set[int]:
        """One bare value such as `truck` names nothing, for rows of data hold those too."""
        named, events = set(), defaultdict(set)
        for cell in cells:
            if (key := self._keys.get(cell)) and key.event != DEVIATION:
                events[key.field].add(key.event)
                if (
                    key.event is None
                    or "=" in cell
                    or len(events[key.field]) >= max(2, len(self._schema.inputs[key.field].values))
                ):
                    named.add(key.field)
        return named & self._read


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
