"""Running a model in NumPy on named inputs, which are checked against its declared facts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphwright import dims
from graphwright.dims import Dim
from graphwright.errors import UsageError, unknown_name
from graphwright.graph import DType, Fact, Model, Tensor
from graphwright.graph.checks import check_wiring
from graphwright.graph.execution import Program


def evaluate(
    model: Model, inputs: Mapping[str, Any], outputs: Sequence[str] | None = None
) -> dict[str, Any]:
    """Run a model in NumPy, and return a dict of arrays by name.

    `inputs` maps each input's name to an array of its declared type and shape. `outputs` lists the
    tensors to compute: model outputs or intermediate tensors, by name. With None, the result has
    all the model's outputs. An input that the chosen tensors do not need may be left out.
    """
    graph = model.graph
    check_wiring(graph)
    names = graph.output_names if outputs is None else outputs
    program = Program(graph, None if outputs is None else _named(model, outputs))
    declared = {parameter.name: parameter.declared for parameter in graph.parameters}
    for name in sorted(inputs.keys() - declared.keys()):
        raise unknown_name("input", name, declared)
    sizes: dict[Dim, tuple[int, str]] = {}
    values = []
    for tensor, (name, fact) in zip(graph.inputs, declared.items(), strict=True):
        if name not in inputs and tensor in program.needed_inputs:
            raise UsageError(f"the input {name!r} is missing; expected {fact}")
        values.append(_checked(name, inputs[name], fact, sizes) if name in inputs else None)
    return dict(zip(names, map(_writable, program.run(values)), strict=True))


def _named(model: Model, names: Sequence[str]) -> list[Tensor]:
    graph = model.graph
    tensors = model.tensors() | dict(zip(graph.output_names, graph.outputs, strict=True))
    for name in names:
        if name not in tensors:
            raise unknown_name("tensor", name, tensors)
    return [tensors[name] for name in names]


def _checked(name: str, value: Any, fact: Fact, sizes: dict[Dim, tuple[int, str]]) -> Any:
    if fact.dtype is DType.optional:
        return [] if value is None else [_checked(name, value, fact.items[0], {})]
    if fact.dtype is DType.list:
        return [_checked(name, item, fact.items[0], {}) for item in value]
    array = np.asarray(value)
    given = Fact(DType.of(array.dtype), array.shape)
    shape = array.shape if fact.shape is None else fact.shape
    if (
        fact.dtype not in (given.dtype, DType.dynamic)
        or len(shape) != array.ndim
        or any(map(dims.differ, shape, array.shape))
    ):
        raise UsageError(f"the input {name!r} is {given}; expected {fact}")
    for dim, size in zip(shape, array.shape, strict=True):
        first, where = sizes.setdefault(dim, (size, name))
        if first != size:
            raise UsageError(
                f"the input {name!r} is {given}; expected {fact}, "
                f"where {dim} is {first} as in the input {where!r}"
            )
    return array.astype(object) if given.dtype is DType.string else array


def _writable(value: Any) -> Any:
    """The caller may write to a result, so it must not be a view of a weight."""
    if isinstance(value, list):
        return [_writable(item) for item in value]
    return value if value.flags.writeable else value.copy()
