"""Complex numbers and Fourier transforms."""

import pytest
import torch
from torch import fft, view_as_real

import graphwright
from graphwright.errors import Unsupported
from tests.formats.pytorch.support import check_torch, randn, saved
from tests.support.routes import needs_opset


class Rotary(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.polar(torch.ones(64, 4), randn(64, 4)))

    def forward(self, x):
        pairs = torch.view_as_complex(x.reshape(*x.shape[:-1], 4, 2))
        turns = self.table[: x.shape[0]].view(x.shape[0], 1, 4)
        return view_as_real(pairs * turns).flatten(2)


def test_a_table_of_complex_weights():
    check_torch(Rotary(), *[(randn(n, 3, 8),) for n in (5, 1, 0)])


def test_complex_arithmetic():
    def model(x, y):
        z = torch.complex(x, y)
        complexes = (
            *(z * x, z / (z + 2j), z.conj() - 1, (1j * x).exp(), z**2, z.sgn(), z.sum(0)),
            *(torch.polar(x.abs(), y), torch.where(x > 0, z, 0), z.mH.clone(), torch.ones_like(z)),
        )
        reals = z.real, z.imag, z.abs(), z.angle(), z.var(), z.norm(), z.isreal(), z.isfinite()
        return reals, [view_as_real(w) for w in complexes]

    check_torch(model, (randn(2, 3), randn(3)))


@pytest.mark.parametrize("core", [False, True])
@needs_opset(17)
def test_transforms_of_dynamic_sizes(core):
    def model(x):
        spectrum = fft.rfft2(x, norm="ortho")
        complexes = spectrum, fft.fft(x, 4, 0), fft.ifftn(spectrum, norm="forward"), fft.ihfft(x)
        reals = fft.irfft2(spectrum, x.shape), fft.hfft(spectrum), fft.fftshift(x), fft.ifftshift(x)
        return reals, [view_as_real(z.resolve_conj()) for z in complexes]

    check_torch(model, (randn(5, 6),), (randn(8, 9),), core=core)


@needs_opset(17)
def test_spectrograms_and_their_inverses():
    def model(x):
        window = torch.hann_window(12)
        z = torch.stft(x, 16, 5, 12, window, return_complex=True)
        both = torch.stft(
            x[0], 8, center=False, normalized=True, onesided=False, return_complex=True
        )
        return (
            (z.abs() ** 2, view_as_real(both), torch.istft(z, 16, 5, 12, window)),
            torch.istft(both, 8, center=False, normalized=True),
            x * fft.fftfreq(5, 0.5).max() * fft.rfftfreq(6).sum(),
        )

    check_torch(model, (randn(2, 40),))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: torch.linalg.eigvals(x).real, r"(?s)linalg_eigvals.*unknown"),
        (lambda x: torch.complex(x, x).tan().real, "not supported for complex numbers"),
    ],
)
def test_what_cannot_be_split_is_named(tmp_path, function, reason):
    with pytest.raises(Unsupported, match=reason):
        graphwright.convert(saved(tmp_path, function, (randn(3, 3),)), tmp_path / "out.onnx")
