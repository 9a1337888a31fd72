"""ONNX's classification losses. The class axis is 1."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from graphwright.graph import DType, Fact, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Negative
from graphwright.ops.indexing import GatherElements
from graphwright.ops.reductions import ReduceMean, ReduceSum
from graphwright.ops.softmax import LogSoftmax
from graphwright.ops.support.precision import in_f32

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


class NegativeLogLikelihood(Composite):
    """NLL loss from log-probabilities, labels and optional class weights.

    The "mean" reduction divides by the total weight of the labels that are not `ignored`.
    """

    reduction: Literal["none", "sum", "mean"]
    ignored: int | None = None

    def decompose(
        self, b: Builder, scores: Tensor, labels: Tensor, weights: Tensor | None = None
    ) -> Tensor:
        skipped = None if self.ignored is None else b.equal(labels, self.ignored)
        classes = b.select(skipped, 0, labels) if skipped else labels
        picked = b.squeeze(b(GatherElements(1), scores, b.unsqueeze(classes, 1)), 1)
        losses = b(Negative(), in_f32(b, picked))
        shares = weights and in_f32(b, b.gather(weights, classes))
        losses = b.mul(losses, shares) if shares else losses
        if skipped:
            losses = b.select(skipped, 0, losses)
            shares = b.select(skipped, 0, shares or b.constant(1, losses.dtype))
        if self.reduction != "none":
            axes = range(labels.rank)
            plain_mean = self.reduction == "mean" and shares is None
            losses = b.reduce(ReduceMean if plain_mean else ReduceSum, losses, axes)
            if self.reduction == "mean" and shares:
                losses = b.div(losses, b.reduce(ReduceSum, shares, axes))
        return b.cast(losses, scores.dtype)


class SoftmaxCrossEntropy(Composite):
    """Cross-entropy from logits. The outputs are the loss and the log-probabilities."""

    loss: NegativeLogLikelihood

    def output_types(self, scores: Fact, *others: Fact | None) -> Sequence[DType]:
        return scores.dtype, scores.dtype

    def decompose(self, b: Builder, scores: Tensor, *others: Tensor) -> Sequence[Tensor]:
        log_probabilities = b(LogSoftmax(1), scores)
        return b(self.loss, log_probabilities, *others), log_probabilities
