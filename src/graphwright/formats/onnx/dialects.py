"""Dialect ops with an ONNX op's name, inputs and attributes. They share a reader and a writer."""

from __future__ import annotations

from inspect import get_annotations

from graphwright.ops.microsoft import attention as microsoft_attention
from graphwright.ops.microsoft import fused, quantized
from graphwright.ops.onnx import attention, gguf, packing, qlinear
from graphwright.ops.onnx.base import OnnxDialectOp

OPS: list[type[OnnxDialectOp]] = [
    *qlinear.OPS,
    *attention.OPS,
    *packing.OPS,
    *gguf.OPS,
    *fused.OPS,
    *microsoft_attention.OPS,
    *quantized.OPS,
]


def attribute_types(kind: type[OnnxDialectOp]) -> dict[str, str]:
    """The type annotation of each field that is an ONNX attribute."""
    hints = {name: hint for base in kind.__mro__ for name, hint in get_annotations(base).items()}
    own = kind.fields[len(OnnxDialectOp.fields) :]
    return {name: hints[name].removesuffix(" | None") for name in own}
