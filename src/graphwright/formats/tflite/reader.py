"""Reading a TFLite model: from its file to the source graph that is cut and imported."""

from __future__ import annotations

from collections.abc import Iterator

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.request import DynamicDim, InputSpec, Request
from graphwright.formats.importing.source_graph import SourceGraph
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.names import Names
from graphwright.formats.tflite.importer import LiteImporter
from graphwright.formats.tflite.network import Network, Signature
from graphwright.formats.tflite.tensors import TensorInfo
from graphwright.formats.tflite.wiring import Body, Wiring, alias
from graphwright.graph import DType, Model


class Entry:
    """A signature's subgraph. A port is named by its key, and also keeps its tensor's name."""

    def __init__(self, network: Network, signature: Signature) -> None:
        keys = Names(key for key, _ in signature.outputs)
        self.inputs = {keys.claim(key): x for key, x in signature.inputs}
        self.outputs: dict[str, TensorInfo] = {}
        self.notes: list[str] = []
        for key, y in signature.outputs:
            if key not in self.inputs:
                name = keys.claim(key)
            elif self.inputs[key] is y:
                name = key
            else:
                name = keys.fresh(f"{key}_output")
                self.notes.append(f"the output {key!r} is named {name!r}, as an input has its key")
            self.outputs[name] = y
        ports = self.inputs | self.outputs
        own = {x: key for key, x in ports.items() if key == x.name and not x.is_variable}
        if signature.name is None:
            own |= {x: key for key, x in ports.items() if not x.is_variable}
        self.wiring = Wiring(network)
        self.body = body = Body(self.wiring, network.subgraph(signature.subgraph), (), own, ports)
        links = [(body.names[x], key) for key, x in self.inputs.items()]
        links += [(key, body.read(y)) for key, y in self.outputs.items() if key not in self.inputs]
        self.aliases = [alias(name, source) for name, source in links if name != source]


def read_tflite(file: ModelFile, request: Request) -> Model:
    network = Network(file)
    entry = Entry(network, network.signature(request.options.get("signature")))
    if not entry.outputs and not request.outputs:
        raise InvalidModel("it has no outputs")
    importer = LiteImporter(request, entry.wiring, entry.body)
    state = importer.state
    nodes = [*entry.aliases, *state.readers(), *entry.body.nodes]
    inputs = [_input(name, tensor) for name, tensor in entry.inputs.items()]
    model = importer.build_model(SourceGraph(nodes, inputs, list(entry.outputs), state.writers()))
    state.write(model)
    model.notes += () if request.outputs else entry.notes
    model.notes += _retyping_notes(model, entry)
    for fault, origin in importer.faults.items():
        model.notes.append(f"{origin}: results may differ from TFLite's, whose kernel {fault}")
    return model


def _retyping_notes(model: Model, entry: Entry) -> Iterator[str]:
    """A type from `--input` gives a plain cast, where a user may expect quantisation."""
    tensors = {name: x for x, name in entry.body.names.items()} | entry.inputs
    for port in model.graph.parameters:
        x = tensors.get(port.name)
        if x and x.dtype is not port.declared.dtype and x.levels:
            yield (
                f"the input {port.name!r} is cast to {x.dtype}, and not quantised, so its values "
                "must be the stored integers"
            )


def _input(name: str, tensor: TensorInfo) -> InputSpec:
    if tensor.dtype is DType.opaque:
        raise Unsupported(f"the input {name!r} has the type {tensor.type_name}")
    shape = (DynamicDim() if size is None else size for size in tensor.dims)
    return InputSpec(name, tensor.dtype, tuple(shape))
