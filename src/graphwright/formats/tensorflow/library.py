"""Parsing GraphDefs and their function libraries into operations, and inlining calls."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from graphwright.errors import GraphwrightError, InvalidModel, Unsupported
from graphwright.formats.io.protobuf import Message
from graphwright.formats.tensorflow.operations import (
    LOOPS,
    STACKED,
    AttrValues,
    Body,
    Operation,
    consumers_of,
    descendants,
    is_write,
)
from graphwright.formats.tensorflow.ports import checked_count, output_counts
from graphwright.graph import Origin

NESTING_LIMIT = 48
EXPANSION_LIMIT = 1_000_000

_CALLS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
_FUNCTIONS = {  # the attributes that name each op's bodies
    **dict.fromkeys(_CALLS, ("f",)),
    **dict.fromkeys(("If", "StatelessIf"), ("then_branch", "else_branch")),
    **dict.fromkeys(("While", "StatelessWhile"), ("cond", "body")),
    **dict.fromkeys(("Case", "StatelessCase"), ("branches",)),
}
_ARRAY_WRITES = frozenset({"TensorArrayWriteV3", "TensorArrayScatterV3", "TensorArraySplitV3"})
_DATAFLOW_CONTROL = frozenset({"Switch", "RefSwitch", "_SwitchN", "Enter", "RefEnter"})


class _BodyStats(NamedTuple):
    """A body's node count, nesting depth and whether it writes state, nested bodies included."""

    size: int
    depth: int
    writes: bool


