"""The input `position_ids`, for a decoder that counts its positions from the length of its cache.

Such a count includes the padding, and paged attention has no such length.
"""

from __future__ import annotations

from collections.abc import Container

from graphwright import dims
from graphwright.dims import Dim
from graphwright.graph import DType, Fact, Graph, Node, Tensor
from graphwright.graph.propagation import propagate
from graphwright.graph.search import downstream
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Add, Convert, Elementwise
from graphwright.ops.matmul import MatMul
from graphwright.ops.shape import Range, Reshaping, Squeeze, Transpose, Unsqueeze
from graphwright.ops.slicing import Concat, Gather, Slice
from graphwright.passes.kv_cache.decoder import POSITIONS, Decoder
from graphwright.passes.matching import either_order


def with_positions(b: Builder, decoder: Decoder) -> Decoder:
    if decoder.positions:
        return decoder
    return decoder.replace(positions=b.input(POSITIONS, Fact(DType.i64, decoder.tokens.dims[:2])))


def feed_positions(graph: Graph, decoder: Decoder) -> Decoder:
    """Replace each row of positions that all sequences share, unless a mask is made from it."""
    if decoder.positions or not decoder.mask:
        return decoder
    b, (batch, tokens), first = Builder(graph), decoder.tokens.dims[:2], decoder.caches[0]
    past = first.past.dims[first.axis]
    for x in [y for node in graph.ordered() for y in node.outputs]:
        is_row = x.shape and x.dims[0] == 1 and [d for d in x.dims if d != 1] == [tokens]
        if is_row and x.consumers and _start(x) == past and _may_get_rows(x, batch, past):
            decoder, axis = with_positions(b, decoder), x.dims.index(tokens)
            assert decoder.positions
            rows = b.unsqueeze(decoder.positions, *(a for a in range(1, x.rank) if a != axis))
            consumers, x.names = list(x.consumers), []
            graph.replace(x, b.cast(rows, x.dtype))
            propagate(graph, consumers, keep_known=False)
            graph.prune([x.producer])
    return decoder


def _start(x: Tensor) -> Dim | None:
    """The first element, if each later one is 1 more."""
    match x:
        case Tensor(Reshaping() | Convert(), [source, *_]) if source.dtype.is_integer:
            return _start(source)
        case Tensor(Range(), [start, _, step]) if step.fact.ints == (1,) and start.fact.entries:
            return start.fact.entries[0]
        case Tensor(Add(), operands):
            for row, offset in either_order(*operands):
                if (
                    len(entries := offset.fact.entries or ()) == 1
                    and (own := _start(row)) is not None
                ):
                    return own + entries[0]
    return None


def _may_get_rows(x: Tensor, batch: Dim, past: Dim) -> bool:
    """Is its first axis only passed along, until it is broadcast to the batch?"""
    shared = set(downstream(x, _has_one_row))
    users = {user for y in shared for user in y.consumers}
    return all(
        all(y.shape for y in user.outputs)
        and _passes_rows(user, shared)
        and user.output.dims[0] in (1, batch)
        and not {*dims.symbols_of(past)} & {*dims.symbols_of(*user.output.dims)}
        for user in users
    )


def _has_one_row(node: Node) -> bool:
    return any((y.shape or ())[:1] == (1,) for y in node.outputs)


def _passes_rows(node: Node, shared: Container[Tensor]) -> bool:
    match node.op:
        case Elementwise() | MatMul():
            ranks = {x.rank for x in node.inputs if x in shared}
            return ranks == {node.output.rank} and node.output.rank > 2 * isinstance(
                node.op, MatMul
            )
        case Gather(0):
            return node.inputs[0] not in shared
        case Unsqueeze(axes) | Squeeze(axes) | Slice(axes):
            return 0 not in axes
        case Transpose(perm):
            return perm[0] == 0
        case Concat(axis):
            return axis > 0 and all(x in shared for x in node.inputs)
    return False
