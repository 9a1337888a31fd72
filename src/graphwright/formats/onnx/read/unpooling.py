"""MaxUnpool and Col2Im."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.formats.onnx.read.convolution import read_window
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.patches import Col2Im
from graphwright.ops.pooling import MaxUnpool


@reads("MaxUnpool")
def max_unpool(
    b: Builder, node: OnnxNode, x: Tensor, indices: Tensor, shape: Tensor | None = None
) -> Tensor:
    kernel = node.ints("kernel_shape")
    return b(MaxUnpool(kernel, read_window(node, len(kernel))), x, indices, shape)


@reads("Col2Im")
def col2im(b: Builder, node: OnnxNode, x: Tensor, sizes: Tensor, kernel: Tensor) -> Tensor:
    if not isinstance(rank := sizes.fact.size, int):
        raise Unsupported("the number of spatial axes must be known before the model runs")
    return b(Col2Im(read_window(node, rank)), x, sizes, kernel)
