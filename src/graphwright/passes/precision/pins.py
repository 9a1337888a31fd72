"""What `--fp16` must leave in f32. It is found on core ops, and followed through lowering."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from graphwright.graph import Graph, Node, Tensor
from graphwright.graph.search import twins
from graphwright.passes.precision.demands import Need, own_demands
from graphwright.passes.precision.feedback import accumulators
from graphwright.passes.precision.sensitivity import Sensitivity, forget
from graphwright.passes.precision.survival import survives, unfit_weights

_FEW = 16  # elements


class Pins(NamedTuple):
    """The parts of a lowered graph that stay in f32."""

    tensors: frozenset[Tensor]  # these are stored or computed in f32
    readers: frozenset[Node]  # these read those in f32; other nodes may read an f16 copy
    unfit: frozenset[Tensor]  # those of `tensors` that are weights beyond f16's range

    def holds(self, node: Node, inputs: Iterable[Tensor]) -> bool:
        """Must the node compute in f32, if that means reading `inputs` in f32?"""
        return not self.tensors.isdisjoint(node.outputs) or (
            node in self.readers and not self.tensors.isdisjoint(inputs)
        )

    def with_nodes(self, nodes: Collection[Node]) -> Pins:
        outputs = (tensor for node in nodes for tensor in node.outputs)
        return Pins(self.tensors.union(outputs), self.readers.union(nodes), self.unfit)

    def for_copy(self, graph: Graph, copy: Graph) -> Pins:
        twin_of = dict(twins(graph, copy))

        def moved(tensors: Iterable[Tensor]) -> frozenset[Tensor]:
            return frozenset(twin_of[t.producer].outputs[t.index] for t in tensors)

        return Pins(
            moved(self.tensors),
            frozenset(map(twin_of.__getitem__, self.readers)),
            moved(self.unfit),
        )


class PinTracker:
    """Made just before a graph is lowered. `pins` then tells what became of its sensitive parts."""

    def __init__(self, graph: Graph) -> None:
        forget(graph)
        self._graph, analysis = graph, Sensitivity(graph)
        for tensor in accumulators(graph):
            analysis.require(tensor, Need.AMPLIFIED)
        tensors = [tensor for node in graph.walk() for tensor in node.outputs]
        self._core = set(tensors)  # the core ops' results, and whatever replaces them
        self._sensitive = set(filter(analysis.need_of, tensors))
        self._careful = set(self._sensitive)  # the results of ops that need precision
        for node in graph.walk():
            if any(tensor in self._sensitive for tensor, _ in own_demands(node)):
                self._careful.update(node.outputs)
        forget(graph)
        self._checked = {tensor for tensor in tensors if tensor.weight}
        self._unfit = unfit_weights(graph)
        self._careful.update(y for x in self._unfit for user in x.consumers for y in user.outputs)
        self._watched: set[Graph] = set()
        self._watch(graph)

    def _watch(self, graph: Graph) -> None:
        if graph not in self._watched:
            self._watched.add(graph)
            graph.watchers.append(self)
            for node in graph.nodes:
                self.linked(node)

    def linked(self, node: Node) -> None:
        for body in node.op.bodies:
            self._watch(body)

    def replaced(self, old: Tensor, new: Tensor) -> None:
        for tensors in (self._core, self._sensitive, self._careful, self._unfit):
            if old in tensors:
                tensors.remove(old)
                tensors.add(new)

    def pins(self) -> Pins:
        for graph in self._watched:
            graph.watchers = [w for w in graph.watchers if w is not self]
        live = [tensor for node in self._graph.walk() for tensor in node.outputs]
        readers, inner = self._lowered_parts(t.producer for t in live if t in self._careful)
        made = [(x, x.weight) for x in live if x.weight and x not in self._checked]
        unfit = self._unfit.intersection(live).union(x for x, w in made if not survives(w))
        # A writer's own constant is part of a formula, and too small to be worth rounding.
        few = [x for x, weight in made if weight.size <= _FEW]
        tensors = self._sensitive.intersection(live).union(inner, unfit, few)
        return Pins(frozenset(tensors), frozenset(readers), frozenset(unfit))

    def _lowered_parts(self, last: Iterable[Node]) -> tuple[set[Node], set[Tensor]]:
        """The nodes that core ops became, given the last of each, and the tensors among them."""
        nodes, inner = set[Node](), set[Tensor]()
        stack = list(last)
        while stack:
            node = stack.pop()
            if node in nodes:
                continue
            nodes.add(node)
            made = [x for x in node.arguments if x and x not in self._core]
            made += [x for body in node.op.bodies for x in body.outputs if x not in self._core]
            inner.update(made)
            stack += [x.producer for x in made]
        return nodes, inner
