"""Whether a stateful decoder can run with paged attention, which knows no mask and no past."""

from __future__ import annotations

from functools import cache, partial

from graphwright.errors import Unsupported
from graphwright.graph import Graph, Node, Parameter, Tensor
from graphwright.graph.search import reachable
from graphwright.ops.attention import ScaledDotProductAttention
from graphwright.ops.slicing import Concat, Gather
from graphwright.ops.state import ReadValue
from graphwright.ops.support.grouped_heads import ungrouped
from graphwright.passes.kv_cache.decoder import Decoder, input_name
from graphwright.passes.kv_cache.masks import causal_window


def attention_windows(graph: Graph, decoder: Decoder) -> dict[Node, float]:
    """The window of each attention node. Raises Unsupported if paging would be wrong."""
    if any(isinstance(dim, int) for dim in decoder.tokens.dims[:2]):
        raise Unsupported("its batch or its number of tokens is fixed")
    nodes = [node for node in graph.nodes if isinstance(node.op, ScaledDotProductAttention)]
    if not nodes:
        raise Unsupported("its attention is more than a softmax of masked products")
    for x in reachable(graph.outputs, _paged_operands):
        if isinstance(x.op, ReadValue):
            raise Unsupported("it uses its state outside attention")
        if isinstance(x.op, Parameter) and x not in (decoder.tokens, decoder.positions):
            raise Unsupported(f"it uses {input_name(x)!r} outside attention")
    window_of, windows = cache(partial(causal_window, graph, decoder)), {}
    for node in nodes:
        match node.op, node.arguments:
            case ScaledDotProductAttention(is_causal=False), [_, _, _, Tensor() as mask, *_] if (
                window := window_of(mask)
            ):
                windows[node] = window
            case _:
                raise Unsupported("its attention has a bias, or a mask that is not causal")
    return windows


def _paged_operands(x: Tensor) -> list[Tensor]:
    """What a tensor is computed from, once attention holds the cache and the mask itself."""
    if not isinstance(x.op, ScaledDotProductAttention):
        return x.operands
    q, k, v, *rest = x.operands
    return [q, _newest(k), _newest(v), *rest[1:]]


def _newest(entries: Tensor) -> Tensor:
    """The keys or values of this call's tokens, among all that attention reads."""
    match ungrouped(entries):
        case Tensor(Concat(2), [Tensor(Gather(0), [Tensor(ReadValue()), _]), new]) if new.rank == 4:
            return new
    raise Unsupported("its attention reads more than a cache of [batch, heads, length, width]")
