"""Printing. Text from a model stays text: it cannot send a terminal commands."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from graphwright.formats.output import Progress

_PATIENCE = 0.5  # seconds of work before a bar is worth its import


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def byte_count(size: float) -> str:
    for unit in ("bytes", "KiB", "MiB"):
        if size < 1024:
            return f"{size:.{unit != 'bytes':d}f} {unit}"
        size /= 1024
    return f"{size:.2f} GiB"


@contextmanager
def progress_bar(title: str) -> Iterator[Progress | None]:
    """A bar on stderr, if that is a terminal and the work turns out to be long."""
    started = time.monotonic()
    bar: Any = None

    def update(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - started > _PATIENCE:
            from rich.console import Console
            from rich.progress import Progress as Bar

            bar = stack.enter_context(Bar(console=Console(stderr=True), transient=True))
            bar.add_task(title, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield update if sys.stderr.isatty() else None
