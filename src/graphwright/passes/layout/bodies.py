"""Hoisting transposes out of If and Loop bodies. One of a known rank cannot fail."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.graph import Effect, Graph, Parameter, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.control import If, Loop
from graphwright.ops.shape import ShapeOf, Transpose
from graphwright.ops.support.axes import inverse
from graphwright.passes.layout.moves import Perm
from graphwright.rewrite import Replacement, Rewriter, rule

Perms = Sequence[Perm | None]


def _always_transposed(*inputs: Tensor) -> Perm | None:
    """The permutation, if all consumers of these body inputs, ShapeOf aside, are that Transpose."""
    ops = {user.op for x in inputs for user in x.consumers} - {ShapeOf()}
    op = ops.pop() if len(ops) == 1 else None
    is_ranked = all(x.shape is not None for x in inputs)
    return op.perm if isinstance(op, Transpose) and is_ranked else None


def _last_transposed(*outputs: Tensor) -> Perm | None:
    op = outputs[0].op
    if not isinstance(op, Transpose) or not all(x.op == op and x.has_one_consumer for x in outputs):
        return None
    if any(x.operands[0].shape is None for x in outputs):
        return None
    # A Transpose of a body input is hoisted on the input side, so it cannot be hoisted here too.
    return None if any(isinstance(x.operands[0].op, Parameter) for x in outputs) else op.perm


def _moved(
    b: Builder, tensors: Sequence[Tensor], perms: Perms, *, back: bool = False
) -> list[Tensor]:
    pairs = zip(tensors, perms, strict=True)
    return [x if p is None else b.transpose(x, inverse(p) if back else p) for x, p in pairs]


def _run(
    b: Builder, body: Graph, inputs: Sequence[Tensor], ins: Perms, outs: Perms
) -> list[Tensor]:
    """Inline the body between inverse transposes, which later cancel those at its boundary."""
    return _moved(b, b.inline(body, _moved(b, inputs, ins, back=True)), outs, back=True)


@rule(If)
def transposes_out_of_if(b: Rewriter, op: If, condition: Tensor, *captures: Tensor) -> Replacement:
    if op.then.failure or op.otherwise.failure or op.effect is Effect.STATEFUL:
        return None
    ins = [*map(_always_transposed, op.then.inputs, op.otherwise.inputs)]
    outs = [*map(_last_transposed, op.then.outputs, op.otherwise.outputs)]
    if not any([*ins, *outs]):
        return None
    inputs = _moved(b, captures, ins)
    results = b.branch(
        condition,
        lambda body: _run(body, op.then, inputs, ins, outs),
        lambda body: _run(body, op.otherwise, inputs, ins, outs),
    )
    return _moved(b, results, outs)


@rule(Loop)
def transposes_out_of_loop(
    b: Rewriter, op: Loop, limit: Tensor | None, going: Tensor, *rest: Tensor
) -> Replacement:
    count = op.carried
    ins = [*map(_always_transposed, op.body.inputs[1:])]
    outs = [*map(_last_transposed, op.body.outputs[1:])]
    for index in range(count):  # a carried value's input and output transposes must cancel
        first = ins[index]
        if first is None or inverse(first) != outs[index]:
            ins[index] = outs[index] = None
    if op.body.failure or op.effect is Effect.STATEFUL or not any([*ins, *outs]):
        return None
    inputs = _moved(b, rest, ins)

    def step(
        body: Builder, iteration: Tensor, *carried: Tensor
    ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        arguments = [iteration, *carried, *inputs[count:]]
        again, *results = _run(body, op.body, arguments, [None, *ins], [None, *outs])
        return again, results[:count], results[count:]

    stacked = [perm and (0, *(axis + 1 for axis in perm)) for perm in outs[count:]]
    return _moved(b, b.loop(limit, going, inputs[:count], step), [*outs[:count], *stacked])


RULES = [transposes_out_of_if, transposes_out_of_loop]
