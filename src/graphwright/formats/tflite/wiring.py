"""Turning subgraphs into source nodes, with each variable threaded through the ops that use it.

An op that changes a variable gets a further output, which later ops read. Handles are resolved
here, so they are neither inputs nor outputs.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.source_graph import SourceNode
from graphwright.formats.names import Names
from graphwright.formats.tflite.network import Network, Operator, Subgraph
from graphwright.formats.tflite.tensors import TensorInfo
from graphwright.graph import Origin
from graphwright.record import Record

NESTING_LIMIT, NODE_LIMIT = 32, 1_000_000

_STATE_INPUTS = {  # the positions of the inputs that a kernel overwrites
    "RNN": (4,),
    "SVDF": (4,),
    "LSTM": (18, 19),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (4,),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (18, 19),
    "BIDIRECTIONAL_SEQUENCE_RNN": (4, 8),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (35, 36, 37, 38),
}
_SUBGRAPHS = {  # the options that name an op's subgraphs
    "IF": ("then_subgraph_index", "else_subgraph_index"),
    "WHILE": ("cond_subgraph_index", "body_subgraph_index"),
    "STABLEHLO_COMPOSITE": ("decomposition_subgraph_index",),
    "STABLEHLO_REDUCE_WINDOW": ("body_subgraph_index",),
    "STABLEHLO_SCATTER": ("update_computation_subgraph_index",),
    "STABLEHLO_CASE": ("branch_subgraph_indices",),
}


class Variable:
    """A variable tensor, or else a resource variable."""

    def __init__(self, name: str, tensor: TensorInfo | None = None) -> None:
        self.name, self.tensor = name, tensor
        self.assigned: list[TensorInfo] = []
        self.read_as: list[TensorInfo] = []
        self.first_reader: Operator | None = None  # of a variable tensor


class Call(Record):
    """An operator, with the tensors behind its source node's inputs and outputs.

    The values of `variables` are its last inputs and outputs, and those of each of its bodies.
    """

    operator: Operator
    inputs: Sequence[TensorInfo | None]
    outputs: Sequence[TensorInfo | None]
    bodies: Sequence[Body] = ()
    variables: Sequence[Variable] = ()


Payload: TypeAlias = Call | TensorInfo | Variable | None  # None gives a tensor a second name
Node: TypeAlias = SourceNode[Payload]
Handles: TypeAlias = tuple[Variable | None, ...]


def alias(name: str, source: str) -> Node:
    return SourceNode(Origin(name, "alias"), [source], [name], None)


class Wiring:
    """The variables of a model, and the bodies that are wired so far."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.initialisers: list[int] = []
        self._variables: dict[object, Variable] = {}
        self._bodies: dict[tuple[int, Handles], Body] = {}
        self._depth = 0

    def variable(self, key: object, name: str, tensor: TensorInfo | None = None) -> Variable:
        return self._variables.setdefault(key, Variable(name, tensor))

    def body(self, index: int, handles: Handles = ()) -> Body:
        if (index, handles) not in self._bodies:
            self._depth += 1
            if self._depth > NESTING_LIMIT:
                raise Unsupported(f"its subgraphs are nested more than {NESTING_LIMIT} deep")
            self._bodies[index, handles] = Body(self, self.network.subgraph(index), handles)
            self._depth -= 1
        return self._bodies[index, handles]


