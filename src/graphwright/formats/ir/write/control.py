"""Branches and loops. Their bodies hold layers already, so what is added there must be one too."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright import dims
from graphwright.formats.ir.layers import FORMAT, BodyLinks, Layer, LayerBuilder, PortLink, writes
from graphwright.graph import DType, Effect, Fact, Graph, Parameter, Tensor
from graphwright.ops.bodies import no_rows
from graphwright.ops.builder import Builder
from graphwright.ops.control import LONGEST, If, Loop, runs_at_least_once
from graphwright.ops.elementwise import And
from graphwright.rewrite import Replacement

_STACKED = {"axis": 0, "start": 0, "end": -1, "stride": 1, "part_size": 1}
_ENDLESS = -1  # what any negative count means in IR
_VIEWS = {"Reshape", "Squeeze", "Unsqueeze", "Split", "VariadicSplit", "Slice", "Gather"}
_VIEWS |= {"Transpose", "Broadcast", "Convert"}  # the CPU plugin may skip these too


@writes(If)
def if_(b: LayerBuilder, op: If, condition: Tensor, *captured: Tensor) -> Replacement:
    captures = _without_constants(op.bodies, captured)
    inputs = [PortLink(1 + index, index) for index in range(len(captures))]
    outputs = [PortLink(index, index) for index in range(len(b.root.outputs))]
    links = [BodyLinks(inputs, outputs, prefix=prefix) for prefix in ("then_", "else_")]
    return b.layer_with_bodies("If", 8, [b.scalar(condition), *captures], op.bodies, links)


@writes(Loop)
def loop(
    b: LayerBuilder, op: Loop, limit: Tensor | None, going: Tensor, *inputs: Tensor
) -> Replacement:
    # After no iterations, the CPU plugin yields an earlier call's rows, and loses any carried
    # value that the body does not read.
    rows, firsts = [row.fact for row in op.rows], inputs[: op.carried]
    rest = [*firsts, *_without_constants(op.bodies, inputs[op.carried :])]
    fragile = rows or not all(state.consumers for state in op.body.inputs[1 : 1 + op.carried])
    layer = _loop_layer(op, [tensor.fact for tensor in b.root.outputs])
    least = dims.lowest(limit.fact.entries[0]) if limit and limit.fact.entries else -1
    trips = b.constant(_ENDLESS) if limit is None or least >= LONGEST else limit
    if not fragile or runs_at_least_once(limit.fact if limit else None, going.fact):
        is_safe = trips is not limit or least >= 0
        return b.become(layer, trips if is_safe else b.maximum(trips, 0), going, *rest)

    def run(inner: Builder) -> list[Tensor]:
        return inner.node(layer, trips, inner.constant(True), *rest).outputs

    def skip(inner: Builder) -> list[Tensor]:
        return [*firsts, *(no_rows(inner, row, inputs) for row in rows)]

    if trips is limit and least < 1:
        allowed = b.less(0, trips)
        going = allowed if going.fact.ints == (1,) else b(And(), going, allowed)
    return b.branch(going, run, skip)


def _without_constants(bodies: Sequence[Graph], captures: Sequence[Tensor]) -> list[Tensor]:
    """Give each body its own copies. The CPU plugin can crash on a constant that two capture."""
    for body in bodies:
        for inner, outer in zip(body.inputs[::-1], reversed(captures), strict=False):
            if outer.weight is not None:
                body.replace(inner, LayerBuilder(body)(outer.op))
                body.inputs.remove(inner)
                body.remove(inner.producer)
    return [tensor for tensor in captures if tensor.weight is None]


def _loop_layer(op: Loop, facts: list[Fact]) -> Layer:
    body = LayerBuilder(op.body)
    iteration, *states = op.body.inputs
    for result, state in zip(op.body.results[1 : 1 + op.carried], states, strict=False):
        # The plugin hands carried values on one by one, in place. One that is just a view of an
        # input is then overwritten too early.
        if _is_view(result.inputs[0]) and result.inputs[0] is not state:
            result.rewire([_copied(body, result.inputs[0], iteration)])
    for result in op.body.results[1 + op.carried :]:  # IR joins along an axis that exists
        result.rewire([_as_row(body, result.inputs[0])])
    inputs = [PortLink(2 + index, 1 + index) for index in range(len(states))]
    outputs = [
        PortLink(index, 1 + index, _STACKED if index >= op.carried else {})
        for index in range(len(facts))
    ]
    links = BodyLinks(
        [*inputs, PortLink(-1, 0, {"purpose": "current_iteration"})],
        [*outputs, PortLink(-1, 0, {"purpose": "execution_condition"})],
        back_edges=[(1 + index, 1 + index) for index in range(op.carried)],
    )
    stateful = op.effect is Effect.STATEFUL
    return Layer(FORMAT, "Loop", "opset5", {}, tuple(facts), op.bodies, "", stateful, (links,))


def _is_view(tensor: Tensor) -> bool:
    while tensor.op.kind in _VIEWS:
        tensor = tensor.operands[0]
    return isinstance(tensor.op, Parameter)


def _as_row(body: LayerBuilder, x: Tensor) -> Tensor:
    fact = x.fact.with_shape(None if x.shape is None else (1, *x.shape))
    return body.emit("Unsqueeze", 1, [x, [0]], [fact])[0]


def _copied(body: LayerBuilder, x: Tensor, iteration: Tensor) -> Tensor:
    """The only row of a stack, picked by a 0 that the plugin cannot see through."""
    (zero,) = body.emit("Minimum", 1, [iteration, 0], [Fact(DType.i64, ())], auto_broadcast="numpy")
    inputs = [_as_row(body, x), zero, body.constant(0)]
    return body.emit("Gather", 8, inputs, [x.fact.without_values()], batch_dims=0)[0]
