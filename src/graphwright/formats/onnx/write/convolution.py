"""Convolutions."""

from __future__ import annotations

from operator import ge, sub
from typing import Any

from graphwright import dims
from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import Shape, Tensor
from graphwright.ops import convolution as ops
from graphwright.ops.support.windows import Window, as_ints, pad_spatial
from graphwright.rewrite import Replacement


def window_attributes(window: Window) -> dict[str, Any]:
    """Stride, dilation and padding attributes. Defaults are omitted, as old opsets lack some."""
    return {
        "strides": window.strides if max(window.strides) > 1 else None,
        "dilations": window.dilations if window.is_dilated else None,
        "pads": pads if any(pads := window.before + window.after) else None,
        "auto_pad": None if window.auto_pad == "explicit" else window.auto_pad.upper(),
    }


def conv_attributes(op: ops.Convolution, weights: Tensor) -> dict[str, Any]:
    """The attributes that all convolutions share."""
    kernel = weights.shape and as_ints(weights.shape[2:])
    return {"kernel_shape": kernel, "group": op.groups, **window_attributes(op.window)}


def has_auto_pad_bug(window: Window, kernel: Shape) -> bool:
    """onnxruntime's auto_pad ignores dilations, and goes negative if stride exceeds kernel."""
    skips = not all(map(dims.at_most, window.strides, kernel))
    return window.auto_pad != "explicit" and (window.is_dilated or skips)


@writes(ops.Conv)
def conv(
    b: OnnxBuilder, op: ops.Conv, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Replacement:
    window = op.window
    if weights.shape and has_auto_pad_bug(window, weights.shape[2:]):
        explicit = window.explicit(x.dims[2:], weights.dims[2:])
        if explicit is None:
            x = window.padded(b, x, b.sizes(weights, 2))
        op = op.replace(window=explicit or window.with_pads())
    return b.onnx("Conv", x, weights, bias, **conv_attributes(op, weights))


@writes(ops.ConvTranspose)
def conv_transpose(
    b: OnnxBuilder,
    op: ops.ConvTranspose,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    sizes: Tensor | None = None,
) -> Replacement:
    shape = sizes.fact.ints if sizes and op.window.auto_pad != "explicit" else None
    # Prefer explicit pads to `output_shape`, but computing them needs static sizes.
    if sizes and (shape is None or (x.shape and as_ints(x.shape[2:]))):
        return op.without_sizes(b, x, weights, bias, sizes)
    if not sizes and any(map(ge, op.extension, op.window.strides)):  # onnxruntime refuses that
        whole = b(ops.ConvTranspose(op.window.with_pads(), op.groups), x, weights)
        before = [-pad for pad in op.window.before]
        after = list(map(sub, op.extension, op.window.after))
        return op.add_bias(b, pad_spatial(b, whole, before, after), bias)
    extension = op.extension if any(op.extension) else None
    attributes = conv_attributes(op, weights) | {"output_padding": extension, "output_shape": shape}
    return b.onnx("ConvTranspose", x, weights, bias, **attributes)
