"""Storing f32 weights as f16, where the only loss is rounding."""

from __future__ import annotations

from graphwright.graph import Constant, Graph
from graphwright.passes.precision.pins import Pins


class Fp16Constant(Constant, conforms=True):
    """A constant to store as f16, if it is f32."""


def store_as_fp16(graph: Graph, pins: Pins) -> None:
    for node in graph.walk():
        if isinstance(node.op, Constant) and node.output not in pins.tensors:
            node.op = Fp16Constant(node.op.weight)
