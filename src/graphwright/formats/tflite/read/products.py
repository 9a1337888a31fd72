"""Matrix products, softmax and normalisation."""

from __future__ import annotations

from graphwright.formats.tflite.node import LiteNode, reads
from graphwright.formats.tflite.quantization import transposed_weights
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, axis_of
from graphwright.ops.matmul import Gemm, MatMul
from graphwright.ops.normalization import LRN, NormalizeL2
from graphwright.ops.quantization import Dequantize
from graphwright.ops.softmax import LogSoftmax, Softmax
from graphwright.ops.support.channels_last import NHWC

_LEAST_NORM = 1e-6


@reads("FULLY_CONNECTED")
def fully_connected(
    b: Builder, node: LiteNode, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    """The weights are [outputs, inputs]. The input is cut into rows of that length."""
    is_matrix = x.shape is not None and x.dims[1:] == weights.dims[1:]
    if not node.flag("keep_num_dims") and not is_matrix:
        x = b.reshape(x, [-1, b.size(weights, 1)])
    if bias and bias.rank != 1:
        bias = b.reshape(bias, [-1])
    is_quantized = isinstance(weights.op, Dequantize) and not weights.op.block_size
    if is_quantized and x.rank == 2:  # onnxruntime's int8 kernel takes its bias only from a Gemm
        return node.activated(b, b(Gemm(transpose_b=True), x, weights, bias))
    if is_quantized:  # and its MatMul must read the Dequantize directly
        y = b.matmul(x, transposed_weights(b, weights, (1, 0)))
    else:
        y = b.matmul(x, weights, transpose_b=True)
    return node.activated(b, b.add(y, bias) if bias else y)


@reads("BATCH_MATMUL")
def batch_matmul(b: Builder, node: LiteNode, x: Tensor, y: Tensor) -> Tensor:
    if node.result_type is DType.i32:
        x, y = b.cast(x, DType.i32), b.cast(y, DType.i32)
    return b(MatMul(node.flag("adj_x"), node.flag("adj_y")), x, y)


@reads("SOFTMAX")
def softmax(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    beta = node.float("beta", 0.0)
    return b(Softmax(axis_of(x, -1)), x if beta == 1 else b.mul(x, beta))


@reads("LOG_SOFTMAX")
def log_softmax(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    return b(LogSoftmax(axis_of(x, -1)), x)


@reads("L2_NORMALIZATION")
def l2_normalization(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    return b(NormalizeL2((x.rank - 1,), _LEAST_NORM**2, "max"), x)


@reads("LOCAL_RESPONSE_NORMALIZATION")
def lrn(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    """TFLite's `alpha` scales the sum of squares, while the core op's scales their mean."""
    size = 2 * node.int("radius", 0) + 1
    alpha, beta, bias = (node.float(name, 0.0) for name in ("alpha", "beta", "bias"))
    return NHWC.leave(b, b(LRN(size, alpha * size, beta, bias), NHWC.enter(b, x)))
