"""Reductions."""

from __future__ import annotations

from itertools import islice
from math import inf, isinf

from graphwright import dims
from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.formats.ir.write import integers
from graphwright.graph import DType, Tensor
from graphwright.ops import reductions as ops
from graphwright.ops.builder import axes_of
from graphwright.ops.elementwise import Log, NotEqual
from graphwright.ops.support.precision import is_short
from graphwright.rewrite import Replacement

_ON_BOOLEANS = {"ReduceMax": "ReduceLogicalOr", "ReduceMin": "ReduceLogicalAnd"}
_MAKE_INFINITIES = {"Log", "LogSoftmax"}
_PROPAGATE_INFINITIES = {
    *("Add", "Broadcast", "Concat", "Convert", "Gather", "Multiply", "Negative", "Pad", "Reshape"),
    *("Select", "Slice", "Squeeze", "StridedSlice", "Subtract", "Tile", "Transpose", "Unsqueeze"),
}
_SEARCH_LIMIT = 64  # layers


@writes(ops.ReduceSum, ops.ReduceProd, ops.ReduceMean)
def total(b: LayerBuilder, op: ops.Reduction, x: Tensor) -> Replacement:
    if not op.axes:
        return x
    if is_short(x.dtype):
        return integers.through_i32(b, op, x)
    if _fuses_wrongly(op, x):
        return integers.through_f32(b, op, x)
    return b.layer(op.kind, 1, x, op.axes, keep_dims=op.keep_dims)


@writes(ops.ReduceL1, ops.ReduceL2)
def norm(b: LayerBuilder, op: ops.Reduction, x: Tensor) -> Replacement:
    if not op.axes or not x.dtype.is_float:
        return None
    return b.layer(op.kind, 4, x, op.axes, keep_dims=op.keep_dims)


@writes(ops.ReduceMax, ops.ReduceMin)
def extreme(b: LayerBuilder, op: ops.Reduction, x: Tensor) -> Replacement:
    """ReduceMax and ReduceMin. The CPU plugin's initial value is finite, instead of infinity."""
    if not op.axes:
        return x
    if _fuses_wrongly(op, x):
        return integers.through_f32(b, op, x)
    kind = _ON_BOOLEANS[op.kind] if x.dtype is DType.boolean else op.kind
    start = -inf if isinstance(op, ops.ReduceMax) else inf
    if x.dtype.is_float and _may_be_infinite(x):
        leaves_start = b(ops.ReduceMax(op.axes, op.keep_dims), b.apply(NotEqual(), x, start))
    elif x.dtype.is_float and (axes := _may_be_empty(x, op.axes)):
        leaves_start = b.less(0, b.reduce(ops.ReduceMin, b.gather(b.shape_of(x), axes), [0]))
    else:
        return b.layer(kind, 1, x, op.axes, keep_dims=op.keep_dims)
    (found,) = b.emit(kind, 1, [x, op.axes], [b.root.output.fact], keep_dims=op.keep_dims)
    if x.dtype is DType.f64:  # the plugin would make an infinite f64 constant finite
        return (b.sub if start > 0 else b.add)(found, b(Log(), b.cast(leaves_start, x.dtype)))
    return b.select(leaves_start, found, start)


def _fuses_wrongly(op: ops.Reduction, x: Tensor) -> bool:
    """Is this an integer reduction that the CPU plugin fuses wrongly with a sum or product?"""
    return x.dtype.is_integer and len(x.shape or ()) > 2 and 1 in axes_of(x, op.axes)


def _may_be_empty(x: Tensor, axes: tuple[int, ...]) -> list[int]:
    return [axis for axis in axes if x.shape is None or dims.lowest(x.shape[axis]) < 1]


def _may_be_infinite(x: Tensor) -> bool:
    """Can an infinity that the model itself creates, as in a mask, reach this tensor?"""
    sources = [x]
    for tensor in islice(sources, _SEARCH_LIMIT):
        values = tensor.fact.values or ()
        if tensor.op.kind in _MAKE_INFINITIES or any(type(v) is float and isinf(v) for v in values):
            return True
        if tensor.op.kind in _PROPAGATE_INFINITIES:
            sources += [t for t in tensor.operands if t.dtype.is_float and t not in sources]
    return False
