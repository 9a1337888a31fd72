"""Add ops, readers, writers and rewrite rules. They take precedence over the built-in ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats import format_named
from graphwright.formats.extensions import REGISTERED
from graphwright.formats.importing.operators import qualified
from graphwright.graph import DType, Fact, Inference, Op, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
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
    "reads",
    "reads_ir",
    "reads_onnx",
    "reads_tensorflow",
    "rule",
    "writes_ir",
    "writes_onnx",
]

F = TypeVar("F", bound=Callable[..., Any])


def reads(format: str, op_type: str, domain: str = "") -> Callable[[F], F]:
    """Register a reader, `function(b, node, *inputs)`, that imports a source op.

    It returns the node's output tensors. `format` is "onnx", "tensorflow" or "ir". Only ONNX has a
    `domain`.
    """
    domain = "" if domain == "ai.onnx" else domain
    readers = REGISTERED.readers[format_named(format).name]
    return _registrar(lambda function: readers.update({qualified(op_type, domain): function}))


def reads_onnx(op_type: str, domain: str = "") -> Callable[[F], F]:
    """Register a reader for an ONNX op. Short for `reads("onnx", op_type, domain)`."""
    return reads("onnx", op_type, domain)


def reads_tensorflow(op_type: str) -> Callable[[F], F]:
    """Register a reader for a TensorFlow op. Short for `reads("tensorflow", op_type)`."""
    return reads("tensorflow", op_type)


def reads_ir(layer_type: str) -> Callable[[F], F]:
    """Register a reader for an IR layer. Short for `reads("ir", layer_type)`."""
    return reads("ir", layer_type)


def writes_ir(kind: type[Op]) -> Callable[[F], F]:
    """Register a writer, `function(b, op, *inputs)`, that lowers an op class to IR.

    It returns the outputs of `b.layer(...)`, or of simpler ops.
    """
    return _registrar(lambda function: REGISTERED.writers["IR"].update({kind: function}))


def writes_onnx(kind: type[Op]) -> Callable[[F], F]:
    """Register a writer, `function(b, op, *inputs)`, that lowers an op class to ONNX.

    It returns the outputs of `b.onnx(...)`, or of simpler ops.
    """
    return _registrar(lambda function: REGISTERED.writers["ONNX"].update({kind: function}))


def rule(*roots: type[Op]) -> Callable[[F], F]:
    """Register a rewrite rule, `function(b, op, *inputs)`, for nodes of the `roots` op classes.

    It returns tensors that replace the node's outputs and equal them, or None to leave the node.
    """
    return _registrar(lambda function: REGISTERED.rules.append(_ExtensionRule(roots, function)))


class _ExtensionRule(Rule):
    """Its author knows their own subclasses, so these need not declare `conforms=True`."""

    def is_for(self, kind: type[Op]) -> bool:
        return kind.inherits_from(*self.roots)


def _registrar(register: Callable[[Any], None]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        register(function)
        return function

    return decorate
