"""Changing a model's batch, also where its constants have the old one baked in."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from math import inf

from graphwright.dims import Expr
from graphwright.errors import GraphwrightError, UsageError
from graphwright.formats.importing import option_syntax
from graphwright.formats.importing.inputs import spec_of
from graphwright.formats.importing.request import DimSpec, DynamicDim, Request
from graphwright.graph import Graph, Model
from graphwright.passes import preprocess
from graphwright.passes.rebatch import Repair
from graphwright.pipeline.options import LoadOptions
from graphwright.pipeline.port_options import Layouts, about_port, parsed_layouts


def with_batch(model: Model, options: LoadOptions, read: Callable[[Request], Model]) -> Model:
    layouts = parsed_layouts(model.graph, options)
    request, batch = options.request, option_syntax.parse_dim(str(options.batch))
    if batch == 0:
        raise UsageError("the batch must be above 0")
    axes = batch_axes(model.graph, options.batch_axis, layouts)
    shapes = {p.name: spec_of(p.name, p.declared).shape or () for p in model.graph.parameters}
    old = [shapes[name][axis] for name, axis in axes.items()]
    labels = {dim.label for dim in old if isinstance(dim, DynamicDim)} - {None}
    if batch == DynamicDim():
        batch = DynamicDim("batch")  # the inputs share it

    def is_batch(name: str, axis: int, dim: DimSpec) -> bool:
        return axes.get(name) == axis or (isinstance(dim, DynamicDim) and dim.label in labels)

    def read_with(size: DimSpec) -> Model:
        resized = {
            name: tuple(size if is_batch(name, *pair) else pair[1] for pair in enumerate(shape))
            for name, shape in shapes.items()
        }
        return read(request.replace(resized=resized))

    static = partial(read, request.replace(reshapeable=False)) if request.reshapeable else None
    return _resized(model, axes, batch, read_with, static)


def batch_axes(graph: Graph, axis: int | None, layouts: Layouts) -> dict[str, int]:
    """Where each input that has a batch has it: by its layout, else at `axis`, else first."""
    axes, firsts = {}, {}
    for parameter in graph.parameters:
        name, fact = parameter.name, parameter.declared
        with about_port("input", name):
            if fact.items or not fact.rank:
                continue
            if name in layouts:
                labels = preprocess.axis_labels(layouts[name][0], fact.rank)
                if "n" in labels:
                    axes[name] = labels.index("n")
            elif axis is None:
                firsts[name] = fact.dims[0]
            elif -fact.rank <= axis < fact.rank:
                axes[name] = axis % fact.rank
    # A first dim above 1 is the batch only if no input suggests another.
    likely = [name for name, dim in firsts.items() if isinstance(dim, Expr) or dim <= 1]
    if not likely and not axes and len(set(firsts.values())) == 1:
        likely = list(firsts)
    axes |= dict.fromkeys(likely, 0)
    if not axes:
        raise UsageError(
            "no input has a clear batch axis", "Say where it is, with --batch-axis or --layout."
        )
    return axes


def _resized(
    model: Model,
    axes: Mapping[str, int],
    batch: DimSpec,
    read_with: Callable[[DimSpec], Model],
    read_static: Callable[[], Model] | None = None,
) -> Model:
    """`read_with` reads the source again with only its inputs' batch changed.

    `read_static` is given for a reshapeable model, which has not taken its static dims as facts.
    """
    source = read_static() if read_static else model
    inputs = {p.name: x for p, x in zip(source.graph.parameters, source.graph.inputs, strict=True)}
    sizes = {name: inputs[name].dims[axis] for name, axis in axes.items()}
    if any(isinstance(size, Expr) for size in sizes.values()):
        return read_with(batch)  # the source takes any batch as it is
    baked = {size for size in sizes.values() if isinstance(size, int)}
    if baked in ({0}, {batch}):  # old exporters wrote 0 for "any"
        return read_with(batch)
    if len(baked) > 1:
        listed = ", ".join(f"{size} in {name!r}" for name, size in sizes.items())
        raise UsageError(f"the inputs' batches differ: {listed}", "Name each one's with --layout.")
    repair = Repair(source, axes, baked.pop())
    if read_static:
        try:
            if repair.agrees_with(read_with(DynamicDim("batch"))):
                return read_with(batch)
        except GraphwrightError:
            pass  # the batch is indeed baked in
        source.notes.append("only the batch can be reshaped, since it had to be repaired")
    return _settled(repair, source, batch)


def _settled(repair: Repair, source: Model, batch: DimSpec) -> Model:
    if isinstance(batch, int):
        model = repair.model(batch)
    else:
        high = inf if batch.high is None else batch.high
        model = repair.model(source.graph.symbols.named(batch.label or "batch", batch.low, high))
    model.notes = source.notes
    return model
