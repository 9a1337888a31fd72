"""Losses of scores for classes: likelihood, cross-entropy and margins."""

from __future__ import annotations

from typing import Literal

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.read.losses import MEAN, NONE, Reduction, reduced
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.cumulative import CumSum
from graphwright.ops.elementwise import And, Negative, NotEqual
from graphwright.ops.indexing import GatherElements
from graphwright.ops.reductions import ReduceMean, ReduceSum
from graphwright.ops.softmax import LogSoftmax


@reads("nll_loss", "nll_loss2d", "nll_loss_nd", "nll_loss_forward", "nll_loss2d_forward")
def negative_log_likelihood(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: Reduction = MEAN,
    ignore_index: int = -100,
) -> list[Tensor]:
    """The second result is the total weight, which torch leaves at 0 if it reduces no batch."""
    loss, total = _likelihood(b, x, target, weight, reduction, ignore_index, 0)
    return [loss, b.constant(0, x.dtype) if reduction == NONE and x.rank > 1 else total]


@reads("cross_entropy_loss")
def cross_entropy(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: Reduction = MEAN,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Tensor:
    axis = min(x.rank - 1, 1)
    logs = b(LogSoftmax(axis), x)
    if not target.dtype.is_float:
        return _likelihood(b, logs, target, weight, reduction, ignore_index, label_smoothing)[0]
    even = b.div(label_smoothing, b.cast(b.size(x, axis), x.dtype))
    chances = b.add(b.mul(b.cast(target, x.dtype), 1 - label_smoothing), even)
    terms = b.mul(_weighted(b, logs, weight), chances)
    return reduced(b, b(Negative(), b.reduce(ReduceSum, terms, [axis])), reduction)


def _likelihood(
    b: Builder,
    logs: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: Reduction,
    ignored: int,
    smoothing: float,
) -> tuple[Tensor, Tensor]:
    """The loss for labels, and their total weight."""
    axis, target = min(logs.rank - 1, 1), b.cast(target, DType.i64)
    target = b.scalar(target) if logs.rank == 1 else target
    counts = b.apply(NotEqual(), target, ignored)
    labels = b.select(counts, target, 0)
    shares = b.gather(b.cast(weight, logs.dtype), labels) if weight else b.constant(1, logs.dtype)
    terms = b.mul(b.squeeze(b(GatherElements(axis), logs, b.unsqueeze(labels, axis)), axis), shares)
    if smoothing:
        even = b.reduce(ReduceMean, _weighted(b, logs, weight), [axis])
        terms = b.add(b.mul(terms, 1 - smoothing), b.mul(even, smoothing))
    losses = b.select(counts, b(Negative(), terms), 0)
    total, loss = (
        b.reduce(ReduceSum, y, range(target.rank)) for y in (b.select(counts, shares, 0), losses)
    )
    return losses if reduction == NONE else b.div(loss, total) if reduction == MEAN else loss, total


def _weighted(b: Builder, logs: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return logs
    return b.mul(logs, b.unsqueeze(b.cast(weight, logs.dtype), *range(1, logs.rank - 1)))


@reads("multi_margin_loss")
def multi_margin(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    target: Tensor,
    p: Literal[1, 2] = 1,
    margin: float = 1,
    weight: Tensor | None = None,
    reduction: Reduction = MEAN,
) -> Tensor:
    x, labels = b.unsqueeze(x, *range(2 - x.rank)), b.reshape(target, [-1, 1])
    hinges = b.maximum(b.add(b.sub(margin, b(GatherElements(1), x, labels)), x), 0)
    hinges = b.mul(hinges, hinges) if p == 2 else hinges
    hinges = b.mul(hinges, b.gather(b.reshape(weight, [-1]), labels)) if weight else hinges
    others = b.select(b.equal(b.range(0, b.size(x, 1)), labels), 0, hinges)
    return _per_sample(b, node, b.reduce(ReduceMean, others, [1]), reduction)


@reads("multilabel_margin_loss", "multilabel_margin_loss_forward")
def multilabel_margin(
    b: Builder, node: TorchNode, x: Tensor, target: Tensor, reduction: Reduction = MEAN
) -> list[Tensor]:
    """A row of `target` lists classes, up to its first -1. The second result marks them."""
    rows, labels = (b.unsqueeze(y, *range(2 - y.rank)) for y in (x, target))
    is_listed = b.equal(b(CumSum(1), b.cast(b.less(labels, 0), DType.i64)), 0)
    is_listed, labels = b.unsqueeze(is_listed, 2), b.maximum(labels, 0)
    hits = b(And(), is_listed, b.equal(b.unsqueeze(labels, 2), b.range(0, b.size(rows, 1))))
    marks = b.minimum(b.reduce(ReduceSum, b.cast(hits, x.dtype), [1], keep_dims=True), 1)
    own = b.unsqueeze(b(GatherElements(1), rows, labels), 2)
    hinges = b.maximum(b.add(b.sub(1, own), b.unsqueeze(rows, 1)), 0)
    hinges = b.select(b(And(), is_listed, b.equal(marks, 0)), hinges, 0)
    losses = b.reduce(ReduceMean, b.reduce(ReduceSum, hinges, [1]), [1])
    return [_per_sample(b, node, losses, reduction), b.reshape(marks, b.shape_of(target))]


def _per_sample(b: Builder, node: TorchNode, losses: Tensor, reduction: Reduction) -> Tensor:
    """Reduces a vector of losses. An input with no batch axis gives a scalar."""
    losses = reduced(b, losses, reduction)
    return losses if node.traced_result.sizes else b.scalar(losses)
