"""The plugin's int8 mode, which moves each dequantisation down past later layers."""

from __future__ import annotations

import numpy as np

from graphwright.formats.exporting.workarounds import Patcher
from graphwright.graph import Node, Tensor
from graphwright.graph.search import upstream
from graphwright.ops.elementwise import Maximum
from graphwright.passes.precision.demands import is_a

_PASSED = (
    *("Rearrangement", "Relu", "PRelu", "LeakyRelu", "Pool", "Resize", "DepthToSpace"),
    *("ReduceMax", "ReduceMin", "ReduceMean", "ReduceSum", "SpaceToBatch", "BatchToSpace"),
)
SEARCH_LIMIT = 24  # tensors


def in_floats(b: Patcher, x: Tensor) -> Tensor:
    """A copy that no dequantisation moves past, as it would past a PReLU."""
    return b.sealed(Maximum(), *b.alike(x, float(np.finfo(x.dtype.numpy).min)))


def passes_levels(node: Node) -> bool:
    return is_a(node.op, *_PASSED) and node.outputs[0].dtype.is_float


def passes_scaled_levels(node: Node) -> bool:
    is_scale = is_a(node.op, "Multiply", "Divide") and any(x.weight for x in node.inputs)
    return is_scale or passes_levels(node)


def passes_shifted_levels(node: Node) -> bool:
    """After a cast of 8-bit integers, the plugin takes such arithmetic for a dequantisation."""
    is_shift = is_a(node.op, "Add", "Subtract") and any(x.weight for x in node.inputs)
    return is_shift or passes_scaled_levels(node)


def quantizers(x: Tensor) -> list[Node]:
    """The FakeQuantize nodes whose levels may reach the tensor as integers."""
    sources = upstream(x, passes_levels, SEARCH_LIMIT)
    return [y.producer for y in sources if is_a(y.op, "FakeQuantize")]
