"""Integer reductions, which the plugin computes in f32."""

from __future__ import annotations

from math import inf, prod

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import DType, Op, Tensor
from graphwright.graph.exactness import FLOAT_SIZE_LIMIT, magnitude
from graphwright.ops import elementwise
from graphwright.ops import reductions as ops
from graphwright.ops.builder import axes_of
from graphwright.ops.matmul import MatMul
from graphwright.ops.slicing import Concat, Pad
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_EXACT = 2**24  # f32 holds every integer up to this
_LARGEST_I32 = 2**31 - 128  # of those that f32 holds
_LARGE_OPERAND = 2**12  # the product of two smaller numbers is exact
_DEPTH = 8
_LOW_BITS = 8
_QUANTISED = 2**9  # the difference of two 8-bit numbers is below this


@workaround(
    *(ops.ReduceSum, ops.ReduceMean, ops.ReduceMax, ops.ReduceMin),
    fault="Reduces integers in f32, which is exact up to 2²⁴",
    remedy="CumSum for a sum or mean; the high bits and then the low bits for an extreme",
    when="Unless the result is known to be small, as for sizes, positions and counts",
)
def wide_integer_reduction(b: Patcher, op: ops.Reduction, x: Tensor) -> Replacement:
    if not x.dtype.is_integer or x.dtype.bits < 32 or not op.axes or x.shape is None:
        return None
    axes, peak = axes_of(x, op.axes), _peak(x)
    if isinstance(op, ops.ReduceMax | ops.ReduceMin):
        return None if peak <= _EXACT else _extreme(b, op, x)
    terms = prod(min(dims.highest(x.dims[axis]), _EXACT) for axis in axes)
    is_count = peak <= 1 or (peak <= _EXACT and x.fact.entries is not None)
    if is_count or peak * terms <= _EXACT:
        return None
    total = _sum(b, x, axes)
    if isinstance(op, ops.ReduceMean):
        count = b.reduce(ops.ReduceProd, b.gather(b.shape_of(x), axes), [0])
        # The plugin's own mean of integers saturates their sum.
        rough = b(op.replace(keep_dims=True), b.cast(x, DType.f32))
        rough = b.cast(b.minimum(rough, _LARGEST_I32), x.dtype)
        total = _mean(b, total, b.cast(b.maximum(count, 1), x.dtype), rough)
    return total if op.keep_dims else b.squeeze(total, *axes)


def _sum(b: Patcher, x: Tensor, axes: tuple[int, ...]) -> Tensor:
    from graphwright.ops.cumulative import CumSum

    for axis in axes:
        if dims.lowest(x.dims[axis]) < 1:
            x = b.pad(x, [0] * x.rank, [int(other == axis) for other in range(x.rank)])
        x = b.gather(b(CumSum(axis), x), [-1], axis)
    return x


def _mean(b: Patcher, total: Tensor, count: Tensor, rough: Tensor) -> Tensor:
    """Correct a rough mean. What it leaves of the total is right even if the total has wrapped."""
    rest = b.sub(total, b.mul(rough, count))
    step = b(elementwise.FloorDivide(), rest, count)
    floor, is_inexact = b.add(rough, step), b.less(b.mul(step, count), rest)
    return b.add(floor, b.cast(b(elementwise.And(), b.less(floor, 0), is_inexact), total.dtype))


def _extreme(b: Patcher, op: ops.Reduction, x: Tensor) -> Tensor:
    from graphwright.ops.math import BitwiseAnd, BitwiseOr

    mask = 2**_LOW_BITS - 1
    low = b.apply(BitwiseAnd(), x, mask)
    high = b.sub(x, low)  # it has 24 significant bits
    each = op.replace(keep_dims=True)
    best = b(each, high)
    loser = 0 if isinstance(op, ops.ReduceMax) else mask
    result = b(BitwiseOr(), best, b(each, b.select(b.equal(high, best), low, loser)))
    return result if op.keep_dims else b.squeeze(result, *op.axes)


