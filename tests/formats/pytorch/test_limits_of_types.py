"""Narrow integers, infinities and values at the ends of a type, where the runtimes differ."""

from itertools import product
from math import inf

import pytest
import torch
import torch.nn.functional as F

from tests.formats.pytorch.support import check_torch, randn
from tests.support.routes import needs_opset


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.int32])
def test_floor_division_does_not_overflow(dtype):
    limits = torch.iinfo(dtype)
    x = torch.tensor([limits.min + 1, -7, -1, 0, 8, limits.max], dtype=dtype)
    y = torch.tensor([3, 7, limits.min, -2, -3, -5], dtype=dtype)
    check_torch(lambda x, y: (x // 7, x // -7, x // 4, x // y), (x, y))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16])
def test_narrow_integers_run_in_every_runtime(dtype):
    def model(x):
        return (
            (x.clamp(5, 99), x.relu(), x.minimum(x.flip(0)), torch.where(x > 5, x, 1), x.argmax()),
            (F.pad(x, (1, 2), value=3), x.triu(), x.nonzero(), torch.einsum("ij,kj->ik", x, x)),
        )

    check_torch(model, (torch.tensor([[200, 100, 0], [7, 250, -9]]).to(dtype),))


def test_a_pool_keeps_the_infinities_of_a_mask():
    def model(x):
        masked = x.masked_fill(x < 0.5, -inf)
        return (
            (F.max_pool2d(masked, 2), F.max_pool2d(masked, 2, 1, 1, return_indices=True)),
            (F.max_pool1d(x[0].relu().log(), 2), F.adaptive_max_pool2d(masked, (2, 3))),
        )

    check_torch(model, (randn(1, 2, 4, 6),))


def test_padding_with_infinity_needs_no_second_pool():
    x = randn(1, 2, 4, 6)
    layers = check_torch(lambda x: F.max_pool2d(F.pad(x, (0, 1, 0, 1), value=-inf), 3, 2), (x,))
    assert layers["MaxPool"] == 1


def test_a_distant_sample_takes_the_border_or_zero():
    def model(x, grid):
        modes = product(("bilinear", "nearest", "bicubic"), ("border", "zeros"), (False, True))
        return [F.grid_sample(x, grid, *mode) for mode in modes]

    far = torch.tensor([-1e30, -1e10, -4.5, 0.3, 4.5, 1e10, 1e30])
    check_torch(model, (randn(1, 2, 3, 2), torch.cartesian_prod(far, far).view(1, 7, 7, 2)))


@needs_opset(19)
def test_a_cast_to_f8e4m3_saturates():
    def model(x):
        narrow = torch.empty_like(x, dtype=torch.float8_e4m3fn).copy_(-x)
        return x.to(narrow.dtype).float(), narrow.float(), (x.exp() + 1).type_as(narrow).float()

    check_torch(model, (torch.tensor([-1e9, -465, 0.3, 448, 470, 1e3]),))


def test_ldexp_takes_a_power_that_the_type_cannot_hold():
    x, exponents = torch.tensor([3e-38, 0, -3e38, 3]), torch.tensor([130, 200, -128, -1])
    check_torch(lambda x, n: x.ldexp(n), (x, exponents))


@needs_opset(18)
def test_other_extremes_keep_the_infinities_of_a_mask():
    def model(x, index):
        masked = x.masked_fill(x < 2, -inf)
        return (
            F.adaptive_max_pool2d(masked, 1),
            F.max_pool2d(F.pad(x, (0, 2, 2, 0), value=-inf), 2),
            F.max_pool2d(F.pad(x, (0, 1), value=-inf), 2, ceil_mode=True),
            x.scatter_reduce(3, index, masked, "amax", include_self=False),
            x.scatter_reduce(3, index, -masked, "amin", include_self=False),
        )

    x = randn(2, 8, 4, 4)
    check_torch(model, (x, (x > 0).long()))
