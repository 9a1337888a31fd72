"""Limits on what constant folding may cost for a whole model, in bytes and in work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf, prod

from graphwright.dims import SymbolTable, highest
from graphwright.errors import GraphwrightError
from graphwright.graph import Constant, Fact, Graph, Node
from graphwright.ops.composite import Composite
from graphwright.ops.control import Loop
from graphwright.ops.convolution import Convolution
from graphwright.ops.matmul import Gemm, MatMul
from graphwright.ops.pooling import Pool

GROWTH = 32 << 20  # bytes that folding may add, beyond doubling the source's weights
WORK = 1 << 31  # element operations, which take a few seconds
_WORK_PER_ELEMENT = 256  # of the source's weights
_FREE_BYTES, _FREE_WORK = 1 << 10, 1 << 16  # a fold this small costs no more than its node does
_BLAS_SPEEDUP = 16
_CALL_WORK = 10_000  # the overhead of one call into NumPy
_NODE_WORK = 500_000  # the overhead of building and inferring a node


class FoldBudget:
    def __init__(self, graph: Graph | None = None) -> None:
        nodes = graph.walk() if graph else ()
        weights = [node.op.weight for node in nodes if isinstance(node.op, Constant)]
        self._bytes = GROWTH + sum(weight.nbytes for weight in weights)
        self._work: float = WORK + _WORK_PER_ELEMENT * sum(weight.size for weight in weights)

    def spend(self, growth: int, work: float) -> bool:
        """Take this much from the budget, if it has that much left."""
        growth, work = growth * (growth > _FREE_BYTES), work if work > _FREE_WORK else 0
        if growth > self._bytes or work > self._work:
            return False
        self._bytes -= growth
        self._work -= work
        return True


_CURRENT: ContextVar[FoldBudget | None] = ContextVar("fold budget", default=None)


@contextmanager
def one_fold_budget(graph: Graph) -> Iterator[None]:
    """Make all folds within the block share the budget of this graph."""
    token = _CURRENT.set(FoldBudget(graph))
    try:
        yield
    finally:
        _CURRENT.reset(token)


def current_budget() -> FoldBudget:
    return _CURRENT.get() or FoldBudget()


def work_of(node: Node) -> float:
    """Roughly how many element operations evaluating a node takes. Infinite if it has no bound."""
    op, inputs = node.op, [tensor.fact if tensor else None for tensor in node.arguments]
    facts = [fact for fact in inputs if fact]
    read, written = sum(map(_size, facts)), sum(_size(y.fact) for y in node.outputs)
    match op:
        case MatMul(transposed) | Gemm(transposed):
            depth = facts[0].dims[-2 if transposed and facts[0].rank > 1 else -1]
            return read + written * highest(depth) / _speedup(facts[0])
        case Convolution():
            filters = _size(facts[1]) / max(1, highest(facts[1].dims[0]))
            products = (_size(facts[0]) + written) * filters / _speedup(facts[0])
            return _padded_size(facts[0], op.window.before, op.window.after) + products
        case Pool():
            taps = prod(op.kernel) * (written + _CALL_WORK)
            return _padded_size(facts[0], op.window.before, op.window.after) + taps
        case Loop():
            trips = facts[0].entries
            return max(0, highest(trips[0])) * _work_within(op.body) if trips else inf
        case Composite() if op.kind == "LRN":  # its expansion has nodes for each tap
            return read + getattr(op, "size", 1) * (written + _NODE_WORK)
        case Composite() if op.runs_expansion:
            try:
                return _work_within(op.expansion(SymbolTable(), inputs))
            except GraphwrightError:
                return inf
    if op.bodies:
        return sum(map(_work_within, op.bodies))
    if op.kind in _PAIRWISE:
        return written + prod(map(_size, facts))
    return read + written


# Ops that may combine every element of one input with every element of another. They are named
# here so that their modules need not be imported.
_PAIRWISE = frozenset({"Einsum", "NonMaxSuppression", "RoiAlign", "RoiPool"})


def _work_within(graph: Graph) -> float:
    return sum(_CALL_WORK + work_of(node) for node in graph.nodes if node.inputs and node.outputs)


def _size(fact: Fact) -> float:
    return inf if fact.shape is None else highest(fact.size)


def _padded_size(x: Fact, before: Sequence[int], after: Sequence[int]) -> float:
    pads = [0, 0, *(abs(low) + abs(high) for low, high in zip(before, after, strict=True))]
    return prod(highest(size) + pad for size, pad in zip(x.dims, pads, strict=False))


def _speedup(x: Fact) -> int:
    return _BLAS_SPEEDUP if x.dtype.is_float else 1
