"""Detecting whether optimisation may fold an input's static dims into constants."""

from __future__ import annotations

from itertools import islice

from graphwright.dims import Dim, Symbol, SymbolTable, symbols_of
from graphwright.errors import GraphwrightError
from graphwright.graph import ABSENT, Constant, Fact, Graph, Op, Parameter, Result, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Unary
from graphwright.ops.matmul import Gemm, MatMul

_REACH = 32  # how many nodes are searched for a weight that fixes a dim


def may_fold_static_dims(graph: Graph) -> bool:
    """Is there a static input dim that no weight constrains, and an op that depends on sizes?"""
    return not all(_ignores_sizes(node.op) for node in graph.nodes) and bool(_free_dims(graph))


def _ignores_sizes(op: Op) -> bool:
    """An op with broadcasting does not: a rule may drop an operand that has the static shape."""
    return isinstance(op, Parameter | Result | Constant | Unary | MatMul | Gemm)


def _free_dims(graph: Graph) -> set[Symbol]:
    """Infer the first nodes with a symbol for each static dim; return the unconstrained ones."""
    b, free = Builder(Graph(SymbolTable())), set[Symbol]()

    def loosened(dim: Dim) -> Dim:
        symbol = b.graph.symbols.unnamed("size")
        free.update(symbols_of(symbol) if isinstance(dim, int) else ())
        return symbol

    copies = {ABSENT: ABSENT}
    for tensor, parameter in zip(graph.inputs, graph.parameters, strict=True):
        shape = parameter.declared.shape
        copies[tensor] = b.input("", Fact(tensor.dtype, shape and list(map(loosened, shape))))

    def copy_of(tensor: Tensor) -> Tensor:
        return copies.get(tensor) or b(tensor.op)

    nodes = (n for n in graph.nodes if not isinstance(n.op, Parameter | Constant | Result))
    for node in islice(nodes, _REACH if free else 0):
        if node.op.bodies or not all(t in copies or t.weight is not None for t in node.inputs):
            continue
        try:
            copy = b.node(node.op, *map(copy_of, node.inputs))
        except GraphwrightError:  # the op needs a static dim
            continue
        copies.update(zip(node.outputs, copy.outputs, strict=True))
        for requirement in copy.requirements:
            solved = requirement.consequences() if requirement.relation == "==" else {}
            free -= {symbol for symbol, size in solved.items() if isinstance(size, int)}
    return free
