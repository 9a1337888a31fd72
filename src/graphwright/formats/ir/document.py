"""Serialising a lowered model to the .xml file."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Mapping, Sequence

import numpy as np

from graphwright import dims
from graphwright.dims import Dim, Expr
from graphwright.errors import Unsupported
from graphwright.formats.exporting.marks import marks_of
from graphwright.formats.ir.binary import WeightStore
from graphwright.formats.ir.fp16 import Fp16Constant, is_small_in_workaround
from graphwright.formats.ir.layers import FORMAT, BodyLinks, Layer
from graphwright.formats.ir.rt_info import (
    DECOMPRESSION,
    MARKS,
    OUR_TAG,
    RtInfo,
    RtInfoElement,
    RuntimeInfo,
)
from graphwright.formats.ir.versions import FIRST_RELEASE, PRECISIONS, RELEASES
from graphwright.formats.names import Names
from graphwright.graph import Constant, DType, Fact, Graph, Model, Node, Parameter, Result, Tensor
from graphwright.version import __version__

_ESCAPES = {ord(char): f"&#{ord(char)};" for char in "\t\n\r"}
_ESCAPES |= {ord("&"): "&amp;", ord("<"): "&lt;", ord(">"): "&gt;", ord('"'): "&quot;"}
_NEEDS_ESCAPING = re.compile(r"[^ !#-%\'-;=?-~]")
_NOT_XML = re.compile("[\0-\b\v\f\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

_Port = tuple[int, int]  # a layer id and a port id


class Document:
    """Builds the XML text, and stores each constant's weight in `weights` as its layer is written.

    An `Fp16Constant`, or a constant in `recompressed`, may be stored as f16.
    """

    def __init__(self, weights: WeightStore) -> None:
        self.weights = weights
        self.source_info = RuntimeInfo()
        self.recompressed: Container[Tensor] = ()
        self.aliases: Mapping[str, str] = {}
        self.lines: list[str] = []
        self.used: set[object] = set()  # the opsets, layers and element types written so far
        self._layer_names = Names()

    @property
    def oldest_release(self) -> str:
        return max(RELEASES.get(feature, FIRST_RELEASE) for feature in (None, *self.used))

    def text(self, model: Model) -> str:
        self.source_info = model.format_data.get(FORMAT, self.source_info).with_layouts(
            model.layouts
        )
        if any(DECOMPRESSION in rt_info for rt_info in self.source_info.layers.values()):
            self.recompressed = _exact_in_fp16(model.graph)
        self.aliases = model.aliases
        self.lines += ['<?xml version="1.0"?>', f'<net name="{_escaped(model.name)}" version="11">']
        _Layers(self, model.graph, "\t").write()
        labels = {
            p.name: [_label(d) for d in p.declared.shape or ()] for p in model.graph.parameters
        }
        ours = {"version": __version__, "dim_names": json.dumps(labels)}
        if model.metadata:
            ours["metadata"] = json.dumps(model.metadata)
        self.lines.append("\t<rt_info>")
        self.lines += [f"\t\t{_rt_info_element(element)}" for element in self.source_info.model]
        self.lines.append(f"\t\t<{OUR_TAG}>")
        self.lines += [f"\t\t\t{_element(tag, {'value': value})}" for tag, value in ours.items()]
        self.lines += [f"\t\t</{OUR_TAG}>", "\t</rt_info>", "</net>", ""]
        return "\n".join(self.lines)

    def layer_name(self, preferred: str) -> str:
        return _escaped(self._layer_names.claim(_NOT_XML.sub("_", preferred)))


class _Layers:
    """Writes the `layers` and `edges` elements of one graph."""

    def __init__(self, document: Document, graph: Graph, indent: str) -> None:
        self._document, self._graph, self._indent = document, graph, indent
        self._add = document.lines.append
        self._ports: dict[Tensor, _Port] = {}
        self._edges: list[str] = []
        self._count = 0
        self.ids: dict[Node, int] = {}
        # OpenVINO may report any name of a port, so an input or output gets only its own.
        names = [*(p.name for p in graph.parameters), *graph.output_names]
        ports = zip([*graph.inputs, *graph.outputs], names, strict=True)
        self._interface = {tensor: [name] for tensor, name in ports if name}
        for own in () if graph.owner else self._interface.values():
            own += [document.aliases[name] for name in own if name in document.aliases]

    def write(self) -> None:
        graph, indent = self._graph, self._indent
        self._add(f"{indent}<layers>")
        inputs = [tensor.producer for tensor in graph.inputs]
        inner = [node for node in graph.nodes if not isinstance(node.op, Constant | Result)]
        for node in graph.ordered([*inputs, *inner, *graph.results]):
            self._write_node(node)
        self._add(f"{indent}</layers>")
        self._document.lines += [f"{indent}<edges>", *self._edges, f"{indent}</edges>"]

    def _write_node(self, node: Node) -> None:
        op = node.op
        inputs = [(self._ports[tensor], tensor.fact) for tensor in node.inputs]
        outputs = [(tensor.fact, self._names(tensor)) for tensor in node.outputs]
        name = node.origin.name if node.origin else op.kind
        first_port = len(inputs)
        if isinstance(op, Constant):
            layer, first_port = self._write_constant(node.output, op, outputs[0][1])
        elif isinstance(op, Parameter):
            fact = op.declared
            data = {"shape": _shape_text(fact), "element_type": fact.dtype}
            outputs = [(fact, outputs[0][1])]
            layer = self._open(op.name or "input", "Parameter", "opset1", data, [], outputs)
            self._write_rt_info(self._source_rt_info(node, "Parameter"))
        elif isinstance(op, Result):
            layer = self._open(f"{op.name}/sink_port_0", "Result", "opset1", {}, inputs, [])
        else:
            assert isinstance(op, Layer)
            layer = self._open(name, op.type, op.version, op.attributes, inputs, outputs)
            self._write_rt_info(self._layer_rt_info(node, op))
            for body, links in zip(op.graphs, op.links, strict=True):
                self._write_body(body, links, len(inputs))
        self._add(f"{self._indent}\t</layer>")
        self.ids[node] = layer
        for port, tensor in enumerate(node.outputs, first_port):
            self._ports[tensor] = layer, port

    def _write_constant(self, tensor: Tensor, op: Constant, names: Sequence[str]) -> _Port:
        weight, name = op.weight, names[0] if names else "constant"
        to_fp16 = isinstance(op, Fp16Constant) or tensor in self._document.recompressed
        stored = self._document.weights.store(weight, to_fp16=to_fp16)
        data = {"element_type": stored.dtype, "shape": weight.shape}
        data |= {"offset": stored.offset, "size": stored.size}
        if stored.dtype is weight.dtype:
            return self._open(name, "Const", "opset1", data, [], [(tensor.fact, names)]), 0
        fp16_fact = tensor.fact.with_dtype(stored.dtype)
        source = self._open(f"{name}_compressed", "Const", "opset1", data, [], [(fp16_fact, ())])
        self._add(f"{self._indent}\t</layer>")
        inputs, outputs = [((source, 0), fp16_fact)], [(tensor.fact, names)]
        layer = self._open(
            name, "Convert", "opset1", {"destination_type": weight.dtype}, inputs, outputs
        )
        self._write_rt_info([DECOMPRESSION])
        return layer, 1

    def _source_rt_info(self, node: Node, kind: str) -> RtInfo:
        """The source layer's rt_info, if the node still has that layer's type."""
        if node.origin is None or node.origin.kind.lower() != kind.lower():
            return ()
        return self._document.source_info.layers.get(node.origin, ())

    def _layer_rt_info(self, node: Node, op: Layer) -> RtInfo:
        rt_info = [RtInfoElement("attribute", attributes) for attributes in op.rt_info]
        rt_info += [item for item in self._source_rt_info(node, op.type) if item not in rt_info]
        if marks := marks_of(node.origin):
            mark = {"name": MARKS, "version": "0", "value": ",".join(sorted(marks))}
            rt_info.append(RtInfoElement("attribute", mark))
        return rt_info

    def _open(
        self,
        name: str,
        kind: str,
        version: str,
        data: Mapping[str, object],
        inputs: Sequence[tuple[_Port, Fact]],
        outputs: Sequence[tuple[Fact, Sequence[str]]],
    ) -> int:
        """Start a layer, with its ports and the edges that lead to it. Returns its id."""
        add, indent, layer = self._add, self._indent + "\t\t", self._count
        self._count += 1
        self._document.used.update([version, (kind, len(inputs))])
        identity = f'name="{self._document.layer_name(name)}" type="{_escaped(kind)}"'
        add(f'{indent[1:]}<layer id="{layer}" {identity} version="{_escaped(version)}">')
        if data:
            add(indent + _element("data", data))
        if inputs:
            add(f"{indent}<input>")
            for port, ((source, source_port), fact) in enumerate(inputs):
                add(f"{indent}\t{self._port(port, fact, ())}")
                self._edges.append(
                    f'{indent[1:]}<edge from-layer="{source}" from-port="{source_port}" '
                    f'to-layer="{layer}" to-port="{port}" />'
                )
            add(f"{indent}</input>")
        if outputs:
            add(f"{indent}<output>")
            for port, (fact, names) in enumerate(outputs, len(inputs)):
                add(f"{indent}\t{self._port(port, fact, names)}")
            add(f"{indent}</output>")
        return layer

    def _port(self, number: int, fact: Fact, names: Sequence[str]) -> str:
        if fact.dtype not in PRECISIONS:
            raise Unsupported(f"IR has no values of the type {fact.dtype}")
        self._document.used.add(fact.dtype)
        named = f' names="{_name_list(names)}"' if names else ""
        sizes = "".join([f"<dim>{d if type(d) is int else -1}</dim>" for d in fact.shape or ()])
        by_name = self._document.source_info.tensors
        content = sizes + _rt_info_text(next((by_name[n] for n in names if n in by_name), ()))
        return f'<port id="{number}" precision="{PRECISIONS[fact.dtype]}"{named}>{content}</port>'

    def _names(self, tensor: Tensor) -> Sequence[str]:
        return self._interface.get(tensor) or [name for name in tensor.names if _is_writable(name)]

    def _write_rt_info(self, rt_info: RtInfo) -> None:
        if rt_info:
            self._add(f"{self._indent}\t\t{_rt_info_text(rt_info)}")

    def _write_body(self, body: Graph, links: BodyLinks, input_count: int) -> None:
        add, indent = self._add, self._indent + "\t\t"
        add(f"{indent}<{links.prefix}body>")
        layers = _Layers(self._document, body, indent + "\t")
        layers.write()
        add(f"{indent}</{links.prefix}body>")
        inputs = [layers.ids[tensor.producer] for tensor in body.inputs]
        outputs = [layers.ids[result] for result in body.results]
        add(f"{indent}<{links.prefix}port_map>")
        sides = ("input", links.inputs, inputs, 0), ("output", links.outputs, outputs, input_count)
        for tag, side, ids, first_port in sides:
            for link in side:
                port = link.outer + first_port if link.outer >= 0 else -1
                ends = {"external_port_id": port, "internal_layer_id": ids[link.inner]}
                add(f"{indent}\t{_element(tag, {**ends, **link.details})}")
        add(f"{indent}</{links.prefix}port_map>")
        if links.back_edges is not None:
            add(f"{indent}<back_edges>")
            for result, parameter in links.back_edges:
                ends = {"from-layer": outputs[result], "to-layer": inputs[parameter]}
                add(f"{indent}\t{_element('edge', ends)}")
            add(f"{indent}</back_edges>")


def _exact_in_fp16(graph: Graph) -> set[Tensor]:
    """The f32 constants that are exact in f16, as those folded from small f16 weights are."""
    constants = {t for node in graph.walk() for t in node.outputs if t.weight is not None}
    with np.errstate(over="ignore"):
        return {
            tensor
            for tensor in constants
            if tensor.dtype is DType.f32
            and tensor.weight
            and not is_small_in_workaround(tensor)
            and all((part.astype(np.float16) == part).all() for part in tensor.weight.chunks())
        }


def _element(tag: str, attributes: Mapping[str, object]) -> str:
    listed = " ".join([f'{key}="{_value_text(value)}"' for key, value in attributes.items()])
    return f"<{tag} {listed} />"


def _rt_info_text(rt_info: RtInfo) -> str:
    return f"<rt_info>{''.join(map(_rt_info_element, rt_info))}</rt_info>" if rt_info else ""


def _rt_info_element(element: RtInfoElement) -> str:
    empty = _element(element.tag, element.attributes)
    if not element.children:
        return empty
    children = "".join(map(_rt_info_element, element.children))
    return f"{empty.removesuffix(' />').rstrip()}>{children}</{element.tag}>"


def _value_text(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, tuple | list):
        return ",".join(map(_value_text, value))
    return _escaped(value) if isinstance(value, str) else str(value)


def _escaped(text: str) -> str:
    return _NOT_XML.sub("_", text).translate(_ESCAPES) if _NEEDS_ESCAPING.search(text) else text


def _is_writable(name: str) -> bool:
    """Can a port's `names` hold it? OpenVINO reads a backslash before a comma as an escape."""
    return not name.endswith("\\") and "\\," not in name and not _NOT_XML.search(name)


def _name_list(names: Sequence[str]) -> str:
    for name in names:
        if not _is_writable(name):
            raise Unsupported(f"IR cannot hold the name {name!r}")
    return _escaped(",".join([name.replace(",", "\\,") for name in names]))


def _shape_text(fact: Fact) -> str:
    return "..." if fact.shape is None else ",".join(map(_dim_text, fact.shape))


def _dim_text(dim: Dim) -> str:
    if isinstance(dim, int):
        return str(dim)
    low, high = max(0, dims.lowest(dim)), dims.highest(dim)
    if high >= 2**31 - 1:
        return f"{int(low)}.." if low else "?"
    return f"{int(low)}..{int(high)}"


def _label(dim: Dim) -> str | None:
    return dim.symbol.label if isinstance(dim, Expr) and dim.symbol else None
