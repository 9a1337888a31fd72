"""Storing f32 weights as f16, where the only loss is rounding."""

from __future__ import annotations

from graphwright.formats.exporting.marks import marks_of
from graphwright.graph import Constant, Graph, Tensor
from graphwright.passes.precision.pins import Pins


class Fp16Constant(Constant, conforms=True):
    """A constant to store as f16, if it is f32."""


def store_as_fp16(graph: Graph, pins: Pins) -> None:
    for node in graph.walk():
        op = node.op
        if isinstance(op, Constant) and not (
            node.output in pins.tensors or _is_coefficient(node.output)
        ):
            node.op = Fp16Constant(op.weight)


def _is_coefficient(x: Tensor) -> bool:
    """Is it a scalar, or a small constant in a workaround? Rounding those saves nothing."""
    return (x.weight is not None and x.weight.size == 1) or is_small_in_workaround(x)


def is_small_in_workaround(x: Tensor) -> bool:
    is_small = x.weight is not None and x.weight.size <= 16
    return is_small and any(marks_of(user.origin) for user in x.consumers)
