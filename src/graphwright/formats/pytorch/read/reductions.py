"""Sums, products, means and counts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import TypeAlias

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import axes_for
from graphwright.graph import DType, Tensor
from graphwright.ops import reductions as ops
from graphwright.ops.builder import Builder, Size

Dims: TypeAlias = int | Sequence[int] | None

_KINDS: dict[str, type[ops.Reduction]] = {
    "logsumexp": ops.ReduceLogSumExp,
    "mean": ops.ReduceMean,
    "prod": ops.ReduceProd,
    "special_logsumexp": ops.ReduceLogSumExp,
    "sum": ops.ReduceSum,
}
_ON_BOOLEANS = {ops.ReduceSum: ops.ReduceMax, ops.ReduceProd: ops.ReduceMin}


def reduced(
    b: Builder, kind: type[ops.Reduction], x: Tensor, dim: Dims, keepdim: bool = False
) -> Tensor:
    """A reduction that leaves a single element as it is, as it does a scalar."""
    if x.dtype is DType.boolean:
        kind = _ON_BOOLEANS.get(kind, kind)
    axes = axes_for(x, dim)
    if kind is ops.ReduceMean and any(x.dims[axis] == 0 for axis in axes):  # runtimes would give 0
        total = b.reduce(ops.ReduceSum, x, axes, keep_dims=keepdim)
        return b.div(total, b.cast(reduced_count(b, x, dim), x.dtype))
    return b.reduce(kind, x, axes, keep_dims=keepdim) if axes else x


def reduced_count(b: Builder, x: Tensor, dim: Dims) -> Tensor:
    """How many elements a reduction combines into one."""
    return reduce(b.mul, [b.size(x, axis) for axis in axes_for(x, dim)], b.constant(1))


@reads(*_KINDS)
def reduction(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Tensor:
    return reduced(b, _KINDS[node.op_type], b.cast(x, node.result_type), dim, keepdim)


@reads("nansum", "nanmean")
def without_nans(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Tensor:
    is_number = b.equal(x, x)
    numbers = b.cast(x if x.dtype.is_integral else b.select(is_number, x, 0), node.result_type)
    total = reduced(b, ops.ReduceSum, numbers, dim, keepdim)
    if node.op_type == "nansum":
        return total
    return b.div(total, reduced(b, ops.ReduceSum, b.cast(is_number, total.dtype), dim, keepdim))


@reads("any", "all", "_is_any_true", "_is_all_true")
def truth(
    b: Builder, node: TorchNode, x: Tensor, dim: Dims = None, keepdim: bool = False
) -> Tensor:
    """Unlike in other reductions, an empty list of dims means none."""
    flags, kind = (
        b.cast(x, DType.boolean),
        ops.ReduceMax if "any" in node.op_type else ops.ReduceMin,
    )
    return flags if dim == () else reduced(b, kind, flags, dim, keepdim)


@reads("count_nonzero")
def count_nonzero(b: Builder, node: TorchNode, x: Tensor, dim: Dims = None) -> Tensor:
    return reduced(b, ops.ReduceSum, b.cast(b.cast(x, DType.boolean), DType.i64), dim)


@reads("sum_to_size")
def sum_to_size(b: Builder, node: TorchNode, x: Tensor, size: Sequence[Size]) -> Tensor:
    """The inverse of a broadcast. A dynamic size is taken to be that of `x`, as in tracing."""
    leading = x.rank - len(size)
    if leading < 0:
        raise InvalidModel(f"{x.fact} cannot be summed to {len(size)} axes")
    ones = [a for a, n in enumerate(size, leading) if n == 1 and not dims.equal(x.dims[a], 1)]
    x, axes = b.cast(x, node.result_type), [*range(leading), *ones]
    return b.reshape(reduced(b, ops.ReduceSum, x, axes) if axes else x, size)
