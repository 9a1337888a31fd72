"""`--batch`: changing a model's batch size, even where it is hard-coded in constants."""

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
        batch = DynamicDim("batch")  # one symbol for all inputs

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
    """The batch axis of each batched input: from its layout, else `axis`, else axis 0."""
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
    # A static first dim above 1 counts as the batch only if no input has a better candidate.
    likely = [name for name, dim in firsts.items() if isinstance(dim, Expr) or dim <= 1]
    if not likely and not axes and len(set(firsts.values())) == 1:
        likely = list(firsts)
    axes |= dict.fromkeys(likely, 0)
    if not axes:
        raise UsageError(
            "no input has a clear batch axis", "Give the axis with --batch-axis or --layout."
        )
    return axes


def _resized(
    model: Model,
    axes: Mapping[str, int],
    batch: DimSpec,
    read_with: Callable[[DimSpec], Model],
    read_static: Callable[[], Model] | None = None,
) -> Model:
    """The model with the new batch size, repaired if the old one is hard-coded.

    `read_with` reads the source again with only its inputs' batch changed. `read_static` is given
    with `--reshapeable`, where `model` treats static dims as symbols; it reads them as numbers.
    """
    source = read_static() if read_static else model
    inputs = {p.name: x for p, x in zip(source.graph.parameters, source.graph.inputs, strict=True)}
    sizes = {name: inputs[name].dims[axis] for name, axis in axes.items()}
    if any(isinstance(size, Expr) for size in sizes.values()):
        return read_with(batch)  # the source's batch is already dynamic
    baked = {size for size in sizes.values() if isinstance(size, int)}
    if baked in ({0}, {batch}):  # old exporters wrote 0 for "any"
        return read_with(batch)
    if len(baked) > 1:
        listed = ", ".join(f"{size} in {name!r}" for name, size in sizes.items())
        raise UsageError(
            f"the inputs' batches differ: {listed}", "Give each input's batch axis with --layout."
        )
    repair = Repair(source, axes, baked.pop())
    if read_static:
        try:
            if repair.agrees_with(read_with(DynamicDim("batch"))):
                return read_with(batch)
        except GraphwrightError:
            pass  # the batch size is hard-coded, so use the repaired model
        source.notes.append(
            "only the batch can be reshaped, since the model had its size hard-coded"
        )
    return _repaired_model(repair, source, batch)


def _repaired_model(repair: Repair, source: Model, batch: DimSpec) -> Model:
    if isinstance(batch, int):
        model = repair.model(batch)
    else:
        high = inf if batch.high is None else batch.high
        model = repair.model(source.graph.symbols.named(batch.label or "batch", batch.low, high))
    model.notes = source.notes
    return model
