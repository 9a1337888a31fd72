"""ONNX's integer and QLinear forms of MatMul and Conv, and (de)quantisation helpers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphwright import dims
from graphwright.dims import Dim
from graphwright.errors import Unsupported
from graphwright.graph import DType, Tensor
from graphwright.graph.facts import element_count
from graphwright.ops.convolution import Conv
from graphwright.ops.elementwise import Floor
from graphwright.ops.onnx.base import OnnxDialectOp
from graphwright.ops.quantization import Dequantize, Quantize, centred
from graphwright.ops.support.windows import Ints, Window, onnx_window

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

_EXACT_IN_F32 = 2**24


class Windowed(OnnxDialectOp):
    auto_pad: str = "NOTSET"
    kernel_shape: tuple[int, ...] = ()
    pads: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()

    costly = True

    def window(self, rank: int, dilations: Ints = ()) -> Window:
        return onnx_window(rank, self.auto_pad, self.pads, self.strides, dilations)


class Convolving(Windowed):
    dilations: tuple[int, ...] = ()
    group: int = 1

    def convolved(self, b: Builder, x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
        return b(Conv(self.window(w.rank - 2, self.dilations), self.group), x, w, bias)


class IntegerProduct(OnnxDialectOp):
    """The product of `x - x_zero` and `w - w_zero`, in i32."""

    versions = (10,)

    def product(self, b: Builder, x: Tensor, w: Tensor) -> Tensor:
        raise NotImplementedError

    def depth(self, w: Tensor) -> Dim:
        """The reduction length: the number of products summed for each output element."""
        raise NotImplementedError

    def operands(
        self, b: Builder, x: Tensor, w: Tensor, x_zero: Tensor | None, w_zero: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """`x` and `w` minus their zero points, in f32."""
        raise NotImplementedError

    def build(
        self,
        b: Builder,
        x: Tensor,
        w: Tensor,
        x_zero: Tensor | None = None,
        w_zero: Tensor | None = None,
    ) -> Tensor:
        """Runtimes multiply in f32, so split `x` into bit slices whose sums stay exact."""
        rest, w = self.operands(b, x, w, x_zero, w_zero)
        reach = dims.highest(self.depth(w)) * 255
        bits = next((bits for bits in (8, 4) if reach * 2**bits <= _EXACT_IN_F32), 2)
        digits = []
        for _ in range(8 // bits - 1):
            upper = b(Floor(), b.mul(rest, 2.0**-bits))
            digits.append(b.sub(rest, b.mul(upper, 2**bits)))
            rest = upper
        total = b.cast(self.product(b, rest, w), DType.i32)
        for digit in reversed(digits):
            total = b.add(b.mul(total, 2**bits), b.cast(self.product(b, digit, w), DType.i32))
        return total


class MatMulInteger(IntegerProduct):
    def product(self, b: Builder, x: Tensor, w: Tensor) -> Tensor:
        return b.matmul(x, w)

    def depth(self, w: Tensor) -> Dim:
        return w.fact.dims[-2:][0]

    def operands(
        self, b: Builder, x: Tensor, w: Tensor, x_zero: Tensor | None, w_zero: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        left = centred(b, x, x_zero and along(b, x_zero, 1), DType.f32)
        return left, centred(b, w, w_zero and along(b, w_zero, 0), DType.f32)


class ConvInteger(Convolving, IntegerProduct):
    def product(self, b: Builder, x: Tensor, w: Tensor) -> Tensor:
        return self.convolved(b, x, w)

    def depth(self, w: Tensor) -> Dim:
        return element_count(w.fact.dims[1:])

    def operands(
        self, b: Builder, x: Tensor, w: Tensor, x_zero: Tensor | None, w_zero: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        left = centred(b, x, x_zero and b.scalar(x_zero), DType.f32)
        return left, centred(b, w, w_zero and along(b, w_zero, w.rank - 1), DType.f32)


class QLinear(OnnxDialectOp):
    """Dequantises its inputs, computes in floats, and quantises the result."""


class QLinearMatMul(QLinear):
    versions = 10, 21

    def build(
        self,
        b: Builder,
        x: Tensor,
        x_scale: Tensor,
        x_zero: Tensor,
        w: Tensor,
        w_scale: Tensor,
        w_zero: Tensor,
        scale: Tensor,
        zero: Tensor,
    ) -> Tensor:
        left = dequantized(b, x, x_scale, x_zero, axis=-2)
        product = b.matmul(left, dequantized(b, w, w_scale, w_zero, axis=-1))
        return quantized(b, product, scale, zero, zero.dtype, axis=-2)


class QLinearConv(Convolving, QLinear):
    versions = (10,)

    def build(
        self,
        b: Builder,
        x: Tensor,
        x_scale: Tensor,
        x_zero: Tensor,
        w: Tensor,
        w_scale: Tensor,
        w_zero: Tensor,
        scale: Tensor,
        zero: Tensor,
        bias: Tensor | None = None,
    ) -> Tensor:
        bias = bias and b.mul(b.cast(bias, DType.f32), b.mul(x_scale, w_scale))
        weights = dequantized(b, w, w_scale, w_zero, axis=0)
        y = self.convolved(b, dequantized(b, x, x_scale, x_zero), weights, bias)
        return quantized(b, y, scale, zero, zero.dtype)


OPS = MatMulInteger, ConvInteger, QLinearMatMul, QLinearConv


def along(b: Builder, parameter: Tensor, behind: int) -> Tensor:
    """Align a 1-D scale or zero point with the axis that has `behind` axes after it.

    One element becomes a scalar. Any other shape is left to broadcast.
    """
    if parameter.fact.size == 1:
        return b.scalar(parameter)
    return b.unsqueeze(parameter, *range(1, 1 + behind)) if parameter.rank == 1 else parameter


def dequantized(b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None, axis: int = 1) -> Tensor:
    if scale.rank > 1:  # already shaped to broadcast with x
        return b.mul(centred(b, x, zero, DType.f32), b.cast(scale, DType.f32))
    return b(Dequantize(DType.f32, axis), x, scale, zero)


def quantized(
    b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None, to: DType, axis: int = 1
) -> Tensor:
    if scale.rank > 1 and scale.fact.size != 1:
        raise Unsupported(f"the scale of the output is {scale.fact}, but must be a vector")
    return b(Quantize(to, axis), x, scale, zero)
