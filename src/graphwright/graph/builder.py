"""Adding nodes to a graph. Each node's output facts are inferred as it is added."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from graphwright.graph.dtypes import DType
from graphwright.graph.facts import Fact
from graphwright.graph.op import Constant, Op, Parameter, Result
from graphwright.graph.propagation import infer_node
from graphwright.graph.structure import ABSENT, Graph, Node, Origin, Tensor
from graphwright.graph.weights import ArrayWeight, Weight


class NodeBuilder:
    """Builds a graph, or a control-flow body if it has an `outer` builder.

    A body may use any tensor of an enclosing graph. That tensor is captured: the body gains an
    input, and `captures` records which outer tensor the If or Loop must pass to it.
    """

    def __init__(self, graph: Graph | None = None, outer: NodeBuilder | None = None) -> None:
        self.graph: Graph = graph or Graph(outer.graph.symbols if outer else None)
        self.outer = outer
        if outer:
            self.graph.sources = outer.graph.sources
        self.origin: Origin | None = outer.origin if outer else None  # given to each new node
        self.captures: dict[Tensor, Tensor] = {}  # outer tensor -> the body input for it
        self.created: list[Node] = []

    def __call__(self, op: Op, *inputs: Tensor | None) -> Tensor:
        """Add a node, and return its first output."""
        return self.node(op, *inputs).outputs[0]

    def node(self, op: Op, *inputs: Tensor | None) -> Node:
        """Add a node. None is an omitted optional input."""
        graph = self.graph
        node = Node(op, self.operands(inputs), self.origin)
        node.outputs = [Tensor(node, fact) for fact in infer_node(graph, node)]
        graph.insert(node)
        self.created.append(node)
        return node

    def operands(self, inputs: Sequence[Tensor | None]) -> list[Tensor]:
        """A node's input list: local tensors, ABSENT for None, and no trailing ABSENT."""
        operands = [ABSENT if tensor is None else self.local(tensor) for tensor in inputs]
        while operands and operands[-1] is ABSENT:
            operands.pop()
        return operands

    def local(self, tensor: Tensor) -> Tensor:
        """The tensor in this graph. An outer tensor is captured, or copied if it is a constant."""
        if tensor.producer.graph is self.graph or tensor is ABSENT:
            return tensor
        if self.outer is None:
            raise ValueError(f"{tensor} does not belong to this graph")
        if isinstance(tensor.op, Constant):
            return self(tensor.op)
        outside = self.outer.local(tensor)
        if outside not in self.captures:
            self.captures[outside] = self.input("", outside.fact)
        return self.captures[outside]

    def constant(self, value: Any, dtype: DType | None = None) -> Tensor:
        """A constant from a Weight or any array-like. Python ints default to i64."""
        if type(value) is int:
            return self(_integers(value, dtype))
        if type(value) in (list, tuple) and len(value) <= 8 and all(type(v) is int for v in value):
            return self(_integers(tuple(value), dtype))
        if not isinstance(value, Weight):
            value = ArrayWeight(np.asarray(value, dtype.numpy if dtype else None))
        return self(Constant(value))

    def input(self, name: str, fact: Fact) -> Tensor:
        """Add a graph input with this name, type and shape."""
        tensor = self(Parameter(name, fact))
        if name:
            tensor.names.append(name)
        self.graph.inputs.append(tensor)
        return tensor

    def output(self, name: str, tensor: Tensor) -> None:
        tensor = self.local(tensor)
        if name and name not in tensor.names:
            tensor.names.append(name)
        self.graph.results.append(self.node(Result(name), tensor))

    def inline(self, graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Inline a copy of `graph` on `inputs`, without tensor names, and return its outputs."""
        copies = {ABSENT: ABSENT, **dict(zip(graph.inputs, inputs, strict=True))}
        origin = self.origin
        for node in graph.ordered():
            if not isinstance(node.op, Parameter | Result):
                self.origin = node.origin or origin
                op = node.op.with_bodies([body.copy() for body in node.op.bodies])
                twin = self.node(op, *(copies[tensor] for tensor in node.inputs))
                copies.update(zip(node.outputs, twin.outputs, strict=True))
        self.origin = origin
        return [copies[tensor] for tensor in graph.outputs]


@lru_cache(maxsize=1024)
def _integers(value: int | tuple[int, ...], dtype: DType | None) -> Constant:
    """A cached integer constant. The same few axes, indices and sizes recur throughout a model."""
    return Constant(ArrayWeight(np.asarray(value, dtype.numpy if dtype else None)))
