"""Detecting the kind of a TensorFlow file from its name and first bytes."""

from __future__ import annotations

import re
from typing import NamedTuple

from graphwright.formats.io.model_file import ModelFile

KERAS, CHECKPOINT = "Keras", "checkpoint"
CHECKPOINT_SUFFIX = r"\.(index|data-\d+-of-\d+)$"
_LENGTH = rb"[\x80-\xff]{0,5}[\x00-\x7f]"
_FIRST_FIELDS = {
    "GraphDef": ("node", "versions", "library"),
    "MetaGraphDef": ("meta_info_def", "graph_def"),
    "SavedModel": ("saved_model_schema_version", "meta_graphs"),
}


class FileKind(NamedTuple):
    message: str  # the name of its protobuf message, or KERAS, or CHECKPOINT
    is_text: bool = False


def kind_of(file: ModelFile) -> FileKind | None:
    if file.path and re.search(CHECKPOINT_SUFFIX, file.path.name):  # these have no header
        return FileKind(CHECKPOINT)
    head = file.head
    if head.startswith(b"\x89HDF") or (head.startswith(b"PK") and b"keras_version" in head):
        return FileKind(KERAS)
    return _text_kind(file.head_text) or _binary_kind(head)


def _text_kind(head: str) -> FileKind | None:
    field = re.match(r"(?:\s|#[^\r\n]*)*+(\w+)\s*[:{<]", head)
    for message, first_fields in _FIRST_FIELDS.items():
        if field and field[1] in first_fields:
            return FileKind(message, is_text=True)
    return None


def _binary_kind(head: bytes) -> FileKind | None:
    """Match the first protobuf fields. A SavedModel starts with a varint, as ONNX does.

    Unlike in ONNX, its next field is a nested message.
    """
    if re.match(rb"\x08\x01\x12" + _LENGTH + rb"[\x0a\x12]", head):
        return FileKind("SavedModel")
    first = re.match(rb"\x0a" + _LENGTH + rb"([\x0a\x12\x22\x2a])(" + _LENGTH + rb")", head)
    if first is None:
        return None
    length = sum((byte & 127) << 7 * place for place, byte in enumerate(first[2]))
    # In a GraphDef, the op name follows the node name. In a MetaGraphDef, an op list follows the
    # version string.
    is_node = first[1] == b"\x0a" and re.match(
        rb"\x12" + _LENGTH + rb"\w", head[first.end() + length :]
    )
    return FileKind("GraphDef" if is_node else "MetaGraphDef")
