"""The rarer normalisations."""

from __future__ import annotations

import numpy as np

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops import statistics as ops
from graphwright.ops.builder import axes_of
from graphwright.rewrite import Replacement

_SMALLEST_NORMAL = float(np.finfo(np.float32).tiny)


@writes(ops.LpNorm)
def lp_norm(b: LayerBuilder, op: ops.LpNorm, x: Tensor) -> Replacement:
    if op.p == 1 or x.dtype is not DType.f32:
        return None
    return b(ops.NormalizeL2((op.axis,), _SMALLEST_NORMAL, "max"), x)


@writes(ops.NormalizeL2)
def normalize_l2(b: LayerBuilder, op: ops.NormalizeL2, x: Tensor) -> Replacement:
    if not op.axes:
        return None
    return b.layer("NormalizeL2", 1, x, axes_of(x, op.axes), eps=op.epsilon, eps_mode=op.mode)


@writes(ops.LRN)
def lrn(b: LayerBuilder, op: ops.LRN, x: Tensor) -> Replacement:
    """The CPU plugin is right only for an odd window across the channels of an image."""
    if op.size % 2 == 0 or x.rank != 4 or axes_of(x, op.axes) != (1,):
        return None
    return b.layer("LRN", 1, x, [1], alpha=op.alpha, beta=op.beta, bias=op.bias, size=op.size)
