"""The base class of onnxruntime's own ops."""

from __future__ import annotations

from graphwright.ops.onnx.base import OnnxDialectOp


class MicrosoftOp(OnnxDialectOp):
    """An op of the com.microsoft domain. onnxruntime's CPU kernel defines its semantics."""

    domain = "com.microsoft"
