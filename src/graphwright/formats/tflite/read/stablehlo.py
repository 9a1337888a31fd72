"""The StableHLO ops that the interpreter runs, and the builtin ops that are parts of them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tflite.node import OPERATORS, LiteNode, reads
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops import reductions
from graphwright.ops.builder import Builder, Size
from graphwright.ops.indexing import Combine, ScatterElements
from graphwright.ops.math import BitwiseAnd, ShiftLeft
from graphwright.ops.support.known import known_ints

OPERATORS.simple(
    {
        "STABLEHLO_ADD": ops.Add(),
        "STABLEHLO_MAXIMUM": ops.Maximum(),
        "STABLEHLO_MINIMUM": ops.Minimum(),
        "STABLEHLO_MULTIPLY": ops.Multiply(),
        "STABLEHLO_SHIFT_LEFT": ShiftLeft(),
    }
)


class _Combiner(NamedTuple):
    pair: Op
    reduction: type[reductions.Reduction]
    scatter: Combine


_COMBINERS = {
    name: combiner
    for names, combiner in {
        "ADD": _Combiner(ops.Add(), reductions.ReduceSum, "add"),
        "MUL MULTIPLY": _Combiner(ops.Multiply(), reductions.ReduceProd, "mul"),
        "MAXIMUM": _Combiner(ops.Maximum(), reductions.ReduceMax, "max"),
        "MINIMUM": _Combiner(ops.Minimum(), reductions.ReduceMin, "min"),
        "ALL AND LOGICAL_AND": _Combiner(ops.And(), reductions.ReduceMin, "min"),
        "ANY OR LOGICAL_OR": _Combiner(ops.Or(), reductions.ReduceMax, "max"),
    }.items()
    for name in names.split()
}


def _combiner(node: LiteNode) -> _Combiner:
    kinds = [op.kind.removeprefix("STABLEHLO_") for op in node.call.bodies[0].graph.operators]
    if len(kinds) != 1 or kinds[0] not in _COMBINERS:
        raise Unsupported("its body is not one sum, product, maximum or minimum")
    return _COMBINERS[kinds[0]]


@reads("STABLEHLO_AND")
def and_(b: Builder, node: LiteNode, x: Tensor, y: Tensor) -> Tensor:
    return b(ops.And() if x.dtype is DType.boolean else BitwiseAnd(), x, y)


def _dilated(b: Builder, x: Tensor, factors: Sequence[int], value: Tensor) -> Tensor:
    """Put `factor - 1` copies of `value` between the neighbours on each axis."""
    if len(factors) != x.rank or min(factors, default=1) < 1:
        raise InvalidModel(f"its dilations are {list(factors)}")
    for axis, factor in enumerate(factors):
        if factor > 1:
            after = [factor - 1 if other == axis + 1 else 0 for other in range(x.rank + 1)]
            spread = b.pad(b.unsqueeze(x, axis + 1), [0] * len(after), after, b.scalar(value))
            sizes = b.sizes(x, 0, axis), b.mul(b.size(x, axis), factor), b.sizes(x, axis + 1)
            x = b.slice(b.reshape(spread, sizes), axis, 0, 1 - factor)
    return x


def _padded(
    b: Builder, x: Tensor, low: Sequence[int], high: Sequence[int], value: Tensor
) -> Tensor:
    """A negative amount crops, and may crop the padding of the other end."""
    x = b.pad(x, [max(n, 0) for n in low], [max(n, 0) for n in high], b.scalar(value))
    for axis, (first, last) in enumerate(zip(low, high, strict=True)):
        x = b.slice(x, axis, max(-first, 0), last if last < 0 else None)
    return x


@reads("DILATE")
def dilate(b: Builder, node: LiteNode, x: Tensor, factors: Tensor, value: Tensor) -> Tensor:
    return _dilated(b, x, known_ints(factors, "dilations"), value)


@reads("STABLEHLO_PAD")
def pad(b: Builder, node: LiteNode, x: Tensor, value: Tensor) -> Tensor:
    x = _dilated(b, x, [gap + 1 for gap in node.ints("interior_padding", ())], value)
    return _padded(
        b, x, node.ints("edge_padding_low", ()), node.ints("edge_padding_high", ()), value
    )


def _windows(
    b: Builder, how: _Combiner, x: Tensor, first: Tensor, *window: Sequence[int]
) -> Tensor:
    """Reduce each window, one axis at a time. `window` is its sizes, strides and dilations."""
    for axis, size, stride, dilation in zip(range(x.rank), *window, strict=True):
        if min(size, stride, dilation) < 1:
            raise InvalidModel("its window's sizes, strides and dilations must be positive")
        if size > 1 or stride > 1:
            span = (size - 1) * dilation
            starts = b.range(0, b.maximum(b.sub(b.size(x, axis), span), 0), stride)
            places = b.add(b.unsqueeze(starts, 1), b.range(0, span + 1, dilation))
            x = b.reduce(how.reduction, b.gather(x, places, axis), [axis + 1])
    return b(how.pair, x, b.scalar(first))


@reads("REDUCE_WINDOW")
def reduce_window(b: Builder, node: LiteNode, x: Tensor, first: Tensor, *window: Tensor) -> Tensor:
    how = node.choice("reduce_function", "UNSUPPORTED", _COMBINERS)
    return _windows(b, how, x, first, *(known_ints(each, "window") for each in window))


@reads("STABLEHLO_REDUCE_WINDOW")
def padded_reduce_window(b: Builder, node: LiteNode, x: Tensor, first: Tensor) -> Tensor:
    node.ignore("body_subgraph_index")
    ones, pads = (1,) * x.rank, node.ints("padding", (0, 0) * x.rank)
    x = _dilated(b, x, node.ints("base_dilations", ones), first)
    window = (node.ints(f"window_{name}", ones) for name in ("dimensions", "strides", "dilations"))
    return _windows(b, _combiner(node), _padded(b, x, pads[::2], pads[1::2], first), first, *window)


def _starts(b: Builder, node: LiteNode, indices: Tensor, axes: Sequence[int]) -> dict[int, Tensor]:
    """The start of each window on each of the operand's `axes`."""
    along = node.int("index_vector_dim", 0)
    indices = b.cast(b.unsqueeze(indices, along) if along == indices.rank else indices, DType.i64)
    if not axes:
        raise Unsupported("its indices are empty")
    return {axis: b.gather(indices, entry, along) for entry, axis in enumerate(axes)}


