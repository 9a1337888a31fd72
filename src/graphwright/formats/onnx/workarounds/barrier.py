"""Nodes that change no value, and that onnxruntime's fusions do not look through."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher
from graphwright.graph import Node, Tensor
from graphwright.graph.search import upstream
from graphwright.ops.elementwise import Negative
from graphwright.ops.shape import Transpose
from graphwright.passes.precision.demands import is_a

_CARRY_TRANSPOSES = "Elementwise", "Rearrangement", "Reduction", "AlongAxis", "Scaled", "Resize"
_SEARCH_LIMIT = 64  # tensors


def barrier(b: Patcher, x: Tensor) -> Tensor:
    """A copy of a tensor of a signed type."""
    return b.sealed(Negative(), b.sealed(Negative(), x))


def may_follow_transpose(x: Tensor, *makers: str) -> bool:
    """Can the optimiser move a Transpose down to this tensor? No barrier stops that.

    `makers` are further ops, beside which the optimiser may put a Transpose of its own.
    """
    sources = upstream(x, lambda node: is_a(node.op, *_CARRY_TRANSPOSES), _SEARCH_LIMIT)
    return any(is_a(source.op, "Transpose", *makers) for source in sources)


def nearest_orders(x: Tensor) -> set[tuple[int, ...]]:
    """The permutations of the first Transposes that the optimiser can move down to this tensor."""

    def carries(node: Node) -> bool:
        return is_a(node.op, *_CARRY_TRANSPOSES) and not isinstance(node.op, Transpose)

    return {y.op.perm for y in upstream(x, carries, _SEARCH_LIMIT) if isinstance(y.op, Transpose)}
