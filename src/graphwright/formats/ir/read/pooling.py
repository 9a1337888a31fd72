"""Pooling."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.ir.node import IrLayer, reads
from graphwright.formats.ir.read.convolution import read_window
from graphwright.graph import DType, Tensor
from graphwright.ops import pooling as ops
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import FloorMod
from graphwright.ops.pooling import AdaptiveAveragePool, AdaptiveMaxPool
from graphwright.ops.support.windows import Ints, Window, product

_ROUNDINGS: dict[str, ops.Rounding] = {"floor": "floor", "ceil": "ceil_all", "ceil_torch": "ceil"}


def _geometry(layer: IrLayer, x: Tensor) -> tuple[Ints, Window, ops.Rounding]:
    kernel, window = layer.ints("kernel"), read_window(layer)
    rounding = layer.choice("rounding_type", "floor", _ROUNDINGS)
    if rounding == "ceil_all":
        window = window.for_rounding_up(x, kernel)
    return kernel, window, rounding


@reads("MaxPool")
def max_pool(b: Builder, layer: IrLayer, x: Tensor) -> Sequence[Tensor]:
    op = ops.MaxPool(*_geometry(layer, x))
    if layer.output_count == 1:
        return [b(op, x)]
    # The indices get a node of their own, since they are slow to compute and often unused.
    indices = b.node(op.replace(indices="row_major"), x).outputs[1]
    if axis := layer.int("axis", 0):
        indices = b(FloorMod(), indices, product(b, b.sizes(x, axis)))
    return b(op, x), b.cast(indices, layer.dtype("index_element_type", DType.i64))


@reads("AvgPool")
def average_pool(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    excludes = layer.flag("exclude-pad") | layer.flag("exclude_pad")
    op = ops.AveragePool(*_geometry(layer, x), not excludes)
    if op.count_pads and op.window.is_padded:  # the divisor then includes ceil mode's padding
        op = op.replace(window=op.floor_window, rounding="floor")
    return b(op, x)


@reads("AdaptiveAvgPool")
def adaptive_average_pool(b: Builder, layer: IrLayer, x: Tensor, sizes: Tensor) -> Tensor:
    return b(AdaptiveAveragePool(), x, b.vector(sizes))


@reads("AdaptiveMaxPool")
def adaptive_max_pool(b: Builder, layer: IrLayer, x: Tensor, sizes: Tensor) -> Sequence[Tensor]:
    y, indices = b.node(AdaptiveMaxPool(), x, b.vector(sizes)).outputs
    return y, b.cast(indices, layer.dtype("index_element_type", DType.i64))
