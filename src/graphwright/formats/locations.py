"""Where a model's weights may lie."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path

from graphwright.errors import InvalidModel, UsageError
from graphwright.graph import Model
from graphwright.graph.weights import FileWeight

FETCH: ContextVar[Callable[[str], object] | None] = ContextVar("fetch", default=None)
"""While a remote model is read: puts a file that it names beside its local copy."""


def followed(model: Path, *parts: str) -> Path:
    """The real path of a file that is named from a model's folder, which it may not leave.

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
    return real


def check_source_is_spared(model: Model, path: Path) -> None:
    """Refuse an output whose weights would replace those of the source, unless all of it does."""
    is_ir = path.suffix.lower() == ".xml"
    weights = path.with_suffix(".bin") if is_ir else path.with_name(f"{path.name}.data")
    if not os.path.exists(weights) or _real(Path(model.source)) == _real(path):
        return
    constants = (tensor.weight for node in model.graph.walk() for tensor in node.outputs)
    files = {weight.file.path for weight in constants if isinstance(weight, FileWeight)}
    if _real(weights) in map(_real, files):
        raise UsageError(
            f"its weights are in {str(weights)!r}, which the output would replace",
            "Give the output another name or folder.",
        )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises on a loop of links
