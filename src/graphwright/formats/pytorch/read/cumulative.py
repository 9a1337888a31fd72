"""Running totals and extremes, differences, and the trapezoidal rule."""

from __future__ import annotations

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import Scalar, as_type, axis_for
from graphwright.graph import DType, Tensor
from graphwright.ops import cumulative as ops
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import NotEqual, Or, Subtract, Xor
from graphwright.ops.reductions import ReduceSum

_TOTALS: dict[str, type[ops.Cumulative]] = {
    "_logcumsumexp": ops.LogCumSumExp,
    "cumprod": ops.CumProd,
    "cumsum": ops.CumSum,
    "logcumsumexp": ops.LogCumSumExp,
}
_MOST_DIFFERENCES = 1024  # each takes three nodes


@reads(*_TOTALS)
def running_total(
    b: Builder, node: TorchNode, x: Tensor, dim: int, dtype: DType | None = None
) -> Tensor:
    x, axis = b.cast(x, node.result_type), axis_for(x, dim)
    return b(_TOTALS[node.op_type](axis), x) if x.rank else x


@reads("cummax", "cummin")
def running_extreme(b: Builder, node: TorchNode, x: Tensor, dim: int) -> list[Tensor]:
    """Of equal elements, and of NaNs, the last gives its index."""
    if not x.rank:
        return [x, b.constant(0)]
    axis, kind = axis_for(x, dim), ops.CumMax if node.op_type == "cummax" else ops.CumMin
    x = b.cast(x, DType.i32) if x.dtype is DType.boolean else x
    values = b(kind(axis), x)
    is_record = b(Or(), b.equal(x, values), b(NotEqual(), x, x))
    places = b.unsqueeze(b.range(0, b.size(x, axis)), *range(1, x.rank - axis))
    return [values, b(ops.CumMax(axis), b.select(is_record, places, 0))]


@reads("diff")
def difference(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    if n < 0:
        raise InvalidModel(f"its order is {n}")
    if n == 0:
        return x
    x = b.concat([b.cast(part, node.result_type) for part in (prepend, x, append) if part], dim)
    rounds = int(min(n, dims.highest(x.dims[axis_for(x, dim)])))
    if rounds > _MOST_DIFFERENCES:
        raise Unsupported(f"its order is above {_MOST_DIFFERENCES}")
    for _ in range(rounds):
        x = b(Xor() if x.dtype is DType.boolean else Subtract(), *_neighbours(b, x, dim))
    return x


@reads("trapezoid", "trapz", "cumulative_trapezoid")
def trapezoid(
    b: Builder, node: TorchNode, y: Tensor, x: Tensor | None = None, dx: Scalar = 1, dim: int = -1
) -> Tensor:
    y, axis = b.cast(y, node.result_type), axis_for(y, dim)
    if x is not None:  # a vector lies along the axis, and any other tensor broadcasts
        others = [a for a in range(y.rank) if a != axis] if x.rank == 1 else range(y.rank - x.rank)
        dx = b.sub(*_neighbours(b, b.unsqueeze(x, *others), axis))
    areas = b.mul(b.add(*_neighbours(b, y, axis)), b.mul(as_type(b, dx, y.dtype), 0.5))
    if node.op_type == "cumulative_trapezoid":
        return b(ops.CumSum(axis), areas)
    return b.reduce(ReduceSum, areas, [axis])


def _neighbours(b: Builder, x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """The later and the earlier of each two adjacent elements."""
    return b.slice(x, axis, 1, None), b.slice(x, axis, None, -1)
