"""`cond`, `while_loop`, `scan` and `map`. A body captures nothing: all that it reads is passed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import as_type
from graphwright.formats.pytorch.program import Body
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Operand

_Trip: TypeAlias = tuple[Tensor | None, Sequence[Tensor], Sequence[Tensor]]


@reads("cond", domain="higher_order")
def cond(
    b: Builder,
    node: TorchNode,
    predicate: Operand,
    then: Body,
    otherwise: Body,
    operands: Sequence[Operand] = (),
) -> Sequence[Tensor]:
    inputs = _tensors(b, operands)
    return b.branch(
        _truth(b, predicate),
        lambda inner: node.inline(inner, then, inputs),
        lambda inner: node.inline(inner, otherwise, inputs),
    )


@reads("while_loop", domain="higher_order")
def while_loop(
    b: Builder,
    node: TorchNode,
    condition: Body,
    body: Body,
    carried: Sequence[Operand],
    additional: Sequence[Operand] = (),
) -> Sequence[Tensor]:
    first, fixed = _tensors(b, carried), _tensors(b, additional)

    def goes_on(inner: Builder, state: Sequence[Tensor]) -> Tensor:
        (answer,) = node.inline(inner, condition, [*state, *fixed])
        return _truth(inner, answer)

    def trip(inner: Builder, _: Tensor, *state: Tensor) -> _Trip:
        following = node.inline(inner, body, [*state, *fixed])
        return goes_on(inner, following), following, []

    return b.loop(None, goes_on(b, first), first, trip)


@reads("scan", domain="higher_order")
def scan(
    b: Builder,
    node: TorchNode,
    body: Body,
    initial: Sequence[Tensor],
    scanned: Sequence[Tensor],
    additional: Sequence[Operand] = (),
) -> Sequence[Tensor]:
    fixed, count = _tensors(b, additional), len(initial)

    def trip(inner: Builder, index: Tensor, *state: Tensor) -> _Trip:
        rows = [inner.gather(x, index) for x in scanned]
        results = node.inline(inner, body, [*state, *rows, *fixed])
        return None, results[:count], results[count:]

    return b.loop(b.size(scanned[0], 0), None, initial, trip)


@reads("map_impl", domain="higher_order")
def map_rows(
    b: Builder,
    node: TorchNode,
    body: Body,
    mapped: Sequence[Tensor],
    additional: Sequence[Operand] = (),
) -> Sequence[Tensor]:
    return scan(b, node, body, (), mapped, additional)


def _tensors(b: Builder, operands: Sequence[Operand]) -> list[Tensor]:
    return [x if isinstance(x, Tensor) else b.constant(x) for x in operands]


def _truth(b: Builder, x: Operand) -> Tensor:
    return b.scalar(as_type(b, x, DType.boolean))
