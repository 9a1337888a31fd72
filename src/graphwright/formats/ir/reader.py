"""Reading IR versions 10 and 11: an .xml file, and its weights in a .bin file."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from math import prod
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from graphwright.dims import SymbolTable
from graphwright.errors import GraphwrightError, InvalidModel, Unsupported, UsageError
from graphwright.formats.importing.cutting import Scope
from graphwright.formats.importing.importer import Importer, Tensors
from graphwright.formats.importing.operators import call_reader
from graphwright.formats.importing.request import DimSpec, DynamicDim, InputSpec, Request
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.io.weight_paths import resolve_weight_path
from graphwright.formats.ir import parse
from graphwright.formats.ir.layers import FORMAT, Layer
from graphwright.formats.ir.network import ALIAS, LayerNode, Network
from graphwright.formats.ir.node import OPERATORS, IrBody, IrLayer
from graphwright.formats.ir.rt_info import MARKS, OUR_TAG, RtInfo, RtInfoElement, RuntimeInfo
from graphwright.formats.ir.versions import NEWEST_OPSET
from graphwright.graph import DType, Fact, Graph, Model, Origin, Tensor, Weight
from graphwright.graph.source_files import WeightFile
from graphwright.graph.weights import ArrayWeight, FileWeight
from graphwright.ops.builder import Builder
from graphwright.ops.opaque import UNKNOWN_OP


def read_ir(source: ModelFile, request: Request) -> Model:
    net = parse.parse_net(source.read_bytes())
    network, importer = Network(net), IrImporter(request, source)
    labels = _our_rt_info(net, "dim_names")
    inputs = [importer.input(node, labels) for node in network.of_kind("Parameter").values()]
    model = importer.build_model(network.source_graph(inputs))
    _restore_names(model.graph, network)
    model.name = net.get("name") or model.name
    model.metadata = {key: str(value) for key, value in _our_rt_info(net, "metadata").items()}
    model.format_data[FORMAT] = _runtime_info(net, network)
    return model


class IrImporter(Importer[Element]):
    format, operators = FORMAT, OPERATORS

    def __init__(self, request: Request, source: ModelFile) -> None:
        super().__init__(request)
        self._path, self._files = source.path, source.files
        # OpenVINO ignores the case of a layer's type.
        known = *OPERATORS.modules, *self.extension_readers
        self._spellings = {op_type.lower(): op_type for op_type in known}
        if self._path:
            self._files.add(self._path.with_suffix(".bin"))
            self._files.add(self._path.with_suffix(".BIN"))

    def input(self, node: LayerNode, labels: Mapping[str, Any]) -> InputSpec:
        try:
            spec = self.view(node, {}).spec("element_type", "shape")
        except GraphwrightError as error:
            raise error.within(node.origin) from None
        name, shape = node.outputs[0], spec.shape
        if shape and isinstance(labels.get(name), list) and len(labels[name]) == len(shape):
            shape = tuple(
                dim.replace(label=label)
                if isinstance(dim, DynamicDim) and type(label) is str
                else dim
                for dim, label in zip(shape, labels[name], strict=True)
            )
        return InputSpec(name, spec.dtype, shape)

    def view(self, node: LayerNode, scope: Scope) -> IrLayer:
        kind = node.origin.kind
        return IrLayer(node.payload, self._spellings.get(kind.lower(), kind), self.convert_body)

    def constant(self, node: LayerNode) -> Weight | None:
        is_constant = node.origin.kind in ("Const", "Constant")
        return self._weight(self.view(node, {})) if is_constant else None

    def read(self, b: Builder, node: LayerNode, inputs: Tensors, scope: Scope) -> Tensors:
        if node.origin.kind == ALIAS and node.payload.tag == "port":
            return inputs
        layer = self.view(node, scope)
        reader = self.reader(layer.op_type)
        if reader is None:
            raise Unsupported(UNKNOWN_OP)
        # An extension's reader decides for itself which versions it knows.
        if not 1 <= layer.opset <= NEWEST_OPSET and layer.op_type not in self.extension_readers:
            raise Unsupported(f"its version {layer.version!r} is unknown")
        return call_reader(reader, b, layer, inputs)

    def opaque(
        self, b: Builder, node: LayerNode, inputs: Tensors, scope: Scope, error: Unsupported
    ) -> Sequence[Tensor]:
        """Pass a layer through. Keep its declared output sizes only if its input sizes match."""
        element, layer, symbols = node.payload, self.view(node, scope), b.graph.symbols
        declared = zip(element.iterfind("input/port"), node.inputs, strict=True)
        unchanged = all(_matches(_port_shape(port), scope[key].fact) for port, key in declared)
        facts = []
        for port in element.iterfind("output/port"):
            dtype = parse.dtype_of(port.get("precision", "unspecified"))
            facts.append(_fact(symbols, dtype, _port_shape(port), keep_sizes=unchanged))
        tags = (child.tag for child in element if child.tag.endswith("body"))
        bodies = [layer.body(tag.removesuffix("body")) for tag in tags]
        graphs = tuple(_body_graph(b, body, keep_sizes=unchanged) for body in bodies)
        is_sink = layer.op_type == "Assign" or not facts
        op = Layer(
            *(FORMAT, node.origin.kind, layer.version, layer.data, tuple(facts), graphs),
            reason=error.one_line,
            stateful=is_sink,
            links=tuple(body.links for body in bodies),
        )
        return b.node(op, *inputs).outputs

    def _weight(self, layer: IrLayer) -> Weight:
        dtype, shape = layer.dtype("element_type"), layer.ints("shape")
        offset, size = layer.int("offset"), layer.int("size")
        if min(shape, default=0) < 0 or not dtype.bits:
            raise InvalidModel(f"a constant cannot be {dtype}{list(shape)}")
        if not prod(shape):
            return ArrayWeight(np.empty(shape, dtype.numpy))
        if dtype is DType.string:
            packed = FileWeight(DType.u8, (max(size, 0),), self._file, offset)
            return ArrayWeight(np.array(_strings(packed.array().tobytes()), object).reshape(shape))
        weight = FileWeight(dtype, shape, self._file, offset)
        if size < weight.nbytes:
            raise InvalidModel(f"{weight} takes {weight.nbytes} bytes, but its size is {size}")
        return weight

    @cached_property
    def _file(self) -> WeightFile:
        if self._path is None:
            raise UsageError("its weights are in a .bin file", "Load the model by its path.")
        name = self._path.with_suffix(".bin").name
        if not self._path.with_name(name).exists() and self._path.with_suffix(".BIN").exists():
            name = self._path.with_suffix(".BIN").name
        weights = resolve_weight_path(self._path, name)
        if not weights.exists():
            raise InvalidModel(
                f"its weights should be in {name!r}, which is missing",
                "Keep the .bin file beside the .xml file, with the same name.",
            )
        return self._files.open(weights)


def _strings(packed: bytes) -> list[str]:
    """Decode IR's string layout: the count, each start offset and the last end, then the bytes."""
    count = int.from_bytes(packed[:4], "little")
    text = packed[4 * (count + 2) :]
    offsets = np.frombuffer(packed, "<u4", count + 1, 4).tolist()
    if offsets != sorted(offsets) or offsets[-1] > len(text):
        raise InvalidModel("its string offsets are out of order or out of bounds")
    return [text[start:stop].decode(errors="surrogateescape") for start, stop in pairwise(offsets)]


