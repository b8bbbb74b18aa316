"""The `rulenet` command. A module of this package defines each `NAME_command`."""

import atexit
import errno
import gc
import io
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any, cast

import click

from rulenet.errors import RulenetError

COMMANDS = {
    "compile": "compiling",
    "eval": "evaluating",
    "explain": "inspecting",
    "matrix": "inspecting",
    "paths": "inspecting",
    "draw": "inspecting",
    "causes": "diagnosing",
    "ask": "diagnosing",
    "check": "checking",
    "test": "comparing",
    "train": "learning",
    "import": "compiling",
    "export": "compiling",
    "explore": "inspecting",
    "fmt": "editing",
    "lsp": "editing",
    "recall": "learning",
}


class _Commands(click.Group):
    """Imports only the module that is needed, and prints users' errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"{__name__}.{COMMANDS[cmd_name]}")
        return cast(click.Command, getattr(module, f"{cmd_name}_command"))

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
            fault = "standard output is closed" if error.errno == errno.EBADF else str(error)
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
    _mend_streams()
    try:
        # On Windows click would expand a quoted pattern, which is for `eval` to do.
        cli(prog_name="rulenet", windows_expand_args=False)
    finally:
        with suppress(OSError):  # or Python would report a failed write a second time
            sys.stdout.close()


def _mend_streams() -> None:
    """A closed stream fails when it is used, and redirected output is UTF-8 like every file."""
    closed = {"stdin": ("r", os.O_WRONLY), "stdout": ("w", os.O_RDONLY), "stderr": ("w", os.O_RDWR)}
    for name, (mode, access) in closed.items():
        if getattr(sys, name) is None:
            raw = io.FileIO(os.open(os.devnull, access), mode)
            setattr(sys, name, io.TextIOWrapper(raw, write_through=True))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
