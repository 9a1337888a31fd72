"""Recognising the repeat of grouped heads, however an exporter spelled it."""

from __future__ import annotations

from collections.abc import Mapping

from graphwright import dims
from graphwright.dims import Dim, Symbol
from graphwright.graph import Shape, Tensor
from graphwright.ops.shape import Expand, Reshaping, Tile
from graphwright.ops.slicing import Gather


def ungrouped(x: Tensor, sizes: Mapping[Symbol, Dim] | None = None) -> Tensor:
    """The [batch, heads, length, width] tensor whose heads `x` repeats in place, or else `x`.

    With `sizes`, that need only hold where the symbols have those values.
    """

    def shape(y: Tensor) -> Shape:
        return tuple(dims.substitute(dim, sizes or {}) for dim in y.shape or ())

    match x:
        case Tensor(Reshaping(), [Tensor(Expand() | Tile(), [spread, _]) as copies, *_]):
            if isinstance(spread.op, Reshaping) and len(shape(copies)) == 5:
                kv, times = spread.operands[0], shape(copies)[2]
                wanted = [(*shape(kv)[:2], count, *shape(kv)[2:]) for count in (1, times)]
                if (
                    _has_more_heads(shape(x), shape(kv))
                    and [shape(spread), shape(copies)] == wanted
                ):
                    return kv
        case Tensor(Expand() | Tile(), [kv, _]) if _has_more_heads(shape(x), shape(kv)):
            return kv if kv.dims[1] == 1 else x
        case Tensor(Gather(1, 0), [kv, picks]) if picks.weight and _has_more_heads(
            shape(x), shape(kv)
        ):
            few, many = shape(kv)[1], picks.weight.size
            if picks.weight.array().tolist() == [dims.floordiv(n * few, many) for n in range(many)]:
                return kv
    return x


def _has_more_heads(repeated: Shape, kv: Shape) -> bool:
    match repeated, kv:
        case [batch, int(many), length, width], [_, int(few), _, _]:
            return kv == (batch, few, length, width) and few > 0 and many % few == 0
    return False
