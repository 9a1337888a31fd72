"""Conditions that many fusions share."""

from __future__ import annotations

from graphwright.graph import DType, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.math import Round, RoundAway
from graphwright.ops.shape import Rearrangement

_STEPS = ops.Floor | ops.Ceiling | ops.FloorDivide | ops.Mod | ops.FloorMod | Round | RoundAway
_COMPARISONS = ops.Equal | ops.NotEqual | ops.Less | ops.LessEqual | ops.Greater | ops.GreaterEqual
_SEARCH_LIMIT = 24


def fits_attributes(tensor: Tensor) -> bool:
    """Is it a float no wider than f32? Files and kernels hold a slope or an epsilon as f32."""
    return tensor.dtype.is_float and tensor.dtype is not DType.f64


def is_rounded_nearby(tensor: Tensor) -> bool:
    """Is it floored, compared or cast to an integer within a few elementwise ops and moves?

    This is the question for a fused layer. `is_rounded` also holds for all of a residual stream
    that ends in an ArgMax, and for every layer of a quantised network.
    """
    reached = [tensor]
    for value in reached:
        for user in value.consumers:
            op = user.op
            if isinstance(op, _STEPS | _COMPARISONS):
                return True
            if isinstance(op, ops.Convert) and op.to.is_integral:
                return True
            if isinstance(op, ops.Elementwise | Rearrangement) and len(reached) < _SEARCH_LIMIT:
                reached += (y for y in user.outputs if y.dtype.is_float)
    return False
