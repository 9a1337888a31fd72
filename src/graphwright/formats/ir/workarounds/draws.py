"""Random numbers that differ from TensorFlow's."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.random import RandomUniform
from graphwright.rewrite import Replacement


@workaround(
    RandomUniform,
    fault="Has TensorFlow's generator for uniform numbers only",
    remedy="A warning",
    when="Any other random op of a TensorFlow model has a seed",
)
def seeded_draws(b: Patcher, op: RandomUniform, *_: Tensor) -> Replacement:
    if b.model.format == "TensorFlow" and op.seed is not None and op.stream is None:
        b.warn("despite its seed, it draws other numbers than in TensorFlow")
    return None