class Library:
    def __init__(self, library: Message) -> None:
        self._definitions = {function.signature.name: function for function in library.function}
        self._functions: dict[tuple[str, ...], Body] = {}
        self._prepared: dict[Body, Body] = {}
        self._stats: dict[Body, _BodyStats] = {}

    def parse(self, nodes: Iterable[Message]) -> list[Operation]:
        """Parse the nodes of a GraphDef."""
        operations = [self._operation(node, {}) for node in nodes]
        for op in operations:
            op.inputs = [name if ":" in name else f"{name}:0" for name in op.inputs]
        self._add_unlisted_outputs(operations)
        return operations

    def bodies(self, op: Operation) -> list[Body]:
        """An operation's bodies, with calls inlined, ready to be imported."""
        return [self._prepare(body) for body in self._bodies(op)]

    def flatten(self, operations: Sequence[Operation]) -> list[Operation]:
        """Copy the operations, inlining calls. Control edges after a write become inputs."""
        stats = self._measure(operations, 0)
        if stats.size > EXPANSION_LIMIT + len(operations):
            raise Unsupported(f"its functions expand to over {EXPANSION_LIMIT} nodes")
        flat = list(self._inlined(operations, "", {}, ()))
        _mark_stacked(flat)
        if stats.writes:
            after_write = descendants(flat, filter(self.writes, flat))
            marks = {mark for op in after_write for mark in op.marks}
            for op in after_write:
                op.outputs = [*op.outputs, *op.marks]
                op.implicit, op.marks = [mark for mark in op.controls if mark in marks], ()
        return flat

    def writes(self, op: Operation) -> bool:
        return self._measure([op], 0).writes

    def _prepare(self, body: Body) -> Body:
        if body not in self._prepared:
            flat = self.flatten(body.operations)
            hide_unused_outputs(flat, {*body.outputs, *(effects := self._effects(body))})
            self._prepared[body] = Body(flat, body.inputs, body.outputs, effects)
        return self._prepared[body]

    def _effects(self, body: Body) -> list[str]:
        if not self._stats[body].writes:
            return []
        return [mark for op in body.operations if self.writes(op) for mark in op.marks]

    def _bodies(self, op: Operation) -> list[Body]:
        if op.kind in self._definitions:
            return [self._function(op.kind, op.payload)]
        bodies: list[Body] = []
        for name in _FUNCTIONS.get(op.kind, ()):
            value = op.payload.get(name)
            if value is None:
                raise InvalidModel(f"the attribute {name!r} is missing").within(op.origin)
            if isinstance(value, Body | list):
                bodies += value if isinstance(value, list) else [value]
                continue
            for function in value.list.func or [value.func]:
                arguments = {entry.key: entry.value for entry in function.attr}
                bodies.append(self._function(function.name, arguments))
        return bodies

    def _measure(self, operations: Sequence[Operation], depth: int) -> _BodyStats:
        kinds = {op.kind for op in operations}
        size, deepest, writes = len(operations), 0, any(map(is_write, kinds))
        kinds_with_bodies = {
            kind for kind in kinds if kind in _FUNCTIONS or kind in self._definitions
        }
        for body in (
            b for op in operations if op.kind in kinds_with_bodies for b in self._bodies(op)
        ):
            if body not in self._stats and depth < NESTING_LIMIT:
                self._stats[body] = self._measure(body.operations, depth + 1)
            inner = self._stats.get(body)
            if inner is None or depth + inner.depth >= NESTING_LIMIT:
                raise Unsupported(
                    f"functions, branches and loops are nested over {NESTING_LIMIT} deep, "
                    "or a function calls itself"
                )
            size, deepest = size + inner.size, max(deepest, 1 + inner.depth)
            writes |= inner.writes
        return _BodyStats(size, deepest, writes)

    def _inlined(
        self,
        operations: Iterable[Operation],
        prefix: str,
        arguments: dict[str, str],
        after: Sequence[str],
    ) -> Iterator[Operation]:
        """Inline calls. Inlined nodes are named `call/node`, as in TensorFlow."""

        def renamed(names: Iterable[str], prefix: str = prefix) -> list[str]:
            return [_renamed(name, prefix, arguments) for name in names] if prefix else [*names]

        for op in operations:
            origin = Origin(prefix + op.name, op.kind)
            inputs, outputs, marks = renamed(op.inputs), renamed(op.outputs), renamed(op.marks)
            controls, steps = [*renamed(op.controls), *after], []
            if op.kind in _CALLS or op.kind in self._definitions:
                (body,), inside = self._bodies(op), f"{origin.name}/"
                if (len(inputs), len(outputs)) != (len(body.inputs), len(body.outputs)):
                    raise InvalidModel(
                        "its input or output count differs from its function's"
                    ).within(origin)
                passed = dict(zip(body.inputs, inputs, strict=True))
                yield from self._inlined(body.operations, inside, passed, controls)
                inputs = [_renamed(name, inside, passed) for name in body.outputs]
                controls = [*controls, *(_renamed(m, inside, {}) for m in self._effects(body))]
                steps = [_renamed(mark, inside, {}) for o in body.operations for mark in o.marks]
            elif op.kind != "IdentityN":
                yield Operation(origin, inputs, outputs, op.payload, controls, marks)
                continue
            # One Identity per output, so that an unused output is never imported.
            for source, output in zip(inputs, outputs, strict=False):
                yield Operation(Origin(origin.name, "Identity"), [source], [output], {}, controls)
            yield Operation(Origin(origin.name, "NoOp"), (), (), {}, controls + steps, marks)

    def _function(self, name: str, arguments: AttrValues) -> Body:
        key = (name, *(f"{key}={value}" for key, value in arguments.items() if key[:1] != "_"))
        if key not in self._functions:
            if name not in self._definitions:
                raise InvalidModel(f"the function {name!r} is missing")
            try:
                self._functions[key] = self._parse_function(self._definitions[name], arguments)
            except GraphwrightError as error:
                raise error.within(f"function {name!r}") from error.__cause__
        return self._functions[key]

    def _parse_function(self, function: Message, arguments: AttrValues) -> Body:
        operations = [self._operation(node, arguments) for node in function.node_def]
        by_name = {op.name: op for op in operations}
        unlisted: dict[str, dict[str, int]] = {}

        def resolved(reference: str) -> str:
            """Convert `node:output:index` to `node:index`. A function argument is a bare name."""
            name, _, port = reference.partition(":")
            if not port or name not in by_name:
                return name
            output, _, index = port.partition(":")
            counts = self._counts(by_name[name].kind, by_name[name].payload)
            if counts is None:  # a single output, or an unknown op: any order will do
                counts = unlisted.setdefault(name, {})
                counts.setdefault(output, 1)
            if output not in counts or not (index or "0").isdecimal():
                raise InvalidModel(f"there is no tensor {reference!r}")
            before = list(counts.values())[: list(counts).index(output)]
            return f"{name}:{sum(before) + int(index or 0)}"

        for op in operations:
            op.inputs = [resolved(name) for name in op.inputs]
        returned = {entry.key: entry.value for entry in function.ret}
        outputs = [resolved(returned.get(arg.name, "?")) for arg in function.signature.output_arg]
        self._add_unlisted_outputs(operations, outputs)
        if has_dataflow_control(operations):
            from graphwright.formats.tensorflow.structuring import Structure

            operations = Structure(operations).operations
        return Body(operations, [arg.name for arg in function.signature.input_arg], outputs)

    def _operation(self, node: Message, arguments: AttrValues) -> Operation:
        origin = Origin(node.name, node.op)
        attributes = {entry.key: entry.value for entry in node.attr}
        if arguments:
            attributes = {k: arguments.get(v.placeholder, v) for k, v in attributes.items()}
        inputs = node.input[:]
        controls = [name for name in inputs if name[:1] == "^"]
        if controls:
            inputs = [name for name in inputs if name[:1] != "^"]
        try:
            counts = self._counts(origin.kind, attributes)
        except GraphwrightError as error:
            raise error.within(origin) from None
        outputs = _numbered(origin.name, 1 if counts is None else sum(counts.values()))
        return Operation(origin, inputs, outputs, attributes, controls, [f"^{origin.name}"])

    def _counts(self, kind: str, attributes: AttrValues) -> dict[str, int] | None:
        if kind in self._definitions:
            return {arg.name: 1 for arg in self._definitions[kind].signature.output_arg}
        return output_counts(kind, attributes)

    def _add_unlisted_outputs(self, operations: list[Operation], read: Sequence[str] = ()) -> None:
        """Give each unknown op as many outputs as its consumers refer to."""
        by_name = {op.name: op for op in operations}
        for tensor in (*read, *(name for op in operations for name in op.inputs)):
            name, _, index = tensor.partition(":")
            op = by_name.get(name) if index != "0" and index.isdecimal() else None
            if op and int(index) >= len(op.outputs) and self._counts(op.kind, op.payload) is None:
                op.outputs = _numbered(name, checked_count(int(index) + 1))


