"""Whether a stateful decoder can run with paged attention, which knows no mask and no past."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from functools import cache, partial
from math import inf

from graphwright import dims
from graphwright.dims import Dim, Symbol
from graphwright.errors import Unsupported
from graphwright.graph import Array, Graph, Node, Parameter, Tensor
from graphwright.graph.search import downstream, reachable, upstream
from graphwright.ops.attention import ScaledDotProductAttention
from graphwright.ops.elementwise import Add, Convert
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.shape import Reshaping, ShapeOf
from graphwright.ops.slicing import Concat, Gather
from graphwright.ops.state import Assign, ReadValue
from graphwright.ops.support.grouped_heads import ungrouped
from graphwright.passes.kv_cache.alibi import alibi_slopes
from graphwright.passes.kv_cache.decoder import Decoder, computed_from, input_name
from graphwright.passes.kv_cache.masks import causal_window
from graphwright.passes.kv_cache.probing import Step, sizes_at
from graphwright.passes.matching import either_order
from graphwright.record import Record

# Shapes are compared at these sizes: a model that was read as stateful does not tie its dims.
_SOME_STEP = Step(12, 7, (0,) * 11)


class PagedMask(Record):
    """What paged attention can add to its causal mask: a window, or ALiBi's slopes."""

    window: float = inf
    slopes: Array | None = None  # [heads, 1, 1]


def paged_masks(graph: Graph, decoder: Decoder) -> dict[Node, PagedMask]:
    """The mask of each attention node. Raises Unsupported if paging would be wrong."""
    if any(isinstance(dim, int) for dim in decoder.tokens.dims[:2]):
        raise Unsupported("its batch or its number of tokens is fixed")
    nodes = [node for node in graph.ordered() if isinstance(node.op, ScaledDotProductAttention)]
    if not nodes:
        raise Unsupported("its attention is more than a softmax of masked products")
    sizes = sizes_at(graph, decoder, _SOME_STEP)
    paged = dict.fromkeys(reachable(graph.outputs, partial(_paged_operands, sizes)))
    for x in paged:
        if isinstance(x.op, ReadValue):
            raise Unsupported("it uses its state outside attention")
        if isinstance(x.op, Parameter) and x not in (decoder.tokens, decoder.positions):
            raise Unsupported(f"it uses {input_name(x)!r} outside attention")
    if not _owners_come_first(nodes, sizes):
        raise Unsupported("its layers share caches in a way that paging cannot follow")
    if _mixes_positions(graph, decoder, paged):
        raise Unsupported("it uses the position of one token for another")
    if any(_looks_like_positions(x, decoder) for x in paged):
        raise Unsupported("it has an embedding that GenAI would take for one of positions")
    described, masks = cache(partial(_paged_mask, graph, decoder)), {}
    for node in nodes:
        match node.op, node.arguments:
            case ScaledDotProductAttention(is_causal=False), [_, _, _, Tensor() as mask, *_] if (
                found := described(mask)
            ) and _takes_slopes(node, found.slopes):
                masks[node] = found
            case _:
                raise Unsupported("its attention has a bias, or a mask that is not causal")
    return masks


def _paged_mask(graph: Graph, decoder: Decoder, mask: Tensor) -> PagedMask | None:
    if window := causal_window(graph, decoder, mask):
        return PagedMask(window)
    slopes = alibi_slopes(graph, decoder, mask)
    if slopes is not None and causal_window(graph, decoder, mask, slopes) == inf:
        return PagedMask(slopes=slopes)
    return None


def _takes_slopes(attention: Node, slopes: Array | None) -> bool:
    """There must be one for each head, and no sinks, which a row's offset would shift against."""
    q, _, _, _, *rest = attention.arguments
    return slopes is None or (q is not None and q.dims[1] == len(slopes) and not any(rest[1:]))


def _owners_come_first(attentions: Iterable[Node], sizes: Mapping[Symbol, Dim]) -> bool:
    """The rewrite numbers each pair of caches by its first layer, and GenAI allows for no gap."""
    pairs = [tuple(ungrouped(x, sizes) for x in node.inputs[1:3]) for node in attentions]
    distinct = list(dict.fromkeys(pairs))
    caches = {x for pair in distinct for x in pair}
    return pairs[: len(distinct)] == distinct and len(caches) == 2 * len(distinct)


def _mixes_positions(graph: Graph, decoder: Decoder, paged: Container[Tensor]) -> bool:
    """Paging makes each token a row of the batch. Only the highest position of all stays."""
    if decoder.positions is None:
        return False
    data = computed_from(decoder.tokens)
    one, many = (sizes_at(graph, decoder, step) for step in (Step(0, 1), _SOME_STEP))
    count = len(_SOME_STEP.padding) * _SOME_STEP.tokens

    def passes_positions(node: Node) -> bool:
        return not isinstance(node.op, ShapeOf) and data.isdisjoint(node.outputs)

    def keeps_each(node: Node) -> bool:
        is_highest = isinstance(node.op, ReduceMax) and node.output.fact.size == 1
        return passes_positions(node) and not is_highest

    def is_mixed(x: Tensor) -> bool:
        least, size = (dims.substitute(x.fact.size, sizes) for sizes in (one, many))
        return size != least * count and (x in of_each or size != least)

    of_each = set(downstream(decoder.positions, keeps_each))
    reached = downstream(decoder.positions, passes_positions)
    return any(is_mixed(x) for x in reached if x in paged and x.shape is not None)


def _looks_like_positions(x: Tensor, decoder: Decoder) -> bool:
    """The rewrite puts the positions in place of `index` in `... + table[cast(index + offset)]`."""
    match x:
        case Tensor(Gather(), [_, Tensor(Convert(), [Tensor(Add(), terms)])]) if any(
            isinstance(user.op, Add) for user in x.consumers
        ):
            return any(
                offset.weight and decoder.positions not in {*upstream(index, _keeps_values)}
                for index, offset in either_order(*terms)
            )
    return False


def _keeps_values(node: Node) -> bool:
    return isinstance(node.op, Reshaping | Convert)


def _paged_operands(sizes: Mapping[Symbol, Dim], x: Tensor) -> list[Tensor]:
    """What a tensor is computed from, once attention holds the cache and the mask itself."""
    if not isinstance(x.op, ScaledDotProductAttention):
        return x.operands
    q, k, v, *rest = x.operands
    if ungrouped(k, sizes) is ungrouped(v, sizes):
        raise Unsupported("it uses one cache as both keys and values")
    return [q, _newest(k, sizes), _newest(v, sizes), *rest[1:]]


def _newest(entries: Tensor, sizes: Mapping[Symbol, Dim]) -> Tensor:
    """The keys or values of this call's tokens, among all that attention reads."""
    match ungrouped(entries, sizes):
        case Tensor(
            Concat(2), [Tensor(Gather(0), [Tensor(ReadValue(variable)), _]), new]
        ) as whole if new.rank == 4:
            if all(user.op != Assign(variable) for user in whole.consumers):
                raise Unsupported("its cache keeps other entries than attention reads")
            return new
    raise Unsupported("its attention reads more than a cache of [batch, heads, length, width]")
