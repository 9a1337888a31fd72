"""Finding, adding, replacing and removing the nodes of a model."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from graphwright.edit.ports import OutPort
from graphwright.edit.wiring import feed, graph_of, infer_again, loose_end
from graphwright.errors import UsageError, unknown_name
from graphwright.graph import Fact, Graph, Model, Node, Op, Origin, Parameter, Result, Tensor
from graphwright.graph.checks import UNKNOWN, Loose, check_names, check_wiring
from graphwright.ops.builder import Builder


class Editor:
    """Changes a model in place. After each change, facts are inferred again.

    `build` adds nodes: `editor.build.mul(x, 2)`, or `editor.build(op, x)`.
    """

    def __init__(self, model: Model | None = None) -> None:
        self.model = model or Model(Graph())
        self.build = Builder(self.model.graph)
        self._graph = self.model.graph
        self._forget_requirements()

    def tensor(self, name: str) -> Tensor:
        return self.model.tensor(name)

    def node(self, name: str) -> Node:
        """A source node may have become several. This is the last of them."""
        named = {node.origin.name: node for node in self.nodes() if node.origin}
        named = {p.name: t.producer for p, t in self._inputs()} | named
        if name not in named:
            raise unknown_name("node", name, named)
        return named[name]

    def nodes(self, kind: str | type[Op] = Op) -> list[Node]:
        """The top-level nodes, or those of one op, each after its producers."""
        return [node for node in self._graph.ordered() if _is_a(node, kind)]

    def walk(self, kind: str | type[Op] = Op) -> Iterator[Node]:
        """Like `nodes`, but with those in bodies, and in no particular order."""
        return (node for node in self._graph.walk() if _is_a(node, kind))

    def add_node(self, op: Op, name: str = "", *, inputs: int = 1, outputs: int = 1) -> Node:
        """A node whose ports are all loose, to be connected later."""
        graph = self._graph
        origin = Origin(name, op.kind) if name else None
        node = Node(op, [loose_end(graph) for _ in range(inputs)], origin)
        node.outputs = [Tensor(node, UNKNOWN) for _ in range(outputs)]
        graph.insert(node)
        infer_again(graph, [] if inputs else [node])
        return node

    def insert_after(self, tensor: Tensor, make: Op | Callable[[Tensor], Tensor]) -> Tensor:
        """Put an op, or what a function builds, between a tensor and all that read it.

        The tensor keeps its names, but for those of model outputs.
        """
        readers = OutPort(tensor.producer, tensor.index).destinations
        new = self.build(make, tensor) if isinstance(make, Op) else make(tensor)
        feed(new, [(port.node, port.index) for port in readers])
        outputs = [port.node.op.name for port in readers if isinstance(port.node.op, Result)]
        self._move_names(tensor, new, outputs)
        return new

    def replace(self, old: Tensor, new: Tensor) -> None:
        """Give `new` the readers and names of `old`, and remove what is then unused.

        Nodes that `new` is computed from go on reading `old`.
        """
        upstream = set(graph_of(old.producer, new.producer).ordered([new.producer]))
        readers = OutPort(old.producer, old.index).destinations
        feed(new, [(port.node, port.index) for port in readers if port.node not in upstream])
        self._move_names(old, new, old.names)
        self._graph.prune([old.producer])

    def remove(self, node: Node) -> None:
        """Remove a node. What read its first output reads its first input instead.

        What read any other output is left loose. Nodes that only it used are removed too.
        """
        graph = graph_of(node)
        if isinstance(node.op, Parameter):
            graph.inputs.remove(node.output)
        elif isinstance(node.op, Result):
            graph.results.remove(node)
        for index, tensor in enumerate(node.outputs):
            readers = OutPort(node, index).destinations
            source = node.arguments[0] if node.inputs and index == 0 else None
            feed(source or loose_end(graph), [(port.node, port.index) for port in readers])
            if source:
                outputs = [p.node.op.name for p in readers if isinstance(p.node.op, Result)]
                self._move_names(tensor, source, outputs)
        graph.remove(node)
        graph.prune(tensor.producer for tensor in node.inputs)
        infer_again(graph, [])

    def add_output(self, tensor: Tensor, name: str | None = None) -> None:
        """Make a tensor an output too, under `name` or else its own."""
        name = name or next(iter(tensor.names), None)
        if name is None or name in self._graph.output_names:
            raise UsageError(f"the new output needs a name that no output has, but has {name!r}")
        self.build.output(name, tensor)

    def remove_output(self, name: str) -> None:
        names = self._graph.output_names
        if name not in names:
            raise unknown_name("output", name, names)
        self.remove(self._graph.results[names.index(name)])

    def remove_unused(self) -> None:
        """Remove the nodes that no output needs. Inputs stay."""
        self._graph.prune()
        infer_again(self._graph, [])

    def check(self) -> None:
        """Raise the error that saving would: a loose port, a cycle, a clash of types or names."""
        check_wiring(self._graph)
        check_names(self._graph)

    def _inputs(self) -> Iterator[tuple[Parameter, Tensor]]:
        return zip(self._graph.parameters, self._graph.inputs, strict=True)

    def _move_names(self, old: Tensor, new: Tensor, names: list[str]) -> None:
        """A model input keeps its own."""
        own = old.op.name if isinstance(old.op, Parameter) else None
        moved = [name for name in names if name != own]
        old.names = [name for name in old.names if name not in moved]
        new.names = list(dict.fromkeys([*new.names, *moved]))

    def _forget_requirements(self) -> None:
        """What a node requires of the inputs is no longer true once that node may go."""
        stale: list[Node] = []
        for parameter, tensor in self._inputs():
            pairs = zip(parameter.declared.shape or (), tensor.shape or (), strict=False)
            shape = tuple(now if isinstance(declared, int) else declared for declared, now in pairs)
            if shape and shape != tensor.shape:
                tensor.fact = Fact(tensor.dtype, shape, None, tensor.fact.items)
                stale += tensor.consumers
        self.model.requirements = {}
        infer_again(self._graph, stale)


def _is_a(node: Node, kind: str | type[Op]) -> bool:
    if isinstance(node.op, Loose):
        return False
    if isinstance(kind, str):
        return kind in (node.op.kind, node.op.qualified_kind)
    return isinstance(node.op, kind)
