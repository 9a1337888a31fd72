"""CausalConvWithState: causal convolution for streaming."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.onnx.causal_conv import CausalConvWithState
from graphwright.rewrite import Replacement


@writes(CausalConvWithState, since=27)
def causal_conv(b: OnnxBuilder, op: CausalConvWithState, *inputs: Tensor | None) -> Replacement:
    dilation = None if op.dilation == 1 else op.dilation
    if dilation and b.opset < 29:
        return None
    return b.onnx(op.kind, *inputs, activation="silu" if op.swish else None, dilation=dilation)
