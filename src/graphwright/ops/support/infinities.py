"""Finding the infinities that a model makes itself, as in a mask."""

from __future__ import annotations

from collections.abc import Iterator
from math import isinf

import numpy as np

from graphwright.graph import Node, Tensor
from graphwright.graph.search import upstream
from graphwright.ops import elementwise as ew
from graphwright.ops.cumulative import Cumulative
from graphwright.ops.indexing import Roll, ScatterElements, ScatterND, ScatterSlices
from graphwright.ops.reductions import ReduceMax, ReduceMin
from graphwright.ops.shape import Rearrangement
from graphwright.ops.softmax import LogSoftmax
from graphwright.ops.sorting import TopK

_PROPAGATE_INFINITIES = (
    *(ew.Add, ew.Subtract, ew.Multiply, ew.Divide, ew.Negative, ew.Maximum, ew.Minimum),
    *(ew.Select, ew.Convert, Rearrangement, Roll, ScatterElements, ScatterND, ScatterSlices),
    *(TopK, Cumulative, ReduceMax, ReduceMin),
)
_SEARCH_LIMIT = 64  # tensors
_SCAN_LIMIT = 1 << 22  # elements of a weight


def is_masked(x: Tensor) -> bool:
    """May the model itself have put infinities there?"""
    return x.dtype.is_float and any(map(makes_infinity, carriers(x)))


def carriers(x: Tensor) -> Iterator[Tensor]:
    """`x`, and the tensors nearby whose infinities would reach it."""
    return upstream(x, _passes_infinity, _SEARCH_LIMIT)


def makes_infinity(x: Tensor) -> bool:
    """Is it a logarithm, or a constant with an infinite element?"""
    if x.weight and x.fact.values is None and x.weight.size <= _SCAN_LIMIT:
        return any(np.isinf(chunk).any() for chunk in x.weight.chunks())
    is_infinite = (type(value) is float and isinf(value) for value in x.fact.values or ())
    return isinstance(x.op, ew.Log | LogSoftmax) or any(is_infinite)


def _passes_infinity(node: Node) -> bool:
    return isinstance(node.op, _PROPAGATE_INFINITIES) and node.outputs[0].dtype.is_float
