"""Region proposals, and pooling over regions. Regions are rows, with a count for each image."""

from __future__ import annotations

from collections.abc import Sequence
from math import log

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import merged
from graphwright.formats.paddle.read.anchors import decoded
from graphwright.formats.paddle.read.indexing import owners
from graphwright.formats.paddle.read.nms import fixed_threshold, true_counts, true_places
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import And, GreaterEqual, LessEqual, Not, Sqrt
from graphwright.ops.indexing import Compress, GatherND
from graphwright.ops.reductions import ReduceMax, ReduceMin, ReduceProd, ReduceSum
from graphwright.ops.roi import PSRoiPool, RoiAlign, RoiPool
from graphwright.ops.support.boxes import best, boxes_at, clipped, unsuppressed
from graphwright.ops.support.vectors import ascending_order, flat

_LARGEST_GROWTH = log(1000 / 16)


def _images_of(b: Builder, x: Tensor, regions: Tensor, counts: Tensor | None) -> Tensor:
    if counts:
        return owners(b, counts, b.size(regions, 0))
    if x.dims[0] != 1:
        raise Unsupported(
            "only its LoD would tell which image each region is in",
            "Give the model a batch of 1 with --input.",
        )
    return b.full([b.size(regions, 0)], 0, DType.i64)


def _bins(node: PaddleNode) -> tuple[tuple[int, int], float]:
    size = node.int("pooled_height", 1), node.int("pooled_width", 1)
    return size, node.float("spatial_scale", 1.0)


@reads("roi_align", "X ROIs RoisNum")
def roi_align(
    b: Builder, node: PaddleNode, x: Tensor, regions: Tensor, counts: Tensor | None = None
) -> Tensor:
    op = RoiAlign(*_bins(node), samples=max(node.int("sampling_ratio", -1), 0))
    op = op.replace(alignment="half_pixel_for_nn") if node.flag("aligned") else op
    return b(op, x, regions, _images_of(b, x, regions, counts))


@reads("roi_pool psroi_pool", "X ROIs RoisNum")
def roi_pool(
    b: Builder, node: PaddleNode, x: Tensor, regions: Tensor, counts: Tensor | None = None
) -> Tensor:
    images = b.unsqueeze(b.cast(_images_of(b, x, regions, counts), regions.dtype), 1)
    size, scale = _bins(node)
    if node.op_type == "roi_pool":
        return b(RoiPool(size, scale), x, b.concat([images, regions], 1))
    if size[0] != size[1]:
        raise Unsupported("its bins must form a square")
    return b(PSRoiPool(size, scale, node.int("output_channels")), x, b.concat([images, regions], 1))


@reads(
    "generate_proposals generate_proposals_v2 legacy_generate_proposals",
    "Scores BboxDeltas ImShape|ImInfo Anchors Variances -> RpnRois RpnRoiProbs RpnRoisNum",
)
def generate_proposals(
    b: Builder,
    node: PaddleNode,
    scores: Tensor,
    deltas: Tensor,
    images: Tensor,
    anchors: Tensor,
    variances: Tensor,
) -> Sequence[Tensor]:
    """An image in which no box is large enough gets one of zeros."""
    pixel = float(node.flag("pixel_offset", True))
    scores = merged(b, b.move_axis(scores, 1, 3), 1, 4)
    deltas = b.reshape(b.move_axis(deltas, 1, 3), [b.shape_of(scores), 4])
    scores, order = best(b, scores, node.int("pre_nms_top_n|pre_nms_topN") or -1)
    anchors, variances = (b.gather(b.reshape(x, [-1, 4]), order) for x in (anchors, variances))
    corners = decoded(
        b, anchors, b.mul(boxes_at(b, deltas, order), variances), pixel, _LARGEST_GROWTH
    )
    size = b.unsqueeze(b.gather(images, [1, 0], 1), 1)
    low, high = (clipped(b, corner, b.sub(size, pixel)) for corner in corners)
    spans = b.sub(high, low)
    centres = b.add(low, b.mul(b.add(spans, pixel), 0.5))
    if node.op_type.startswith("legacy"):  # the least size is one in the image before scaling
        spans = b.div(spans, b.unsqueeze(b.gather(images, [2], 1), 1))
    fits = b.apply(GreaterEqual(), b.add(spans, pixel), max(node.float("min_size"), 1.0))
    kept = b.reduce(ReduceMin, b(And(), fits, b(LessEqual(), centres, size)), [2])
    most = node.int("post_nms_top_n|post_nms_topN")
    if (threshold := fixed_threshold(node, "nms_thresh", "eta")) > 0:
        limit = b.constant(most) if most > 0 else b.size(scores, 1)
        kept = b.less(0, unsuppressed(b, low, b.add(high, pixel), kept, limit, threshold))
    kept = b.concat([kept, b(Not(), b.reduce(ReduceMax, kept, [1], keep_dims=True))], 1)
    rows = b.pad(b.concat([low, high, b.unsqueeze(scores, 2)], 2), [0, 0, 0], [0, 1, 0])
    return *b.split(b(GatherND(), rows, true_places(b, kept)), 1, [4, 1]), true_counts(b, kept)


