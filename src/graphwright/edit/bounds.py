"""The range of values that each element of an integer tensor can take."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from graphwright import dims
from graphwright.errors import UsageError
from graphwright.graph import Tensor


class Bounds(NamedTuple):
    """Both ends are included. None means that only the element type limits that end."""

    low: int | None
    high: int | None


def value_bounds(tensor: Tensor) -> list[Bounds]:
    """The bounds of each element, in row-major order, whatever the model's inputs are."""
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
