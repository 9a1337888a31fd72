"""Shapes and reshaping."""

from __future__ import annotations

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
    return b.layer("Tile", 1, x, repeats)


@writes(ops.Range)
def range_(
    b: LayerBuilder, op: ops.Range, start: Tensor, stop: Tensor, step: Tensor
) -> Replacement:
    return b.layer("Range", 4, start, stop, step, output_type=start.dtype)
