from typing import TYPE_CHECKING

import click

from rulenet.cli.common import counted, note
from rulenet.errors import RulenetError, listing, suggestion
from rulenet.feedback.hopfield import RULES, STATUSES
from rulenet.files import STDIN, protect
from rulenet.words import fold

if TYPE_CHECKING:
    from rulenet.feedback.table_memory import TableMemory


@click.command("recall")
@click.argument("patterns")
@click.argument("probes")
@click.option("-o", "--output", metavar="FILE", help="Write the results to a table file.")
@click.option(
    "--rule",
    type=click.Choice(list(RULES)),
    default="projection",
    show_default=True,
    help="How patterns become weights.",
)
@click.option("--keep", multiple=True, metavar="COLUMN", help="A label: copied, not remembered.")
@click.option("--encoding", help="The text encoding of both tables, if it is not Unicode.")
def command(
    patterns: str,
    probes: str,
    output: str | None,
    rule: str,
    keep: tuple[str, ...],
    encoding: str | None,
) -> None:
    """Repair noisy or incomplete rows from a Hopfield memory.

    Each row of the table PROBES settles towards a row of the table PATTERNS. Columns hold yes/no
    events or categories. An `id` column, and those that only PROBES has, pass through.

    \b
    Examples:
      rulenet recall examples/faults.csv examples/symptoms.csv
      rulenet recall examples/faults.csv examples/symptoms.csv |
        rulenet eval examples/faults.rules -
    """
    from rulenet.feedback.table_memory import TableMemory
    from rulenet.tables.reading import open_table
    from rulenet.tables.writing import write_table

    protect(output, patterns, probes)
    if patterns == probes == STDIN:
        raise click.UsageError("the patterns and the probes cannot both come from standard input")
    with open_table(patterns, encoding=encoding) as table:
        headers, memory = table.headers, TableMemory(table.collect(), rule, keep)
    with open_table(probes, memory.schema, encoding) as table:
        headers = [*headers, *table.headers]
        for name in keep:
            if fold(name) not in map(fold, headers):
                raise RulenetError(
                    f"there is no column `{name}` to keep", suggestion(name, headers)
                )
        write_table(memory.recall(table), output)
    _note_weaknesses(memory)
    counts = [f"{memory.statuses[name]:,} {name}" for name in STATUSES if memory.statuses[name]]
    note(f"{counted(memory.statuses.total(), 'probe')}: {', '.join(counts) or 'nothing to recall'}")


def _note_weaknesses(remembered: "TableMemory") -> None:
    memory, labels, first = remembered.memory, remembered.labels.to_list(), remembered.columns[0]
    if first.width == len(labels) > 1 and not remembered.labels.name:
        note(
            f"`{first.input.name}` differs in every pattern; if it is a label, name it with --keep"
        )
    if unstable := memory.unstable():
        note(f"patterns that are not stable: {listing([str(labels[i]) for i in unstable])}")
    if pairs := [f"{labels[i]} with {labels[j]}" for i, j in memory.interfering()]:
        note(f"patterns that interfere: {listing(pairs)}")
    if 2 * len(labels) > len(memory.weights):
        load = f"{counted(len(labels), 'pattern')} in {counted(len(memory.weights), 'neuron')}"
        note(f"the memory is crowded, with {load}; it may repair little")
