"""The range of values that each element of an integer tensor can take."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from graphwright import dims
from graphwright.errors import UsageError
from graphwright.graph import Tensor


class Bounds(NamedTuple):
    """An inclusive range, from `low` to `high`. None means that only the type limits that end."""

    low: int | None
    high: int | None


def value_bounds(tensor: Tensor) -> list[Bounds]:
    """Return bounds that hold for any model input, for each element of an integer tensor.

    The tensor needs a static shape. Elements are listed in row-major order.
    """
    fact = tensor.fact
    if not fact.dtype.is_integral or fact.static_shape is None:
        raise UsageError(f"bounds need integers and a static shape, but the tensor is {fact}")
    if tensor.weight is not None:
        return [Bounds(int(value), int(value)) for value in tensor.weight.array().flat]
    least, most = fact.dtype.limits

    def bounds_of(entry: dims.Dim) -> Bounds:
        low, high = dims.lowest(entry), dims.highest(entry)
        if low == high:
            return Bounds(int(low), int(high))
        return Bounds(int(low) if low > least else None, int(high) if high < most else None)

    if fact.entries is None:
        return [Bounds(None, None)] * prod(fact.static_shape)
    return [bounds_of(entry) for entry in fact.entries]
