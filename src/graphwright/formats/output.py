"""Writing files so that a failure at any point loses nothing."""

from __future__ import annotations

import errno
import os
import re
import signal
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from graphwright.errors import GraphwrightError
from graphwright.graph.weights import FileWeight, Weight

Progress: TypeAlias = Callable[[int, int], None]  # bytes written, and of how many

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_NO_SENDFILE = errno.EINVAL, errno.ENOSYS, errno.ENOTSUP


@contextmanager
def replacing(*paths: Path) -> Iterator[list[BinaryIO]]:
    """Open files that take the place of `paths`, the graph file first, once all are whole.

    A runtime loads a graph file with any weights beside it. So the old graph file leaves first and
    the new one comes last: there is never a graph file beside the wrong weights.
    """
    mark = os.urandom(4).hex()
    drafts = [path.parent / f".{path.name}.{mark}.new" for path in paths]
    try:
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        modes = [_mode_of(path) for path in paths]
        with _unwinding_on_signals(), _leftovers(paths) as leftovers, ExitStack() as cleanup:
            cleanup.callback(_remove, drafts)
            _remove(path for path in leftovers if path.suffix == ".new")
            with ExitStack() as stack:
                files = [stack.enter_context(draft.open("xb")) for draft in drafts]
                for draft, mode in zip(drafts, modes, strict=True):
                    if mode is not None:
                        with suppress(OSError):  # not every file system has permissions
                            draft.chmod(mode)
                yield list(files)
                # Waiting for the disk is slow, so it is only for when there is something to lose.
                for file in files if modes[0] is not None else ():
                    file.flush()
                    os.fsync(file.fileno())
            _swap(paths, drafts, [path.with_name(f"{path.name}.{mark}.old") for path in paths])
            _remove(leftovers)
    except OSError as error:
        cause = f"cannot write {str(paths[0])!r}: {error.strerror or error}"
        may_be_open = sys.platform == "win32" and isinstance(error, PermissionError)
        hint = "Windows cannot replace a file that is open, such as the model being converted."
        raise GraphwrightError(cause, hint if may_be_open else "") from error


def _mode_of(path: Path) -> int | None:
    """The permissions of an old output, which the new one keeps."""
    if not path.exists():
        return None
    if not path.is_file():
        raise OSError(f"{path.name!r} is {'a folder' if path.is_dir() else 'not a regular file'}")
    return stat.S_IMODE(path.stat().st_mode)


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Make `kill` and a closed terminal raise, as Ctrl-C does, so that we can clean up."""
    with ExitStack() as stack:
        with suppress(ValueError):  # only the main thread may set handlers
            for number in _ENDING_SIGNALS:
                if signal.getsignal(number) is signal.SIG_DFL:
                    signal.signal(number, lambda received, _: sys.exit(128 + received))
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


@contextmanager
def _leftovers(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """What killed runs left of these files. While another run writes here, that cannot be told."""
    folder, names = paths[0].parent, "|".join(re.escape(path.name) for path in paths)
    pattern = re.compile(rf"\.({names})\.[0-9a-f]{{8}}\.new|({names})\.[0-9a-f]{{8}}\.old")
    found: list[Path] = []
    with ExitStack() as stack:
        with suppress(OSError):
            if sys.platform != "win32":  # where a file in use cannot be removed anyway
                from fcntl import LOCK_EX, LOCK_NB, LOCK_SH, flock

                lock = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, lock)
                try:
                    flock(lock, LOCK_EX | LOCK_NB)
                finally:
                    flock(lock, LOCK_SH | LOCK_NB)
            found = [folder / name for name in os.listdir(folder) if pattern.fullmatch(name)]
        yield found


def _swap(paths: Sequence[Path], drafts: list[Path], backups: list[Path]) -> None:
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
    _remove(backups)


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()


def write_weight(weight: Weight, file: BinaryIO) -> None:
    """Append a weight. An unchanged span never passes through our memory, where that can be."""
    if not (isinstance(weight, FileWeight) and weight.nbytes > 1 << 16 and _sent(weight, file)):
        for block in weight.blocks():
            file.write(block)


def _sent(weight: FileWeight, file: BinaryIO) -> bool:
    """Only Linux sends from file to file, and not on every file system."""
    if sys.platform != "linux":
        return False
    file.flush()
    offset, end = weight.offset, weight.offset + weight.nbytes
    while offset < end:
        try:
            sent = os.sendfile(file.fileno(), weight.file.fileno(), offset, end - offset)
        except OSError as error:
            if offset == weight.offset and error.errno in _NO_SENDFILE:
                return False
            raise
        if not sent:
            raise GraphwrightError(f"{weight.file.path.name!r} was cut short while in use")
        offset += sent
    return True
