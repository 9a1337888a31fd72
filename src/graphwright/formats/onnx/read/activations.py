"""Activation functions, Clip and Dropout."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf

from graphwright.formats.onnx.node import OPERATORS, OnnxNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops import activations as ops
from graphwright.ops.builder import Builder
from graphwright.ops.support.precision import largest

_SELU_ALPHA, _SELU_GAMMA = 1.67326319217681884765625, 1.05070102214813232421875

WITH_ATTRIBUTES: dict[str, Callable[[OnnxNode], ops.Activation]] = {
    "Celu": lambda node: ops.Celu(node.float("alpha", 1.0)),
    "Elu": lambda node: ops.Elu(node.float("alpha", 1.0)),
    "Gelu": lambda node: ops.Gelu(
        node.choice("approximate", "none", {"none": False, "tanh": True})
    ),
    "HardSigmoid": lambda node: ops.HardSigmoid(node.float("alpha", 0.2), node.float("beta", 0.5)),
    "LeakyRelu": lambda node: ops.LeakyRelu(node.float("alpha", 0.01)),
    "Selu": lambda node: ops.Selu(
        node.float("alpha", _SELU_ALPHA), node.float("gamma", _SELU_GAMMA)
    ),
    "Shrink": lambda node: ops.Shrink(node.float("lambd", 0.5), node.float("bias", 0.0)),
    "Swish": lambda node: ops.Swish(node.float("alpha", 1.0)),
    "ThresholdedRelu": lambda node: ops.ThresholdedRelu(node.float("alpha", 1.0)),
}
GATED = {"GeGLU": "Gelu", "SwiGLU": "Swish"}


OPERATORS.simple(
    {
        kind.__name__: kind()
        for kind in (
            *(ops.Relu, ops.Sigmoid, ops.Tanh, ops.Erf),
            *(ops.Softplus, ops.Softsign, ops.HardSwish, ops.Mish),
        )
    }
)


@reads(*WITH_ATTRIBUTES)
def with_attributes(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(WITH_ATTRIBUTES[node.op_type](node), x)


@reads(*GATED)
def gated(b: Builder, node: OnnxNode, gate: Tensor, value: Tensor) -> Tensor:
    return b(ops.Gated(WITH_ATTRIBUTES[GATED[node.op_type]](node)), gate, value)


@reads("PRelu")
def prelu(b: Builder, node: OnnxNode, x: Tensor, slope: Tensor) -> Tensor:
    return b(ops.PRelu(), x, slope)


@reads("Clip")
def clip(
    b: Builder, node: OnnxNode, x: Tensor, low: Tensor | None = None, high: Tensor | None = None
) -> Tensor:
    """An omitted bound defaults to the type's lowest or highest finite value."""
    if node.opset < 11:
        limit = largest(DType.f32)
        return b(ops.Clamp(node.float("min", -limit), node.float("max", limit)), x)
    limit = largest(x.dtype) if x.dtype.is_float else inf
    least, most = low.fact.scalar if low else -limit, high.fact.scalar if high else limit
    if least is None or most is None:
        if x.dtype.is_float:
            _, low, high = b.alike(x, low or -limit, high or limit)
        return b(ops.Clip(), x, low, high)
    return b(ops.Clamp(min(least, most), most), x)


@reads("Affine")
def affine(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b.add(b.mul(x, node.float("alpha", 1.0)), node.float("beta", 0.0))


@reads("ScaledTanh", "ParametricSoftplus")
def scaled(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    curve = ops.Tanh() if node.op_type == "ScaledTanh" else ops.Softplus()
    return b.mul(b(curve, b.mul(x, node.float("beta"))), node.float("alpha"))


@reads("Dropout")
def dropout(
    b: Builder,
    node: OnnxNode,
    x: Tensor,
    ratio: Tensor | None = None,
    training: Tensor | None = None,
) -> Sequence[Tensor]:
    seed = node.int("seed", None)
    node.ignore("ratio")  # opsets with this attribute have no training mode
    if training and training.fact.scalar != 0 and not (ratio and ratio.fact.scalar == 0):
        from graphwright.ops.dropout import Dropout

        return b.node(Dropout(seed), x, ratio or b.constant(0.5, DType.f32), training).outputs
    if not node.wants(1):
        return [x]
    return x, b.full(b.shape_of(x), 1, DType.boolean if node.opset >= 10 else x.dtype)
