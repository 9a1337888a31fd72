"""Softmax and batch normalisation."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.tensorflow.layout import layout_of
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder, axis_of
from graphwright.ops.normalization import BatchNorm
from graphwright.ops.reductions import ReduceMean, ReduceProd
from graphwright.ops.softmax import LogSoftmax, Softmax


@reads("Softmax", "LogSoftmax")
def softmax(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return b((Softmax if node.op_type == "Softmax" else LogSoftmax)(axis_of(x, -1)), x)


@reads("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(
    b: Builder,
    node: TfNode,
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor,
    variance: Tensor,
) -> Sequence[Tensor]:
    """Outputs 1 and 2 are the running mean and variance."""
    layout = layout_of(node, len(node.string("data_format", "NHWC")) - 2)
    x, op = layout.enter(b, x), BatchNorm(node.float("epsilon", 1e-4))
    factor = node.float("exponential_avg_factor", 1.0)
    if not node.flag("is_training", True):
        return layout.leave(b, b(op, x, scale, offset, mean, variance)), mean, variance

    wide, axes = b.cast(x, scale.dtype), [0, *range(2, layout.rank + 2)]
    centre = b.reduce(ReduceMean, wide, axes, keep_dims=True)
    deviation = b.sub(wide, centre)
    batch_mean = b.squeeze(centre, *axes)
    batch_variance = b.reduce(ReduceMean, b.mul(deviation, deviation), axes)
    count = b.cast(b.reduce(ReduceProd, b.gather(b.shape_of(x), axes), [0]), scale.dtype)
    unbiased = b.mul(batch_variance, b.div(count, b.maximum(b.sub(count, 1), 1)))

    def moving_average(running: Tensor, own: Tensor) -> Tensor:
        return own if factor == 1 else b.add(b.mul(running, 1 - factor), b.mul(own, factor))

    y = layout.leave(b, b(op, x, scale, offset, batch_mean, batch_variance))
    return y, moving_average(mean, batch_mean), moving_average(variance, unbiased)
