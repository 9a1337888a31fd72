"""OpenVINO GenAI's default back end, which rewrites a stateful decoder for paged attention.

That rewrite throws away every attention mask, and puts the tokens of all sequences on the batch
axis. Where it fails, GenAI falls back on its other back end, which runs the graph as it is.
"""

from __future__ import annotations

from math import inf

from graphwright.errors import Unsupported
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Array, DType, Op, Result, Tensor
from graphwright.ops.elementwise import Add, Greater, Minimum, Multiply, Select
from graphwright.ops.shape import Expand, Reshape
from graphwright.ops.slicing import END, Slice
from graphwright.rewrite import Replacement


@workaround(
    Result,
    fault="GenAI's paged attention takes any decoder's mask for a causal one, and sees a sliding "
    "window or ALiBi in one spelling only. It drops sinks unless it infers the number of heads",
    remedy="That spelling, and a Reshape that states the heads. Where that is not enough, a note, "
    "and a use of `beam_idx` that makes GenAI fall back on its other back end",
    when="A decoder with `beam_idx` has a window, a bias or sinks, or uses its past outside "
    "attention",
)
def paged_attention(b: Patcher, op: Result, logits: Tensor) -> Replacement:
    """Its root comes last, so that no other workaround changes a mask afterwards."""
    graph = b.graph
    if b.root is not graph.results[0] or all(p.name != "beam_idx" for p in graph.parameters):
        return None
    from graphwright.passes.kv_cache.finding import stateful_decoder
    from graphwright.passes.kv_cache.paging import paged_masks

    decoder = stateful_decoder(graph)
    if decoder is None or any(b.is_own(y) for node in graph.nodes for y in node.outputs):
        return None
    try:
        masks = paged_masks(graph, decoder)
    except Unsupported as error:
        b.warn(f"OpenVINO GenAI runs it without paged attention, since {error.cause}")
        assert decoder.beams
        _tie_to_beams(b, decoder.tokens, decoder.beams)
        return b.root.outputs
    spelled: dict[Tensor, Tensor] = {}
    has_sinks = [node for node in masks if any(node.arguments[5:])]
    for node, found in masks.items():
        q, k, v, mask, *rest = node.inputs
        if mask not in spelled and found.window < inf:
            spelled[mask] = _with_window(b, mask, int(found.window))
        elif mask not in spelled and found.slopes is not None:
            spelled[mask] = _with_slopes(b, mask, found.slopes)
        if node in has_sinks:
            q = b.sealed(Reshape(special_zero=True), q, b.vector([0, b.size(rest[1], 1), 0, 0]))
        if mask in spelled or node in has_sinks:
            node.rewire([q, k, v, spelled.get(mask, mask), *rest])
    return b.root.outputs if spelled or has_sinks else None


def _tie_to_beams(b: Patcher, tokens: Tensor, beams: Tensor) -> None:
    """The rewrite removes `beam_idx`, so it fails if the tokens depend on it.

    They must depend on its values: with a fixed batch, its shape is folded to a constant.
    """
    consumers = list(tokens.consumers)
    zeros = b.cast(b.sealed(Minimum(), beams, b.constant(0, beams.dtype)), tokens.dtype)
    copy = b.sealed(Add(), tokens, b.unsqueeze(zeros, *range(1, tokens.rank)))
    for node in consumers:
        node.rewire([copy if x is tokens else x for x in node.inputs])


def _with_slopes(b: Patcher, mask: Tensor, slopes: Array) -> Tensor:
    """The same mask, beside a product. The rewrite takes either factor for the slopes."""
    factor = b.constant(slopes)
    unused = b.sealed(Multiply(), factor, factor)
    for sizes in ([slopes.size], slopes.shape):
        unused = b.sealed(Reshape(), unused, b.vector(sizes))
    return b.sealed(Select(), b.constant(True, DType.boolean), mask, unused)


def _with_window(b: Patcher, mask: Tensor, window: int) -> Tensor:
    """The same mask, behind the layers that the rewrite reads a window from."""
    from graphwright.ops.math import BitwiseAnd

    total = b.size(mask, -1)
    queries = b.unsqueeze(b.range(b.sub(total, b.size(mask, -2)), total), 1)
    is_near = b.sealed(Greater(), b.range(0, total), b.sealed(Add(), queries, b.constant(-window)))
    both: Op = BitwiseAnd()
    inner = b.sealed(both, b.sealed(both, is_near, is_near), is_near)
    outer = b.sealed(both, b.sealed(both, is_near, inner), is_near)
    hidden = b.constant(False if mask.dtype is DType.boolean else -inf, mask.dtype)
    chosen = b.sealed(Select(), b.sealed(Expand(), outer, b.vector([1])), mask, hidden)
    return b.sealed(Slice((0,), (1,)), chosen, b.vector([0]), b.vector([END]))
