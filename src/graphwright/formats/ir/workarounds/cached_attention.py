"""Attention to a cache, which the plugin runs as one kernel that appends to the state in place."""

from __future__ import annotations

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import unfused
from graphwright.graph import Node, Op, Tensor
from graphwright.graph.search import upstream
from graphwright.ops.attention import ScaledDotProductAttention, repeat_heads
from graphwright.ops.elementwise import Multiply
from graphwright.ops.shape import Expand, Reshape, Reshaping, Transpose, Unsqueeze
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
    fault="Cannot compile attention to caches of keys and values with different numbers of heads, "
    "or with more heads than the queries",
    remedy="A Maximum of the values with themselves, which keeps the caches out of the kernel",
    when="Both are stored in variables",
)
def uneven_cached_heads(
    b: Patcher, op: Op, q: Tensor, k: Tensor, v: Tensor, *rest: Tensor | None
) -> Replacement:
    keys, values = ungrouped(k), ungrouped(v)
    is_cached = all(_is_stored(x) and len(x.shape or ()) == 4 for x in (keys, values))
    if is_cached and (
        dims.differ(keys.dims[1], values.dims[1]) or dims.less(q.dims[-3], keys.dims[1])
    ):
        return b.become(op, q, k, unfused(b, v), *rest)
    return None


@workaround(
    "ScaledDotProductAttention",
    fault="Takes any broadcast of a cache for a repeat of each head in place",
    remedy="A Maximum of the values with themselves, which keeps the caches out of the kernel",
    when="A cache is repeated along another axis, so that its heads alternate",
)
def alternating_cached_heads(
    b: Patcher, op: Op, q: Tensor, k: Tensor, v: Tensor, *rest: Tensor | None
) -> Replacement:
    is_misread = _alternates(k) or _alternates(v)
    return b.become(op, q, k, unfused(b, v), *rest) if is_misread else None


@workaround(
    "ScaledDotProductAttention",
    fault="Does not broadcast a mask along the keys of a cache. It reads past the mask's end, or "
    "gives an empty result for the scalar that stands for no mask",
    remedy="A Broadcast of the mask, or of 0, to the queries and keys",
    when="The keys are stored in a variable, and no mask has an element for each",
)
def mask_without_cached_keys(
    b: Patcher,
    op: ScaledDotProductAttention,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    *rest: Tensor | None,
) -> Replacement:
    lacks_keys = mask.shape is not None and mask.shape[-1:] in ((), (1,)) if mask else any(rest)
    if op.is_causal or not lacks_keys or not any(map(_is_stored, upstream(k, _is_repeat))):
        return None
    whole = b.expand(mask or b.constant(0, q.dtype), [b.size(q, -2), b.size(ungrouped(k), -2)])
    return b.become(op, q, k, v, whole, *rest)


def _is_repeat(node: Node) -> bool:
    """May the kernel take the place of this step between a cache and attention?"""
    return isinstance(node.op, Reshaping | Expand | Multiply | Transpose)


def _alternates(x: Tensor) -> bool:
    """Is it a cache that is broadcast along a new axis, and not the one after its heads?"""
    x, heads = (x.operands[0], x.op.perm[1]) if isinstance(x.op, Transpose) else (x, 1)
    match x:
        case Tensor(Reshaping(), [Tensor(Expand() | Multiply(), factors), *_]):
            return any(
                isinstance(spread.op, Reshaping)
                and _is_stored(spread.operands[0])
                and (spread.shape or ())[heads + 1 : heads + 2] != (1,)
                for spread in factors
            )
    return False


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
