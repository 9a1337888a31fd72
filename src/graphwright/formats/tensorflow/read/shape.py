"""Shape queries, reshapes and transposes, and Fill, Tile and Range."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import Unsupported
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.reductions import ReduceProd
from graphwright.ops.shape import Tile
from graphwright.ops.support import shapes


@reads("Shape", "VariableShape", "ShapeN")
def shape(b: Builder, node: TfNode, *inputs: Tensor) -> Sequence[Tensor]:
    return [b.cast(b.shape_of(x), node.dtype("out_type", DType.i32)) for x in inputs]


@reads("Size")
def size(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return b.cast(b.reduce(ReduceProd, b.shape_of(x), [0]), node.dtype("out_type", DType.i32))


@reads("Rank")
def rank(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return b.cast(b.size(b.shape_of(x), 0), DType.i32)


@reads("Reshape")
def reshape(b: Builder, node: TfNode, x: Tensor, target: Tensor) -> Tensor:
    return b.reshape(x, target)


@reads("ExpandDims")
def expand_dims(b: Builder, node: TfNode, x: Tensor, axis: Tensor) -> Tensor:
    return shapes.expanded_at(b, x, axis)


@reads("Squeeze")
def squeeze(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return shapes.squeezed(b, x, node.ints("squeeze_dims", ()))


@reads("Transpose")
def transpose(b: Builder, node: TfNode, x: Tensor, perm: Tensor) -> Tensor:
    return shapes.permuted(b, x, perm)


@reads("Fill")
def fill(b: Builder, node: TfNode, sizes: Tensor, value: Tensor) -> Tensor:
    node.ignore("index_type")
    return b.expand(b.scalar(value), sizes)


@reads("ZerosLike", "OnesLike")
def like(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    if x.dtype is DType.string:
        raise Unsupported("it is not supported for strings")
    return b.full(b.shape_of(x), int(node.op_type == "OnesLike"), x.dtype)


@reads("BroadcastTo")
def broadcast_to(b: Builder, node: TfNode, x: Tensor, sizes: Tensor) -> Tensor:
    return b.expand(x, sizes)


@reads("Tile")
def tile(b: Builder, node: TfNode, x: Tensor, repeats: Tensor) -> Tensor:
    return b(Tile(), x, b.vector(repeats))


@reads("Range")
def range_(b: Builder, node: TfNode, start: Tensor, stop: Tensor, step: Tensor) -> Tensor:
    return shapes.range_in_own_type(b, start, stop, step)
