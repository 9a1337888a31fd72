"""Non-maximum suppression (NMS)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from graphwright import dims
from graphwright.graph import Array, DType, Fact, Inference, Op, Tensor

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

_ULP_FACTOR = 0.6 * 2.0**-23  # for any f32 x, adding x times this moves x by one ULP
_TINY = float(np.finfo(np.float32).tiny)


class NonMaxSuppression(Op):
    """Greedy NMS for each image and class.

    inputs:   boxes [images, boxes, 4], scores [images, classes, boxes], and the scalars limit (per
              class), IoU threshold, score threshold (optional) and sigma (optional)
    outputs:  rows of (image, class, box) as i64, and rows of (image, class, score)

    A box is a candidate only while its score is above the score threshold. A positive sigma selects
    Soft-NMS: overlapping boxes are kept, and their scores decay by `exp(-IoU² / (2 sigma))`.
    """

    centered: bool = False  # a box is a centre and a size, not two opposite corners
    by_score: bool = False  # the rows are sorted across images and classes
    inclusive: bool = False  # an IoU equal to the threshold also suppresses a box

    def infer(
        self, ctx: Inference, boxes: Fact, scores: Fact, limit: Fact, *_: Fact | None
    ) -> list[Fact]:
        box_images, box_count, corners = ctx.ranked(boxes, 3, "the boxes")
        images, classes, count = ctx.ranked(scores, 3, "the scores")
        ctx.same(corners, 4, "the coordinates per box and 4")
        images = ctx.same(box_images, images, "the batch sizes of the boxes and the scores")
        count = ctx.same(box_count, count, "the numbers of boxes and of scores")
        if limit.entries:
            count = dims.minimum(count, dims.maximum(limit.entries[0], 0))
        most = images * classes * count
        rows = 0 if most == 0 else ctx.fresh(at_most=most)
        return [Fact(DType.i64, [rows, 3]), scores.with_shape([rows, 3])]

    def evaluate(
        self,
        boxes: Array,
        scores: Array,
        limit: Array,
        overlap: Array,
        threshold: Array | None = None,
        sigma: Array | None = None,
    ) -> tuple[Array, Array]:
        corners, cutoff = self._corners(boxes.astype(np.float32)), np.float32(overlap.item())
        if self.inclusive:
            cutoff = np.nextafter(cutoff, np.float32(-np.inf))
        floor = None if threshold is None else threshold.item()
        spread = 0.0 if sigma is None else sigma.item()
        rows = [
            (image, label, box, score)
            for image, label in np.ndindex(scores.shape[:2])
            for box, score in survivors(
                corners[image], scores[image, label], limit.item(), cutoff, floor, spread
            )
        ]
        if self.by_score:
            rows.sort(key=lambda row: (-row[3], row))
        table = np.array(rows, np.float64).reshape(-1, 4)
        return table[:, :3].astype(np.int64), table[:, [0, 1, 3]].astype(scores.dtype)

    def _corners(self, boxes: Array) -> Array:
        first, second = boxes[..., :2], boxes[..., 2:]
        if self.centered:
            return np.concatenate([first - second / 2, first + second / 2], -1)
        return np.concatenate([np.minimum(first, second), np.maximum(first, second)], -1)


def survivors(
    boxes: Array,
    scores: Array,
    limit: int,
    cutoff: float | np.float32,
    floor: float | None = None,
    sigma: float = 0.0,
) -> list[tuple[int, float]]:
    """One-class NMS: each kept box's index and score, best first. Boxes are min, max corners."""
    left = np.arange(len(scores)) if floor is None else np.flatnonzero(scores > floor)
    scores = scores[left].astype(np.float32)
    kept: list[tuple[int, float]] = []
    while len(left) and len(kept) < limit:
        best = scores.argmax()
        kept.append((int(left[best]), float(scores[best])))
        overlaps = _iou(boxes[left[best]], boxes[left])
        if sigma > 0:
            scores = scores * np.exp(-0.5 / sigma * overlaps * overlaps)
            stays = np.ones(len(left), bool) if floor is None else scores > floor
        else:
            stays = ~(overlaps > cutoff)
        stays[best] = False
        left, scores = left[stays], scores[stays]
    return kept


def _iou(box: Array, others: Array) -> Array:
    """Intersection over union."""
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = np.maximum(sides, 0).prod(1)
    union = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1) - shared
    return np.where(shared > 0, shared / union, 0)


def threshold_for(b: Builder, op: NonMaxSuppression, overlap: Tensor, *, inclusive: bool) -> Tensor:
    """The f32 IoU threshold that gives the op's results in a runtime with this `inclusive`."""
    overlap = b.cast(overlap, DType.f32)
    if op.inclusive == inclusive:
        return overlap
    step = b.maximum(b.mul(overlap, _ULP_FACTOR), _TINY)
    return b.add(overlap, step) if inclusive else b.maximum(b.sub(overlap, step), 0)
