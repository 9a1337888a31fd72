"""Running a model in the LiteRT interpreter, for `verify`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.runtime import Native, Refusal, Settings
from graphwright.formats.tflite.network import Network, Operator
from graphwright.formats.tflite.reader import Entry
from graphwright.graph import Model


class LiteRT(Native):
    package = "ai_edge_litert"

    def __init__(self, model: Model, path: Path, settings: Settings) -> None:
        super().__init__(model, path, settings)
        self.label = f"{self.package} {self.imported().__version__}"
        self._library, self._path = import_module(f"{self.package}.interpreter"), str(path)
        network = Network(ModelFile(path))
        self._signature = network.signature(model.format_options.get("signature"))
        self._entry = entry = Entry(network, self._signature)
        if any(parameter.name not in entry.inputs for parameter in model.graph.parameters):
            raise Refusal(f"{self.label} cannot be fed state")
        # Only the XNNPACK delegate has kernels for MediaPipe's ops, and it hides inner tensors.
        self._delegates = bool(network.custom_ops - {"TFLite_Detection_PostProcess"})
        results = (y for op in entry.body.graph.operators for y in op.outputs if y)
        inner = {entry.body.names[y]: y for y in results if y.dtype.is_native}
        self._tensors = entry.outputs if self._delegates else inner | entry.outputs
        if any(map(_is_hybrid, network.operators())):
            self.precision = "quantised"
        with self.refusing():
            self._interpreter(keeps_all=False).allocate_tensors()

    def exposes(self, name: str) -> bool:
        return name in self._tensors

    def _interpreter(self, *, keeps_all: bool) -> Any:
        resolvers = self._library.OpResolverType
        resolver = (
            resolvers.AUTO if self._delegates else resolvers.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        )
        with warnings.catch_warnings(action="ignore"):  # it warns of the memory that this takes
            return self._library.Interpreter(
                self._path,
                experimental_op_resolver_type=resolver,
                experimental_preserve_all_tensors=keeps_all,
            )

    def _run(self, inputs: Mapping[str, Any], names: tuple[str, ...]) -> Sequence[Any]:
        """Each run has a new interpreter, so that its state is the initial one."""
        lite = self._interpreter(keeps_all=not self._entry.outputs.keys() >= set(names))
        feeds = {name: np.asarray(inputs[name], order="C") for name in self._entry.inputs}
        if self._signature.name is None:
            for name, tensor in self._entry.inputs.items():
                lite.resize_tensor_input(tensor.index, feeds[name].shape)
            lite.allocate_tensors()
            for name, tensor in self._entry.inputs.items():
                lite.set_tensor(tensor.index, feeds[name])
            lite.invoke()
        else:
            lite.get_signature_runner(self._signature.name)(**feeds)
        subgraph = self._signature.subgraph
        return [lite.get_tensor(self._tensors[name].index, subgraph) for name in names]


def _is_hybrid(op: Operator) -> bool:
    """A layer with integer weights and float activations rounds those to 8 bits."""
    takes_floats = any(x and x.dtype.is_float for x in op.inputs)
    return takes_floats and any(x and x.has_value and x.levels for x in op.inputs)
