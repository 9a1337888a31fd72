"""Where a model's weights may lie."""

from __future__ import annotations

from pathlib import Path

from graphwright.errors import InvalidModel


def followed(model: Path, *parts: str) -> Path:
    """The real path of a file that is named from a model's folder, which it may not leave.

    A symlink may also lead to the folder of the model's own real path, as in a Hugging Face cache.
    """
    location, real = "/".join(parts), model.parent.joinpath(*parts).resolve()
    folders = model.parent.resolve(), model.resolve().parent
    if ".." in parts or not any(map(real.is_relative_to, folders)):
        raise InvalidModel(f"the weight location {location!r} is outside the model's folder")
    if real.exists() and not real.is_file():
        raise InvalidModel(f"the weight location {location!r} is not a regular file")
    return real
