"""The reference for `convert --verify`: the source model with the load options applied."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from graphwright import dims
from graphwright.errors import GraphwrightError
from graphwright.formats.importing.request import Request
from graphwright.formats.runtime import Caller, Runtime, Values
from graphwright.graph import Array, Model
from graphwright.passes.preprocess import channel_axis, permutation
from graphwright.pipeline import stages
from graphwright.pipeline.api import read
from graphwright.pipeline.options import LoadOptions
from graphwright.pipeline.port_options import channel_values, parsed_layouts
from graphwright.verification.runtimes.fallback import Evaluator
from graphwright.verification.runtimes.select import native_runtime, open_reference


def reference_with_options(path: str, options: LoadOptions, notes: list[str]) -> Runtime:
    """Open the source in its native runtime, and apply the load options around it in NumPy.

    If an option needs the graph itself to change, the evaluator runs the changed graph instead.
    """
    options = options.replace(kv_cache=False)
    changed = stages.load(partial(_with_cache_ports, path), options)
    choice, runtime_kind = options.request.uncut, native_runtime(changed)
    if runtime_kind and runtime_kind.is_language_model:  # it is read alike for both targets
        options = options.replace(request=options.request.replace(has_variables=True))
    if options == LoadOptions(choice):
        return open_reference(changed, notes)
    if options.state:
        notes.append("only the first call was checked, from the model's initial state")
    try:
        whole = read(path, choice)
    except GraphwrightError:  # an unsupported op may be in the part that is cut away
        whole = None
    if whole and not options.state:
        runtime = open_reference(whole, notes)
        adapted = Adapted(runtime, changed, read(path, options.request), options)
        if adapted.is_possible():
            return adapted
    notes.append("the source's own runtime cannot apply these options, so the evaluator ran it")
    return Evaluator(changed)


def _with_cache_ports(path: str, request: Request) -> Model:
    """The stage of `--kv-cache` is among what is checked, so the reference goes without it."""
    model = read(path, request)
    model.wants_kv_cache = False
    return model


class Adapted(Runtime):
    """Runs the unchanged source, with freezing, preprocessing and layouts applied in NumPy.

    `model` is loaded with all the options. `cut` has its inputs and outputs, but no preprocessing
    and no new layouts.
    """

    def __init__(self, whole: Runtime, model: Model, cut: Model, options: LoadOptions) -> None:
        super().__init__(model)
        self.label, self._whole, self._reverses = whole.label, whole, options.reverse_channels
        self.precision, self.is_language_model = whole.precision, whole.is_language_model
        self._declared = {p.name: p.declared for p in whole.model.graph.parameters}
        self._inputs = {
            p.name: x for p, x in zip(cut.graph.parameters, cut.graph.inputs, strict=True)
        }
        self._layouts = parsed_layouts(cut.graph, options)
        self._means, self._scales = (
            channel_values(cut.graph, options, x) for x in (options.mean, options.scale)
        )
        constants = {name: t.weight for name, t in cut.tensors().items() if t.weight is not None}
        self._frozen = {n: constants[n].array() for n in self._declared if n in constants}

    def is_possible(self) -> bool:
        if self._inputs.keys() | self._frozen.keys() != self._declared.keys():
            return False
        if self._scales.keys() & self.model.centred.keys():
            return False  # the scale comes after a mean image, which is within the source
        for parameter in self.model.graph.parameters:
            shape, fixed = parameter.declared.shape, self._declared[parameter.name].shape
            if shape and fixed:
                sizes = [shape[axis] for axis in self._to_source(parameter.name, len(shape))]
                pairs = zip(fixed, sizes, strict=False)
                if len(sizes) != len(fixed) or any(
                    isinstance(a, int) and not dims.equal(a, b) for a, b in pairs
                ):
                    return False
        return all(map(self.exposes, self.model.graph.output_names))

    def exposes(self, name: str) -> bool:
        return name not in self._declared and self._whole.exposes(name) and name in self._known

    @cached_property
    def _known(self) -> set[str]:
        return {*self._whole.model.tensors(), *self._whole.model.graph.output_names}

    def run(self, inputs: Mapping[str, Any], names: Sequence[str] | None = None) -> Values:
        wanted = self.model.graph.output_names if names is None else names
        return self._call(partial(self._whole.run, names=wanted), inputs)

    def start(self, names: Sequence[str]) -> Caller:
        return partial(self._call, self._whole.start(names))

    def tokenized(self, text: str) -> list[int] | None:
        return self._whole.tokenized(text)

    def _call(self, whole: Caller, inputs: Mapping[str, Any]) -> Values:
        values = whole(self._frozen | {name: self._prepared(name, x) for name, x in inputs.items()})
        for name in values.keys() & self._layouts.keys():
            values[name] = values[name].transpose(
                permutation(*self._layouts[name], values[name].ndim)
            )
        return values

    def _to_source(self, name: str, rank: int) -> list[int]:
        if name not in self._layouts:
            return list(range(rank))
        source, target = self._layouts[name]
        return permutation(target, source, rank)

    def _prepared(self, name: str, given: Array) -> Array:
        tensor, layout = self._inputs[name], self._layouts.get(name, (None,))[0]
        dtype = self._declared[name].dtype
        x = given.transpose(self._to_source(name, given.ndim))

        def per_channel(values: Sequence[float]) -> Array:
            axis = channel_axis(tensor, layout, len(values))
            return np.reshape(values, [-1 if other == axis else 1 for other in range(x.ndim)])

        if self._reverses and (layout or x.ndim > 2):
            axis = channel_axis(tensor, layout, 3)
            x = x if axis is None else np.flip(x, axis)
        if name in self._means:
            x = x - per_channel(self._means[name])
        if name in self._scales:
            x = x / per_channel(self._scales[name])
        return np.array(x, dtype.numpy, order="C")
