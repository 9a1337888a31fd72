"""The plugin's int8 mode, which moves each dequantisation down past later layers."""

from __future__ import annotations

import numpy as np

from graphwright.formats.exporting.workarounds import Patcher
from graphwright.formats.ir.workarounds.folding import is_stored
from graphwright.graph import Node, Tensor
from graphwright.graph.search import upstream
from graphwright.ops.elementwise import Maximum
from graphwright.passes.precision.demands import is_a

_PASSED = (
    *("Rearrangement", "Relu", "PRelu", "LeakyRelu", "Pool", "Resize", "DepthToSpace"),
    *("ReduceMax", "ReduceMin", "ReduceMean", "ReduceSum", "SpaceToBatch", "BatchToSpace"),
    "ShuffleChannels",
)
SEARCH_LIMIT = 24  # tensors


def in_floats(b: Patcher, x: Tensor) -> Tensor:
    """A copy that no dequantisation moves past, as it would past a PReLU."""
    return b.sealed(Maximum(), *b.alike(x, float(np.finfo(x.dtype.numpy).min)))


def passes_scaled_levels(node: Node) -> bool:
    """Does the plugin move a dequantisation past it, or merge it into the scale?"""
    return (is_a(node.op, *_PASSED) or _is_scale(node)) and node.outputs[0].dtype.is_float


def passes_shifted_levels(node: Node) -> bool:
    return is_shift(node) or passes_scaled_levels(node)


def _is_scale(node: Node) -> bool:
    if is_a(node.op, "Convert"):  # the plugin drops a cast between floats
        return node.inputs[0].dtype.is_float
    if is_a(node.op, "MatMul"):  # `weight-of-one-element` makes a Multiply of it
        return node.inputs[1].shape == (1, 1) and is_stored(node.inputs[1])
    return is_a(node.op, "Negative") or _has_constant(node, "Multiply", "Divide")


def is_shift(node: Node) -> bool:
    """Does the plugin merge it into the zero point?"""
    return _has_constant(node, "Add", "Subtract")


def _has_constant(node: Node, *kinds: str) -> bool:
    return is_a(node.op, *kinds) and any(map(is_stored, node.output.operands))


def quantizers(x: Tensor) -> list[Node]:
    """The FakeQuantize nodes whose levels may reach the tensor as integers.

    `levels-as-values` has already ended the levels where they would reach a layer after a shift.
    """
    sources = upstream(x, passes_scaled_levels, SEARCH_LIMIT)
    return [y.producer for y in sources if is_a(y.op, "FakeQuantize")]
