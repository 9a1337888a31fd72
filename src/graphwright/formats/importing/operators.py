"""A format's table of reader functions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from inspect import CO_VARARGS
from typing import Any, TypeAlias, TypeVar

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.attributes import NodeView
from graphwright.formats.registry import Registry
from graphwright.graph import Op, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Select, Unary

F = TypeVar("F", bound=Callable[..., Any])

Reader: TypeAlias = Callable[..., "Tensor | Sequence[Tensor | None]"]
"""An op's import function: `(b, node, *inputs)`.

An optional input defaults to None. It raises Unsupported to reject the node.
"""


def qualified(op_type: str, domain: str = "") -> str:
    """An op's key in the reader table: `domain::op_type`, or the bare type."""
    return f"{domain}::{op_type}" if domain else op_type


class Operators(Registry[str, Reader]):
    def reads(self, *op_types: str, domain: str = "") -> Callable[[F], F]:
        """Register a reader for these ops."""

        def register(function: F) -> F:
            for op_type in op_types:
                self.add(qualified(op_type, domain), function)
            return function

        return register

    def simple(self, ops: Mapping[str, Op]) -> None:
        """Register attribute-free source ops that each map to one of our elementwise ops."""
        for op_type, op in ops.items():
            self.add(op_type, one_to_one(op))


def one_to_one(op: Op) -> Reader:
    """A reader that builds an elementwise op, and takes as many inputs as that does."""

    def unary(b: Builder, node: NodeView, x: Tensor) -> Tensor:
        return b(op, x)

    def binary(b: Builder, node: NodeView, x: Tensor, y: Tensor) -> Tensor:
        return b(op, x, y)

    def ternary(b: Builder, node: NodeView, x: Tensor, y: Tensor, z: Tensor) -> Tensor:
        return b(op, x, y, z)

    return unary if isinstance(op, Unary) else ternary if isinstance(op, Select) else binary


def call_reader(
    reader: Reader, b: Builder, node: NodeView, inputs: Sequence[Tensor | None]
) -> Sequence[Tensor | None]:
    """Call a reader, checking the input count and that it fetched every attribute."""
    while inputs and inputs[-1] is None:
        inputs = inputs[:-1]
    required, most = _arity(reader)
    if len(inputs) < required or None in inputs[:required]:
        raise InvalidModel(f"it needs {required} inputs")
    if most is not None and len(inputs) > most:
        raise Unsupported(f"it has {len(inputs)} inputs, and only {most} are supported")
    outputs = reader(b, node, *inputs)
    if node.unread:
        raise Unsupported(f"the attribute {min(node.unread)!r} is not supported")
    return [outputs] if isinstance(outputs, Tensor) else outputs


@cache
def _arity(reader: Reader) -> tuple[int, int | None]:
    code = reader.__code__
    most = code.co_argcount - 2
    return most - len(reader.__defaults__ or ()), None if code.co_flags & CO_VARARGS else most
