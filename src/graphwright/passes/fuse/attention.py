"""Fusing scaled dot-product attention, and removing its NaN guard for fully masked rows."""

from __future__ import annotations

from math import inf

from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.attention import ScaledDotProductAttention
from graphwright.ops.matmul import MatMul
from graphwright.ops.softmax import Softmax
from graphwright.passes.fuse.constants import scaling
from graphwright.passes.fuse.guards import is_rounded_nearby
from graphwright.passes.fuse.magnitudes import are_finite, may_make_nan, without_nan_guard
from graphwright.passes.fuse.merged_heads import unmerge_heads
from graphwright.passes.fuse.polynomial import is_moderate
from graphwright.passes.fuse.sinks import softmax_with_sinks
from graphwright.passes.matching import either_order, same_shape, scalar_of
from graphwright.record import Record
from graphwright.rewrite import Replacement, Rewriter, rule

_MASK_FILL_LIMIT = -1e30  # in f32, adding any realistic score leaves this unchanged
_BIAS_LIMIT = 1024


class _Masking(Record):
    """One masking step before the Softmax: an additive `mask`, or a masked fill with `fill`."""

    mask: Tensor
    fill: float | None = None
    keeps_where_true: bool = True
    factor: float = 1.0  # scales the masked scores, before the next step

    def after(self, b: Rewriter, earlier: Tensor | None, dtype: DType) -> Tensor:
        """One additive mask that does what the additive mask `earlier` and then this step do."""
        if self.fill is None:
            mask = b.add(earlier, self.mask) if earlier else self.mask
        else:
            keep, drop = earlier or b.constant(0, dtype), b.constant(self.fill, dtype)
            mask = b.select(self.mask, *((keep, drop) if self.keeps_where_true else (drop, keep)))
        return mask if self.factor == 1 else b.mul(mask, self.factor)


@rule(MatMul, makes=ScaledDotProductAttention)
def fuse_attention(b: Rewriter, op: MatMul, weights: Tensor, v: Tensor) -> Replacement:
    if op.transpose_a or op.transpose_b or not weights.has_one_consumer:
        return None
    guarded = without_nan_guard(weights)
    softmax = guarded or weights
    if softmax.shape is None or v.shape is None or len(softmax.consumers) > 1 + bool(guarded):
        return None
    logits, sinks = softmax_with_sinks(softmax) or (_logits(softmax), None)
    if logits is None:
        return None
    logits, floor = _unclamped(logits)
    scores, maskings, scale = _unmasked(logits)
    if not isinstance(scores.op, MatMul) or scores.op.transpose_a or not scores.has_one_consumer:
        return None
    (q, q_scale), (k, k_scale) = map(_unscaled, scores.operands)
    if any(x.shape is None or not x.rank == softmax.rank >= 3 for x in (q, k, v)):
        return None
    if not is_moderate(scale := scale * q_scale * k_scale) or _may_cancel(maskings):
        return None
    if _is_stretched(scores, softmax) or (floor and not maskings):
        return None
    if sinks and q.dims[:3] != logits.dims[:3]:
        return None  # OpenVINO broadcasts the sinks to the queries, and not to the scores
    # The fused op adds its mask and guards its output. A fill then no longer hides a NaN among the
    # scores, and the guard hides one among the values.
    has_fill = floor or any(step.fill is not None for step in maskings)
    if (has_fill and may_make_nan(b, scores)) or (guarded and may_make_nan(b, v)):
        return None
    if is_rounded_nearby(b.root.output):
        return None
    if not scores.op.transpose_b:
        k = b.move_axis(k, -1, -2)
    mask = None
    for step in maskings:
        mask = step.after(b, mask, q.dtype)
    if mask and floor:
        mask = b.maximum(mask, floor)
    if sinks and sinks.rank == 3:
        sinks = b.unsqueeze(sinks, 0)
    attention = ScaledDotProductAttention(zero_masked_rows=guarded is not None)
    return b(attention, q, k, v, mask, b.constant(scale, q.dtype), sinks)