def has_dataflow_control(operations: Iterable[Operation]) -> bool:
    return any(op.kind in _DATAFLOW_CONTROL for op in operations)


def hide_unused_outputs(operations: Sequence[Operation], wanted: Collection[str]) -> None:
    """Set the names of unused outputs to "", so that readers can skip building them.

    A TensorArray's items are tracked through its flow tensor, so a write whose flow output is
    unused would be lost. It is refused.
    """
    used = {*wanted, *(name for op in operations for name in (*op.inputs, *op.implicit))}
    for op in operations:
        if op.kind in _ARRAY_WRITES and op.outputs[0] not in used:
            cause = (
                "only a control edge leaves this TensorArray write, so no read can be tied to it"
            )
            raise Unsupported(cause).within(op.origin)
        if len(op.outputs) > 1:
            op.outputs = [name if name in used else "" for name in op.outputs]


def _mark_stacked(operations: Sequence[Operation]) -> None:
    loops = [op for op in operations if op.kind in LOOPS]
    consumers = consumers_of(operations) if loops else {}

    def is_stacked(name: str) -> bool:
        names, kinds = [name], set()
        for op in (op for tensor in names for op in consumers.get(tensor, ())):
            names += [n for n in op.outputs if n not in names] if op.kind == "Identity" else []
            kinds.add(op.kind)
        return kinds - {"Identity", "TensorListLength"} == {"TensorListStack"}

    for loop in loops:
        stacked = [index for index, name in enumerate(loop.outputs) if is_stacked(name)]
        loop.payload = {**loop.payload, STACKED: stacked}


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}:{index}" for index in range(count)]


def _renamed(name: str, prefix: str, arguments: dict[str, str]) -> str:
    if name[:1] == "^":
        return f"^{prefix}{name[1:]}"
    return arguments.get(name) or (name and prefix + name)
