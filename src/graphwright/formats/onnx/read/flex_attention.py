"""FlexAttention. Its `score_mod` and `prob_mod` subgraphs run once, so they are inlined."""

from __future__ import annotations

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops import attention as parts
from graphwright.ops.builder import Builder
from graphwright.ops.softmax import Softmax
from graphwright.ops.support.precision import working_type


@reads("FlexAttention", domain="ai.onnx.preview")
def flex_attention(b: Builder, node: OnnxNode, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    def modified(name: str, x: Tensor) -> Tensor:
        return node.body(name, b, [x])[0] if node.has(name) else x

    precision = node.dtype("softmax_precision", working_type(q.dtype))
    scale = b.constant(node.float("scale"), q.dtype) if node.has("scale") else None
    k, v = (parts.repeat_heads(b, x, b.size(q, 1)) for x in (k, v))
    scores = modified("score_mod", b.cast(parts.scaled_scores(b, q, k, scale), precision))
    weights = modified("prob_mod", b(Softmax(3), scores))
    return b.matmul(b.cast(weights, v.dtype), v)
