"""Tensor arrays, which are our lists."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import number
from graphwright.graph import DType, Tensor
from graphwright.ops import lists as ops
from graphwright.ops.builder import Builder
from graphwright.ops.support.known import known_int


@reads("create_array", "")
def create(b: Builder, node: PaddleNode) -> Tensor:
    node.ignore("dtype")  # it is a guess, and the declared type is that of the items written later
    return b(ops.MakeList(node.declared_type or DType.f32))


@reads("array_length lod_array_length")
def length(b: Builder, node: PaddleNode, items: Tensor) -> Tensor:
    return b.unsqueeze(b(ops.ListLength(), items), 0)


@reads("array_read read_from_array slice_array_dense", "X #I")
def item_at(b: Builder, node: PaddleNode, items: Tensor, position: Tensor) -> Tensor:
    return b(ops.ListItem(), items, b.scalar(position))


@reads("slice_array", "input #starts #ends")
def items_between(
    b: Builder, node: PaddleNode, items: Tensor, start: Tensor, stop: Tensor
) -> Tensor:
    count = items.dims[0]
    if not isinstance(count, int):
        raise Unsupported("a slice of a tensor array needs the array's length")
    places = range(count)[known_int(start, "start") : known_int(stop, "end")]
    chosen = [b(ops.ListItem(), items, b.constant(place)) for place in places]
    return b(ops.MakeList(items.fact.items[0].dtype), *chosen)


@reads("array_write write_to_array", "Array X I")
def write(b: Builder, node: PaddleNode, items: Tensor, item: Tensor, position: Tensor) -> Tensor:
    """Replaces an item, or lengthens the array to reach the position."""
    items = b(ops.MakeList(item.dtype)) if items.dims == (0,) else items
    place, count = number(b, position, DType.i64), b(ops.ListLength(), items)
    return b.branch(
        b.less(place, count),
        lambda b: [b(ops.ListInsert(), b(ops.ListErase(), items, place), item, place)],
        lambda b: [_extended(b, items, item, b.sub(place, count))],
    )[0]


def _extended(b: Builder, items: Tensor, item: Tensor, gap: Tensor) -> Tensor:
    """Appends the item after a gap. Paddle cannot read a gap, so copies of the item fill it."""
    items, known = b(ops.ListInsert(), items, item), gap.fact.scalar
    if known is None or known > ops.ITEM_LIMIT:
        return b.loop(
            gap, None, [items], lambda b, _, x: (None, [b(ops.ListInsert(), x, item)], [])
        )[0]
    for _ in range(int(known)):
        items = b(ops.ListInsert(), items, item)
    return items


@reads("array_pop", "input -> array_out out")
def pop(b: Builder, node: PaddleNode, items: Tensor) -> tuple[Tensor, Tensor]:
    place = b.constant(node.int("index"))
    return b(ops.ListErase(), items, place), b(ops.ListItem(), items, place)


@reads("array_to_tensor tensor_array_to_tensor")
def to_tensor(b: Builder, node: PaddleNode, items: Tensor) -> Tensor:
    return b(ops.ConcatList(node.int("axis", 0), node.flag("use_stack")), items)