def _coordinates(
    b: Builder,
    x: Tensor,
    starts: dict[int, Tensor],
    window_axes: Sequence[int],
    spans: dict[int, Size],
) -> list[Tensor]:
    """Each element's place on each axis of `x`. `spans` has the axes that the windows run along."""
    places = {axis: b.unsqueeze(start, *window_axes) for axis, start in starts.items()}
    rank = next(iter(places.values())).rank
    for (axis, span), own in zip(spans.items(), window_axes, strict=True):
        offsets = b.unsqueeze(b.range(0, span), *(other for other in range(rank) if other != own))
        places[axis] = b.add(places[axis], offsets) if axis in places else offsets
    return [places.get(axis) or b.constant(0) for axis in range(x.rank)]


def _flat(b: Builder, x: Tensor, coordinates: Sequence[Tensor]) -> Tensor:
    place = coordinates[0]
    for axis in range(1, x.rank):
        place = b.add(b.mul(place, b.size(x, axis)), coordinates[axis])
    return place


@reads("STABLEHLO_GATHER")
def gather(b: Builder, node: LiteNode, x: Tensor, indices: Tensor) -> Tensor:
    """Each start is clamped, so that its slice fits."""
    node.ignore("indices_are_sorted")
    sizes, collapsed = node.ints("slice_sizes"), node.ints("collapsed_slice_dims", ())
    starts = {
        axis: b.maximum(b.minimum(start, b.sub(b.size(x, axis), sizes[axis])), 0)
        for axis, start in _starts(b, node, indices, node.ints("start_index_map", ())).items()
    }
    spans: dict[int, Size] = {axis: n for axis, n in enumerate(sizes) if axis not in collapsed}
    places = _coordinates(b, x, starts, node.ints("offset_dims", ()), spans)
    return b.gather(b.reshape(x, [-1]), _flat(b, x, places))


@reads("STABLEHLO_SCATTER")
def scatter(b: Builder, node: LiteNode, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """An element that falls outside is dropped: it goes to an extra place."""
    node.ignore("indices_are_sorted", "unique_indices", "update_computation_subgraph_index")
    how = _combiner(node).scatter if node.call.bodies[0].graph.operators else "none"
    window_axes, inserted = (
        node.ints("update_window_dims", ()),
        node.ints("inserted_window_dims", ()),
    )
    axes = [axis for axis in range(x.rank) if axis not in inserted]
    spans: dict[int, Size] = {a: b.size(updates, w) for a, w in zip(axes, window_axes, strict=True)}
    starts = _starts(b, node, indices, node.ints("scatter_dims_to_operand_dims", ()))
    places = _coordinates(b, x, starts, window_axes, spans)
    tests = [b.less(-1, place) for place in places]
    tests += [b.less(place, b.size(x, axis)) for axis, place in enumerate(places)]
    is_inside = reduce(lambda one, other: b(ops.And(), one, other), tests)
    flat = b.reshape(x, [-1])
    targets = b.reshape(b.select(is_inside, _flat(b, x, places), b.size(flat, 0)), [-1])
    y = b(ScatterElements(0, how), b.pad(flat, [0], [1]), targets, b.reshape(updates, [-1]))
    return b.reshape(b.slice(y, 0, 0, -1), b.shape_of(x))
