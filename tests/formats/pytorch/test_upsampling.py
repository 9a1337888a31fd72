"""Upsampling, and sampling on a grid."""

from itertools import product

import pytest
import torch
from torch.nn.functional import affine_grid, grid_sample, interpolate

from tests.formats.pytorch.support import check_torch, randn

IMAGES = [(randn(*shape),) for shape in ((2, 2, 10, 21), (1, 2, 7, 9), (1, 2, 30, 4))]
TARGETS = [
    *({"scale_factor": scale} for scale in (2, 0.5, (1.7, 0.7), (1.1, 2.1))),
    *({"size": size} for size in ((1, 15), (3, 49))),
]
FILTERS = [
    {"mode": "nearest"},
    {"mode": "nearest-exact"},
    {"mode": "bilinear"},
    {"mode": "bicubic"},
    {"mode": "bilinear", "align_corners": True},
    {"mode": "bicubic", "antialias": True},
    {"mode": "bilinear", "antialias": True, "align_corners": True},
    {"mode": "lanczos", "antialias": True},
]


def test_dynamic_images():
    cases = [*product(TARGETS, FILTERS[:1]), *product(TARGETS[1:5:2], FILTERS[1:5])]
    cases += [(TARGETS[2], FILTERS[2]), (TARGETS[5], FILTERS[5])]
    check_torch(lambda x: [interpolate(x, **to, **how) for to, how in cases], *IMAGES)


def test_static_images():
    cases = list(product(TARGETS[3:5], FILTERS))
    check_torch(lambda x: [interpolate(x, **to, **how) for to, how in cases], IMAGES[1])


def test_nearest_picks_the_pixel_that_torch_does():
    def model(x, like):
        return [interpolate(x, like.shape[2:], mode=mode) for mode in ("nearest", "nearest-exact")]

    sizes = [(14, 6), *product((2, 3, 6, 14, 21, 26), range(1, 48, 3))]
    runs = [(randn(1, 1, 2, old), torch.zeros(1, 1, 3, new)) for old, new in sizes]
    check_torch(model, *runs)


def test_lines_volumes_and_explicit_scales():
    def model(x):
        return (
            interpolate(x[0], scale_factor=1.5, mode="linear"),
            interpolate(x[0], scale_factor=2**0.5),
            interpolate(x[None], scale_factor=2, mode="trilinear"),
            torch.ops.aten.upsample_bilinear2d(x, [9, 9], False, 2.0, None),
            interpolate((x > 0).to(torch.uint8), scale_factor=3),
        )

    check_torch(model, *IMAGES)


def test_whole_factors_need_one_layer():
    def model(x):
        return [interpolate(x, scale_factor=2, mode=mode) for mode in ("nearest", "bilinear")]

    assert check_torch(model, *IMAGES) == {"Interpolate": 2}


@pytest.mark.parametrize("align_corners", [False, True])
def test_grids(align_corners):
    def model(x, theta):
        grid = affine_grid(theta, [x.shape[0], 2, 5, 4], align_corners)
        outsides = ("reflection", "zeros", "border") if align_corners else ("zeros", "border")
        modes = zip(("bilinear", "nearest", "bicubic"), outsides, strict=False)
        row = affine_grid(theta, [x.shape[0], 2, 1, 4], align_corners)
        return row, [grid_sample(x, grid, *mode, align_corners) for mode in modes]

    check_torch(model, (*IMAGES[0], randn(2, 2, 3)))
