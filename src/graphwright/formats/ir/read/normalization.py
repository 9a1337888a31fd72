"""Softmax and the common normalisations."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import Tensor
from graphwright.ops import normalization as ops
from graphwright.ops.builder import Builder, axes_of, axis_of
from graphwright.ops.normalization import LRN, NormalizeL2
from graphwright.ops.softmax import LogSoftmax, Softmax
from graphwright.ops.support.known import known_ints


def known_axes(x: Tensor, axes: Tensor) -> tuple[int, ...]:
    return tuple(sorted(axes_of(x, known_ints(axes, "axes"))))


@reads("SoftMax", "LogSoftmax")
def softmax(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    kind = Softmax if layer.op_type == "SoftMax" else LogSoftmax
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
    if layer.opset < 5:  # opset 1 has the scale and bias before the data
        inputs = inputs[2], *inputs[:2], *inputs[3:]
    return b(ops.BatchNorm(layer.float("epsilon")), *inputs)


@reads("NormalizeL2")
def normalize_l2(b: Builder, layer: IrLayer, x: Tensor, axes: Tensor) -> Tensor:
    listed = known_axes(x, axes)
    if not listed:
        raise Unsupported("it has no axes, and runtimes differ on what that means")
    adds = layer.choice("eps_mode", "add", {"add": True, "max": False})
    return b(NormalizeL2(listed, layer.float("eps"), "add" if adds else "max"), x)


@reads("GRN")
def grn(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return b(NormalizeL2((1,), layer.float("bias"), "add"), x)


@reads("LRN")
def lrn(b: Builder, layer: IrLayer, x: Tensor, axes: Tensor) -> Tensor:
    size = layer.int("size")
    if size % 2 == 0:
        raise Unsupported("its window has an even size, and runtimes differ on how to centre it")
    alpha, beta, bias = layer.float("alpha"), layer.float("beta"), layer.float("bias")
    return b(LRN(size, alpha, beta, bias, known_axes(x, axes)), x)
