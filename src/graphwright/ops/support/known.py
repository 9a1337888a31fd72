"""Queries about tensor values that are known at conversion time."""

from __future__ import annotations

from graphwright import dims
from graphwright.dims import Dim
from graphwright.errors import Unsupported
from graphwright.graph import Tensor


def known_ints(x: Tensor, what: str) -> tuple[int, ...]:
    """The values of an input that we need as constants, though the format allows any tensor."""
    if x.fact.ints is None:
        raise Unsupported(f"its {what} must be known before the model runs")
    return x.fact.ints


def is_never_negative(x: Tensor) -> bool:
    entries, weight = x.fact.entries, x.weight
    if entries is not None:
        return all(dims.at_least(entry, 0) for entry in entries)
    return x.dtype.is_unsigned or (weight is not None and weight.array().min(initial=0) >= 0)


def crops_within(x: Tensor, before: Tensor, after: Tensor) -> bool:
    """Whether the negative amounts of a Pad remove no more than `x` has."""
    firsts, lasts = before.fact.entries, after.fact.entries
    return (
        firsts is not None
        and lasts is not None
        and all(
            dims.at_least(size + dims.minimum(first, 0) + dims.minimum(last, 0), 0)
            for size, first, last in zip(x.dims, firsts, lasts, strict=True)
        )
    )


def is_zero(x: Tensor) -> bool:
    return x.weight is not None and not any(chunk.any() for chunk in x.weight.chunks())


def known_int(x: Tensor, what: str) -> int:
    (value,) = known_ints(x, what)
    return value


def may_be_empty_alone(size: Dim, result: Tensor) -> bool:
    """May the size be 0 while the result has elements? In self-attention it cannot."""
    if isinstance(size, int) or dims.lowest(size) > 0:
        return False
    return not any(
        dims.at_most(dim, size) or dims.exact_quotient(dim, size) is not None for dim in result.dims
    )
