"""TensorFlow's nodes as a source graph of names, and the closed graphs that control flow runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

from graphwright.formats.importing.source_graph import SourceNode, producers, schedule
from graphwright.formats.io.protobuf import Message
from graphwright.formats.tensorflow.tensors import weight_of
from graphwright.graph import Origin

AttrValues: TypeAlias = Mapping[str, Message]  # an AttrValue each, or else bodies

IDENTITIES = frozenset({"Identity", "RefIdentity", "Switch", "RefSwitch", "_SwitchN", "LoopCond"})
"""Once branches and loops have their structure, these only pass on their first input."""

VARIABLES = frozenset({"Variable", "VariableV2", "VarHandleOp"})
LOOPS = frozenset({"While", "StatelessWhile"})

# Attributes of our own
IS_STATE = "_is_state"  # of a variable: a call reads what the call before it left
WRITTEN = "_written"  # of an assignment: the variable whose state it leaves, or else ""
STACKED = (
    "_stacked"  # of a loop: the outputs that are only stacked, so that all items must be alike
)

is_write = re.compile(
    r"Assign.*|CountUpTo|(Resource)?(Sparse)?Apply.*|ResourceScatter.*|ResourceStridedSliceAssign"
    r"|Scatter(Nd)?(Update|Add|Sub|Mul|Div|Min|Max)|StridedSliceAssign|RngReadAndSkip|RngSkip"
    r"|LookupTable(Insert|Remove).*"
).fullmatch
is_random = re.compile(r"(?!Stateless).*(Random|Normal|Multinomial|Sampler).*").fullmatch


class Operation(SourceNode[AttrValues]):
    """A node. Tensors are named `node:index`, and `^node` is the mark that a node has run.

    `controls` are the marks that it waits for. Only those that a write leads to matter once
    control flow has its structure, and they become its `implicit` inputs.
    """

    __slots__ = ("controls", "marks")

    def __init__(
        self,
        origin: Origin,
        inputs: Sequence[str],
        outputs: Sequence[str],
        attributes: AttrValues | None = None,
        controls: Sequence[str] = (),
        marks: Sequence[str] = (),
    ) -> None:
        super().__init__(origin, inputs, outputs, attributes or {})
        self.controls, self.marks = controls, marks

    @property
    def name(self) -> str:
        return self.origin.name

    @property
    def kind(self) -> str:
        return self.origin.kind

    @property
    def sources(self) -> tuple[str, ...]:
        return (*self.inputs, *self.controls)


def makers(operations: Iterable[Operation]) -> dict[str, Operation]:
    """Who makes each tensor and each mark."""
    operations = list(operations)
    made_by = {name: op for op in operations for name in (*op.outputs, *op.marks) if name}
    if len(made_by) != sum(len(op.outputs) + len(op.marks) for op in operations):
        producers(operations)  # names the two that clash, if any do
    return made_by


def ancestors(
    made_by: Mapping[str, Operation],
    names: Iterable[str],
    given: Container[str] = (),
    reads: Callable[[Operation], Iterable[str]] = lambda op: op.sources,
) -> dict[Operation, None]:
    """The operations that `names` come from, back to those that are `given`."""
    found: dict[Operation, None] = {}
    stack = list(names)
    while stack:
        name = stack.pop()
        if name not in given and (op := made_by.get(name)) and op not in found:
            found[op] = None
            stack += reads(op)
    return found


def descendants(operations: Sequence[Operation], roots: Iterable[Operation]) -> set[Operation]:
    """The roots, and all that read or wait for them."""
    stack = list(roots)
    readers = readers_of(operations) if stack else {}
    found = set()
    while stack:
        if (op := stack.pop()) not in found:
            found.add(op)
            stack += [r for name in (*op.outputs, *op.marks) for r in readers.get(name, ())]
    return found


def in_order(operations: Sequence[Operation]) -> list[Operation]:
    """Each after those of them that it reads or waits for."""
    nodes = [SourceNode(op.origin, op.sources, (*op.outputs, *op.marks), op) for op in operations]
    outside = {name for op in operations for name in op.sources} - makers(operations).keys()
    return [node.payload for node in schedule(nodes, (), outside, nodes)]


def readers_of(operations: Iterable[Operation]) -> dict[str, list[Operation]]:
    readers: dict[str, list[Operation]] = {}
    for op in operations:
        for name in op.sources:
            readers.setdefault(name, []).append(op)
    return readers


def original(made_by: Mapping[str, Operation], name: str, through: Container[str]) -> str:
    """The tensor that reaches `name` unchanged, by ops of these kinds."""
    for _ in made_by:  # a broken graph may have a cycle
        op = made_by.get(name)
        if op is None or op.kind not in through or not op.inputs:
            break
        name = op.inputs[0]
    return name


def constant_of(op: Operation | None) -> object:
    """The element of a constant scalar, or None."""
    if op is None or op.kind != "Const" or "value" not in op.payload:
        return None
    tensor = op.payload["value"].tensor
    return None if tensor.tensor_shape.dim else weight_of(tensor).array().item()


class Body:
    """A function, a branch, or one half of a loop. `effects` are marks that must be reached."""

    def __init__(
        self,
        operations: Sequence[Operation],
        inputs: Sequence[str],
        outputs: Sequence[str],
        effects: Sequence[str] = (),
    ) -> None:
        self.operations = operations
        self.inputs, self.outputs, self.effects = inputs, outputs, effects

    @cached_property
    def made_by(self) -> dict[str, Operation]:
        return makers(self.operations)

    def source(self, name: str) -> str:
        return original(self.made_by, name, IDENTITIES)

    def definition(self, name: str) -> Operation | None:
        """What computes a tensor, identities aside. None for an input."""
        return self.made_by.get(self.source(name))

    def position(self, name: str) -> int | None:
        """Which input a tensor is, identities aside."""
        return self._positions.get(self.source(name))

    def region(self, names: Iterable[str]) -> list[Operation]:
        """What computes these tensors, and the effects."""
        wanted = (*names, *self.effects)
        return list(ancestors(self.made_by, wanted, reads=lambda op: (*op.inputs, *op.implicit)))

    def needs(self, names: Sequence[str]) -> set[int]:
        """The positions of the inputs that these tensors, or the effects, depend on."""
        read = (*names, *(name for op in self.region(names) for name in op.inputs))
        return {self._positions[name] for name in read if name in self._positions}

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.inputs)}
