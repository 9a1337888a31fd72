"""Pooling and unpooling. An index counts within one channel of one image."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, prod
from operator import sub

from graphwright import dims
from graphwright.errors import Unsupported
from graphwright.formats.pytorch.images import (
    Batch,
    Setting,
    each_axis,
    in_ranks,
    spatial_rank,
    window_of,
)
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.elementwise import Mod, NotEqual
from graphwright.ops.pooling import AdaptiveAveragePool, AdaptiveMaxPool, AveragePool, MaxPool
from graphwright.ops.reductions import ReduceMax, ReduceMean
from graphwright.ops.slicing import Pad
from graphwright.ops.support.infinities import is_masked
from graphwright.ops.support.windows import Ints, Window, flat_channels, product


@reads(*in_ranks("max_pool{}d", "max_pool{}d_with_indices"))
def max_pool(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    kernel_size: Setting,
    stride: Setting = (),
    padding: Setting = 0,
    dilation: Setting = 1,
    ceil_mode: bool = False,
) -> list[Tensor]:
    rank = spatial_rank(node)
    batch, window = Batch(b, x, rank + 2), window_of(rank, stride or kernel_size, padding, dilation)
    op = MaxPool(each_axis(kernel_size, rank), window, "ceil" if ceil_mode else "floor")
    if x.dtype.is_integer and x.dtype.bits > 8:  # ONNX has no pool for these
        x = b.cast(x, DType.f32 if x.dtype.bits == 16 else DType.f64)
    x, op = batch.add(x), op.replace(indices="row_major") if node.wants(1) else op
    y, *indices = b.node(op, x).outputs
    # Of a window that is all -inf, the runtimes give the lowest finite float.
    if is_masked(_without_thin_padding(x, op)):
        marks, *firsts = b.node(op, b.cast(b.apply(NotEqual(), x, -inf), x.dtype)).outputs
        has_number = b.less(0, marks)
        y = b.select(has_number, y, -inf)
        indices = [b.select(has_number, *pair) for pair in zip(indices, firsts, strict=True)]
    places = (b(Mod(), index, product(b, b.sizes(x, 2))) for index in indices)
    return [*map(batch.remove, (y, *places))]


def _without_thin_padding(x: Tensor, op: MaxPool) -> Tensor:
    """What `x` pads, if no window can lie wholly in that padding."""
    if not isinstance(x.op, Pad) or op.rounding != "floor" or op.window.is_dilated:
        return x
    inner, before, after, *_ = x.operands
    for amounts, own in ((before, op.window.before), (after, op.window.after)):
        limits = 1, 1, *map(sub, op.kernel, own)
        if not amounts.fact.entries or not all(map(dims.less, amounts.fact.entries, limits)):
            return x
    return inner


@reads(*in_ranks("avg_pool{}d"))
def average_pool(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    kernel_size: Setting,
    stride: Setting = (),
    padding: Setting = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    if not x.dtype.is_float:
        raise Unsupported(f"it averages {x.dtype}, and the runtimes average only floats")
    rank = spatial_rank(node)
    batch, kernel = Batch(b, x, rank + 2), each_axis(kernel_size, rank)
    window = window_of(rank, stride or kernel_size, padding)
    counts_pads = count_include_pad and window.is_padded
    op = AveragePool(kernel, window, "ceil" if ceil_mode else "floor", counts_pads)
    if not divisor_override:
        return batch.remove(b(op, batch.add(x)))
    means = b(AveragePool(kernel, op.floor_window, count_pads=True), batch.add(x))
    return batch.remove(b.mul(means, prod(kernel) / divisor_override))


@reads(*in_ranks("adaptive_avg_pool{}d"), "_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def adaptive_average_pool(
    b: Builder, node: TorchNode, x: Tensor, output_size: Size | Sequence[Size]
) -> Tensor:
    rank = spatial_rank(node)
    batch, sizes = Batch(b, x, rank + 2), b.vector(each_axis(output_size, rank))
    if sizes.fact.ints == (1,) * rank:
        return b.reduce(ReduceMean, x, range(-rank, 0), keep_dims=True)
    if kernel := _tile(x, sizes):
        return average_pool(b, node, x, kernel) if max(kernel) > 1 else x
    return batch.remove(b(AdaptiveAveragePool(), batch.add(x), sizes))


@reads(*in_ranks("adaptive_max_pool{}d"))
def adaptive_max_pool(
    b: Builder, node: TorchNode, x: Tensor, output_size: Size | Sequence[Size]
) -> list[Tensor]:
    rank = spatial_rank(node)
    batch, sizes = Batch(b, x, rank + 2), b.vector(each_axis(output_size, rank))
    if sizes.fact.ints == (1,) * rank and not node.wants(1):
        return [b.reduce(ReduceMax, x, range(-rank, 0), keep_dims=True)]
    if kernel := _tile(x, sizes):
        return max_pool(b, node, x, kernel)
    return [*map(batch.remove, b.node(AdaptiveMaxPool(), batch.add(x), sizes).outputs)]


def _tile(x: Tensor, sizes: Tensor) -> Ints | None:
    """The size of an adaptive pool's windows, if they are all alike and do not overlap."""
    news = sizes.fact.entries
    if not news or 0 in news:
        return None
    quotients = [*map(dims.exact_quotient, x.dims[-len(news) :], news)]
    kernel = tuple(size for size in quotients if isinstance(size, int) and size)
    return kernel if len(kernel) == len(news) else None