def _logits(weights: Tensor) -> Tensor | None:
    match weights:
        case Tensor(Softmax(axis), [logits]) if axis in (-1, weights.rank - 1):
            return logits
    return None


def _unclamped(logits: Tensor) -> tuple[Tensor, float | None]:
    """The logits before a lower limit, if that is so low that only a mask can reach it."""
    if isinstance(logits.op, ops.Maximum) and logits.has_one_consumer:
        for inner, limit in either_order(*logits.operands):
            if _is_vast(floor := scalar_of(limit), logits.dtype) and same_shape(inner, logits):
                return inner, floor
    return logits, None


def _is_vast(fill: float | None, dtype: DType) -> bool:
    return fill is not None and fill <= _MASK_FILL_LIMIT and dtype is DType.f32


def _is_stretched(scores: Tensor, logits: Tensor) -> bool:
    """Does a mask broadcast one query or key to several? Runtimes refuse that."""
    sizes = zip(scores.dims[-2:], logits.dims[-2:], strict=True)
    return any(before == 1 != after for before, after in sizes)


def _may_cancel(maskings: list[_Masking]) -> bool:
    """The masks are summed before the scores join them, so none may undo a large other one."""
    constants = [step.mask.weight for step in maskings if step.fill is None]
    return len(maskings) > 1 and any(
        (chunk > _BIAS_LIMIT).any() for mask in constants if mask for chunk in mask.chunks()
    )


def _unscaled(x: Tensor) -> tuple[Tensor, float]:
    scale = 1.0
    while x.has_one_consumer and (found := scaling(x)):
        if found[1].size != 1 or not same_shape(found[0], x):
            break
        if not is_moderate(scale * found[1].item()):  # the unscaled product could overflow
            break
        x, scale = found[0], scale * found[1].item()
    return x, scale


def _unmasked(scores: Tensor) -> tuple[Tensor, list[_Masking], float]:
    """The scores before any mask or scale, the masks in the order of their use, and the scale."""
    steps: list[_Masking] = []
    scores, factor = _unscaled(scores)
    scale = factor
    while scores.has_one_consumer and (found := _last_masking(scores)):
        if not (scale == 1 or (0 < scale < 1 and found[1].fill is None)):
            break  # the scaled mask could overflow, or a scaled fill no longer hide the scores
        steps.insert(0, found[1].replace(factor=factor))
        scores, factor = _unscaled(found[0])
        scale *= factor
    return scores, steps, scale


def _last_masking(scores: Tensor) -> tuple[Tensor, _Masking] | None:
    match scores:
        case Tensor(ops.Add(), operands):
            for inner, mask in either_order(*operands):
                if _comes_from_product(inner):
                    return inner, _Masking(mask)
        case Tensor(ops.Select(), [condition, then, otherwise]):
            for inner, other in either_order(then, otherwise):
                fill = scalar_of(other)
                if (_is_vast(fill, inner.dtype) or fill == -inf) and _comes_from_product(inner):
                    return inner, _Masking(condition, fill, inner is then)
    return None


def _comes_from_product(x: Tensor, reach: int = 3) -> bool:
    if isinstance(x.op, MatMul) or not reach or not x.has_one_consumer:
        return isinstance(x.op, MatMul) and x.has_one_consumer
    steps = ops.Add | ops.Select | ops.Multiply | ops.Divide
    return isinstance(x.op, steps) and any(_comes_from_product(y, reach - 1) for y in x.operands)


@rule(ops.Select)
def drop_nan_guard(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    """Remove the NaN guard if the logits are finite, since Softmax then yields no NaN."""
    p = without_nan_guard(b.root.output)
    if p is None or not isinstance(p.op, Softmax) or p.dtype is not DType.f32:
        return None
    return p if are_finite(b, p.operands[0]) else None


RULES = [drop_nan_guard, unmerge_heads, fuse_attention]
