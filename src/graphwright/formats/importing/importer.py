"""The `Importer` base class, which builds our ops from a format's nodes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, Generic, TypeAlias, TypeVar

from graphwright.errors import Unsupported
from graphwright.formats.importing.attributes import NodeView
from graphwright.formats.importing.cutting import Scope, build_model, import_node
from graphwright.formats.importing.operators import Operators, Reader, call_reader
from graphwright.formats.importing.request import Request
from graphwright.formats.importing.source_graph import SourceGraph, SourceNode, schedule
from graphwright.graph import DType, Fact, Model, Parameter, Tensor, Weight
from graphwright.ops.builder import Builder
from graphwright.ops.opaque import UNKNOWN_OP, Opaque

P = TypeVar("P")
Tensors: TypeAlias = Sequence[Tensor | None]  # None is an input or output that is left out


class Importer(ABC, Generic[P]):
    """Imports source nodes. A subclass decodes attributes, and may supply weights and opaque ops.

    `P` is the format's own node type: the `payload` of each `SourceNode`.
    """

    format: ClassVar[str]
    operators: ClassVar[Operators]

    def __init__(self, request: Request) -> None:
        self.request = request
        self.extension_readers = request.extensions.readers[self.format]

    def build_model(self, graph: SourceGraph[P]) -> Model:
        """Cut the graph as the request says, and import the nodes that are then needed."""
        return build_model(graph, self.request, self.convert_node)

    def convert_node(self, b: Builder, node: SourceNode[P], scope: Scope) -> Tensors:
        """Import a node. If it is unsupported, roll back and build an opaque node instead."""
        if (weight := self.constant(node)) is not None:
            return [b.constant(weight)]
        inputs, start = [scope[name] if name else None for name in node.inputs], len(b.created)
        try:
            return self.read(b, node, inputs, scope)
        except Unsupported as error:
            _rollback(b, start)
            b.origin = node.origin
            return self.opaque(b, node, inputs, scope, error)

    def convert_body(
        self,
        b: Builder,
        nodes: Sequence[SourceNode[P]],
        outputs: Sequence[str],
        scope: Scope,
        roots: Iterable[SourceNode[P]] = (),
    ) -> list[Tensor]:
        """Import a branch, loop or function body: its `roots`, and the nodes its outputs need.

        `scope` holds the body's inputs, and gains the tensors that are built.
        """
        origin = b.origin
        for node in schedule(nodes, outputs, scope, roots):
            for name, tensor in import_node(b, node, scope, self.convert_node).items():
                scope.setdefault(name, tensor)
        b.origin = origin
        return [scope[name] for name in outputs]

    def reader(self, key: str) -> Reader | None:
        return self.extension_readers.get(key) or self.operators.get(key)

    @abstractmethod
    def view(self, node: SourceNode[P], scope: Scope) -> NodeView:
        """The `NodeView` to pass to the node's reader."""

    def constant(self, node: SourceNode[P]) -> Weight | None:
        """The value of a node that is a weight, and so needs no reader."""
        return None

    def read(self, b: Builder, node: SourceNode[P], inputs: Tensors, scope: Scope) -> Tensors:
        """Call the op's reader, or raise Unsupported."""
        view = self.view(node, scope)
        reader = self.reader(view.op_type)
        if reader is None:
            raise Unsupported(UNKNOWN_OP)
        return call_reader(reader, b, view, inputs)

    def opaque(
        self, b: Builder, node: SourceNode[P], inputs: Tensors, scope: Scope, error: Unsupported
    ) -> Sequence[Tensor]:
        """Build an opaque node for an unsupported op. By default, its output facts are unknown."""
        facts = (Fact(DType.dynamic, None),) * len(node.outputs)
        op = Opaque(self.format, node.origin.kind, outputs=facts, reason=error.one_line)
        return b.node(op, *inputs).outputs


def _rollback(b: Builder, start: int) -> None:
    """Remove the nodes built from `start` on. A captured input stays, as it may be shared."""
    for node in reversed(b.created[start:]):
        if node.graph is b.graph and not isinstance(node.op, Parameter):
            b.graph.remove(node)
    del b.created[start:]
