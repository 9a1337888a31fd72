"""Applying `--mean`, `--scale`, `--reverse-channels` and `--layout` to a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from graphwright.errors import UsageError
from graphwright.graph import Graph, Model, Result, Tensor
from graphwright.graph.model import Layout
from graphwright.ops.shape import ShapeOf
from graphwright.passes import preprocess
from graphwright.pipeline.options import LoadOptions
from graphwright.pipeline.port_options import (
    Layouts,
    about_port,
    channel_values,
    fed_inputs,
    input_names,
    parsed_layouts,
    state_pairs,
    with_state_ports,
)

_CHANNEL_HINT = "Give the channel axis, as in --layout nhwc."


def apply_preprocessing(model: Model, options: LoadOptions) -> None:
    options = with_state_ports(model, options)
    graph, layouts = model.graph, parsed_layouts(model.graph, options)
    sources = {name: source for name, (source, _) in layouts.items()}
    means, scales = (channel_values(graph, options, v) for v in (options.mean, options.scale))
    _check_state(graph, options, layouts, [*means, *scales])
    fed = fed_inputs(graph, options)
    for name, x in fed.items():
        if name in means or name in scales:
            with about_port("input", name):
                values = means.get(name, ()), scales.get(name, ())
                for count in {*map(len, values)} - {0, 1}:
                    _check_channels(x, sources.get(name), count, options)
                raw = _centred(model, name, x) if name in model.centred else x
                preprocess.normalise(graph, raw, sources.get(name), *values)
    if options.reverse_channels:
        _reverse_channels(graph, fed, sources, options)
    sides = (
        ("input", input_names(graph), preprocess.transpose_input),
        ("output", graph.output_names, preprocess.transpose_output),
    )
    for side, names, transpose in sides:
        for index, name in enumerate(names):
            if name in layouts:
                with about_port(side, name):
                    transpose(graph, index, *layouts[name])
    model.layouts = {name: target for name, (_, target) in layouts.items()}


def _centred(model: Model, name: str, x: Tensor) -> Tensor:
    """A mean image is in the input's own units, so the scale comes after it."""
    centred = model.tensors().get(model.centred[name])
    users = (preprocess.as_floats(x) or x).consumers
    readers = [user for user in users if not isinstance(user.op, ShapeOf | Result)]
    if centred is None or readers != [centred.producer]:
        raise UsageError(
            "its mean image was merged with later ops, so no scale can follow it",
            "Set the batch with --input instead of --batch.",
        )
    return centred


def _check_state(
    graph: Graph, options: LoadOptions, layouts: Layouts, normalised: Sequence[str]
) -> None:
    """A state goes from one call to the next unseen, so it must come back as it left."""

    def moves(name: str, rank: int) -> list[int]:
        return preprocess.permutation(*layouts[name], rank) if name in layouts else [*range(rank)]

    inputs = dict(zip(input_names(graph), graph.inputs, strict=True))
    for name, output in state_pairs(graph, options.state).items():
        with about_port("input", name):
            if name in normalised:
                raise UsageError("it becomes state, so it cannot have a mean or a scale")
            if moves(name, rank := inputs[name].rank) != moves(output, rank):
                raise UsageError(f"it becomes state, so its layout must change as {output!r} does")


def _check_channels(x: Tensor, layout: Layout | None, count: int, options: LoadOptions) -> None:
    axis = preprocess.channel_axis(x, layout, count)
    if axis is not None and not _may_hold_channels(x, axis, layout, options):
        raise UsageError(f"only axis {axis} has size {count}, but not as channels", _CHANNEL_HINT)


def _may_hold_channels(x: Tensor, axis: int, layout: Layout | None, options: LoadOptions) -> bool:
    """An axis can have the right size by chance, though another option says what it is."""
    label = preprocess.axis_labels(layout or ("...",), x.rank)[axis]
    if label.startswith("?") and options.batch is not None:
        return axis != (options.batch_axis or 0) % x.rank
    return label == "c" or label.startswith("?")


def _reverse_channels(
    graph: Graph, inputs: Mapping[str, Tensor], layouts: Mapping[str, Layout], options: LoadOptions
) -> None:
    images = 0
    for name, x in inputs.items():
        layout = layouts.get(name)
        with about_port("input", name):
            may_be_image = layout or len(x.shape or ()) > 2
            axis = preprocess.channel_axis(x, layout, 3) if may_be_image else None
        if axis is not None and _may_hold_channels(x, axis, layout, options):
            preprocess.reverse_channels(graph, x, axis)
            images += 1
    if not images:
        raise UsageError("no input has a clear axis of three channels to reverse", _CHANNEL_HINT)
