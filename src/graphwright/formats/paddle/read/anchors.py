"""Anchor boxes, and the ops that decode boxes from them. A box is (x1, y1, x2, y2)."""

from __future__ import annotations

from collections.abc import Sequence
from math import floor, sqrt

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import merged
from graphwright.graph import DType, Tensor
from graphwright.ops.activations import Clamp, Sigmoid
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, Exp, Log, Power
from graphwright.ops.math import RoundAway
from graphwright.ops.support.boxes import clipped, grid_points, moved

_ANCHOR_LIMIT = 4096  # for one cell

Corners = Sequence[tuple[float, float, float, float]]


def _width_and_height(b: Builder, x: Tensor, dtype: DType) -> Tensor:
    return b.cast(b.gather(b.shape_of(x), [3, 2]), dtype)


def _cells(b: Builder, x: Tensor) -> Tensor:
    """The (column, row) of each cell of a feature map, as [height, width, 1, 2]."""
    columns, rows = (b.cast(b.range(0, b.size(x, axis)), x.dtype) for axis in (3, 2))
    return b.reshape(grid_points(b, columns, rows), [b.sizes(x, 2), 1, 2])


def _around(b: Builder, centres: Tensor, corners: Corners) -> Tensor:
    return b.add(b.concat([centres, centres], -1), b.constant(corners, centres.dtype))


def _centred(width: float, height: float) -> tuple[float, float, float, float]:
    return -width / 2, -height / 2, width / 2, height / 2


def _with_variances(b: Builder, node: PaddleNode, boxes: Tensor) -> list[Tensor]:
    return [boxes, b.expand(b.constant(node.floats("variances"), boxes.dtype), b.shape_of(boxes))]


def _check_count(count: int) -> None:
    if count > _ANCHOR_LIMIT:
        raise Unsupported(f"it has {count} anchors for a cell; the limit is {_ANCHOR_LIMIT}")


def _steps(b: Builder, node: PaddleNode, x: Tensor, image: Tensor) -> Tensor:
    steps = node.float("step_w", 0.0), node.float("step_h", 0.0)
    if all(steps):
        return b.constant(steps, x.dtype)
    return b.div(_width_and_height(b, image, x.dtype), _width_and_height(b, x, x.dtype))


def _in_image(b: Builder, boxes: Tensor, image: Tensor) -> Tensor:
    sides = _width_and_height(b, image, boxes.dtype)
    return b.div(boxes, b.concat([sides, sides], 0))


@reads("prior_box", "Input Image -> Boxes Variances")
def prior_box(b: Builder, node: PaddleNode, x: Tensor, image: Tensor) -> list[Tensor]:
    smallest, largest = node.floats("min_sizes"), node.floats("max_sizes", ())
    given, flips, ratios = node.floats("aspect_ratios", ()), node.flag("flip", True), [1.0]
    _check_count(len(smallest) * (2 * len(given) + 2))
    for ratio in given:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flips else [ratio]
    corners, is_square_first = [], node.flag("min_max_aspect_ratios_order")
    for place, side in enumerate(smallest):
        first, *others = (_centred(side * sqrt(ratio), side / sqrt(ratio)) for ratio in ratios)
        large = [_centred(*[sqrt(side * largest[place])] * 2)] if largest else []
        corners += [first, *large, *others] if is_square_first else [first, *others, *large]
    centres = b.mul(b.add(_cells(b, x), node.float("offset", 0.5)), _steps(b, node, x, image))
    boxes = _in_image(b, _around(b, centres, corners), image)
    return _with_variances(b, node, b(Clamp(0.0, 1.0), boxes) if node.flag("clip", True) else boxes)


@reads("density_prior_box", "Input Image -> Boxes Variances")
def density_prior_box(b: Builder, node: PaddleNode, x: Tensor, image: Tensor) -> list[Tensor]:
    """Each size is repeated on a small grid within its cell, at whole pixels from each other."""
    sizes, ratios = node.floats("fixed_sizes"), node.floats("fixed_ratios")
    densities = node.ints("densities")
    _check_count(len(ratios) * sum(density**2 for density in densities))
    rows = [
        (_centred(size * sqrt(ratio), size / sqrt(ratio)), [column + 0.5, row + 0.5] * 2, [density])
        for size, density in zip(sizes, densities, strict=True)
        for ratio in ratios
        for row in range(density)
        for column in range(density)
    ]
    corners, places, counts = zip(*rows, strict=True)
    steps = _steps(b, node, x, image)
    pitch = b.cast(b.mul(b.add(b.gather(steps, 0), b.gather(steps, 1)), 0.5), DType.i64)
    gaps, pitch = b.cast(b.div(pitch, b.constant(counts)), x.dtype), b.cast(pitch, x.dtype)
    shifts = b.sub(b.mul(gaps, b.constant(places, x.dtype)), b.mul(pitch, 0.5))
    centres = b.mul(b.add(_cells(b, x), node.float("offset", 0.5)), steps)
    low, high = b.split(_in_image(b, b.add(_around(b, centres, corners), shifts), image), -1, 2)
    boxes = b.concat([b.maximum(low, 0), b.minimum(high, 1)], -1)
    boxes = b(Clamp(0.0, 1.0), boxes) if node.flag("clip", True) else boxes
    return _with_variances(b, node, merged(b, boxes, 0, 3) if node.flag("flatten_to_2d") else boxes)


