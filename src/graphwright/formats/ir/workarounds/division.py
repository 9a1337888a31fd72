"""Quotients and remainders."""

from __future__ import annotations

from itertools import product
from math import isinf

import numpy as np

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Node, Op, Result, Tensor
from graphwright.graph.search import downstream
from graphwright.ops import elementwise as ops
from graphwright.ops.activations import Clamp, LeakyRelu, Relu
from graphwright.ops.math import Sign
from graphwright.ops.reductions import ReduceMax, ReduceMin, ReduceSum
from graphwright.ops.shape import Range, Rearrangement
from graphwright.ops.support.known import is_never_negative
from graphwright.ops.support.precision import in_f32, is_short
from graphwright.passes.fuse.guards import is_step
from graphwright.passes.matching import is_power_of_two
from graphwright.passes.precision.sensitivity import is_rounded
from graphwright.rewrite import Replacement

_KEEP_EXACT = (
    *(ops.Add, ops.Subtract, ops.Multiply, ops.Divide, ops.Negative, ops.Abs, ops.Sqrt),
    *(ops.Minimum, ops.Maximum, ops.Select, ops.Convert, Clamp, Relu, LeakyRelu),
    *(Rearrangement, ReduceMax, ReduceMin, ReduceSum),
)
_SEARCH_LIMIT = 32  # tensors


@workaround(
    *(ops.Divide, ops.FloorDivide, ops.Mod, ops.FloorMod),
    fault="Divides integers in f32, for Divide, Mod and FloorMod, and rounds a floor division "
    "toward zero if it fuses it to the arithmetic before",
    remedy="A rough quotient, then integer corrections. Small operands lose their remainder first",
    when="Unless the operands are sizes, positions or of at most 16 bits, and no floor of a "
    "negative quotient may be taken",
)
def integer_division(b: Patcher, op: Op, x: Tensor, y: Tensor) -> Replacement:
    if not x.dtype.is_integer:
        return None
    from graphwright.formats.ir.workarounds.magnitudes import fits_f32

    is_remainder = isinstance(op, ops.Mod | ops.FloorMod)
    # A short type is widened by another workaround, and then comes here again.
    is_floor = isinstance(op, ops.FloorDivide) and not is_short(x.dtype)
    may_lose_floor = is_floor and not (is_never_negative(x) and is_never_negative(y))
    if fits_f32(x) and (fits_f32(y) or not (is_remainder or may_lose_floor)):
        return b.div(b.sub(x, b(ops.FloorMod(), x, y)), y) if may_lose_floor else None
    floored = isinstance(op, ops.FloorDivide | ops.FloorMod)
    quotient, remainder = _exact_divmod(b, x, y, floored=floored)
    return remainder if is_remainder else quotient


def _exact_divmod(b: Patcher, x: Tensor, y: Tensor, *, floored: bool) -> tuple[Tensor, Tensor]:
    """Divide in f32, divide the remainder again, and then correct the rounding."""

    def divide_roughly(dividend: Tensor) -> tuple[Tensor, Tensor]:
        quotient = b.sealed(ops.Divide(), dividend, y)
        return quotient, b.sub(dividend, b.mul(quotient, y))

    first, rest = divide_roughly(x)
    second, rest = divide_roughly(rest)
    wanted_sign = b(Sign(), y if floored else x)
    overshot = b.cast(b.less(b.mul(rest, wanted_sign), 0), x.dtype)
    step = overshot if floored else b.mul(overshot, b.mul(wanted_sign, b(Sign(), y)))
    return b.sub(b.add(first, second), step), b.add(rest, b.mul(step, y))


@workaround(
    ops.Divide,
    fault="Divides floats by multiplying with a reciprocal, so that 41 / 41 is below 1",
    remedy="One step of correction, by the exact remainder",
    when="The quotient is rounded or compared, after plain arithmetic at most",
    portable=False,
)
def rounded_quotient(b: Patcher, op: ops.Divide, x: Tensor, y: Tensor) -> Replacement:
    if not x.dtype.is_float or is_power_of_two(y.fact.scalar or 0):
        return None
    if not _must_be_exact(b.root.output):
        return None
    dtype, x, y = x.dtype, in_f32(b, x), in_f32(b, y)
    rough, rest = b.div(x, y), x
    for part, other in product(_halves(b, rough), _halves(b, y)):  # Dekker's exact product
        rest = b.sub(rest, b.mul(part, other))
    better = b.add(b.div(rest, y), rough)
    is_usable = b.less(0, b(ops.Abs(), better))  # an infinity makes it NaN, and -0.0 makes it 0.0
    return b.cast(b.select(is_usable, better, rough), dtype)


def _halves(b: Patcher, x: Tensor) -> list[Tensor]:
    """One or two terms of at most 12 bits each, whose products are exact in f32."""
    if x.weight and (np.frexp(x.weight.array())[0] * 2**12 % 1 == 0).all():
        return [x]
    # The plugin may fuse this product with the next op, which is harmless as it is exact.
    shifted = b.add(b.mul(x, 2**12), x)
    head = b.sub(shifted, b.sub(shifted, x))
    return [head, b.sub(x, head)]


def _must_be_exact(quotient: Tensor) -> bool:
    """Does it reach a step, through ops that keep an exact value exact? Exp, say, does not."""
    return any(
        (is_step(user.op) and not _tests_for_infinity(user))
        or isinstance(user.op, Range)
        or ((user.op.bodies or isinstance(user.op, Result)) and is_rounded(x))  # in another graph
        for x in downstream(quotient, lambda node: isinstance(node.op, _KEEP_EXACT), _SEARCH_LIMIT)
        for user in x.consumers
    )


def _tests_for_infinity(node: Node) -> bool:
    return any(isinf(x.fact.scalar or 0) for x in node.inputs if x.dtype.is_float)


@workaround(
    ops.Mod,
    ops.FloorMod,
    fault="Computes a float remainder from a rounded quotient, so that 1 % 0.1 is 0",
    remedy="A warning",
    when="Unless the divisor is a constant power of two",
)
def float_remainder(b: Patcher, op: Op, x: Tensor, y: Tensor) -> Replacement:
    if x.dtype.is_float and not is_power_of_two(y.fact.scalar or 0):
        b.warn("OpenVINO may get this remainder wrong near a multiple of the divisor")
    return None


@workaround(
    ops.Mod,
    ops.FloorMod,
    fault="Gives NaN for a remainder by infinity",
    remedy="A Select on the magnitudes",
    when="Unless the divisor is a finite constant",
)
def remainder_by_infinity(b: Patcher, op: Op, x: Tensor, y: Tensor) -> Replacement:
    known = y.fact.array
    if not x.dtype.is_float or (known is not None and np.isfinite(known).all()):
        return None
    near = x
    if isinstance(op, ops.FloorMod):
        near = b.select(b.less(b.mul(x, b(Sign(), y)), 0), b.add(x, y), x)
    return b.select(b.less(b(ops.Abs(), x), b(ops.Abs(), y)), near, b(op, x, y))
