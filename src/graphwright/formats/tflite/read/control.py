"""Branches, loops and composites. Each subgraph takes all of the op's operands."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tflite.node import LiteNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder


@reads("IF")
def if_(b: Builder, node: LiteNode, condition: Tensor, *inputs: Tensor) -> Sequence[Tensor]:
    node.ignore("then_subgraph_index", "else_subgraph_index")
    then, otherwise = (partial(node.body, index=index, inputs=inputs) for index in (0, 1))
    return b.branch(b.scalar(condition), then, otherwise)


@reads("STABLEHLO_CASE")
def case(b: Builder, node: LiteNode, which: Tensor, *inputs: Tensor) -> Sequence[Tensor]:
    """An index that is out of range takes the last branch."""
    last = len(node.ints("branch_subgraph_indices")) - 1

    def choose(first: int, b: Builder) -> Sequence[Tensor]:
        taken = partial(node.body, index=first, inputs=inputs)
        if first == last:
            return taken(b)
        return b.branch(b.equal(b.scalar(which), first), taken, partial(choose, first + 1))

    return choose(0, b)


@reads("WHILE")
def while_(b: Builder, node: LiteNode, *initial: Tensor) -> Sequence[Tensor]:
    node.ignore("cond_subgraph_index", "body_subgraph_index")
    test, body = node.call.bodies
    if any(map(test.writes, test.last)):
        raise Unsupported("its condition changes a variable")
    if (len(test.outputs), len(body.outputs)) != (1, len(body.inputs)):
        raise InvalidModel("its condition or its body has the wrong number of outputs")

    # A value that the body passes on is captured, so that it keeps all that is known of it.
    changes = [old != new for old, new in zip(body.inputs, body.outputs, strict=True)]
    changes += map(body.writes, node.call.variables)
    places = [place for place, is_changed in enumerate(changes) if is_changed]

    def merged(carried: Sequence[Tensor]) -> list[Tensor]:
        return list((dict(enumerate(initial)) | dict(zip(places, carried, strict=True))).values())

    def step(b: Builder, _: Tensor, *carried: Tensor) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        results = node.body(b, 1, merged(carried))
        nexts = [results[place] for place in places]
        return node.body(b, 0, merged(nexts))[0], nexts, []

    going = node.body(b, 0, initial)[0]
    return merged(b.loop(None, going, [initial[place] for place in places], step))


@reads("STABLEHLO_COMPOSITE")
def composite(b: Builder, node: LiteNode, *inputs: Tensor) -> Sequence[Tensor]:
    """Its decomposition defines it. The other options are for delegates."""
    node.ignore("decomposition_subgraph_index", "name", "version")
    node.ignore("composite_attributes", "composite_attributes_format")
    return node.body(b, 0, inputs)
