"""Classification losses: negative log-likelihood and softmax cross-entropy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.onnx.losses import NegativeLogLikelihood, SoftmaxCrossEntropy


@reads("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
def loss(
    b: Builder, node: OnnxNode, scores: Tensor, labels: Tensor, weights: Tensor | None = None
) -> Sequence[Tensor]:
    reduction = node.word("reduction", "mean", Literal["none", "sum", "mean"])
    likelihood = NegativeLogLikelihood(reduction, node.int("ignore_index", None))
    with_softmax = node.op_type == "SoftmaxCrossEntropyLoss"
    op = SoftmaxCrossEntropy(likelihood) if with_softmax else likelihood
    return b.node(op, scores, labels, weights).outputs
