"""Terminal output. Control characters are escaped, since names in a model are untrusted."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Timer
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from graphwright.formats.io.atomic_write import Progress
    from graphwright.graph import Fact

_LONGEST_DIM = 60  # characters
_BAR_DELAY = 0.5  # seconds before the progress bar appears, since importing rich is slow


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def shortened(fact: Fact) -> str:
    """Format a type and shape, truncating long formulas. `inspect --json` has them in full."""
    text = str(fact)
    for formula in sorted(map(str, fact.shape or ()), key=len, reverse=True):
        if len(formula) > _LONGEST_DIM:
            text = text.replace(formula, f"{formula[: _LONGEST_DIM - 10].rstrip()}…")
    return text


def byte_count(size: float) -> str:
    for unit in ("bytes", "KiB", "MiB"):
        if size < 1024:
            return f"{size:.{unit != 'bytes':d}f} {unit}"
        size /= 1024
    return f"{size:.2f} GiB"


@contextmanager
def progress_bar(title: str) -> Iterator[Progress | None]:
    """Show a progress bar on stderr, if that is a terminal and the work takes long.

    The bar pulses until the first update, since reading and optimising have no known total.
    """
    if not sys.stderr.isatty():
        yield None
        return
    bars: list[Any] = []

    def show() -> None:
        from rich.console import Console
        from rich.progress import Progress as Bar

        bar = stack.enter_context(Bar(console=Console(stderr=True), transient=True))
        bar.add_task(title, total=None)
        bars.append(bar)

    def update(done: int, total: int) -> None:
        for bar in bars:
            bar.update(bar.task_ids[0], completed=done, total=total)

    with ExitStack() as stack:
        timer = Timer(_BAR_DELAY, show)
        timer.start()
        try:
            yield update
        finally:
            timer.cancel()
            timer.join()
