"""Proposal and ExperimentalDetectron layers. They have shape inference but no evaluation."""

from __future__ import annotations

from graphwright.errors import InvalidModel
from graphwright.graph import DType, Fact, Inference, Op


class ShapeOnlyOp(Op):
    """An IR layer that is passed through, with its name and its attribute strings unchanged."""

    version: int
    settings: tuple[tuple[str, str], ...]

    def _count(self, name: str, default: str = "") -> int:
        text = dict(self.settings).get(name, default)
        if not text.strip().isdecimal():
            raise InvalidModel(f"the attribute {name!r} must be a count, but is {text!r}")
        return int(text)


class Proposal(ShapeOnlyOp):
    def infer(self, ctx: Inference, scores: Fact, offsets: Fact, image: Fact) -> list[Fact]:
        batches = (ctx.ranked(x, 4, "the scores and offsets")[0] for x in (scores, offsets))
        rows = ctx.same(next(batches), next(batches), "the batch sizes")
        rows *= self._count("post_nms_topn")
        boxes = scores.with_shape([rows, 5])
        return [boxes, scores.with_shape([rows])] if self.version >= 4 else [boxes]


class ExperimentalDetectronDetectionOutput(ShapeOnlyOp):
    def infer(self, ctx: Inference, regions: Fact, *_: Fact) -> list[Fact]:
        rows = self._count("max_detections_per_image")
        return [regions.with_shape([rows, 4]), Fact(DType.i32, [rows]), regions.with_shape([rows])]


class ExperimentalDetectronGenerateProposalsSingleImage(ShapeOnlyOp):
    def infer(self, ctx: Inference, image: Fact, *_: Fact) -> list[Fact]:
        rows = self._count("post_nms_count")
        return [image.with_shape([rows, 4]), image.with_shape([rows])]


class ExperimentalDetectronPriorGridGenerator(ShapeOnlyOp):
    def infer(self, ctx: Inference, priors: Fact, features: Fact, image: Fact) -> Fact:
        count = ctx.ranked(priors, 2, "the priors")[0]
        height, width = ctx.ranked(features, 4, "the feature map")[2:]
        if dict(self.settings).get("flatten", "true").lower() in ("true", "1"):
            return priors.with_shape([height * width * count, 4])
        return priors.with_shape([height, width, count, 4])


class ExperimentalDetectronROIFeatureExtractor(ShapeOnlyOp):
    def infer(self, ctx: Inference, regions: Fact, first: Fact, *others: Fact) -> list[Fact]:
        rows, side = ctx.ranked(regions, 2, "the regions")[0], self._count("output_size")
        channels = ctx.ranked(first, 4, "a feature map")[1]
        for level in others:
            channels = ctx.same(channels, ctx.ranked(level, 4, "a feature map")[1], "the channels")
        return [regions.with_shape([rows, channels, side, side]), regions.with_shape([rows, 4])]


class ExperimentalDetectronTopKROIs(ShapeOnlyOp):
    def infer(self, ctx: Inference, regions: Fact, scores: Fact) -> Fact:
        return regions.with_shape([self._count("max_rois", "0"), 4])
