"""Fourier transforms and their windows."""

from __future__ import annotations

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops import signal as ops
from graphwright.ops.builder import Builder
from graphwright.ops.onnx.signal import WINDOWS, CosineWindow, DFTDynamic, MelWeightMatrix


@reads("DFT")
def dft(
    b: Builder, node: OnnxNode, x: Tensor, length: Tensor | None = None, axis: Tensor | None = None
) -> Tensor:
    default = node.int("axis", 1) if node.opset < 20 else -2
    op = ops.DFT(default, node.flag("inverse"), node.flag("onesided"))
    if axis is None:
        return b(op, x, length)
    if axis.fact.ints:
        return b(op.replace(axis=axis.fact.ints[0]), x, length)
    return b(DFTDynamic(op), x, length, axis)


@reads("STFT")
def stft(
    b: Builder,
    node: OnnxNode,
    signal: Tensor,
    step: Tensor,
    window: Tensor | None = None,
    length: Tensor | None = None,
) -> Tensor:
    if signal.shape is not None and signal.rank == 2:  # as PyTorch exports a real signal
        signal = b.unsqueeze(signal, 2)
    return b(ops.STFT(node.flag("onesided", True)), signal, step, window, length)


@reads("HannWindow", "HammingWindow", "BlackmanWindow")
def cosine_window(b: Builder, node: OnnxNode, size: Tensor) -> Tensor:
    weights = WINDOWS[node.op_type]
    if node.op_type == "HammingWindow" and node.opset >= 29:
        weights = node.float("alpha", 0.54), -node.float("beta", 0.46)
    dtype = node.dtype("output_datatype", DType.f32)
    return b(CosineWindow(weights, node.flag("periodic", True), dtype), size)


@reads("MelWeightMatrix")
def mel_weight_matrix(
    b: Builder,
    node: OnnxNode,
    bands: Tensor,
    length: Tensor,
    rate: Tensor,
    low: Tensor,
    high: Tensor,
) -> Tensor:
    op = MelWeightMatrix(node.dtype("output_datatype", DType.f32))
    return b(op, bands, length, rate, low, high)
