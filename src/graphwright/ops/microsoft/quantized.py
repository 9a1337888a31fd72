"""onnxruntime's quantised ops."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import DType, Op, Tensor
from graphwright.ops.activations import LeakyRelu, Sigmoid
from graphwright.ops.elementwise import Add, And, GreaterEqual, Multiply
from graphwright.ops.matmul import MatMul
from graphwright.ops.microsoft.base import MicrosoftOp
from graphwright.ops.microsoft.fused import biased
from graphwright.ops.onnx.packing import unpacked
from graphwright.ops.onnx.qlinear import QLinear, Windowed, along, dequantized, quantized
from graphwright.ops.pooling import AveragePool
from graphwright.ops.quantization import Dequantize, DynamicFakeQuantize, centred
from graphwright.ops.reductions import ReduceMean
from graphwright.ops.softmax import Softmax
from graphwright.ops.support.axes import resolve_axis

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


class QuantizeLinear(MicrosoftOp, QLinear):
    axis: int = 1

    def build(self, b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
        return quantized(b, x, scale, zero, zero.dtype if zero else DType.u8, self.axis)


class DequantizeLinear(MicrosoftOp, QLinear):
    axis: int = 1

    def decompresses(self, *inputs: object) -> bool:
        return True

    def build(self, b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
        return b(Dequantize(scale.dtype, self.axis), x, scale, zero)


class _Unary(MicrosoftOp, QLinear):
    def function(self, b: Builder, x: Tensor) -> Tensor:
        raise NotImplementedError

    def build(
        self,
        b: Builder,
        x: Tensor,
        x_scale: Tensor,
        x_zero: Tensor | None = None,
        scale: Tensor | None = None,
        zero: Tensor | None = None,
    ) -> Tensor:
        y = self.function(b, dequantized(b, x, x_scale, x_zero))
        return quantized(b, y, _given(scale), zero, x.dtype)


class QLinearSigmoid(_Unary):
    def function(self, b: Builder, x: Tensor) -> Tensor:
        return b(Sigmoid(), x)


class QLinearLeakyRelu(_Unary):
    alpha: float = 0.01

    def function(self, b: Builder, x: Tensor) -> Tensor:
        return b(LeakyRelu(self.alpha), x)


class QLinearSoftmax(_Unary):
    axis: int = -1
    opset: int | None = None  # the opset of the Softmax that was quantised

    def function(self, b: Builder, x: Tensor) -> Tensor:
        axis = resolve_axis(self.axis, x.rank)
        if self.opset is None or self.opset >= 13 or axis == x.rank - 1:
            return b(Softmax(axis), x)
        rows = b.reshape(x, [*[0] * axis, -1], special_zero=True)
        return b.reshape(b(Softmax(axis), rows), b.shape_of(x))


class QLinearGlobalAveragePool(_Unary):
    channels_last: int = 0

    def function(self, b: Builder, x: Tensor) -> Tensor:
        spatial = range(1, x.rank - 1) if self.channels_last else range(2, x.rank)
        return b.reduce(ReduceMean, x, spatial, keep_dims=True)


class QLinearAveragePool(Windowed, _Unary):
    ceil_mode: int = 0
    count_include_pad: int = 0
    channels_last: int = 0

    def function(self, b: Builder, x: Tensor) -> Tensor:
        if self.ceil_mode and self.count_include_pad:
            raise Unsupported("ceil_mode is not supported together with count_include_pad")
        window, channels = self.window(x.rank - 2), -1 if self.channels_last else 1
        pool = AveragePool(self.kernel_shape, window, "ceil" if self.ceil_mode else "floor")
        pool = pool.replace(count_pads=bool(self.count_include_pad))
        return b.move_axis(b(pool, b.move_axis(x, channels, 1)), 1, channels)


class _Binary(MicrosoftOp, QLinear):
    function: ClassVar[type[Op]]

    def build(
        self,
        b: Builder,
        x: Tensor,
        x_scale: Tensor,
        x_zero: Tensor | None = None,
        y: Tensor | None = None,
        y_scale: Tensor | None = None,
        y_zero: Tensor | None = None,
        scale: Tensor | None = None,
        zero: Tensor | None = None,
    ) -> Tensor:
        left = dequantized(b, x, x_scale, x_zero)
        right = dequantized(b, _given(y), _given(y_scale), y_zero)
        return quantized(b, b(self.function(), left, right), _given(scale), zero, x.dtype)


class QLinearAdd(_Binary):
    function = Add


class QLinearMul(_Binary):
    function = Multiply


class QLinearConcat(MicrosoftOp, QLinear):
    axis: int | None = None

    def build(self, b: Builder, scale: Tensor, zero: Tensor, *parts: Tensor) -> Tensor:
        if self.axis is None or len(parts) % 3:
            raise InvalidModel("it needs an axis, and a scale and a zero point for each part")
        triples = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        joined = b.concat([dequantized(b, *triple) for triple in triples], self.axis)
        return quantized(b, joined, scale, zero, zero.dtype)


class QGemm(MicrosoftOp, QLinear):
    alpha: float = 1.0
    transA: int = 0
    transB: int = 0

    def build(
        self,
        b: Builder,
        x: Tensor,
        x_scale: Tensor,
        x_zero: Tensor,
        w: Tensor,
        w_scale: Tensor,
        w_zero: Tensor,
        bias: Tensor | None = None,
        scale: Tensor | None = None,
        zero: Tensor | None = None,
    ) -> Tensor:
        w_scale = b.mul(w_scale, self.alpha)
        weights = dequantized(b, w, w_scale, w_zero, axis=0 if self.transB else 1)
        product = MatMul(bool(self.transA), bool(self.transB))
        y = b(product, dequantized(b, x, x_scale, x_zero), weights)
        y = biased(b, y, bias and b.mul(b.cast(bias, DType.f32), b.mul(x_scale, w_scale)))
        return quantized(b, y, scale, zero, x.dtype) if scale else y


class DynamicQuantizeMatMul(MicrosoftOp):
    def build(
        self,
        b: Builder,
        x: Tensor,
        w: Tensor,
        w_scale: Tensor,
        w_zero: Tensor | None = None,
        bias: Tensor | None = None,
    ) -> Tensor:
        weights = dequantized(b, w, w_scale, w_zero, axis=-1)
        return biased(b, b.matmul(b(DynamicFakeQuantize(), x), weights), bias)


class MatMulIntegerToFloat(MicrosoftOp):
    def build(
        self,
        b: Builder,
        x: Tensor,
        w: Tensor,
        x_scale: Tensor,
        w_scale: Tensor,
        x_zero: Tensor | None = None,
        w_zero: Tensor | None = None,
        bias: Tensor | None = None,
    ) -> Tensor:
        """A 1-D scale applies to the output's columns, even when it is `x_scale`."""
        left = centred(b, x, x_zero and b.scalar(x_zero), DType.f32)
        product = b.matmul(left, dequantized(b, w, w_scale, w_zero, axis=-1))
        y = b.mul(product, b.cast(along(b, x_scale, 0), DType.f32))
        return biased(b, b.cast(y, x_scale.dtype), bias)


