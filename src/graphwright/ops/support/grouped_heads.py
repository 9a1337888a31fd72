"""Recognising the repeat of grouped heads, however an exporter spelled it."""

from __future__ import annotations

from graphwright.graph import Tensor
from graphwright.ops.shape import Expand, Reshaping, Tile
from graphwright.ops.slicing import Gather


def ungrouped(x: Tensor) -> Tensor:
    """The [batch, heads, length, width] tensor whose heads `x` repeats in place, or else `x`."""
    match x:
        case Tensor(Reshaping(), [Tensor(Expand() | Tile(), [spread, _]) as copies, *_]):
            if isinstance(spread.op, Reshaping) and len(copies.shape or ()) == 5:
                kv, times = spread.operands[0], copies.dims[2]
                if _has_more_heads(x, kv) and spread.shape == (*kv.dims[:2], 1, *kv.dims[2:]):
                    return kv if copies.shape == (*kv.dims[:2], times, *kv.dims[2:]) else x
        case Tensor(Expand() | Tile(), [kv, _]) if _has_more_heads(x, kv) and kv.dims[1] == 1:
            return kv
        case Tensor(Gather(1, 0), [kv, picks]) if _has_more_heads(x, kv) and picks.weight:
            few, many = kv.dims[1], picks.weight.size
            if picks.weight.array().tolist() == [head * few // many for head in range(many)]:
                return kv
    return x


def _has_more_heads(x: Tensor, kv: Tensor) -> bool:
    match x.shape, kv.shape:
        case [batch, int(many), length, width], [_, int(few), _, _]:
            return kv.shape == (batch, few, length, width) and few > 0 and many % few == 0
    return False
