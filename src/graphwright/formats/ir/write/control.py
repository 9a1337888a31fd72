"""If and Loop, with workarounds for bugs in OpenVINO's CPU plugin.

Their bodies are already lowered, so any node added to a body must be a layer.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

from graphwright import dims
from graphwright.formats.ir.layers import FORMAT, BodyLinks, Layer, LayerBuilder, PortLink, writes
from graphwright.graph import DType, Effect, Fact, Graph, Parameter, Result, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.control import LONGEST, If, Loop, runs_at_least_once
from graphwright.ops.elementwise import And
from graphwright.ops.support.bodies import no_rows, row_sizes
from graphwright.rewrite import Replacement

_STACKED = {"axis": 0, "start": 0, "end": -1, "stride": 1, "part_size": 1}
_UNLIMITED = -1  # in IR, a negative trip count means no limit
_HUGE = 2**28  # with a trip count far above this, the plugin may skip a loop
_VIEWS = {"Reshape", "Squeeze", "Unsqueeze", "Split", "VariadicSplit", "Slice", "Gather"}
_VIEWS |= {"Transpose", "Broadcast", "Convert"}  # no-op cases of these may alias their input too
_TRIP_COUNT_LAYERS = {"Reshape", "Squeeze", "Gather", "Select", "Minimum", "Maximum"}
_SEARCH_DEPTH = 4  # the most layers searched between a model input and a trip count
_NUMPY = {"auto_broadcast": "numpy"}


@writes(If)
def if_(b: LayerBuilder, op: If, condition: Tensor, *captured: Tensor) -> Replacement:
    inputs = [b.scalar(condition), *_without_constants(op.bodies, captured)]
    outputs = [PortLink(index, index) for index in range(len(b.root.outputs))]
    links = []
    for body, prefix in zip(op.bodies, ("then_", "else_"), strict=True):
        ports = [port for port, tensor in enumerate(body.inputs, 1) if tensor.consumers]
        for tensor in [tensor for tensor in body.inputs if not tensor.consumers]:
            _remove_input(body, tensor)
        links.append(BodyLinks(list(map(PortLink, ports, count())), outputs, prefix=prefix))
    if op.effect is Effect.STATEFUL:
        return b.layer_with_bodies("If", 8, inputs, op.bodies, links)
    olds = b.root.outputs
    facts = tuple(tensor.fact for tensor in olds)
    node = b.node(Layer(FORMAT, "If", "opset8", {}, facts, op.bodies, links=tuple(links)), *inputs)
    is_static = all(tensor.fact.static_shape is not None for tensor in (*inputs, *olds))
    return [
        new if is_static or not old.shape or _is_only_returned(old) else _through_slice(b, new)
        for old, new in zip(olds, node.outputs, strict=True)
    ]


def _is_only_returned(tensor: Tensor) -> bool:
    return all(isinstance(node.op, Result) for node in tensor.consumers)


def _through_slice(b: LayerBuilder, x: Tensor) -> Tensor:
    """Route an If's output through a full-range Slice, to keep its memory valid.

    The CPU plugin may reallocate that memory for a later node before the output has been read.
    It never does so across a node whose output shape depends on input values, as this Slice's does.
    """
    (shape,) = b.emit("ShapeOf", 1, [x], [Fact(DType.i64, [x.rank])])
    return b.emit("Slice", 8, [x, [0] * x.rank, shape, [1] * x.rank], [x.fact.without_values()])[0]


@writes(Loop)
def loop(
    b: LayerBuilder, op: Loop, limit: Tensor | None, going: Tensor, *inputs: Tensor
) -> Replacement:
    rows, initial = [row.fact for row in op.rows], inputs[: op.carried]
    rest = [*initial, *_without_constants(op.bodies, inputs[op.carried :])]
    always_runs = runs_at_least_once(limit.fact if limit else None, going.fact)
    stops_itself = op.body.outputs[0].fact.ints != (1,)
    keeps_initial = always_runs or _consume_every_state(op)
    layer = _loop_layer(op, [tensor.fact for tensor in b.root.outputs])
    limit, trips = _trips(b, limit and _saturated(b, limit), stops_itself)
    if always_runs or layer.stateful or (keeps_initial and not rows):
        return b.become(layer, trips, going, *rest)

    def run(inner: Builder) -> list[Tensor]:
        return inner.node(layer, trips, going, *rest).outputs

    def skip(inner: Builder) -> list[Tensor]:
        return [*initial, *(no_rows(inner, row, inputs) for row in rows)]

    if not keeps_initial:
        return b.branch(b(And(), going, b.less(0, limit)) if limit else going, run, skip)
    most = limit or b.constant(LONGEST)
    most = most if going.fact.ints == (1,) else b.minimum(most, _zero_or_huge(b, going))
    outputs = run(b)
    fresh = [_trimmed(b, stack, most, inputs) for stack in outputs[op.carried :]]
    return [*outputs[: op.carried], *fresh]


def _saturated(b: LayerBuilder, x: Tensor, depth: int = _SEARCH_DEPTH) -> Tensor:
    """Rebuild a trip count so that the i64 model inputs it comes from are clamped to `LONGEST`.

    The CPU plugin truncates an i64 input to 32 bits, except where the consumer is a Convert.
    """
    if isinstance(x.op, Parameter) and x.op.name and x.dtype is DType.i64:
        real, fits = (x.fact.with_dtype(dtype) for dtype in (DType.f32, DType.boolean))
        (whole,) = b.emit("Convert", 1, [x], [real], destination_type=DType.f32)
        (is_small,) = b.emit("Less", 1, b.alike(whole, LONGEST + 1), [fits], **_NUMPY)
        return b.emit("Select", 1, [is_small, x, LONGEST], [x.fact.without_values()], **_NUMPY)[0]
    if not depth or x.op.kind not in _TRIP_COUNT_LAYERS:
        return x
    operands = [_saturated(b, operand, depth - 1) for operand in x.operands]
    return x if operands == list(x.operands) else b(x.op, *operands)


def _trips(b: Builder, limit: Tensor | None, stops_itself: bool) -> tuple[Tensor | None, Tensor]:
    """The iteration limit clamped to at least 0 (None if unlimited), and IR's trip count for it."""
    entries = limit.fact.entries if limit else None
    least, most = (dims.lowest(entries[0]), dims.highest(entries[0])) if entries else (-1, LONGEST)
    if limit is None or least >= (_HUGE if stops_itself else LONGEST):
        return None, b.constant(_UNLIMITED)
    is_data = not entries or any(symbol.derived for symbol in dims.symbols_of(*entries))
    limit = limit if least >= 0 else b.maximum(limit, 0)
    if stops_itself and is_data and most >= _HUGE:
        return limit, b.select(b.less(limit, _HUGE), limit, _UNLIMITED)
    return limit, limit


