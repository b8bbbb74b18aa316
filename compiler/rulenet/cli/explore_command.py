from typing import Any

import click

from rulenet.cli.common import note, target_options
from rulenet.extras import needing


@click.command("explore")
@click.argument("source")
@target_options
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: any free one]")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
def command(source: str, lowering: dict[str, Any], port: int, no_browser: bool) -> None:
    """Try cases in the browser, and watch the network decide them.

    The page follows SOURCE as you edit it. Only this machine can reach it.

    \b
    Example:
      rulenet explore examples/speeding.rules
    """
    with needing("explore"):
        from rulenet.explorer.server import listen, serve
    from rulenet.cli.inspecting import quiet_fonts
    from rulenet.explorer.source import Source
    from rulenet.render.formats import render

    watched = Source(source, **lowering)
    with quiet_fonts():
        render("digraph { fonts }", "svg")  # they load once, on the first drawing
    with listen(port) as listener:
        address = "http://{}:{}/".format(*listener.getsockname())
        click.echo(address)
        note("press Ctrl+C to stop")
        if not no_browser:
            click.launch(address)
        serve(watched, listener)