@reads("fractional_max_pool2d", "fractional_max_pool3d")
def fractional_max_pool(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    kernel_size: Setting,
    output_size: Setting,
    random_samples: Tensor,
) -> list[Tensor]:
    """The maximum of every window, of which each channel's random number picks some."""
    from graphwright.ops.indexing import GatherElements

    rank = spatial_rank(node)
    batch, sizes = Batch(b, x, rank + 2), each_axis(output_size, rank)
    x = batch.add(x)
    every = b.node(MaxPool(each_axis(kernel_size, rank), Window.of(rank), indices="row_major"), x)
    results = [every.outputs[0], b(Mod(), every.outputs[1], product(b, b.sizes(x, 2)))]
    samples = b.slice(random_samples, 0, 0, b.size(x, 0))
    for side, size in enumerate(sizes):
        axis, sample = side + 2, 1 - side if rank == 2 else side
        last = b.sub(b.size(results[0], axis), 1)
        step = b.div(b.cast(last, samples.dtype), max(size - 1, 1))
        shift, counts = b.slice(samples, 2, sample, sample + 1), b.range(0, size)
        ends = b.mul(b.add(b.cast(counts, samples.dtype), shift), step), b.mul(shift, step)
        starts = b.sub(*(b.cast(end, DType.i64) for end in ends))
        starts = b.select(b.equal(counts, size - 1), last, starts)
        starts = b.unsqueeze(starts, *(other for other in range(2, x.rank) if other != axis))
        shape = b.vector([b.sizes(results[0], 0, axis), size, b.sizes(results[0], axis + 1)])
        results = [b(GatherElements(axis), y, b.expand(starts, shape)) for y in results]
    return [*map(batch.remove, results)]


@reads("max_unpool2d", "max_unpool3d")
def max_unpool(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    indices: Tensor,
    output_size: Sequence[Size],
    stride: Setting = 1,
    padding: Setting = 0,
) -> Tensor:
    from graphwright.ops.indexing import ScatterElements

    batch, sizes = Batch(b, x, spatial_rank(node) + 2), b.vector(output_size)
    x, indices = (flat_channels(b, batch.add(y)) for y in (x, indices))
    zeros = b.full([b.sizes(x, 0, 2), product(b, sizes)], 0, x.dtype)
    flat = b(ScatterElements(2), zeros, indices, x)
    return batch.remove(b.reshape(flat, [b.sizes(x, 0, 2), sizes]))
