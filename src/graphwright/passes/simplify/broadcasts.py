"""Removing, merging and sinking Expand nodes, in favour of implicit broadcasting."""

from __future__ import annotations

from graphwright import dims
from graphwright.graph import DType, Node, Shape, Tensor
from graphwright.ops.elementwise import Divide, Elementwise, FloorDivide, FloorMod, Mod
from graphwright.ops.shape import Expand
from graphwright.passes.matching import is_narrow, same_shape
from graphwright.rewrite import Replacement, Rewriter, rule


def covers(shapes: list[Shape | None], whole: Shape | None) -> bool:
    """Does broadcasting these shapes together provably give all of `whole`?"""
    known = [shape for shape in shapes if shape is not None]
    if whole is None or len(known) < len(shapes) or max(map(len, known)) < len(whole):
        return False
    return all(
        dims.broadcast(*(shape[axis] for shape in known if len(shape) >= -axis)) == whole[axis]
        for axis in range(-len(whole), 0)
    )


@rule(Elementwise)
def drop_implied_expand(b: Rewriter, op: Elementwise, *inputs: Tensor) -> Replacement:
    for index, x in enumerate(inputs):
        if x is not None and isinstance(x.op, Expand):
            narrow = [*inputs[:index], x.operands[0], *inputs[index + 1 :]]
            if covers([tensor.shape for tensor in narrow], b.root.output.shape):
                return b(op, *narrow)
    return None


@rule(Elementwise)
def expand_last(b: Rewriter, op: Elementwise, *inputs: Tensor) -> Replacement:
    """Move an Expand after an elementwise op: that is less work, and it may become redundant."""
    wide = [x for x in inputs if x is None or x.shape != ()]
    match wide:
        case [Tensor(Expand(), [narrow, sizes]) as x] if x.has_one_consumer:
            if is_narrow(b.root.output) or _may_fail(b.root, x):
                return None
            return b.expand(b(op, *(narrow if t is x else t for t in inputs)), sizes)
    return None


def _may_fail(node: Node, x: Tensor) -> bool:
    """Can an element of `x` make the node fail? It does not if the Expand makes `x` empty."""
    divides = isinstance(node.op, Divide | FloorDivide | Mod | FloorMod) and node.inputs[1] is x
    return (divides and x.dtype.is_integer) or x.dtype is DType.string


@rule(Expand)
def merge_expands(b: Rewriter, op: Expand, x: Tensor, sizes: Tensor) -> Replacement:
    if not isinstance(x.op, Expand):
        return None
    merged = b.expand(x.operands[0], sizes)
    return merged if same_shape(merged, b.root.output) else None


RULES = [drop_implied_expand, expand_last, merge_expands]
