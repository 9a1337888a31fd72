"""Pooling."""

from __future__ import annotations

from graphwright.formats.tensorflow.layout import layout_of, window_of
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.pooling import AveragePool, MaxPool
from graphwright.ops.support.known import known_ints


@reads("MaxPool", "MaxPoolV2", "MaxPool3D", "AvgPool", "AvgPool3D")
def pool(
    b: Builder, node: TfNode, x: Tensor, size: Tensor | None = None, strides: Tensor | None = None
) -> Tensor:
    layout = layout_of(node, 3 if node.op_type.endswith("3D") else 2)
    sizes = known_ints(size, "kernel") if size else node.ints("ksize")
    window = window_of(node, layout, known_ints(strides, "strides") if strides else None)
    kind = MaxPool if node.op_type.startswith("Max") else AveragePool
    op = kind(tuple(layout.spatial("windows", sizes, 1)), window)
    return layout.leave(b, b(op, layout.enter(b, x)))