@reads("anchor_generator", "Input -> Anchors Variances")
def anchor_generator(b: Builder, node: PaddleNode, x: Tensor) -> list[Tensor]:
    (across, down), offset = node.floats("stride", (16.0, 16.0)), node.float("offset", 0.5)
    ratios, sizes, corners = node.floats("aspect_ratios"), node.floats("anchor_sizes"), []
    _check_count(len(ratios) * len(sizes))
    for ratio in ratios:
        width = floor(sqrt(across * down / ratio) + 0.5)
        height = floor(width * ratio + 0.5)
        corners += [_centred(s / across * width - 1, s / down * height - 1) for s in sizes]
    strides = b.constant([across, down], x.dtype)
    centres = b.add(b.mul(_cells(b, x), strides), b.mul(b.sub(strides, 1), offset))
    return _with_variances(b, node, _around(b, centres, corners))


def decoded(
    b: Builder, anchors: Tensor, deltas: Tensor, pixel: float, limit: float | None = None
) -> tuple[Tensor, Tensor]:
    """The corners of shifted and scaled anchors. `pixel` is 1 if a box includes its end."""
    (low, high), (shifts, growths) = b.split(anchors, -1, 2), b.split(deltas, -1, 2)
    growths = b.minimum(growths, limit) if limit else growths
    low, high = moved(b, low, b.add(high, pixel), shifts, growths)
    return low, b.sub(high, pixel)


@reads("box_coder", "PriorBox PriorBoxVar TargetBox -> OutputBox")
def box_coder(
    b: Builder,
    node: PaddleNode,
    priors: Tensor,
    variances: Tensor | None = None,
    targets: Tensor | None = None,
) -> Tensor:
    if targets is None:
        raise InvalidModel("it has no target boxes")
    pixel, axis = float(not node.flag("box_normalized", True)), node.int("axis", 0)
    listed = b.constant(node.floats("variance", ()) or [1.0] * 4, priors.dtype)
    kinds = {"encode_center_size": True, "decode_center_size": False}
    if node.choice("code_type", "encode_center_size", kinds):
        (start, end), (low, high) = b.split(priors, -1, 2), b.split(b.unsqueeze(targets, 1), -1, 2)
        sides = b.add(b.sub(end, start), pixel)
        centres = b.add(start, b.mul(sides, 0.5))
        shifts = b.div(b.sub(b.mul(b.add(low, high), 0.5), centres), sides)
        growths = b(Log(), b(Abs(), b.div(b.add(b.sub(high, low), pixel), sides)))
        return b.div(b.concat([shifts, growths], -1), variances or listed)
    if axis == 1:
        priors, variances = b.unsqueeze(priors, 1), variances and b.unsqueeze(variances, 1)
    return b.concat(decoded(b, priors, b.mul(targets, variances or listed), pixel), -1)


@reads("box_clip", "Input ImInfo -> Output")
def box_clip(b: Builder, node: PaddleNode, boxes: Tensor, images: Tensor) -> Tensor:
    """`images` has rows of height, width and scale."""
    if boxes.rank != 3 and images.dims[0] != 1:
        raise Unsupported("only its LoD would tell which image each box is in")
    sides = b.div(b.gather(images, [1, 0, 1, 0], 1), b.gather(images, [2], 1))
    top = b.sub(b(RoundAway(), sides), 1)
    return clipped(b, boxes, b.unsqueeze(top, 1) if boxes.rank == 3 else top)


@reads("yolo_box", "X ImgSize -> Boxes Scores")
def yolo_box(b: Builder, node: PaddleNode, x: Tensor, images: Tensor) -> list[Tensor]:
    """A box whose confidence is below the threshold is all zeros, and so are its scores."""
    anchors, classes = node.ints("anchors"), node.int("class_num")
    count, stretch = len(anchors) // 2, node.float("scale_x_y", 1.0)
    grid, cells = _width_and_height(b, x, x.dtype), b.squeeze(_cells(b, x), 2)
    batch, plane, share = b.size(x, 0), b.sizes(x, 2), node.float("iou_aware_factor", 0.5)
    overlaps = None
    if node.flag("iou_aware"):
        overlaps, x = b.split(x, 1, [count, count * (5 + classes)])
    rows = b.move_axis(b.reshape(x, [batch, count, 5 + classes, plane]), 2, 4)
    shifts, growths, confidence, scores = b.split(rows, 4, [2, 2, 1, classes])
    confidence = b(Sigmoid(), confidence)
    if overlaps:
        quality = b.apply(Power(), b(Sigmoid(), b.unsqueeze(overlaps, 4)), share)
        confidence = b.mul(b.apply(Power(), confidence, 1 - share), quality)
    size = b.unsqueeze(b.cast(b.gather(images, [1, 0], 1), x.dtype), 1, 2, 3)
    places = b.add(b.mul(b(Sigmoid(), shifts), stretch), b.add(cells, (1 - stretch) / 2))
    centres = b.div(b.mul(places, size), grid)
    sides = b.mul(b(Exp(), growths), b.reshape(b.constant(anchors, x.dtype), [count, 1, 1, 2]))
    halves = b.div(b.mul(sides, size), b.mul(grid, 2 * node.int("downsample_ratio", 32)))
    low, high = b.sub(centres, halves), b.add(centres, halves)
    if node.flag("clip_bbox", True):
        low, high = b.maximum(low, 0), b.minimum(high, b.sub(size, 1))
    is_faint = b.less(confidence, node.float("conf_thresh", 0.01))
    results = b.concat([low, high], 4), b.mul(b(Sigmoid(), scores), confidence)
    return [merged(b, b.select(is_faint, 0, y), 1, 4) for y in results]