@workaround(
    ops.ReduceProd,
    fault="Multiplies integers exactly, unless arithmetic is fused to the product",
    remedy="The product with two more leading axes, and a CumSum before a large number",
    when="It reduces axis 1 at rank 3 or more, or meets a number that may be large",
)
def wide_integer_product(b: Patcher, op: ops.ReduceProd, x: Tensor) -> Replacement:
    if not x.dtype.is_integer or x.dtype.bits < 32 or not x.shape:
        return None
    axes, is_fused = axes_of(x, op.axes), meets_large_number(b.root.output)
    if not (x.rank > 2 and 1 in axes) and not is_fused:
        return None
    moved = op.replace(axes=tuple(axis + 2 for axis in axes))
    product = b.sealed(moved, b.unsqueeze(x, 0, 1))
    if is_fused:  # a running sum of one element is a copy that nothing is fused through
        from graphwright.ops.cumulative import CumSum

        product = b.sealed(CumSum(0), product)
    return b.squeeze(product, 0, 1)


@workaround(
    MatMul,
    fault="Has no exact MatMul of wide integers",
    remedy="A warning",
    when="The sums may pass 2²⁴, and the operands are not quantised to 8 bits",
)
def wide_integer_matmul(b: Patcher, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    if x.dtype.is_integer and x.shape and b.root.output.fact.values is None:
        peaks, terms = (_peak(x), _peak(y)), dims.highest(x.shape[-2:][-1 + op.transpose_a])
        if max(peaks) > _QUANTISED and prod(peaks) * terms > _EXACT:
            b.warn("OpenVINO multiplies integer matrices in f32, so it rounds sums beyond 2^24")
    return None


@workaround(
    "Einsum",
    fault="Has no exact Einsum of wide integers",
    remedy="A warning",
    when="The operands are not known to be small",
)
def wide_integer_einsum(b: Patcher, op: Op, *inputs: Tensor) -> Replacement:
    if inputs[0].dtype.is_integer and max(map(_peak, inputs)) > _QUANTISED:
        b.warn("OpenVINO computes an Einsum of integers in f32, so it rounds sums beyond 2^24")
    return None


def meets_large_number(y: Tensor) -> bool:
    """Is a reduction's result read only by arithmetic that would be inexact in f32?"""
    if not y.has_one_consumer:
        return False
    (user,) = y.consumers
    if not is_a(user.op, "Add", "Subtract", "Multiply"):
        return False
    others = [x for x in user.inputs if x is not y]
    # Arithmetic on sizes is assumed to fit, so only a constant or unbounded data counts.
    return any(_peak(x) > _LARGE_OPERAND if x.weight else _peak(x) == inf for x in others)


def may_be_rounded(x: Tensor) -> bool:
    """May the tensor hold integers that f32 does not?"""
    return x.dtype.is_integer and _peak(x) > _EXACT


def _peak(x: Tensor, depth: int = _DEPTH) -> float:
    """A bound on the magnitudes of integers. Sizes and positions are assumed to fit in f32."""
    if x.dtype is DType.boolean:
        return 1
    if x.weight and x.dtype.is_integer and 0 < x.weight.size <= 1 << 16:
        return max(int(x.weight.array().max()), -int(x.weight.array().min()))
    if x.dtype.is_integer and x.dtype.bits <= 16:
        return max(map(abs, x.dtype.limits))
    if x.fact.entries is not None:
        return max((magnitude(entry, FLOAT_SIZE_LIMIT) for entry in x.fact.entries), default=0)
    if is_a(x.op, "NonZero", "NonMaxSuppression", "ArgExtreme"):
        return _EXACT
    if not depth or not x.dtype.is_integer:
        return inf
    peaks = (_peak(operand, depth - 1) for operand in x.operands)
    match x.op:
        case elementwise.Add() | elementwise.Subtract():
            return sum(peaks)
        case elementwise.Multiply():
            return prod(max(peak, 1) for peak in peaks)
        case elementwise.Select():
            return max(_peak(operand, depth - 1) for operand in x.operands[1:])
        case Concat() | Pad() | elementwise.Minimum() | elementwise.Maximum():
            return max(peaks) if len(x.operands) <= 4 else inf
    if is_a(x.op, "Range"):
        return max(peaks)
    keeps_range = "Rearrangement", "Convert", "Abs", "Negative", "ReduceMax", "ReduceMin"
    return next(peaks) if is_a(x.op, *keeps_range) else inf
