"""If and Loop. Most of these edit the node in place, in the order of this module."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import starmap
from math import inf

from graphwright import dims
from graphwright.formats.exporting.marks import marks_of
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import gathered_copy, some_input, with_open_size
from graphwright.formats.ir.workarounds.declared import declared_shape
from graphwright.formats.ir.workarounds.views import hosts, viewed
from graphwright.formats.ir.write.control import HUGE, OpenEndedLoop, at_least_zero, remove_input
from graphwright.graph import DType, Effect, Node, Parameter, Result, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.control import LONGEST, ControlFlow, If, Loop, runs_at_least_once
from graphwright.ops.elementwise import And, Convert, Less, Maximum, Minimum, Select
from graphwright.ops.shape import Reshape, Reshaping, ShapeOf
from graphwright.ops.slicing import Concat, Gather, Slice
from graphwright.ops.support.bodies import no_rows, row_sizes
from graphwright.passes.captures import capturing_ports
from graphwright.rewrite import Replacement

_PICK_A_COUNT = Reshaping, Gather, Select, Minimum, Maximum
_NATIVE = DType.f32, DType.i32, DType.i8, DType.u8
_SEARCH_DEPTH = 4  # the most nodes searched between a model input and a trip count


@workaround(
    If,
    Loop,
    fault="Can crash on a constant that two bodies capture",
    remedy="A copy of the constant in each body",
    when="A body captures a constant",
)
def captured_constant(b: Patcher, op: ControlFlow, *inputs: Tensor | None) -> Replacement:
    return b.root.outputs if _copy_constants(b, b.root) else None


def _copy_constants(b: Patcher, node: Node) -> bool:
    op, first = node.op, capturing_ports(node).start
    captures = node.inputs[first:]
    if not any(tensor.weight for tensor in captures):
        return False
    for body in op.bodies:
        for inner, outer in zip(body.inputs[-len(captures) :], captures, strict=True):
            if outer.weight:
                body.replace(inner, b.inside(body)(outer.op))
                remove_input(body, inner)
        for nested in [n for n in body.nodes if isinstance(n.op, ControlFlow)]:
            _copy_constants(b, nested)
    b.released += captures
    node.rewire([*node.inputs[:first], *(tensor for tensor in captures if not tensor.weight)])
    return True


@workaround(
    If,
    fault="May reuse the memory of an If's output before it has been read",
    remedy="A Slice of the whole output",
    when="The If has a dynamic shape, and a layer reads the output",
)
def if_output_memory(b: Patcher, op: If, *inputs: Tensor) -> Replacement:
    """Memory is never reused across a node whose shape depends on values, as this Slice's does."""
    outputs = b.root.outputs
    is_static = all(tensor.fact.static_shape is not None for tensor in (*inputs, *outputs))
    if is_static or op.effect is Effect.STATEFUL:
        return None

    def sliced(x: Tensor) -> Tensor:
        whole = Slice(tuple(range(x.rank)), (1,) * x.rank)
        return b.sealed(whole, x, b.vector([0] * x.rank), b.sealed(ShapeOf(), x))

    def is_read(x: Tensor) -> bool:
        """The plugin adds a Convert before an output of a type that it lacks."""
        return any(not isinstance(n.op, Result) or x.dtype not in _NATIVE for n in _others(b, x))

    exposed = [x for x in outputs if x.shape and is_read(x)]
    for tensor in exposed:
        b.reroute(tensor, sliced)
    return outputs if exposed else None


def _others(b: Patcher, x: Tensor) -> list[Node]:
    """The consumers that this workaround did not build."""
    return [node for node in x.consumers if not any(map(b.is_own, node.outputs))]


@workaround(
    Loop,
    fault="Keeps the low 32 bits of a trip count that is fed, so that 2⁶³ − 1 runs no trips",  # noqa: RUF001
    remedy="A comparison in f32, which sees the whole number",
    when="The count is an i64 input, or is picked from one",
)
def fed_trip_count(b: Patcher, op: Loop, limit: Tensor | None, *rest: Tensor) -> Replacement:
    saturated = limit and _saturated(b, limit, _SEARCH_DEPTH)
    return None if saturated is limit else b.become(op, saturated, *rest)


def _saturated(b: Patcher, x: Tensor, depth: int) -> Tensor:
    """Rebuild `x` from clamped inputs. Only a Convert sees all 64 bits of an input."""
    if isinstance(x.op, Parameter) and x.op.name and x.dtype is DType.i64:
        is_small = b.sealed(Less(), *b.alike(b.sealed(Convert(DType.f32), x), LONGEST + 1))
        return b.sealed(Select(), is_small, x, b.constant(LONGEST))
    if not depth or b.is_own(x) or not isinstance(x.op, _PICK_A_COUNT):
        return x
    operands = [_saturated(b, operand, depth - 1) for operand in x.operands]
    return x if operands == x.operands else b(x.op, *operands)


