"""Activations, softmax and dropout."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads, reads_unary
from graphwright.formats.paddle.operands import along, axis_in, layout_of, number
from graphwright.graph import Tensor
from graphwright.ops import activations as ops
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, LessEqual, Negative
from graphwright.ops.math import IsNaN
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.softmax import LogSoftmax, Softmax

_LINEAR_FROM = 16  # above this, softplus(x) rounds to x in f32
_LOGIT_SPAN = 64  # Paddle raises a logit that is further below the largest

reads_unary(
    {"relu": ops.Relu(), "sigmoid": ops.Sigmoid(), "silu": ops.Swish(), "softsign": ops.Softsign()}
)


@reads("relu6")
def relu6(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(ops.Clamp(0.0, node.float("threshold", 6.0)), x)


@reads("brelu hardtanh")
def hardtanh(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(ops.Clamp(node.float("t_min", 0.0), node.float("t_max", 24.0)), x)


@reads("leaky_relu")
def leaky_relu(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(ops.LeakyRelu(node.float("negative_slope|alpha", 0.02)), x)


@reads("rrelu")
def rrelu(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    _require_inference(node)
    return b(ops.LeakyRelu((node.float("lower", 1 / 8) + node.float("upper", 1 / 3)) / 2), x)


@reads("prelu", "X Alpha")
def prelu(b: Builder, node: PaddleNode, x: Tensor, slope: Tensor) -> Tensor:
    axis = -1 if layout_of(node, x).channels_last else 1
    mode = node.choice("mode", "all", {name: name for name in ("all", "channel", "element")})
    if mode == "element":
        return b(ops.PRelu(), x, b.reshape(slope, b.sizes(x, 1)))
    slope = b.scalar(slope) if mode == "all" else along(b, b.reshape(slope, [-1]), x, axis)
    return b(ops.PRelu(), x, slope)


@reads("elu celu")
def elu(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b((ops.Elu if node.op_type == "elu" else ops.Celu)(node.float("alpha", 1.0)), x)


@reads("selu")
def selu(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(ops.Selu(node.float("alpha", 1.6732632), node.float("scale", 1.050701)), x)


@reads("gelu")
def gelu(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(ops.Gelu(node.flag("approximate")), x)


@reads("swish")
def swish(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(ops.Swish(node.float("beta", 1.0)), x)


@reads("swiglu", "x y -> out")
def swiglu(b: Builder, node: PaddleNode, x: Tensor, y: Tensor | None = None) -> Tensor:
    gate, value = (x, y) if y else b.split(x, -1, 2)
    return b.mul(b(ops.Swish(), gate), value)


@reads("hard_sigmoid hardsigmoid")
def hard_sigmoid(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(ops.HardSigmoid(node.float("slope", 0.2), node.float("offset", 0.5)), x)


@reads("hard_swish hardswish")
def hard_swish(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    top, scale = node.float("threshold", 6.0), node.float("scale", 6.0)
    offset = node.float("offset", 3.0)
    if (top, scale, offset) == (6, 6, 3):
        return b(ops.HardSwish(), x)
    return b.div(b.mul(x, b(ops.Clamp(0.0, top), b.add(x, offset))), scale)


@reads("softplus")
def softplus(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    beta, threshold = node.float("beta", 1.0), node.float("threshold", 20.0)
    scaled = x if beta == 1 else b.mul(x, beta)
    y = b(ops.Softplus(), scaled)
    y = y if beta == 1 else b.div(y, beta)
    return y if threshold >= _LINEAR_FROM else b.select(b.less(threshold, scaled), x, y)


@reads("soft_relu")
def soft_relu(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    bound = node.float("threshold", 40.0)
    return b(ops.Softplus(), b(ops.Clamp(-bound, bound), x))


@reads("mish")
def mish(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    if (threshold := node.float("lambda|threshold", 20.0)) >= _LINEAR_FROM:
        return b(ops.Mish(), x)
    return b.mul(x, b(ops.Tanh(), b.select(b.less(threshold, x), x, b(ops.Softplus(), x))))


@reads("logsigmoid")
def log_sigmoid(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(Negative(), b(ops.Softplus(), b(Negative(), x)))


@reads("hard_shrink hardshrink softshrink")
def shrink(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    threshold = node.float("threshold|lambda", 0.5)
    if node.op_type != "softshrink" and node.release >= (3, 2):  # it keeps the threshold itself
        return b.select(b.less(b(Abs(), x), threshold), 0, x)
    y = b(ops.Shrink(threshold, threshold if node.op_type == "softshrink" else 0.0), x)
    return b.select(b(IsNaN(), x), x, y)


@reads("tanh_shrink")
def tanh_shrink(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b.sub(x, b(ops.Tanh(), x))


@reads("stanh")
def scaled_tanh(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    y = b(ops.Tanh(), b.mul(x, node.float("scale_a", 0.67)))
    return b.mul(y, node.float("scale_b", 1.7159))


@reads("thresholded_relu")
def thresholded_relu(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    is_low = b.apply(LessEqual(), x, node.float("threshold", 1.0))  # a NaN stays
    return b.select(is_low, node.float("value", 0.0), x)


@reads("maxout")
def maxout(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    axis, groups = axis_in(x, node.int("axis", 1)), node.int("groups")
    channels = b.div(b.size(x, axis), groups)
    sizes = b.vector([b.sizes(x, 0, axis), channels, groups, b.sizes(x, axis + 1)])
    return b.reduce(ReduceMax, b.reshape(x, sizes), [axis + 1])


@reads("softmax log_softmax")
def softmax(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    node.ignore("data_format")
    axis, y = axis_in(x, node.int("axis", -1)), x if x.rank else b.unsqueeze(x, 0)
    if node.op_type == "softmax":
        y = b(Softmax(axis), y)
    else:
        y = floored_logs(b, b(LogSoftmax(axis), y), axis)
    return y if x.rank else b.scalar(y)


def floored_logs(b: Builder, logs: Tensor, axis: int) -> Tensor:
    """The logarithms of a softmax as Paddle gives them, which are never far below the largest."""
    return b.maximum(logs, b.sub(b.reduce(ReduceMax, logs, [axis], keep_dims=True), _LOGIT_SPAN))


@reads("dropout", "X Seed dropout_prob|p")
def dropout(
    b: Builder, node: PaddleNode, x: Tensor, seed: Tensor | None = None, rate: Tensor | None = None
) -> Tensor:
    """By default Paddle scales at inference, and not in training as others do."""
    node.ignore("seed", "fix_seed")
    modes = {"downgrade_in_infer": True, "downscale_in_infer": True, "upscale_in_train": False}
    scales = node.choice("mode|dropout_implementation", "downgrade_in_infer", modes)
    if rate and rate.fact.scalar == 0:
        return x
    _require_inference(node)
    return b.mul(x, b.sub(1, number(b, rate or 0.5, x.dtype))) if scales else x


def _require_inference(node: PaddleNode) -> None:
    if not node.flag("is_test"):
        raise Unsupported("it is random, as in training", "Call eval() before saving the model.")
