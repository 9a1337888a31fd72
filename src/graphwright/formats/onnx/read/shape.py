"""Constants, shapes and reshaping."""

from __future__ import annotations

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.shape import Flatten, Range, Size, Tile


@reads("Constant")
def constant(b: Builder, node: OnnxNode) -> Tensor:
    if node.has("value"):
        return b.constant(node.tensor("value"))
    if node.has("sparse_value"):
        return b.constant(node.sparse_tensor("sparse_value"))
    for kind, dtype in (("int", DType.i64), ("float", DType.f32), ("string", DType.string)):
        for form in (kind, f"{kind}s"):
            if node.has(f"value_{form}"):
                return b.constant(getattr(node, form)(f"value_{form}"), dtype)
    raise InvalidModel("it has no value")


@reads("ConstantOfShape")
def constant_of_shape(b: Builder, node: OnnxNode, shape: Tensor) -> Tensor:
    value = node.tensor("value", None)
    fill = b.constant(0, DType.f32) if value is None else b.constant(value.reshaped(()))
    return b.expand(fill, shape)


@reads("ConstantFill")
def constant_fill(b: Builder, node: OnnxNode, x: Tensor | None = None) -> Tensor:
    is_shape, extra = node.flag("input_as_shape"), node.ints("extra_shape", ())
    sizes = b.vector(node.ints("shape", ())) if x is None else x if is_shape else b.shape_of(x)
    return b.full([sizes, *extra], node.float("value", 0.0), node.dtype("dtype", DType.f32))


@reads("Identity")
def identity(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return x


@reads("Shape")
def shape(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b.sizes(x, node.int("start", 0), node.int("end", None))


@reads("Size")
def size(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(Size(), x)


@reads("Reshape")
def reshape(b: Builder, node: OnnxNode, x: Tensor, target: Tensor) -> Tensor:
    return b.reshape(x, target, special_zero=not node.flag("allowzero"))


@reads("Flatten")
def flatten(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(Flatten(node.int("axis", 1)), x)


@reads("Squeeze")
def squeeze(b: Builder, node: OnnxNode, x: Tensor, axes: Tensor | None = None) -> Tensor:
    listed = axes.fact.ints if axes else node.ints("axes", ())
    if listed:
        return b.squeeze(x, *listed)
    if listed is not None and x.shape is not None:
        ones = [dims.equal(dim, 1) for dim in x.shape]
        if None not in ones:
            return b.squeeze(x, *(axis for axis, is_one in enumerate(ones) if is_one))
    from graphwright.ops.dynamic_axes import SqueezeDynamic

    return b(SqueezeDynamic(), x, axes if listed is None else None)


@reads("Unsqueeze")
def unsqueeze(b: Builder, node: OnnxNode, x: Tensor, axes: Tensor | None = None) -> Tensor:
    listed = axes.fact.ints if axes else node.ints("axes")
    if listed is not None:
        return b.unsqueeze(x, *listed)
    from graphwright.ops.dynamic_axes import UnsqueezeDynamic

    return b(UnsqueezeDynamic(), x, axes)


@reads("Transpose")
def transpose(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b.transpose(x, node.ints("perm", ()) or reversed(range(x.rank)))


@reads("Expand")
def expand(b: Builder, node: OnnxNode, x: Tensor, shape: Tensor) -> Tensor:
    return b.expand(x, shape)


@reads("Tile")
def tile(b: Builder, node: OnnxNode, x: Tensor, repeats: Tensor) -> Tensor:
    return b(Tile(), x, repeats)


@reads("Range")
def range_(b: Builder, node: OnnxNode, start: Tensor, stop: Tensor, step: Tensor) -> Tensor:
    if node.dtype("stash_type", DType.f32).bits < 32 and start.dtype.bits == 16:
        raise Unsupported("its stash_type asks for 16-bit accumulation")
    return b(Range(), b.scalar(start), b.scalar(stop), b.scalar(step))
