"""Printing tables. Text from a model is never treated as markup or as escape sequences."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

import click

from graphwright.cli.terminal import printable

_UNWRAPPED = 100_000  # the width in columns when stdout is not a terminal


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table and a blank line, if it has rows. A title that starts with > aligns right."""
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in header:
        is_number = title.startswith(">")
        table.add_column(
            title.removeprefix(">"), justify="right" if is_number else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    if table.row_count:
        console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED)
        with console.capture() as captured:
            console.print(table)
        click.echo("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else printable(str(value)).replace("\n", r"\n")
