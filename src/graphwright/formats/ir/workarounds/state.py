"""State variables."""

from __future__ import annotations

from collections.abc import Callable

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import (
    dependent_copy,
    some_input,
    with_hidden_shape,
    with_open_size,
)
from graphwright.graph import DType, Graph, Node, Parameter, Result, Shape, Tensor
from graphwright.graph.search import upstream
from graphwright.ops.elementwise import Convert, Select
from graphwright.ops.shape import Reshaping, ShapeOf, Transpose
from graphwright.ops.slicing import Concat, Slice, Split
from graphwright.ops.state import Assign, ReadValue
from graphwright.rewrite import Replacement

# The types that the plugin lacks, and those in which it computes them.
_STORED_AS = {
    **dict.fromkeys((DType.i16, DType.u16, DType.u32, DType.i64, DType.u64), DType.i32),
    DType.f64: DType.f32,
}


@workaround(
    ReadValue,
    Assign,
    fault="Gives garbage, or crashes, on a variable of i16, u16, u32, i64, u64 or f64",
    remedy="A variable of i32 or f32, in which the plugin computes these types anyway",
    when="Always",
)
def variable_of_missing_type(
    b: Patcher, op: ReadValue | Assign, value: Tensor | None = None
) -> Replacement:
    node, dtype = b.root, b.root.output.dtype
    if (stored := _STORED_AS.get(dtype)) is None:
        return None
    if isinstance(op, ReadValue):
        node.op = op.replace(dtype=stored)
        b.warn(f"the variable {op.variable!r} is stored as {stored}, since OpenVINO lacks {dtype}")
    if value:
        node.rewire([b.cast(value, stored)])
    b.reroute(node.output, lambda output: b(Convert(dtype), output))
    node.output.fact = node.output.fact.without_values().with_dtype(stored)
    return node.outputs


@workaround(
    ReadValue,
    fault="Gives a variable the shape of its initial value, if that is computed for it alone or is "
    "not f32. A cache then stays empty",
    remedy="A copy of that value, whose size seems to depend on an input",
    when="The value has a static size where the variable's is dynamic",
)
def computed_initial_value(b: Patcher, op: ReadValue, first: Tensor | None = None) -> Replacement:
    if first is None or first.weight or b.is_own(first):
        return None
    if first.dtype is DType.f32 and len(first.consumers) > 1:
        return None
    pairs = enumerate(zip(first.shape or (), op.shape or (), strict=False))
    axes = [axis for axis, (size, allowed) in pairs if isinstance(size, int) and allowed is None]
    if not axes or not (source := some_input(b.graph)):
        return None
    if 2 not in axes and any(p.name == "beam_idx" for p in b.graph.parameters):
        b.warn("OpenVINO GenAI shortens a chat's cache along axis 2, which is not its length here")
    readers, opened = [user for user in first.consumers if isinstance(user.op, ReadValue)], first
    for axis in axes:
        opened = with_open_size(b, opened, axis, source)
    for reader in readers:
        reader.rewire([opened])
    return b.root.outputs


@workaround(
    Result,
    fault="Cannot compile an output of a type that it lacks, if that is only a cast of a variable",
    remedy="A copy before the output",
    when="Always",
)
def variable_as_wide_output(b: Patcher, op: Result, value: Tensor) -> Replacement:
    source = value
    while isinstance(source.op, Convert):
        (source,) = source.operands
    if value.dtype not in _STORED_AS or not isinstance(source.op, ReadValue):
        return None
    b.reroute(value, lambda x: dependent_copy(b, x, source))
    return b.root.outputs


@workaround(
    Assign,
    fault="Lets an input overwrite a variable, stores no constant, and cannot compile a variable "
    "that is never read or never changed",
    remedy="A copy of the new value, by a Gather whose index depends on the old one",
    when="The new value may share memory with an input, is the old one, or does not depend on it",
)
def assign_without_computation(b: Patcher, op: Assign, value: Tensor) -> Replacement:
    def reaches_old(is_passed: Callable[[Node], bool]) -> bool:
        return any(_reads(x.producer, op) for x in upstream(value, is_passed))

    is_input = any(isinstance(x.op, Parameter) for x in upstream(value, _may_run_in_place))
    is_computed = not is_input and not reaches_old(_may_be_view) and reaches_old(_passes_values)
    if is_computed or not (old := _old_value(b.graph, op)):
        return None
    b.root.rewire([dependent_copy(b, value, old)])
    return b.root.outputs


@workaround(
    Assign,
    fault="Gives empty outputs if a variable of dynamic shape is assigned a value of static shape",
    remedy="A Slice that keeps all of the value, and whose end is computed",
    when="Always",
)
def assign_of_static_shape(b: Patcher, op: Assign, value: Tensor) -> Replacement:
    if not value.shape:
        return None
    old = _old_value(b.graph, op)
    if old is None or not isinstance(old.op, ReadValue) or None not in (old.op.shape or [None]):
        return None
    varying = tuple(d for d, n in zip(value.shape, old.op.shape or (), strict=False) if n is None)
    grows = not {*dims.symbols_of(*varying)}.isdisjoint(dims.symbols_of(*old.dims))
    if grows or not _may_become_static(b.graph, varying):
        return None
    b.root.rewire([with_hidden_shape(b, value, old)])
    return b.root.outputs


def _passes_values(node: Node) -> bool:
    """The plugin resolves a Select with a constant condition, and may drop the variable so."""
    is_decided = isinstance(node.op, Select) and node.inputs[0].weight is not None
    return not is_decided and not isinstance(node.op, ShapeOf)


def _may_be_view(node: Node) -> bool:
    """Whether the plugin may drop the node, or let its output point into its input."""
    if isinstance(node.op, Convert):
        return node.inputs[0].dtype.is_float == node.op.to.is_float
    return isinstance(node.op, Reshaping | Transpose | Split | Slice)


def _may_run_in_place(node: Node) -> bool:
    """A Concat along a static axis has its inputs written straight into its output."""
    if isinstance(node.op, Concat) and node.graph and (shape := node.output.shape):
        return _is_written_static(node.graph, (shape[node.op.axis],))
    return _may_be_view(node)


def _is_written_static(graph: Graph, shape: Shape) -> bool:
    """With --reshapeable, a symbol can stand for a dim that the file declares as a number."""
    loose = {
        dim
        for x, parameter in zip(graph.inputs, graph.parameters, strict=True)
        for dim, declared in zip(x.shape or (), parameter.declared.shape or (), strict=False)
        if isinstance(declared, int)
    }
    return {*dims.symbols_of(*shape)} <= {*dims.symbols_of(*loose)}


def _may_become_static(graph: Graph, shape: Shape) -> bool:
    """A user may reshape the inputs to static sizes. A growing cache stays dynamic even then."""
    fed = (dim for x in graph.inputs for dim in x.shape or ())
    return {*dims.symbols_of(*shape)} <= {*dims.symbols_of(*fed)}


def _reads(node: Node, assign: Assign) -> bool:
    return isinstance(node.op, ReadValue) and node.op.variable == assign.variable


def _old_value(graph: Graph, assign: Assign) -> Tensor | None:
    return next((node.output for node in graph.nodes if _reads(node, assign)), None)
