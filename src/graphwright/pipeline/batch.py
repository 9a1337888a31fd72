"""Changing a model's batch, also where its constants have the old one baked in."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import inf

from graphwright.dims import Expr
from graphwright.errors import GraphwrightError, UsageError
from graphwright.formats.importing.request import DimSpec, DynamicDim
from graphwright.graph import Model
from graphwright.passes.rebatch import Repair


def with_batch(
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
