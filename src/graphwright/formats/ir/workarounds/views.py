"""Which tensors may share their memory with another in the CPU plugin."""

from __future__ import annotations

from graphwright import dims
from graphwright.graph import Node, Parameter, Tensor
from graphwright.graph.search import reachable, upstream
from graphwright.ops.activations import Clamp
from graphwright.ops.casts import BitCast
from graphwright.ops.dynamic_axes import (
    AxisDynamic,
    SliceDynamic,
    SqueezeDynamic,
    TransposeDynamic,
    UnsqueezeDynamic,
)
from graphwright.ops.einsum import Einsum
from graphwright.ops.elementwise import Convert, Unary
from graphwright.ops.reductions import Reduction
from graphwright.ops.resize import Resize
from graphwright.ops.shape import Expand, Reshaping, Transpose
from graphwright.ops.slicing import Gather, Slice, Split
from graphwright.passes.precision.demands import is_a

_SCATTERS = "ScatterND", "ScatterElements", "ScatterSlices"
_IN_PLACE = "Softmax", "LogSoftmax", "Normalization", *_SCATTERS
_PATTERN_SIZE = 12  # tensors
_VIEWS = (
    *(Reshaping, Split, Slice, Gather, AxisDynamic, SliceDynamic, SqueezeDynamic, UnsqueezeDynamic),
    *(Transpose, TransposeDynamic, Expand, BitCast, Resize),  # where they change nothing
)


def viewed(x: Tensor) -> Tensor:
    """The first tensor in the chain of views that ends at `x`."""
    while may_be_view(x):
        x = x.operands[isinstance(x.op, AxisDynamic)]  # its first input is the axis
    return x


def may_be_view(x: Tensor) -> bool:
    match x.op:
        case Clamp():
            return x.op.bounds(x.dtype) == (None, None)
        case Convert():
            return True
        case Unary():  # such as Floor
            return x.dtype.is_integer
        case Reduction():
            return not x.op.axes
        case Einsum():
            return len(x.operands) == 1
    return isinstance(x.op, _VIEWS)


def may_overwrite(node: Node, x: Tensor, *, is_view: bool) -> bool:
    if is_a(node.op, *_IN_PLACE):
        return node.inputs[0] is x
    if not is_a(node.op, "Elementwise") or node.output.dtype is not x.dtype:
        return False
    # Arithmetic spares an input of the body, unless the plugin fuses it into a norm or a Softmax.
    ends_pattern = is_a(node.op, "Subtract", "Divide") and node.inputs[0] is x
    return is_view or (
        ends_pattern and x in upstream(node.inputs[1], lambda _: True, _PATTERN_SIZE)
    )


def hosts(x: Tensor) -> set[Tensor]:
    """The tensors of its size in whose memory `x` may have been computed."""

    def sources(y: Tensor) -> list[Tensor]:
        if may_be_view(y):
            return [viewed(y)]
        return [
            operand
            for operand in y.operands
            if may_overwrite(y.producer, operand, is_view=not isinstance(operand.op, Parameter))
        ]

    sizes = {y: None if y.shape is None else y.fact.size for y in reachable([x], sources)}
    own = sizes[x]
    return {y for y, n in sizes.items() if own is None or n is None or not dims.differ(n, own)}