def _port_shape(port: Element) -> tuple[DimSpec, ...] | None:
    """A port's declared shape. None if it has no dims, which means a scalar or an unknown rank."""
    dims = (parse.converted("dim", dim.text or "", parse.dim_of) for dim in port.iterfind("dim"))
    return tuple(dims) or None


def _matches(declared: tuple[DimSpec, ...] | None, fact: Fact) -> bool:
    if declared is None:
        return True
    if fact.shape is None or len(fact.shape) != len(declared):
        return False
    return all(
        isinstance(a, DynamicDim) or a == b for a, b in zip(declared, fact.shape, strict=True)
    )


def _fact(
    symbols: SymbolTable, dtype: DType, shape: tuple[DimSpec, ...] | None, *, keep_sizes: bool
) -> Fact:
    if shape is None:
        return Fact(dtype, None)
    return Fact(dtype, [d if keep_sizes and type(d) is int else symbols.fresh("n") for d in shape])


def _body_graph(outer: Builder, body: IrBody, *, keep_sizes: bool) -> Graph:
    b = Builder(outer=outer)
    facts = (
        _fact(b.graph.symbols, spec.dtype or DType.dynamic, spec.shape, keep_sizes=keep_sizes)
        for spec in body.inputs
    )
    for tensor in body.build(b, [b.input("", fact) for fact in facts]):
        b.output("", tensor)
    return b.graph


def _restore_names(graph: Graph, network: Network) -> None:
    """Give tensors all their names from the file, and drop the generated keys."""
    interface = {*(parameter.name for parameter in graph.parameters), *graph.output_names}
    for node in graph.nodes:
        for tensor in node.outputs:
            own = (name for name in tensor.names if name in interface)
            listed = (name for key in tensor.names for name in network.names.get(key, ()))
            tensor.names = list(dict.fromkeys([*own, *listed]))


def _our_rt_info(net: Element, tag: str) -> dict[str, Any]:
    """A JSON entry of graphwright's own rt_info. It is only metadata, so a bad one is ignored."""
    element = net.find(f"rt_info/{OUR_TAG}/{tag}")
    try:
        value = {} if element is None else json.loads(element.get("value", ""))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _runtime_info(net: Element, network: Network) -> RuntimeInfo:
    def parsed(element: Element) -> RtInfoElement:
        return RtInfoElement(element.tag, element.attrib, tuple(map(parsed, element)))

    def rt_info_of(owner: Element) -> RtInfo:
        children = owner.iterfind("rt_info/*")
        return [parsed(c) for c in children if c.tag != OUR_TAG and c.get("name") != MARKS]

    layers = {
        Origin(layer.get("name", ""), layer.get("type", "")): found
        for layer in net.iter("layer")
        if (found := rt_info_of(layer))
    }
    tensors = {
        name: found
        for key, port in network.ports.items()
        if (found := rt_info_of(port))
        for name in (key, *network.names[key])
    }
    return RuntimeInfo(rt_info_of(net), layers, tensors)
