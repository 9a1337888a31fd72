"""Conditions that many fusions share."""

from __future__ import annotations

from graphwright.graph import DType, Node, Op, Tensor
from graphwright.graph.search import downstream
from graphwright.ops import elementwise as ops
from graphwright.ops.math import Round, RoundAway
from graphwright.ops.shape import Rearrangement
from graphwright.passes.precision.demands import is_a

_STEPS = ops.Floor | ops.Ceiling | ops.FloorDivide | ops.Mod | ops.FloorMod | Round | RoundAway
_COMPARISONS = ops.Equal | ops.NotEqual | ops.Less | ops.LessEqual | ops.Greater | ops.GreaterEqual
_KEEP_ZEROS = "Rearrangement", "MaxPool", "Relu", "Abs", "Negative"
_STEEP_AT_ZERO = "NormalizeL2", "Sign", "NonZero", "Sqrt", "Log"
_SEARCH_LIMIT = 24


def fits_attributes(tensor: Tensor) -> bool:
    """Is it a float no wider than f32? Files and kernels hold a slope or an epsilon as f32."""
    return tensor.dtype.is_float and tensor.dtype is not DType.f64


def is_rounded_nearby(tensor: Tensor) -> bool:
    """Is it floored, compared or cast to an integer within a few elementwise ops and moves?

    This is the question for a fused layer. `is_rounded` also holds for all of a residual stream
    that ends in an ArgMax, and for every layer of a quantised network.
    """
    nearby = downstream(tensor, _passes_floats, _SEARCH_LIMIT)
    return any(is_step(user.op) for x in nearby for user in x.consumers)


def needs_exact_zeros(tensor: Tensor) -> bool:
    """Do its zeros reach an op for which a rounding error beside 0 changes everything?"""
    moved = downstream(tensor, lambda node: is_a(node.op, *_KEEP_ZEROS), _SEARCH_LIMIT)
    return any(is_a(user.op, *_STEEP_AT_ZERO) for x in moved for user in x.consumers)


def is_step(op: Op) -> bool:
    """Is it a step function, which can turn a rounding error into a different result?"""
    if isinstance(op, ops.Convert):
        return op.to.is_integral
    return isinstance(op, _STEPS | _COMPARISONS)


def _passes_floats(node: Node) -> bool:
    return isinstance(node.op, ops.Elementwise | Rearrangement) and node.outputs[0].dtype.is_float