class Body:
    """A wired subgraph. `first` and `last` name the values of its variables at its two ends.

    The tensors in `keys` get those names, and no other tensor gets one of the `reserved`.
    """

    def __init__(
        self,
        wiring: Wiring,
        graph: Subgraph,
        handles: Handles = (),
        keys: Mapping[TensorInfo, str] | None = None,
        reserved: Iterable[str] = (),
    ) -> None:
        self._wiring, self.graph, self.allocator = wiring, graph, Names(reserved)
        self.names = {
            tensor: (keys or {}).get(tensor) or self.allocator.fresh(tensor.name)
            for tensor in graph.tensors
        }
        self.nodes: list[Node] = []
        self.first: dict[Variable, str] = {}
        self.last: dict[Variable, str] = {}
        self.batches: dict[Variable, str] = {}  # the input of a variable tensor's first reader
        self.size = len(graph.operators)  # once every body is inlined
        self._handles = {x: held for x, held in zip(graph.inputs, handles, strict=False) if held}
        self._defined = set(graph.inputs)
        self.inputs = [self.names[x] for x in graph.inputs if x not in self._handles]
        for operator in graph.operators:
            self._add(operator)
        self.outputs = [self.read(y) for y in graph.outputs if y not in self._handles]
        self.returned: Handles = tuple(map(self._handles.get, graph.outputs))

    def read(self, tensor: TensorInfo | None) -> str:
        """The name of a tensor's current value."""
        if tensor is None:
            return ""
        if variable := self._variable_in(tensor):
            return self._current(variable)
        name = self.names[tensor]
        if tensor not in self._defined and tensor.has_value:
            self._defined.add(tensor)
            self.nodes.append(SourceNode(Origin(name, "constant"), [], [name], tensor))
        return name

    def writes(self, variable: Variable) -> bool:
        return self.last.get(variable) != self.first.get(variable)

    def _variable_in(self, tensor: TensorInfo | None) -> Variable | None:
        if tensor is None or not tensor.is_variable or tensor in self._defined:
            return None
        return self._wiring.variable(tensor, tensor.name, tensor)

    def _current(self, variable: Variable) -> str:
        if variable not in self.last:
            own = self.names.get(variable.tensor) if variable.tensor else None
            self.first[variable] = self.last[variable] = own or self.allocator.fresh(variable.name)
        return self.last[variable]

    def _next(self, variable: Variable) -> str:
        self.last[variable] = self.allocator.fresh(f"{variable.name}/written")
        return self.last[variable]

    def _define(self, tensor: TensorInfo | None) -> str:
        if tensor is None:
            return ""
        if tensor.is_variable:
            raise Unsupported(f"the variable tensor {tensor.name!r} is the output of an op")
        self._defined.add(tensor)
        return self.names[tensor]

    def _add(self, op: Operator) -> None:
        match op.kind, op.inputs, op.outputs:
            case "CALL_ONCE", _, _:
                self._wiring.initialisers.append(op.options.get("init_subgraph_index", 0))
            case "VAR_HANDLE", _, [TensorInfo() as handle]:
                key = op.options.get("container", ""), op.options.get("shared_name", "")
                self._handles[handle] = self._wiring.variable(key, key[1] or "variable")
            case "READ_VARIABLE", [handle], [TensorInfo() as y] if handle in self._handles:
                variable = self._handles[handle]
                variable.read_as.append(y)
                self.nodes.append(alias(self._define(y), self._current(variable)))
            case "ASSIGN_VARIABLE", [handle, TensorInfo() as x], _ if handle in self._handles:
                variable, value = self._handles[handle], self.read(x)
                variable.assigned.append(x)
                self.nodes.append(alias(self._next(variable), value))
            case "READ_VARIABLE" | "ASSIGN_VARIABLE", _, _:
                raise Unsupported(f"the variable of a {op.kind} is not known before the model runs")
            case kind, _, _ if kind in _SUBGRAPHS:
                self._add_with_bodies(op)
            case _:
                self._add_plain(op)

    def _add_plain(self, op: Operator) -> None:
        inputs, outputs = list(map(self.read, op.inputs)), list(map(self._define, op.outputs))
        is_basic = op.options.get("kernel_type") == "BASIC"
        places = (1, 4) if is_basic else _STATE_INPUTS.get(op.kind, ())
        states = [op.inputs[place] for place in places if place < len(op.inputs)]
        for variable in map(self._variable_in, states):
            if variable and not variable.first_reader:
                variable.first_reader, self.batches[variable] = op, inputs[0]
            outputs.append(self._next(variable) if variable else "")
        self._append(Call(op, op.inputs, [*op.outputs, *states]), inputs, outputs)

    def _add_with_bodies(self, op: Operator) -> None:
        is_branch = op.kind in ("IF", "STABLEHLO_CASE")
        handles = tuple(self._handles.get(x) if x else None for x in op.inputs[is_branch:])
        indices = [op.options.get(name, 0) for name in _SUBGRAPHS[op.kind]]
        if isinstance(indices[0], tuple):
            indices = list(indices[0])
        bodies = [self._wiring.body(index, handles) for index in indices]
        self.size += sum(body.size for body in bodies) + bodies[0].size * (op.kind == "WHILE")
        if self.size > NODE_LIMIT:
            raise Unsupported(f"it has over {NODE_LIMIT:,} ops once its subgraphs are inlined")
        returned = bodies[-1].returned
        others = [handles] if op.kind == "WHILE" else [body.returned for body in bodies]
        if len(returned) != len(op.outputs):
            raise InvalidModel(f"a {op.kind} and its subgraph have different numbers of outputs")
        if any(returned) and any(other != returned for other in others):
            raise Unsupported(f"a {op.kind} chooses between variables as the model runs")
        self._handles |= {y: v for y, v in zip(op.outputs, returned, strict=True) if y and v}

        variables = list(dict.fromkeys(variable for body in bodies for variable in body.last))
        operands = [x for x in op.inputs if x not in self._handles]
        results = [y for y in op.outputs if y not in self._handles]
        inputs = [*map(self.read, operands), *map(self._current, variables)]
        outputs = list(map(self._define, results))
        for variable in variables:
            is_written = any(body.writes(variable) for body in bodies)
            outputs.append(self._next(variable) if is_written else "")
        self._append(Call(op, operands, results, bodies, variables), inputs, outputs)

    def _append(self, call: Call, inputs: list[str], outputs: list[str]) -> None:
        origin = Origin(next(filter(None, outputs), call.operator.kind), call.operator.kind)
        self.nodes.append(SourceNode(origin, inputs, outputs, call))
