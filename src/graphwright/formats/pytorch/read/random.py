"""Random numbers. They have torch's distributions, and each runtime's own generator."""

from __future__ import annotations

from collections.abc import Sequence
from math import log1p, pi

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import as_type
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Operand, Size
from graphwright.ops.elementwise import Ceiling, Exp, Floor, Log, Negative
from graphwright.ops.math import Tan
from graphwright.ops.random import Multinomial, RandomFill, RandomNormal, RandomUniform
from graphwright.ops.sorting import TopK
from graphwright.ops.support.precision import working_type
from graphwright.ops.support.vectors import ascending_order

_NOTE = "its random numbers differ from torch's, whatever the seed"
_TINY = 2.0**-25  # half the gap between two uniform numbers in f32


@reads("rand", "randn", "rand_like", "randn_like")
def standard(
    b: Builder, node: TorchNode, like: Tensor | Sequence[Size], dtype: DType | None = None
) -> Tensor:
    return _drawn(b, node, like, RandomNormal if "randn" in node.op_type else RandomUniform)


@reads("uniform")
def uniform(b: Builder, node: TorchNode, x: Tensor, from_: float = 0, to: float = 1) -> Tensor:
    return b.add(b.mul(_drawn(b, node, x), to - from_), from_)


@reads("normal.default", "normal_functional", "log_normal")
def normal_like(
    b: Builder, node: TorchNode, x: Tensor, mean: float | None = None, std: float | None = None
) -> Tensor:
    is_log = node.op_type == "log_normal"
    mean, std = int(is_log) if mean is None else mean, 1 + is_log if std is None else std
    values = b.add(b.mul(_drawn(b, node, x, RandomNormal), std), mean)
    return b(Exp(), values) if is_log else values


@reads("normal")
def normal(
    b: Builder,
    node: TorchNode,
    mean: Operand,
    std: Operand = 1,
    size: Sequence[Size] | None = None,
    dtype: DType | None = None,
) -> Tensor:
    mean, std = (as_type(b, x, node.result_type) for x in (mean, std))
    like = b.add(mean, std) if size is None else size
    return b.add(b.mul(_drawn(b, node, like, RandomNormal), std), mean)


@reads("randint")
def integers(
    b: Builder,
    node: TorchNode,
    first: Size,
    size: Sequence[Size],
    high: Size | None = None,
    dtype: DType | None = None,
) -> Tensor:
    low, high = (0, first) if high is None else (first, high)
    return integers_like(b, node, size, high, low)


@reads("randint_like")
def integers_like(
    b: Builder,
    node: TorchNode,
    like: Tensor | Sequence[Size],
    high: Size,
    low: Size = 0,
    dtype: DType | None = None,
) -> Tensor:
    first, stop = (as_type(b, bound, DType.i64) for bound in (low, high))
    draws, span = _drawn(b, node, like), b.sub(stop, first)
    offsets = b.cast(b(Floor(), b.mul(draws, b.cast(span, draws.dtype))), DType.i64)
    return b.add(first, b.minimum(offsets, b.sub(span, 1)))  # the product may round up


@reads("randperm")
def permutation(b: Builder, node: TorchNode, n: Size, dtype: DType | None = None) -> Tensor:
    return ascending_order(b, _drawn(b, node, [n]))


@reads("bernoulli")
def bernoulli(b: Builder, node: TorchNode, x: Tensor, p: Operand | None = None) -> Tensor:
    """With no `p`, `x` holds the probabilities. In place, it does not."""
    default = x if node.call.overload == "default" else 0.5
    draws = _drawn(b, node, x)
    return b.less(draws, as_type(b, default if p is None else p, draws.dtype))


@reads("exponential")
def exponential(b: Builder, node: TorchNode, x: Tensor, lambd: float = 1) -> Tensor:
    """It is never 0, since a model may take its logarithm, or divide by it."""
    draws = b.maximum(_drawn(b, node, x), _TINY)
    return b.div(b(Negative(), b(Log(), draws)), lambd)


@reads("geometric")
def geometric(b: Builder, node: TorchNode, x: Tensor, p: float) -> Tensor:
    if not 0 < p < 1:
        raise InvalidModel(f"its probability is {p}")
    return b(Ceiling(), exponential(b, node, x, -log1p(-p)))


@reads("cauchy")
def cauchy(b: Builder, node: TorchNode, x: Tensor, median: float = 0, sigma: float = 1) -> Tensor:
    return b.add(b.mul(b(Tan(), b.mul(b.sub(_drawn(b, node, x), 0.5), pi)), sigma), median)


@reads("multinomial")
def multinomial(
    b: Builder, node: TorchNode, x: Tensor, num_samples: Size, replacement: bool = False
) -> Tensor:
    if not replacement:  # each class waits for an exponential time, and the first ones win
        speeds = b.div(x, b.cast(exponential(b, node, x), x.dtype))
        return b.node(TopK(x.rank - 1), speeds, b.vector([num_samples])).outputs[1]
    if isinstance(num_samples, Tensor):
        raise Unsupported("its number of samples must be known before the model runs")
    node.note(_NOTE)
    logits = b(Log(), x if x.rank == 2 else b.unsqueeze(x, 0))
    samples = b(Multinomial(DType.i64, samples=num_samples), logits)
    return samples if x.rank == 2 else b.squeeze(samples, 0)


def _drawn(
    b: Builder,
    node: TorchNode,
    like: Tensor | Sequence[Size],
    kind: type[RandomFill] = RandomUniform,
) -> Tensor:
    """Standard random floats, of these sizes or of this tensor's shape."""
    if not node.result_type.is_real:
        raise Unsupported("its result is complex")
    node.note(_NOTE)
    shape = b.shape_of(like) if isinstance(like, Tensor) else b.vector(like)
    return b(kind(working_type(node.result_type)), shape)
