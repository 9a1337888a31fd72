"""Loading extensions: the files that a user names, and the packages that a user installed."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType

from graphwright.errors import UsageError

ENTRY_POINT_GROUP = "graphwright.extensions"


def load_extension(path: str | os.PathLike[str]) -> ModuleType:
    """Run a Python file, once, so that it registers its ops and rules."""
    file = Path(path).resolve()
    name = f"graphwright_extension_{abs(hash(file))}"
    if name not in sys.modules:
        module = ModuleType(name)
        module.__file__ = str(file)
        with _loading(os.fspath(path)):
            code = compile(file.read_bytes(), file, "exec", dont_inherit=True)
            sys.modules[name] = module
            try:
                exec(code, vars(module))
            except BaseException:
                del sys.modules[name]
                raise
    return sys.modules[name]


@cache
def load_installed() -> None:
    """Import the extensions that installed packages declare as entry points.

    `importlib.metadata` is slow to import and to search, so it is used only on packages whose
    entry_points.txt names our group.
    """
    for folder in _packages_with_extensions():
        from importlib.metadata import Distribution

        for entry in Distribution.at(folder).entry_points.select(group=ENTRY_POINT_GROUP):
            with _loading(entry.value):
                entry.load()


def _packages_with_extensions() -> list[str]:
    # The working directory may hold untrusted files that came with a model, so it is skipped.
    here, heading = os.path.realpath(os.curdir), f"[{ENTRY_POINT_GROUP}]".encode()
    found = []
    for root in dict.fromkeys(map(os.path.realpath, sys.path)):
        with suppress(OSError):
            for name in os.listdir(root) if root != here else ():
                if name.endswith((".dist-info", ".egg-info")):
                    listing = os.path.join(root, name, "entry_points.txt")
                    with suppress(OSError), open(listing, "rb") as file:
                        found += [os.path.dirname(listing)] if heading in file.read() else []
    return found


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = f"the extension {name!r} failed to load: {type(error).__name__}: {error}"
        raise UsageError(cause, "Add --debug to see the traceback.") from error
