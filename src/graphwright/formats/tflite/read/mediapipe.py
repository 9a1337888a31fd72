"""MediaPipe's custom ops. A transform is a 4 by 4 matrix, of which two rows map (x, y, 0, 1)."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tflite.node import BOUNDS, LiteNode, reads
from graphwright.formats.tflite.quantization import transposed_weights
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.convolution import ConvTranspose
from graphwright.ops.elementwise import Mod, Negative
from graphwright.ops.indexing import ScatterElements
from graphwright.ops.math import Cos, Sin
from graphwright.ops.pooling import MaxPool
from graphwright.ops.reductions import ReduceMax, ReduceMin
from graphwright.ops.sampling import GridSample
from graphwright.ops.support.boxes import grid_points
from graphwright.ops.support.channels_last import NHWC
from graphwright.ops.support.formulas import atan2
from graphwright.ops.support.windows import AutoPad, Window

_PADDINGS: dict[int, AutoPad] = {1: "same_upper", 2: "explicit"}
_ACTIVATIONS = {1: "RELU", 2: "RELU_N1_TO_1", 3: "RELU6"}


def _parameters(node: LiteNode, count: int) -> tuple[Window, Sequence[int]]:
    """The options are a C struct of ints: padding, two strides with the width first, and more."""
    data = node.call.operator.custom_options
    if len(data) < 4 * count:
        raise InvalidModel(f"its options have {len(data)} bytes, and not {4 * count}")
    padding, across, down, *rest = struct.unpack_from(f"<{count}i", data)
    if padding not in _PADDINGS:
        raise InvalidModel(f"its padding is {padding}")
    return Window.of(2, (down, across), auto_pad=_PADDINGS[padding]), rest


@reads("Convolution2DTransposeBias")
def transposed_conv(b: Builder, node: LiteNode, x: Tensor, filter_: Tensor, bias: Tensor) -> Tensor:
    """MediaPipe's CPU kernel has other sizes for odd inputs. These are those of its delegates."""
    window, _ = _parameters(node, 3)
    x, weights = NHWC.enter(b, x), transposed_weights(b, filter_, (3, 0, 1, 2))
    sizes = b.mul(b.sizes(x, 2), b.vector(window.strides)) if window.is_padded else None
    return NHWC.leave(b, b(ConvTranspose(window), x, weights, bias, sizes))


def _origins(
    b: Builder, window: Window, kernel: Sequence[int], small: Tensor, large: Tensor
) -> list[Tensor]:
    """The row and the column at which each window starts. Both are vectors of spatial sizes."""
    reach = b.add(b.mul(b.sub(small, 1), b.vector(window.strides)), b.vector(kernel))
    before = b.div(b.maximum(b.sub(reach, large), 0), 2)
    rows, columns = (
        b.sub(b.mul(b.range(0, b.gather(small, axis)), stride), b.gather(before, axis))
        for axis, stride in enumerate(window.strides)
    )
    return [b.unsqueeze(rows, 1), columns]


@reads("MaxPoolingWithArgmax2D")
def max_pool_with_argmax(b: Builder, node: LiteNode, x: Tensor) -> Sequence[Tensor]:
    """An index counts within its window. It is a float, plus 0.1 so that it truncates safely."""
    window, (width, height, activation) = _parameters(node, 6)
    x = NHWC.enter(b, x)
    y, found = b.node(MaxPool((height, width), window, indices="row_major"), x).outputs
    top, left = _origins(b, window, (height, width), b.sizes(y, 2), b.sizes(x, 2))
    rows = b(Mod(), b.div(found, b.size(x, 3)), b.size(x, 2))
    places = b.add(b.mul(b.sub(rows, top), width), b.sub(b(Mod(), found, b.size(x, 3)), left))
    if activation in _ACTIVATIONS:
        y = node.clamped(b, y, *BOUNDS[_ACTIVATIONS[activation]])
    return NHWC.leave(b, y), NHWC.leave(b, b.add(b.cast(places, DType.f32), 0.1))


@reads("MaxUnpooling2D")
def max_unpooling(b: Builder, node: LiteNode, x: Tensor, indices: Tensor) -> Tensor:
    window, (width, height) = _parameters(node, 5)
    if window.strides != (height, width):
        raise Unsupported("its strides differ from its kernel")
    x, places = NHWC.enter(b, x), b.cast(NHWC.enter(b, indices), DType.i64)
    sizes = b.mul(b.sizes(x, 2), b.vector([height, width]))
    top, left = _origins(b, window, (height, width), b.sizes(x, 2), sizes)
    rows, columns = b.add(top, b.div(places, width)), b.add(left, b.apply(Mod(), places, width))
    places = b.add(b.mul(rows, b.gather(sizes, 1)), columns)
    zeros = b.full([b.sizes(x, 0, 2), b.mul(b.gather(sizes, 0), b.gather(sizes, 1))], 0, x.dtype)
    flat = (b.reshape(each, [0, 0, -1], special_zero=True) for each in (places, x))
    return NHWC.leave(b, b.reshape(b(ScatterElements(2), zeros, *flat), [b.sizes(x, 0, 2), sizes]))


