"""The fused kernels behind `nn.MultiheadAttention` and `nn.TransformerEncoderLayer`."""

from __future__ import annotations

from math import inf

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.activations import Gelu, Relu
from graphwright.ops.attention import (
    ScaledDotProductAttention,
    masked,
    merge_heads,
    scaled_scores,
    split_heads,
)
from graphwright.ops.builder import Builder
from graphwright.ops.normalization import LayerNorm
from graphwright.ops.reductions import ReduceMean
from graphwright.ops.softmax import Softmax

_KEY_PADDING = 1  # the `mask_type` of a mask [batch, keys]


@reads("_native_multi_head_attention")
def multi_head_attention(
    b: Builder,
    node: TorchNode,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim: int,
    num_head: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> list[Tensor | None]:
    """Here a mask hides the keys where it is not zero, and a query that sees none gives NaN."""
    layers = zip(
        (query, key, value), b.split(qkv_weight, 0, 3), b.split(qkv_bias, 0, 3), strict=True
    )
    q, k, v = (split_heads(b, _linear(b, *layer), num_head) for layer in layers)
    if mask is not None:
        if mask.rank == 2 and mask_type == _KEY_PADDING:
            mask = b.unsqueeze(mask, 1, 2)
        mask = b.select(b.cast(mask, DType.boolean), -inf, b.constant(0, q.dtype))
    y = merge_heads(b, b(ScaledDotProductAttention(), q, k, v, mask))
    weights = None
    if need_weights and node.wants(1):
        weights = b(Softmax(-1), masked(b, scaled_scores(b, q, k, None), mask))
        weights = b.reduce(ReduceMean, weights, [1]) if average_attn_weights else weights
    return [_linear(b, y, proj_weight, proj_bias), weights]


@reads("_transformer_encoder_layer_fwd")
def encoder_layer(
    b: Builder,
    node: TorchNode,
    src: Tensor,
    embed_dim: int,
    num_heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    norm_weight_1: Tensor,
    norm_bias_1: Tensor,
    norm_weight_2: Tensor,
    norm_bias_2: Tensor,
    ffn_weight_1: Tensor,
    ffn_bias_1: Tensor,
    ffn_weight_2: Tensor,
    ffn_bias_2: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Tensor:
    def attend(x: Tensor) -> Tensor:
        layer = embed_dim, num_heads, qkv_weight, qkv_bias, proj_weight, proj_bias
        y, _ = multi_head_attention(b, node, x, x, x, *layer, mask, mask_type=mask_type)
        assert y is not None
        return y

    def feed_forward(x: Tensor) -> Tensor:
        hidden = b(Gelu() if use_gelu else Relu(), _linear(b, x, ffn_weight_1, ffn_bias_1))
        return _linear(b, hidden, ffn_weight_2, ffn_bias_2)

    x, norm = src, LayerNorm(2, eps)
    blocks = (attend, (norm_weight_1, norm_bias_1)), (feed_forward, (norm_weight_2, norm_bias_2))
    for block, affine in blocks:
        if norm_first:
            x = b.add(x, block(b(norm, x, *affine)))
        else:
            x = b(norm, b.add(x, block(x)), *affine)
    return x


def _linear(b: Builder, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return b.add(b.matmul(x, weight, transpose_b=True), bias)
