"""The multiply-add count of one run, as a formula over the input sizes.

Matrix products, convolutions and the ops built from them are counted. Elementwise ops are not.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

from graphwright.dims import Dim, SymbolTable, broadcast, maximum
from graphwright.errors import GraphwrightError
from graphwright.graph import Fact, Graph, Node, Shape
from graphwright.graph.facts import element_count
from graphwright.ops.composite import Composite
from graphwright.ops.control import If, Loop
from graphwright.ops.convolution import Convolution, ConvTranspose
from graphwright.ops.einsum import Einsum
from graphwright.ops.matmul import Gemm, MatMul
from graphwright.ops.onnx.qlinear import IntegerProduct
from graphwright.ops.opaque import Opaque
from graphwright.ops.recurrent import BatchFirst, Recurrent
from graphwright.ops.sampling import DeformConv


class Cost:
    def __init__(self, graph: Graph) -> None:
        self.uncounted: Counter[str] = Counter()  # opaque ops, and ops with unknown ranks
        self.by_op: dict[str, Dim] = {}
        self._symbols: SymbolTable = graph.symbols
        self._composites: dict[Any, Dim] = {}
        for node in graph.nodes:
            if (cost := self._counted(node)) != 0:
                self.by_op[node.op.qualified_kind] = (
                    self.by_op.get(node.op.qualified_kind, 0) + cost
                )
        self.total: Dim = sum(self.by_op.values())

    def _of_graph(self, graph: Graph) -> Dim:
        return sum(map(self._counted, graph.nodes))

    def _counted(self, node: Node) -> Dim:
        try:
            return self._of_node(node)
        except GraphwrightError:
            self.uncounted[node.op.qualified_kind] += 1
            return 0

    def _of_node(self, node: Node) -> Dim:
        inputs = node.inputs
        match node.op:
            case MatMul(transposed) | Gemm(transposed):
                left = inputs[0].dims
                return node.output.fact.size * left[-2 if transposed and len(left) > 1 else -1]
            case ConvTranspose():
                return inputs[0].fact.size * element_count(inputs[1].dims[1:])
            case Convolution() | DeformConv():
                return node.output.fact.size * element_count(inputs[1].dims[1:])
            case IntegerProduct() as op:  # its decomposition would count several products
                return node.output.fact.size * op.depth(inputs[1])
            case Einsum() as op:
                return _contraction(op, [tensor.dims for tensor in inputs])
            case Recurrent() | BatchFirst():
                steps = element_count(inputs[0].dims[:2])
                return steps * (inputs[1].fact.size + inputs[2].fact.size)
            case If() as op:
                return maximum(0, *map(self._of_graph, op.live_branches(inputs[0].fact)))
            case Loop(body):
                once = self._of_graph(body)
                return once if once == 0 else once * self._iterations(node, body)
            case Composite() as op:
                facts = tuple(t.fact if t else None for t in node.arguments)
                return self._of_composite(op, facts)
            case Opaque():
                self.uncounted[node.op.qualified_kind] += 1
        return 0

    def _of_composite(self, op: Composite, facts: tuple[Fact | None, ...]) -> Dim:
        if (op, facts) not in self._composites:
            nodes = op.expansion(self._symbols, facts).nodes
            self._composites[op, facts] = sum(map(self._of_node, nodes))
        return self._composites[op, facts]

    def _iterations(self, loop: Node, body: Graph) -> Dim:
        limit, going = (tensor.fact for tensor in loop.inputs[:2])
        if limit.entries and going.ints == body.outputs[0].fact.ints == (1,):
            return maximum(limit.entries[0], 0)
        return self._symbols.fresh("iterations")


def _contraction(op: Einsum, shapes: list[Shape]) -> Dim:
    """Count an Einsum, contracting left to right and summing each label as early as possible."""
    terms, output = op.terms()
    total: Dim = 0
    live: dict[tuple[str, int], Dim] = {}
    for index, (term, shape) in enumerate(zip(terms, shapes, strict=True)):
        spanned = len(shape) - len(term) + 1  # axes under the ellipsis, numbered from the right
        axes = [(c, n) for c in term for n in reversed(range(1 if c.isalpha() else spanned))]
        for axis, size in zip(axes, shape, strict=True):
            live[axis] = broadcast(live.get(axis, 1), size)
        if index:
            total += element_count(live.values())
        needed = output + "".join(terms[index + 1 :])
        live = {axis: size for axis, size in live.items() if axis[0] in needed}
    return total
