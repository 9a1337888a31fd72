"""Fusion rules. They match what a subgraph computes, so one rule serves every exporter."""

from __future__ import annotations

from collections.abc import Callable

from graphwright.graph import Op
from graphwright.ops.attention import ScaledDotProductAttention
from graphwright.ops.normalization import GroupNorm, InstanceNorm
from graphwright.ops.quantization import Dequantize, FakeQuantize
from graphwright.passes.fuse import (
    activations,
    affine,
    attention,
    constants,
    dequantize,
    norms,
    padding,
    products,
    quantized,
    recurrent,
    rotary,
)
from graphwright.rewrite import Rule

RULES = [
    *quantized.RULES,
    *dequantize.RULES,
    *activations.RULES,
    *norms.RULES,
    *rotary.RULES,
    *attention.RULES,
    *padding.RULES,
    *recurrent.RULES,
    *constants.RULES,
    *affine.RULES,
    *products.RULES,
    affine.fold_scale_past_reshapes,
]


def rules_for(supports: Callable[[type[Op]], bool], *, may_quantize: bool) -> list[Rule]:
    """The fusion rules whose resulting op the target supports, and that suit its weights."""
    rules = [rule for rule in RULES if rule.makes is None or supports(rule.makes)]
    if supports(ScaledDotProductAttention):  # it takes the scale, so no weight need change
        rules.remove(affine.fold_scale_past_reshapes)
    if supports(InstanceNorm) and supports(GroupNorm):
        rules.remove(norms.fuse_group_norm)  # ONNX's GroupNorm takes E[x²] - E[x]², which cancels
    if supports(Dequantize) and supports(FakeQuantize):
        rules.remove(dequantize.fuse_dequantize)  # it would be decomposed again
    if may_quantize:
        rules.remove(affine.fold_feature_scales)
    return rules
