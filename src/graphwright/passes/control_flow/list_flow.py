"""Replacing the lists that enter or leave an If or Loop body with tensors."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TypeAlias

from graphwright.graph import DType, Fact, Graph, Node, Tensor
from graphwright.ops import lists
from graphwright.ops.builder import Builder
from graphwright.ops.control import is_steady
from graphwright.ops.lists import ConcatList, ListInsert, MakeList, SplitToList
from graphwright.ops.support.axes import resolve_axis, with_dim
from graphwright.ops.support.bodies import no_rows
from graphwright.ops.support.fact_join import symbols_in
from graphwright.passes.control_flow.lists import RULES as LIST_RULES
from graphwright.passes.control_flow.lists import UNSTACK, is_read, stacked
from graphwright.passes.control_flow.plans import (
    Carried,
    Choice,
    IfPlan,
    LoopPlan,
    Scanned,
    copy_of,
    plan_rule,
)
from graphwright.rewrite import Replacement, Rewriter, rewrite


def _make_lists_inside(b: Rewriter, plan: IfPlan | LoopPlan) -> Replacement:
    """Capture a list's source tensors and rebuild it inside the body, where it can be removed."""

    def remade(node: Node, body: Builder, _: Mapping[Tensor, Tensor]) -> Tensor:
        return body(node.op, *node.arguments)

    for inner, outer in plan.outside.items():
        if isinstance(outer.op, MakeList | SplitToList | lists.MakeOptional) and is_read(inner):
            plan.derived[inner] = partial(remade, outer.producer)
    return plan.replacement(plan.build(b)) if plan.derived else None


@plan_rule(IfPlan)
def yield_items_from_branches(b: Rewriter, plan: IfPlan) -> Replacement:
    for choice in plan.choices:
        then, otherwise, output = choice
        alike = then.op == otherwise.op and len(then.operands) == len(otherwise.operands)
        if alike and isinstance(then.op, MakeList | SplitToList) and is_read(output):
            keys = [Tensor(plan.node, tensor.fact) for tensor in then.operands]
            plan.choices.remove(choice)
            plan.choices += map(Choice, then.operands, otherwise.operands, keys)
            new = plan.build(b)
            return plan.replacement(new | {output: b(then.op, *map(new.get, keys))})
    return _make_lists_inside(b, plan)


@plan_rule(LoopPlan)
def gather_appended_items(b: Rewriter, plan: LoopPlan) -> Replacement:
    for value in plan.carried:
        match value.next:
            case Tensor(ListInsert(), [value.state, item]) if item.shape is not None:
                only_grows = value.state.has_one_consumer and value.next.has_one_consumer
                for way in (_as_scanned, _as_joined) if only_grows else (_as_carried,):
                    if is_read(value.output) and (items := way(b, plan, value, item)):
                        return plan.replacement(items)
    return _make_lists_inside(b, plan)


Outputs: TypeAlias = dict[Tensor, Tensor] | None


def _as_scanned(b: Builder, plan: LoopPlan, value: Carried, item: Tensor) -> Outputs:
    """Turn appended items of one shape into a scan output.

    If the list is only stacked, equal shapes need no proof: the source fails on unequal ones.
    """
    head = None
    if value.first.shape == (0,):
        outer = set(symbols_in(tensor.fact for tensor in plan.node.inputs[2:]))
        stacks = all(isinstance(n.op, ConcatList) and n.op.new_axis for n in value.output.consumers)
        if not (stacks or all(is_steady(dim, outer) for dim in item.dims)):
            return None
    elif not (head := stacked(b, value.first)) or head.dims[1:] != item.shape:
        return None
    plan.carried.remove(value)
    plan.scanned.append(Scanned(item, value.output))
    new = plan.build(b)
    rows = b.concat([head, new[value.output]], 0) if head else new[value.output]
    return new | {value.output: b(UNSTACK, rows)}


def _as_joined(b: Builder, plan: LoopPlan, value: Carried, item: Tensor) -> Outputs:
    """Concatenate items in the loop, for a list that is only concatenated after it.

    The items may differ in size along the concatenation axis.
    """
    match list({node.op for node in value.output.consumers}):
        case [ConcatList(axis, False)] if value.first.shape == (0,):
            axis = resolve_axis(axis, item.rank)
        case _:
            return None
    others = item.fact.with_shape([*item.dims[:axis], *item.dims[axis + 1 :]])
    head = no_rows(b, others, plan.node.inputs[2:])
    if head.dims[1:] != others.dims:
        return None
    _carry(plan, value, b.move_axis(head, 0, axis), item, axis)
    new = plan.build(b)
    # The new list has one item, the whole concatenation. It is equivalent only for ConcatList, so
    # the old list's names and fact must not move to it.
    value.output.names.clear()
    value.output.fact = Fact(DType.list, None)
    return new | {value.output: b(MakeList(item.dtype), new[value.output])}


def _as_carried(b: Builder, plan: LoopPlan, value: Carried, item: Tensor) -> Outputs:
    """Replace a list that the body also reads with a loop-carried tensor, one row per item."""
    heads = {other: head for other in plan.carried if (head := _head(b, plan, other))}
    if value not in heads or value not in _keeping_their_rows(plan, heads):
        return None
    state = _carry(plan, value, heads[value], Builder(plan.body).unsqueeze(item, 0), 0)
    plan.derived[value.state] = lambda body, given: body(UNSTACK, given[state])
    new = plan.build(b)
    return new | {value.output: b(UNSTACK, new[value.output])}


def _head(b: Builder, plan: LoopPlan, value: Carried) -> Tensor | None:
    """The first items of a list that the loop appends to, as the rows of a tensor."""
    match value.next:
        case Tensor(ListInsert(), [value.state, item]) if item.shape is not None:
            is_empty = value.first.shape == (0,)
            return (
                no_rows(b, item.fact, plan.node.inputs[2:]) if is_empty else stacked(b, value.first)
            )
    return None


def _keeping_their_rows(plan: LoopPlan, heads: Mapping[Carried, Tensor]) -> list[Carried]:
    """The lists whose new items have the shape of their rows, if all of these lists' items do.

    They are judged together, as the states of an LSTM are each computed from the other.
    """
    trial = Builder(Graph(plan.body.symbols))
    given = {tensor: trial.input("", tensor.fact) for tensor in plan.body.inputs}
    for value, head in heads.items():
        given[value.state] = trial(UNSTACK, _grown_input(trial, head, 0))
    for item in copy_of(trial, plan.body, [value.next.operands[1] for value in heads], given):
        trial.output("", item)
    rewrite(trial.graph, LIST_RULES)
    pairs = zip(heads.items(), trial.graph.outputs, strict=True)
    kept = {value: head for (value, head), item in pairs if item.shape == head.dims[1:]}
    return list(kept) if len(kept) in (0, len(heads)) else _keeping_their_rows(plan, kept)


def _carry(plan: LoopPlan, value: Carried, head: Tensor, part: Tensor, axis: int) -> Tensor:
    """Replace a loop-carried list with a tensor that grows on `axis`. Returns its body input."""
    inner = Builder(plan.body)
    state = _grown_input(inner, head, axis)
    grown = Carried(head, state, inner.concat([state, part], axis), value.output)
    plan.carried[plan.carried.index(value)] = grown
    return state


def _grown_input(b: Builder, head: Tensor, axis: int) -> Tensor:
    return b.input("", head.fact.with_shape(with_dim(head.dims, axis, b.graph.symbols.fresh("n"))))
