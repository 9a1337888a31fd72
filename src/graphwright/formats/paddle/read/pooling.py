"""Pools, and their inverse."""

from __future__ import annotations

from math import inf

from graphwright.errors import Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import layout_of, merged, window_of
from graphwright.formats.paddle.short_windows import ShortWindows
from graphwright.graph import DType, Tensor
from graphwright.ops import pooling as ops
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import FloorMod, Power
from graphwright.ops.indexing import ScatterElements
from graphwright.ops.reductions import ReduceMax, ReduceMean
from graphwright.ops.support.known import known_ints
from graphwright.ops.support.windows import Ints, Window, pad_spatial, product


@reads("pool2d pool3d", "X #ksize|kernel_size")
def pool(b: Builder, node: PaddleNode, x: Tensor, kernel: Tensor) -> Tensor:
    """The kernel of an adaptive pool is the size of its output."""
    layout, is_max = (
        layout_of(node, x),
        node.choice("pooling_type", "", {"max": True, "avg": False}),
    )
    x, window, rounding = layout.enter(b, x), window_of(node, layout.rank), _rounding(node)
    is_adaptive, counts_pads = node.flag("adaptive"), not node.flag("exclusive", True)
    if node.flag("global_pooling") or (is_adaptive and kernel.fact.scalar == 1):
        y = b.reduce(ReduceMax if is_max else ReduceMean, x, range(2, x.rank), keep_dims=True)
    elif is_adaptive:
        y = b(ops.AdaptiveMaxPool() if is_max else ops.AdaptiveAveragePool(), x, kernel)
    else:
        sides = known_ints(kernel, "kernel")
        if rounding != "floor":
            window = window.for_rounding_up(x, sides)
        short = ShortWindows(x, sides, window, rounds_up=rounding != "floor")
        lacking = short.padding(b)
        sides, padded = short.kernel(node, lacking), x
        if lacking:
            after = [lacking.get(place, 0) for place in range(layout.rank)]
            padded = pad_spatial(b, x, [0] * layout.rank, after, -inf if is_max else 0)
        if is_max:
            y = b(ops.MaxPool(sides, window, rounding), padded)
        elif counts_pads:
            y = _average_with_pads(b, padded, sides, window, rounding)
        else:
            y = b(ops.AveragePool(sides, window, rounding), padded)
        for place in () if is_max else lacking:  # the added zeros do not count
            grown, own = (b.cast(b.maximum(b.size(t, 2 + place), 1), x.dtype) for t in (padded, x))
            y = b.mul(y, b.div(grown, own))
    return layout.leave(b, y)


def _rounding(node: PaddleNode) -> ops.Rounding:
    return "ceil_all" if node.flag("ceil_mode") else "floor"


def _explicit(window: Window, x: Tensor, kernel: Ints) -> Window:
    if (explicit := window.explicit(x.dims[2:], kernel)) is None:
        raise Unsupported(
            "its padding depends on sizes that are not known", "Give them with --input."
        )
    return explicit


def _average_with_pads(
    b: Builder, x: Tensor, kernel: Ints, window: Window, rounding: ops.Rounding
) -> Tensor:
    """Paddle counts as much padding after an axis as there is before it, and no more."""
    explicit = _explicit(window, x, kernel)
    rounding = rounding if explicit == window else "floor"
    uncounted = [last - first for first, last in zip(explicit.before, explicit.after, strict=True)]
    if max(uncounted) <= 0 and (rounding == "floor" or not any(uncounted)):
        return b(ops.AveragePool(kernel, explicit, rounding, count_pads=True), x)
    if min(uncounted) < 0 and rounding != "floor":
        raise Unsupported("it rounds up, and counts padding that is shorter at the end")
    padded = pad_spatial(b, x, explicit.before, list(map(min, explicit.before, explicit.after)))
    rest = explicit.with_pads((), [max(size, 0) for size in uncounted])
    return b(ops.AveragePool(kernel, rest, rounding), padded)


@reads("lp_pool2d", "x #kernel_size -> out")
def lp_pool(b: Builder, node: PaddleNode, x: Tensor, kernel: Tensor) -> Tensor:
    node.ignore("pooling_type", "exclusive")
    layout, p, sides = layout_of(node, x), node.float("norm_type"), known_ints(kernel, "kernel")
    window = window_of(node, 2)
    if node.flag("adaptive") or node.flag("global_pooling") or node.flag("ceil_mode"):
        raise Unsupported("only a plain window that rounds down is supported")
    x = layout.enter(b, x)
    sides = ShortWindows(x, sides, window).kernel(node)
    if p == inf:  # of the values, and not of their magnitudes
        return layout.leave(b, b(ops.MaxPool(sides, window), x))
    means = b(ops.AveragePool(sides, window, count_pads=True), b.apply(Power(), x, p))
    return layout.leave(b, b.apply(Power(), b.mul(means, sides[0] * sides[1]), 1 / p))


@reads("max_pool2d_with_index max_pool3d_with_index", "X -> Out Mask")
def max_pool_with_index(b: Builder, node: PaddleNode, x: Tensor) -> tuple[Tensor, Tensor]:
    """The indices count within one channel of one image."""
    kernel, window = node.ints("kernel_size|ksize"), window_of(node, x.rank - 2)
    rounding, is_global = _rounding(node), node.flag("global_pooling")
    if node.flag("adaptive") or is_global:
        sizes = b.vector([1] * len(kernel) if is_global else kernel)
        y, places = b.node(ops.AdaptiveMaxPool(), x, sizes).outputs
    else:
        kernel = ShortWindows(x, kernel, window, rounds_up=rounding != "floor").kernel(node)
        y, places = b.node(ops.MaxPool(kernel, window, rounding, "row_major"), x).outputs
        places = b(FloorMod(), places, product(b, b.sizes(x, 2)))
    return y, b.cast(places, DType.i32)


@reads("unpool unpool3d", "X Indices #output_size")
def unpool(b: Builder, node: PaddleNode, x: Tensor, places: Tensor, sizes: Tensor) -> Tensor:
    node.ignore("ksize", "strides", "padding", "paddings", "unpooling_type")  # they give the sizes
    if layout_of(node, x).channels_last:
        raise Unsupported("its channels must come first")
    sizes = b.slice(sizes, 0, 2 - x.rank, None)
    zeros = b.full([b.sizes(x, 0, 2), product(b, sizes)], 0, x.dtype)
    y = b(ScatterElements(2), zeros, merged(b, places, 2, x.rank), merged(b, x, 2, x.rank))
    return b.reshape(y, [b.sizes(x, 0, 2), sizes])