class MatMulNBits(MicrosoftOp):
    """`x @ wᵀ` with low-bit weights. Each row is quantised in blocks, with a scale per block."""

    K: int = 0
    N: int = 0
    block_size: int = 0
    bits: int = 4
    accuracy_level: int = 0  # how far a runtime may lower the precision of `x`

    fixed_attributes: ClassVar = {"weight_prepacked": 0}

    def build(
        self,
        b: Builder,
        x: Tensor,
        w: Tensor,
        scales: Tensor,
        zeros: Tensor | None = None,
        groups: Tensor | None = None,
        bias: Tensor | None = None,
    ) -> Tensor:
        if min(self.K, self.N, self.block_size) < 1:
            raise InvalidModel("K, N and block_size must be positive")
        if w.fact.size == 0:
            raise Unsupported("empty weights are not supported")
        blocks = -(-self.K // self.block_size)
        width, by_block = blocks * self.block_size, [self.N, blocks, 1]
        codes = b.reshape(unpacked(b, w, self.bits), [self.N, blocks, self.block_size])
        scales = b.reshape(scales, by_block)
        if zeros and zeros.dtype.is_integer:
            zeros = b.slice(unpacked(b, b.reshape(zeros, [self.N, -1]), self.bits), 1, 0, blocks)
        zeros = b.reshape(zeros, by_block) if zeros else b.constant(2 ** (self.bits - 1), x.dtype)
        if groups:  # g_idx: the quantisation block of each column
            owners = b.reshape(b.pad(groups, [0], [b.sub(width, b.size(groups, 0))]), [blocks, -1])
            scales, zeros = (
                b.gather(b.squeeze(t, 2), owners, 1) if t.rank else t for t in (scales, zeros)
            )
        weights = b.reshape(b.mul(centred(b, codes, zeros, x.dtype), scales), [self.N, width])
        if width > self.K:  # pad x, as slicing the weights would make a runtime decompress them
            x = b.pad(x, [0] * x.rank, [*[0] * (x.rank - 1), width - self.K])
        return biased(b, b.matmul(x, weights, transpose_b=True), bias)


class GatherBlockQuantized(MicrosoftOp):
    """Gather from a block-quantised table. An out-of-range index gives zeros."""

    gather_axis: int = 0
    quantize_axis: int = 1
    block_size: int = 128
    bits: int = 4

    def build(
        self, b: Builder, x: Tensor, indices: Tensor, scales: Tensor, zeros: Tensor | None = None
    ) -> Tensor:
        if x.dtype is DType.u8:
            x = unpacked(b, x, self.bits)
            if zeros:
                zeros = b.slice(unpacked(b, zeros, self.bits), -1, 0, b.size(scales, -1))
            else:
                zeros = b.full(b.shape_of(scales), 2 ** (self.bits - 1), DType.u8)
        if not self.block_size:
            return self._taken(b, b.mul(b.cast(x, scales.dtype), scales), indices)
        dequantize = Dequantize(scales.dtype, self.quantize_axis, self.block_size)
        return self._taken(b, b(dequantize, x, scales, zeros), indices)

    def _taken(self, b: Builder, table: Tensor, indices: Tensor) -> Tensor:
        axis = resolve_axis(self.gather_axis, table.rank)
        count = b.cast(b.size(table, axis), indices.dtype)
        valid = b(And(), b.less(indices, count), b(GreaterEqual(), indices, b.sub(0, count)))
        rows = b.gather(table, b.select(valid, indices, 0), axis)
        behind = range(indices.rank, indices.rank + table.rank - axis - 1)
        return b.select(b.unsqueeze(valid, *behind), rows, 0)


OPS = (
    *(QuantizeLinear, DequantizeLinear, QLinearAdd, QLinearMul, QLinearConcat, QGemm),
    *(QLinearSigmoid, QLinearLeakyRelu, QLinearSoftmax),
    *(QLinearAveragePool, QLinearGlobalAveragePool),
    *(DynamicQuantizeMatMul, MatMulIntegerToFloat, MatMulNBits, GatherBlockQuantized),
)


def _given(tensor: Tensor | None) -> Tensor:
    """Check that a required input is present. It is typed optional as it follows optional ones."""
    if tensor is None:
        raise InvalidModel("an input is missing")
    return tensor
