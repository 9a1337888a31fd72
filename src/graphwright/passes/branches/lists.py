"""Turning lists into tensors.

A list of known length becomes a MakeList of its items. Any other stays a SplitToList of one
tensor, which is what a loop that appends yields. What reads either then reads the tensors.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from graphwright.graph import DType, Fact, Node, Op, Result, Tensor
from graphwright.ops import lists
from graphwright.ops.axes import resolve_axis, with_dim
from graphwright.ops.bodies import no_rows
from graphwright.ops.builder import Builder
from graphwright.ops.control import is_steady
from graphwright.ops.joins import symbols_in
from graphwright.ops.lists import ConcatList, ListInsert, MakeList, SplitToList, each_item, place_of
from graphwright.ops.reductions import ReduceSum
from graphwright.passes.branches.plans import (
    Carried,
    Choice,
    IfPlan,
    LoopPlan,
    Scanned,
    plan_rule,
)
from graphwright.rewrite import Replacement, Rewriter, rule

_UNSTACK = SplitToList(0, keep_dims=False)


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


def _stacked(b: Builder, items: Tensor) -> Tensor | None:
    """The items as the rows of one tensor, where they provably share a shape."""
    match items:
        case Tensor(SplitToList(axis, keep_dims), [x]) if x.shape is not None:
            rows = b.move_axis(x, axis, 0)
            return b.unsqueeze(rows, resolve_axis(axis, x.rank) + 1) if keep_dims else rows
        case Tensor(MakeList(), [first, *rest] as given) if first.shape is not None:
            return b.stack(given, 0) if all(x.shape == first.shape for x in rest) else None
    return None


def _is_read(items: Tensor) -> bool:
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
            rows = _stacked(b, items)
            return b.gather(rows, position) if rows else _chosen(b, given, position)
    return None


def _chosen(b: Builder, items: Sequence[Tensor], position: Tensor) -> Tensor:
    """One of several tensors of different shapes, by halving."""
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
    rows = _stacked(b, items)
    if rows is None or rows.dims[1:] != item.shape or not _is_read(b.root.output):
        return None
    parts = [rows, b.unsqueeze(item, 0)]
    if position is not None:
        parts = [b.slice(rows, 0, 0, position), parts[1], b.slice(rows, 0, position, None)]
    return b(_UNSTACK, b.concat(parts, 0))


@rule(lists.ListErase)
def erase_item(b: Rewriter, op: Op, items: Tensor, position: Tensor | None = None) -> Replacement:
    if known := _items(b, items):
        place = place_of(position.fact if position else None, len(known), len(known) - 1)
        if place is not None:
            return b(MakeList(known[0].dtype), *known[:place], *known[place + 1 :])
    rows = _stacked(b, items)
    if rows is None or not _is_read(b.root.output):
        return None
    if position is None:
        return b(_UNSTACK, b.slice(rows, 0, 0, -1))
    after = b.slice(b.slice(rows, 0, position, None), 0, 1, None)
    return b(_UNSTACK, b.concat([b.slice(rows, 0, 0, position), after], 0))


@rule(ConcatList)
def join_items(b: Rewriter, op: ConcatList, items: Tensor) -> Replacement:
    match items:
        case Tensor(SplitToList(axis, True), [x, *_]) if x.shape and not op.new_axis:
            if resolve_axis(axis, x.rank) == resolve_axis(op.axis, x.rank):
                return x
    if isinstance(items.op, MakeList) or not (rows := _stacked(b, items)):
        known = _items(b, items)
        return (b.stack if op.new_axis else b.concat)(known, op.axis) if known else None
    if op.new_axis:
        return b.move_axis(rows, 0, op.axis)
    axis = resolve_axis(op.axis, rows.rank - 1)
    rows = b.move_axis(rows, 0, axis)
    length = b.mul(b.size(rows, axis), b.size(rows, axis + 1))
    return b.reshape(rows, [b.sizes(rows, 0, axis), length, b.sizes(rows, axis + 2)])


@rule(lists.OptionalValue)
def unwrap_optional(b: Rewriter, op: Op, optional: Tensor) -> Replacement:
    return optional.operands[0] if isinstance(optional.op, lists.MakeOptional) else None


def _make_lists_inside(b: Rewriter, plan: IfPlan | LoopPlan) -> Replacement:
    """A body captures the tensors that a list is made of, so that it can read those instead."""

    def remade(node: Node, body: Builder, _: Mapping[Tensor, Tensor]) -> Tensor:
        return body(node.op, *node.arguments)

    for inner, outer in plan.outside.items():
        if isinstance(outer.op, MakeList | SplitToList | lists.MakeOptional) and _is_read(inner):
            plan.derived[inner] = partial(remade, outer.producer)
    return plan.replacement(plan.build(b)) if plan.derived else None


@plan_rule(IfPlan)
def yield_items_from_branches(b: Rewriter, plan: IfPlan) -> Replacement:
    for choice in plan.choices:
        then, otherwise, output = choice
        alike = then.op == otherwise.op and len(then.operands) == len(otherwise.operands)
        if alike and isinstance(then.op, MakeList | SplitToList) and _is_read(output):
            keys = [Tensor(plan.node, tensor.fact) for tensor in then.operands]
            plan.choices.remove(choice)
            plan.choices += map(Choice, then.operands, otherwise.operands, keys)
            new = plan.build(b)
            return plan.replacement(new | {output: b(then.op, *map(new.get, keys))})
    return _make_lists_inside(b, plan)


@plan_rule(LoopPlan)
def scan_appended_items(b: Rewriter, plan: LoopPlan) -> Replacement:
    for value in plan.carried:
        match value.next:
            case Tensor(ListInsert(), [value.state, item]) if _is_read(value.output):
                if item.shape is not None:
                    outputs = _scanned(b, plan, value, item) or _concatenated(b, plan, value, item)
                    if outputs:
                        return outputs
    return _make_lists_inside(b, plan)


def _only_grows(value: Carried) -> bool:
    return value.state.has_one_consumer and value.next.has_one_consumer


def _scanned(b: Builder, plan: LoopPlan, value: Carried, item: Tensor) -> list[Tensor] | None:
    """Items of one shape are the rows of a tensor: a carried one, if the body reads them."""
    outer = set(symbols_in(tensor.fact for tensor in plan.node.inputs[2:]))
    is_empty, is_read = value.first.shape == (0,), not _only_grows(value)
    head = None if is_empty else _stacked(b, value.first)
    alike = all(is_steady(dim, outer) for dim in item.dims)
    if is_read:
        return _carried_rows(b, plan, value, item, head) if alike else None
    is_stacked = all(isinstance(n.op, ConcatList) and n.op.new_axis for n in value.output.consumers)
    if not (is_empty or head) or not (is_stacked or alike):
        return None
    if head and head.dims[1:] != item.shape:
        return None
    plan.carried.remove(value)
    plan.scanned.append(Scanned(item, value.output))
    new = plan.build(b)
    rows = b.concat([head, new[value.output]], 0) if head else new[value.output]
    return plan.replacement(new | {value.output: b(_UNSTACK, rows)})


def _carried_rows(
    b: Builder, plan: LoopPlan, value: Carried, item: Tensor, head: Tensor | None
) -> list[Tensor] | None:
    if value.first.shape == (0,):
        head = no_rows(b, item.fact, plan.node.inputs[2:])
    if head is None or head.dims[1:] != item.shape:
        return None
    state, grown = _new_state(plan, head.fact, 0, lambda inner: inner.unsqueeze(item, 0))
    plan.derived[value.state] = lambda body, given: body(_UNSTACK, given[state])
    plan.carried[plan.carried.index(value)] = Carried(head, state, grown, value.output)
    new = plan.build(b)
    return plan.replacement(new | {value.output: b(_UNSTACK, new[value.output])})


def _concatenated(b: Builder, plan: LoopPlan, value: Carried, item: Tensor) -> list[Tensor] | None:
    """Items that differ along the axis that they will be joined on are joined as they come."""
    readers = {node.op for node in value.output.consumers}
    match list(readers):
        case [ConcatList(axis, False)] if value.first.shape == (0,) and _only_grows(value):
            axis = resolve_axis(axis, item.rank)
        case _:
            return None
    others = item.fact.with_shape([*item.dims[:axis], *item.dims[axis + 1 :]])
    head = b.move_axis(no_rows(b, others, plan.node.inputs[2:]), 0, axis)
    if [*head.dims[:axis], *head.dims[axis + 1 :]] != list(others.dims):
        return None
    state, grown = _new_state(plan, head.fact, axis, lambda _: item)
    plan.carried[plan.carried.index(value)] = Carried(head, state, grown, value.output)
    new = plan.build(b)
    # Only its concatenation is read, and a list of the whole has the same.
    value.output.names.clear()
    value.output.fact = Fact(DType.list, None)
    return plan.replacement(new | {value.output: b(MakeList(item.dtype), new[value.output])})


def _new_state(
    plan: LoopPlan, head: Fact, axis: int, part: Callable[[Builder], Tensor]
) -> tuple[Tensor, Tensor]:
    """Add a tensor that grows along an axis to the old body. Returns it before and after."""
    inner = Builder(plan.body)
    length = plan.body.symbols.fresh("n")
    state = inner.input("", head.with_shape(with_dim(head.dims, axis, length)))
    return state, inner.concat([state, part(inner)], axis)


RULES = [
    count_items,
    take_item,
    insert_item,
    erase_item,
    join_items,
    unwrap_optional,
    yield_items_from_branches,
    scan_appended_items,
]
