"""Softmax and its logarithm."""

from __future__ import annotations

from math import inf

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import axis_for
from graphwright.formats.pytorch.read.reductions import reduced
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.reductions import ReduceMin
from graphwright.ops.softmax import LogSoftmax, Softmax


@reads("softmax", "_softmax", "special_softmax")
@reads("log_softmax", "_log_softmax", "special_log_softmax")
def softmax(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    dim: int,
    dtype: DType | None = None,
    half_to_float: bool = False,
) -> Tensor:
    op = (LogSoftmax if "log" in node.op_type else Softmax)(axis_for(x, dim))
    x = b.cast(x, node.result_type)
    return b(op, x) if x.rank else b.scalar(b(op, b.unsqueeze(x, 0)))


@reads("_safe_softmax")
def safe_softmax(
    b: Builder, node: TorchNode, x: Tensor, dim: int, dtype: DType | None = None
) -> Tensor:
    """A row that is all -inf gives zeros."""
    x = b.cast(x, node.result_type)
    is_masked = reduced(b, ReduceMin, b.equal(x, -inf), dim, keepdim=True)
    return b.select(is_masked, 0, softmax(b, node, x, dim))
