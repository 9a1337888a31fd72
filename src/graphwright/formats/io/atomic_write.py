"""Atomic replacement of output files, so that a failure at any point loses nothing."""

from __future__ import annotations

import errno
import os
import re
import signal
import stat
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from graphwright.errors import GraphwrightError
from graphwright.graph import Model
from graphwright.graph.weights import FileWeight, Weight

Progress: TypeAlias = Callable[[int, int], None]  # bytes written, total bytes

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_NO_SENDFILE = errno.EINVAL, errno.ENOSYS, errno.ENOTSUP


def replacing_model(
    model: Model, *paths: Path, stale: Sequence[Path] = ()
) -> AbstractContextManager[list[BinaryIO]]:
    """`replacing` for a model's outputs, which may overwrite its source only as a whole.

    An edited model may also hold weights of other models, whose files are protected likewise.
    """
    for source in {model.files, *model.graph.sources}:
        source.check_spared([*paths, *stale], in_place=True)
    return replacing(*paths, source=model.files, stale=stale)


@contextmanager
def replacing(
    *paths: Path, source: Container[Path] = (), stale: Sequence[Path] = ()
) -> Iterator[list[BinaryIO]]:
    """Open temporary files that replace `paths` once all are complete. The graph file is first.

    A runtime loads whichever weights lie beside a graph file. So the old graph file is moved away
    first and the new one is renamed last, and neither is ever beside the wrong weights. A second
    writer of the same graph file waits for the first. Leftovers of killed runs are removed, unless
    they are files of the `source`. The `stale` files go with the old ones, and have no successor.
    """
    mark = f"graphwright-{os.urandom(4).hex()}"  # no name that a person would give a backup
    drafts = [path.parent / f".{path.name}.{mark}.new" for path in paths]
    try:
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        with _unwinding_on_signals(), _locked(paths[0]) as is_locked, ExitStack() as cleanup:
            modes = [_mode_of(path) for path in paths]
            leftovers = [
                path for path in _leftovers([*paths, *stale]) if is_locked and path not in source
            ]
            cleanup.callback(_remove, drafts)
            _remove(path for path in leftovers if path.suffix == ".new")
            with ExitStack() as stack:
                files = [stack.enter_context(draft.open("xb")) for draft in drafts]
                for draft, mode in zip(drafts, modes, strict=True):
                    if mode is not None:
                        with suppress(OSError):  # not every file system has permissions
                            draft.chmod(mode)
                yield list(files)
                # fsync is slow, so it is done only when an existing output is replaced.
                for file in files if modes[0] is not None else ():
                    file.flush()
                    os.fsync(file.fileno())
            backups = {old: old.with_name(f"{old.name}.{mark}.old") for old in (*paths, *stale)}
            _swap(paths, drafts, backups)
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
    """Make SIGTERM and SIGHUP raise, as Ctrl-C does, so that cleanup runs."""
    with ExitStack() as stack:
        with suppress(ValueError):  # only the main thread may set handlers
            for number in _ENDING_SIGNALS:
                if signal.getsignal(number) is signal.SIG_DFL:
                    signal.signal(number, lambda received, _: sys.exit(128 + received))
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


@contextmanager
def _locked(graph: Path) -> Iterator[bool]:
    """Hold an output's lock file. Yields False on a file system without locks."""
    path = graph.with_name(f".{graph.name.lower()}.lock")
    if sys.platform == "win32":  # this fails while another writer has it, and removes it on close
        with open(os.open(path, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY), "rb"):
            yield True
        return
    while True:
        with open(path, "ab") as lock:
            is_locked = _wait_for(lock)
            if is_locked and not _is_at(lock, path):
                continue  # the writer that we waited for removed it
            try:
                yield is_locked
            finally:
                _remove([path])
            return


def _wait_for(lock: BinaryIO) -> bool:
    from fcntl import LOCK_EX, flock

    try:
        flock(lock, LOCK_EX)
    except OSError:
        return False
    return True


def _is_at(file: BinaryIO, path: Path) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    return False


def _leftovers(paths: Sequence[Path]) -> list[Path]:
    """The temporary and backup files of `paths` that killed runs left behind."""
    folder, names = paths[0].parent, "|".join(re.escape(path.name) for path in paths)
    mark = "graphwright-[0-9a-f]{8}"
    pattern = re.compile(rf"\.({names})\.{mark}\.new|({names})\.{mark}\.old")
    with suppress(OSError):  # a folder may allow writing but not listing
        return [folder / name for name in os.listdir(folder) if pattern.fullmatch(name)]
    return []


def _swap(paths: Sequence[Path], drafts: list[Path], backups: dict[Path, Path]) -> None:
    aside = [(old, backup) for old, backup in backups.items() if os.path.lexists(old)]
    moves = [*aside * (len(backups) > 1), *reversed(list(zip(drafts, paths, strict=True)))]
    try:
        for source, destination in moves:
            os.replace(source, destination)
    except BaseException:
        if drafts[0].exists():  # roll back, unless the last rename completed the output
            for source, destination in reversed(moves):
                if not os.path.lexists(source) and os.path.lexists(destination):
                    os.replace(destination, source)
        raise
    _remove(backups.values())


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()


def write_weight(weight: Weight, file: BinaryIO) -> None:
    """Append a weight. A large unchanged file span is copied with sendfile where possible."""
    if not (isinstance(weight, FileWeight) and weight.nbytes > 1 << 16 and _sendfile(weight, file)):
        for block in weight.blocks():
            file.write(block)


def _sendfile(weight: FileWeight, file: BinaryIO) -> bool:
    """Copy with sendfile. False if unavailable: it needs Linux and file system support."""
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
        weight.file.check_unchanged(is_short=not sent)
        offset += sent
    return True
