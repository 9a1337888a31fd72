"""Resolving external weight paths, which must stay inside the model's folder."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path

from graphwright.errors import InvalidModel

FETCH: ContextVar[Callable[[str], object] | None] = ContextVar("fetch", default=None)
"""Set while a remote model is read: downloads a weight file next to the model's local copy."""


def resolve_weight_path(model: Path, *parts: str) -> Path:
    """Resolve a path relative to the model's folder, and reject one that escapes it.

    A symlink may also lead to the folder of the model's own real path, as in a Hugging Face cache.
    """
    location, path = "/".join(parts), model.parent.joinpath(*parts)
    if ".." not in parts and (fetch := FETCH.get()):
        fetch(location)
    real, folders = _real(path), (_real(model.parent), _real(model).parent)
    if ".." in parts or not any(map(real.is_relative_to, folders)):
        raise InvalidModel(f"the weight location {location!r} is outside the model's folder")
    if real.exists() and not real.is_file():
        raise InvalidModel(f"the weight location {location!r} is not a regular file")
    return path


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises on a loop of links
