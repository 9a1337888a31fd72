"""The view of an IR layer that its reader gets: attributes, opset and bodies."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar, get_type_hints
from xml.etree.ElementTree import Element

from graphwright.errors import InvalidModel
from graphwright.formats.importing.attributes import NodeView
from graphwright.formats.importing.cutting import Scope
from graphwright.formats.importing.operators import Operators
from graphwright.formats.importing.request import InputSpec
from graphwright.formats.ir import parse
from graphwright.formats.ir.layers import BodyLinks, PortLink
from graphwright.formats.ir.network import LayerNode, Network
from graphwright.formats.ir.parse import required
from graphwright.graph import Op, Tensor
from graphwright.ops.builder import Builder

D = TypeVar("D")
K = TypeVar("K", bound=Op)
ConvertBody = Callable[
    [Builder, Sequence[LayerNode], Sequence[str], Scope, Sequence[LayerNode]], list[Tensor]
]

OPERATORS = Operators("graphwright.formats.ir.read")
reads = OPERATORS.reads

_DECODERS: dict[str, Callable[[str], object]] = {
    "int": int,
    "flag": parse.flag_of,
    "dtype": parse.dtype_of,
    "float": float,
    "string": str,
    "ints": lambda text: tuple(map(int, parse.items_of(text))),
    "floats": lambda text: tuple(map(float, parse.items_of(text))),
    "strings": parse.items_of,
    "shape": parse.shape_of,
}
_KINDS: dict[object, str] = {int: "int", bool: "flag", float: "float", str: "string"}
_KINDS |= {tuple[int, ...]: "ints", tuple[float, ...]: "floats"}


class IrLayer(NodeView):
    """A layer of the source file. Its attributes are those of the `data` element.

    If its reader raises Unsupported, the layer is passed through unchanged.
    """

    def __init__(self, element: Element, op_type: str, convert_body: ConvertBody) -> None:
        data = element.find("data")
        self.data: Mapping[str, str] = {} if data is None else data.attrib
        super().__init__(op_type, self.data, ["port"] * len(element.findall("output/port")))
        self.version = element.get("version", "")
        number = re.fullmatch(r"opset([0-9]{1,4})", self.version)
        self.opset = int(number[1]) if number else 0
        self._element, self._convert_body = element, convert_body

    def choice(self, name: str, default: str, meanings: Mapping[str, D]) -> D:
        """Look up a string attribute's value in `meanings`, ignoring case."""
        value = self.string(name, default).lower()
        found = [meaning for text, meaning in meanings.items() if text.lower() == value]
        return found[0] if found else super().choice(name, default, meanings)

    def spec(self, dtype: str, shape: str) -> InputSpec:
        """The type and partial shape that two attributes declare."""
        return InputSpec("", self.dtype(dtype), self._get(shape, "shape", ...))

    def from_fields(self, kind: type[K]) -> K:
        """Build an op, taking each field from the layer's attribute of the same name."""
        hints = get_type_hints(kind)
        values = {
            name: self._get(name, _KINDS[hints[name]], getattr(kind, name, ...))
            for name in kind.fields
        }
        return kind(**values)

    def body(self, prefix: str = "") -> IrBody:
        """A loop's body or, with the prefix `then_` or `else_`, a branch of an If."""
        return IrBody(self._element, prefix, self._convert_body)

    def _decode(self, name: str, kind: str) -> object:
        return parse.converted(name, self.data[name], _DECODERS[kind])


class IrBody:
    """The subgraph of a layer. `links` indexes its inputs and outputs in the file's order.

    A link's `details` hold whichever of these the file gives: the integers `axis`, `start`, `end`,
    `stride` and `part_size`, and the string `purpose`.
    """

    def __init__(self, layer: Element, prefix: str, convert_body: ConvertBody) -> None:
        element, port_map = layer.find(f"{prefix}body"), layer.find(f"{prefix}port_map")
        if element is None or port_map is None:
            raise InvalidModel(f"it needs a <{prefix}body> and a <{prefix}port_map>")
        self._network, self._convert_body = Network(element), convert_body
        parameters, results = map(self._network.of_kind, ("Parameter", "Result"))
        self._inputs = [node.outputs[0] for node in parameters.values()]
        self._outputs = [node.inputs[0] for node in results.values()]
        self.inputs = [
            IrLayer(node.payload, "Parameter", convert_body).spec("element_type", "shape")
            for node in parameters.values()
        ]
        """The declared input types and shapes. The tensors given to `build` have better facts."""
        self.links = _links(layer, port_map, prefix, list(parameters), list(results))

    def build(self, b: Builder, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Import the body with `b`, given a tensor for each input. It may be called repeatedly."""
        network, scope = self._network, dict(zip(self._inputs, inputs, strict=True))
        return self._convert_body(b, network.computing, self._outputs, scope, network.sinks)


def _links(
    layer: Element, port_map: Element, prefix: str, parameters: list[int], results: list[int]
) -> BodyLinks:
    def position(element: Element, name: str, ids: list[int]) -> int:
        return required(element, name, lambda text: ids.index(int(text)))

    def side(tag: str, ports: list[int], ids: list[int]) -> list[PortLink]:
        ends = "external_port_id", "internal_layer_id"
        links = []
        for entry in port_map.iterfind(tag):
            is_inner = required(entry, ends[0], int) < 0
            details = {
                name: text if name == "purpose" else parse.converted(name, text, int)
                for name, text in entry.items()
                if name not in ends
            }
            outer = -1 if is_inner else position(entry, ends[0], ports)
            links.append(PortLink(outer, position(entry, ends[1], ids), details))
        return links

    # Exporters number the layer's output ports from different bases, so only the order is used.
    numbers = {required(entry, "external_port_id", int) for entry in port_map.iterfind("output")}
    inputs = list(range(len(layer.findall("input/port"))))
    back_edges = [
        (position(edge, "from-layer", results), position(edge, "to-layer", parameters))
        for edge in layer.iterfind("back_edges/edge")
    ]
    return BodyLinks(
        side("input", inputs, parameters),
        side("output", sorted(number for number in numbers if number >= 0), results),
        None if layer.find("back_edges") is None else back_edges,
        prefix,
    )
