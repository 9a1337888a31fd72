"""Shapes and reshaping."""

from __future__ import annotations

from graphwright import dims
from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops import shape as ops
from graphwright.ops.elementwise import Abs
from graphwright.rewrite import Replacement

_SAME_INPUTS = {ops.ShapeOf: "Shape", ops.Size: "Size", ops.Tile: "Tile"}
_RANGE_TYPES = DType.f32, DType.f64, DType.i16, DType.i32, DType.i64


@writes(*_SAME_INPUTS)
def same_inputs(
    b: OnnxBuilder, op: ops.ShapeOf | ops.Size | ops.Tile, x: Tensor, *sizes: Tensor
) -> Replacement:
    return b.onnx(_SAME_INPUTS[type(op)], x, *map(b.vector, sizes))


@writes(ops.Reshape)
def reshape(b: OnnxBuilder, op: ops.Reshape, x: Tensor, target: Tensor) -> Replacement:
    target = b.vector(target)
    if op.special_zero or _zeros_copy_zeros(x, target):
        return b.onnx("Reshape", x, target)
    if b.opset >= 14:
        return b.onnx("Reshape", x, target, allowzero=1)
    # Without allowzero, a 0 copies the input's dim, so make the input's dim 0 on those axes.
    flat = b.reshape(x, [*[1] * (b.root.output.rank - 1), -1])
    return b.onnx("Reshape", b(ops.Tile(), flat, b.minimum(b(Abs(), target), 1)), target)


def _zeros_copy_zeros(x: Tensor, target: Tensor) -> bool:
    """True if the input's dim is 0 wherever the target's is, so that allowzero is not needed."""
    entries, shape = target.fact.entries, x.shape or ()
    return entries is not None and all(
        dims.differ(entry, 0)
        or (axis < len(shape) and dims.nonzero_or(entry, shape[axis]) == entry)
        for axis, entry in enumerate(entries)
    )


@writes(ops.Flatten)
def flatten(b: OnnxBuilder, op: ops.Flatten, x: Tensor) -> Replacement:
    return b.onnx("Flatten", x, axis=op.axis) if b.opset >= 9 or x.dtype.is_float else None


@writes(ops.Squeeze, ops.Unsqueeze)
def squeeze(b: OnnxBuilder, op: ops.Squeeze | ops.Unsqueeze, x: Tensor) -> Replacement:
    if not op.axes:
        return x
    if min(op.axes) < 0:
        b.needs(11, "a negative axis")
    return b.onnx(op.kind, x, op.axes) if b.opset >= 13 else b.onnx(op.kind, x, axes=op.axes)


@writes(ops.Transpose)
def transpose(b: OnnxBuilder, op: ops.Transpose, x: Tensor) -> Replacement:
    return b.onnx("Transpose", x, perm=op.perm) if len(op.perm) > 1 else x


@writes(ops.Expand)
def expand(b: OnnxBuilder, op: ops.Expand, x: Tensor, shape: Tensor) -> Replacement:
    fill = x.weight
    fills = x.shape == () and x.dtype.is_real and x.dtype.is_native
    if fill is not None and fills and b.opset >= 9:
        return b.onnx("ConstantOfShape", b.vector(shape), value=fill.reshaped((1,)))
    return b.onnx("Expand", x, b.vector(shape))


@writes(ops.Range)
def range_(b: OnnxBuilder, op: ops.Range, *bounds: Tensor) -> Replacement:
    dtype = bounds[0].dtype
    if dtype in _RANGE_TYPES or (b.opset >= 27 and dtype in (DType.f16, DType.bf16)):
        return b.onnx("Range", *bounds)
    wide = DType.f32 if dtype.is_float else DType.i64
    return b.cast(b(op, *(b.cast(bound, wide) for bound in bounds)), dtype)
