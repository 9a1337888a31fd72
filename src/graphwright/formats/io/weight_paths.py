"""Resolving external weight paths, which must stay inside the model's folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path

from graphwright.errors import GraphwrightError, InvalidModel

FETCH: ContextVar[Callable[[str], object] | None] = ContextVar("fetch", default=None)
"""Set while a remote model is read: downloads a weight file next to the model's local copy."""


class NotInRepository(GraphwrightError):
    """Raised by `FETCH` for a file that does not exist, as opposed to a download that fails."""


def resolve_weight_path(model: Path, *parts: str) -> Path:
    """Resolve a path relative to the model's folder, and reject one that escapes it.

    A symlink may also lead to the folder of the model's own real path, or to the blobs of the
    Hugging Face cache that the model is in.
    """
    location, path = "/".join(parts), model.parent.joinpath(*parts)
    if ".." not in parts and (fetch := FETCH.get()):
        fetch(location)
    real, folder = _real(path), _real(model.parent)
    folders = folder, _real(model).parent, *_blob_folders(folder)
    if ".." in parts or not any(map(real.is_relative_to, folders)):
        raise InvalidModel(f"the weight location {location!r} is outside the model's folder")
    if real.exists() and not real.is_file():
        raise InvalidModel(f"the weight location {location!r} is not a regular file")
    return path


def _blob_folders(folder: Path) -> Iterator[Path]:
    """Below `CACHE/models--OWNER--REPO/snapshots`: the repository's, and the whole cache's."""
    for repository in (path.parent for path in folder.parents if path.name == "snapshots"):
        if "--" in repository.name:
            yield from (repository / "blobs", repository.parent / "blobs")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises on a loop of links
