"""Softmax and the normalisations."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops import normalization as ops
from graphwright.ops.builder import Builder, axes_of, axis_of
from graphwright.ops.normalization import LRN, LpNorm
from graphwright.ops.onnx.normalization import LegacyLayerNorm
from graphwright.ops.shape import Tile
from graphwright.ops.softmax import AlongAxis, Hardmax, LogSoftmax, Softmax

EPSILON = 9.999999747378752e-06  # 1e-5 rounded to f32, as in an attribute


@reads("Softmax", "LogSoftmax")
def softmax(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return along_axis(b, node, Softmax if node.op_type == "Softmax" else LogSoftmax, x)


def along_axis(b: Builder, node: OnnxNode, kind: type[AlongAxis], x: Tensor) -> Tensor:
    """Before opset 13, these ops flatten the axes from `axis` on into one."""
    axis = axis_of(x, node.int("axis", 1 if node.opset < 13 else -1))
    if node.opset >= 13 or axis == -1:
        return b(kind(axis), x)
    if x.shape is not None:
        long = [other for other in range(axis, x.rank) if x.shape[other] != 1]
        if len(long) <= 1:
            return b(kind(max(long, default=axis)), x)
    from graphwright.ops.onnx.normalization import LegacySoftmax

    return b(LegacySoftmax(kind(axis)), x)


@reads("LayerNormalization")
def layer_norm(
    b: Builder, node: OnnxNode, x: Tensor, scale: Tensor, bias: Tensor | None = None
) -> Tensor | Sequence[Tensor]:
    norm = ops.LayerNorm(axis_of(x, node.int("axis", -1)), node.float("epsilon", EPSILON))
    stash_type = node.dtype("stash_type", DType.f32)  # we never compute in less than f32
    if not (node.wants(1) or node.wants(2)):
        early = LegacyLayerNorm(norm.axis, norm.epsilon, node.opset)
        return b(early if node.opset < 17 else norm, x, scale, bias)
    from graphwright.ops.onnx.normalization import LayerNormStatistics

    return b.node(LayerNormStatistics(norm, stash_type), x, scale, bias).outputs


@reads("RMSNormalization")
def rms_norm(b: Builder, node: OnnxNode, x: Tensor, scale: Tensor) -> Tensor:
    node.ignore("stash_type")  # we never compute in less than f32
    norm = ops.RMSNorm(axis_of(x, node.int("axis", -1)), node.float("epsilon", EPSILON))
    if x.dtype.bits > scale.dtype.bits:
        return b.mul(b.cast(b(norm, x), scale.dtype), scale)
    return b(norm, b.cast(x, scale.dtype), scale)


@reads("InstanceNormalization")
def instance_norm(b: Builder, node: OnnxNode, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return b(ops.InstanceNorm(node.float("epsilon", EPSILON)), x, scale, bias)


@reads("GroupNormalization")
def group_norm(b: Builder, node: OnnxNode, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    node.ignore("stash_type")  # we never compute in less than f32
    norm = ops.GroupNorm(node.int("num_groups"), node.float("epsilon", EPSILON))
    if node.opset >= 21:
        return b(norm, x, scale, bias)

    def for_each_channel(of_groups: Tensor) -> Tensor:
        repeats = b.vector([1, b.div(b.size(x, 1), b.size(of_groups, 0))])
        return b.reshape(b(Tile(), b.unsqueeze(of_groups, 1), repeats), [-1])

    return b(norm, x, for_each_channel(scale), for_each_channel(bias))


@reads("BatchNormalization")
def batch_norm(
    b: Builder, node: OnnxNode, x: Tensor, *parameters: Tensor
) -> Tensor | Sequence[Tensor]:
    if len(parameters) != 4 or None in parameters:
        raise InvalidModel("it needs 5 inputs")
    norm = ops.BatchNorm(node.float("epsilon", EPSILON))
    momentum = node.float("momentum", 0.9)
    if node.wants(3) or node.wants(4):
        raise Unsupported("its saved mean and variance, which only training needs, are undefined")
    if node.flag("training_mode") or (node.opset < 14 and (node.wants(1) or node.wants(2))):
        from graphwright.ops.normalization import BatchNormTraining

        return b.node(BatchNormTraining(norm.epsilon, momentum), x, *parameters).outputs
    if not node.flag("spatial", True):  # each position has parameters of its own
        factor, offset = norm.coefficients(b, *parameters)
        return ops.affine(b, x, b.cast(factor, x.dtype), b.cast(offset, x.dtype))
    if x.shape is not None and x.rank == 1:  # a batch of one channel
        return b.squeeze(b(norm, b.unsqueeze(x, 1), *parameters), 1)
    return b(norm, x, *parameters)


@reads("MeanVarianceNormalization")
def mean_variance_norm(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    if node.opset < 9:  # the experimental op had other attributes
        axes = range(1 if node.flag("across_channels") else 2, x.rank)
        return b(ops.MVN(tuple(axes), 1e-9, node.flag("normalize_variance", True), False), x)
    listed = sorted(axes_of(x, node.ints("axes", (0, 2, 3)) or range(x.rank)))
    return b(ops.MVN(tuple(listed), node.float("epsilon", 1e-9), epsilon_inside=False), x)


@reads("Hardmax")
def hardmax(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return along_axis(b, node, Hardmax, x)


@reads("LpNormalization")
def lp_norm(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    p = node.int("p", 2)
    if p not in (1, 2):
        raise InvalidModel(f"p must be 1 or 2, but is {p}")
    return b(LpNorm(axis_of(x, node.int("axis", -1)), 1 if p == 1 else 2), x)


@reads("LRN")
def lrn(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    alpha, beta, bias = node.float("alpha", 1e-4), node.float("beta", 0.75), node.float("bias", 1.0)
    return b(LRN(node.int("size"), alpha, beta, bias), x)
