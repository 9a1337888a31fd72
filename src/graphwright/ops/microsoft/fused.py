"""onnxruntime's fused activation, normalisation, MatMul, Gemm and Conv ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import activations
from graphwright.ops.elementwise import Greater, Sqrt
from graphwright.ops.matmul import Gemm, MatMul
from graphwright.ops.microsoft.base import MicrosoftOp
from graphwright.ops.normalization import LayerNorm, RMSNorm
from graphwright.ops.onnx.base import OnnxDialectOp
from graphwright.ops.onnx.qlinear import Convolving
from graphwright.ops.reductions import ReduceMean, ReduceSum
from graphwright.ops.support.axes import resolve_axis

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

# Each activation's op, and how many parameters it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Op], int]] = {
    "Relu": (activations.Relu, 0),
    "Sigmoid": (activations.Sigmoid, 0),
    "Tanh": (activations.Tanh, 0),
    "Softplus": (activations.Softplus, 0),
    "Softsign": (activations.Softsign, 0),
    "HardSwish": (activations.HardSwish, 0),
    "LeakyRelu": (activations.LeakyRelu, 1),
    "Elu": (activations.Elu, 1),
    "ThresholdedRelu": (activations.ThresholdedRelu, 1),
    "Clip": (activations.Clamp, 2),
    "HardSigmoid": (activations.HardSigmoid, 2),
}


class Gelu(MicrosoftOp):
    def build(self, b: Builder, x: Tensor) -> Tensor:
        return b(activations.Gelu(), x)


class BiasGelu(MicrosoftOp):
    def build(self, b: Builder, x: Tensor, bias: Tensor) -> Tensor:
        return b(activations.Gelu(), b.add(x, bias))


class FastGelu(MicrosoftOp):
    def build(self, b: Builder, x: Tensor, bias: Tensor | None = None) -> Tensor:
        return b(activations.Gelu(approximate=True), biased(b, x, bias))


class QuickGelu(MicrosoftOp):
    alpha: float = 1.702

    def build(self, b: Builder, x: Tensor) -> Tensor:
        return b(activations.Swish(self.alpha), x)


class SimplifiedLayerNormalization(OnnxDialectOp):
    """onnxruntime's RMSNorm, which it registers in the default ONNX domain."""

    axis: int = -1
    epsilon: float = 1e-5

    fixed_attributes: ClassVar = {"stash_type": 1}

    def build(self, b: Builder, x: Tensor, scale: Tensor) -> Sequence[Tensor]:
        axis = resolve_axis(self.axis, x.rank)
        y = b(RMSNorm(axis, self.epsilon), b.cast(x, scale.dtype), scale)
        return y, _inverse_rms(b, b.cast(x, DType.f32), axis, self.epsilon)


class SkipLayerNormalization(MicrosoftOp):
    epsilon: float = 1e-12

    def build(
        self,
        b: Builder,
        x: Tensor,
        skip: Tensor,
        scale: Tensor,
        shift: Tensor | None = None,
        bias: Tensor | None = None,
    ) -> Sequence[Tensor]:
        total, axis = biased(b, b.add(x, skip), bias), x.rank - 1
        wide = b.cast(total, DType.f32)
        mean = b.reduce(ReduceMean, wide, [axis], keep_dims=True)
        inverse = _inverse_rms(b, b.sub(wide, mean), axis, self.epsilon)
        return b(LayerNorm(axis, self.epsilon), total, scale, shift), mean, inverse, total


class SkipSimplifiedLayerNormalization(MicrosoftOp):
    epsilon: float = 1e-12

    def build(
        self, b: Builder, x: Tensor, skip: Tensor, scale: Tensor, bias: Tensor | None = None
    ) -> Sequence[Tensor]:
        total, axis = biased(b, b.add(x, skip), bias), x.rank - 1
        inverse = _inverse_rms(b, b.cast(total, DType.f32), axis, self.epsilon)
        no_mean = b.full(b.shape_of(inverse), 0, DType.f32)
        return b(RMSNorm(axis, self.epsilon), total, scale), no_mean, inverse, total


