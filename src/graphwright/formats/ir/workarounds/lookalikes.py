"""Patterns that OpenVINO fuses into a layer which computes something else."""

from __future__ import annotations

from math import pi, sqrt

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import barrier, unfused
from graphwright.graph import Node, Op, Tensor
from graphwright.graph.search import downstream, upstream
from graphwright.ops.elementwise import Elementwise, Multiply
from graphwright.ops.reductions import Reduction
from graphwright.passes.derived import known_weight
from graphwright.passes.matching import either_order, is_close, scalar_of
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_GELU_CONSTANTS = sqrt(2 / pi), 0.044715, sqrt(2), sqrt(0.5)
_GELU_SLACK = 0.03  # OpenVINO accepts a constant that is off by a share of less than this
_MAKE_TABLES = "Rearrangement", "Convert", "Multiply"
_PATTERN_SIZE = 12  # tensors


def _is_elementwise(node: Node) -> bool:
    return isinstance(node.op, Elementwise)


@workaround(
    Reduction,
    fault="Fuses a Softmax or a norm without a look at whether its reduction keeps the axes",
    remedy="A PReLU of slope 1 after the reduction",
    when="The reduction drops its axes, and the result is then broadcast back to the input's shape",
)
def reduction_without_axes(b: Patcher, op: Reduction, x: Tensor) -> Replacement:
    is_leading = sorted(op.axes) == list(range(len(op.axes)))  # then it makes no difference
    if op.keep_dims or is_leading or x.shape is None or not x.dtype.is_float:
        return None
    later = downstream(b.root.output, _is_elementwise, _PATTERN_SIZE)
    return barrier(b, b(op, x)) if any(len(y.shape or ()) == x.rank for y in later) else None


@workaround(
    "ReduceMean",
    fault="Fuses a norm whose numerator is centred along other axes than its variance",
    remedy="A PReLU of slope 1 after one of the means",
    when="Two different means of a tensor are subtracted from it",
)
def two_centres(b: Patcher, op: Reduction, x: Tensor) -> Replacement:
    centres = {
        user.inputs[1].op
        for user in x.consumers
        if is_a(user.op, "Subtract") and isinstance(user.inputs[1].op, type(op))
    }
    return barrier(b, b(op, x)) if x.dtype.is_float and op in centres and centres - {op} else None


@workaround(
    "Divide",
    fault="Fuses a Softmax whose numerator is another exponential than the one that it sums",
    remedy="A PReLU of slope 1 after the sum",
    when="An Exp is divided by the sum of another",
)
def two_exponentials(b: Patcher, op: Op, x: Tensor, total: Tensor) -> Replacement:
    if not is_a(x.op, "Exp") or not is_a(total.op, "ReduceSum"):
        return None
    terms = total.operands[0]
    return b(op, x, barrier(b, total)) if is_a(terms.op, "Exp") and terms is not x else None


@workaround(
    "Tanh",
    "Erf",
    fault="Fuses a GELU whose constants are only roughly right",
    remedy="A PReLU of slope 1 after the Tanh or Erf",
    when="A constant before it is near one of GELU's, but is not that",
)
def rough_gelu(b: Patcher, op: Op, x: Tensor) -> Replacement:
    values = filter(None, map(scalar_of, upstream(x, _is_elementwise, _PATTERN_SIZE)))
    is_rough = any(
        abs(value - ideal) < _GELU_SLACK * ideal and not is_close(value, ideal, x.dtype)
        for value in values
        for ideal in _GELU_CONSTANTS
    )
    return barrier(b, b(op, x)) if is_rough else None


@workaround(
    Multiply,
    fault="Fuses a spelled-out PReLU, and then applies its vector of slopes along axis 1",
    remedy="The slopes at the rank of the input",
    when="A vector multiplies a ReLU, an Abs or a Minimum of rank 3 or more",
)
def slopes_on_last_axis(b: Patcher, op: Multiply, *factors: Tensor) -> Replacement:
    for x, slopes in either_order(*factors):
        is_vector = known_weight(slopes) and slopes.rank == 1 and slopes.dims[0] != 1
        if is_vector and len(x.shape or ()) > 2 and is_rectified(x):
            return b(op, x, b.unsqueeze(slopes, *range(x.rank - 1)))
    return None


def is_rectified(x: Tensor) -> bool:
    sources = upstream(x, lambda node: is_a(node.op, "Negative", "Subtract", "Multiply"), 6)
    return any(is_a(y.op, "Relu", "Abs", "Minimum") for y in sources)


@workaround(
    Multiply,
    fault="Fuses a rotary embedding, which then does not broadcast its input to the angles",
    remedy="A PReLU of slope 1 after each product",
    when="A part of a tensor is broadcast by a product, which is then summed",
)
def broadcast_rotation(b: Patcher, op: Multiply, *factors: Tensor) -> Replacement:
    y = b.root.output
    sums = [user.output for user in y.consumers if is_a(user.op, "Add", "Subtract")]
    if len(y.shape or ()) < 3 or not y.dtype.is_float or not sums:
        return None
    # The plugin matches joined sums in any spelling, so there a dim that may be 1 counts too.
    is_joined = any(is_a(user.op, "Concat") for total in sums for user in total.consumers)
    for x in factors:
        if is_a(x.op, "Split", "Slice", "Concat") and x.shape and x.shape[-1] == y.dims[-1] != 1:
            pairs = zip(x.dims[::-1], y.dims[::-1], strict=False)
            grown = [old for old, new in pairs if old != new]
            is_broadcast = x.rank < y.rank or 1 in grown or (is_joined and grown)
            if is_broadcast and not _is_angle(x):
                return barrier(b, b(op, *factors))
    return None


def _is_angle(x: Tensor) -> bool:
    """Is it a part of a table of sines or cosines?"""
    sources = upstream(x, lambda node: is_a(node.op, *_MAKE_TABLES), _PATTERN_SIZE)
    return any(is_a(y.op, "Sin", "Cos") or (y.weight and y.rank > 1) for y in sources)


@workaround(
    "Abs",
    fault="Takes a Concat of vectors for a shape, and moves an Abs before it for all its readers",
    remedy="A Maximum of the vector with itself, before the Abs",
    when="The Concat has another reader",
)
def abs_of_shared_concat(b: Patcher, op: Op, x: Tensor) -> Replacement:
    is_shared = is_a(x.op, "Concat") and len(x.shape or ()) == 1 and not x.has_one_consumer
    return b(op, unfused(b, x)) if is_shared else None
