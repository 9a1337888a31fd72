"""Lowering one operation, or one body."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, cast

from graphwright.errors import RankUnknown, Unsupported
from graphwright.formats.importing.attributes import call_reader
from graphwright.formats.importing.cutting import Scope, lower_node
from graphwright.formats.importing.source_graph import SourceNode, schedule
from graphwright.formats.tensorflow.files import Source
from graphwright.formats.tensorflow.handles import FORMAT, handle
from graphwright.formats.tensorflow.library import Library
from graphwright.formats.tensorflow.node import READERS, TfNode
from graphwright.formats.tensorflow.operations import WRITTEN, AttrValues, Body, Operation, is_write
from graphwright.graph import DType, Fact, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.opaque import UNKNOWN_OP, Opaque

if TYPE_CHECKING:
    from graphwright.formats.tensorflow.variables import Variables

_UNKNOWN = Fact(DType.dynamic, None)


class Frame:
    """What all nodes of a model are read with. `operations` are all of its top-level nodes."""

    def __init__(self, source: Source, library: Library, operations: Sequence[Operation]) -> None:
        self.file, self.library, self.operations = source.file, library, operations
        self._source = source

    @cached_property
    def variables(self) -> Variables:
        from graphwright.formats.tensorflow.variables import Variables

        return Variables(self._source, self.library, self.operations)

    def lower(
        self, b: Builder, node: SourceNode[AttrValues], scope: Scope
    ) -> Sequence[Tensor | None]:
        op = Operation(node.origin, node.inputs, node.outputs, node.payload)
        inputs = [scope[name] for name in node.inputs]
        try:
            return self._read(b, op, inputs)
        except Unsupported as error:
            b.origin = op.origin
            facts = (_UNKNOWN,) * len(op.outputs)
            reason, stateful = _reason(b, error), self.library.writes(op)
            opaque = Opaque(FORMAT, op.kind, outputs=facts, reason=reason, stateful=stateful)
            return b.node(opaque, *inputs).outputs

    def lower_body(
        self, b: Builder, body: Body, inputs: Mapping[int, Tensor], wanted: Sequence[str]
    ) -> list[Tensor]:
        """Some tensors of a body, from those of its inputs that they need, by position."""
        scope, origin = {body.inputs[position]: x for position, x in inputs.items()}, b.origin
        for node in schedule(body.region(wanted)[::-1], (*wanted, *body.effects), scope):
            for name, tensor in lower_node(b, node, scope, self.lower).items():
                scope.setdefault(name, tensor)
        b.origin = origin
        return [scope[name] for name in wanted]

    def _read(self, b: Builder, op: Operation, inputs: list[Tensor]) -> list[Tensor | None]:
        reader = READERS.get(op.kind)
        if is_write(op.kind) and WRITTEN not in op.payload:
            raise Unsupported(
                "it changes a variable, and is not a plain assignment outside branches and loops",
                "If it only trains, freeze the flag that selects it: --input 'NAME->False'.",
            )
        if reader is None:
            raise Unsupported(UNKNOWN_OP)
        outputs = list(call_reader(reader, b, TfNode(op, self), inputs))
        outputs += [None] * (len(op.outputs) - len(outputs))
        for index, name in enumerate(op.outputs):
            if name[:1] == "^":
                outputs[index] = handle(b)
            elif name and outputs[index] is None:
                raise Unsupported(f"its output {index} is not supported")
        return outputs


def _reason(b: Builder, error: Unsupported) -> str:
    """An unknown rank is blamed on the input that has one, if any has."""
    while b.outer:
        b = cast(Builder, b.outer)
    vague = [p.name for p in b.graph.parameters if p.declared.shape is None]
    if isinstance(error, RankUnknown) and vague:
        name = vague[0]
        return f"the rank of {name!r} is not known. Give its shape, as in --input '{name}[?,8]'."
    return str(error).replace("\n", ". ")
