"""Copying doc strings, metadata and output dim names from an ONNX source to the written model."""

from __future__ import annotations

from collections.abc import Container

from graphwright.formats.importing.request import DynamicDim
from graphwright.formats.io.protobuf import Message
from graphwright.formats.onnx.tensors import spec_of


def annotated_nodes(graph: Message) -> dict[str, Message]:
    noted = (node for node in graph.node if node.doc_string or node.metadata_props)
    return {node.name or "".join(node.output[:1]): node for node in noted}


def copy_notes(source: Message, copy: Message) -> None:
    if source.doc_string:
        copy.doc_string = source.doc_string
    copy.metadata_props.extend(source.metadata_props)


def restore_ports(source: Message, graph: Message) -> None:
    """Copy the inputs' and outputs' doc strings and metadata from the source.

    If the input shapes are unchanged, restore the outputs' dim names too.
    """
    originals = {port.name: port for port in (*source.input, *source.output)}
    for port in (*graph.input, *graph.output):
        if port.name in originals:
            copy_notes(originals[port.name], port)
    if all(
        port.name in originals and _is_as_declared(originals[port.name], port)
        for port in graph.input
    ):
        labels = {d.dim_param for port in graph.input for d in port.type.tensor_type.shape.dim}
        for port in graph.output:
            if port.name in originals:
                _restore_type(originals[port.name].type, port.type, labels - {""})


def _is_as_declared(original: Message, port: Message) -> bool:
    old, new = (spec_of(p.name, p.type).shape or () for p in (original, port))
    pairs = zip(old, new, strict=False)
    return len(old) == len(new) and all(
        a == b or (a == DynamicDim() and type(b) is DynamicDim) for a, b in pairs
    )


def _restore_type(source: Message, type_: Message, labels: Container[str]) -> None:
    if not type_.ByteSize():
        type_.CopyFrom(source)
    elif type_.HasField("tensor_type") and source.tensor_type.HasField("shape"):
        ours, theirs = type_.tensor_type, source.tensor_type
        if not ours.HasField("shape"):
            ours.shape.CopyFrom(theirs.shape)
        pairs = list(zip(ours.shape.dim, theirs.shape.dim, strict=False))
        if len(ours.shape.dim) == len(theirs.shape.dim) and not any(
            _contradict(dim, original, labels) for dim, original in pairs
        ):
            for dim, original in pairs:
                if original.dim_param and not dim.HasField("dim_value"):
                    dim.dim_param = original.dim_param


def _contradict(ours: Message, theirs: Message, labels: Container[str]) -> bool:
    """True if an inferred dim conflicts with the declared one, as when axes have moved."""
    if theirs.dim_value > 0:
        return bool(ours.dim_value != theirs.dim_value and (ours.dim_value or ours.dim_param))
    both_are_inputs = ours.dim_param in labels and theirs.dim_param in labels
    return both_are_inputs and ours.dim_param != theirs.dim_param
