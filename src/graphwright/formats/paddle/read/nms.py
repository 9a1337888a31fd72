"""Non-maximum suppression. Each detection is a row of class, score and box."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from graphwright.errors import Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import merged
from graphwright.formats.paddle.read.indexing import owners
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, And, Exp, GreaterEqual, NotEqual, Xor
from graphwright.ops.indexing import GatherElements, GatherND, NonZero, ScatterElements
from graphwright.ops.linalg import diagonals
from graphwright.ops.reductions import ReduceMax, ReduceMin, ReduceProd, ReduceSum
from graphwright.ops.sorting import TopK
from graphwright.ops.support.boxes import best, unsuppressed
from graphwright.ops.support.vectors import flat, largest


def true_places(b: Builder, mask: Tensor) -> Tensor:
    """The coordinates of each true element, as rows."""
    return b.transpose(b(NonZero(), mask), (1, 0))


def true_counts(b: Builder, mask: Tensor) -> Tensor:
    """The number of true elements for each index of the first axis."""
    return b.reduce(ReduceSum, b.cast(mask, DType.i32), range(1, mask.rank))


def fixed_threshold(node: PaddleNode, name: str, decay: str) -> float:
    threshold = node.float(name, 0.3)
    if node.float(decay, 1.0) < 1 and threshold > 0.5:
        raise Unsupported("an overlap threshold that decays is not supported")
    return threshold


def _candidates(b: Builder, node: PaddleNode, scores: Tensor) -> tuple[Tensor, Tensor]:
    """The best of scores [images, classes, boxes] and their boxes' indices. The unfit have -inf."""
    classes = b.unsqueeze(b.range(0, b.size(scores, 1)), 1)
    is_object = b.apply(NotEqual(), classes, node.int("background_label", 0))
    is_fit = b(And(), b.less(node.float("score_threshold"), scores), is_object)
    # No more are taken than the fullest class has, since the work grows with their square.
    most = largest(b, flat(b, b.reduce(ReduceSum, b.cast(is_fit, DType.i64), [2])), 1)
    if (limit := node.int("nms_top_k")) >= 0:
        most = b.minimum(most, limit)
    padded = b.pad(b.select(is_fit, scores, -inf), [0, 0, 0], [0, 0, 1], -inf)  # it may have no box
    values, places = b.node(TopK(2), padded, most).outputs
    return values, b.select(b.less(-inf, values), places, 0)


def _table(b: Builder, boxes: Tensor) -> Tensor:
    """All boxes as rows, and a spare one for the candidates of an input with none."""
    if boxes.dims[-1] != 4 and isinstance(boxes.dims[-1], int):
        raise Unsupported("suppression of polygons is not supported")
    return b.pad(b.reshape(boxes, [-1, 4]), [0, 0], [1, 0])


def _first_rows(b: Builder, scores: Tensor) -> Tensor:
    """The row of the table at which each image's boxes start, as [images, 1, 1]."""
    return b.unsqueeze(b.mul(b.range(0, b.size(scores, 0)), b.size(scores, 2)), 1, 2)


def _detections(
    b: Builder, table: Tensor, classes: Tensor, scores: Tensor, rows: Tensor, kept: Tensor
) -> list[Tensor]:
    """The detections where `kept` is true, their rows in the table, and each image's count."""
    places, sizes = true_places(b, kept), b.shape_of(kept)
    classes, scores, rows = (
        b(GatherND(), b.expand(x, sizes), places) for x in (classes, scores, rows)
    )
    head = b.stack([b.cast(classes, scores.dtype), scores], 1)
    found = b.concat([head, b.gather(table, rows)], 1)
    return [found, b.unsqueeze(b.cast(rows, DType.i32), 1), true_counts(b, kept)]


def _marked(b: Builder, like: Tensor, places: Tensor, marks: Tensor) -> Tensor:
    """A mask of `like`'s shape, which is true at those places of its last axis that are marked."""
    zeros = b.full(b.shape_of(like), 0, DType.i32)
    return b.less(
        0, b(ScatterElements(like.rank - 1, "add"), zeros, places, b.cast(marks, DType.i32))
    )


@reads(
    "multiclass_nms multiclass_nms2 multiclass_nms3",
    "BBoxes Scores RoisNum -> Out Index NmsRoisNum",
)
def multiclass_nms(
    b: Builder, node: PaddleNode, boxes: Tensor, scores: Tensor, counts: Tensor | None = None
) -> Sequence[Tensor]:
    """Scores are [images, classes, boxes], or [regions, classes] with a box for each of them."""
    table, has_regions = _table(b, boxes), scores.rank == 2
    if has_regions:
        if counts is None:
            raise Unsupported("only its LoD would tell which image each region is in")
        images = b.unsqueeze(b.range(0, b.size(counts, 0)), 1, 2)
        is_own = b.equal(owners(b, counts, b.size(scores, 0)), images)
        scores = b.select(is_own, b.transpose(scores, (1, 0)), -inf)
    classes = b.unsqueeze(b.range(0, b.size(scores, 1)), 1)

    def rows_of(places: Tensor) -> Tensor:
        if has_regions:
            return b.minimum(
                b.add(b.mul(places, b.size(scores, 1)), classes), b.sub(b.size(table, 0), 1)
            )
        return b.add(places, _first_rows(b, scores))

    values, places = _candidates(b, node, scores)
    kept = _survivors(b, node, b.gather(table, rows_of(places)), values)
    if has_regions:  # these come out in their own order, and not by score
        values = b.pad(scores, [0, 0, 0], [0, 0, 1])
        kept, places = _marked(b, values, places, kept), b.range(0, b.size(values, 2))
    found, *rest = _detections(b, table, classes, values, rows_of(places), kept)
    if node.op_type == "multiclass_nms":
        is_empty, nothing = b.equal(b.size(found, 0), 0), b.constant([[-1]], found.dtype)
        return b.branch(is_empty, lambda _: [nothing], lambda _: [found])
    return [found, *rest]


