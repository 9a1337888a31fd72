"""Soft-NMS as a Loop, for targets that have only hard NMS."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Exp, Greater, GreaterEqual, Or
from graphwright.ops.indexing import GatherND, NonZero
from graphwright.ops.nms import NonMaxSuppression
from graphwright.ops.reductions import ReduceMax, ReduceProd
from graphwright.ops.sorting import TopK


def suppress_in_loop(
    b: Builder,
    op: NonMaxSuppression,
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor,
    overlap: Tensor,
    threshold: Tensor | None,
    sigma: Tensor,
) -> tuple[Tensor, Tensor]:
    """The selected indices and their scores, unsorted. Boxes, scores and thresholds are f32.

    Each iteration selects one box per image and class. Removed boxes have the score -inf. Unlike in
    the core op, `overlap` removes boxes whatever `sigma` is.
    """
    floor = b.scalar(threshold) if threshold else b.constant(-inf, DType.f32)
    overlap, sigma = b.scalar(overlap), b.scalar(sigma)
    rate = b.select(b.less(0, sigma), b.div(-0.5, sigma), 0)
    exceeds = GreaterEqual() if op.inclusive else Greater()
    # Pad with one removed box, so that the first iteration's TopK works even with no boxes.
    corners = _corners(b, b.pad(boxes, [0, 0, 0], [0, 1, 0]), centered=op.centered)
    scores = b.pad(b.select(b.less(floor, scores), scores, -inf), [0, 0, 0], [0, 0, 1], -inf)
    numbers = b.range(0, b.size(scores, 2))

    def step(
        b: Builder, turn: Tensor, left: Tensor
    ) -> tuple[Tensor, Sequence[Tensor], Sequence[Tensor]]:
        score, best = b.node(TopK(2), left, b.constant([1])).outputs
        overlaps = _overlaps(b, b(GatherND(1), corners, best), corners)
        decayed = b.mul(left, b(Exp(), b.mul(rate, b.mul(overlaps, overlaps))))
        drops = b(Or(), b.equal(numbers, best), b(exceeds, overlaps, overlap))
        left = b.select(drops, -inf, b.select(b.less(floor, decayed), decayed, -inf))
        score = b.select(b.less(turn, count), score, -inf)
        return b.less(-inf, b.reduce(ReduceMax, left, [0, 1, 2])), [left], [best, score]

    count = b.cast(b.scalar(limit), DType.i64)
    _, *turns = b.loop(b.maximum(count, 1), None, [scores], step)
    best, score = (b.move_axis(b.squeeze(part, 3), 0, 2) for part in turns)
    places = b.transpose(b(NonZero(), b.less(-inf, score)), [1, 0])
    chosen = b.unsqueeze(b(GatherND(), best, places), 1)
    return b.concat([b.slice(places, 1, 0, 2), chosen], 1), b(GatherND(), score, places)


def _corners(b: Builder, boxes: Tensor, *, centered: bool) -> Tensor:
    first, second = b.split(boxes, 2, 2)
    if centered:
        half = b.mul(second, 0.5)
        return b.concat([b.sub(first, half), b.add(first, half)], 2)
    return b.concat([b.minimum(first, second), b.maximum(first, second)], 2)


def _overlaps(b: Builder, chosen: Tensor, boxes: Tensor) -> Tensor:
    """The IoU of [images, classes, 4] with [images, boxes, 4], as [images, classes, boxes]."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        return b.reduce(ReduceProd, b.maximum(b.sub(high, low), 0), [3])

    ours, theirs = b.split(b.unsqueeze(chosen, 2), 3, 2), b.split(b.unsqueeze(boxes, 1), 3, 2)
    shared = area(b.maximum(ours[0], theirs[0]), b.minimum(ours[1], theirs[1]))
    union = b.sub(b.add(area(*ours), area(*theirs)), shared)
    return b.select(b.less(0, shared), b.div(shared, union), 0)
