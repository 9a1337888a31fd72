"""Rules that make one op of several. They match by meaning, so one serves every exporter."""

from __future__ import annotations

from collections.abc import Callable

from graphwright.graph import Op
from graphwright.ops.attention import ScaledDotProductAttention
from graphwright.passes.fuse import (
    activations,
    affine,
    attention,
    constants,
    norms,
    padding,
    products,
    quantized,
    recurrent,
)
from graphwright.rewrite import Rule

RULES = [
    *quantized.RULES,
    *activations.RULES,
    *norms.RULES,
    *attention.RULES,
    *padding.RULES,
    *recurrent.RULES,
    *constants.RULES,
    *affine.RULES,
    *products.RULES,
    affine.fold_scale_past_reshapes,
]


def rules_for(supports: Callable[[type[Op]], bool]) -> list[Rule]:
    """Those that make nothing that legalising would take apart again."""
    rules = [rule for rule in RULES if rule.makes is None or supports(rule.makes)]
    if supports(ScaledDotProductAttention):  # which takes the scale, with no weight to rewrite
        rules.remove(affine.fold_scale_past_reshapes)
    return rules
