"""Constants, shapes and reshaping."""

from __future__ import annotations

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.reductions import ReduceProd
from graphwright.ops.shape import Range, Tile


def known_ints(tensor: Tensor, what: str) -> tuple[int, ...]:
    if tensor.fact.ints is None:
        raise Unsupported(f"{what} must be known before the model runs")
    return tensor.fact.ints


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


@reads("Identity")
def identity(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return x


@reads("Shape")
def shape(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b.sizes(x, node.int("start", 0), node.int("end", None))


@reads("Size")
def size(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b.reduce(ReduceProd, b.shape_of(x), [0])


@reads("Reshape")
def reshape(b: Builder, node: OnnxNode, x: Tensor, target: Tensor) -> Tensor:
    return b.reshape(x, target, special_zero=not node.flag("allowzero"))


@reads("Flatten")
def flatten(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    axis = node.int("axis", 1)
    parts = b.sizes(x, 0, axis), b.sizes(x, axis)
    return b.reshape(x, [b.reduce(ReduceProd, part, [0], keep_dims=True) for part in parts])


@reads("Squeeze")
def squeeze(b: Builder, node: OnnxNode, x: Tensor, axes: Tensor | None = None) -> Tensor:
    listed = known_ints(axes, "the axes") if axes else node.ints("axes", ())
    if listed:
        return b.squeeze(x, *listed)
    ones = [dims.equal(dim, 1) for dim in x.dims]
    if None in ones:
        raise Unsupported("it has no axes, and a dynamic dim may or may not be 1")
    return b.squeeze(x, *(axis for axis, is_one in enumerate(ones) if is_one))


@reads("Unsqueeze")
def unsqueeze(b: Builder, node: OnnxNode, x: Tensor, axes: Tensor | None = None) -> Tensor:
    return b.unsqueeze(x, *(known_ints(axes, "the axes") if axes else node.ints("axes")))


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
    return b(Range(), b.scalar(start), b.scalar(stop), b.scalar(step))
