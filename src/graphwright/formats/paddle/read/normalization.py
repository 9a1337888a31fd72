"""Normalisations."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import along, axis_in, layout_of, merged
from graphwright.graph import Tensor
from graphwright.ops import normalization as ops
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Sqrt
from graphwright.ops.reductions import ReduceL2

_ITERATION_LIMIT = 100


def _affine(b: Builder, x: Tensor, scale: Tensor | None, bias: Tensor | None) -> list[Tensor]:
    """A scale and a bias for each channel, either of which the op may leave out."""
    return [
        b.cast(given, x.dtype) if given else b.full([b.size(x, 1)], neutral, x.dtype)
        for given, neutral in ((scale, 1), (bias, 0))
    ]


@reads("batch_norm sync_batch_norm", "X Mean Variance Scale Bias MomentumTensor -> Y")
def batch_norm(
    b: Builder,
    node: PaddleNode,
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    momentum: Tensor | None = None,
) -> Tensor:
    node.ignore("momentum")
    layout, epsilon = layout_of(node, x), node.float("epsilon", 1e-5)
    x = layout.enter(b, x)
    is_frozen = not node.flag("trainable_statistics") and node.flag("is_test")
    if node.flag("use_global_stats") or is_frozen:
        y = b(ops.BatchNorm(epsilon), x, *_affine(b, x, scale, bias), mean, variance)
    else:
        spread = [ops.per_channel(b, vector, x) for vector in _affine(b, x, scale, bias)]
        y = ops.affine(b, b(ops.MVN((0, *range(2, x.rank)), epsilon), x), *spread)
    return layout.leave(b, y)


@reads("instance_norm", "X Scale Bias -> Y")
def instance_norm(
    b: Builder, node: PaddleNode, x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    node.ignore("momentum", "data_format")  # Paddle's kernel takes the channels to come first
    return b(ops.InstanceNorm(node.float("epsilon", 1e-5)), x, *_affine(b, x, scale, bias))


@reads("group_norm", "X Scale Bias -> Y")
def group_norm(
    b: Builder, node: PaddleNode, x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    layout, op = layout_of(node, x), ops.GroupNorm(node.int("groups"), node.float("epsilon", 1e-5))
    x = layout.enter(b, x)
    return layout.leave(b, b(op, x, *_affine(b, x, scale, bias)))


def _over_trailing(b: Builder, x: Tensor, axis: int, flat: Tensor | None) -> Tensor | None:
    """Paddle stores the scale or bias of several axes as one vector."""
    if flat and (flat.rank, axis) != (1, x.rank - 1):
        flat = b.reshape(flat, b.sizes(x, axis))
    return flat and b.cast(flat, x.dtype)


@reads("layer_norm", "X Scale Bias -> Y")
def layer_norm(
    b: Builder, node: PaddleNode, x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    axis = axis_in(x, node.int("begin_norm_axis", 1))
    parameters = (_over_trailing(b, x, axis, vector) for vector in (scale, bias))
    return b(ops.LayerNorm(axis, node.float("epsilon", 1e-5)), x, *parameters)


@reads("rms_norm", "x scale -> y")
def rms_norm(b: Builder, node: PaddleNode, x: Tensor, scale: Tensor | None = None) -> Tensor:
    axis = axis_in(x, -len(node.ints("normalized_shape")))
    return b(ops.RMSNorm(axis, node.float("epsilon")), x, _over_trailing(b, x, axis, scale))


@reads("norm")
def l2_normalize(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(
        ops.NormalizeL2((axis_in(x, node.int("axis")),), node.float("epsilon", 1e-10), "add"), x
    )


@reads("lrn")
def lrn(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    """Paddle's alpha weighs the sum of the squares, and ours their mean."""
    layout, size = layout_of(node, x), node.int("n", 5)
    op = ops.LRN(
        size, node.float("alpha", 1e-4) * size, node.float("beta", 0.75), node.float("k", 2.0)
    )
    return layout.leave(b, b(op, layout.enter(b, x)))


@reads("affine_channel", "X Scale Bias")
def affine_channel(b: Builder, node: PaddleNode, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    axis = node.choice("data_layout", "AnyLayout", {"NCHW": 1, "NHWC": -1, "AnyLayout": -1})
    return ops.affine(b, x, along(b, scale, x, axis), along(b, bias, x, axis))


@reads("data_norm", "X BatchSize BatchSum BatchSquareSum -> Y")
def data_norm(
    b: Builder, node: PaddleNode, x: Tensor, count: Tensor, total: Tensor, squares: Tensor
) -> Tensor:
    node.ignore("epsilon", "summary_decay_rate", "sync_stats", "data_layout")  # all for training
    if node.int("slot_dim", -1) > 0 or node.flag("enable_scale_and_shift"):
        raise Unsupported("slots, and a scale and shift of its own, are not supported")
    return b.mul(b.sub(x, b.div(total, count)), b(Sqrt(), b.div(count, squares)))


@reads("spectral_norm", "Weight U V")
def spectral_norm(b: Builder, node: PaddleNode, x: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Divides by the largest singular value, which power iteration finds from stored vectors."""
    if (count := node.int("power_iters", 1)) > _ITERATION_LIMIT:
        raise Unsupported(f"it has {count} iterations; the limit is {_ITERATION_LIMIT}")
    matrix = merged(b, b.move_axis(x, node.int("dim", 0), 0), 1, x.rank)
    epsilon = node.float("eps", 1e-12)

    def unit(vector: Tensor) -> Tensor:
        return b.div(vector, b.add(b.reduce(ReduceL2, vector, [0]), epsilon))

    for _ in range(count):
        right = unit(b.matmul(left, matrix))
        left = unit(b.matmul(matrix, right))
    return b.div(x, b.matmul(left, b.matmul(matrix, right)))