def _zero_or_huge(b: LayerBuilder, flag: Tensor) -> Tensor:
    return b.gather(b.constant([0, LONGEST]), b.cast(flag, DType.i64))


def _trimmed(b: LayerBuilder, stack: Tensor, most: Tensor, inputs: Sequence[Tensor]) -> Tensor:
    """Slice a scan output to at most `most` rows, and restore the shape of its rows.

    After zero iterations, the CPU plugin returns stale rows from an earlier call, or empty rows.
    """
    fact = stack.fact.without_values()
    (rows,) = b.emit("Slice", 8, [stack, [0], b.vector([most]), [1]], [fact])
    if fact.shape is None or fact.with_shape(fact.shape[1:]).static_shape is not None:
        return rows
    # The Minimum hides that the shape is unchanged, or OpenVINO would remove the Reshape.
    (length,) = b.emit("Minimum", 1, [b.size(rows, 0), most], [Fact(DType.i64, ())], **_NUMPY)
    sizes = enumerate(row_sizes(b, fact.shape[1:], inputs), 1)
    target = b.vector([length, *(b.size(rows, axis) if n is None else n for axis, n in sizes)])
    return b.emit("Reshape", 1, [rows, target], [fact], special_zero=False)[0]


def _consume_every_state(op: Loop) -> bool:
    """Give each unused loop-carried input a dummy consumer. Returns False if that is impossible.

    The CPU plugin drops the initial value of a carried input that the body does not use.
    """
    body = LayerBuilder(op.body)
    iteration, *states = op.body.inputs
    for result, state in zip(op.body.results[1 : 1 + op.carried], states, strict=False):
        if not state.consumers:
            (value,) = result.inputs
            if state.dtype is not DType.f32 or state.shape is None or state.shape != value.shape:
                return False
            (never,) = body.emit("Less", 1, [iteration, 0], [Fact(DType.boolean, ())], **_NUMPY)
            result.rewire(body.emit("Select", 1, [never, state, value], [state.fact], **_NUMPY))
    return True


def _without_constants(bodies: Sequence[Graph], captures: Sequence[Tensor]) -> list[Tensor]:
    """Copy captured constants into the bodies, and return the remaining captures.

    The CPU plugin can crash on a constant that two bodies capture.
    """
    for body in bodies:
        for inner, outer in zip(body.inputs[::-1], reversed(captures), strict=False):
            if outer.weight is not None:
                body.replace(inner, LayerBuilder(body)(outer.op))
                _remove_input(body, inner)
    return [tensor for tensor in captures if tensor.weight is None]


def _remove_input(body: Graph, tensor: Tensor) -> None:
    body.inputs.remove(tensor)
    body.remove(tensor.producer)


def _loop_layer(op: Loop, facts: list[Fact]) -> Layer:
    body = LayerBuilder(op.body)
    iteration, *states = op.body.inputs
    for result, state in zip(op.body.results[1 : 1 + op.carried], states, strict=False):
        # The CPU plugin updates loop-carried values one by one, in place. One that aliases a body
        # input would be overwritten too early, so it is copied.
        if _is_view(result.inputs[0]) and result.inputs[0] is not state:
            result.rewire([_copied(body, result.inputs[0], iteration)])
    for result in op.body.results[1 + op.carried :]:  # IR concatenates on an existing axis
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
    """Force a copy: unsqueeze, then gather at an index 0 that the CPU plugin cannot fold."""
    (zero,) = body.emit("Minimum", 1, [iteration, 0], [Fact(DType.i64, ())], **_NUMPY)
    inputs = [_as_row(body, x), zero, body.constant(0)]
    return body.emit("Gather", 8, inputs, [x.fact.without_values()], batch_dims=0)[0]
