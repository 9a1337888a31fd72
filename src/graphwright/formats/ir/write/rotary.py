"""Rotary embeddings. IR has no such layer, but the CPU plugin makes one kernel of these patterns.

It matches them only with the last axis spelled as -1. Other Concats count their axis from the
front, which keeps them out of a kernel that would not broadcast its input to the angles.
"""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Fact, Tensor
from graphwright.ops.attention import RotaryEmbedding
from graphwright.ops.elementwise import Negative
from graphwright.ops.shape import Tile
from graphwright.rewrite import Replacement


@writes(RotaryEmbedding)
def rotary_embedding(
    b: LayerBuilder, op: RotaryEmbedding, x: Tensor, cos: Tensor, sin: Tensor
) -> Replacement:
    if any(t.shape is None for t in (x, cos, sin)) or cos.dims[3] != sin.dims[3]:
        return None
    size, width = x.dims[3], cos.dims[3] * (1 if op.per_element else 2)
    if not isinstance(size, int) or not isinstance(width, int) or not 0 < width <= size:
        return None
    if not op.per_element:
        cos, sin = (_for_each_element(b, op, table, width) for table in (cos, sin))
    head, *rest = b.split(x, 3, [width, size - width]) if width < size else [x]
    turned = (_turned_neighbours if op.interleaved else _turned_halves)(b, head, width // 2)
    y = b.add(b.mul(head, cos), b.mul(turned, sin))
    # Only the kernel for halves is known to pass the rest on, which an axis of -1 asks of it.
    return _joined(b, [y, *rest], x.fact, 3 if op.interleaved else -1) if rest else y


def _for_each_element(b: LayerBuilder, op: RotaryEmbedding, table: Tensor, width: int) -> Tensor:
    if op.interleaved:
        return b.gather(table, [element // 2 for element in range(width)], 3)
    return b(Tile(), table, b.vector([1, 1, 1, 2]))


def _turned_halves(b: LayerBuilder, x: Tensor, pairs: int) -> Tensor:
    first, second = b.split(x, 3, [pairs, pairs])
    return _joined(b, [b(Negative(), second), first], x.fact)


def _turned_neighbours(b: LayerBuilder, x: Tensor, pairs: int) -> Tensor:
    paired = b.reshape(x, [0, 0, 0, pairs, 2], special_zero=True)
    member = Fact(x.dtype, (*x.dims[:3], pairs, 1))
    even, odd = b.emit("Split", 1, [paired, -1], [member, member], num_splits=2)
    turned = _joined(b, [b(Negative(), odd), even], paired.fact)
    return b.reshape(turned, [0, 0, 0, 2 * pairs], special_zero=True)


def _joined(b: LayerBuilder, parts: list[Tensor], like: Fact, axis: int = -1) -> Tensor:
    return b.emit("Concat", 1, parts, [like.without_values()], axis=axis)[0]
