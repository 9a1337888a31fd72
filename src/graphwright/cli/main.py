"""The `graphwright` command group, and the error handling and exit status of every command."""

from __future__ import annotations

import gc
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from io import TextIOWrapper
from typing import NoReturn

import click

from graphwright.cli.terminal import say
from graphwright.errors import GraphwrightError, InternalError
from graphwright.formats import listed
from graphwright.version import __version__

_COMMANDS = ("convert", "inspect", "run", "verify", "diff", "view")
_ERROR, _INTERRUPTED = 2, 130
_EXAMPLES = """\b
Examples:
  graphwright convert model.onnx -o model.xml
  graphwright convert saved_model -o model.onnx
  graphwright verify model.onnx model.xml
  graphwright inspect hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx

MODEL is a file, a folder that holds one model, or hf://OWNER/REPO/FILE.
"""


class _Commands(click.Group):
    """A lazy group: it imports `graphwright.cli.NAME.command` only when NAME is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in _COMMANDS if find_spec(f"graphwright.cli.{name}")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"graphwright.cli.{cmd_name}").command
        return command


debug_option = click.option(
    "--debug", is_flag=True, expose_value=False, help="Show the traceback of an error."
)


@click.group(
    cls=_Commands,
    help=f"Convert, optimise and check {listed(conjunction='and')} models.",
    epilog=_EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="graphwright")
@debug_option
def graphwright() -> None:
    pass


def run_command(command: click.Command, name: str) -> NoReturn:
    """Run a command and exit: with the status it returns, 0 by default, or 2 on any error."""
    if isinstance(sys.stdout, TextIOWrapper):  # a tensor's name may not be encodable
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _status_of(command, name)
        if sys.stdout:
            sys.stdout.flush()
    except OSError:  # a broken pipe; stop Python from flushing to it again at exit
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        status = _ERROR
    gc.freeze()
    sys.exit(status)


def _status_of(command: click.Command, name: str) -> int:
    stdout = sys.stdout
    try:
        return command.main(prog_name=name, standalone_mode=False, windows_expand_args=False) or 0
    except click.ClickException as error:
        error.show()
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except SystemExit:
        # On a broken pipe, click wraps stdout and exits with 1, which would mean "models differ".
        if sys.stdout is stdout:
            raise
    except Exception as error:
        if "--debug" in sys.argv:
            sys.excepthook(type(error), error, error.__traceback__)
        else:
            say(f"error: {_explanation(error)}", err=True)
    return _ERROR


def _explanation(error: Exception) -> str:
    if isinstance(error, GraphwrightError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError):
        return str(error)
    return str(InternalError(error))


def main() -> NoReturn:
    run_command(graphwright, "graphwright")
