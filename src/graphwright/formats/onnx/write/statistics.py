"""The rarer normalisations."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.formats.onnx.write.normalization import along_axis
from graphwright.graph import Tensor
from graphwright.ops import statistics as ops
from graphwright.ops.builder import axes_of
from graphwright.rewrite import Replacement

writes(ops.Hardmax)(along_axis)


@writes(ops.Flattened)
def flattened(b: OnnxBuilder, op: ops.Flattened, x: Tensor) -> Replacement:
    return b.onnx(op.inner.kind, x, axis=op.inner.axis) if b.opset < 13 else None


@writes(ops.LpNorm)
def lp_norm(b: OnnxBuilder, op: ops.LpNorm, x: Tensor) -> Replacement:
    return b.onnx("LpNormalization", x, axis=op.axis, p=op.p)


@writes(ops.LRN)
def lrn(b: OnnxBuilder, op: ops.LRN, x: Tensor) -> Replacement:
    """onnxruntime runs only an odd window across the channels of an image."""
    if op.size % 2 == 0 or axes_of(x, op.axes) != (1,) or (x.shape is not None and x.rank != 4):
        return None
    alpha, beta, bias = map(float, (op.alpha, op.beta, op.bias))
    return b.onnx("LRN", x, size=op.size, alpha=alpha, beta=beta, bias=bias)


@writes(ops.LayerNormStatistics, since=17)
def layer_norm(b: OnnxBuilder, op: ops.LayerNormStatistics, *inputs: Tensor) -> Replacement:
    axis, epsilon = op.norm.axis, float(op.norm.epsilon)
    return b.onnx("LayerNormalization", *inputs, axis=axis, epsilon=epsilon, stash_type=op.dtype)


@writes(ops.BatchNormTraining, since=14)
def batch_norm(b: OnnxBuilder, op: ops.BatchNormTraining, *inputs: Tensor) -> Replacement:
    epsilon, momentum = float(op.epsilon), float(op.momentum)
    return b.onnx(
        "BatchNormalization", *inputs, epsilon=epsilon, momentum=momentum, training_mode=1
    )
