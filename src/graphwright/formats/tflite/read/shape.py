"""Shape queries, reshapes and transposes, and the ops that make a tensor from sizes."""

from __future__ import annotations

from graphwright.formats.tflite.node import LiteNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.shape import Tile
from graphwright.ops.support import shapes


@reads("SHAPE")
def shape(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    return b.shape_of(x)


@reads("RANK")
def rank(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    return b.size(b.shape_of(x), 0)


@reads("RESHAPE")
def reshape(b: Builder, node: LiteNode, x: Tensor, target: Tensor | None = None) -> Tensor:
    """The option counts only if the input is no vector. In it, [0] means a scalar."""
    sizes = node.ints("new_shape", ())
    if target and target.rank == 1 and target.dtype is DType.i32:
        return b.reshape(x, target)
    return b.reshape(x, () if sizes == (0,) else sizes)


@reads("EXPAND_DIMS")
def expand_dims(b: Builder, node: LiteNode, x: Tensor, axis: Tensor) -> Tensor:
    return shapes.expanded_at(b, x, axis)


@reads("SQUEEZE")
def squeeze(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    return shapes.squeezed(b, x, node.ints("squeeze_dims", ()))


@reads("TRANSPOSE")
def transpose(b: Builder, node: LiteNode, x: Tensor, perm: Tensor) -> Tensor:
    return shapes.permuted(b, x, perm)


@reads("FILL")
def fill(b: Builder, node: LiteNode, sizes: Tensor, value: Tensor) -> Tensor:
    return b.expand(b.scalar(value), sizes)


@reads("ZEROS_LIKE")
def zeros_like(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    return b.full(b.shape_of(x), 0, x.dtype)


@reads("BROADCAST_TO")
def broadcast_to(b: Builder, node: LiteNode, x: Tensor, sizes: Tensor) -> Tensor:
    return b.expand(x, sizes)


@reads("BROADCAST_ARGS")
def broadcast_args(b: Builder, node: LiteNode, first: Tensor, second: Tensor) -> Tensor:
    return shapes.broadcast_shapes(b, first, second)


@reads("TILE")
def tile(b: Builder, node: LiteNode, x: Tensor, repeats: Tensor) -> Tensor:
    return b(Tile(), x, b.vector(repeats))


@reads("RANGE")
def range_(b: Builder, node: LiteNode, start: Tensor, stop: Tensor, step: Tensor) -> Tensor:
    return shapes.range_in_own_type(b, start, stop, step)
