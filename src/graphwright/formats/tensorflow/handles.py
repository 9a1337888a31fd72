"""Values that are not tensors. They exist only while a model is read."""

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
    """Stands in scope for a list, a table or the like. Readers use its `content`, never itself."""

    content: object = None


def handle(b: Builder, content: object = None) -> Tensor:
    reason = "a list or a resource cannot be an output, or the input of an unknown op"
    return b(Handle(FORMAT, "Handle", outputs=(_FACT,), reason=reason, content=content))


def content_of(tensor: Tensor, kind: type[T]) -> T | None:
    op = tensor.op
    return op.content if isinstance(op, Handle) and isinstance(op.content, kind) else None


def opened(tensor: Tensor, kind: type[T]) -> T:
    """The content of a handle that must be of this kind."""
    content = content_of(tensor, kind)
    if content is None:
        raise Unsupported("it uses a list or a resource whose origin is not supported")
    return content


def drop_handles(graph: Graph, *, from_outputs: bool) -> None:
    """Remove those that nothing needs. A list that nobody reads is no output of a graph's own."""
    for result in list(graph.results) if from_outputs else ():
        if isinstance(result.inputs[0].op, Handle) and len(graph.results) > 1:
            graph.results.remove(result)
            graph.remove(result)
    for node in list(graph.walk()):
        if isinstance(node.op, Handle) and node.graph and node.is_unused:
            node.graph.remove(node)
