"""TensorFlow writes Gelu with Erfc, which no target has. Erf is far cheaper, and fuses."""

from __future__ import annotations

from collections.abc import Iterator
from math import sqrt

from graphwright.graph import Op, Tensor
from graphwright.ops.activations import Erf
from graphwright.ops.elementwise import Divide, Multiply, Negative
from graphwright.ops.special import Erfc
from graphwright.passes.matching import either_order, is_close, scalar_of
from graphwright.passes.precision.sensitivity import is_rounded
from graphwright.rewrite import Replacement, Rewriter, rule


@rule(Erfc)
def erfc_in_gelu_as_erf(b: Rewriter, op: Op, argument: Tensor) -> Replacement:
    """In `x * erfc(-x / √2)`, take `1 - erf`. Its tail is then as precise as any runtime's Gelu."""
    gate = b.root.output
    for x, factor in _multiples(argument):
        if is_close(factor, -sqrt(0.5), x.dtype) and _gates(gate, x) and not is_rounded(gate):
            return b.sub(1, b(Erf(), argument))
    return None


def _multiples(tensor: Tensor) -> Iterator[tuple[Tensor, float]]:
    """Each `x` and `k` such that the tensor is `k * x`."""
    factor = 1.0
    yield tensor, factor
    while step := _scaling(tensor):
        tensor, factor = step[0], factor * step[1]
        yield tensor, factor


def _scaling(tensor: Tensor) -> tuple[Tensor, float] | None:
    match tensor:
        case Tensor(Negative(), [x]):
            return x, -1
        case Tensor(Divide(), [x, y]) if divisor := scalar_of(y):
            return x, 1 / divisor
        case Tensor(Multiply(), [left, right]):
            return next(((x, k) for x, y in either_order(left, right) if (k := scalar_of(y))), None)
    return None


def _gates(gate: Tensor, x: Tensor) -> bool:
    """Is `gate`, perhaps scaled, only multiplied by a multiple of `x`?"""
    while gate.has_one_consumer:
        (user,) = gate.consumers
        if not user.outputs or not _scaling(user.output):
            return isinstance(user.op, Multiply) and any(
                x in dict(_multiples(y)) for y in user.inputs
            )
        gate = user.output
    return False
