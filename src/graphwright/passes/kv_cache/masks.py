"""What a decoder's attention masks do, found by evaluating them."""

from __future__ import annotations

from bisect import bisect_left
from functools import cache
from math import inf

import numpy as np

from graphwright import dims
from graphwright.graph import Array, DType, Graph, Tensor
from graphwright.graph.search import upstream
from graphwright.ops.attention import ScaledDotProductAttention
from graphwright.ops.elementwise import Convert, Multiply
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.shape import ShapeOf
from graphwright.passes.kv_cache.alibi import without_alibi
from graphwright.passes.kv_cache.decoder import Decoder
from graphwright.passes.kv_cache.probing import SHORT_STEPS, Step, probe
from graphwright.passes.matching import either_order, same_shape

_HIDING_BIAS = -1e4  # a key with this bias has no weight; old exports use no lower one
_LONGEST = 1 << 20
_LENGTHS = {_LONGEST >> halvings for halvings in range(17)}
_FEW_NUMBERS = 8
_LEAST_EDGE = 1e3  # no bias of positions changes so much from one key to the next


def causal_window(
    graph: Graph, decoder: Decoder, mask: Tensor, slopes: Array | None = None
) -> float | None:
    """How many keys each token sees, itself included: infinity for all that are before it.

    None if the mask does anything but hide padding, later keys and those outside one window, or
    if it may do so only at a length that is too large to evaluate. With `slopes`, it must
    also add that ALiBi.
    """

    @cache
    def visible(step: Step) -> Array | None:
        return _visible(probe(graph, decoder, mask, step), step, slopes)

    short = [step.fitted(decoder) for step in SHORT_STEPS]
    if any((keys := visible(step)) is None or not keys.any() for step in short):
        return None
    limit = _longest(decoder)
    ends, numbers = _stored_lengths(mask)
    lengths = sorted({limit, *_LENGTHS, *ends, *(n + 3 for n in numbers)}, reverse=True)
    long = (Step(n - 2, 2).fitted(decoder) for n in lengths if 2 < n <= limit)
    longest, seen = next(
        ((s, keys) for s in long if (keys := visible(s)) is not None), (None, None)
    )
    if longest is None or seen is None:
        return None
    if longest.total not in ends and any(longest.total <= n < limit for n in numbers):
        return None
    count = int(seen[0, 0, -1].sum())
    window = inf if count == longest.total else count
    edge = Step(max(count - 3, 0), 5, (0, 1)).fitted(decoder)
    # Some masks count their window from the first token of the call, so only a prompt shows it.
    widest = max((n for n in numbers - ends if n + 3 <= min(window, longest.total)), default=0)
    prompt = Step(0, widest + 3).fitted(decoder)
    steps = [*short, longest, prompt, *[edge] * (edge.total < longest.total)]
    return window if all(_is_causal(visible(step), step, window) for step in steps) else None


def reach(graph: Graph, decoder: Decoder, mask: Tensor, longest_call: int) -> int | None:
    """The length after which a key is hidden, as by a window or by chunks, in a step or a prompt.

    The mask may hold a bias too, and either boolean may be the one that hides.
    """

    def hides(length: int) -> bool:
        steps = Step(length - 1, 1), *[Step(0, length)] * (length <= longest_call)
        return any(hides_in(step.fitted(decoder), length) for step in steps)

    def hides_in(step: Step, length: int) -> bool:
        values = probe(graph, decoder, mask, step)
        if values is None or values.shape[-1:] != (step.total,):
            return False
        rows = np.atleast_2d(values)[..., : length - step.past, :length]
        keys = rows[..., -1, :]
        with np.errstate(all="ignore"):
            edges = np.diff(keys) if keys.dtype == bool else abs(np.diff(keys)) > _LEAST_EDGE
        return bool(edges.any())

    ends, numbers = _stored_lengths(mask)
    limit = _longest(decoder)
    lengths = sorted({limit, *_LENGTHS, *ends, *(n + 2 for n in numbers)})
    beyond = next((n for n in lengths if 1 < n <= limit and hides(n)), None)
    return beyond and bisect_left(range(1, beyond), True, key=hides)


def _longest(decoder: Decoder) -> int:
    return int(min(dims.highest(decoder.mask.dims[1]) if decoder.mask else inf, _LONGEST))


def _stored_lengths(mask: Tensor) -> tuple[set[int], set[int]]:
    """The sizes of the tables that a mask is made from, and the numbers that may be its window."""
    ends: set[int] = set()
    numbers: set[int] = set()
    for x in upstream(mask, lambda node: not isinstance(node.op, ShapeOf)):
        if x.weight and x.weight.size > _FEW_NUMBERS:
            ends.update(n for n in x.weight.shape if n > _FEW_NUMBERS)
        elif x.weight:
            bound = _LONGEST if x.dtype.is_integer else -_HIDING_BIAS
            numbers.update(int(abs(n)) for n in x.weight.array().ravel().tolist() if abs(n) < bound)
    return ends, numbers


def drop_padding_guards(graph: Graph, decoder: Decoder) -> None:
    """Remove the factor with which torch zeroes the attention of a padding position.

    Nothing reads the results there, and paged attention has no mask to compute the factor from.
    """
    steps = [step.fitted(decoder) for step in SHORT_STEPS]
    is_guard: dict[Tensor, bool] = {}

    def spares_tokens(factor: Tensor, step: Step) -> bool:
        values = probe(graph, decoder, factor, step)
        return values is not None and bool(((values == 1) | ~step.is_token).all())

    for node in [node for node in graph.nodes if isinstance(node.op, Multiply)]:
        for y, factor in either_order(*node.inputs):
            is_attention = isinstance(y.op, ScaledDotProductAttention) and y.rank == 4
            if is_attention and same_shape(y, node.output) and _is_row_factor(factor):
                if factor not in is_guard:
                    is_guard[factor] = all(spares_tokens(factor, step) for step in steps)
                if is_guard[factor]:
                    node.output.names = []
                    graph.replace(node.output, y)


def _is_row_factor(x: Tensor) -> bool:
    """Is it 1 for a row in which any key is visible, and else 0?"""
    match x:
        case Tensor(Convert(), [Tensor(ReduceMax()) as is_open]):
            return is_open.dtype is DType.boolean and is_open.dims[-1] == 1
    return False


def _visible(mask: Array | None, step: Step, slopes: Array | None = None) -> Array | None:
    """The mask as booleans of [batch, heads, tokens, total]. None if it has another shape.

    If it is more than a mask, no key is visible.
    """
    shape = len(step.padding), 1, step.tokens, step.total
    if mask is None or mask.ndim > len(shape):
        return None
    sizes = zip(mask.shape[::-1], shape[::-1], (False, False, True, False), strict=False)
    if not all(size in (1, wanted) or is_heads for size, wanted, is_heads in sizes):
        return None
    mask = np.broadcast_to(mask, np.broadcast_shapes(mask.shape, shape))
    if mask.dtype == bool:
        return mask
    bias = mask.astype(np.float32) if slopes is None else without_alibi(mask, slopes, step)
    is_mask = ((bias == 0) | (bias <= _HIDING_BIAS) | ~step.is_token).all()
    visible: Array = (bias == 0) & is_mask
    return visible


def _is_causal(visible: Array | None, step: Step, window: float) -> bool:
    distance = np.arange(step.past, step.total)[:, None] - np.arange(step.total)
    expected = (distance >= 0) & (distance < window) & step.mask[:, None, None]
    return visible is not None and bool(((visible == expected) | ~step.is_token).all())
