"""CausalConvWithState: causal convolution for streaming."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.onnx.causal_conv import CausalConvWithState


@reads("CausalConvWithState")
def causal_conv(
    b: Builder,
    node: OnnxNode,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    past: Tensor | None = None,
) -> Sequence[Tensor]:
    swish = node.choice("activation", "none", {"none": False, "silu": True, "swish": True})
    return b.node(
        CausalConvWithState(node.int("dilation", 1), swish), x, weights, bias, past
    ).outputs
