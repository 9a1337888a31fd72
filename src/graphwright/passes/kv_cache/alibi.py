"""ALiBi: a bias of `slope * (key - query)`, with a slope for each head."""

from __future__ import annotations

import numpy as np

from graphwright.graph import Array, DType, Graph, Tensor
from graphwright.passes.kv_cache.decoder import Decoder
from graphwright.passes.kv_cache.probing import Step, probe

_ROUNDING = 1e-6  # relative to the terms of a bias


def alibi_slopes(graph: Graph, decoder: Decoder, mask: Tensor) -> Array | None:
    """The slopes that `mask` has between two tokens, as [heads, 1, 1]. They are only a guess."""
    bias = probe(graph, decoder, mask, Step(0, 2)) if mask.dtype is DType.f32 else None
    if bias is None or bias.shape[-2:] != (2, 2):
        return None
    with np.errstate(all="ignore"):
        slopes: Array = (bias[..., 1, 1] - bias[..., 1, 0]).reshape(-1, 1, 1)
    return slopes if slopes.any() and ((slopes >= 0) & np.isfinite(slopes)).all() else None


def without_alibi(bias: Array, slopes: Array, step: Step) -> Array:
    """What remains of a bias of [batch, heads, tokens, total]. Softmax ignores a row's offset."""
    queries = np.arange(step.past, step.total)
    linear = slopes * (np.arange(step.total) - queries[:, None]).astype(np.float32)
    offsets = bias[..., np.arange(step.tokens), queries, None]
    with np.errstate(all="ignore"):
        rest = bias - offsets - linear
        return np.where(abs(rest) <= _ROUNDING * (abs(offsets) + abs(linear)), 0, rest)
