"""Handles for non-tensor values, such as lists and tables. They exist only during import."""

from __future__ import annotations

from typing import TypeVar

from graphwright.errors import Unsupported
from graphwright.graph import DType, Fact, Graph, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.opaque import Opaque

FORMAT = "TensorFlow"
T = TypeVar("T")

_FACT = Fact(DType.opaque, ())


class Handle(Opaque):
    """A placeholder op for a list, table or other resource. Readers use only its `content`."""

    content: object = None


def handle(b: Builder, content: object = None) -> Tensor:
    reason = "a list or a resource cannot be an output, or the input of an unknown op"
    return b(Handle(FORMAT, "Handle", outputs=(_FACT,), reason=reason, content=content))


def content_of(tensor: Tensor, kind: type[T]) -> T | None:
    op = tensor.op
    return op.content if isinstance(op, Handle) and isinstance(op.content, kind) else None


def opened(tensor: Tensor, kind: type[T]) -> T:
    """The content of a handle. Raises Unsupported unless it is of this kind."""
    content = content_of(tensor, kind)
    if content is None:
        raise Unsupported("it uses a list or a resource that comes from an unsupported op")
    return content


def drop_handles(graph: Graph, *, from_outputs: bool) -> None:
    """Remove unused handles. With `from_outputs`, also drop outputs that are handles.

    An unconsumed list is not a real model output. At least one output is always kept.
    """
    for result in list(graph.results) if from_outputs else ():
        if isinstance(result.inputs[0].op, Handle) and len(graph.results) > 1:
            graph.results.remove(result)
            graph.remove(result)
    for node in list(graph.walk()):
        if isinstance(node.op, Handle) and node.graph and node.is_unused:
            node.graph.remove(node)
