"""Applying `--mean`, `--scale`, `--reverse-channels` and `--layout` to a model."""

from __future__ import annotations

from collections.abc import Mapping

from graphwright.errors import UsageError
from graphwright.graph import Graph, Model
from graphwright.graph.model import Layout
from graphwright.passes import preprocess
from graphwright.pipeline.options import LoadOptions
from graphwright.pipeline.port_options import (
    about_port,
    channel_values,
    input_names,
    parsed_layouts,
)


def apply_preprocessing(model: Model, options: LoadOptions) -> None:
    graph, layouts = model.graph, parsed_layouts(model.graph, options)
    sources = {name: source for name, (source, _) in layouts.items()}
    means, scales = (channel_values(graph, values) for values in (options.mean, options.scale))
    for name, x in zip(input_names(graph), graph.inputs, strict=True):
        if name in means or name in scales:
            with about_port("input", name):
                values = means.get(name, ()), scales.get(name, ())
                preprocess.normalise(graph, x, sources.get(name), *values)
    if options.reverse_channels:
        _reverse_channels(graph, sources)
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


def _reverse_channels(graph: Graph, layouts: Mapping[str, Layout]) -> None:
    images = 0
    for name, x in zip(input_names(graph), graph.inputs, strict=True):
        with about_port("input", name):
            may_be_image = name in layouts or len(x.shape or ()) > 2
            axis = preprocess.channel_axis(x, layouts.get(name), 3) if may_be_image else None
        if axis is not None:
            preprocess.reverse_channels(graph, x, axis)
            images += 1
    if not images:
        raise UsageError(
            "no input has a clear axis of three channels to reverse",
            "Give the channel axis, as in --layout nhwc.",
        )
