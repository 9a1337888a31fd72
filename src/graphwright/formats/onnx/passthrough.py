"""Passing an unsupported ONNX node through to the output unchanged."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Protocol

from graphwright.errors import Unsupported
from graphwright.formats.io.protobuf import Message
from graphwright.formats.names import Names
from graphwright.formats.onnx.tensors import TensorDecoder
from graphwright.formats.onnx.traversal import attribute_tensors, nested_nodes, subgraphs
from graphwright.formats.onnx.values import embed
from graphwright.ops.opaque import Opaque


class Destination(Protocol):
    """The model that is being written."""

    proto: Message
    source: Message
    opset: int
    domains: dict[str, int]
    names: Names


def write_passthrough(
    op: Opaque, inputs: Sequence[str], node: Message, document: Destination
) -> None:
    """Copy the inputs and attributes to `node`, and their dependencies to the model."""
    details = op.attributes
    own = len(inputs) - len(details["captures"])
    node.input.extend(inputs[:own])
    if details.get("overload"):
        node.overload = details["overload"]
    for name, attribute in details["attributes"].items():
        copy = node.attribute.add()
        copy.CopyFrom(attribute)
        copy.name = name
    scope = dict(zip(details["captures"], inputs[own:], strict=True))
    for graph in subgraphs(node):
        _rename(graph, scope, document.names)
    if any(a.ref_attr_name for inner in nested_nodes([node]) for a in inner.attribute):
        raise Unsupported(f"a body of {op.type} refers to an attribute of the function around it")
    if op.version:
        document.domains[op.version] = details["opset"]
    _gather(node, details["tensors"], document, details["opset"] if not op.version else None)


def _gather(
    root: Message, tensors: TensorDecoder, document: Destination, opset: int | None
) -> None:
    """Add the weights, opset imports and functions that a node needs to the output model."""
    source = document.source
    functions = {(f.domain, f.name, f.overload): f for f in source.functions}
    versions = {entry.domain: entry.version for entry in source.opset_import}
    opset = opset or versions.get("", versions.get("ai.onnx", document.opset))
    pending = [root]
    while pending:
        outer = pending.pop()
        for tensor in attribute_tensors(outer.attribute):
            _load(tensor, tensors)
        for node in nested_nodes([outer]):
            function = functions.get((node.domain, node.op_type, node.overload))
            if node.domain not in ("", "ai.onnx"):
                document.domains.setdefault(node.domain, versions.get(node.domain, 1))
            elif not function:
                _check_unchanged(node.op_type, opset, document.opset)
            written = document.proto.functions
            key = node.domain, node.op_type, node.overload
            if function and all((f.domain, f.name, f.overload) != key for f in written):
                written.append(function)
                pending += written[-1].node


def _check_unchanged(op_type: str, old: int, new: int) -> None:
    if old == new:
        return
    from onnx import defs  # slow to import, and rarely needed

    def version(opset: int) -> int | None:
        try:
            return int(defs.get_schema(op_type, opset).since_version)
        except defs.SchemaError:
            return None

    if version(old) != version(new):
        raise Unsupported(
            f"{op_type} can only be copied as it is, and it differs between opsets {old} and {new}",
            "Leave out --opset.",
        )


def _rename(graph: Message, outer: Mapping[str, str], names: Names) -> None:
    """Update a subgraph's captured names, and make its local names unique in the model."""
    scope: MutableMapping[str, str] = ChainMap({}, dict(outer))
    sparse = [tensor.values for tensor in graph.sparse_initializer]
    defined = [item.name for item in (*graph.input, *graph.initializer, *sparse)]
    defined += [name for node in graph.node for name in node.output if name]
    scope.update({name: names.fresh(name) for name in dict.fromkeys(defined)})
    for item in (*graph.input, *graph.initializer, *sparse, *graph.output, *graph.value_info):
        item.name = scope.get(item.name, item.name)
    for node in graph.node:
        node.input[:] = [scope.get(name, name) for name in node.input]
        node.output[:] = [scope.get(name, name) for name in node.output]
        for inner in subgraphs(node):
            _rename(inner, scope, names)


def _load(tensor: Message, tensors: TensorDecoder) -> None:
    """Embed a tensor's data in its TensorProto, if the data was left in a file."""
    if tensor.span or tensor.data_location:
        name, weight = tensor.name, tensors.weight(tensor)
        tensor.Clear()
        tensor.name = name
        embed(tensor, weight)
