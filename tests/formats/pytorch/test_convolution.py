"""Convolutions, pools, and the ops that rearrange an image."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from graphwright.errors import Unsupported
from tests.formats.pytorch.support import Function, check_torch, randn
from tests.support.routes import needs_opset

aten = torch.ops.aten
IMAGES = [(randn(*shape),) for shape in ((2, 4, 14, 18), (1, 4, 11, 12), (3, 4, 12, 13))]


@pytest.mark.parametrize("core", [False, True])
def test_convolutions(core):
    torch.manual_seed(0)
    layers = [
        nn.Conv2d(4, 6, (2, 4), padding="same", dilation=(3, 1), groups=2),
        nn.Conv2d(4, 2, 3, stride=(2, 3), padding=(0, 2), bias=False),
        nn.ConvTranspose2d(4, 2, 3, stride=2, padding=1, output_padding=(1, 0), groups=2),
        nn.ConvTranspose2d(4, 2, 2, padding=(0, 1), output_padding=2, dilation=3),
    ]
    line, volume = nn.Conv1d(4, 2, 3, padding="valid"), nn.ConvTranspose3d(1, 2, 2, stride=2)

    def model(x):
        whole = [layer(x) for layer in layers]
        return *whole, layers[1](x[0]), line(x[0, :, 0]), volume(x.unsqueeze(1))

    check_torch(Function(model, *layers, line, volume), *IMAGES, core=core)


@pytest.mark.parametrize("core", [False, True])
def test_a_transposed_convolution_to_a_dynamic_output_size(core):
    torch.manual_seed(0)
    down, up = nn.Conv2d(4, 2, 3, (2, 3), 1), nn.ConvTranspose2d(2, 4, 3, (2, 3), 1)
    model = Function(lambda x: up(down(x), output_size=x.shape) + x, down, up)
    check_torch(model, *IMAGES, (randn(2, 4, 9, 14),), core=core)


def test_low_level_convolutions():
    def model(x, w, bias):
        settings = [2], [1], [1], False, [0], 1, False, False, True, True
        return aten._convolution(x, w, bias, *settings), torch.conv_tbc(
            x, w.permute(2, 0, 1), w[0, :, 0], 1
        )

    check_torch(model, (randn(4, 3, 5), randn(5, 3, 2), randn(5)))


def test_pools():
    def model(x):
        return (
            functional.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
            functional.max_pool2d(x[0], 2, dilation=2),
            functional.max_pool1d(x[:, 0], 3, return_indices=True),
            functional.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
            functional.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
            functional.avg_pool2d(x, (2, 3), padding=1, ceil_mode=True, divisor_override=5),
            functional.avg_pool3d(x.unsqueeze(1), 2),
        )

    # Export would bound the sizes by whether the last window is dropped.
    check_torch(model, IMAGES[0], (randn(1, 4, 14, 18),))
    check_torch(model, IMAGES[1])


def test_adaptive_pools():
    def model(x):
        return (
            functional.adaptive_avg_pool2d(x, (5, 7)),
            functional.adaptive_avg_pool2d(x, 1),
            functional.adaptive_avg_pool2d(x[0], (None, 23)),
            functional.adaptive_max_pool2d(x, (5, 23), return_indices=True),
            functional.adaptive_max_pool2d(x, 1),
            functional.adaptive_max_pool1d(x[0], 1, return_indices=True),
        )

    check_torch(model, *IMAGES)


def test_adaptive_pools_with_equal_windows_are_plain_pools():
    def model(x):
        most = functional.adaptive_max_pool2d(x, (7, 6), return_indices=True)
        return most, functional.adaptive_avg_pool2d(x, (2, 9))

    layers = check_torch(model, IMAGES[0])
    assert (layers["MaxPool"], layers["AvgPool"]) == (1, 1)


def test_unpooling_and_fractional_pools():
    def model(x, samples):
        y, indices = functional.max_pool2d(x, 2, return_indices=True)
        return (
            functional.max_unpool2d(y, indices, 2, output_size=x.shape[2:]),
            aten.fractional_max_pool2d(x, [2, 3], [5, 4], samples[..., :2]),
            aten.fractional_max_pool3d(x.unsqueeze(1), [2, 2, 3], [2, 1, 4], samples[:, :1]),
        )

    check_torch(model, (IMAGES[0][0], randn(2, 4, 3).sigmoid()))


@needs_opset(16)
def test_patches_and_shuffles():
    def model(x):
        settings = {"kernel_size": (2, 3), "dilation": (2, 1), "padding": (1, 0), "stride": 2}
        patches, fine = functional.unfold(x, **settings), functional.pixel_shuffle(x, 2)
        return (
            patches,
            functional.fold(patches, x.shape[2:], **settings),
            functional.pixel_shuffle(x[0], 2),
            functional.pixel_unshuffle(fine[None] + 1, 2),
            functional.channel_shuffle(x, 2),
        )

    check_torch(model, *IMAGES)


def test_integer_images():
    def model(x):
        return functional.max_pool2d(x, 2), functional.pixel_shuffle(x, 2)

    check_torch(model, ((IMAGES[1][0] * 1000).long(),))


def test_a_convolution_of_integers_is_refused():
    ones = torch.ones(1, 1, 3, dtype=torch.int64)
    with pytest.raises(Unsupported, match="convolves i64"):
        check_torch(lambda x, w: functional.conv1d(x, w), (ones, ones))