def _affine(b: Builder, transform: Tensor) -> tuple[Tensor, Tensor]:
    """The matrix that multiplies rows of (x, y), and the shift."""
    flat = b.reshape(transform, [16])
    return b.gather(flat, b.constant([[0, 4], [1, 5]], DType.i64)), b.gather(flat, [3, 7])


@reads("TransformLandmarks")
def transform_landmarks(b: Builder, node: LiteNode, x: Tensor, transform: Tensor) -> Tensor:
    """Version 1 has several landmarks along its last axis. A third coordinate is kept."""
    matrix, shift = _affine(b, transform)
    width = node.int("dimensions", 3) if node.call.operator.version == 1 else b.size(x, -1)
    points = b.reshape(x, [-1, width])
    shift = b.mul(shift, node.float("scale", 1.0)) if node.call.operator.version == 1 else shift
    moved = b.add(b.matmul(b.slice(points, 1, 0, 2), matrix), shift)
    return b.reshape(b.concat([moved, b.slice(points, 1, 2, None)], 1), b.shape_of(x))


def _sampled(b: Builder, x: Tensor, points: Tensor) -> Tensor:
    """Interpolate an image at (x, y) in pixels, with zeros around it."""
    sizes = b.cast(b.gather(b.shape_of(x), [2, 1]), DType.f32)
    grid = b.sub(b.div(b.add(b.mul(points, 2), 1), sizes), 1)
    return NHWC.leave(b, b(GridSample(), NHWC.enter(b, x), grid))


@reads("Resampler")
def resampler(b: Builder, node: LiteNode, x: Tensor, points: Tensor) -> Tensor:
    return _sampled(b, x, points)


@reads("TransformTensor", "TransformTensorBilinear")
def transform_tensor(b: Builder, node: LiteNode, x: Tensor, transform: Tensor) -> Tensor:
    """A pixel whose source lies outside the centres of the image's pixels is 0."""
    if node.call.operator.version == 1:
        node.choice("mode", "bilinear", {"bilinear": None})
        (height, width), centre = node.ints("output_size"), 0.0
    else:
        height, width, centre = node.int("output_height"), node.int("output_width"), 0.5
    matrix, shift = _affine(b, transform)
    xs, ys = (b.add(b.cast(b.range(0, size), DType.f32), centre) for size in (width, height))
    points = b.add(b.matmul(grid_points(b, xs, ys), matrix), b.sub(shift, centre))
    points = b.reshape(points, [1, height, width, 2])
    last = b.cast(b.sub(b.gather(b.shape_of(x), [2, 1]), 1), DType.f32)
    margin = b.reduce(ReduceMin, b.minimum(points, b.sub(last, points)), [3], keep_dims=True)
    return b.select(b.less(margin, 0), 0, _sampled(b, x, points))


@reads("Landmarks2TransformMatrix")
def landmarks_to_transform(b: Builder, node: LiteNode, landmarks: Tensor) -> Tensor:
    """The transform from a crop to the rotated box around some landmarks."""
    if node.call.operator.version != 2:
        raise Unsupported("only its version 2 is supported")
    points = b.slice(b.reshape(landmarks, [-1, 3]), 1, 0, 2)
    left, right = (b.gather(points, node.int(f"{end}_rotation_idx")) for end in ("left", "right"))
    run, rise = b.split(b.sub(right, left), 0, 2)
    angle = b.sub(node.float("target_rotation_radians", 0.0), atan2(b, rise, run))
    cos, sin = b(Cos(), angle), b(Sin(), angle)
    back = b.reshape(b.concat([cos, sin, b(Negative(), sin), cos], 0), [2, 2])
    upright = b.matmul(b.gather(points, node.ints("subset_idxs")), back)
    low, high = (b.reduce(kind, upright, [0], keep_dims=True) for kind in (ReduceMin, ReduceMax))
    size = b.constant([[node.int("output_width"), node.int("output_height")]], DType.f32)
    scale = b.constant([[node.float("scale_x"), node.float("scale_y")]], DType.f32)
    span = b.mul(b.sub(high, low), scale)
    corner = b.mul(b.sub(b.add(low, high), span), 0.5)
    columns = b.mul(back, b.div(span, size)), b.full([2, 1], 0, DType.f32)
    top = b.concat([*columns, b.matmul(back, corner, transpose_b=True)], 1)
    return b.unsqueeze(b.concat([top, b.constant([[0, 0, 1, 0], [0, 0, 0, 1]], DType.f32)], 0), 0)
