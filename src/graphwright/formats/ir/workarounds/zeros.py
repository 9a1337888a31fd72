"""The sign of a zero, which decides whether an angle is π or -π."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Node, Op, Tensor
from graphwright.graph.search import downstream
from graphwright.ops.elementwise import Divide, Multiply, Negative, Select
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_REACH = 32
_PASS_ZEROS = "Rearrangement", "Select", "Negative", "Multiply", "Divide", "Add", "Subtract"


@workaround(
    Negative,
    Multiply,
    Divide,
    fault="Adds 0 to a product with a single number, which turns -0.0 into 0.0",
    remedy="A Select that gives the number for each element",
    when="The sign of the result is read, as by `atan2`, `angle` or `copysign`",
)
def negative_zero(b: Patcher, op: Op, *inputs: Tensor) -> Replacement:
    result = b.root.output
    if not result.dtype.is_float or not (isinstance(op, Negative) or any(map(_is_number, inputs))):
        return None
    if not any(map(_is_sign_read, downstream(result, _passes_zeros, _REACH))):
        return None
    if isinstance(op, Negative):
        op, inputs = Multiply(), (*inputs, b.constant(-1, result.dtype))
    x, number = inputs
    if isinstance(op, Multiply) and _is_number(x):
        x, number = number, x
    return (
        b(op, x, b.sealed(Select(), b.less(x, 0), number, number)) if _is_number(number) else None
    )


def _is_number(x: Tensor) -> bool:
    return x.weight is not None and all(size == 1 for size in x.dims)


def _passes_zeros(node: Node) -> bool:
    return is_a(node.op, *_PASS_ZEROS)


def _is_sign_read(x: Tensor) -> bool:
    """`1 / x < 0` tells the two zeros apart."""
    return any(
        is_a(test.op, "Less")
        for user in x.consumers
        if is_a(user.op, "Reciprocal") or (is_a(user.op, "Divide") and _is_number(user.inputs[0]))
        for test in user.output.consumers
    )
