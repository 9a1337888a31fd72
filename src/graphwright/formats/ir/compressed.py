"""Quantised matrices, in the form that OpenVINO's kernels read without widening them."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.exporting.lookups import gather_and_dequantize
from graphwright.graph import DType, Node, Tensor, Weight
from graphwright.ops.builder import Builder
from graphwright.ops.matmul import MatMul
from graphwright.passes.compression.matrices import picks_matrices
from graphwright.passes.compression.quantization import Parts, Quantization


def read_quantized(b: Builder, node: Node, stored: Quantization, users: Sequence[Node]) -> Tensor:
    """Convert, Subtract, Multiply and Reshape. The matrix keeps the layout that it came in."""
    by_rows, dtype = stored.matrix.by_rows, node.output.dtype
    parts = stored.parts(by_rows=by_rows)
    shape, exact = parts.levels.shape, dtype if dtype is stored.scale_type else DType.f32
    if picks_matrices(node):  # the plugin's own kernel takes only scales that cover whole rows
        return gather_and_dequantize(b, node, stored, exact)
    levels, scales, zeros = (b.cast(b.constant(part), exact) for part in _grouped(parts, stored))
    matrix = b.mul(b.sub(levels, zeros), scales)
    matrix = b.cast(b.reshape(matrix, shape) if stored.groups > 1 else matrix, dtype)
    if isinstance(node.op, MatMul):
        return b(node.op.replace(transpose_b=by_rows), node.inputs[0], matrix)
    return b(node.op, matrix, node.inputs[1])


def _grouped(parts: Parts, stored: Quantization) -> Sequence[Weight]:
    """The parts with an axis for the groups, and one within them, so that they broadcast."""
    if stored.groups == 1:
        return parts
    axis = len(parts.levels.shape) - (1 if stored.matrix.by_rows else 2)
    return [
        part.reshaped((*part.shape[:axis], stored.groups, length, *part.shape[axis + 1 :]))
        for part, length in zip(parts, (stored.group, 1, 1), strict=True)
    ]
