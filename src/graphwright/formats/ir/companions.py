"""Placing a language model's tokenizer and configuration beside its IR, without losing a file."""

from __future__ import annotations

from pathlib import Path

from graphwright.errors import UsageError
from graphwright.graph import Model

_GENAI_NAME = "openvino_model.xml"
_OWN_PREFIX = "openvino_"  # of the files that only a conversion makes
_OTHER_MODELS = "*.safetensors", "pytorch_model*", "tf_model*", "flax_model*", "*.onnx", "*.gguf"


def changed_companions(model: Model, path: Path) -> dict[Path, bytes | None]:
    """The files to replace along with `path`. None removes what an earlier model has left."""
    if not model.companions:
        if _inherits_tokenizer(model, path):
            model.notes.append("the tokenizer beside it was there before, and may not be its own")
        return {}
    wanted = {path.with_name(name): content for name, content in model.companions.items()}
    changed = {file: content for file, content in wanted.items() if not _holds(file, content)}
    in_the_way = [file.name for file in changed if file.exists()]
    if path.name != _GENAI_NAME:  # the folder is not this model's alone
        model.notes.append(f"OpenVINO GenAI runs a folder's {_GENAI_NAME!r}, and no other name")
        if in_the_way or path.with_name(_GENAI_NAME).exists() or path in wanted:
            model.notes.append("the folder is another model's, so no tokenizer is written")
            return {}
    for name in in_the_way:
        if not (path.exists() and (name.startswith(_OWN_PREFIX) or _is_output(path.parent))):
            raise UsageError(
                f"{str(path.with_name(name))!r} belongs to something else, and would be lost",
                "Write the model into a folder of its own.",
            )
    return changed


def _inherits_tokenizer(model: Model, path: Path) -> bool:
    """Would GenAI use the tokenizer of whichever model this one replaces?"""
    if path.name != _GENAI_NAME or not path.with_name("openvino_tokenizer.xml").exists():
        return False
    source = model.files.graph
    return path.exists() and not (source and source.parent.resolve() == path.parent.resolve())


def _is_output(folder: Path) -> bool:
    """Is it a converted language model's? Its files then describe that IR, and no other model."""
    config = folder / "config.json"
    is_described = config.is_file() and b'"model_type"' in config.read_bytes()
    return is_described and not any(any(folder.glob(pattern)) for pattern in _OTHER_MODELS)


def _holds(file: Path, content: bytes | None) -> bool:
    if content is None or not file.is_file():
        return content is None and not file.is_file()
    return file.stat().st_size == len(content) and file.read_bytes() == content
