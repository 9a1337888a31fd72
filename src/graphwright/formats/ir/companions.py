"""Placing a language model's tokenizer and configuration beside its IR, without losing a file."""

from __future__ import annotations

from pathlib import Path

from graphwright.errors import UsageError
from graphwright.graph import Model

_GENAI_NAME = "openvino_model.xml"
_OWN_PREFIX = "openvino_"  # of the files that only a conversion makes


def changed_companions(model: Model, path: Path) -> dict[Path, bytes | None]:
    """The files to replace along with `path`. None removes what an earlier model has left."""
    wanted = {path.with_name(name): content for name, content in model.companions.items()}
    changed = {file: content for file, content in wanted.items() if not _holds(file, content)}
    in_the_way = [file.name for file in changed if file.exists()]
    if path.name != _GENAI_NAME:  # the folder is not this model's alone
        model.notes.append(f"OpenVINO GenAI runs a folder's {_GENAI_NAME!r}, and no other name")
        if in_the_way or path.with_name(_GENAI_NAME).exists() or path in wanted:
            model.notes.append("the folder is another model's, so no tokenizer is written")
            return {}
    is_earlier_output = path.exists() and not any(path.parent.glob("*.safetensors"))
    for name in in_the_way:
        if not (is_earlier_output or name.startswith(_OWN_PREFIX)):
            raise UsageError(
                f"{str(path.with_name(name))!r} belongs to something else, and would be lost",
                "Write the model into a folder of its own.",
            )
    return changed


def _holds(file: Path, content: bytes | None) -> bool:
    if content is None or not file.is_file():
        return content is None and not file.is_file()
    return file.stat().st_size == len(content) and file.read_bytes() == content
