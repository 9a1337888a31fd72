"""Finding the infinities that a model makes itself, as in a mask."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from math import isfinite, isinf

import numpy as np

from graphwright.graph import Node, Tensor
from graphwright.graph.search import reachable
from graphwright.ops import elementwise as ew
from graphwright.ops.activations import Clamp, Erf, HardSigmoid, Sigmoid, Softsign, Tanh
from graphwright.ops.blocks import DepthToSpace, ShuffleChannels, SpaceToDepth
from graphwright.ops.control import ControlFlow, Loop
from graphwright.ops.cumulative import Cumulative
from graphwright.ops.indexing import Roll, ScatterElements, ScatterND, ScatterSlices
from graphwright.ops.math import Atanh
from graphwright.ops.normalization import BatchNorm
from graphwright.ops.pooling import AdaptiveAveragePool, AdaptiveMaxPool, Pool
from graphwright.ops.reductions import Reduction
from graphwright.ops.resize import Resize
from graphwright.ops.shape import Rearrangement
from graphwright.ops.softmax import LogSoftmax
from graphwright.ops.sorting import TopK
from graphwright.ops.state import Assign, ReadValue

_PROPAGATE_INFINITIES = (
    *(ew.Elementwise, Rearrangement, Roll, DepthToSpace, SpaceToDepth, ShuffleChannels, Resize),
    *(ScatterElements, ScatterND, ScatterSlices, TopK, Cumulative, Reduction),
    *(Pool, AdaptiveAveragePool, AdaptiveMaxPool, BatchNorm, ReadValue, Assign),
)
_BOUNDED = Erf, HardSigmoid, Sigmoid, Softsign, Tanh
_SEARCH_LIMIT = 64  # tensors
_SCAN_LIMIT = 1 << 22  # elements of a weight


def is_masked(x: Tensor) -> bool:
    """May the model itself have put infinities there?"""
    return x.dtype.is_float and any(map(makes_infinity, carriers(x)))


def carriers(x: Tensor) -> Iterator[Tensor]:
    """`x`, and the tensors nearby whose infinities would reach it."""
    return islice(reachable([x], _sources), _SEARCH_LIMIT)


def makes_infinity(x: Tensor) -> bool:
    """Is it a logarithm, or a constant with an infinite element?"""
    if x.weight and x.fact.values is None and x.weight.size <= _SCAN_LIMIT:
        return any(np.isinf(chunk).any() for chunk in x.weight.chunks())
    is_infinite = (type(value) is float and isinf(value) for value in x.fact.values or ())
    return isinstance(x.op, ew.Log | LogSoftmax | Atanh) or any(is_infinite)


def _sources(x: Tensor) -> Sequence[Tensor]:
    """The tensors that pass their infinities straight to `x`, also into and out of bodies."""
    node, graph = x.producer, x.producer.graph
    if isinstance(node.op, ControlFlow):  # a loop's body gives its condition first
        place = node.outputs.index(x) - len(node.outputs)
        return [body.outputs[place] for body in node.op.bodies]
    if graph and (owner := graph.owner) and isinstance(owner.op, ControlFlow) and x in graph.inputs:
        place = graph.inputs.index(x)
        is_carried = isinstance(owner.op, Loop) and place <= owner.op.carried
        return [owner.inputs[place + 1], *([graph.outputs[place]] if is_carried else [])]
    return x.operands if _passes_infinity(node) else ()


def _passes_infinity(node: Node) -> bool:
    op = node.op
    if isinstance(op, _BOUNDED) or (isinstance(op, Clamp) and isfinite(op.high - op.low)):
        return False
    return isinstance(op, _PROPAGATE_INFINITIES) and node.outputs[0].dtype.is_float
