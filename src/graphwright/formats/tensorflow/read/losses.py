"""Softmax cross-entropy losses. The second output is the gradient of the logits."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Negative
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.softmax import LogSoftmax, Softmax


@reads("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits")
def cross_entropy(b: Builder, node: TfNode, logits: Tensor, labels: Tensor) -> Sequence[Tensor]:
    logs = b(LogSoftmax(1), logits)
    if node.op_type.startswith("Sparse"):
        is_right = b.equal(b.unsqueeze(b.cast(labels, DType.i64), 1), b.range(0, b.size(logits, 1)))
        terms, labels = b.select(is_right, logs, 0), b.cast(is_right, logits.dtype)
    else:
        terms = b.mul(labels, logs)
    return b(Negative(), b.reduce(ReduceSum, terms, [1])), b.sub(b(Softmax(1), logits), labels)
