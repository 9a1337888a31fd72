"""The changes to a model's inputs and outputs that need the model to be read first."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np

from graphwright.dims import Expr
from graphwright.errors import GraphwrightError, UsageError, unknown_name
from graphwright.formats.importing import option_syntax
from graphwright.formats.importing.inputs import spec_of
from graphwright.formats.importing.option_syntax import Entries
from graphwright.formats.importing.request import DimSpec, DynamicDim
from graphwright.formats.ir.rt_info import RtInfoElement, RuntimeInfo
from graphwright.graph import Graph, Model
from graphwright.passes import preprocess
from graphwright.passes.preprocess import Layout
from graphwright.pipeline.surgery import Channels, Lists, Read, Surgery, as_tuple

T = TypeVar("T")
Layouts: TypeAlias = dict[str, tuple[Layout, Layout]]  # in the source, and in the result


def with_new_interface(model: Model, surgery: Surgery, read: Read) -> Model:
    layouts = parsed_layouts(model.graph, surgery)
    if surgery.batch is not None:
        model = _with_batch(model, surgery, layouts, read)
    graph = model.graph
    sources = {name: source for name, (source, _) in layouts.items()}
    means, scales = (channel_values(graph, values) for values in (surgery.mean, surgery.scale))
    for name, x in zip(_input_names(graph), graph.inputs, strict=True):
        if name in means or name in scales:
            with _about("input", name):
                values = means.get(name, ()), scales.get(name, ())
                preprocess.normalise(graph, x, sources.get(name), *values)
    if surgery.reverse_channels:
        _reverse_channels(graph, sources)
    sides = (
        ("input", _input_names(graph), preprocess.transpose_input),
        ("output", graph.output_names, preprocess.transpose_output),
    )
    for side, names, transpose in sides:
        for index, name in enumerate(names):
            if name in layouts:
                with _about(side, name):
                    transpose(graph, index, *layouts[name])
    if layouts:
        _label_axes(model, {name: target for name, (_, target) in layouts.items()})
    if surgery.state:
        _make_stateful(graph, surgery.state)
    return model


def _with_batch(model: Model, surgery: Surgery, layouts: Layouts, read: Read) -> Model:
    from graphwright.pipeline.batch import with_batch

    request, batch = surgery.request, option_syntax.parse_dim(str(surgery.batch))
    if batch == 0:
        raise UsageError("the batch must be above 0")
    axes = batch_axes(model.graph, surgery.batch_axis, layouts)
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
    return with_batch(model, axes, batch, read_with, static)


def batch_axes(graph: Graph, axis: int | None, layouts: Layouts) -> dict[str, int]:
    """Where each input that has a batch has it: by its layout, else at `axis`, else first."""
    axes, firsts = {}, {}
    for parameter in graph.parameters:
        name, fact = parameter.name, parameter.declared
        with _about("input", name):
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


def _reverse_channels(graph: Graph, layouts: Mapping[str, Layout]) -> None:
    images = 0
    for name, x in zip(_input_names(graph), graph.inputs, strict=True):
        with _about("input", name):
            may_be_image = name in layouts or len(x.shape or ()) > 2
            axis = preprocess.channel_axis(x, layouts.get(name), 3) if may_be_image else None
        if axis is not None:
            preprocess.reverse_channels(graph, x, axis)
            images += 1
    if not images:
        raise UsageError(
            "no input has a clear axis of three channels to reverse",
            "Say where the channels are, as in --layout nhwc.",
        )


def _label_axes(model: Model, layouts: Mapping[str, Layout]) -> None:
    """IR keeps a port's layout, which OpenVINO's `set_batch` and preprocessing go by."""
    info = model.format_data.get("IR", RuntimeInfo())
    tensors = dict(info.tensors)
    for name, layout in layouts.items():
        text = f"[{','.join(layout).upper()}]"
        others = (n for n in tensors.get(name, ()) if n.attributes.get("name") != "layout")
        label = RtInfoElement("attribute", {"name": "layout", "version": "0", "layout": text})
        tensors[name] = [*others, label]
    model.format_data["IR"] = info.replace(tensors=tensors)


def _make_stateful(graph: Graph, state: Lists | Mapping[str, str]) -> None:
    from graphwright.passes.state import make_stateful

    inputs, outputs = _input_names(graph), graph.output_names
    if isinstance(state, Mapping):
        pairs = list(state.items())
    else:
        names = {*inputs, *outputs}
        pairs = [
            pair for text in as_tuple(state) for pair in option_syntax.parse_pairs(text, names)
        ]
    found = {_found("input", x, inputs): _found("output", y, outputs) for x, y in pairs}
    if len(found) < len(pairs):
        raise UsageError("one input is paired with two outputs")
    make_stateful(graph, found)


def parsed_layouts(graph: Graph, surgery: Surgery) -> Layouts:
    def parsed(lists: Lists) -> dict[str, tuple[Layout, Layout | None]]:
        names = [*_input_names(graph), *graph.output_names]
        entries = [e for text in as_tuple(lists) for e in option_syntax.parse_layouts(text, names)]
        return _by_name(entries, "layouts", _input_names(graph), graph.output_names)

    sources, targets = parsed(surgery.layout), parsed(surgery.target_layout)
    if lone := targets.keys() - sources.keys():
        raise UsageError(f"{min(lone)!r} has a target layout, but no source layout")
    layouts = {name: (old, new or old) for name, (old, new) in sources.items()}
    return layouts | {name: (layouts[name][0], new) for name, (new, _) in targets.items()}


def channel_values(graph: Graph, given: Channels | None) -> dict[str, tuple[float, ...]]:
    """A bare number is for every input that the model takes as floats."""
    names = _input_names(graph)
    entries: Entries[tuple[float, ...]]
    if given is None:
        return {}
    if isinstance(given, Mapping):
        entries = [(name, _numbers(values)) for name, values in given.items()]
    elif isinstance(given, str) and ("[" in given or "(" in given):
        entries = option_syntax.parse_channels(given, names)
    elif np.ndim(given):
        entries = [(None, _numbers(given))]
    else:
        pairs = zip(names, graph.inputs, strict=True)
        floats = [name for name, x in pairs if preprocess.as_floats(x)]
        entries = [(name, _numbers(given)) for name in floats or names]
    if not all(values for _, values in entries):
        raise UsageError("a mean or a scale has no values")
    return _by_name(entries, "lists of values", names)


def _numbers(values: object) -> tuple[float, ...]:
    return tuple(option_syntax.parse_number(str(x)) for x in np.array(values, object).ravel())


def _by_name(
    entries: Entries[T], what: str, inputs: Sequence[str], outputs: Sequence[str] = ()
) -> dict[str, T]:
    """Entries without names are for the inputs, in their order."""
    if any(name is None for name, _ in entries):
        if len(entries) != len(inputs):
            raise UsageError(
                f"there are {len(entries)} {what} for {len(inputs)} inputs",
                f"Name the input that each is for: {', '.join(inputs)}.",
            )
        entries = [(name or own, x) for (name, x), own in zip(entries, inputs, strict=True)]
    side = "input or output" if outputs else "input"
    found = {_found(side, name or "", [*inputs, *outputs]): value for name, value in entries}
    if len(found) < len(entries):
        raise UsageError(f"one tensor is given two {what}")
    return found


def _found(what: str, name: str, names: Sequence[str]) -> str:
    for spelling in (name, f"{name}:0"):
        if spelling in names:
            return spelling
    raise unknown_name(what, name, names)


def _input_names(graph: Graph) -> list[str]:
    return [parameter.name for parameter in graph.parameters]


@contextmanager
def _about(side: str, name: str) -> Iterator[None]:
    try:
        yield
    except GraphwrightError as error:
        raise error.within(f"{side} {name!r}") from error.__cause__
