"""Replacing list ops with tensor ops.

A list of known length becomes a MakeList of its items. Any other stays a SplitToList of one tensor,
which is also what a loop that appends is rewritten to. Consumers of either form are then rewritten
to use the tensors directly.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from graphwright.graph import DType, Op, Result, Tensor
from graphwright.ops import lists
from graphwright.ops.builder import Builder
from graphwright.ops.lists import ConcatList, ListInsert, MakeList, SplitToList, each_item, place_of
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.shape import merged_axes
from graphwright.ops.support.axes import resolve_axis
from graphwright.rewrite import Replacement, Rewriter, rule

UNSTACK = SplitToList(0, keep_dims=False)


def _items(b: Builder, items: Tensor) -> Sequence[Tensor] | None:
    """The tensors in a list of known length."""
    match items, each_item(items.fact):
        case Tensor(MakeList(), given), _:
            return given
        case Tensor(SplitToList(axis, keep_dims), [x, *sizes]), [_, *_] as each:
            if sizes and sizes[0].shape:
                return b.split(x, axis, [b.gather(sizes[0], i) for i in range(len(each))])
            if sizes:
                return b.split(x, axis, [*sizes * (len(each) - 1), -1])
            parts = b.split(x, axis, len(each))
            return parts if keep_dims else [b.squeeze(part, axis) for part in parts]
    return None


def stacked(b: Builder, items: Tensor) -> Tensor | None:
    """The items stacked on a new axis 0, if they provably have the same shape."""
    match items:
        case Tensor(SplitToList(axis, keep_dims), [x]) if x.shape is not None:
            rows = b.move_axis(x, axis, 0)
            return b.unsqueeze(rows, resolve_axis(axis, x.rank) + 1) if keep_dims else rows
        case Tensor(MakeList(), [first, *rest] as given) if first.shape is not None:
            return b.stack(given, 0) if all(x.shape == first.shape for x in rest) else None
    return None


def is_read(items: Tensor) -> bool:
    return not any(isinstance(node.op, Result) for node in items.consumers)


@rule(lists.ListLength)
def count_items(b: Rewriter, op: Op, items: Tensor) -> Replacement:
    match items:
        case Tensor(SplitToList(axis), [x]):
            return b.size(x, axis)
        case Tensor(SplitToList(axis), [x, size]) if size.shape == ():
            size = b.cast(size, DType.i64)
            return b.div(b.add(b.size(x, axis), b.sub(size, 1)), size)
        case Tensor(SplitToList(), [_, sizes]) if sizes.shape:
            return b.size(sizes, 0)
    return None


@rule(lists.ListItem)
def take_item(b: Rewriter, op: Op, items: Tensor, position: Tensor) -> Replacement:
    if position.fact.ints and (known := _items(b, items)):
        return known[position.fact.ints[0]]
    match items:
        case Tensor(SplitToList(axis, keep_dims), [x]):
            return b.gather(x, b.unsqueeze(position, 0) if keep_dims else position, axis)
        case Tensor(SplitToList(axis), [x, sizes]) if sizes.shape is not None:
            size = b.cast(sizes, DType.i64)
            if sizes.shape:
                start = b.reduce(ReduceSum, b.slice(size, 0, 0, position), [0])
                size = b.gather(size, position)
            else:
                start = b.mul(b.gather(b.range(0, b(lists.ListLength(), items)), position), size)
            return b.slice(x, axis, start, b.add(start, size))
        case Tensor(MakeList(), [_, *_] as given):
            rows = stacked(b, items)
            return b.gather(rows, position) if rows else _chosen(b, given, position)
    return None


def _chosen(b: Builder, items: Sequence[Tensor], position: Tensor) -> Tensor:
    """Select among tensors of different shapes, with a binary search of nested Ifs."""
    place = b.gather(b.constant(list(range(len(items)))), position)

    def among(low: int, high: int, inner: Builder) -> Sequence[Tensor]:
        middle = (low + high) // 2
        if middle == low:
            return [items[low]]
        halves = partial(among, low, middle), partial(among, middle, high)
        return inner.branch(inner.less(place, middle), *halves)

    return among(0, len(items), b)[0]


@rule(ListInsert)
def insert_item(
    b: Rewriter, op: Op, items: Tensor, item: Tensor, position: Tensor | None = None
) -> Replacement:
    if (known := _items(b, items)) is not None:
        place = place_of(position.fact if position else None, len(known), len(known))
        if place is not None:
            return b(MakeList(item.dtype), *known[:place], item, *known[place:])
    rows = stacked(b, items)
    if rows is None or rows.dims[1:] != item.shape or not is_read(b.root.output):
        return None
    parts = [rows, b.unsqueeze(item, 0)]
    if position is not None:
        parts = [b.slice(rows, 0, 0, position), parts[1], b.slice(rows, 0, position, None)]
    return b(UNSTACK, b.concat(parts, 0))


@rule(lists.ListErase)
def erase_item(b: Rewriter, op: Op, items: Tensor, position: Tensor | None = None) -> Replacement:
    if known := _items(b, items):
        place = place_of(position.fact if position else None, len(known), len(known) - 1)
        if place is not None:
            return b(MakeList(known[0].dtype), *known[:place], *known[place + 1 :])
    rows = stacked(b, items)
    if rows is None or not is_read(b.root.output):
        return None
    if position is None:
        return b(UNSTACK, b.slice(rows, 0, 0, -1))
    after = b.slice(b.slice(rows, 0, position, None), 0, 1, None)
    return b(UNSTACK, b.concat([b.slice(rows, 0, 0, position), after], 0))


@rule(ConcatList)
def join_items(b: Rewriter, op: ConcatList, items: Tensor) -> Replacement:
    match items:
        case Tensor(SplitToList(axis, True), [x, *_]) if x.shape and not op.new_axis:
            if resolve_axis(axis, x.rank) == resolve_axis(op.axis, x.rank):
                return x
    if isinstance(items.op, MakeList) or not (rows := stacked(b, items)):
        known = _items(b, items)
        return (b.stack if op.new_axis else b.concat)(known, op.axis) if known else None
    if op.new_axis:
        return b.move_axis(rows, 0, op.axis)
    axis = resolve_axis(op.axis, rows.rank - 1)
    return merged_axes(b, b.move_axis(rows, 0, axis), axis)


@rule(lists.OptionalValue)
def unwrap_optional(b: Rewriter, op: Op, optional: Tensor) -> Replacement:
    return optional.operands[0] if isinstance(optional.op, lists.MakeOptional) else None


RULES = [count_items, take_item, insert_item, erase_item, join_items, unwrap_optional]