class EmbedLayerNormalization(MicrosoftOp):
    """Summed embeddings, then LayerNorm. Also outputs the unmasked lengths, and the raw sum."""

    epsilon: float = 1e-12
    mask_index_type: int | None = None  # ignored by onnxruntime's kernel

    def build(
        self,
        b: Builder,
        tokens: Tensor,
        segments: Tensor | None = None,
        by_token: Tensor | None = None,
        by_position: Tensor | None = None,
        by_segment: Tensor | None = None,
        scale: Tensor | None = None,
        shift: Tensor | None = None,
        mask: Tensor | None = None,
        positions: Tensor | None = None,
    ) -> Sequence[Tensor]:
        if by_token is None or by_position is None:
            raise InvalidModel("it needs the embeddings of the tokens and of the positions")
        positions = positions or b.range(0, b.size(tokens, 1))
        total = b.add(b.gather(by_token, tokens), b.gather(by_position, positions))
        if segments and by_segment:
            total = b.add(total, b.gather(by_segment, segments))
        if mask:
            lengths = b.reduce(ReduceSum, b.cast(b.apply(Greater(), mask, 0), DType.i32), [1])
        else:
            lengths = b.full([b.size(tokens, 0)], 0, DType.i32)
        return b(LayerNorm(2, self.epsilon), total, scale, shift), lengths, total


class FusedMatMul(MicrosoftOp):
    alpha: float = 1.0
    transA: int = 0
    transB: int = 0
    transBatchA: int = 0
    transBatchB: int = 0

    def build(self, b: Builder, x: Tensor, y: Tensor) -> Tensor:
        x = b.move_axis(x, 0, -2) if self.transBatchA else x
        y = b.move_axis(y, 0, -2) if self.transBatchB else y
        product = b(MatMul(bool(self.transA), bool(self.transB)), x, y)
        return product if self.alpha == 1 else b.mul(product, self.alpha)


class FusedGemm(MicrosoftOp):
    alpha: float = 1.0
    beta: float = 1.0
    transA: int = 0
    transB: int = 0
    activation: str = ""
    activation_alpha: float | None = None
    activation_beta: float | None = None

    def build(self, b: Builder, x: Tensor, y: Tensor, c: Tensor | None = None) -> Tensor:
        product = b(Gemm(bool(self.transA), bool(self.transB), self.alpha, self.beta), x, y, c)
        given = [x for x in (self.activation_alpha, self.activation_beta) if x is not None]
        return _activated(b, product, self.activation, given)


class FusedConv(Convolving, MicrosoftOp):
    activation: str = ""
    activation_params: tuple[float, ...] = ()

    def build(
        self,
        b: Builder,
        x: Tensor,
        w: Tensor,
        bias: Tensor | None = None,
        residual: Tensor | None = None,
    ) -> Tensor:
        y = biased(b, self.convolved(b, x, w, bias), residual)
        return _activated(b, y, self.activation, self.activation_params)


OPS = (
    *(Gelu, BiasGelu, FastGelu, QuickGelu, FusedMatMul, FusedGemm, FusedConv),
    *(SkipLayerNormalization, SkipSimplifiedLayerNormalization, EmbedLayerNormalization),
    SimplifiedLayerNormalization,
)


def biased(b: Builder, x: Tensor, bias: Tensor | None) -> Tensor:
    return b.add(x, bias) if bias else x


def _inverse_rms(b: Builder, x: Tensor, axis: int, epsilon: float) -> Tensor:
    square = b.reduce(ReduceMean, b.mul(x, x), range(axis, x.rank), keep_dims=True)
    return b.div(1, b(Sqrt(), b.add(square, epsilon)))


def _activated(b: Builder, x: Tensor, name: str, parameters: Sequence[float]) -> Tensor:
    if not name:
        return x
    if name not in _ACTIVATIONS:
        raise Unsupported(f"the activation {name!r} is not supported")
    kind, count = _ACTIVATIONS[name]
    if len(parameters) < count:
        raise InvalidModel(f"{name} needs {count} parameters")
    return b(kind(*parameters[:count]), x)
