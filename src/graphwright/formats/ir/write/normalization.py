"""Softmax and the common normalisations. LayerNorm and InstanceNorm decompose to MVN."""

from __future__ import annotations

import numpy as np

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops import normalization as ops
from graphwright.ops.builder import axes_of, axis_of
from graphwright.ops.elementwise import Power
from graphwright.ops.normalization import LRN, LpNorm, NormalizeL2
from graphwright.ops.softmax import LogSoftmax, Softmax
from graphwright.ops.support.precision import in_f32
from graphwright.rewrite import Replacement

_SMALLEST_NORMAL = float(np.finfo(np.float32).tiny)


@writes(Softmax)
def softmax(b: LayerBuilder, op: Softmax, x: Tensor) -> Replacement:
    axis = axis_of(x, op.axis)
    return b.layer("SoftMax", 8 if axis < 0 else 1, x, axis=axis)


@writes(LogSoftmax)
def log_softmax(b: LayerBuilder, op: LogSoftmax, x: Tensor) -> Replacement:
    return b.layer("LogSoftmax", 5, x, axis=op.axis)


@writes(ops.MVN)
def mvn(b: LayerBuilder, op: ops.MVN, x: Tensor) -> Replacement:
    if not op.axes:
        return None
    mode = "INSIDE_SQRT" if op.epsilon_inside else "OUTSIDE_SQRT"
    settings = {"eps": op.epsilon, "normalize_variance": op.normalize_variance, "eps_mode": mode}
    return b.layer("MVN", 6, x, axes_of(x, op.axes), **settings)


@writes(ops.RMSNorm)
def rms_norm(b: LayerBuilder, op: ops.RMSNorm, x: Tensor, scale: Tensor | None = None) -> Tensor:
    """IR has no RMSNorm layer, but OpenVINO fuses exactly this pattern into one kernel."""
    wide = in_f32(b, x)
    factor = b.apply(Power(), op.root_mean_square(b, wide), -1)
    return ops.affine(b, b.cast(b.mul(wide, factor), x.dtype), scale, None)


@writes(ops.GroupNorm, since="2023.1")
def group_norm(b: LayerBuilder, op: ops.GroupNorm, *inputs: Tensor) -> Replacement:
    return b.layer("GroupNormalization", 12, *inputs, num_groups=op.groups, epsilon=op.epsilon)


@writes(ops.BatchNorm)
def batch_norm(b: LayerBuilder, op: ops.BatchNorm, x: Tensor, *parameters: Tensor) -> Replacement:
    if not all(p.dtype is x.dtype and p.fact.static_shape for p in parameters):
        return None
    return b.layer("BatchNormInference", 5, x, *parameters, epsilon=op.epsilon)


@writes(LpNorm)
def lp_norm(b: LayerBuilder, op: LpNorm, x: Tensor) -> Replacement:
    if op.p == 1 or x.dtype is not DType.f32:
        return None
    return b(NormalizeL2((op.axis,), _SMALLEST_NORMAL, "max"), x)


@writes(NormalizeL2)
def normalize_l2(b: LayerBuilder, op: NormalizeL2, x: Tensor) -> Replacement:
    if not op.axes:
        return None
    return b.layer("NormalizeL2", 1, x, axes_of(x, op.axes), eps=op.epsilon, eps_mode=op.mode)


@writes(LRN)
def lrn(b: LayerBuilder, op: LRN, x: Tensor) -> Replacement:
    if axes_of(x, op.axes) != (1,):
        return None
    return b.layer("LRN", 1, x, [1], alpha=op.alpha, beta=op.beta, bias=op.bias, size=op.size)
