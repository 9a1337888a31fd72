"""SSD layers: PriorBox, PriorBoxClustered and DetectionOutput, with OpenVINO's attribute names."""

from __future__ import annotations

from itertools import product
from math import sqrt
from typing import cast

import numpy as np

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import Array, DType, Fact, Inference, Op
from graphwright.ops.nms import survivors

CORNER, CENTER_SIZE = "caffe.PriorBoxParameter.CORNER", "caffe.PriorBoxParameter.CENTER_SIZE"
_DENSITY_LIMIT = 64

_Prior = tuple[float, float, float, float]  # x and y offset from the cell centre, width, height


class Priors(Op):
    """Prior (anchor) boxes for each grid cell, from the grid's and the image's (height, width).

    The output has two rows: box corners normalised to the image size, and their variances.
    """

    offset: float
    step: float = 0.0  # in pixels; 0 means image size / grid size
    variance: tuple[float, ...] = ()
    clip: bool = False

    def priors(self, image_height: int) -> list[_Prior]:
        raise NotImplementedError

    def centres(self, axis: int, grid: Array, image: Array) -> Array:
        raise NotImplementedError

    @property
    def always_clipped(self) -> bool:
        return False

    def infer(self, ctx: Inference, grid: Fact, image: Fact) -> Fact:
        if len(self.variance) not in (0, 1, 4):
            raise InvalidModel(f"it has {len(self.variance)} variances, but needs 1 or 4")
        rows, columns = (ctx.size_from(size, "the grid's size") for size in ctx.entries(grid, 2))
        return Fact(DType.f32, [2, 4 * len(self.priors(1)) * rows * columns])

    def evaluate(self, grid: Array, image: Array) -> Array:
        priors = np.array(self.priors(int(image[0]))).reshape(-1, 4)
        cells = np.stack(np.meshgrid(*(self.centres(axis, grid, image) for axis in (1, 0))), -1)
        centres, halves = cells[:, :, None] + priors[:, :2], priors[:, 2:] / 2
        low, high = (centres - halves) / image[::-1], (centres + halves) / image[::-1]
        if self.always_clipped:
            low, high = np.maximum(low, 0), np.minimum(high, 1)
        corners = np.concatenate([low, high], -1).ravel()
        variances = np.resize(self.variance or 0.1, corners.size)
        return np.array([corners.clip(0, 1) if self.clip else corners, variances], np.float32)


