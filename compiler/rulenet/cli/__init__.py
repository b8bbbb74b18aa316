"""The `rulenet` command. Each subcommand is a module of this package that defines `command`."""

import atexit
import gc
import signal
import sys
from importlib import import_module
from typing import Any, cast

import click

from rulenet.errors import RulenetError

COMMANDS = [
    "compile",
    "eval",
    "explain",
    "matrix",
    "paths",
    "draw",
    "check",
    "train",
    "import",
    "export",
    "explore",
    "recall",
]


class _Commands(click.Group):
    """Imports only the subcommand that runs, and prints users' errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return cast(click.Command, import_module(f"{__name__}.{cmd_name}_command").command)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RulenetError as error:
            fault = str(error)
        except MemoryError:
            fault = "out of memory"
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:  # such as a full disk behind standard output
            fault = str(error)
        click.echo(f"{click.style('error', 'red', bold=True)}: {fault}", err=True)
        raise click.exceptions.Exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rulenet", prog_name="rulenet")
def cli() -> None:
    """Compile if-then rules to a network of neurons, and run it on certain or uncertain inputs.

    \b
    Example:
      rulenet eval examples/five.rules -e A1 -e B2=0.8 -e C4
    """


def main() -> None:
    # Leaving by an exception lets a half-written output be cleared away.
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    # What is loaded stays until the end, so the cycle collector need not scan it, then or now.
    gc.freeze()
    atexit.register(gc.freeze)
    cli(prog_name="rulenet")
