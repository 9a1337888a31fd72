"""Spectra and long axes, where the runtimes' angles and positions in f32 lose digits."""

import torch
import torch.nn.functional as F

import graphwright
from tests.formats.pytorch.support import check_torch, randn, saved
from tests.support.routes import needs_opset


@needs_opset(17)
def test_fourier_transforms_whose_length_is_no_power_of_two():
    def model(x):
        z = torch.complex(x, x.flip(1))
        spectra = (
            torch.fft.rfft(x),
            torch.fft.fft(x.T, 701, 0),
            torch.fft.ifft(z, norm="ortho"),
            torch.stft(x, 400, 160, window=torch.hann_window(400), return_complex=True),
        )
        return *map(torch.view_as_real, spectra), torch.fft.irfft(z[:, :301])

    check_torch(model, (randn(2, 1000),), (randn(3, 1000),), tolerance=1e-5)


@needs_opset(17)
def test_the_phase_of_a_real_bin_is_never_minus_pi():
    def model(x):
        frames = torch.stft(x, 20, 10, center=False, return_complex=True)
        return frames.angle(), torch.fft.rfft(x).angle(), torch.fft.rfft2(x.view(-1, 6, 10)).angle()

    check_torch(model, (randn(8, 60),), (randn(3, 60),), tolerance=1e-3)


def test_a_fourier_transform_of_a_dynamic_length_gets_a_warning(tmp_path):
    path = saved(tmp_path, lambda x: torch.fft.rfft(x).abs(), (randn(300),), (randn(500),))
    assert any("power of two" in n for n in graphwright.convert(path, tmp_path / "m.xml").notes)


def test_the_windows_of_adaptive_pools():
    def model(x):
        return F.adaptive_avg_pool1d(x, 3001), *F.adaptive_max_pool1d(-x, 3001, True)

    check_torch(model, (torch.arange(16000.0).view(1, 1, -1) % 7,))
