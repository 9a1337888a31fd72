"""The part of reading that all formats share: cut, freeze, then lower node by node."""

from __future__ import annotations

from collections.abc import Callable, MutableMapping, Sequence
from math import inf
from typing import TypeAlias, TypeVar

import numpy as np

from graphwright.dims import Dim, SymbolTable
from graphwright.errors import GraphwrightError, InvalidModel, UsageError, unknown_name
from graphwright.formats.outline import Outline, SourceNode, producers, schedule
from graphwright.formats.request import DimSpec, InputSpec, Request, Span
from graphwright.graph import DType, Fact, Model, Tensor
from graphwright.graph.learning import Learner
from graphwright.ops.builder import Builder

P = TypeVar("P")
Scope: TypeAlias = MutableMapping[str, Tensor]
Lower: TypeAlias = Callable[[Builder, SourceNode[P], Scope], Sequence[Tensor | None]]
"""Builds one source node from the tensors in scope, and returns its outputs."""


def build_model(outline: Outline[P], request: Request, lower: Lower[P]) -> Model:
    inputs = _resolve_inputs(outline, request, lower)
    outputs = list(dict.fromkeys(request.outputs or outline.outputs))
    known = {*producers(outline.nodes), *inputs}
    for name in request.outputs:
        if name not in known:
            raise unknown_name("tensor", name, known)
    roots = outline.nodes if request.everything else () if request.outputs else outline.roots
    nodes = schedule(outline.nodes, outputs, inputs, roots)
    if request.inputs or request.outputs:
        read = {name for node in nodes for name in (*node.inputs, *node.implicit)}
        kept = {*read, *outputs, *(spec.name for spec in request.inputs)}
        inputs = {name: spec for name, spec in inputs.items() if name in kept}

    b = Builder()
    model = Model(b.graph)
    scope: Scope = {name: _add_input(b, spec) for name, spec in inputs.items()}
    learner = Learner(model)
    for node in nodes:
        b.created.clear()
        for name, tensor in lower_node(b, node, scope, lower).items():
            if name not in inputs:  # else it is cut, and the node is needed for another output
                scope[name] = tensor
                tensor.names.append(name)
        learner.absorb(b.created)
    b.origin = None
    for name in outputs:
        b.output(name, scope[name])
    learner.settle()
    return model


def lower_node(b: Builder, node: SourceNode[P], scope: Scope, lower: Lower[P]) -> dict[str, Tensor]:
    """Lower a node, and return its outputs by name. An error says which node it was."""
    b.origin = node.origin
    try:
        outputs = lower(b, node, scope)
    except GraphwrightError as error:
        raise error.within(node.origin) from error.__cause__
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"its inputs or attributes make no sense ({type(error).__name__}: {error})"
        hint = "If the model runs in its own framework, please report this."
        raise InvalidModel(cause, hint).within(node.origin) from error
    named = {}
    for index, name in enumerate(node.outputs):
        if name:
            tensor = outputs[index] if index < len(outputs) else None
            if tensor is None:
                raise InvalidModel(f"it has no output {index}, for {name!r}").within(node.origin)
            named[name] = tensor
    return named


def declared_fact(symbols: SymbolTable, spec: InputSpec) -> Fact:
    def dim_of(axis: int, dim: DimSpec) -> Dim:
        if isinstance(dim, int):
            return dim
        high = inf if dim.high is None else dim.high
        if dim.label is not None:
            return symbols.named(dim.label, dim.low, high)
        return symbols.unnamed(f"{spec.name}_{axis}", dim.low, high)

    shape = None if spec.shape is None else [dim_of(*pair) for pair in enumerate(spec.shape)]
    items = (declared_fact(symbols, spec.item),) if spec.item else ()
    return Fact(spec.dtype or DType.dynamic, shape, None, items)


def _add_input(b: Builder, spec: InputSpec) -> Tensor:
    if spec.value is None:
        return b.input(spec.name, declared_fact(b.graph.symbols, spec))
    tensor = b.constant(np.array(spec.value), spec.dtype)
    tensor.names.append(spec.name)
    return tensor


def _resolve_inputs(outline: Outline[P], request: Request, lower: Lower[P]) -> dict[str, InputSpec]:
    """The requested inputs, completed from the source, and then the source's other inputs."""
    declared = {spec.name: spec for spec in outline.inputs}
    inner = producers(outline.nodes) if request.inputs else {}
    inputs = {}
    for spec in request.inputs:
        if spec.name not in declared and spec.name not in inner:
            raise unknown_name("tensor", spec.name, [*declared, *inner])
        source = declared.get(spec.name) or _inner_spec(outline, spec, lower)
        shape = source.shape if spec.shape is None else spec.shape
        inputs[spec.name] = spec.replace(
            dtype=spec.dtype or source.dtype, shape=shape, item=source.item
        )
    return inputs | {name: spec for name, spec in declared.items() if name not in inputs}


def _inner_spec(outline: Outline[P], spec: InputSpec, lower: Lower[P]) -> InputSpec:
    """The type and shape that an inner tensor has in the whole model."""
    if spec.dtype is not None and spec.shape is not None:
        return spec
    fact = build_model(outline, Request(outputs=(spec.name,)), lower).graph.outputs[0].fact
    if (spec.dtype or fact.dtype) is DType.dynamic:
        raise UsageError(f"the type of {spec.name!r} is not known, so it must be given")
    if fact.shape is None:
        return InputSpec(spec.name, fact.dtype)
    shape = tuple(dim if isinstance(dim, int) else Span(str(dim)) for dim in fact.shape)
    return InputSpec(spec.name, fact.dtype, shape)
