"""`fmt` and `lsp`: help with writing rule files."""

import click

from rulenet import limits
from rulenet.cli.common import note
from rulenet.editor.formatting import formatted
from rulenet.errors import needing
from rulenet.files import STDIN, decode, encoding_of, read_bytes, replacing


@click.command("fmt")
@click.argument("files", nargs=-1, required=True)
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if a file would change.")
def fmt_command(files: tuple[str, ...], check: bool) -> None:
    """Lay rule files out in one way, keeping their comments and their meaning.

    `-` reads standard input and prints the result.

    \b
    Example:
      rulenet fmt --check examples/credit.rules
    """
    # All are read first, so that an error in one leaves every file as it was.
    changes = []
    for name in files:
        content = read_bytes(name, limits.RULE_FILE_BYTES)
        text = decode(content, name)
        tidy = formatted(text, "<stdin>" if name == STDIN else name)
        if name == STDIN and not check:
            click.echo(tidy.encode(), nl=False)
        elif tidy != text:
            changes.append((name, tidy.encode(encoding_of(content))))
    for name, content in changes:
        if not check:
            with replacing(name) as scratch:
                scratch.write_bytes(content)
        note(f"{'would format' if check else 'formatted'} {name}")
    if check and changes:
        raise click.exceptions.Exit(1)


@click.command("lsp")
@click.option("--stdio", is_flag=True, expose_value=False, help="The default; some editors add it.")
def lsp_command() -> None:
    """Serve an editor over the Language Server Protocol, on standard input and output.

    \b
    Example:
      rulenet lsp --stdio
    """
    with needing("lsp"):
        from rulenet.editor.server import server

    server.start_io()