@workaround(
    Loop,
    fault="May skip a loop whose trip count is far above 2²⁸",
    remedy="No limit, from 2²⁸ on",
    when="The loop has a condition too, and the count may be that large",
)
def huge_trip_count(b: Patcher, op: Loop, limit: Tensor | None, *rest: Tensor) -> Replacement:
    if limit is None or isinstance(op, OpenEndedLoop) or op.body.outputs[0].fact.ints == (1,):
        return None
    limit = _as_first_written(limit)
    entries = limit.fact.entries
    if entries and dims.lowest(entries[0]) >= HUGE:
        return b.become(op, None, *rest)
    if entries:
        is_data = any(symbol.derived for symbol in dims.symbols_of(*entries))
        if not is_data or dims.highest(entries[0]) < HUGE:
            return None
    return b.become(OpenEndedLoop(op.body, op.carried), limit, *rest)


def _as_first_written(limit: Tensor) -> Tensor:
    """Undo the two Selects that writing an OpenEndedLoop and reading it back add to its limit."""
    match limit:
        case Tensor(
            Select(),
            [Tensor(Less(), [count, zero]), no_limit, Tensor(Select(), [is_small, x, negative])],
        ) if count is limit.operands[2] and isinstance(is_small.op, Less):
            compared, bound = is_small.operands
            numbers = [t.fact.scalar for t in (zero, bound, negative)]
            if compared is x and numbers == [0, HUGE, -1] and (no_limit.fact.scalar or 0) >= HUGE:
                return x if dims.at_least((x.fact.entries or [-1])[0], 0) else limit
    return limit


@workaround(
    Loop,
    fault="Drops the initial value of a carried input that the body does not read",
    remedy="A Select that seems to read it, or else an If around the loop",
    when="The loop may run no trips",
)
def unread_loop_state(
    b: Patcher, op: Loop, limit: Tensor | None, going: Tensor, *inputs: Tensor
) -> Replacement:
    unread = [(result, state) for result, state in _back_edges(op) if not state.consumers]
    if not unread or runs_at_least_once(limit.fact if limit else None, going.fact):
        return None
    if all(_is_selectable(state, result.inputs[0]) for result, state in unread):
        body = b.inside(op.body)
        never = body.sealed(Less(), op.body.inputs[0], body.constant(0))
        for result, state in unread:
            result.rewire([body.sealed(Select(), never, state, result.inputs[0])])
        return b.root.outputs
    return _unless_skipped(b, op, limit, going, inputs)


@workaround(
    Loop,
    fault="Gives a carried value the body's static shape, even if the loop runs no trips",
    remedy="An If around the loop",
    when="The loop may run no trips, and a value starts with another size than the body gives it",
)
def shape_after_no_trips(
    b: Patcher, op: Loop, limit: Tensor | None, going: Tensor, *inputs: Tensor
) -> Replacement:
    if runs_at_least_once(limit.fact if limit else None, going.fact) or _is_guarded(b):
        return None
    pairs = (
        pair
        for first, later in _first_and_later(op, inputs)
        for pair in zip(first.shape or (), later.shape or (), strict=False)
    )
    if not any(isinstance(new, int) and old != new for old, new in pairs):
        return None
    return _unless_skipped(b, op, limit, going, inputs)


def _is_guarded(b: Patcher) -> bool:
    return "unread-loop-state" in marks_of(b.root.origin)


def _first_and_later(op: Loop, inputs: Sequence[Tensor]) -> Iterator[tuple[Tensor, Tensor]]:
    """Each carried value before the loop, and after a trip."""
    return zip(inputs, op.body.outputs[1 : 1 + op.carried], strict=False)


def _unless_skipped(
    b: Patcher, op: Loop, limit: Tensor | None, going: Tensor, inputs: Sequence[Tensor]
) -> Replacement:
    """The loop in a branch that is taken only if it runs a trip."""
    if op.effect is Effect.STATEFUL:
        return None

    def run(inner: Builder) -> list[Tensor]:
        return inner.node(op, limit, going, *inputs).outputs

    def skip(inner: Builder) -> list[Tensor]:
        return [*inputs[: op.carried], *(no_rows(inner, row.fact, inputs) for row in op.rows)]

    return b.branch(b(And(), going, b.less(0, limit)) if limit else going, run, skip)


def _is_selectable(state: Tensor, value: Tensor) -> bool:
    return state.dtype is DType.f32 and state.shape is not None and state.shape == value.shape


def _back_edges(op: Loop) -> list[tuple[Node, Tensor]]:
    """The body's Result and input for each loop-carried value."""
    carried = slice(1, 1 + op.carried)
    return list(zip(op.body.results[carried], op.body.inputs[carried], strict=True))


