"""Tensors, nodes and graphs, and the primitive edits that keep their links consistent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, cast

from graphwright.dims import Requirement, SymbolTable
from graphwright.errors import InvalidModel
from graphwright.graph.dtypes import DType
from graphwright.graph.facts import Fact, Shape
from graphwright.graph.op import Constant, Effect, Op, Parameter, Result
from graphwright.graph.source_files import SourceFiles
from graphwright.graph.weights import Weight

_WIDE = 32  # a node with more inputs than this indexes them by tensor


class Origin(NamedTuple):
    """The source node that a node came from."""

    name: str
    kind: str

    def __str__(self) -> str:
        return f"node {self.name!r} ({self.kind})"


class Tensor:
    """One output of a node.

    Pattern matching sees its producer's op and inputs: `case Tensor(Transpose(perm), [x])`.

    - `names`: its names, of which it may have none or several.
    - `producer`: the node that computes it.
    - `consumers`: a dict from each node that reads it to how many of that node's inputs it is.
    """

    __slots__ = ("consumers", "fact", "names", "producer")
    __match_args__ = ("op", "operands")

    def __init__(self, producer: Node, fact: Fact) -> None:
        self.producer = producer
        self.fact = fact
        self.names: list[str] = []
        self.consumers: dict[Node, int] = {}  # consumer -> how many of its inputs are this tensor

    @property
    def op(self) -> Op:
        return self.producer.op

    @property
    def operands(self) -> list[Tensor]:
        return self.producer.inputs

    @property
    def index(self) -> int:
        return self.producer.outputs.index(self)

    @property
    def dtype(self) -> DType:
        """The element type."""
        return self.fact.dtype

    @property
    def shape(self) -> Shape | None:
        """The dims, each an int or a formula over the input sizes. None if the rank is unknown."""
        return self.fact.shape

    @property
    def dims(self) -> Shape:
        return self.fact.dims

    @property
    def rank(self) -> int:
        """The number of axes. Raises RankUnknown, a kind of Unsupported, if it is unknown."""
        return self.fact.rank

    @property
    def weight(self) -> Weight | None:
        """The value of a constant, or None for any other tensor. `weight.array()` loads it."""
        op = self.producer.op
        return op.weight if isinstance(op, Constant) else None

    @property
    def has_one_consumer(self) -> bool:
        return len(self.consumers) == 1

    def __repr__(self) -> str:
        return f"<{self.names[0] if self.names else self.op.qualified_kind}: {self.fact}>"


class Node:
    """One use of an op in a graph.

    - `op`: the op, with its attributes.
    - `inputs`, `outputs`: lists of tensors.
    - `origin`: the `name` and op type (`kind`) of the source node that it came from, or None.
    """

    __slots__ = ("_ports", "graph", "inputs", "op", "origin", "outputs", "requirements")

    def __init__(self, op: Op, inputs: list[Tensor], origin: Origin | None) -> None:
        self.op = op
        self.inputs = inputs
        self.outputs: list[Tensor] = []
        self.origin = origin
        self.requirements: Sequence[Requirement] = ()
        self.graph: Graph | None = None  # None once it is removed
        self._ports: dict[Tensor, list[int]] | None = None

    @property
    def output(self) -> Tensor:
        """The first output."""
        return self.outputs[0]

    @property
    def arguments(self) -> Sequence[Tensor | None]:
        """The inputs, with None for one that is absent."""
        if ABSENT not in self.inputs:
            return self.inputs
        return [None if tensor is ABSENT else tensor for tensor in self.inputs]

    @property
    def is_unused(self) -> bool:
        for tensor in self.outputs:
            if tensor.consumers:
                return False
        return self.op.effect is not Effect.STATEFUL

    def rewire(self, inputs: Iterable[Tensor]) -> None:
        """Replace the node's inputs, without re-inferring any facts."""
        inputs = list(inputs)
        self._unlink()
        self.inputs, self._ports = inputs, None
        self._link()

    def _swap_input(self, old: Tensor, new: Tensor) -> None:
        if len(self.inputs) <= _WIDE:
            self.inputs = [new if tensor is old else tensor for tensor in self.inputs]
            return
        if self._ports is None:  # without this index, replacing every input is quadratic
            self._ports = {}
            for port, tensor in enumerate(self.inputs):
                self._ports.setdefault(tensor, []).append(port)
        ports = self._ports.pop(old)
        self._ports.setdefault(new, []).extend(ports)
        for port in ports:
            self.inputs[port] = new

    def _link(self) -> None:
        for tensor in self.inputs:
            if tensor is not ABSENT:
                tensor.consumers[self] = tensor.consumers.get(self, 0) + 1
        for body in self.op.bodies:
            body.owner = self
        for watcher in self.graph.watchers if self.graph else ():
            watcher.linked(self)

    def _unlink(self) -> None:
        for tensor in self.inputs:
            tensor.consumers.pop(self, None)

    def __str__(self) -> str:
        return str(self.origin or f"a {self.op.qualified_kind} node")

    __repr__ = __str__


