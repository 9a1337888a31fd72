"""The base class of onnxruntime's own ops."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphwright.ops.onnx.base import OnnxDialectOp

if TYPE_CHECKING:
    pass


class MicrosoftOp(OnnxDialectOp):
    """One of onnxruntime's own ops. What its CPU kernel does is the meaning."""

    domain = "com.microsoft"
