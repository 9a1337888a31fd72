"""Layers that work in the memory of their input, while other layers still need that input."""

from __future__ import annotations

from collections.abc import Iterable

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import gathered_copy, unfused
from graphwright.formats.ir.workarounds.declared import declared_shape
from graphwright.formats.ir.workarounds.views import may_be_view, may_overwrite
from graphwright.graph import Node, Op, Parameter, Tensor
from graphwright.graph.search import downstream, upstream
from graphwright.ops.control import Loop
from graphwright.ops.slicing import Concat
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_PATTERN_SIZE = 12  # tensors


@workaround(
    Loop,
    fault="Lets a layer overwrite a tensor that a loop captures, which later trips then read",
    remedy="A Gather that forces a copy",
    when="Softmax, a norm or a scatter reads the tensor, or arithmetic reads a view of it",
)
def overwritten_capture(b: Patcher, op: Loop, *inputs: Tensor | None) -> Replacement:
    iteration, *others = op.body.inputs
    changing = {
        x for start in (iteration, *others[: op.carried]) for x in downstream(start, _is_any)
    }

    def shares_memory(node: Node) -> bool:
        is_view = any(map(may_be_view, node.outputs)) and changing.isdisjoint(node.inputs)
        return is_view or is_a(node.op, "Concat")

    exposed = {
        (x, user): None
        for capture in others[op.carried :]
        for x in downstream(capture, shares_memory)
        for user in x.consumers
        if may_overwrite(user, x, is_view=x is not capture)
    }
    body = b.inside(op.body)
    copies = {x: gathered_copy(body, x, iteration) for x in dict.fromkeys(x for x, _ in exposed)}
    for x, user in exposed:
        user.rewire([copies[x] if operand is x else operand for operand in user.inputs])
    return b.root.outputs if exposed else None


def _is_any(node: Node) -> bool:
    return True


@workaround(
    Concat,
    fault="Builds a Concat in place, so that a convolution of a transposed part reads stale memory",
    remedy="A Maximum of the part with itself, which copies it",
    when="A computed part is also transposed, and each size before the joined axis may be 1",
)
def transposed_concat_part(b: Patcher, op: Concat, *parts: Tensor) -> Replacement:
    shape = b.root.output.shape
    if shape is None or any(dims.differ(size, 1) for size in shape[: op.axis]):
        return None
    if not (shared := [x for x in parts if _is_also_transposed(x)]):
        return None
    return b.become(op, *(_view_of_copy(b, x) if x in shared else x for x in parts))


def _view_of_copy(b: Patcher, x: Tensor) -> Tensor:
    """The copy comes before any reshapes, as it could work in place on a view."""
    if not _is_reshaping(x.producer):
        return unfused(b, x)
    source, *target = x.operands
    return b(x.op, _view_of_copy(b, source), *target)


def _is_also_transposed(x: Tensor) -> bool:
    """Does a Transpose of an image read the memory that holds it?"""
    while _is_reshaping(x.producer):
        x = x.operands[0]
    if x.weight or isinstance(x.op, Parameter):
        return False
    images = (y for y in downstream(x, _is_reshaping) if len(y.shape or ()) > 2)
    return any(is_a(user.op, "Transpose") for y in images for user in y.consumers)


def _is_reshaping(node: Node) -> bool:
    return is_a(node.op, "Reshaping")


@workaround(
    "MatMul",
    "ScaledDotProductAttention",
    fault="Writes an attention's result over its queries, even if only one of them is transposed",
    remedy="A Maximum of each with itself, which keeps both Transposes out of the kernel",
    when="There are as many heads as queries, and both numbers are static",
)
def overwritten_queries(b: Patcher, op: Op, x: Tensor, *others: Tensor | None) -> Replacement:
    match declared_shape(b.model, b.root.output):
        case [_, int(heads), int(queries), _] if heads == queries > 1:
            is_whole = not is_a(op, "MatMul")
            is_first = is_whole or _has_softmax(downstream(b.root.output, _weighs, _PATTERN_SIZE))
            is_last = is_whole or _has_softmax(upstream(x, _weighs, _PATTERN_SIZE))
            if is_first or is_last:
                y = b(op, unfused(b, x) if is_first else x, *others)
                return unfused(b, y) if is_last else y
    return None


def _weighs(node: Node) -> bool:
    """May it stand between the two products of an attention?"""
    return is_a(node.op, "Softmax", "Elementwise", "Reshaping", "FakeQuantize")


def _has_softmax(tensors: Iterable[Tensor]) -> bool:
    return any(is_a(x.op, "Softmax") for x in tensors)
