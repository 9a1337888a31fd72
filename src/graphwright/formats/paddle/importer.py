"""Building our ops from Paddle's."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.cutting import Scope
from graphwright.formats.importing.importer import Importer, Tensors
from graphwright.formats.importing.operators import call_reader
from graphwright.formats.importing.request import Request
from graphwright.formats.importing.source_graph import SourceNode
from graphwright.formats.paddle.node import OPERATORS, Body, Call, PaddleNode, signature_of
from graphwright.formats.paddle.signature import Port
from graphwright.graph import DType, Origin, Tensor, Weight
from graphwright.ops.builder import Builder

WEIGHT = "parameter"  # the kind of a weight's node
_FIRST_WITH_SCALARS = 2, 5


class PaddleImporter(Importer[Call]):
    format, operators = "Paddle", OPERATORS

    def __init__(
        self, request: Request, weights: Mapping[str, Weight], release: tuple[int, int]
    ) -> None:
        super().__init__(request)
        self._weights, self._release = weights, release
        self.notes: dict[str, Origin] = {}  # each with the first node that it is about

    def view(self, node: SourceNode[Call], scope: Scope) -> PaddleNode:
        return PaddleNode(node, self._release, partial(self._import_body, scope), self.notes)

    def constant(self, node: SourceNode[Call]) -> Weight | None:
        return self._weights.get(node.origin.name) if node.origin.kind == WEIGHT else None

    def read(self, b: Builder, node: SourceNode[Call], inputs: Tensors, scope: Scope) -> Tensors:
        call, kind = node.payload, node.origin.kind
        reader, signature = self.reader(kind), signature_of(kind)
        if reader is None or signature is None or call.counts is None:
            return super().read(b, node, inputs, scope)
        if call.unknown_slots:
            raise Unsupported(f"its input {call.unknown_slots[0]!r} is not supported")
        view, given = self.view(node, scope), filter(None, inputs)
        ports = (port for port in signature.inputs if not port.is_unused)
        operands = [
            _operand(b, view, port, list(islice(given, count)))
            for port, count in zip(ports, call.counts, strict=True)
        ]
        outputs = list(call_reader(reader, b, view, operands))
        for place, name in enumerate(node.outputs):
            if name and (place >= len(outputs) or outputs[place] is None):
                raise Unsupported(f"its output {name!r} is not supported")
        if self._release < _FIRST_WITH_SCALARS:  # what would be a scalar was a vector
            for place, (y, declared) in enumerate(zip(outputs, call.declared, strict=False)):
                if y and y.shape == () and declared and declared.shape == (1,):
                    outputs[place] = b.unsqueeze(y, 0)
        return outputs

    def _import_body(
        self, outer: Scope, b: Builder, body: Body, inputs: Sequence[Tensor]
    ) -> list[Tensor]:
        scope = ChainMap(dict(zip(body.inputs, inputs, strict=True)), outer)
        return self.convert_body(b, body.nodes, body.outputs, scope)


def _operand(b: Builder, node: PaddleNode, port: Port, tensors: list[Tensor]) -> Any:
    """What a reader gets for a port: a tensor, a list of them, or None."""
    node.ignore(*port.names)  # a tensor overrides an attribute
    if not tensors:
        attribute = next(filter(node.has, port.names), None)
        if attribute and port.is_vector:
            return b.constant(node.ints(attribute), DType.i64)
        return b.constant(node.float(attribute)) if attribute else None
    if port.is_vector:
        return b.vector(x if x.rank < 2 else b.reshape(x, [-1]) for x in tensors)
    if not port.is_list and len(tensors) > 1:
        raise InvalidModel(f"its input {port.names[0]!r} must be one tensor")
    return tensors if port.is_list else tensors[0]
