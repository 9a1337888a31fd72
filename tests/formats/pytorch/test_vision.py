"""torchvision's ops, against plain loops: its wheels do not load beside the CPU build of torch."""

from itertools import product
from math import ceil, floor, inf

import torch
from torch import Tensor
from torch.nn import functional

from tests.formats.pytorch.support import check_torch, randn
from tests.support.routes import needs_opset

REGIONS = torch.tensor([[0, 1.2, 2.3, 12.6, 9.1], [1, -3, 4.1, 30, 25], [1, 6.1, 6.1, 6.4, 6.3]])


def operator(function):
    return torch.library.custom_op(f"torchvision::{function.__name__}", function, mutates_args=())


@operator
def nms(dets: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    kept, areas = [], (dets[:, 2:] - dets[:, :2]).prod(1)
    for i in scores.argsort(descending=True, stable=True).tolist():
        sides = dets[kept, 2:].minimum(dets[i, 2:]) - dets[kept, :2].maximum(dets[i, :2])
        shared = sides.clamp(min=0).prod(1)
        if not (shared / (areas[kept] + areas[i] - shared)).double().gt(iou_threshold).any():
            kept.append(i)
    return torch.tensor(kept, dtype=torch.int64)


@nms.register_fake
def _(dets, scores, iou_threshold):
    return dets.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


def sample(image, y, x, padding):
    place = torch.tensor([[[[(2 * x + 1) / image.shape[2] - 1, (2 * y + 1) / image.shape[1] - 1]]]])
    return functional.grid_sample(image[None], place, "bilinear", padding, False).flatten()


def by_bins(x, rois, scale, size, pool):
    """`pool` gets an image, and for each axis the region's ends, the bin and the number of bins."""
    result = x.new_zeros(len(rois), x.shape[1], *size)
    for k, i, j in product(range(len(rois)), *map(range, size)):
        left, top, right, bottom = (rois[k, 1:] * scale).tolist()
        axes = (top, bottom, i, size[0]), (left, right, j, size[1])
        result[k, :, i, j] = pool(x[int(rois[k, 0])], axes)
    return result


def aligned_means(x, rois, scale, size, ratio, aligned):
    def places(start, stop, index, bins):
        width = (stop - start if aligned else max(stop - start, 1)) / bins
        count = ratio if ratio > 0 else ceil(width)
        return [start - aligned / 2 + width * (index + (n + 0.5) / count) for n in range(count)]

    def pool(image, axes):
        points = list(product(*(places(*axis) for axis in axes)))
        inside = [p for p in points if -1 <= p[0] <= x.shape[2] and -1 <= p[1] <= x.shape[3]]
        return sum(sample(image, *point, "border") for point in inside) / max(len(points), 1)

    return by_bins(x, rois, scale, size, pool)


def whole_pixels(x, rois, scale, size, extra, reduce):
    def pixels(start, stop, index, bins):
        start, stop = (int(end + (0.5 if end > 0 else -0.5)) for end in (start, stop))
        width = max(stop - start + extra, 1) / bins
        return slice(
            max(start + floor(index * width), 0), max(start + ceil((index + 1) * width), 0)
        )

    def pool(image, axes):
        patch = image[:, pixels(*axes[0]), pixels(*axes[1])]
        return reduce(patch, (1, 2)) if patch.numel() else 0

    return by_bins(x, rois, scale, size, pool)


def own_bins(every):
    count, _, *size = every.shape
    bins = size[0] * size[1]
    own = every.reshape(count, -1, bins, bins).diagonal(0, 2, 3).reshape(count, -1, *size)
    return own.clone(), own.int()


@operator
def roi_align(
    input: Tensor,
    rois: Tensor,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    sampling_ratio: int,
    aligned: bool,
) -> Tensor:
    size = pooled_height, pooled_width
    return aligned_means(input, rois, spatial_scale, size, sampling_ratio, aligned)


@operator
def ps_roi_align(
    input: Tensor,
    rois: Tensor,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    sampling_ratio: int,
) -> tuple[Tensor, Tensor]:
    size = pooled_height, pooled_width
    return own_bins(aligned_means(input, rois, spatial_scale, size, sampling_ratio, True))


@operator
def roi_pool(
    input: Tensor, rois: Tensor, spatial_scale: float, pooled_height: int, pooled_width: int
) -> tuple[Tensor, Tensor]:
    y = whole_pixels(input, rois, spatial_scale, (pooled_height, pooled_width), 1, torch.amax)
    return y, y.int()


@operator
def ps_roi_pool(
    input: Tensor, rois: Tensor, spatial_scale: float, pooled_height: int, pooled_width: int
) -> tuple[Tensor, Tensor]:
    size = pooled_height, pooled_width
    return own_bins(whole_pixels(input[..., :-1, :-1], rois, spatial_scale, size, 0, torch.mean))


def pooled(x, rois, scale, height, width, *_):
    return x.new_empty(rois.shape[0], x.shape[1], height, width)


roi_align.register_fake(pooled)
roi_pool.register_fake(lambda *args: (pooled(*args), pooled(*args).int()))
ps_roi_align.register_fake(lambda *args: own_bins(pooled(*args)))
ps_roi_pool.register_fake(lambda *args: own_bins(pooled(*args)))


@operator
def deform_conv2d(
    input: Tensor,
    weight: Tensor,
    offset: Tensor,
    mask: Tensor,
    bias: Tensor,
    stride_h: int,
    stride_w: int,
    pad_h: int,
    pad_w: int,
    dilation_h: int,
    dilation_w: int,
    groups: int,
    offset_groups: int,
    use_mask: bool,
) -> Tensor:
    assert groups == offset_groups == 1
    y = bias[:, None, None].repeat(len(input), 1, *offset.shape[2:])
    for n, i, j, u, v in product(*map(range, (len(y), *y.shape[2:], *weight.shape[2:]))):
        tap = u * weight.shape[3] + v
        down, across = offset[n, 2 * tap : 2 * tap + 2, i, j].tolist()
        row, column = i * stride_h - pad_h + u * dilation_h, j * stride_w - pad_w + v * dilation_w
        value = sample(input[n], row + down, column + across, "zeros")
        y[n, :, i, j] += weight[..., u, v] @ value * (mask[n, tap, i, j] if use_mask else 1)
    return y


@deform_conv2d.register_fake
def _(x, weight, offset, *_):
    return x.new_empty(x.shape[0], weight.shape[0], *offset.shape[2:])


def test_nms():
    def run(count):
        corners = randn(count, 2)
        return torch.cat([corners, corners + 2 + 2 * randn(count, 2, seed=1)], 1), randn(count)

    check_torch(lambda boxes, scores: nms(boxes, scores, 0.2), run(40), run(1), run(0))


def test_nms_at_its_threshold_and_of_masked_scores():
    def model(boxes, scores):
        return nms(boxes, scores.masked_fill(scores < 0, -inf), 0.6), nms(boxes, scores, 0.5)

    boxes = torch.tensor([[0.0, 0, 5, 1], [0, 0, 3, 1], [7, 0, 9, 1], [7, 0, 8, 1]])
    check_torch(model, (boxes, torch.tensor([3.0, 2, -1, 1])))


@needs_opset(16)
def test_an_empty_region_gives_zeros():
    rois = torch.tensor([[0.0, 0, 0, 0, 0], [0, 1, 2, 1, 4], [0, 1, 1, 3, 4]])
    check_torch(lambda x, rois: roi_align(x, rois, 1, 2, 2, 0, True), (randn(1, 2, 5, 5), rois))


@needs_opset(16)
def test_a_nearest_sample_is_reflected_before_it_is_rounded():
    def model(x, grid):
        return functional.grid_sample(x, grid, "nearest", "reflection", align_corners=False)

    places = torch.arange(-22, 22) / 4
    check_torch(model, (randn(1, 2, 4, 8), torch.stack([places, places.roll(3)], 1)[None, None]))


@needs_opset(16)
def test_region_pools():
    def model(x, rois):
        return (
            roi_align(x, rois, 0.5, 2, 3, -1, False),
            roi_align(x, rois, 0.5, 2, 3, 2, True),
            roi_pool(x, rois, 0.5, 2, 3)[0],
            ps_roi_align(x, rois, 0.5, 2, 3, -1)[0],
            ps_roi_pool(x, rois, 0.5, 2, 3)[0],
        )

    check_torch(model, *((randn(2, 12, 8, 9), REGIONS[:count]) for count in (3, 1)))


def test_deformable_convolution():
    def model(x, weight, offset, mask, bias):
        operands = x, weight, offset, mask, bias, 2, 1, 1, 0, 1, 2, 1, 1
        return deform_conv2d(*operands, True), deform_conv2d(*operands, False)

    shapes = (2, 3, 4, 5), (2, 3, 3, 2), (2, 12, 2, 3), (2, 6, 2, 3), (2,)
    check_torch(model, tuple(randn(*shape) for shape in shapes))
