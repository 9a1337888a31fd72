"""Looking up in quantised weights, so that only what is taken is widened."""

from __future__ import annotations

from graphwright.graph import DType, Node, Tensor
from graphwright.ops.builder import Builder
from graphwright.passes.compression.quantization import Quantization


def gather_and_dequantize(b: Builder, node: Node, stored: Quantization, exact: DType) -> Tensor:
    """The result of a Gather from a matrix in 8 bits. The arithmetic is in the type `exact`."""
    parts = stored.parts(by_rows=stored.matrix.by_rows)
    taken = (b.gather(b.constant(part), node.inputs[1]) for part in parts)
    levels, scales, zeros = (b.cast(x, exact) for x in taken)
    return b.cast(b.mul(b.sub(levels, zeros), scales), node.output.dtype)
