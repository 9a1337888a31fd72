"""onnxruntime's GroupQueryAttention, as attention over a cache that is only ever appended to.

The op takes sequences that are padded on the right, and writes each one's keys at its own length.
GenAI pads on the left, and says where with the mask and the positions. Each sequence gets the same
results either way.
"""

from __future__ import annotations

import numpy as np

from graphwright.errors import Unsupported
from graphwright.graph import DType, Graph, Node, Tensor
from graphwright.ops.attention import merge_heads, rotate_heads
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import And
from graphwright.ops.microsoft.attention import GroupQueryAttention
from graphwright.ops.onnx.attention import visible_keys
from graphwright.passes.kv_cache.decoder import Decoder
from graphwright.passes.kv_cache.finding import is_group_query
from graphwright.passes.kv_cache.positions import with_positions
from graphwright.passes.kv_cache.probing import SHORT_STEPS, probe

_INPUTS = 12
_LOWEST_F16 = -65504.0


def append_to_caches(graph: Graph, decoder: Decoder) -> Decoder:
    """Replace each such op. Returns the decoder, which has positions if the op rotates its keys."""
    b = Builder(graph)
    producers = (cache.present.producer for cache in decoder.caches)
    nodes = list(dict.fromkeys(filter(is_group_query, producers)))
    for lengths in {tuple(node.inputs[5:7]): node for node in nodes}.values():
        _check_lengths(graph, decoder, lengths)
    if any(getattr(node.op, "do_rotary", 0) for node in nodes):
        decoder = with_positions(b, decoder)
    for node in nodes:
        b.origin = node.origin
        for old, new in zip(node.outputs, _appending(b, decoder, node), strict=False):
            graph.replace(old, new)
    graph.prune(nodes)
    return decoder


def _check_lengths(graph: Graph, decoder: Decoder, node: Node) -> None:
    """The mask takes the place of the op's lengths, so they must have been counted from it."""
    for step in (step.fitted(decoder) for step in SHORT_STEPS):
        last, total = (probe(graph, decoder, x, step) for x in node.inputs[5:7])
        if (
            decoder.mask is None
            or last is None
            or total is None
            or not np.array_equal(last.ravel(), step.mask.sum(1) - 1)
            or not np.array_equal(total.ravel(), [step.total])
        ):
            raise Unsupported("its lengths are not counted from an attention mask").within(node)


def _appending(b: Builder, decoder: Decoder, node: Node) -> list[Tensor]:
    op, given = node.op, [*node.arguments, *[None] * _INPUTS][:_INPUTS]
    query, key, value, past_k, past_v, _, _, cos, sin, positions, bias, sink = given
    assert isinstance(op, GroupQueryAttention)
    assert query
    assert decoder.mask
    if not (past_k and past_v and op.causal and op.local_window_size) or bias:
        raise Unsupported("it is not causal attention to a cache, with no bias").within(node)
    q, k, v = op.heads(b, query, key, value)
    if op.do_rotary and cos and sin and (places := positions or decoder.positions):
        cos, sin = b.gather(cos, places), b.gather(sin, places)
        q, k = (rotate_heads(b, x, cos, sin, op.rotary_interleaved) for x in (q, k))
    k, v = b.concat([past_k, k], 2), b.concat([past_v, v], 2)
    causal = visible_keys(b, q, k, b.size(past_k, 2), left=max(op.local_window_size - 1, -1))
    is_token = b.unsqueeze(b.cast(decoder.mask, DType.boolean), 1, 2)
    # An infinite bias would leave NaN at a padding position, and so in the cache.
    lowest = _LOWEST_F16 if q.dtype is DType.f16 else float(np.finfo(np.float32).min)
    bias = b.select(b(And(), causal, is_token), b.constant(0, q.dtype), lowest)
    y = op.replace(local_window_size=-1).attend(b, q, k, v, bias, sink)
    return [merge_heads(b, y), k, v]
