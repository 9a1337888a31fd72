"""ONNX, read and written without the `onnx` package."""

from __future__ import annotations

import re

from graphwright.formats.format import Format, Lazy, Match
from graphwright.formats.io.model_file import ModelFile

_USUAL_START = rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]"  # the IR version, then a field


def _sniff(file: ModelFile) -> Match:
    """A protobuf has no magic number, and may start with any of its fields."""
    return Match.YES if re.match(_USUAL_START, file.head) else Match.MAYBE


FORMAT = Format(
    name="ONNX",
    sniff=_sniff,
    read=Lazy(f"{__name__}.reader", "read_onnx"),
    operators=Lazy(f"{__name__}.node", "OPERATORS"),
    runtime=Lazy(f"{__name__}.runtime", "OnnxRuntime"),
    target=Lazy(f"{__name__}.writer", "OnnxTarget"),
    suffix=".onnx",
    owns_suffix=True,
    weight_files=r"\.(bin|data|onnx_data)",
    remarks="An op that the standard defines as a function is read through that definition, "
    "listed or not. Any other op passes through to an ONNX output unchanged.",
)
