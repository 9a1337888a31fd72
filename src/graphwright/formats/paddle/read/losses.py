"""Losses, which a model may keep as scores."""

from __future__ import annotations

from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import axis_in
from graphwright.formats.paddle.read.activations import floored_logs
from graphwright.graph import DType, Tensor
from graphwright.ops.activations import Softplus
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, Exp, Log, Negative
from graphwright.ops.indexing import GatherElements
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.softmax import LogSoftmax

_LOG_OF_ZERO = -1e20  # Paddle keeps it finite, so that a label of 0 cancels it


@reads("cross_entropy_with_softmax softmax_with_cross_entropy", "Logits Label -> Softmax Loss")
def cross_entropy(b: Builder, node: PaddleNode, x: Tensor, labels: Tensor) -> list[Tensor]:
    node.ignore("numeric_stable_mode")
    axis, ignored = axis_in(x, node.int("axis", -1)), node.int("ignore_index", -100)
    if node.flag("use_softmax", True):
        logs = floored_logs(b, b(LogSoftmax(axis), x), axis)
    else:
        logs = b.select(b.equal(x, 0), _LOG_OF_ZERO, b(Log(), x))
    if node.flag("soft_label"):
        gains = b.reduce(ReduceSum, b.mul(logs, labels), [axis], keep_dims=True)
    else:
        labels = b.cast(labels, DType.i64)
        is_ignored = b.equal(labels, ignored)
        gains = b.select(
            is_ignored, 0, b(GatherElements(axis), logs, b.select(is_ignored, 0, labels))
        )
    return [b(Exp(), logs), b(Negative(), gains)]


def _binary_entropy(b: Builder, labels: Tensor, log_yes: Tensor, log_no: Tensor) -> Tensor:
    return b.sub(b.mul(b.sub(labels, 1), log_no), b.mul(labels, log_yes))


@reads("bce_loss", "X Label")
def bce_loss(b: Builder, node: PaddleNode, x: Tensor, labels: Tensor) -> Tensor:
    return _binary_entropy(b, labels, *(b.maximum(b(Log(), p), -100) for p in (x, b.sub(1, x))))


@reads("log_loss", "Predicted Labels -> Loss")
def log_loss(b: Builder, node: PaddleNode, x: Tensor, labels: Tensor) -> Tensor:
    epsilon = node.float("epsilon")
    return _binary_entropy(b, labels, *(b(Log(), b.add(p, epsilon)) for p in (x, b.sub(1, x))))


@reads("sigmoid_cross_entropy_with_logits", "X Label")
def sigmoid_cross_entropy(b: Builder, node: PaddleNode, x: Tensor, labels: Tensor) -> Tensor:
    is_ignored = b.equal(labels, node.int("ignore_index", -100))
    losses = b.select(is_ignored, 0, b.sub(b(Softplus(), x), b.mul(x, labels)))
    if not node.flag("normalize"):
        return losses
    count = b.reduce(ReduceSum, b.sub(1, b.cast(is_ignored, x.dtype)), range(x.rank))
    return b.div(losses, b.maximum(count, 1e-5))


@reads("huber_loss", "X Y")
def huber_loss(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    gap = b(Abs(), b.sub(y, x))
    inner = b.minimum(gap, node.float("delta"))
    return b.mul(inner, b.sub(gap, b.mul(inner, 0.5)))


@reads("label_smooth", "X PriorDist")
def label_smooth(b: Builder, node: PaddleNode, x: Tensor, prior: Tensor | None = None) -> Tensor:
    share = node.float("epsilon", 0.0)
    prior = b.reshape(prior, [-1]) if prior else b.div(1, b.cast(b.size(x, -1), x.dtype))
    return b.add(b.mul(x, 1 - share), b.mul(prior, share))
