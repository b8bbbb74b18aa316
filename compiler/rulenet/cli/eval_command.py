import os
from typing import Any

import click

from rulenet.cli.common import encoding_option, evidence_option, json_option, with_model
from rulenet.model import Model


@click.command("eval")
@with_model
@click.argument("data", required=False)
@evidence_option
@click.option("-o", "--output", metavar="FILE", help="The results' file, or folder for a pattern.")
@click.option("--scores", is_flag=True, help="Add a column for each decision's score.")
@click.option("--why", is_flag=True, help="Add the deciding rule's line, or the blanks needed.")
@click.option("--guess", is_flag=True, help="Report the top score even if it rests on a blank.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy a column to the results.")
@click.option("--summary", is_flag=True, help="Count the decisions and the rules that came up.")
@encoding_option
@click.option("--cluster", metavar="ADDRESS|local", help="Share the files among Dask workers.")
@click.option("--threads", type=click.IntRange(1), help="[default: all cores]")
@json_option
def command(model: Model, data: str | None, evidence: tuple[str, ...], **options: Any) -> None:
    """Decide one case, or each row of the table DATA.

    SOURCE is a rule file, a saved network or a DMN file. DATA is CSV, TSV, Parquet, JSON Lines or
    xlsx, or a quoted pattern for many such files. Either can be - for standard input.

    \b
    Examples:
      rulenet eval examples/five.rules -e A1 -e B2=0.8 -e C4
      rulenet eval examples/speeding.rules examples/speeding.csv --keep id --why
      rulenet eval examples/five.rules 'parts/*.parquet' -o results --cluster local
    """
    if data is not None:
        if evidence:
            raise click.UsageError("give either a table or -e, not both")
        _evaluate_files(model, data, **options)
        return
    if not evidence:
        raise click.UsageError("give a table, or one case with -e")
    for name in ("output", "keep", "summary", "encoding", "cluster"):
        if options[name]:
            raise click.UsageError(f"--{name} is for a table")
    from rulenet.cli.eval_case import evaluate_case

    evaluate_case(model, evidence, **{n: options[n] for n in ("scores", "why", "guess", "as_json")})


def _evaluate_files(model: Model, data: str, cluster: str | None, **options: Any) -> None:
    is_pattern = any(sign in data for sign in "*?[") and not os.path.lexists(data)
    if is_pattern or cluster is not None:
        from rulenet.cli.eval_cluster import evaluate_parts

        evaluate_parts(model, data, cluster, **options)
    else:
        from rulenet.cli.eval_table import evaluate_table

        evaluate_table(model, data, **options)
