"""Reading experts' stacked matrices as they are stored. Folding would load a stack whole."""

from __future__ import annotations

from graphwright.graph import Graph, Node, Tensor, Weight
from graphwright.graph.recipes import layer_of
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Convert
from graphwright.ops.matmul import MatMul
from graphwright.ops.shape import Transpose
from graphwright.ops.slicing import Gather


def read_stacks_in_place(graph: Graph) -> None:
    b = Builder(graph)
    for node in list(graph.nodes):
        b.origin = node.origin
        if new := _in_place(b, node):
            graph.replace(node.output, new)
            graph.prune([node])


def _in_place(b: Builder, node: Node) -> Tensor | None:
    match node.op, node.inputs:
        case MatMul(False, False), [x, Tensor(Transpose((0, 2, 1)), [stack])] if _stored(stack):
            return b.matmul(x, stack, transpose_b=True)
        case Gather(0, 0), [stack, index] if (weight := _stored(stack)) and index.shape == ():
            for row in index.fact.ints or ():
                matrix = layer_of(weight, row % weight.shape[0])
                return b.cast(b.constant(matrix), stack.dtype)
    return None


def _stored(x: Tensor) -> Weight | None:
    weight = (x.operands[0] if isinstance(x.op, Convert) else x).weight
    return weight if weight and len(weight.shape) == 3 else None
