"""TensorFlow's nodes as source graph nodes, graph traversals, and control-flow bodies."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

from graphwright.formats.importing.source_graph import SourceNode, producers, schedule
from graphwright.formats.io.protobuf import Message
from graphwright.formats.tensorflow.tensors import weight_of
from graphwright.graph import Origin

AttrValues: TypeAlias = Mapping[str, Message]  # AttrValue messages, or values that we add

IDENTITIES = frozenset({"Identity", "RefIdentity", "Switch", "RefSwitch", "_SwitchN", "LoopCond"})
"""Once control flow is structured into If and While, these ops just forward their first input."""

VARIABLES = frozenset({"Variable", "VariableV2", "VarHandleOp"})
LOOPS = frozenset({"While", "StatelessWhile"})

# Attributes that graphwright adds
IS_STATE = "_is_state"  # on a variable: its value persists between inference calls
WRITTEN = "_written"  # on an assignment: the state variable that it stores to, or ""
STACKED = "_stacked"  # on a loop: the list outputs that are only stacked, so have one item shape

is_write = re.compile(
    r"Assign.*|CountUpTo|(Resource)?(Sparse)?Apply.*|ResourceScatter.*|ResourceStridedSliceAssign"
    r"|Scatter(Nd)?(Update|Add|Sub|Mul|Div|Min|Max)|StridedSliceAssign|RngReadAndSkip|RngSkip"
    r"|LookupTable(Insert|Remove).*"
).fullmatch
is_random = re.compile(r"(?!Stateless).*(Random|Normal|Multinomial|Sampler).*").fullmatch


class Operation(SourceNode[AttrValues]):
    """A TensorFlow node. Tensors are named `node:index`, and control edges `^node`.

    `marks` are its control outputs and `controls` its control inputs. Once control flow is
    structured, only control inputs downstream of a write matter; they become `implicit` inputs.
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


def producers_of(operations: Iterable[Operation]) -> dict[str, Operation]:
    """Map each tensor and control output to its producer."""
    operations = list(operations)
    made_by = {name: op for op in operations for name in (*op.outputs, *op.marks) if name}
    if len(made_by) != sum(len(op.outputs) + len(op.marks) for op in operations):
        producers(operations)  # raises if two nodes produce the same name
    return made_by


def ancestors(
    made_by: Mapping[str, Operation],
    names: Iterable[str],
    given: Container[str] = (),
    reads: Callable[[Operation], Iterable[str]] = lambda op: op.sources,
) -> dict[Operation, None]:
    """The transitive producers of `names`, stopping at the tensors in `given`."""
    found: dict[Operation, None] = {}
    stack = list(names)
    while stack:
        name = stack.pop()
        if name not in given and (op := made_by.get(name)) and op not in found:
            found[op] = None
            stack += reads(op)
    return found


def descendants(operations: Sequence[Operation], roots: Iterable[Operation]) -> set[Operation]:
    """The roots and their transitive consumers, through data and control edges."""
    stack = list(roots)
    consumers = consumers_of(operations) if stack else {}
    found = set()
    while stack:
        if (op := stack.pop()) not in found:
            found.add(op)
            stack += [r for name in (*op.outputs, *op.marks) for r in consumers.get(name, ())]
    return found


def in_order(operations: Sequence[Operation]) -> list[Operation]:
    """Sort topologically, by data and control edges."""
    nodes = [SourceNode(op.origin, op.sources, (*op.outputs, *op.marks), op) for op in operations]
    outside = {name for op in operations for name in op.sources} - producers_of(operations).keys()
    return [node.payload for node in schedule(nodes, (), outside, nodes)]


def consumers_of(operations: Iterable[Operation]) -> dict[str, list[Operation]]:
    consumers: dict[str, list[Operation]] = {}
    for op in operations:
        for name in op.sources:
            consumers.setdefault(name, []).append(op)
    return consumers


def original(made_by: Mapping[str, Operation], name: str, through: Container[str]) -> str:
    """Trace a tensor back through pass-through ops of the kinds in `through`."""
    for _ in made_by:  # a broken graph may have a cycle
        op = made_by.get(name)
        if op is None or op.kind not in through or not op.inputs:
            break
        name = op.inputs[0]
    return name


def constant_of(op: Operation | None) -> object:
    """The value of a scalar Const, or None."""
    if op is None or op.kind != "Const" or "value" not in op.payload:
        return None
    tensor = op.payload["value"].tensor
    return None if tensor.tensor_shape.dim else weight_of(tensor).array().item()


class Body:
    """A function, a branch, or a loop's condition or body.

    `effects` are the control outputs of its writes, which must run even if no output needs them.
    """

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
        return producers_of(self.operations)

    def source(self, name: str) -> str:
        return original(self.made_by, name, IDENTITIES)

    def definition(self, name: str) -> Operation | None:
        """A tensor's producer, skipping identities. None for an input."""
        return self.made_by.get(self.source(name))

    def position(self, name: str) -> int | None:
        """The index of the body input that a tensor is, skipping identities, or None."""
        return self._positions.get(self.source(name))

    def region(self, names: Iterable[str]) -> list[Operation]:
        """The operations needed for these tensors and for the effects."""
        wanted = (*names, *self.effects)
        return list(ancestors(self.made_by, wanted, reads=lambda op: (*op.inputs, *op.implicit)))

    def needs(self, names: Sequence[str]) -> set[int]:
        """The positions of the inputs that these tensors, or the effects, depend on."""
        read = (*names, *(name for op in self.region(names) for name in op.inputs))
        return {self._positions[name] for name in read if name in self._positions}

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.inputs)}
