"""If, Case and While. By now, calls are inlined and TensorFlow 1 control flow is structured."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tensorflow.loop_state import Carrier, RetryInference
from graphwright.formats.tensorflow.loops import WhileLoop, truth
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.formats.tensorflow.operations import Body
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder


@reads("While", "StatelessWhile")
def while_(b: Builder, node: TfNode, *initial: Tensor) -> Sequence[Tensor | None]:
    node.ignore("cond", "body", "output_shapes", "parallel_iterations")
    return WhileLoop(b, node, initial).build(b)


@reads("If", "StatelessIf")
def if_(b: Builder, node: TfNode, condition: Tensor, *inputs: Tensor) -> Sequence[Tensor | None]:
    node.ignore("then_branch", "else_branch")
    return _first_true(b, node, [truth(b, condition)], inputs)


@reads("Case", "StatelessCase")
def case(b: Builder, node: TfNode, index: Tensor, *inputs: Tensor) -> Sequence[Tensor | None]:
    """An index that is out of range takes the last branch."""
    node.ignore("branches")
    others = len(node.context.library.bodies(node.operation)) - 1
    return _first_true(b, node, [b.equal(index, number) for number in range(others)], inputs)


def _first_true(
    b: Builder, node: TfNode, conditions: Sequence[Tensor], inputs: Sequence[Tensor]
) -> Sequence[Tensor | None]:
    """Build nested Ifs that run the first branch whose condition is true, or else the last."""
    node.ignore("Tout", "output_shapes")
    bodies, carrier = node.context.library.bodies(node.operation), Carrier(inputs)
    wanted = [i for i in range(len(bodies[0].outputs)) if node.wants(i)]
    if any(len(body.inputs) != len(inputs) for body in bodies):
        raise InvalidModel("its input count differs from that of its branches")

    def run(body: Body, inner: Builder) -> Sequence[Tensor]:
        names = [body.outputs[i] for i in wanted]
        results = node.context.convert_body(inner, body, dict(enumerate(inputs)), names)
        return carrier.pack(inner, results)

    def choose(first: int, inner: Builder) -> Sequence[Tensor]:
        taken = partial(run, bodies[first])
        if first == len(conditions):
            return taken(inner)
        return inner.branch(conditions[first], taken, partial(choose, first + 1))

    while True:
        with suppress(RetryInference):
            results = dict(zip(wanted, carrier.unpack(b, choose(0, b)), strict=True))
            return [results.get(i) for i in range(len(bodies[0].outputs))]


@reads("Switch", "RefSwitch", "_SwitchN")
def switch(b: Builder, node: TfNode, x: Tensor, predicate: Tensor) -> Sequence[Tensor]:
    """An identity, since each output is consumed only inside its own branch."""
    return [x] * node.int("num_outs", 2)


@reads("Merge", "RefMerge")
def merge(b: Builder, node: TfNode, *inputs: Tensor) -> Tensor:
    raise Unsupported("its inputs cannot be separated into the branches of one condition")


@reads("Merged")
def merged(b: Builder, node: TfNode, x: Tensor) -> Sequence[Tensor]:
    """A Merge whose live input is known. Structuring creates this op."""
    node.ignore("index")
    return x, b.constant(node.operation.payload["index"], DType.i32)