class PriorBox(Priors):
    min_size: tuple[float, ...] = ()
    max_size: tuple[float, ...] = ()
    aspect_ratio: tuple[float, ...] = ()
    flip: bool = False
    scale_all_sizes: bool = True  # if False, sizes and steps are fractions of the image height
    min_max_aspect_ratios_order: bool = True
    fixed_size: tuple[float, ...] = ()
    fixed_ratio: tuple[float, ...] = ()
    density: tuple[float, ...] = ()

    @property
    def always_clipped(self) -> bool:
        return bool(self.fixed_size)

    def priors(self, image_height: int) -> list[_Prior]:
        ratios = [1.0]
        for ratio in self.aspect_ratio:
            if all(abs(ratio - known) >= 1e-6 for known in ratios):
                ratios += [ratio, 1 / ratio] if self.flip else [ratio]
        if self.fixed_size or self.density:
            return self._dense(ratios)
        if self.max_size and (len(self.max_size) > len(self.min_size) or not self.scale_all_sizes):
            raise Unsupported("max_size needs scale_all_sizes, and a min_size for each")
        sizes = [size * (1 if self.scale_all_sizes else image_height) for size in self.min_size]
        shapes = []
        for index, size in enumerate(sizes):
            large = [(sqrt(size * top),) * 2 for top in self.max_size[index : index + 1]]
            stretched = [_stretched(size, ratio) for ratio in ratios[1:]]
            if not self.scale_all_sizes:
                is_last = index == len(sizes) - 1
                stretched = [_stretched(sizes[0], ratio) for ratio in ratios[1:] if is_last]
            order = (large, stretched) if self.min_max_aspect_ratios_order else (stretched, large)
            shapes += [(size, size), *order[0], *order[1]]
        return [(0, 0, width, height) for width, height in shapes]

    def _dense(self, ratios: list[float]) -> list[_Prior]:
        """Density priors: each fixed-size box is repeated on a `density` x `density` sub-grid."""
        if (
            self.min_size
            or len(self.density) != len(self.fixed_size)
            or len(self.fixed_ratio) not in (0, len(ratios))
            or not all(float(n).is_integer() and n > 0 for n in (*self.fixed_size, *self.density))
        ):
            raise Unsupported(
                "this combination of fixed_size, fixed_ratio and density is not supported"
            )
        if max(self.density) > _DENSITY_LIMIT:
            raise Unsupported(f"a density is {max(self.density)}; the limit is {_DENSITY_LIMIT}")
        priors: list[_Prior] = []
        for size, density in zip(self.fixed_size, self.density, strict=True):
            shifts = (np.arange(density) + 0.5) * (size // density) - size / 2
            for ratio, y, x in product(self.fixed_ratio or ratios, shifts, shifts):
                priors.append((x, y, *_stretched(size, ratio)))
        return priors

    def centres(self, axis: int, grid: Array, image: Array) -> Array:
        step = self.step
        if not self.scale_all_sizes:
            step = image[0] / grid[0] if step == -1 else step * image[0]
        offset = self.offset if step else 0.5
        return np.asarray((np.arange(grid[axis]) + offset) * (step or image[axis] / grid[axis]))


class PriorBoxClustered(Priors):
    width: tuple[float, ...] = (1.0,)
    height: tuple[float, ...] = (1.0,)
    step_w: float = 0.0
    step_h: float = 0.0
    clip: bool = True

    def priors(self, image_height: int) -> list[_Prior]:
        return [(0, 0, *sides) for sides in zip(self.width, self.height, strict=True)]

    def centres(self, axis: int, grid: Array, image: Array) -> Array:
        steps = self.step_h or self.step, self.step_w or self.step
        step = steps[axis] if any(steps) else image[axis] / grid[axis]
        return np.asarray((np.arange(grid[axis]) + self.offset) * step)


def _stretched(size: float, ratio: float) -> tuple[float, float]:
    return size * sqrt(ratio), size / sqrt(ratio)


class DetectionOutput(Op):
    """Decodes boxes from priors and predicted offsets, then applies NMS per class.

    inputs:  offsets, scores, priors, and optionally a refinement stage's scores and offsets
    output:  [1, 1, rows, 7] of (image, class, score, corners). An image of -1 ends the list.
    """

    keep_top_k: tuple[int, ...]
    nms_threshold: float
    num_classes: int = 0  # 0 means inferred from the input shapes
    background_label_id: int = 0
    top_k: int = -1
    confidence_threshold: float = 0.0
    objectness_score: float = 0.0
    code_type: str = CORNER
    share_location: bool = True
    variance_encoded_in_target: bool = False
    normalized: bool = False
    input_height: int = 1
    input_width: int = 1
    clip_before_nms: bool = False
    clip_after_nms: bool = False
    decrease_label_id: bool = False  # MXNet-style NMS: a prior competes in its best class only

    def infer(self, ctx: Inference, offsets: Fact, scores: Fact, priors: Fact, *_: Fact) -> Fact:
        if self.code_type not in (CORNER, CENTER_SIZE):
            raise Unsupported(f"the code_type {self.code_type!r} is unknown")
        images, score_count = ctx.ranked(scores, 2, "the scores")
        images = ctx.same(ctx.ranked(offsets, 2, "the offsets")[0], images, "the batch sizes")
        count = dims.floordiv(ctx.ranked(priors, 3, "the priors")[2], 4 if self.normalized else 5)
        classes = self.num_classes or dims.floordiv(score_count, dims.maximum(count, 1))
        return offsets.with_shape([1, 1, images * self._rows(classes, score_count), 7])

    def _rows(self, classes: dims.Dim, score_count: dims.Dim) -> dims.Dim:
        if self.keep_top_k[0] > 0:
            return self.keep_top_k[0]
        return self.top_k * classes if self.top_k > 0 else score_count

    def evaluate(self, offsets: Array, scores: Array, priors: Array, *first_step: Array) -> Array:
        width = 4 if self.normalized else 5
        images, count, score_count = len(scores), priors.shape[2] // width, scores.shape[1]
        scores = scores.reshape(images, count, score_count // max(count, 1))
        boxes = priors[:, 0].reshape(len(priors), count, 1, width)[..., -4:]
        variances = priors[:, -1, : 4 * count].reshape(len(priors), count, 1, 4)
        if first_step:
            is_object = first_step[0].reshape(images, count, 2)[..., 1:] >= self.objectness_score
            is_background = np.arange(scores.shape[2]) == self.background_label_id
            scores = np.where(is_object, scores, is_background)
        for moves in (*first_step[1:], offsets):
            moves = moves.reshape(images, count, 1 if self.share_location else scores.shape[2], 4)
            boxes = self._moved(
                boxes, moves * (1 if self.variance_encoded_in_target else variances)
            )
        boxes = np.broadcast_to(boxes, (*scores.shape, 4))
        length = images * cast(int, self._rows(scores.shape[2], score_count))
        result = np.zeros((length, 7), offsets.dtype)
        shown = boxes.clip(0, 1) if self.clip_after_nms else boxes
        rows = [
            (image, label - self.decrease_label_id, score, *shown[image, prior, label])
            for image in range(images)
            for label, score, prior in self._detections(boxes[image], scores[image])
        ]
        rows.append((-1, 0, 0, 0, 0, 0, 0))
        result[: len(rows)] = np.array(rows)[: len(result)]
        return result[None, None]

    def _moved(self, priors: Array, moves: Array) -> Array:
        if not self.normalized:
            priors = priors / np.array([self.input_width, self.input_height] * 2, priors.dtype)
        if self.code_type == CORNER:
            boxes: Array = priors + moves
        else:
            sides = priors[..., 2:] - priors[..., :2]
            centres = (priors[..., :2] + priors[..., 2:]) / 2 + moves[..., :2] * sides
            halves = np.exp(moves[..., 2:]) * sides / 2
            boxes = np.concatenate([centres - halves, centres + halves], -1)
        return boxes.clip(0, 1) if self.clip_before_nms else boxes

    def _detections(self, boxes: Array, scores: Array) -> list[tuple[int, float, int]]:
        """One image's (class, score, prior) after NMS and keep_top_k, by class, then score."""
        found = []
        for label, priors in self._candidates(scores).items():
            kept = survivors(
                boxes[priors, label], scores[priors, label], len(priors), self.nms_threshold
            )
            found += [(label, score, int(priors[index])) for index, score in kept]
        found.sort(key=lambda row: (-row[1], row[2]))
        limit = self.keep_top_k[0]
        return sorted(found[:limit] if limit >= 0 else found, key=lambda row: row[0])

    def _candidates(self, scores: Array) -> dict[int, Array]:
        def best(values: Array, eligible: Array) -> Array:
            order = np.argsort(-values, kind="stable")
            return order[eligible[order]][: self.top_k if self.top_k >= 0 else None]

        first, floor = int(self.decrease_label_id), self.confidence_threshold
        labels = [c for c in range(first, scores.shape[1]) if c != self.background_label_id]
        if not self.decrease_label_id or not labels:
            return {label: best(scores[:, label], scores[:, label] > floor) for label in labels}
        winners, tops = np.take(labels, scores[:, labels].argmax(1)), scores[:, labels].max(1)
        priors = best(tops, tops >= floor)
        return {label: priors[winners[priors] == label] for label in labels}
