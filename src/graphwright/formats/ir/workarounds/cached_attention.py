"""Attention to a cache, which the plugin runs as one kernel that appends to the state in place."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Op, Tensor
from graphwright.ops.attention import repeat_heads
from graphwright.ops.shape import Expand, Reshape, Unsqueeze
from graphwright.ops.support.grouped_heads import ungrouped
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement


@workaround(
    "ScaledDotProductAttention",
    fault="Copies the whole cache in each call, unless grouped heads are repeated in one spelling",
    remedy="Unsqueeze, Broadcast and Reshape",
    when="The keys and values are stored in variables, and repeated by other layers",
)
def repeat_of_cached_heads(
    b: Patcher, op: Op, q: Tensor, k: Tensor, v: Tensor, *rest: Tensor | None
) -> Replacement:
    keys, values = _respelled(b, k), _respelled(b, v)
    return None if (keys, values) == (k, v) else b.become(op, q, keys, values, *rest)


def _respelled(b: Patcher, x: Tensor) -> Tensor:
    cache = ungrouped(x)
    if cache is x or not any(is_a(user.op, "Assign") for user in cache.consumers):
        return x
    match x:
        case Tensor(Reshape(), [Tensor(Expand(), [Tensor(Unsqueeze([2])), _]), _]):
            return x
    heads = x.dims[1]
    return repeat_heads(b, cache, heads) if isinstance(heads, int) else x
