"""Pooling."""

from __future__ import annotations

import operator
from typing import Any

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.formats.onnx.write.convolution import has_auto_pad_bug, window_attributes
from graphwright.graph import DType, Tensor
from graphwright.ops import pooling as ops
from graphwright.rewrite import Replacement


def _attributes(b: OnnxBuilder, op: ops.Pool, x: Tensor) -> dict[str, Any] | None:
    """A pool's attributes, or None if onnxruntime or ONNX shape inference needs a Pad first."""
    window, kernel = op.window, op.kernel
    rounds_up = False
    if has_auto_pad_bug(window, kernel):
        explicit = window.explicit(x.dims[2:], kernel)
        if explicit is None:
            return None
        window = explicit
    elif window.auto_pad == "explicit" and op.rounding != "floor":
        rounds_up = _is_ceil_mode(b, op, x)
        if not rounds_up:
            if isinstance(op, ops.AveragePool) and op.count_pads and op.overhang.is_padded:
                return None
            window = op.floor_window
    if any(map(operator.ge, window.before + window.after, kernel * 2)):
        return None
    return {
        "kernel_shape": kernel,
        "ceil_mode": 1 if rounds_up else None,
        **window_attributes(window),
    }


def _is_ceil_mode(b: OnnxBuilder, op: ops.Pool, x: Tensor) -> bool:
    """True if `ceil_mode=1` gives the op's output size.

    Runtimes drop a window that starts in the padding, but before opset 22 ONNX shape inference
    keeps it.
    """
    sizes = x.dims[2:]
    dropped, kept = (
        op.replace(rounding=r).floor_window.output_sizes(sizes, op.kernel)
        for r in ("ceil", "ceil_all")
    )
    if op.rounding == "ceil_all":
        return dropped == kept
    return b.opset >= 22 or all(
        n == m or not isinstance(m, int) for n, m in zip(dropped, kept, strict=True)
    )


@writes(ops.MaxPool)
def max_pool(b: OnnxBuilder, op: ops.MaxPool, x: Tensor) -> Replacement:
    if x.dtype in (DType.i16, DType.u16):
        y, *indices = b.node(op, b.cast(x, DType.f32)).outputs
        return [b.cast(y, x.dtype), *indices]
    attributes = _attributes(b, op, x)
    if attributes is None:
        return op.on_padded_input(b, x)
    order = 1 if op.indices == "column_major" else None
    return b.onnx("MaxPool", x, **attributes, storage_order=order)


@writes(ops.AveragePool)
def average_pool(b: OnnxBuilder, op: ops.AveragePool, x: Tensor) -> Replacement:
    if op.window.is_dilated:
        b.needs(19, "an AveragePool with dilations")
    attributes = _attributes(b, op, x)
    if attributes is None:
        return op.on_padded_input(b, x)
    return b.onnx("AveragePool", x, **attributes, count_include_pad=int(op.count_pads))


@writes(ops.LpPool)
def lp_pool(b: OnnxBuilder, op: ops.LpPool, x: Tensor) -> Replacement:
    attributes = _attributes(b, op, x)
    if attributes is None or (b.opset < 18 and (attributes["ceil_mode"] or op.window.is_dilated)):
        return None
    return b.onnx("LpPool", x, **attributes, p=op.p)


@writes(ops.GlobalLpPool)
def global_lp_pool(b: OnnxBuilder, op: ops.GlobalLpPool, x: Tensor) -> Replacement:
    return b.onnx("GlobalLpPool", x, p=op.p)
