"""MaxUnpool and Col2Im."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.formats.onnx.write.convolution import window_attributes
from graphwright.graph import Tensor
from graphwright.ops.patches import Col2Im
from graphwright.ops.pooling import MaxUnpool
from graphwright.rewrite import Replacement


@writes(MaxUnpool, since=9)
def max_unpool(b: OnnxBuilder, op: MaxUnpool, *inputs: Tensor) -> Replacement:
    return b.onnx("MaxUnpool", *inputs, kernel_shape=op.kernel, **window_attributes(op.window))


@writes(Col2Im, since=18)
def col2im(b: OnnxBuilder, op: Col2Im, *inputs: Tensor) -> Replacement:
    return b.onnx("Col2Im", *inputs, **window_attributes(op.window))
