"""Turning an input and an output into a variable, which the runtime keeps between calls."""

from __future__ import annotations

from collections.abc import Mapping

from graphwright import dims
from graphwright.dims import Dim
from graphwright.errors import UsageError
from graphwright.graph import Fact, Graph, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.state import Assign, ReadValue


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
    for name, output in pairs.items():
        (old, declared), value = inputs[name], results[output].inputs[0].fact
        if not _is_assignable(declared, value):
            raise UsageError(
                f"{name!r} is {declared}, so it cannot take {output!r}, which is {value}"
            )
        sizes = _initial_sizes(b, name, old, declared, value)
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


def _initial_sizes(b: Builder, name: str, old: Tensor, declared: Fact, value: Fact) -> list[Size]:
    """The initial shape of a variable.

    A dynamic dim is read from another input that has it. One that grows, as in a KV cache, is 0.
    """

    def size(axis: int, dim: Dim) -> Size:
        if isinstance(fixed := declared.dims[axis], int):
            return fixed
        if isinstance(dim, int):
            return dim
        for other in b.graph.inputs:
            if dim in (other.shape or ()):
                return b.size(other, other.dims.index(dim))
        if dims.lowest(dim) > 0 or value.shape is None or value.shape[axis] == dim:
            raise UsageError(
                f"the initial size of axis {axis} of {name!r} is not known",
                "Give it a number, or the name of a dim of another input, with --input.",
            )
        return 0

    return [size(axis, dim) for axis, dim in enumerate(old.dims)]
