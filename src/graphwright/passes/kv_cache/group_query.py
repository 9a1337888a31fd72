"""onnxruntime's GroupQueryAttention, as attention over a cache that is only ever appended to.

The op takes sequences that are padded on the right, and writes each one's keys at its own length.
GenAI pads on the left, and says where with the mask and the positions. Each sequence gets the same
results either way.
"""

from __future__ import annotations

import numpy as np

from graphwright.errors import Unsupported
from graphwright.graph import DType, Graph, Node, Tensor
from graphwright.graph.search import downstream
from graphwright.ops.attention import merge_heads, rotate_heads
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import And
from graphwright.ops.microsoft.attention import GroupQueryAttention
from graphwright.ops.onnx.attention import visible_keys
from graphwright.ops.shape import ShapeOf
from graphwright.ops.support.precision import largest
from graphwright.passes.kv_cache.decoder import Decoder, computed_from
from graphwright.passes.kv_cache.finding import is_group_query
from graphwright.passes.kv_cache.positions import counts_from_length, with_positions
from graphwright.passes.kv_cache.probing import SHORT_STEPS, probe

_INPUTS, _BIAS = 16, 10


def append_to_caches(graph: Graph, decoder: Decoder) -> Decoder:
    """Replace each such op. Returns the decoder, which has positions if the op rotates its keys."""
    b = Builder(graph)
    nodes = list(filter(is_group_query, graph.ordered()))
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


def padding_notes(decoder: Decoder) -> list[str]:
    """The rest of the model is not rewritten, and may rely on the padding that the op expects."""

    def passes_mask(node: Node) -> bool:
        return not (is_group_query(node) or isinstance(node.op, ShapeOf))

    reached = set(downstream(decoder.mask, passes_mask)) if decoder.mask else set()
    users = (user for x in reached for user in x.consumers if is_group_query(user))
    biases = (x for user in users for x in user.arguments[_BIAS : _BIAS + 1])
    if reached.isdisjoint(biases) and reached.isdisjoint(computed_from(decoder.tokens)):
        return []
    return [
        "it uses its mask for more than GroupQueryAttention's lengths; "
        "if that expects padding on the right, give it no padded batch"
    ]


def position_notes(graph: Graph, decoder: Decoder) -> list[str]:
    """Padding on the right comes after a prompt, so a count of the cache's places left it out."""
    tokens = decoder.tokens.dims[1]
    if not any(tokens in (x.shape or ()) for x in counts_from_length(graph, decoder)):
        return []
    return [
        "it counts positions outside GroupQueryAttention, and padding on the left shifts them; "
        "give it no padded batch"
    ]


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
    query, key, value, past_k, past_v, _, _, cos, sin, positions, bias, sink, _, _, *gains = given
    assert isinstance(op, GroupQueryAttention)
    assert query
    assert decoder.mask
    if not (past_k and past_v and op.causal and op.local_window_size):
        raise Unsupported("it is not causal attention to a cache").within(node)
    q, k, v = op.heads(b, query, key, value)
    q, k = op.normalised(b, q, k, *gains)
    is_shared = k.dims[2] == 0  # it reads the cache that an earlier layer has extended
    if op.do_rotary and cos and sin and (places := positions or decoder.positions):
        cos, sin = b.gather(cos, places), b.gather(sin, places)
        q = rotate_heads(b, q, cos, sin, op.rotary_interleaved)
        k = k if is_shared else rotate_heads(b, k, cos, sin, op.rotary_interleaved)
    if is_shared:
        k, v, start = past_k, past_v, b.sub(b.size(past_k, 2), b.size(q, 2))
    else:
        k, v, start = b.concat([past_k, k], 2), b.concat([past_v, v], 2), b.size(past_k, 2)
    causal = visible_keys(b, q, k, start, left=max(op.local_window_size - 1, -1))
    is_token = b.unsqueeze(b.cast(decoder.mask, DType.boolean), 1, 2)
    # An infinite bias would leave NaN at a padding position, and so in the cache.
    bias = b.select(b(And(), causal, is_token), bias or b.constant(0, q.dtype), -largest(q.dtype))
    y = op.replace(local_window_size=-1).attend(b, q, k, v, bias, sink)
    return [merge_heads(b, y), k, v]
