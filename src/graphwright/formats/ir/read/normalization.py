"""Softmax and the common normalisations."""

from __future__ import annotations

from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import Tensor
from graphwright.ops import normalization as ops
from graphwright.ops.builder import Builder, axes_of, axis_of
from graphwright.ops.known import known_ints


def known_axes(x: Tensor, axes: Tensor) -> tuple[int, ...]:
    return tuple(sorted(axes_of(x, known_ints(axes, "axes"))))


@reads("SoftMax", "LogSoftmax")
def softmax(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    kind = ops.Softmax if layer.type == "SoftMax" else ops.LogSoftmax
    return b(kind(axis_of(x, layer.int("axis", 1))), x)


@reads("MVN")
def mvn(b: Builder, layer: IrLayer, x: Tensor, axes: Tensor | None = None) -> Tensor:
    epsilon, normalize_variance = layer.float("eps"), layer.flag("normalize_variance")
    if axes:
        modes = {"inside_sqrt": True, "outside_sqrt": False}
        inside = layer.choice("eps_mode", "inside_sqrt", modes)
        return b(ops.MVN(known_axes(x, axes), epsilon, normalize_variance, inside), x)
    first = 1 if layer.flag("across_channels") else 2
    listed = layer.ints("reduction_axes", ()) or range(first, x.rank)
    return b(ops.MVN(tuple(sorted(axes_of(x, listed))), epsilon, normalize_variance), x)


@reads("GroupNormalization")
def group_norm(b: Builder, layer: IrLayer, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return b(ops.GroupNorm(layer.int("num_groups"), layer.float("epsilon")), x, scale, bias)


@reads("BatchNormInference")
def batch_norm(b: Builder, layer: IrLayer, *inputs: Tensor) -> Tensor:
    if layer.opset < 5:  # the first version has its scale and bias before the data
        inputs = inputs[2], *inputs[:2], *inputs[3:]
    return b(ops.BatchNorm(layer.float("epsilon")), *inputs)