@workaround(
    Loop,
    fault="Updates loop-carried values one by one, in place",
    remedy="A Gather that forces a copy",
    when="A carried value is another input of the body, a view of one, or computed in its memory",
)
def aliased_loop_state(b: Patcher, op: Loop, *inputs: Tensor | None) -> Replacement:
    states = {state for _, state in _back_edges(op)}
    aliased = [
        result
        for result, state in _back_edges(op)
        if (x := result.inputs[0]) is not state
        and not b.is_own(x)
        and (isinstance(viewed(x).op, Parameter) or hosts(x) & (states - {state}))
    ]
    body = b.inside(op.body)
    for result in aliased:
        result.rewire([gathered_copy(body, result.inputs[0], op.body.inputs[0])])
    return b.root.outputs if aliased else None


@workaround(
    Loop,
    fault="Keeps the first shape of a carried value unless it can prove a change, "
    "and then fails or leaves rows unwritten",
    remedy="A Gather that keeps all of the first value, and whose length is computed",
    when="A value does not keep a first size that has a bound, or the loop has scan outputs",
)
def reshaped_loop_state(
    b: Patcher, op: Loop, limit: Tensor | None, going: Tensor, *inputs: Tensor
) -> Replacement:
    if (source := some_input(b.graph)) is None:
        return None
    firsts = list(inputs)
    for place, (x, later) in enumerate(_first_and_later(op, inputs)):
        for axis in () if b.is_own(x) else _changing_axes(x, later):
            if op.rows or dims.highest(declared_shape(b.model, x)[axis]) < inf:
                firsts[place] = with_open_size(b, firsts[place], axis, source)
    if firsts == list(inputs):
        return None
    b.root.rewire([*b.root.inputs[:2], *firsts])
    return b.root.outputs


def _changing_axes(first: Tensor, later: Tensor) -> list[int]:
    olds, news = first.shape or (), later.shape or ()
    return [axis for axis, old in enumerate(olds) if len(olds) != len(news) or old != news[axis]]


@workaround(
    Loop,
    fault="Returns stale or misshapen rows from a loop that runs no trips",
    remedy="A Slice to the trip count, and a Reshape or an If if the rows are dynamic",
    when="A loop with scan outputs may run no trips",
)
def stale_loop_rows(
    b: Patcher, op: Loop, limit: Tensor | None, going: Tensor, *inputs: Tensor
) -> Replacement:
    stacks = [stack for stack in b.root.outputs[op.carried :] if _others(b, stack)]
    always_runs = runs_at_least_once(limit.fact if limit else None, going.fact)
    if not stacks or always_runs or op.effect is Effect.STATEFUL:
        return None
    if any(map(_is_joined_to_other_rows, stacks)):
        return _unless_skipped(b, op, limit, going, inputs)
    most = at_least_zero(b, limit) if limit else b.constant(LONGEST)
    if going.fact.ints != (1,):
        most = b.minimum(most, b.gather(b.constant([0, LONGEST]), b.cast(going, DType.i64)))
    for stack in stacks:
        b.reroute(stack, partial(_trimmed, b, most, inputs))
    return b.root.outputs


def _is_joined_to_other_rows(stack: Tensor) -> bool:
    """A Concat would see the misshapen rows, even behind a Reshape."""
    is_dynamic = not all(isinstance(dim, int) for dim in (stack.shape or ())[1:])
    return is_dynamic and any(isinstance(node.op, Concat) for node in stack.consumers)


def _trimmed(b: Patcher, most: Tensor, inputs: Sequence[Tensor], stack: Tensor) -> Tensor:
    """At most `most` rows of a scan output, with their shape restored."""
    fact, rows = stack.fact, b.sealed(Slice((0,), (1,)), stack, b.vector([0]), b.vector([most]))
    rows.fact = fact.without_values()
    if fact.shape is None or fact.with_shape(fact.shape[1:]).static_shape is not None:
        return rows

    # If the rows themselves were measured, OpenVINO would take their other sizes from there too.
    inner = tuple(range(1, len(fact.shape)))
    zeros = b.vector([0] * len(inner))
    hollow = b.sealed(Slice(inner, (1,) * len(inner)), rows, zeros, zeros)
    length = b.gather(b.sealed(ShapeOf(), hollow), 0)

    def restored(axis: int, size: Size | None) -> Size:
        """The Minimum hides that a size is unchanged, or OpenVINO would remove the Reshape."""
        size = b.size(rows, axis) if size is None else size
        return size if isinstance(size, int) else b.sealed(Minimum(), size, b.constant(LONGEST))

    sizes = enumerate([length, *row_sizes(b, fact.shape[1:], inputs)])
    return b.sealed(Reshape(), rows, b.vector(starmap(restored, sizes)))
