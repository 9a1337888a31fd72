"""Fourier transforms and their windows."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import signal as ops
from graphwright.ops.onnx.signal import WINDOWS, CosineWindow, DFTDynamic, MelWeightMatrix
from graphwright.rewrite import Replacement


@writes(ops.DFT)
def dft(b: OnnxBuilder, op: ops.DFT, x: Tensor, length: Tensor | None = None) -> Replacement:
    length = length and b.scalar(length)
    if b.opset >= 20:
        return b.onnx("DFT", x, length, op.axis, **_direction(op))
    return b.onnx("DFT", x, length, axis=op.axis, **_direction(op))


@writes(DFTDynamic, since=20)
def dft_dynamic(b: OnnxBuilder, op: DFTDynamic, *inputs: Tensor | None) -> Replacement:
    return b.onnx("DFT", *inputs, **_direction(op.transform))


def _direction(op: ops.DFT) -> dict[str, int]:
    return {"inverse": int(op.inverse), "onesided": int(op.onesided)}


@writes(ops.STFT)
def stft(b: OnnxBuilder, op: ops.STFT, *inputs: Tensor | None) -> Replacement:
    return b.onnx("STFT", *inputs, onesided=int(op.onesided))


@writes(CosineWindow, since=17)
def cosine_window(b: OnnxBuilder, op: CosineWindow, size: Tensor) -> Replacement:
    form = {"periodic": int(op.periodic), "output_datatype": op.dtype}
    if b.opset >= 29 and len(op.weights) == 2:
        return b.onnx("HammingWindow", size, alpha=op.weights[0], beta=-op.weights[1], **form)
    for kind, weights in WINDOWS.items():
        if weights == op.weights:
            return b.onnx(kind, size, **form)
    return None


@writes(MelWeightMatrix, since=17)
def mel_weight_matrix(b: OnnxBuilder, op: MelWeightMatrix, *inputs: Tensor) -> Replacement:
    return b.onnx("MelWeightMatrix", *inputs, output_datatype=op.dtype)
