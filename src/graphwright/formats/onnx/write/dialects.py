"""Attention, quantised and com.microsoft ops, whose fields become attributes of the same names."""

from __future__ import annotations

from graphwright.formats.onnx.dialects import OPS, attribute_types
from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.onnx.base import OnnxDialectOp
from graphwright.rewrite import Replacement


def dialect_op(b: OnnxBuilder, op: OnnxDialectOp, *inputs: Tensor | None) -> Replacement:
    if not op.valid_in(b.opset, *inputs):
        return None
    kind = type(op)
    attributes = {
        name: getattr(op, name)
        for name in attribute_types(kind)
        if getattr(op, name) != getattr(kind, name, None)
    }
    pairs = zip(b.root.outputs, op.outputs, strict=True)
    facts = [tensor.fact if listed else None for tensor, listed in pairs]
    name = f"{op.domain}.{op.kind}" if op.domain else op.kind
    if None in facts:
        return b.emit(name, inputs, facts, **attributes)
    return b.onnx(name, *inputs, **attributes)


for _kind in OPS:
    _since = None if _kind.domain else _kind.versions[0]
    writes(_kind, since=_since, domain=_kind.domain or None)(dialect_op)
