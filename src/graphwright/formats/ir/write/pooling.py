"""Pooling. Ceil mode is lowered to extra padding, which is correct for any size and release."""

from __future__ import annotations

from typing import Any

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.formats.ir.write.convolution import window_data
from graphwright.graph import DType, Tensor
from graphwright.ops import pooling as ops
from graphwright.ops.pooling import AdaptiveAveragePool, AdaptiveMaxPool
from graphwright.rewrite import Replacement


def _data(op: ops.Pool, *, dilations: bool) -> dict[str, Any]:
    keeps_all = op.rounding == "ceil_all"
    data = window_data(op.window if keeps_all else op.floor_window)
    if not dilations:
        del data["dilations"]
    return data | {"kernel": op.kernel, "rounding_type": "ceil" if keeps_all else "floor"}


@writes(ops.MaxPool)
def max_pool(b: LayerBuilder, op: ops.MaxPool, x: Tensor) -> Replacement:
    if not op.indices and not op.window.is_dilated:
        return b.layer("MaxPool", 1, x, **_data(op, dilations=False))
    if op.indices == "column_major":
        return op.on_padded_input(b, x)
    pooled = b.root.outputs[0].fact
    data = _data(op, dilations=True) | {"index_element_type": DType.i64, "axis": 0}
    outputs = b.emit("MaxPool", 8, [x], [pooled, pooled.with_dtype(DType.i64)], **data)
    return outputs if op.indices else outputs[0]


@writes(ops.AveragePool)
def average_pool(b: LayerBuilder, op: ops.AveragePool, x: Tensor) -> Replacement:
    counts_pads, dilated = op.count_pads and op.window.is_padded, op.window.is_dilated
    if counts_pads and op.overhang.is_padded:
        return b(ops.AveragePool(op.kernel, op.overhang), op.window.padded(b, x, op.kernel))
    data = _data(op, dilations=dilated) | {"exclude-pad": not counts_pads}
    return b.layer("AvgPool", 16 if dilated else 1, x, **data)


@writes(AdaptiveAveragePool)
def adaptive_average_pool(
    b: LayerBuilder, op: AdaptiveAveragePool, x: Tensor, sizes: Tensor
) -> Replacement:
    return b.layer("AdaptiveAvgPool", 8, x, sizes)


@writes(AdaptiveMaxPool)
def adaptive_max_pool(
    b: LayerBuilder, op: AdaptiveMaxPool, x: Tensor, sizes: Tensor
) -> Replacement:
    pooled = b.root.outputs[0].fact
    facts = pooled, pooled.with_dtype(DType.i32)  # the CPU plugin refuses i64
    y, indices = b.emit("AdaptiveMaxPool", 8, [x, sizes], facts, index_element_type=DType.i32)
    return y, b.cast(indices, DType.i64)
