"""Layers that change no value, and that OpenVINO's fusions do not look through."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher
from graphwright.graph import Tensor
from graphwright.ops.activations import LeakyRelu
from graphwright.ops.elementwise import Minimum
from graphwright.ops.shape import Unsqueeze
from graphwright.ops.slicing import Gather


def barrier(b: Patcher, x: Tensor) -> Tensor:
    """A copy of a float tensor. Unlike Maximum or Clamp, a PReLU of slope 1 passes a NaN on."""
    return b.sealed(LeakyRelu(1.0), x)


def gathered_copy(b: Patcher, x: Tensor, count: Tensor) -> Tensor:
    """A copy by Gather. `count` is a scalar that is not negative, and known only at run time."""
    zero = b.sealed(Minimum(), count, b.constant(0))  # hidden from folding
    return b.sealed(Gather(0), b.sealed(Unsqueeze((0,)), x), zero)