ABSENT = Tensor(Node(Op(), [], None), Fact(DType.dynamic, None))
"""The placeholder for an omitted optional input."""


class Watcher(Protocol):
    """An analysis that follows a graph's edits."""

    def linked(self, node: Node) -> None:
        """`node` is new, or has new inputs."""

    def replaced(self, old: Tensor, new: Tensor) -> None:
        """`new` is about to take over the consumers of `old`."""


class Graph:
    """A closed graph: a body uses outer tensors only through its own inputs.

    `nodes` is an ordered set, in creation order. `ordered()` gives a topological order.
    """

    def __init__(self, symbols: SymbolTable | None = None) -> None:
        self.symbols = symbols or SymbolTable()  # shared with its bodies
        self.nodes: dict[Node, None] = {}
        self.inputs: list[Tensor] = []
        self.results: list[Node] = []
        self.failure: InvalidModel | None = None  # set if inference fails on the current inputs
        self.owner: Node | None = None  # the node that has this graph as a body
        self.watchers: list[Watcher] = []
        self.sources: set[SourceFiles] = set()  # of every weight that it has held, even if folded

    @property
    def outputs(self) -> list[Tensor]:
        return [result.inputs[0] for result in self.results]

    @property
    def parameters(self) -> list[Parameter]:
        return [cast(Parameter, tensor.op) for tensor in self.inputs]

    @property
    def output_names(self) -> list[str]:
        return [cast(Result, result.op).name for result in self.results]

    @property
    def effect(self) -> Effect:
        """The strongest effect of its nodes."""
        inner = (node.op for node in self.nodes if not isinstance(node.op, Parameter | Result))
        return max((op.effect for op in inner), key=lambda e: e.value, default=Effect.PURE)

    def insert(self, node: Node) -> None:
        node.graph = self
        self.nodes[node] = None
        node._link()
        if type(node.op) is Constant:
            self.sources.update(file.source for file in node.op.weight.files() if file.source)

    def remove(self, node: Node) -> None:
        node.graph = None
        del self.nodes[node]
        node._unlink()

    def replace(self, old: Tensor, new: Tensor) -> None:
        """Give `new` the consumers and names of `old`. Both must hold the same values."""
        for watcher in self.watchers:
            watcher.replaced(old, new)
        for consumer, count in old.consumers.items():
            consumer._swap_input(old, new)
            new.consumers[consumer] = new.consumers.get(consumer, 0) + count
        old.consumers = {}
        new.names += old.names
        old.names = []

    def prune(self, suspects: Iterable[Node] | None = None) -> None:
        """Remove the unused nodes among `suspects` (default: all), then their unused producers."""
        stack = list(self.nodes if suspects is None else suspects)
        while stack:
            node = stack.pop()
            if node.graph is self and node.is_unused:
                self.remove(node)
                stack += [tensor.producer for tensor in node.inputs]

    def ordered(self, roots: Iterable[Node] | None = None) -> list[Node]:
        """`roots` (default: all nodes) and their ancestors, in topological order."""
        done: dict[Node, bool] = {ABSENT.producer: True}
        order = []
        for root in self.nodes if roots is None else roots:
            stack = [root]
            while stack:
                node = stack[-1]
                state = done.get(node)
                if state is None:
                    done[node] = False
                    for tensor in reversed(node.inputs):
                        seen = done.get(tensor.producer)
                        if seen is None:
                            stack.append(tensor.producer)
                        elif not seen:
                            raise InvalidModel(f"the graph has a cycle through {node}")
                    continue
                stack.pop()
                if not state:
                    done[node] = True
                    order.append(node)
        return order

    def walk(self) -> Iterator[Node]:
        """Every node, including those in nested bodies."""
        for node in self.nodes:
            yield node
            for body in node.op.bodies:
                yield from body.walk()

    def copy(self) -> Graph:
        """A deep copy. Ops, facts and weights are immutable, so they are shared, as are symbols."""
        graph = Graph(self.symbols)
        twins: dict[Node, Node] = {}
        tensors = {ABSENT: ABSENT}
        for node in self.ordered():
            op = node.op.with_bodies([body.copy() for body in node.op.bodies])
            twin = twins[node] = Node(op, [tensors[t] for t in node.inputs], node.origin)
            twin.requirements = node.requirements
            for tensor in node.outputs:
                tensors[tensor] = Tensor(twin, tensor.fact)
                tensors[tensor].names = tensor.names.copy()
                twin.outputs.append(tensors[tensor])
            graph.insert(twin)
        graph.failure, graph.sources = self.failure, self.sources.copy()
        graph.inputs = [tensors[tensor] for tensor in self.inputs]
        graph.results = [twins[result] for result in self.results]
        return graph

    def __str__(self) -> str:
        from graphwright.graph.text import format_graph

        return format_graph(self)

    def __repr__(self) -> str:
        return f"<graph of {len(self.nodes)} nodes>"
