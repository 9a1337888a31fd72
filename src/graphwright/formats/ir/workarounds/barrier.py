"""A layer that changes no value, and that OpenVINO's fusions do not look through."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher
from graphwright.graph import Tensor
from graphwright.ops.activations import LeakyRelu


def barrier(b: Patcher, x: Tensor) -> Tensor:
    """A copy of a float tensor. Unlike Maximum or Clamp, a PReLU of slope 1 passes a NaN on."""
    return b.sealed(LeakyRelu(1.0), x)
