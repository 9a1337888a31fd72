"""Adding ops and rules. What an extension registers takes the place of our own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import DType, Fact, Inference, Op, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.passes import added
from graphwright.pipeline.plugins import load_extension
from graphwright.rewrite import Rule

__all__ = [
    "Builder",
    "Composite",
    "DType",
    "Fact",
    "Inference",
    "InvalidModel",
    "Op",
    "Tensor",
    "Unsupported",
    "load_extension",
    "reads_ir",
    "reads_onnx",
    "reads_tensorflow",
    "rule",
    "writes_ir",
    "writes_onnx",
]

F = TypeVar("F", bound=Callable[..., Any])


def reads_onnx(op_type: str, domain: str = "") -> Callable[[F], F]:
    """Register `function(b, node, *inputs)`, which builds an ONNX node's outputs."""
    from graphwright.formats.onnx.node import READERS

    return _registrar(lambda function: READERS.override((domain, op_type), function))


def reads_tensorflow(op_type: str) -> Callable[[F], F]:
    """Register `function(b, node, *inputs)`, which builds a TensorFlow node's outputs."""
    from graphwright.formats.tensorflow.node import READERS

    return _registrar(lambda function: READERS.override(op_type, function))


def reads_ir(layer_type: str) -> Callable[[F], F]:
    """Register `function(b, layer, *inputs)`, which builds an IR layer's outputs."""
    from graphwright.formats.ir.node import READERS

    return _registrar(lambda function: READERS.override(layer_type.lower(), (layer_type, function)))


def writes_ir(kind: type[Op]) -> Callable[[F], F]:
    """Register `function(b, op, *inputs)`, which returns `b.layer(...)` or simpler ops."""
    from graphwright.formats.ir.layers import WRITERS

    return _registrar(lambda function: WRITERS.override(kind, function))


def writes_onnx(kind: type[Op]) -> Callable[[F], F]:
    """Register `function(b, op, *inputs)`, which returns `b.onnx(...)` or simpler ops."""
    from graphwright.formats.onnx.emit import WRITERS

    return _registrar(lambda function: WRITERS.override(kind, function))


def rule(*roots: type[Op]) -> Callable[[F], F]:
    """Register `function(b, op, *inputs)`, which returns tensors equal to a node's, or None."""
    return _registrar(lambda function: added.RULES.append(Rule(roots, function)))


def _registrar(register: Callable[[Any], None]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        register(function)
        return function

    return decorate
