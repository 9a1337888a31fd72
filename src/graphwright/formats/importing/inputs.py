"""A model's inputs, as the source declares them and as a request changes them."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from math import inf, prod
from typing import Any, TypeVar

import numpy as np

from graphwright.dims import Dim, SymbolTable
from graphwright.errors import UsageError
from graphwright.formats.importing.request import DimSpec, DynamicDim, InputSpec, Request
from graphwright.formats.importing.source_graph import SourceGraph
from graphwright.graph import Array, DType, Fact, Tensor
from graphwright.graph.facts import format_shape
from graphwright.ops.builder import Builder
from graphwright.record import Record

P = TypeVar("P")


class ModelInput(Record):
    spec: InputSpec
    inner_type: DType | None = None  # the type its consumers expect; a cast is added if needed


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


def spec_of(name: str, fact: Fact) -> InputSpec:
    """The input spec for a fact. Dims with equal formulas share one symbol."""

    def dim_of(dim: Dim) -> DimSpec:
        if isinstance(dim, int):
            return dim
        symbol = dim.symbol
        if symbol is None or symbol.derived:
            return DynamicDim(str(dim))
        high = None if symbol.high == inf else int(symbol.high)
        return DynamicDim(symbol.label, int(symbol.low), high)

    shape = None if fact.shape is None else tuple(map(dim_of, fact.shape))
    item = spec_of(name, fact.items[0]) if fact.items else None
    if item and len({other.shape for other in fact.items}) > 1:
        item = item.replace(shape=None)
    return InputSpec(name, fact.dtype, shape, item=item)


def dim_labels(specs: Iterable[InputSpec]) -> frozenset[str]:
    sizes = (dim for spec in specs for dim in spec.shape or ())
    return frozenset(dim.label for dim in sizes if isinstance(dim, DynamicDim) and dim.label)


def settle_inputs(
    source_graph: SourceGraph[P], request: Request, inner_spec: Callable[[InputSpec], InputSpec]
) -> dict[str, ModelInput]:
    """The source's inputs, then the cut tensors, keyed by the name that their consumers use."""
    declared = {spec.name: spec for spec in source_graph.inputs}
    inputs = {name: ModelInput(spec) for name, spec in declared.items()}
    for spec in request.inputs:
        key = source_graph.aliases.get(spec.name, spec.name)
        inputs[key] = _completed(spec, declared.get(key) or inner_spec(spec))
    for key, entry in inputs.items():
        if shape := request.resized.get(entry.spec.name):
            inputs[key] = entry.replace(spec=entry.spec.replace(shape=shape))
    return _with_shared_bounds(inputs) if request.inputs else inputs


def _completed(spec: InputSpec, source: InputSpec) -> ModelInput:
    expected = None if source.dtype is DType.dynamic else source.dtype
    dtype = spec.dtype or source.dtype
    if expected and dtype and dtype is not expected and not (dtype.is_real and expected.is_real):
        raise UsageError(
            f"{spec.name!r} is {expected}, and an input of type {dtype} cannot be cast to it"
        )
    shape = source.shape if spec.shape is None else spec.shape
    if spec.shape and source.shape and len(spec.shape) == len(source.shape):
        pairs = zip(spec.shape, source.shape, strict=True)  # a ? keeps a dim's name
        shape = tuple(
            DynamicDim(o.label) if n == DynamicDim() and type(o) is DynamicDim else n
            for n, o in pairs
        )
    return ModelInput(spec.replace(dtype=dtype, shape=shape, item=source.item), expected)


def _with_shared_bounds(inputs: dict[str, ModelInput]) -> dict[str, ModelInput]:
    """Intersect the bounds given for each dim label, and apply them wherever it occurs."""
    spans: dict[str | None, DynamicDim] = {}
    for dim in (dim for entry in inputs.values() for dim in entry.spec.shape or ()):
        if isinstance(dim, DynamicDim) and dim.label is not None:
            other = spans.get(dim.label, dim)
            highs = [high for high in (dim.high, other.high) if high is not None]
            span = spans[dim.label] = DynamicDim(
                dim.label, max(dim.low, other.low), min(highs, default=None)
            )
            if span.high is not None and span.low > span.high:
                raise UsageError(f"no size fits all the bounds that {dim.label!r} is given")

    def bounded(spec: InputSpec) -> InputSpec:
        sizes = (
            spans.get(d.label, d) if isinstance(d, DynamicDim) else d for d in spec.shape or ()
        )
        return spec.replace(shape=spec.shape and tuple(sizes))

    return {key: entry.replace(spec=bounded(entry.spec)) for key, entry in inputs.items()}


def in_order(inputs: dict[str, ModelInput], listed: Iterable[str]) -> dict[str, ModelInput]:
    """Order the inputs as `listed`, if that names all of them."""
    places = {name: index for index, name in enumerate(listed)}
    if not all(entry.spec.name in places for entry in inputs.values()):
        return inputs
    return dict(sorted(inputs.items(), key=lambda item: places[item[1].spec.name]))


def add_input(b: Builder, entry: ModelInput, loose: Container[tuple[str, int]]) -> Tensor:
    """Add an input, or a constant if it is frozen.

    A static dim at a `loose` axis is declared as given, but inference sees a symbol.
    """
    spec, symbols = entry.spec, b.graph.symbols
    if spec.value is not None:
        tensor = b.constant(_frozen(spec))
        tensor.names.append(spec.name)
    else:
        tensor = b.input(spec.name, declared_fact(symbols, spec))
        axes = [axis for axis in range(len(spec.shape or ())) if (spec.name, axis) in loose]
        if axes:
            shape = list(tensor.dims)
            for axis in axes:
                shape[axis] = symbols.unnamed(f"{spec.name}_{axis}", int(shape[axis] != 0))
            tensor.fact = tensor.fact.with_shape(shape)
    return b.cast(tensor, entry.inner_type or tensor.dtype)


def _frozen(spec: InputSpec) -> Array:
    values = _typed(spec.name, spec.value, spec.dtype)
    if spec.shape is None:
        return values
    shape = [dim if isinstance(dim, int) else 1 for dim in spec.shape]
    free = [axis for axis, dim in enumerate(spec.shape) if isinstance(dim, DynamicDim)]
    if values.ndim == len(shape) > 1:
        shape = [values.shape[axis] if axis in free else size for axis, size in enumerate(shape)]
    elif len(free) == 1 and 0 not in shape:
        shape[free[0]] = values.size // prod(shape)
    if prod(shape) != values.size or (values.ndim > 1 and list(values.shape) != shape):
        wanted = format_shape(dim if isinstance(dim, int) else "?" for dim in spec.shape)
        raise UsageError(
            f"{spec.name!r} has the shape {wanted}, which {values.size} values do not fill",
            "Give its shape with the values, as in x[2,2]->[1,2,3,4].",
        )
    return values.reshape(shape)


def _typed(name: str, value: Any, dtype: DType | None) -> Array:
    """Convert a frozen value to `dtype`. Any change but float rounding is an error."""
    if dtype is DType.string:
        return np.array(value, object).astype(str)
    given = np.array(value)
    if dtype in (None, DType.dynamic) and given.dtype.kind in "biuf":
        dtype = DType.f32 if given.dtype.kind == "f" else DType.of(given.dtype)
    if dtype is not None and dtype.is_real and given.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            typed = given.astype(dtype.numpy)
        if dtype.is_float:
            fits = np.array_equal(np.isfinite(typed), np.isfinite(given))
        else:
            fits = typed.tolist() == given.tolist()
        if fits:
            return typed
    raise UsageError(f"{name!r} is {dtype}, which cannot hold the value {value!r}")
