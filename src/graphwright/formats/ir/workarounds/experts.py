"""Mixtures of experts, in the one spelling for which OpenVINO computes only the chosen experts."""

from __future__ import annotations

from typing import NamedTuple

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Node, Tensor
from graphwright.graph.search import downstream, reachable
from graphwright.ops.elementwise import Add, Elementwise, Multiply
from graphwright.ops.matmul import MatMul
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.shape import Reshape, Tile, Transpose, Unsqueeze
from graphwright.ops.slicing import Slice
from graphwright.passes.matching import either_order, uniform
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_MOST_NODES = 32


class _Mixture(NamedTuple):
    firsts: list[Node]  # the products of the tokens with the experts' first matrices
    results: Tensor  # [experts, tokens, width]
    shares: Tensor  # [experts, tokens]
    total: Tensor


@workaround(
    MatMul,
    fault="Every expert of a mixture is computed for every token, unless the tokens are tiled",
    remedy="A Tile of the tokens, and the Reshapes that the kernels for experts are matched by",
    when="A sum over experts weighs their products by scores that are scattered into zeros",
)
def tile_tokens_for_experts(b: Patcher, op: MatMul, tokens: Tensor, stack: Tensor) -> Replacement:
    """Its root is the first product, since another workaround would respell that."""
    if (_rank(tokens), _rank(stack)) != (2, 3) or not (shape := stack.fact.static_shape):
        return None
    mixtures = map(_mixture, downstream(b.root.output, _is_in_mixture, _MOST_NODES))
    mixture = next((found for found in mixtures if found and b.root in found.firsts), None)
    if mixture is None or any(node.inputs[0] is not tokens for node in mixture.firsts):
        return None
    experts, _, depth = shape
    copies = b(Tile(), b(Reshape(), tokens, b.vector([-1, depth])), b.vector([experts, 1]))
    tiled = b(Reshape(), copies, b.vector([experts, -1, depth]))
    for node in mixture.firsts:
        node.rewire([tiled, node.inputs[1]])
    # OpenVINO removes a Reshape that changes nothing, so these add an axis.
    results = b(Reshape(), mixture.results, b.vector([experts, 1, -1, b.size(mixture.results, 2)]))
    shares = b(Reshape(), mixture.shares, b.vector([experts, 1, -1, 1]))
    b.graph.replace(mixture.total, b.squeeze(b(ReduceSum((0,)), b.mul(results, shares)), 0))
    b.graph.prune([mixture.total.producer])
    return b.root.outputs


def _is_in_mixture(node: Node) -> bool:
    return isinstance(node.op, Elementwise | Slice | MatMul | ReduceSum)


def _mixture(total: Tensor) -> _Mixture | None:
    match total:
        case Tensor(ReduceSum([0], False), [Tensor(Multiply(), factors) as x]) if _rank(x) == 3:
            for results, weights in either_order(*factors):
                if (shares := _shares(weights)) and results.shape == x.shape:
                    return _Mixture(_first_products(results), results, shares, total)
    return None


def _shares(weights: Tensor) -> Tensor | None:
    """The weights of the experts, if they are 0 but for each token's chosen ones."""
    match weights:
        case Tensor(Unsqueeze([2]), [Tensor(Transpose((1, 0)), [scattered]) as shares]):
            how, operands = scattered.op, scattered.operands
            if is_a(how, "ScatterElements") and how == type(how)(1) and uniform(operands[0]) == 0:
                return shares if is_a(operands[1].op, "TopK") else None  # so no index repeats
    return None


def _first_products(results: Tensor) -> list[Node]:
    """The products of the tokens that, after an activation, the last product takes."""
    last = results.operands[0] if isinstance(results.op, Add) else results
    if not isinstance(last.op, MatMul) or _rank(last) != 3 or not isinstance(last.dims[2], int):
        return []

    def operands(x: Tensor) -> list[Tensor]:
        return x.operands if isinstance(x.op, Elementwise | Slice) else []

    products = (x for x in reachable(last.operands[:1], operands) if x.op == MatMul(False, True))
    return [
        x.producer
        for x in products
        if _rank(x.operands[0]) == 2 and x.shape and x.shape[:-1] == last.dims[:-1]
    ]


def _rank(x: Tensor) -> int:
    return len(x.shape or ())
