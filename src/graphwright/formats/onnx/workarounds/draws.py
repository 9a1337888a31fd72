"""Random numbers that differ from TensorFlow's."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.random import Random
from graphwright.rewrite import Replacement


@workaround(
    Random,
    fault="onnxruntime lacks TensorFlow's random generator",
    remedy="A warning",
    when="A random op of a TensorFlow model has a seed",
)
def seeded_draws_in_onnx(b: Patcher, op: Random, *_: Tensor) -> Replacement:
    if b.model.format == "TensorFlow" and op.seed is not None:
        b.warn("despite its seed, it draws other numbers than in TensorFlow")
    return None
