"""`--batch`: changing a model's batch size, even where it is hard-coded in constants."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf
from typing import TypeAlias

from graphwright.dims import Dim, Expr
from graphwright.errors import GraphwrightError, UsageError
from graphwright.formats.importing import option_syntax
from graphwright.formats.importing.inputs import spec_of
from graphwright.formats.importing.request import DimSpec, DynamicDim, Request
from graphwright.graph import Graph, Model
from graphwright.passes import preprocess
from graphwright.passes.rebatch import Repair
from graphwright.pipeline.options import LoadOptions
from graphwright.pipeline.port_options import (
    Layouts,
    about_port,
    parsed_layouts,
    state_pairs,
    with_state_ports,
)

Axes: TypeAlias = dict[str, list[int]]  # by input name


def with_batch(model: Model, options: LoadOptions, read: Callable[[Request], Model]) -> Model:
    """The model with the new batch size, repaired if any input has the old one hard-coded."""
    options = with_state_ports(model, options)
    request, batch = options.request, option_syntax.parse_dim(str(options.batch))
    if batch == 0:
        raise UsageError("the batch must be above 0")
    if batch == DynamicDim():
        batch = DynamicDim("batch")  # one symbol for all inputs
    axes = batch_axes(model.graph, options.batch_axis, parsed_layouts(model.graph, options))
    shapes = {p.name: spec_of(p.name, p.declared).shape or () for p in model.graph.parameters}

    def read_with(size: DimSpec, *, reshapeable: bool = request.reshapeable) -> Model:
        resized = {
            name: tuple(size if a in axes.get(name, ()) else dim for a, dim in enumerate(shape))
            for name, shape in shapes.items()
        }
        return read(request.replace(resized=resized, reshapeable=reshapeable))

    # With --reshapeable, `model` has symbols for its static dims.
    source = read(request.replace(reshapeable=False)) if request.reshapeable else model
    sizes = _batch_sizes(source.graph, axes)
    baked = _baked_size(sizes)
    if baked is None or baked == batch:
        return read_with(batch)  # the source itself says what such a batch gives
    if set(sizes.values()) != {baked}:
        source = read_with(baked, reshapeable=False)
    fed_back = {y: x for x, y in state_pairs(source.graph, options.state).items()}
    repair = Repair(source, _one_axis_each(axes), baked, fed_back)
    if request.reshapeable:
        with suppress(GraphwrightError):  # it cannot be read with another batch
            if repair.agrees_with(read_with(DynamicDim("batch", 1), reshapeable=False)):
                model = read_with(batch)
                model.notes += repair.notes
                return model
        source.notes.append(
            "only the batch can be reshaped, since the model had its size hard-coded"
        )
    model = repair.model(_as_dim(batch, source.graph))
    model.notes = source.notes + repair.notes
    return model


def batch_axes(graph: Graph, axis: int | None, layouts: Layouts) -> Axes:
    """Where each input has the batch: by its layout, else at `axis`, else first; and by name."""
    facts = {p.name: p.declared for p in graph.parameters if not p.declared.items}
    given, firsts = {}, {}
    for name, fact in facts.items():
        with about_port("input", name):
            if not fact.rank:
                continue
            layout = layouts[name][0] if name in layouts else ("...",)
            labels = preprocess.axis_labels(layout, fact.rank)
        if "n" in labels:
            given[name] = labels.index("n")
        elif axis is None and labels[0].startswith("?"):
            firsts[name] = fact.dims[0]
        elif axis is not None and -fact.rank <= axis < fact.rank and labels[axis].startswith("?"):
            given[name] = axis % fact.rank
    symbols = {dim for name, a in given.items() if isinstance(dim := facts[name].dims[a], Expr)}
    for name, dim in firsts.items():
        # A dim that stands beside the batch in some input, as a time-first cache's does, is not it.
        beside = {other for fact in facts.values() if dim in fact.dims for other in fact.dims}
        if isinstance(dim, Expr) and (dim in symbols or symbols.isdisjoint(beside)):
            given[name] = 0
            symbols.add(dim)
    axes = {
        name: [a for a, dim in enumerate(fact.dims) if dim in symbols or a == given.get(name)]
        for name, fact in facts.items()
    }
    # A static first dim above 1 counts as the batch only if no input has a better candidate.
    likely = [name for name, dim in firsts.items() if dim in (0, 1)]
    if not likely and not given and len(set(firsts.values())) == 1:
        likely = list(firsts)
    axes = {name: [0] for name in likely} | {name: found for name, found in axes.items() if found}
    if not axes:
        raise UsageError(
            "no input has a clear batch axis", "Give the axis with --batch-axis or --layout."
        )
    return axes


def _batch_sizes(graph: Graph, axes: Axes) -> dict[str, Dim]:
    inputs = zip(graph.parameters, graph.inputs, strict=True)
    return {p.name: x.dims[axes[p.name][0]] for p, x in inputs if p.name in axes}


def _baked_size(sizes: Mapping[str, Dim]) -> int | None:
    """The static batch, if any input has one. Old exporters wrote 0 for "any"."""
    static = {name: size for name, size in sizes.items() if isinstance(size, int) and size}
    if len(set(static.values())) > 1:
        listed = ", ".join(f"{size} in {name!r}" for name, size in static.items())
        raise UsageError(
            f"the inputs' batches differ: {listed}", "Give each input's batch axis with --layout."
        )
    return next(iter(static.values()), None)


def _one_axis_each(axes: Axes) -> dict[str, int]:
    for name, found in axes.items():
        if len(found) > 1:
            raise UsageError(
                f"{name!r} has the batch on several axes, so it has no separate rows",
                "Set the inputs' shapes with --input instead.",
            )
    return {name: axis for name, (axis,) in axes.items()}


def _as_dim(batch: DimSpec, graph: Graph) -> Dim:
    if isinstance(batch, int):
        return batch
    high = inf if batch.high is None else batch.high
    return graph.symbols.named(batch.label or "batch", batch.low, high)