def _counts_by_image(b: Builder, images: Tensor, counts: Tensor) -> Tensor:
    return true_counts(b, b.equal(b.unsqueeze(b.range(0, b.size(counts, 0)), 1), images))


@reads("distribute_fpn_proposals", "FpnRois RoisNum -> MultiFpnRois MultiLevelRoIsNum RestoreIndex")
def distribute(
    b: Builder, node: PaddleNode, regions: Tensor, counts: Tensor | None = None
) -> Sequence[Tensor | None]:
    """Sends each region to the level of a feature pyramid that suits its size."""
    first, last, middle = (node.int(key) for key in ("min_level", "max_level", "refer_level"))
    if not 0 <= last - first < node.output_count:
        raise InvalidModel(f"it needs an output for each level from {first} to {last}")
    low, high = b.split(regions, 1, 2)
    sides = b.sub(high, low)
    sides = b.select(b.less(sides, 0), 0, b.add(sides, float(node.flag("pixel_offset", True))))
    scales = b(Sqrt(), b.reduce(ReduceProd, sides, [1], keep_dims=True))
    scales = b.add(b.div(scales, node.int("refer_scale")), 1e-6)
    starts = b.constant(
        [2.0 ** (level - middle) for level in range(first + 1, last + 1)], scales.dtype
    )
    levels = b.reduce(ReduceSum, b.cast(b(GreaterEqual(), scales, starts), DType.i32), [1])
    masks = [b.equal(levels, level) for level in range(last - first + 1)]
    totals: list[Tensor | None] = [None] * (node.output_count - len(masks) - 1)
    if counts and len(totals) == len(masks):
        images = owners(b, counts, b.size(regions, 0))
        totals = [_counts_by_image(b, b.select(mask, images, -1), counts) for mask in masks]
    restoring = b.cast(ascending_order(b, ascending_order(b, levels)), DType.i32)
    return *(b(Compress(0), regions, mask) for mask in masks), *totals, b.unsqueeze(restoring, 1)


@reads(
    "collect_fpn_proposals",
    "*MultiLevelRois *MultiLevelScores *MultiLevelRoIsNum -> FpnRois RoisNum",
)
def collect(
    b: Builder,
    node: PaddleNode,
    regions: list[Tensor],
    scores: list[Tensor],
    counts: list[Tensor] | None = None,
) -> Sequence[Tensor]:
    """The best regions of the whole batch, grouped by image."""
    if not counts:
        raise Unsupported("only its LoD would tell which image each region is in")
    pairs = zip(counts, regions, strict=True)
    images = b.concat([owners(b, count, b.size(level, 0)) for count, level in pairs], 0)
    _, order = best(b, flat(b, b.concat(scores, 0)), node.int("post_nms_topn|post_nms_topN"))
    images = b.gather(images, order)
    order = b.gather(order, ascending_order(b, images))
    return b.gather(b.concat(regions, 0), order), _counts_by_image(b, images, counts[0])
