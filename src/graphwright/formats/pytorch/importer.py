"""Importing the steps of a functionalised program."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from typing import TypeAlias

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.cutting import Scope
from graphwright.formats.importing.importer import Importer, Tensors
from graphwright.formats.importing.operators import Reader, call_reader
from graphwright.formats.importing.request import Request
from graphwright.formats.importing.source_graph import SourceNode
from graphwright.formats.pytorch.binding import call_with_arguments
from graphwright.formats.pytorch.node import OPERATORS, TorchNode, as_computed, computed_type
from graphwright.formats.pytorch.program import (
    Body,
    Call,
    Meta,
    Ref,
    Step,
    WriteBack,
    refs_in,
    with_refs,
)
from graphwright.graph import DType, Fact, Origin, Tensor
from graphwright.graph.facts import format_shape
from graphwright.ops.builder import Builder
from graphwright.ops.opaque import UNKNOWN_OP, Opaque

# A function builds what the program's interface needs: a weight, a state or an output.
Payload: TypeAlias = Step | Callable[..., Tensor]
Node: TypeAlias = SourceNode[Payload]


def source_nodes(steps: Sequence[Step], results: Iterable[str]) -> list[Node]:
    """Of an op's several outputs, those that nothing reads get no name, and need not be built."""
    inputs = [[ref.name for ref in step.inputs] for step in steps]
    used = {*results, *(name for names in inputs for name in names)}
    pairs = zip(steps, inputs, strict=True)
    return [SourceNode(step.origin, names, _wanted(step, used), step) for step, names in pairs]


def _wanted(step: Step, used: Container[str]) -> list[str]:
    is_alone = len(step.outputs) == 1
    return [ref.name if ref and (is_alone or ref.name in used) else "" for ref in step.outputs]


class TorchImporter(Importer[Payload]):
    format, operators = "PyTorch", OPERATORS

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.notes: dict[str, Origin] = {}  # each with the first node that it is about
        shapes = request.inputs, request.input_lists, request.shapes, request.resized
        self._has_traced_shapes = not any(shapes) and not request.frozen_lists

    def is_known(self, call: Call) -> bool:
        return call.op in self.extension_readers or self._own_reader(call) is not None

    def view(self, node: Node, scope: Scope) -> TorchNode:
        call, names = node.payload, iter(node.inputs)
        assert isinstance(call, Call)
        if node.inputs != [ref.name for ref in call.inputs]:  # a cut edge has a name of its own
            call = call.replace(args=with_refs(call.args, lambda ref: Ref(next(names), ref.meta)))
        return TorchNode(call, scope, self, node.outputs)

    def read(self, b: Builder, node: Node, inputs: Tensors, scope: Scope) -> Tensors:
        step = node.payload
        if not isinstance(step, Step):
            return [step(b, *inputs)]
        if isinstance(step, WriteBack):
            given = {ref.name: x for ref, x in zip(step.inputs, inputs, strict=True) if x}
            results: Tensors = [self._write_back(b, step, given)]
        else:
            results = self._call(b, self.view(node, scope))
        outputs = enumerate(zip(node.outputs, step.outputs, strict=True))
        return [self._checked(b, results, i, r.meta) if n and r else None for i, (n, r) in outputs]

    def opaque(
        self, b: Builder, node: Node, inputs: Tensors, scope: Scope, error: Unsupported
    ) -> Sequence[Tensor]:
        """The file records the type and shape of each result, so later nodes still import."""
        if not isinstance(node.payload, Step):
            raise error

        def fact(meta: Meta) -> Fact:
            sizes = [s if isinstance(s, int) else b.graph.symbols.fresh("d") for s in meta.sizes]
            return Fact(computed_type(meta.dtype), sizes)

        facts = tuple(
            fact(ref.meta if ref else Meta(DType.dynamic)) for ref in node.payload.outputs
        )
        op = Opaque(self.format, node.origin.kind, outputs=facts, reason=error.one_line)
        return b.node(op, *inputs).outputs

    def inline(self, b: Builder, body: Body, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Import the body of a branch or a loop."""
        if len(inputs) != len(body.inputs):
            raise InvalidModel(f"its body has {len(body.inputs)} inputs, not {len(inputs)}")
        pairs = zip(body.inputs, inputs, strict=True)
        scope = {ref.name: x for ref, x in pairs if isinstance(ref, Ref)}
        names = [ref.name for ref in refs_in(body.outputs)]
        made = iter(self.convert_body(b, source_nodes(body.steps, names), names, scope))
        if not all(isinstance(x, Ref | int | float) for x in body.outputs):
            raise Unsupported("its body returns something other than tensors and numbers")
        return [next(made) if isinstance(x, Ref) else b.constant(x) for x in body.outputs]

    def _own_reader(self, call: Call) -> Reader | None:
        return OPERATORS.get(f"{call.op}.{call.overload}") or OPERATORS.get(call.op)

    def _call(self, b: Builder, node: TorchNode) -> Tensors:
        if reader := self.extension_readers.get(node.call.op):
            tensors = [node.scope[ref.name] for ref in node.call.inputs]
            return call_reader(reader, b, node, [as_computed(b, x) for x in tensors])
        if reader := self._own_reader(node.call):
            return call_with_arguments(reader, b, node)
        raise Unsupported(UNKNOWN_OP)

    def _write_back(self, b: Builder, step: WriteBack, given: Scope) -> Tensor:
        from graphwright.formats.pytorch.write_back import written_through

        def view_of(parent: Tensor) -> Tensor:
            scope = {**given, step.parent.name: parent}
            wanted = ["view" * (i == step.index) for i in range(len(step.view.outputs))]
            node = TorchNode(step.view, scope, self, wanted)
            node.result_type = parent.dtype  # so that a view of positions is not cast
            view = self._call(b, node)[step.index]
            assert view is not None
            return view

        parent, value = (given[ref.name] for ref in (step.parent, step.value))
        parent, value = (as_computed(b, x) for x in (parent, value))
        return written_through(b, parent, view_of, value)

    def _checked(self, b: Builder, results: Tensors, index: int, meta: Meta) -> Tensor:
        """A result in its recorded type. A shape other than the recorded one is never accepted."""
        result = results[index] if index < len(results) else None
        if result is None:
            raise Unsupported(f"its result {index} is not supported")
        if self._has_traced_shapes and result.shape is not None:
            pairs = zip(meta.sizes, result.shape, strict=False)
            differ = any(type(size) is int and dims.differ(size, dim) for size, dim in pairs)
            if differ or len(meta.sizes) != result.rank:
                traced = format_shape(s if isinstance(s, int) else "?" for s in meta.sizes)
                cause = f"it gives {result.fact}, where the file records the shape {traced}"
                raise Unsupported(cause, "If the model runs in torch, please report this.")
        return b.cast(result, computed_type(meta.dtype))
