"""Writing files so that a failure at any point loses nothing."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from graphwright.errors import GraphwrightError
from graphwright.graph.weights import FileWeight, Weight

Progress: TypeAlias = Callable[[int, int], None]  # bytes written, and of how many


@contextmanager
def replacing(*paths: Path) -> Iterator[list[BinaryIO]]:
    """Open files that take the place of `paths`, the graph file first, once all are whole.

    A runtime loads a graph file with any weights beside it. So the old graph file leaves first and
    the new one comes last: there is never a graph file beside the wrong weights.
    """
    mark = os.urandom(4).hex()
    drafts = [path.with_name(f".{path.name}.{mark}.new") for path in paths]
    try:
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            yield [stack.enter_context(draft.open("xb")) for draft in drafts]
        _swap(paths, drafts, [path.with_name(f"{path.name}.{mark}.old") for path in paths])
    except OSError as error:
        cause = f"cannot write {str(paths[0])!r}: {error.strerror or error}"
        raise GraphwrightError(cause) from error
    finally:
        for draft in drafts:
            with suppress(OSError):
                draft.unlink()


def _swap(paths: tuple[Path, ...], drafts: list[Path], backups: list[Path]) -> None:
    for path in paths:
        if path.is_dir():
            raise IsADirectoryError(0, f"{path.name!r} is a folder")
    aside = [
        (old, backup) for old, backup in zip(paths, backups, strict=True) if os.path.lexists(old)
    ]
    moves = [*aside * (len(paths) > 1), *reversed(list(zip(drafts, paths, strict=True)))]
    try:
        for source, destination in moves:
            os.replace(source, destination)
    except BaseException:
        if drafts[0].exists():  # else the last move was made, and the new output is whole
            for source, destination in reversed(moves):
                if not os.path.lexists(source) and os.path.lexists(destination):
                    os.replace(destination, source)
        raise
    for backup in backups:
        with suppress(OSError):
            backup.unlink()


def write_weight(weight: Weight, file: BinaryIO) -> None:
    """Append a weight. An unchanged span never passes through our memory, where that can be."""
    if sys.platform == "linux" and isinstance(weight, FileWeight) and weight.nbytes > 1 << 16:
        file.flush()
        offset, end = weight.offset, weight.offset + weight.nbytes
        while offset < end:
            sent = os.sendfile(file.fileno(), weight.file.fileno(), offset, end - offset)
            if not sent:
                raise GraphwrightError(f"{weight.file.path.name!r} was cut short while in use")
            offset += sent
    else:
        for block in weight.blocks():
            file.write(block)
