"""Branches and loops. `wiring.py` has made explicit all that they read and write."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.paddle.node import OPERATORS, PaddleNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder


def _truth(b: Builder, condition: Tensor) -> Tensor:
    return b.cast(b.scalar(condition), DType.boolean)


@OPERATORS.reads("if")
def if_(b: Builder, node: PaddleNode, condition: Tensor) -> Sequence[Tensor]:
    return b.branch(_truth(b, condition), lambda b: node.body(b, 0), lambda b: node.body(b, 1))


@OPERATORS.reads("while")
def while_(b: Builder, node: PaddleNode, condition: Tensor, *first: Tensor) -> Sequence[Tensor]:
    def step(b: Builder, trip: Tensor, *state: Tensor) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        going, *results = node.body(b, 0, state)
        return _truth(b, going), results, []

    return b.loop(None, _truth(b, condition), first, step)


@reads("select_input", "*X Mask")
def select_input(b: Builder, node: PaddleNode, choices: list[Tensor], mask: Tensor) -> Tensor:
    def either(place: int, other: Tensor) -> Tensor:
        is_chosen = b.equal(b.cast(b.scalar(mask), DType.i32), place)
        return b.branch(is_chosen, lambda _: [choices[place]], lambda _: [other])[0]

    chosen = choices[0]
    for place in range(1, len(choices)):
        chosen = either(place, chosen)
    return chosen
