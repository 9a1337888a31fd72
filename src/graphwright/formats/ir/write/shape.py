"""Shapes and reshaping."""

from __future__ import annotations

from graphwright import dims
from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import shape as ops
from graphwright.rewrite import Replacement


@writes(ops.ShapeOf)
def shape_of(b: LayerBuilder, op: ops.ShapeOf, x: Tensor) -> Replacement:
    return b.layer("ShapeOf", 1, x)


@writes(ops.Reshape)
def reshape(b: LayerBuilder, op: ops.Reshape, x: Tensor, target: Tensor) -> Replacement:
    return b.layer("Reshape", 1, x, target, special_zero=op.special_zero)


@writes(ops.Squeeze, ops.Unsqueeze)
def squeeze(b: LayerBuilder, op: ops.Squeeze | ops.Unsqueeze, x: Tensor) -> Replacement:
    return b.layer(op.kind, 1, x, op.axes) if op.axes else x


@writes(ops.Transpose)
def transpose(b: LayerBuilder, op: ops.Transpose, x: Tensor) -> Replacement:
    return b.layer("Transpose", 1, x, op.perm) if len(op.perm) > 1 else x


@writes(ops.Expand)
def expand(b: LayerBuilder, op: ops.Expand, x: Tensor, shape: Tensor) -> Replacement:
    return b.layer("Broadcast", 3, x, shape, mode="bidirectional")


@writes(ops.Tile)
def tile(b: LayerBuilder, op: ops.Tile, x: Tensor, repeats: Tensor) -> Replacement:
    counts = repeats.fact.entries or [None] * len(x.shape or ())
    tiled = [axis for axis, count in enumerate(counts) if count != 1]
    if repeats.fact.is_concrete or len(tiled) <= 2 or len(counts) <= 3:
        return b.layer("Tile", 1, x, repeats)
    # With computed repeats, the CPU plugin is wrong when it tiles many axes at once.
    for axis in tiled:
        x = b(
            op, x, b.vector(b.gather(repeats, [i]) if i == axis else 1 for i in range(len(counts)))
        )
    return x


@writes(ops.Range)
def range_(
    b: LayerBuilder, op: ops.Range, start: Tensor, stop: Tensor, step: Tensor
) -> Replacement:
    # The CPU plugin returns elements even if the step leads away from the stop, so clamp the stop.
    stride = step.fact.scalar
    if stride is None:
        stop = b.select(b.less(step, 0), b.minimum(stop, start), b.maximum(stop, start))
    elif not (_is_ordered(start, stop) if stride > 0 else _is_ordered(stop, start)):
        stop = (b.maximum if stride > 0 else b.minimum)(stop, start)
    return b.layer("Range", 4, start, stop, step, output_type=start.dtype)


def _is_ordered(low: Tensor, high: Tensor) -> bool:
    first, last = (ops.as_size(x.fact.values[0]) if x.fact.values else None for x in (low, high))
    return first is not None and last is not None and dims.at_most(first, last) is True
