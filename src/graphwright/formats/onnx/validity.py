"""Checking a lowered graph against the ONNX op schemas of one opset."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from onnx import TensorProto, defs  # slow to import, so this module is too

from graphwright.errors import Unsupported
from graphwright.formats.onnx.emit import OnnxOp
from graphwright.formats.onnx.schema import TYPE_CODES
from graphwright.formats.onnx.values import has_type
from graphwright.graph import DType, Fact, Graph, Node


def check_expressible(graph: Graph, opset: int) -> None:
    """Raise if a node has an attribute, input count or type that its schema in `opset` lacks."""
    faults: dict[str, Node] = {}
    for node in graph.walk():
        # onnxruntime has put a few ops of its own into the standard domain.
        if isinstance(node.op, OnnxOp) and not node.op.version and defs.has(node.op.type, opset):
            for fault in _faults(node, node.op, defs.get_schema(node.op.type, opset)):
                faults.setdefault(f"{node.op.type} {fault}", node)
    if faults:
        lines = (f"  at {node}: {fault}" for fault, node in faults.items())
        raise Unsupported(
            "\n".join([f"opset {opset} cannot express these ops:", *lines]), "Try another --opset."
        )


def _faults(node: Node, op: OnnxOp, schema: Any) -> Iterator[str]:
    for name in sorted(op.attributes.keys() - schema.attributes.keys()):
        yield f"has no attribute {name!r}"
    inputs = node.inputs[: op.arity]
    if len(inputs) > schema.max_input and any(node.arguments[schema.max_input : op.arity]):
        yield f"takes at most {schema.max_input} inputs"
    for tensors, formals in ((inputs, schema.inputs), (node.outputs, schema.outputs)):
        for index, tensor in enumerate(tensors if formals else ()):
            allowed = formals[min(index, len(formals) - 1)].types
            if has_type(tensor.fact) and _spelled(tensor.fact) not in allowed:
                yield f"does not support {_spelled(tensor.fact)}"


def _spelled(fact: Fact) -> str:
    if fact.dtype in (DType.list, DType.optional):
        return f"{'seq' if fact.dtype is DType.list else 'optional'}({_spelled(fact.items[0])})"
    return f"tensor({TensorProto.DataType.Name(TYPE_CODES[fact.dtype]).lower()})"
