"""Turning an input and an output into a variable, which the runtime keeps between calls."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping

from graphwright import dims
from graphwright.dims import Dim, Expr
from graphwright.errors import InvalidModel, UsageError
from graphwright.graph import Fact, Graph, Model, Node, Parameter, Tensor
from graphwright.graph.constraints import ConstraintSolver
from graphwright.graph.propagation import propagate
from graphwright.graph.search import downstream, upstream
from graphwright.ops.builder import Builder, Size
from graphwright.ops.quantization import Dequantize, Quantize, Scaled
from graphwright.ops.state import Assign, ReadValue
from graphwright.ops.support.axes import with_dim


def part_growing_dims(model: Model, pairs: Mapping[str, str]) -> None:
    """Give a cache's length its own symbol, since it cannot stay equal to another input's dim."""
    graph = model.graph
    uses = Counter(dim for x in graph.inputs for dim in x.shape or ())
    outputs, parted = dict(zip(graph.output_names, graph.outputs, strict=True)), []
    for x, parameter in zip(graph.inputs, graph.parameters, strict=True):
        later = outputs[pairs[parameter.name]].shape if parameter.name in pairs else None
        for axis, (old, new) in enumerate(zip(x.shape or (), later or (), strict=False)):
            is_named = isinstance(parameter.declared.dims[axis], Expr)
            if is_named and isinstance(old, Expr) and uses[old] > 1 and new != old:
                own = graph.symbols.unnamed(f"{parameter.name}_{axis}")
                x.fact = x.fact.with_shape(with_dim(x.dims, axis, own))
                parted.append(x)
    if parted:
        solver = ConstraintSolver(model)
        solver.absorb(propagate(graph, graph.nodes, keep_known=False))
        solver.settle()


def quantization_notes(graph: Graph, pairs: Mapping[str, str]) -> Iterator[str]:
    """A variable holds stored integers, which may not mean what a quantised state should."""
    inputs = {p.name: x for p, x in zip(graph.parameters, graph.inputs, strict=True)}
    outputs = dict(zip(graph.output_names, graph.outputs, strict=True))
    for name, output in pairs.items():
        readers = (user for x in downstream(inputs[name], _keeps_levels) for user in x.consumers)
        writers = (y.producer for y in upstream(outputs[output], _keeps_levels))
        read, written = _levels(readers, Dequantize), _levels(writers, Quantize)
        if zero := next((zero for _, zero in read if zero), 0):
            yield (
                f"the variable {name!r} starts at the integer 0, but its zero point is {zero:g}; "
                "fill it with that through query_state() to start from zeros"
            )
        if read and written and set(read).isdisjoint(written):
            yield (
                f"{output!r} has another scale or zero point than {name!r}, but its integers are "
                "fed back as they are; keep the two as ports to rescale them"
            )


def _keeps_levels(node: Node) -> bool:
    return not isinstance(node.op, Scaled) and all(
        x.dtype is y.dtype for x in node.inputs[:1] for y in node.outputs
    )


def _levels(nodes: Iterable[Node], kind: type[Scaled]) -> list[tuple[float, float]]:
    """The scale and the zero point of each node of this kind that has one of each."""
    found = []
    for node in nodes:
        if isinstance(node.op, kind):
            scale, zero, *_ = *(x.fact.scalar for x in node.inputs[1:]), 0
            if scale is not None and zero is not None:
                found.append((scale, zero))
    return found


def make_stateful(graph: Graph, pairs: Mapping[str, str]) -> None:
    """Replace each input-output pair with a variable, named after the input and starting at 0."""
    inputs = {p.name: (x, p.declared) for p, x in zip(graph.parameters, graph.inputs, strict=True)}
    results = dict(zip(graph.output_names, graph.results, strict=True))
    leaving = {results[name] for name in pairs.values()}
    graph.inputs = [x for name, (x, _) in inputs.items() if name not in pairs]
    graph.results = [result for result in graph.results if result not in leaving]
    if not graph.results:
        raise UsageError("every output would become state, but a model needs one")
    b = Builder(graph)
    used = {dim for node in graph.nodes for y in node.outputs for dim in y.shape or ()}
    for name, output in pairs.items():
        (old, declared), value = inputs[name], results[output].inputs[0].fact
        if not _is_assignable(declared, value):
            raise UsageError(
                f"{name!r} is {declared}, so it cannot take {output!r}, which is {value}"
            )
        sizes = _initial_sizes(b, name, old, declared, value, used)
        # OpenVINO cannot compile an initial value that depends on an input, so dynamic dims start
        # at 1, and the state is broadcast after ReadValue.
        zeros = b.full([size if isinstance(size, int) else 1 for size in sizes], 0, old.dtype)
        shape = tuple(dim if isinstance(dim, int) else None for dim in declared.dims)
        state = b(ReadValue(name, old.dtype, shape), zeros)
        if not all(isinstance(size, int) for size in sizes):
            state = b.expand(state, [1 if isinstance(size, int) else size for size in sizes])
        state.fact = old.fact
        graph.replace(old, state)
        graph.remove(old.producer)
        b(Assign(name), results[output].inputs[0])
    for result in leaving:
        graph.remove(result)


def _is_assignable(state: Fact, value: Fact) -> bool:
    if state.dtype is not value.dtype or not state.dtype.is_real:
        return False
    if value.shape is None:
        return True
    pairs = zip(state.dims, value.shape, strict=False)
    return state.rank == value.rank and not any(
        type(a) is int and dims.differ(a, b) for a, b in pairs
    )


def _initial_sizes(
    b: Builder, name: str, old: Tensor, declared: Fact, value: Fact, used: Container[Dim]
) -> list[Size]:
    """The initial shape of a variable.

    A dynamic dim is read from another input that has it, or that it is broadcast with: `used` holds
    the dims of all tensors. One that grows, as in a KV cache, is 0.
    """
    others = reversed(b.graph.inputs)
    fed = {d: (x, a) for x in others for a, d in enumerate(x.shape or ()) if isinstance(d, Expr)}

    def size(axis: int, dim: Dim) -> Size:
        if isinstance(fixed := declared.dims[axis], int):
            return fixed
        if isinstance(dim, int):
            return dim
        later = None if value.shape is None else value.shape[axis]
        for other in [dim] if dim in fed else fed:
            if dims.broadcast(dim, other) in used:
                return b.size(*fed[other])
        if isinstance(later, int) and not _may_be_empty(b.graph, name, axis):
            return later
        if dims.lowest(dim) > 0 or later in (None, dim):
            raise UsageError(
                f"the initial size of axis {axis} of {name!r} is not known",
                "Give it a number, or the name of a dim of another input, with --input.",
            )
        return 0

    return [size(axis, dim) for axis, dim in enumerate(old.dims)]


def _may_be_empty(graph: Graph, name: str, axis: int) -> bool:
    """Whether the model accepts this input with no elements along the axis."""
    trial = graph.copy()
    (x,) = (n.output for n in trial.nodes if isinstance(n.op, Parameter) and n.op.name == name)
    x.fact = x.fact.with_shape(with_dim(x.dims, axis, 0))
    try:
        propagate(trial, x.consumers, keep_known=False)
    except InvalidModel:
        return False
    return True
