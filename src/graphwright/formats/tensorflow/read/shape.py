"""Shape queries, reshapes and transposes, and Fill, Tile and Range."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Ceiling
from graphwright.ops.reductions import ReduceProd
from graphwright.ops.shape import Tile, as_size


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
    if axis.fact.ints:
        return b.unsqueeze(x, *axis.fact.ints)
    from graphwright.ops.dynamic_axes import UnsqueezeDynamic

    return b(UnsqueezeDynamic(), x, b.vector(axis))


@reads("Squeeze")
def squeeze(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    if axes := node.ints("squeeze_dims", ()):
        return b.squeeze(x, *dict.fromkeys(axes))
    answers = [dims.equal(dim, 1) for dim in x.dims]
    if None in answers:
        raise Unsupported(
            f"it removes every dim that is 1, so the rank of {x.fact} would vary",
            "Give the model's inputs static shapes.",
        )
    return b.squeeze(x, *(axis for axis, is_one in enumerate(answers) if is_one))


@reads("Transpose")
def transpose(b: Builder, node: TfNode, x: Tensor, perm: Tensor) -> Tensor:
    if (axes := perm.fact.ints) is not None:
        return b.transpose(x, [axis + len(axes) if axis < 0 else axis for axis in axes])
    from graphwright.ops.dynamic_axes import TransposeDynamic

    return b(TransposeDynamic(), x, b.vector(perm))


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
    """TensorFlow counts the elements in the bounds' own float type, where Range counts in f64."""
    start, stop, step = bounds = [b.scalar(bound) for bound in (start, stop, step)]
    is_whole = all(x.fact.values and as_size(x.fact.values[0]) is not None for x in bounds)
    if is_whole or not start.dtype.is_float:
        return b.range(start, stop, step)
    if step.fact.scalar == 0:
        raise InvalidModel("the step is 0")
    count = b.cast(b(Ceiling(), b.div(b.sub(stop, start), step)), DType.i64)
    return b.add(start, b.mul(b.cast(b.range(0, count), start.dtype), step))
