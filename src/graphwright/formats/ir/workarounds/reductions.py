"""Reductions."""

from __future__ import annotations

from math import inf

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.exact_sums import meets_large_number
from graphwright.formats.ir.workarounds.integers import through_f32
from graphwright.formats.ir.workarounds.signs import may_be_zero
from graphwright.graph import DType, Tensor
from graphwright.ops import reductions as ops
from graphwright.ops.builder import axes_of
from graphwright.ops.elementwise import Divide, Log, NotEqual, Power
from graphwright.ops.indexing import ScatterElements
from graphwright.ops.support.infinities import carriers, makes_infinity
from graphwright.rewrite import Replacement


@workaround(
    *(ops.ReduceSum, ops.ReduceProd, ops.ReduceMean, ops.ReduceMax, ops.ReduceMin),
    fault="Misapplies arithmetic that it fuses to an integer reduction",
    remedy="The op in f32, between casts",
    when="It reduces axis 1 at rank 3 or more, or meets a number that may be large",
    portable=False,
)
def integer_reduction_over_channels(b: Patcher, op: ops.Reduction, x: Tensor) -> Replacement:
    if not x.dtype.is_integer:
        return None
    if len(x.shape or ()) > 2 and 1 in axes_of(x, op.axes):
        return through_f32(b, op, x)
    if not isinstance(op, ops.ReduceProd) and meets_large_number(b.root.output):
        return through_f32(b, op, x)
    return None


@workaround(
    ops.ReduceMax,
    ops.ReduceMin,
    fault="Starts ReduceMax and ReduceMin from the last finite float",
    remedy="A Select that restores the infinity",
    when="The axes may be empty, or a mask, logarithm or division feeds the op",
)
def infinite_extreme(b: Patcher, op: ops.Reduction, x: Tensor) -> Replacement:
    if not op.axes or not x.dtype.is_float:
        return None
    start = -inf if isinstance(op, ops.ReduceMax) else inf
    if _may_be_infinite(x):
        leaves_start = b(ops.ReduceMax(op.axes, op.keep_dims), b.apply(NotEqual(), x, start))
    elif axes := [axis for axis in op.axes if x.shape is None or dims.lowest(x.shape[axis]) < 1]:
        leaves_start = b.less(0, b.reduce(ops.ReduceMin, b.gather(b.shape_of(x), axes), [0]))
    else:
        return None
    if x.dtype is DType.f64:  # the plugin would make an infinite f64 constant finite
        return (b.sub if start > 0 else b.add)(b(op, x), b(Log(), b.cast(leaves_start, x.dtype)))
    return b.select(leaves_start, b(op, x), start)


@workaround(
    ScatterElements,
    fault="Starts a scatter's maximum or minimum from the last finite float",
    remedy="A plain scatter first, so that it starts from one of the updates",
    when="It leaves out the old values, and a mask, logarithm or division feeds the updates",
)
def infinite_updates(
    b: Patcher, op: ScatterElements, x: Tensor, indices: Tensor, updates: Tensor
) -> Replacement:
    if op.include_self or op.reduction not in ("max", "min") or not _may_be_infinite(updates):
        return None
    start = b(ScatterElements(op.axis), x, indices, updates)
    return b(op.replace(include_self=True), start, indices, updates)


def _may_be_infinite(x: Tensor) -> bool:
    """Can an infinity that the model itself creates, as in a mask, reach this tensor?"""
    return any(makes_infinity(y) or _may_divide_by_zero(y) for y in carriers(x))


def _may_divide_by_zero(x: Tensor) -> bool:
    if isinstance(x.op, Power) and (x.operands[1].fact.scalar or 0) < 0:
        return may_be_zero(x.operands[0])
    return isinstance(x.op, Divide) and x.dtype.is_float and may_be_zero(x.operands[1])
