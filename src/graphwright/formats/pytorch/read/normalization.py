"""Normalisations of activations and of weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import axis_for
from graphwright.graph import Tensor
from graphwright.ops import normalization as ops
from graphwright.ops.builder import Builder, Size
from graphwright.ops.elementwise import Sqrt
from graphwright.ops.reductions import ReduceL2


@reads("batch_norm", "native_batch_norm", "_batch_norm_impl_index", "_batch_norm_no_update")
@reads("_native_batch_norm_legit", "_native_batch_norm_legit_no_training")
@reads("_native_batch_norm_legit_functional")
@reads("_batch_norm_with_update", "_batch_norm_with_update_functional")
def batch_norm(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    cudnn_enabled: bool = False,
) -> list[Tensor]:
    """The second and third results are the batch's statistics, and empty if it uses none."""
    if x.dims == (0,):  # torch returns an empty input before it looks for the channels
        return [x]
    scale, shift = _channel_affine(b, x, weight, bias)
    if training or "with_update" in node.op_type:
        _refuse_update(running_mean, running_var, momentum)
        axes = (0, *range(2, x.rank))
        affine = ops.per_channel(b, scale, x), ops.per_channel(b, shift, x)
        y = ops.affine(b, b(ops.MVN(axes, eps), x), *affine)
        return [y, *(b.squeeze(moment, *axes) for moment in _statistics(b, node, x, axes, eps))]
    if running_mean is None or running_var is None:
        raise InvalidModel("it uses running statistics, and has none")
    running = [b.cast(moment, x.dtype) for moment in (running_mean, running_var)]
    y, empty = b(ops.BatchNorm(eps), x, scale, shift, *running), b.constant([], x.dtype)
    return [y, empty, empty, *(running if node.op_type.endswith("functional") else [empty])]


@reads("instance_norm")
def instance_norm(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool = False,
) -> list[Tensor]:
    if not use_input_stats:
        return batch_norm(b, node, x, weight, bias, running_mean, running_var, eps=eps)[:1]
    _refuse_update(running_mean, running_var, momentum)
    if weight is None and bias is None:
        return [b(ops.MVN(tuple(range(2, x.rank)), eps), x)]
    return [b(ops.InstanceNorm(eps), x, *_channel_affine(b, x, weight, bias))]


def _refuse_update(mean: Tensor | None, variance: Tensor | None, momentum: float) -> None:
    if (mean or variance) and momentum:
        raise Unsupported(
            "it is in training mode, and would update its running statistics",
            "Call eval() on the model before the export.",
        )


@reads("group_norm")
def group_norm(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Tensor:
    return b(ops.GroupNorm(num_groups, eps), x, *_channel_affine(b, x, weight, bias))


@reads("native_group_norm")
def native_group_norm(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    n: Size,
    c: Size,
    hxw: Size,
    group: int,
    eps: float,
) -> list[Tensor]:
    y = group_norm(b, node, x, group, weight, bias, eps)
    saved = _statistics(b, node, ops.GroupNorm(group, eps).grouped(b, x), (2,), eps)
    return [y, *(b.squeeze(moment, 2) for moment in saved)]


def _channel_affine(
    b: Builder, x: Tensor, weight: Tensor | None, bias: Tensor | None
) -> list[Tensor]:
    return [
        b.cast(given, x.dtype) if given else b.full([b.size(x, 1)], neutral, x.dtype)
        for given, neutral in ((weight, 1), (bias, 0))
    ]


@reads("layer_norm", "native_layer_norm")
def layer_norm(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    normalized_shape: Sequence[Size],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> list[Tensor]:
    op = ops.LayerNorm(x.rank - len(normalized_shape), eps)
    y = b(op, x, *(p and b.cast(p, x.dtype) for p in (weight, bias)))
    return [y, *_statistics(b, node, x, op.axes(x), eps)]


def _statistics(
    b: Builder, node: TorchNode, x: Tensor, axes: tuple[int, ...], eps: float
) -> list[Tensor]:
    """The mean and the reciprocal of the standard deviation, if either result is used."""
    if not (node.wants(1) or node.wants(2)):
        return []
    mean, _, variance = ops.moments(b, x, axes)
    return [mean, b.div(1, b(Sqrt(), b.add(variance, eps)))]


@reads("rms_norm", "_fused_rms_norm")
def rms_norm(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    normalized_shape: Sequence[Size],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> list[Tensor | None]:
    if not x.dtype.is_float:
        raise Unsupported(f"it normalises {x.dtype}")
    epsilon = float(np.finfo(x.dtype.numpy).eps) if eps is None else eps
    op = ops.RMSNorm(x.rank - len(normalized_shape), epsilon)
    y = b(op, x, weight and b.cast(weight, x.dtype))
    return [y, b.div(1, op.root_mean_square(b, x)) if node.wants(1) else None]


@reads("_weight_norm", "_weight_norm_interface")
def weight_norm(b: Builder, node: TorchNode, v: Tensor, g: Tensor, dim: int = 0) -> list[Tensor]:
    norm = norm_except_dim(b, node, v, dim=dim)
    return [b.mul(v, b.div(g, norm)), norm]


@reads("norm_except_dim")
def norm_except_dim(
    b: Builder, node: TorchNode, v: Tensor, pow_: Literal[2] = 2, dim: int = 0
) -> Tensor:
    """Here -1 is not the last axis, but none."""
    if dim == -1:
        return b.reduce(ReduceL2, v, range(v.rank))
    return b.reduce(ReduceL2, v, {*range(v.rank)} - {axis_for(v, dim)}, keep_dims=True)
