"""Attention, quantised and com.microsoft ops, whose attributes become fields of the same names."""

from __future__ import annotations

from collections.abc import Sequence
from inspect import signature
from itertools import zip_longest

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.onnx.dialects import OPS, attribute_types
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.onnx.base import OnnxDialectOp

_GETTERS = {
    "int": OnnxNode.int,
    "float": OnnxNode.float,
    "str": OnnxNode.string,
    "tuple[int, ...]": OnnxNode.ints,
    "tuple[float, ...]": OnnxNode.floats,
}


def _register(kind: type[OnnxDialectOp]) -> None:
    @reads(kind.__name__, domain=kind.domain)
    def read(b: Builder, node: OnnxNode, *inputs: Tensor | None) -> Sequence[Tensor]:
        _check_inputs(kind, inputs)
        for name, supported in kind.fixed_attributes.items():
            if _GETTERS[type(supported).__name__](node, name, supported) != supported:
                raise Unsupported(f"only {supported!r} is supported for the attribute {name!r}")
        attributes = {
            name: _GETTERS[hint](node, name, getattr(kind, name, ...))
            for name, hint in attribute_types(kind).items()
        }
        last = max(filter(node.wants, range(node.output_count)), default=0)
        outputs = tuple(map(node.wants, range(last + 1)))
        version = max((v for v in kind.versions if v <= node.opset), default=node.opset)
        return b.node(kind(outputs, version, **attributes), *inputs).outputs


def _check_inputs(kind: type[OnnxDialectOp], inputs: Sequence[Tensor | None]) -> None:
    _, _, *parameters = signature(kind.build).parameters.values()
    if len(inputs) > len(parameters) and parameters[-1].kind != parameters[-1].VAR_POSITIONAL:
        raise Unsupported(f"it has {len(inputs)} inputs; {len(parameters)} are supported")
    for parameter, tensor in zip_longest(parameters, inputs[: len(parameters)]):
        if tensor is None and parameter.default is parameter.empty:
            raise InvalidModel(f"the input {parameter.name!r} is missing")


for _kind in OPS:
    _register(_kind)
