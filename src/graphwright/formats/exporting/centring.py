"""BatchNorm with a large mean, which both runtimes compute as a product and a sum that cancel."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from graphwright.formats.exporting.workarounds import Patcher
from graphwright.graph import Tensor
from graphwright.ops.normalization import BatchNorm, per_channel
from graphwright.passes.derived import known_weight
from graphwright.rewrite import Replacement

_LARGE_MEAN = 4096  # standard deviations; it costs f32 half of its digits


def centred_first(
    b: Patcher, op: BatchNorm, x: Tensor, *parameters: Tensor, copy: Callable[..., Tensor]
) -> Replacement:
    """The norm of `x - mean`, if that is needed. `copy` hides the difference from fusions."""
    scale, bias, mean, variance = parameters
    statistics = [*filter(None, map(known_weight, (mean, variance)))]
    if len(statistics) < 2 or x.shape is None:
        return None
    means, variances = (weight.array().astype(np.float64) for weight in statistics)
    if not (means**2 > _LARGE_MEAN**2 * (variances + op.epsilon)).any():
        return None
    centred = copy(b, b.sub(x, per_channel(b, mean, x)))
    return b(op, centred, scale, bias, b.constant(np.zeros_like(means), mean.dtype), variance)
