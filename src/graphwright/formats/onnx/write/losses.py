"""Classification losses: negative log-likelihood and softmax cross-entropy."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.onnx.losses import NegativeLogLikelihood, SoftmaxCrossEntropy
from graphwright.rewrite import Replacement


@writes(NegativeLogLikelihood, since=12)
def likelihood(b: OnnxBuilder, op: NegativeLogLikelihood, *inputs: Tensor) -> Replacement:
    return b.onnx("NegativeLogLikelihoodLoss", *inputs, **_attributes(op))


@writes(SoftmaxCrossEntropy, since=12)
def cross_entropy(b: OnnxBuilder, op: SoftmaxCrossEntropy, *inputs: Tensor) -> Replacement:
    return b.onnx("SoftmaxCrossEntropyLoss", *inputs, **_attributes(op.loss))


def _attributes(op: NegativeLogLikelihood) -> dict[str, object]:
    return {"reduction": op.reduction, "ignore_index": op.ignored}
