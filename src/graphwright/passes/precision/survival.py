"""Which weights survive in f16: no value overflows, and no channel that matters fades away.

Trained networks have dead channels, whose weights have decayed to almost nothing. But a channel is
also tiny when it reads a feature in large units, or yields one in small units. So a channel counts
as dead only between learned layers, where it is summed with values of ordinary size.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from graphwright.graph import Array, DType, Graph, Node, Tensor, Weight
from graphwright.graph.recipes import Mapped
from graphwright.passes.derived import known_weight
from graphwright.passes.precision.channels import Grid, channel_peaks
from graphwright.passes.precision.demands import is_a, is_learned_layer

_LARGEST = float(np.finfo(np.float16).max)
_SMALLEST = float(np.finfo(np.float16).smallest_normal)  # below this, f16 loses digits
_WHOLE = 2048  # f16 holds every whole number up to this
_ORDINARY = 1024  # a larger weight could bring a tiny channel back to an ordinary size

_BOUNDED = "Normalization", "Sigmoid", "Tanh", "Softmax", "HardSigmoid"
_MIXING = "TrailingNorm", "ShapeOf"  # one tiny channel does not show in their results
_SIZE_KEEPING = (
    *("Activation", "PRelu", "Add", "Subtract", "Maximum", "Minimum", "Rearrangement"),
    *("Pool", "ReduceMean", "ReduceMax", "Resize", "ScaledDotProductAttention"),
)


class _Use(NamedTuple):
    """How a node reads a weight: its channels, and whether its rows and columns may be dead."""

    grid: Grid
    spare_rows: bool = False
    spare_columns: bool = False


def survives(weight: Weight) -> bool:
    """The test for a weight whose channels are unknown. In a vector, each element is one."""
    if weight.dtype is not DType.f32 or not weight.size:
        return True
    grid = Grid.of_matrices(weight.shape)
    return all(_survive(peaks, spare=grid.rows > 1) for peaks in channel_peaks(weight, grid))


def unfit_weights(graph: Graph) -> set[Tensor]:
    """The stored f32 tensors that do not survive, in a graph of core ops and in its bodies."""
    unfit, with_dead_channels, largest = set[Tensor](), set[Tensor](), 0.0
    for tensor, weight, uses in _weights(graph):
        peaks = {grid: channel_peaks(weight, grid) for grid in {use.grid for use in uses}}
        if any(rows.max() > _WHOLE for rows, _ in peaks.values()) and _loses_integers(weight):
            unfit.add(tensor)
        for grid, *spare in uses:
            rows, columns = peaks[grid]
            if grid.rows * grid.groups > 1:
                largest = max(largest, rows.max())
            if not all(map(_survive, (rows, columns), spare)):
                unfit.add(tensor)
            elif not (_survive(rows, spare=False) and _survive(columns, spare=False)):
                with_dead_channels.add(tensor)
    return unfit if largest <= _ORDINARY else unfit | with_dead_channels


def _loses_integers(weight: Weight) -> bool:
    """Is it a table of whole numbers, such as ids, that f16 would change into other ones?"""
    is_changed = False
    for chunk in weight.chunks():
        if (chunk != chunk.round()).any():
            return False
        with np.errstate(over="ignore"):
            is_changed |= bool((chunk != chunk.astype(np.float16)).any())
    return is_changed


def _survive(peaks: Array, spare: bool) -> bool:
    """With `spare`, up to half of the channels may be dead."""
    used = np.count_nonzero(peaks)
    faded = used - np.count_nonzero(peaks >= _SMALLEST)
    return bool(peaks.max() <= _LARGEST and faded <= (used // 2 if spare else 0))


def _weights(graph: Graph) -> Iterator[tuple[Tensor, Weight, set[_Use]]]:
    """Each f32 tensor that holds a weight, with the ways in which it is read."""
    nodes = graph.ordered()
    context = _Context(nodes)
    for node in nodes:
        for body in node.op.bodies:
            yield from _weights(body)
        for x in node.outputs:
            weight = x.weight or _widened(x)
            if not weight or weight.dtype is not DType.f32 or not weight.size:
                continue
            if x.shape == weight.shape:
                yield x, weight, {context.use(x, weight.shape, user) for user in x.consumers}
            else:
                yield x, weight, {_Use(Grid.of_matrices(weight.shape))}


def _widened(x: Tensor) -> Weight | None:
    """If `x` is cast from a bf16 weight or a part of one, that weight. It has f32's range."""
    if not is_a(x.op, "Convert") or x.dtype is not DType.f32:
        return None
    source = x.operands[0]
    while source.dtype is DType.bf16 and is_a(source.op, "Rearrangement"):
        source = source.operands[0]
    weight = source.weight
    if not weight or weight.dtype is not DType.bf16 or weight.size < 2:
        return None
    return Mapped(DType.f32, lambda chunk: chunk.astype(np.float32), DType.f32, weight)


class _Context:
    """Where a graph's values are of ordinary size, and where only sums of their channels show."""

    def __init__(self, nodes: list[Node]) -> None:
        layers = set(filter(is_learned_layer, nodes))
        passing = {node for node in nodes if _keeps_sizes(node)}
        self._ordinary: set[Tensor] = set()
        self._hidden: set[Node] = set()
        for node in nodes:
            is_source = node in layers or is_a(node.op, *_BOUNDED)
            if is_source or (node in passing and self._are_ordinary(node.inputs)):
                self._ordinary.update(node.outputs)
        for node in reversed(nodes):
            if node.outputs and all(
                user in layers
                or is_a(user.op, *_MIXING)
                or (user in passing and user in self._hidden)
                for tensor in node.outputs
                for user in tensor.consumers
            ):
                self._hidden.add(node)

    def use(self, x: Tensor, shape: tuple[int, ...], user: Node) -> _Use:
        op, is_hidden = user.op, user in self._hidden
        is_ordinary = self._are_ordinary(user.inputs)
        if is_a(op, "Convolution", "MatMul", "Gemm") and x is user.inputs[1]:
            if is_a(op, "Convolution"):
                grid = Grid.of_filters(shape, getattr(op, "groups", 1))
            else:
                *groups, rows, columns = (*shape, 1) if len(shape) == 1 else shape
                grid = Grid(int(np.prod(groups)), rows, columns)
            if is_a(op, "Conv") or getattr(op, "transpose_b", False):
                return _Use(grid, is_hidden, is_ordinary)
            return _Use(grid, is_ordinary, is_hidden)
        is_bias = is_a(op, "Convolution", "Gemm", "Add", "Subtract") or (
            is_a(op, "TrailingNorm") and x is not user.inputs[1]
        )
        spare = user.outputs != [] and user.output in self._ordinary and (is_bias or is_hidden)
        spare &= not is_a(op, "BatchNorm")
        return _Use(Grid.of_matrices(shape), spare, spare)

    def _are_ordinary(self, tensors: Iterable[Tensor]) -> bool:
        floats = (x for x in tensors if x.dtype.is_float and x not in self._ordinary)
        return all((x.operands[0] if is_a(x.op, "Convert") else x).weight for x in floats)


def _keeps_sizes(node: Node) -> bool:
    """Are its results about as large as its inputs, channel by channel?"""
    if is_a(node.op, "Multiply", "MatMul"):
        weights = [weight for x in node.inputs if x.dtype.is_real and (weight := known_weight(x))]
        return all(w.size <= 1 << 16 and np.abs(w.array()).max(initial=0) <= 16 for w in weights)
    return is_a(node.op, *_SIZE_KEEPING)
