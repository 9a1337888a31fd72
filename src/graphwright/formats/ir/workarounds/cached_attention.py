"""Attention to a cache, which the plugin runs as one kernel that appends to the state in place."""

from __future__ import annotations

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import unfused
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


@workaround(
    "ScaledDotProductAttention",
    fault="Cannot compile attention to caches of keys and values with different numbers of heads",
    remedy="A Maximum of the values with themselves, which keeps the caches out of the kernel",
    when="Both are stored in variables",
)
def uneven_cached_heads(
    b: Patcher, op: Op, q: Tensor, k: Tensor, v: Tensor, *rest: Tensor | None
) -> Replacement:
    keys, values = ungrouped(k), ungrouped(v)
    is_cached = all(_is_stored(x) and len(x.shape or ()) == 4 for x in (keys, values))
    if is_cached and dims.differ(keys.dims[1], values.dims[1]):
        return b.become(op, q, k, unfused(b, v), *rest)
    return None


def _is_stored(x: Tensor) -> bool:
    return any(is_a(user.op, "Assign") for user in x.consumers)


def _respelled(b: Patcher, x: Tensor) -> Tensor:
    cache = ungrouped(x)
    if cache is x or not _is_stored(cache):
        return x
    match x:
        case Tensor(Reshape(), [Tensor(Expand(), [Tensor(Unsqueeze([2])), _]), _]):
            return x
    heads = x.dims[1]
    return repeat_heads(b, cache, heads) if isinstance(heads, int) else x
