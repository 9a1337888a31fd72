"""Layers that change no value, and that OpenVINO's fusions do not look through."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher
from graphwright.graph import DType, Graph, Tensor
from graphwright.ops.activations import LeakyRelu
from graphwright.ops.elementwise import Maximum, Minimum, Or
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.shape import Unsqueeze
from graphwright.ops.slicing import END, Gather, Slice


def barrier(b: Patcher, x: Tensor) -> Tensor:
    """A copy of a float tensor. Unlike Maximum or Clamp, a PReLU of slope 1 passes a NaN on."""
    return b.sealed(LeakyRelu(1.0), x)


def unfused(b: Patcher, x: Tensor) -> Tensor:
    """A copy that the plugin does not fuse into the layer before it, as it would a PReLU."""
    return b.sealed(Or() if x.dtype is DType.boolean else Maximum(), x, x)


def gathered_copy(b: Patcher, x: Tensor, count: Tensor) -> Tensor:
    """A copy by Gather. `count` is a scalar that is not negative, and known only at run time."""
    zero = b.sealed(Minimum(), count, b.constant(0))  # hidden from folding
    return b.sealed(Gather(0), b.sealed(Unsqueeze((0,)), x), zero)


def dependent_copy(b: Patcher, x: Tensor, source: Tensor) -> Tensor:
    """A copy that seems to depend on the values of `source`. Both indices pick the only item."""
    return b.sealed(Gather(), b.unsqueeze(x, 0), _either(b, source, 0, -1))


def with_hidden_shape(b: Patcher, x: Tensor, source: Tensor) -> Tensor:
    """A copy whose first size seems to depend on the values of `source`."""
    stop = b.vector([_either(b, source, END, END - 1)])
    return b.sealed(Slice((0,), (1,)), x, b.vector([0]), stop)


def with_open_size(b: Patcher, x: Tensor, axis: int, source: Tensor) -> Tensor:
    """A copy with a size that seems to depend on the values of `source`, and to have no bound."""
    size = b.sealed(Maximum(), b.size(x, axis), _either(b, source, 0, -1))
    return b.sealed(Gather(axis), x, b.range(0, size))


def some_input(graph: Graph) -> Tensor | None:
    """An input of numbers, whose values the plugin cannot know before it runs."""
    return next((x for x in graph.inputs if x.dtype.is_real and not x.fact.items), None)


def _either(b: Patcher, source: Tensor, one: int, other: int) -> Tensor:
    """One of two numbers, which is not known until `source` is."""
    first = b.slice(b.reshape(source, [-1]), 0, 0, 1)
    return b.select(b.reduce(ReduceMax, b.cast(first, DType.boolean), [0]), one, other)
