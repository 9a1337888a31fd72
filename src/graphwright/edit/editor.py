"""Finding, adding, replacing and removing the nodes of a model."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from graphwright.edit.ports import OutPort
from graphwright.edit.wiring import feed, graph_of, infer_again, loose_end
from graphwright.errors import UsageError, unknown_name
from graphwright.graph import Fact, Graph, Model, Node, Op, Origin, Parameter, Result, Tensor
from graphwright.graph.checks import UNKNOWN, Loose, check_names, check_wiring
from graphwright.ops.builder import Builder

# Names that `nodes` took in the first release.
_RENAMED = {
    **{
        f"{op}At": f"{op}Dynamic"
        for op in ("DFT", "Pad", "Slice", "Squeeze", "Transpose", "Unsqueeze")
    },
    "AtAxis": "AxisDynamic",
    "Average": "Mean",
    "Chain": "Variadic",
    "CumulateAt": "CumulativeDynamic",
    "EarlyLayerNorm": "LegacyLayerNorm",
    "Flattened": "LegacySoftmax",
}


class Editor:
    """Edits a model in place, and infers types and shapes again after each change.

    Without a `model`, it starts an empty one.

    - `model`: the model that is being edited.
    - `build`: a `Builder` that adds nodes, as in `editor.build.mul(x, 2)` or `editor.build(op, x)`.
    """

    def __init__(self, model: Model | None = None) -> None:
        self.model = model or Model(Graph())
        self.build = Builder(self.model.graph)
        self._graph = self.model.graph
        self._forget_requirements()

    def tensor(self, name: str) -> Tensor:
        """Return the tensor with this name."""
        return self.model.tensor(name)

    def node(self, name: str) -> Node:
        """Return the node with this source name, or the last one if it was imported as several."""
        named = {node.origin.name: node for node in self.nodes() if node.origin}
        named = {p.name: t.producer for p, t in self._inputs()} | named
        if name not in named:
            raise unknown_name("node", name, named)
        return named[name]

    def nodes(self, kind: str | type[Op] = Op) -> list[Node]:
        """Return the top-level nodes in topological order. `kind` filters by op class or name."""
        return [node for node in self._graph.ordered() if _is_a(node, kind)]

    def walk(self, kind: str | type[Op] = Op) -> Iterator[Node]:
        """Like `nodes`, but includes the bodies of loops and branches, in no particular order."""
        return (node for node in self._graph.walk() if _is_a(node, kind))

    def add_node(self, op: Op, name: str = "", *, inputs: int = 1, outputs: int = 1) -> Node:
        """Add a node with unconnected ports. `inputs` and `outputs` are the numbers of ports."""
        graph = self._graph
        origin = Origin(name, op.kind) if name else None
        node = Node(op, [loose_end(graph) for _ in range(inputs)], origin)
        node.outputs = [Tensor(node, UNKNOWN) for _ in range(outputs)]
        graph.insert(node)
        infer_again(graph, [] if inputs else [node])
        return node

    def insert_after(self, tensor: Tensor, make: Op | Callable[[Tensor], Tensor]) -> Tensor:
        """Insert an op, or the nodes that a function builds, between a tensor and its consumers.

        Return the new tensor. It takes over model output names, and the old tensor keeps the rest.
        """
        consumers = OutPort(tensor.producer, tensor.index).destinations
        new = self.build(make, tensor) if isinstance(make, Op) else make(tensor)
        feed(new, [(port.node, port.index) for port in consumers])
        outputs = [port.node.op.name for port in consumers if isinstance(port.node.op, Result)]
        self._move_names(tensor, new, outputs)
        return new

    def replace(self, old: Tensor, new: Tensor) -> None:
        """Move the consumers and names of `old` to `new`, and remove the nodes left unused.

        Nodes that `new` is computed from keep `old` as their input.
        """
        upstream = set(graph_of(old.producer, new.producer).ordered([new.producer]))
        consumers = OutPort(old.producer, old.index).destinations
        feed(new, [(port.node, port.index) for port in consumers if port.node not in upstream])
        self._move_names(old, new, old.names)
        self._graph.prune([old.producer])

    def remove(self, node: Node) -> None:
        """Remove a node, and connect the consumers of its first output to its first input.

        Consumers of its other outputs are left unconnected. Producers left unused are removed too.
        """
        graph = graph_of(node)
        if isinstance(node.op, Parameter):
            graph.inputs.remove(node.output)
        elif isinstance(node.op, Result):
            graph.results.remove(node)
        for index, tensor in enumerate(node.outputs):
            consumers = OutPort(node, index).destinations
            source = node.arguments[0] if node.inputs and index == 0 else None
            feed(source or loose_end(graph), [(port.node, port.index) for port in consumers])
            if source:
                outputs = [p.node.op.name for p in consumers if isinstance(p.node.op, Result)]
                self._move_names(tensor, source, outputs)
        graph.remove(node)
        graph.prune(tensor.producer for tensor in node.inputs)
        infer_again(graph, [])

    def add_output(self, tensor: Tensor, name: str | None = None) -> None:
        """Make a tensor a model output. `name` defaults to the tensor's first name."""
        name = name or next(iter(tensor.names), None)
        if name is None or name in self._graph.output_names:
            raise UsageError(f"the new output needs an unused name, but its name is {name!r}")
        self.build.output(name, tensor)

    def remove_output(self, name: str) -> None:
        """Remove a model output, and the nodes that only it needed."""
        names = self._graph.output_names
        if name not in names:
            raise unknown_name("output", name, names)
        self.remove(self._graph.results[names.index(name)])

    def remove_unused(self) -> None:
        """Remove the nodes that no output needs. Inputs stay."""
        self._graph.prune()
        infer_again(self._graph, [])

    def check(self) -> None:
        """Raise the error that saving would.

        It finds unconnected ports, cycles, mismatched types or shapes, and duplicate names.
        """
        check_wiring(self._graph)
        check_names(self._graph)

    def _inputs(self) -> Iterator[tuple[Parameter, Tensor]]:
        return zip(self._graph.parameters, self._graph.inputs, strict=True)

    def _move_names(self, old: Tensor, new: Tensor, names: list[str]) -> None:
        """Move `names` from `old` to `new`. A model input keeps its own name."""
        own = old.op.name if isinstance(old.op, Parameter) else None
        moved = [name for name in names if name != own]
        old.names = [name for name in old.names if name not in moved]
        new.names = list(dict.fromkeys([*new.names, *moved]))

    def _forget_requirements(self) -> None:
        """Drop the size constraints learnt from nodes, since an edit may remove those nodes."""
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
        return node.op.kind in (kind, _RENAMED.get(kind)) or node.op.qualified_kind == kind
    return isinstance(node.op, kind) or node.op.inherits_from(kind)
