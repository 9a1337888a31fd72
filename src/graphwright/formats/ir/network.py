"""Parsing the layers and edges of one graph in an .xml file into a source graph."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from graphwright.errors import GraphwrightError, InvalidModel
from graphwright.formats.exporting.marks import marked
from graphwright.formats.importing.request import InputSpec
from graphwright.formats.importing.source_graph import SourceGraph, SourceNode
from graphwright.formats.ir.parse import names_of, required
from graphwright.formats.ir.rt_info import MARKS
from graphwright.graph import Origin

ALIAS = "another name"  # the kind of a node that only gives a tensor a second name
LayerNode = SourceNode[Element]


class Network:
    """The layers of one graph, connected by tensor keys.

    A source graph has one name per tensor, so each output port gets a key: one of the port's
    names, or else `layer:index`.
    """

    def __init__(self, element: Element) -> None:
        self.names: dict[str, list[str]] = {}  # each port's names in the file, by key
        self.ports: dict[str, Element] = {}
        self.layers: dict[int, LayerNode] = {}
        self._keys: dict[tuple[int, int], str] = {}
        self._owners: dict[str, str] = {}  # the key that each name belongs to
        layers = element.findall("layers/layer")
        self._names_in_file = {
            name
            for port in element.iterfind("layers/layer/output/port")
            for name in names_of(port.get("names", ""))
        }
        for layer in layers:
            origin = _origin_of(layer)
            try:
                self._add_layer(origin, layer)
            except GraphwrightError as error:
                raise error.within(origin) from None
        self._connect(element.findall("edges/edge"))

    def of_kind(self, kind: str) -> dict[int, LayerNode]:
        return {number: node for number, node in self.layers.items() if node.origin.kind == kind}

    @property
    def sinks(self) -> list[LayerNode]:
        """The layers that run even if no output depends on them."""
        inner = (node for node in self.layers.values() if node.origin.kind != "Result")
        return [node for node in inner if node.origin.kind == "Assign" or not node.outputs]

    @property
    def computing(self) -> list[LayerNode]:
        ends = "Parameter", "Result"
        return [node for node in self.layers.values() if node.origin.kind not in ends]

    def source_graph(self, inputs: Sequence[InputSpec]) -> SourceGraph[Element]:
        outputs = self._name_outputs()
        if not outputs:
            raise InvalidModel("it has no Result layer")
        aliases = {name: key for name, key in self._owners.items() if name != key}
        naming = [
            SourceNode(Origin(name, ALIAS), [key], [name], self.ports[key])
            for name, key in aliases.items()
        ]
        nodes = [*self.computing, *naming]
        reads, writes = self._by_variable("ReadValue"), self._by_variable("Assign")
        updates = {key: writes[variable] for variable, key in reads.items() if variable in writes}
        return SourceGraph(nodes, inputs, outputs, self.sinks, aliases=aliases, updates=updates)

    def _by_variable(self, kind: str) -> dict[str, str]:
        """The output of each layer of this kind, by the id of its variable."""
        return {
            data.get("variable_id", ""): key
            for node in self.of_kind(kind).values()
            for data in node.payload.iterfind("data")
            for key in node.outputs
        }

    def _name_outputs(self) -> list[str]:
        """A distinct name for each Result. A name that no port has becomes an alias."""
        outputs: dict[str, None] = {}
        producers = {key: node for node in self.layers.values() for key in node.outputs}
        for result in self.of_kind("Result").values():
            (key,) = result.inputs
            producer, own = producers[key], result.origin.name.removesuffix("/sink_port_0")
            listed = names_of(result.payload.get("output_names", "")) or self.names[key]
            free = [n for n in listed if n not in outputs and self._owners.get(n, key) == key]
            # OpenVINO names an unnamed output after its producer.
            index = f".{producer.outputs.index(key)}" if len(producer.outputs) > 1 else ""
            usual = producer.origin.name + index
            name = next((n for n in (own, usual, *free) if n in free), "")
            if not name and producer.origin.kind == "Parameter" and key not in outputs:
                name = key
            name = name or self._unused(usual or own)
            self._owners[name] = key
            outputs[name] = None
        return list(outputs)

    def _add_layer(self, origin: Origin, layer: Element) -> None:
        number, ports, keys = required(layer, "id", int), layer.findall("output/port"), []
        if number in self.layers:
            raise InvalidModel(f"{self.layers[number].origin} has the same id, {number}")
        if origin.kind in ("Parameter", "Const") and len(ports) != 1:
            raise InvalidModel("it must have one output")
        for index, port in enumerate(ports):
            names = [n for n in names_of(port.get("names", "")) if n not in self._owners]
            if names:
                key = origin.name if origin.name in names else names[0]
            else:
                is_input = origin.kind == "Parameter" and origin.name
                key = self._unused(origin.name if is_input else f"{origin.name}:{index}")
            self._owners |= dict.fromkeys([key, *names], key)
            self.names[key], self.ports[key] = names, port
            self._keys[number, required(port, "id", int)] = key
            keys.append(key)
        self.layers[number] = SourceNode(origin, (), keys, layer)

    def _connect(self, edges: list[Element]) -> None:
        sources: dict[tuple[int, int], str] = {}
        for edge in edges:
            start = required(edge, "from-layer", int), required(edge, "from-port", int)
            end = required(edge, "to-layer", int), required(edge, "to-port", int)
            if start not in self._keys:
                raise InvalidModel(f"an edge starts at {_port_text(start)}, which is no output")
            if sources.setdefault(end, self._keys[start]) != self._keys[start]:
                raise InvalidModel(f"two edges end at {_port_text(end)}")
        for number, node in self.layers.items():
            ports = [required(port, "id", int) for port in node.payload.iterfind("input/port")]
            try:
                node.inputs = [sources.pop((number, port)) for port in ports]
            except KeyError as error:
                cause = f"no edge ends at its port {error.args[0][1]}"
                raise InvalidModel(cause).within(node.origin) from None
            if node.origin.kind == "Result" and len(ports) != 1:
                raise InvalidModel("it must have one input").within(node.origin)
        if sources:
            raise InvalidModel(f"an edge ends at {_port_text(min(sources))}, which is no input")

    def _unused(self, preferred: str) -> str:
        name, count = preferred, len(self._owners)
        while not name or name in self._owners or name in self._names_in_file:
            name, count = f"{preferred}_{count}", count + 1
        return name


def _origin_of(layer: Element) -> Origin:
    """A workaround's layer is sealed, unless it has bodies, which must still be optimised."""
    origin = Origin(layer.get("name", ""), required(layer, "type", str))
    for attribute in layer.iterfind("rt_info/attribute"):
        if attribute.get("name") == MARKS:
            has_bodies = any(child.tag.endswith("body") for child in layer)
            return marked(origin, attribute.get("value", "").split(","), sealed=not has_bodies)
    return origin


def _port_text(port: tuple[int, int]) -> str:
    return f"port {port[1]} of layer {port[0]}"
