"""Losses that compare a prediction with a target of its shape, or with another embedding."""

from __future__ import annotations

from math import tau
from typing import Literal, TypeAlias

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.read.magnitudes import p_norm
from graphwright.graph import Tensor
from graphwright.ops.activations import Softplus
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, Exp, Log, Negative, Sqrt
from graphwright.ops.math import Log1p
from graphwright.ops.reductions import ReduceMean, ReduceSum

Reduction: TypeAlias = Literal[0, 1, 2]
NONE: Literal[0] = 0
MEAN: Literal[1] = 1

_LEAST_LOG = -100  # where binary cross-entropy clamps its logarithms
_COSINE_EPSILON = 1e-12


def reduced(b: Builder, losses: Tensor, reduction: Reduction) -> Tensor:
    if reduction == NONE:
        return losses
    return b.reduce(ReduceMean if reduction == MEAN else ReduceSum, losses, range(losses.rank))


def _operands(b: Builder, node: TorchNode, *tensors: Tensor) -> list[Tensor]:
    return [b.cast(x, node.result_type) for x in tensors]


@reads("l1_loss", "mse_loss")
def error(
    b: Builder, node: TorchNode, x: Tensor, target: Tensor, reduction: Reduction = MEAN
) -> Tensor:
    gap = b.sub(*_operands(b, node, x, target))
    return reduced(b, b(Abs(), gap) if node.op_type == "l1_loss" else b.mul(gap, gap), reduction)


@reads("smooth_l1_loss")
def smooth_l1(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    target: Tensor,
    reduction: Reduction = MEAN,
    beta: float = 1.0,
) -> Tensor:
    gap = b(Abs(), b.sub(*_operands(b, node, x, target)))
    if beta:
        near = b.mul(b.mul(gap, 0.5 / beta), gap)
        gap = b.select(b.less(gap, beta), near, b.sub(gap, beta / 2))
    return reduced(b, gap, reduction)


@reads("huber_loss")
def huber(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    target: Tensor,
    reduction: Reduction = MEAN,
    delta: float = 1.0,
) -> Tensor:
    return b.mul(smooth_l1(b, node, x, target, reduction, delta), delta)


@reads("binary_cross_entropy")
def binary_cross_entropy(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: Reduction = MEAN,
) -> Tensor:
    x, target = _operands(b, node, x, target)
    hit, miss = (b.maximum(log, _LEAST_LOG) for log in (b(Log(), x), b(Log1p(), b(Negative(), x))))
    losses = b.sub(b.mul(b.sub(target, 1), miss), b.mul(target, hit))
    return reduced(b, b.mul(losses, b.cast(weight, x.dtype)) if weight else losses, reduction)


@reads("binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: Reduction = MEAN,
) -> Tensor:
    x, target = _operands(b, node, x, target)
    share = b.mul(target, b.cast(pos_weight, x.dtype)) if pos_weight else target
    hit, miss = b(Softplus(), b(Negative(), x)), b(Softplus(), x)
    losses = b.add(b.mul(share, hit), b.mul(b.sub(1, target), miss))
    return reduced(b, b.mul(losses, b.cast(weight, x.dtype)) if weight else losses, reduction)


@reads("soft_margin_loss")
def soft_margin(
    b: Builder, node: TorchNode, x: Tensor, target: Tensor, reduction: Reduction = MEAN
) -> Tensor:
    margins = b.mul(*_operands(b, node, x, target))
    return reduced(b, b(Softplus(), b(Negative(), margins)), reduction)


@reads("kl_div")
def kl_divergence(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    target: Tensor,
    reduction: Reduction = MEAN,
    log_target: bool = False,
) -> Tensor:
    x, target = _operands(b, node, x, target)
    if log_target:
        return reduced(b, b.mul(b(Exp(), target), b.sub(target, x)), reduction)
    logs = b(Log(), b.select(b.equal(target, 0), 1, target))
    return reduced(b, b.mul(target, b.sub(logs, x)), reduction)


@reads("poisson_nll_loss")
def poisson(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    target: Tensor,
    log_input: bool,
    full: bool,
    eps: float,
    reduction: Reduction,
) -> Tensor:
    x, target = _operands(b, node, x, target)
    rate, log_rate = (b(Exp(), x), x) if log_input else (x, b(Log(), b.add(x, eps)))
    losses = b.sub(rate, b.mul(target, log_rate))
    if full:  # Stirling's approximation of log(target!)
        rest = b.mul(b(Log(), b.mul(target, tau)), 0.5)
        stirling = b.add(b.mul(target, b.sub(b(Log(), target), 1)), rest)
        losses = b.add(losses, b.select(b.less(1, target), stirling, 0))
    return reduced(b, losses, reduction)


@reads("margin_ranking_loss")
def margin_ranking(
    b: Builder,
    node: TorchNode,
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0.0,
    reduction: Reduction = MEAN,
) -> Tensor:
    first, second, target = _operands(b, node, input1, input2, target)
    return reduced(b, b.maximum(b.add(b.mul(target, b.sub(second, first)), margin), 0), reduction)


@reads("hinge_embedding_loss")
def hinge_embedding(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    target: Tensor,
    margin: float = 1.0,
    reduction: Reduction = MEAN,
) -> Tensor:
    x, target = _operands(b, node, x, target)
    apart = b.select(b.equal(target, 1), 0, b.maximum(b.sub(margin, x), 0))
    return reduced(b, b.add(apart, b.select(b.equal(target, -1), 0, x)), reduction)


@reads("cosine_embedding_loss")
def cosine_embedding(
    b: Builder,
    node: TorchNode,
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0.0,
    reduction: Reduction = MEAN,
) -> Tensor:
    def dot(x: Tensor, y: Tensor) -> Tensor:
        return b.reduce(ReduceSum, b.mul(x, y), [-1])

    first, second, target = _operands(b, node, input1, input2, target)
    squares = (b.add(dot(x, x), _COSINE_EPSILON) for x in (first, second))
    cosine = b.div(dot(first, second), b(Sqrt(), b.mul(*squares)))
    apart = b.select(b.equal(target, -1), b.maximum(b.sub(cosine, margin), 0), 0)
    return reduced(b, b.select(b.equal(target, 1), b.sub(1, cosine), apart), reduction)


@reads("triplet_margin_loss")
def triplet_margin(
    b: Builder,
    node: TorchNode,
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: Reduction = MEAN,
) -> Tensor:
    def distance(x: Tensor, y: Tensor) -> Tensor:
        return p_norm(b, b.add(b.sub(*_operands(b, node, x, y)), eps), p, -1)

    far = distance(anchor, negative)
    far = b.minimum(far, distance(positive, negative)) if swap else far
    excess = b.sub(b.add(distance(anchor, positive), margin), far)
    return reduced(b, b.maximum(excess, 0), reduction)
