"""Ops on axes and sizes as TensorFlow and TensorFlow Lite define them, with axes as inputs."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Ceiling
from graphwright.ops.reductions import ReduceOver, Reduction
from graphwright.ops.shape import as_size
from graphwright.ops.support.axes import resolve_axis


def expanded_at(b: Builder, x: Tensor, axis: Tensor) -> Tensor:
    if axis.fact.ints:
        return b.unsqueeze(x, *axis.fact.ints)
    from graphwright.ops.dynamic_axes import UnsqueezeDynamic

    return b(UnsqueezeDynamic(), x, b.vector(axis))


def squeezed(b: Builder, x: Tensor, axes: Sequence[int]) -> Tensor:
    """With no axes, it removes every dim that is 1."""
    if axes:
        return b.squeeze(x, *dict.fromkeys(axes))
    answers = [dims.equal(dim, 1) for dim in x.dims]
    if None in answers:
        raise Unsupported(
            f"it removes every dim that is 1, so the rank of {x.fact} would vary",
            "Give the model's inputs static shapes.",
        )
    return b.squeeze(x, *(axis for axis, is_one in enumerate(answers) if is_one))


def permuted(b: Builder, x: Tensor, perm: Tensor) -> Tensor:
    if (axes := perm.fact.ints) is not None:
        return b.transpose(x, [axis + len(axes) if axis < 0 else axis for axis in axes])
    from graphwright.ops.dynamic_axes import TransposeDynamic

    return b(TransposeDynamic(), x, b.vector(perm))


def reduced(
    b: Builder, kind: type[Reduction], x: Tensor, axes: Tensor, *, keep_dims: bool
) -> Tensor:
    """An axis may be listed twice."""
    known = axes.fact.ints
    if known is None:
        return b(ReduceOver(kind, keep_dims), x, b.vector(axes))
    distinct = {axis if x.shape is None else resolve_axis(axis, x.rank) for axis in known}
    return b.reduce(kind, x, distinct, keep_dims=keep_dims)


def range_in_own_type(b: Builder, start: Tensor, stop: Tensor, step: Tensor) -> Tensor:
    """TensorFlow counts the elements in the bounds' own float type, where Range counts in f64."""
    start, stop, step = bounds = [b.scalar(bound) for bound in (start, stop, step)]
    is_whole = all(x.fact.values and as_size(x.fact.values[0]) is not None for x in bounds)
    if is_whole or not start.dtype.is_float:
        return b.range(start, stop, step)
    if step.fact.scalar == 0:
        raise InvalidModel("the step is 0")
    count = b.cast(b(Ceiling(), b.div(b.sub(stop, start), step)), DType.i64)
    return b.add(start, b.mul(b.cast(b.range(0, count), start.dtype), step))


def broadcast_shapes(b: Builder, first: Tensor, second: Tensor) -> Tensor:
    rank = b.maximum(b.size(first, 0), b.size(second, 0))
    one, other = (
        b.concat([b.full([b.sub(rank, b.size(shape, 0))], 1, shape.dtype), shape], 0)
        for shape in (first, second)
    )
    return b.select(b.equal(one, 1), other, one)