def _survivors(b: Builder, node: PaddleNode, boxes: Tensor, scores: Tensor) -> Tensor:
    """A mask of the candidates that outlast suppression, and are among their image's best."""
    low, high = b.split(merged(b, boxes, 0, 2), 2, 2)
    threshold = fixed_threshold(node, "nms_threshold", "nms_eta")
    is_fit, count = b.less(-inf, merged(b, scores, 0, 2)), b.size(scores, 2)
    if node.flag("normalized", True):
        # Two boxes with no area that touch have the overlap 0 / 0, which passes any threshold.
        is_flat = b(And(), is_fit, b.equal(b.reduce(ReduceMin, b.sub(high, low), [2]), 0))
        thickened = b.add(high, b.maximum(b.mul(b(Abs(), high), 2**-22), 1e-15))
        marks = b.add(
            unsuppressed(b, low, high, b(Xor(), is_fit, is_flat), count, threshold),
            unsuppressed(b, low, thickened, is_flat, count, 0.0),
        )
    else:
        marks = unsuppressed(b, low, b.add(high, 1), is_fit, count, threshold)
    kept = b.less(0, b.reshape(marks, b.shape_of(scores)))
    if (limit := node.int("keep_top_k")) < 0:
        return kept
    by_image = merged(b, b.select(kept, scores, -inf), 1, 3)
    values, places = best(b, by_image, limit)
    return b.reshape(_marked(b, by_image, places, b.less(-inf, values)), b.shape_of(scores))


def _overlaps(b: Builder, boxes: Tensor, pixel: float) -> Tensor:
    """The IoU of each pair of boxes [..., k, 4], as [..., k, k]."""
    low, high = b.split(boxes, -1, 2)

    def area(sides: Tensor) -> Tensor:
        is_proper = b(GreaterEqual(), b.reduce(ReduceMin, sides, [-1]), b.constant(0, sides.dtype))
        return b.select(is_proper, b.reduce(ReduceProd, b.add(sides, pixel), [-1]), 0)

    starts = b.maximum(b.unsqueeze(low, -2), b.unsqueeze(low, -3))
    shared = area(b.sub(b.minimum(b.unsqueeze(high, -2), b.unsqueeze(high, -3)), starts))
    own = area(b.sub(high, low))
    union = b.sub(b.add(b.unsqueeze(own, -1), b.unsqueeze(own, -2)), shared)
    return b.select(b.less(0, shared), b.div(shared, union), 0)


@reads("matrix_nms", "BBoxes Scores -> Out Index RoisNum")
def matrix_nms(b: Builder, node: PaddleNode, boxes: Tensor, scores: Tensor) -> Sequence[Tensor]:
    """A score decays by the overlap with each better box, less that box's own worst overlap."""
    table, (values, places) = _table(b, boxes), _candidates(b, node, scores)
    rows, count = b.add(places, _first_rows(b, scores)), b.size(values, 2)
    is_better = b.less(diagonals(b, count, count), 0)
    overlaps = _overlaps(b, b.gather(table, rows), float(not node.flag("normalized", True)))
    overlaps = b.select(is_better, overlaps, 0)
    worst = b.unsqueeze(b.reduce(ReduceMax, overlaps, [3]), 2)
    sigma = node.float("gaussian_sigma", 2.0)
    if node.flag("use_gaussian"):
        decays = b(Exp(), b.mul(b.sub(b.mul(worst, worst), b.mul(overlaps, overlaps)), sigma))
    else:
        decays = b.div(b.sub(1, overlaps), b.sub(1, worst))
    counts = b(And(), is_better, b.less(decays, 1))  # which leaves out a NaN, as Paddle does
    decayed = b.mul(values, b.reduce(ReduceMin, b.select(counts, decays, 1), [3]))
    decayed = b.select(b.less(node.float("post_threshold", 0.0), decayed), decayed, -inf)
    values, order = best(b, merged(b, decayed, 1, 3), node.int("keep_top_k"))
    rows = b(GatherElements(1), merged(b, rows, 1, 3), order)
    return _detections(b, table, b.div(order, count), values, rows, b.less(-inf, values))


@reads("nms", "Boxes -> KeepBoxesIdxs")
def nms(b: Builder, node: PaddleNode, boxes: Tensor) -> Tensor:
    """The boxes are already sorted by score."""
    low, high = b.split(b.unsqueeze(boxes, 0), 2, 2)
    count, threshold = b.size(boxes, 0), node.float("threshold|iou_threshold", 1.0)
    marks = unsuppressed(b, low, high, b.full([1, count], True, DType.boolean), count, threshold)
    return b.gather(b(NonZero(), marks), 1)
