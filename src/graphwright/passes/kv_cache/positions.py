"""The input `position_ids`, for a decoder that counts its positions from the length of its cache.

Such a count includes the padding, and paged attention has no such length.
"""

from __future__ import annotations

from collections.abc import Container, Sequence

from graphwright import dims
from graphwright.dims import Dim, Expr
from graphwright.graph import DType, Fact, Graph, Node, Tensor
from graphwright.graph.propagation import propagate
from graphwright.graph.search import downstream, reachable
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Add, Convert, Elementwise
from graphwright.ops.matmul import MatMul
from graphwright.ops.shape import Expand, Range, Reshaping, ShapeOf, Squeeze, Transpose, Unsqueeze
from graphwright.ops.slicing import Concat, Gather, Slice
from graphwright.passes.kv_cache.decoder import POSITIONS, Decoder, computed_from, next_values
from graphwright.passes.matching import either_order
from graphwright.passes.precision.demands import is_a


def with_positions(b: Builder, decoder: Decoder) -> Decoder:
    if decoder.positions:
        return decoder
    return decoder.replace(positions=b.input(POSITIONS, Fact(DType.i64, decoder.tokens.dims[:2])))


def feed_positions(graph: Graph, decoder: Decoder) -> Decoder:
    """Replace each row of positions that all sequences share, if it only places its tokens."""
    if decoder.positions or not decoder.mask:
        return decoder
    b, (batch, tokens), first = Builder(graph), decoder.tokens.dims[:2], decoder.caches[0]
    past = first.past.dims[first.axis]

    def is_replaceable(x: Tensor) -> bool:
        is_row = x.shape and x.dims[0] == 1 and [d for d in x.dims if d != 1] == [tokens]
        if not (is_row and x.consumers and _start(x) == past):
            return False
        return _may_get_rows(x, batch, past) and not _must_count_padding(decoder, x)

    found = [x for node in graph.ordered() for x in node.outputs if is_replaceable(x)]
    if not found or counts_from_length(graph, decoder, found):
        return decoder
    for x in found:
        if is_replaceable(x):  # it may have been computed from an earlier one
            decoder, axis = with_positions(b, decoder), x.dims.index(tokens)
            assert decoder.positions
            rows = b.unsqueeze(decoder.positions, *(a for a in range(1, x.rank) if a != axis))
            consumers, x.names = list(x.consumers), []
            graph.replace(x, b.cast(rows, x.dtype))
            propagate(graph, consumers, keep_known=False)
            graph.prune([x.producer])
    return decoder


def _must_count_padding(decoder: Decoder, row: Tensor) -> bool:
    """Is it compared with the keys' places, as in a mask, or corrected for the padding later?"""
    assert decoder.mask
    data, of_mask = _activations(decoder), computed_from(decoder.mask)
    of_call = {*dims.symbols_of(*decoder.tokens.dims)}

    def passes_count(node: Node) -> bool:
        return not isinstance(node.op, ShapeOf) and data.isdisjoint(node.outputs)

    return any(
        x in of_mask or x.shape is None or not of_call.issuperset(dims.symbols_of(*x.shape))
        for x in downstream(row, passes_count)
    )


def _activations(decoder: Decoder) -> set[Tensor]:
    return computed_from(decoder.tokens, *(cache.past for cache in decoder.caches))


def counts_from_length(graph: Graph, decoder: Decoder, rows: Sequence[Tensor] = ()) -> list[Tensor]:
    """What the activations get from the cache's length, but for `rows`. It counts padding too.

    Keys may get their positions so, after the cache. A mask or a bias needs only distances.
    """
    past = decoder.caches[0].past.dims[decoder.caches[0].axis]

    def has_past(values: Sequence[object] | None) -> bool:
        sizes = (value for value in values or () if isinstance(value, Expr))
        return not {*dims.symbols_of(past)}.isdisjoint(dims.symbols_of(*sizes))

    assert decoder.mask
    data = _activations(decoder)
    known = data | computed_from(decoder.mask) | {*rows}

    def onward(x: Tensor) -> list[Tensor]:
        return [y for y in next_values(x) if y not in known]

    lengths = (x for node in graph.nodes for x in node.outputs if has_past(x.fact.entries))
    return [
        x
        for x in reachable(lengths, onward)
        if not (x.fact.entries or has_past((x.shape or ())[-1:]))
        and any(y in data for user in x.consumers for y in user.outputs)
    ]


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
        case Elementwise() | MatMul() | Expand():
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
    return is_a(node.op, "RotaryEmbedding") and node.inputs[0] not in shared
