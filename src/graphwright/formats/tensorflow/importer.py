"""Importing one TensorFlow node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias, cast

from graphwright.errors import RankUnknown, Unsupported
from graphwright.formats.importing.cutting import Scope
from graphwright.formats.importing.importer import Importer, Tensors
from graphwright.formats.importing.request import Request
from graphwright.formats.importing.source_graph import SourceNode
from graphwright.formats.tensorflow.context import Context
from graphwright.formats.tensorflow.files import Source
from graphwright.formats.tensorflow.handles import FORMAT, handle
from graphwright.formats.tensorflow.library import Library
from graphwright.formats.tensorflow.node import OPERATORS, TfNode
from graphwright.formats.tensorflow.operations import WRITTEN, AttrValues, Operation, is_write
from graphwright.graph import DType, Fact, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.opaque import Opaque

_Node: TypeAlias = SourceNode[AttrValues]


class TensorFlowImporter(Importer[AttrValues]):
    format, operators = FORMAT, OPERATORS

    def __init__(
        self, request: Request, source: Source, library: Library, operations: Sequence[Operation]
    ) -> None:
        super().__init__(request)
        self._context = Context(source, library, operations, self.convert_body)

    def view(self, node: _Node, scope: Scope) -> TfNode:
        return TfNode(_operation(node), self._context)

    def read(self, b: Builder, node: _Node, inputs: Tensors, scope: Scope) -> Tensors:
        if is_write(node.origin.kind) and WRITTEN not in node.payload:
            raise Unsupported(
                "it changes a variable, and is not a plain assignment outside branches and loops",
                "If it runs only in training, freeze the training flag: --input 'NAME->False'.",
            )
        outputs = list(super().read(b, node, inputs, scope))
        outputs += [None] * (len(node.outputs) - len(outputs))
        for index, name in enumerate(node.outputs):
            if name[:1] == "^":
                outputs[index] = handle(b)
            elif name and outputs[index] is None:
                raise Unsupported(f"its output {index} is not supported")
        return outputs

    def opaque(
        self, b: Builder, node: _Node, inputs: Tensors, scope: Scope, error: Unsupported
    ) -> Sequence[Tensor]:
        facts = (Fact(DType.dynamic, None),) * len(node.outputs)
        reason, stateful = _reason(b, error), self._context.library.writes(_operation(node))
        op = Opaque(FORMAT, node.origin.kind, outputs=facts, reason=reason, stateful=stateful)
        return b.node(op, *inputs).outputs


def _operation(node: _Node) -> Operation:
    return Operation(node.origin, node.inputs, node.outputs, node.payload)


def _reason(b: Builder, error: Unsupported) -> str:
    """The reason why a node is opaque. A rank error names a model input of unknown rank, if any."""
    while b.outer:
        b = cast(Builder, b.outer)
    unranked = [p.name for p in b.graph.parameters if p.declared.shape is None]
    if isinstance(error, RankUnknown) and unranked:
        name = unranked[0]
        return f"the rank of {name!r} is not known. Give its shape, as in --input '{name}[?,8]'."
    return error.one_line
