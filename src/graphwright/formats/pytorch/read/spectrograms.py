"""The short-time Fourier transform, its inverse, and window functions."""

from __future__ import annotations

from functools import reduce
from math import sqrt, tau
from typing import Literal

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.read.fourier import as_signal, transformed
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.complex import PART_TYPES
from graphwright.ops.elementwise import Abs, Exp, Sqrt
from graphwright.ops.math import Cos
from graphwright.ops.signal import STFT, with_real_bins
from graphwright.ops.slicing import PadMode
from graphwright.ops.support.complex_numbers import from_pairs

_PAD_MODES: dict[str, PadMode] = {
    "circular": "wrap",
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
}
_MOST_OVERLAPS = 1024  # frames that cover one sample; each takes three nodes


@reads("stft")
def short_time_transform(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool | None = None,
    pad_mode: Literal["circular", "constant", "reflect", "replicate"] = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: Literal[False] | None = None,
) -> Tensor:
    signal = as_signal(b, x if x.rank == 2 else b.unsqueeze(x, 0))
    if node.call.overload == "center" if center is None else center:
        margins = [0, n_fft // 2, 0]
        signal = b.pad(signal, margins, margins, mode=_PAD_MODES[pad_mode])
    hop, window = _hop(n_fft, hop_length), _frame_window(b, window, win_length, n_fft, signal.dtype)
    window = b.mul(window, 1 / sqrt(n_fft)) if normalized else window
    op = STFT(x.dtype.is_real if onesided is None else onesided)
    pairs = b.transpose(b(op, signal, b.constant(hop), window), (0, 2, 1, 3))
    pairs = with_real_bins(b, pairs, {1: n_fft}) if x.dtype.is_real else pairs
    pairs = pairs if x.rank == 2 else b.squeeze(pairs, 0)
    return pairs if node.result_type.is_real else from_pairs(b, pairs)


@reads("istft")
def inverse_short_time_transform(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: Size | None = None,
    return_complex: Literal[False] = False,
) -> Tensor:
    """A real result needs only the first half of a spectrum, so `onesided` changes nothing."""
    if x.dtype not in PART_TYPES:
        raise InvalidModel("its input is not complex")
    spectra, power = b.move_axis(x, -2, -1), 0.5 if normalized else 1
    frames = transformed(b, spectra, [-1], [n_fft], inverse=True, onesided=True, power=power)
    hop, window = _hop(n_fft, hop_length), _frame_window(b, window, win_length, n_fft, frames.dtype)
    weights = b.expand(b.mul(window, window), b.sizes(frames, -2))
    sums = [_overlap_added(b, part, n_fft, hop) for part in (b.mul(frames, window), weights)]
    start = n_fft // 2 if center else 0
    stop = (-start or None) if length is None else b.add(length, start)
    signal = b.div(*(b.slice(total, -1, start, stop) for total in sums))
    if length is None:
        return signal
    before = [0] * signal.rank
    return b.pad(signal, before, [*before[1:], b.sub(length, b.size(signal, -1))])


@reads("hann_window", "hamming_window", "blackman_window")
def cosine_window(
    b: Builder,
    node: TorchNode,
    window_length: Size,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    dtype: DType | None = None,
) -> Tensor:
    weights = {"hann_window": (0.5, -0.5), "blackman_window": (0.42, -0.5, 0.08)}
    offset, *others = weights.get(node.op_type, (alpha, -beta))
    phases = _phases(b, node, window_length, periodic)
    total = b.constant(offset, phases.dtype)
    for k, weight in enumerate(others, 1):
        total = b.add(total, b.mul(b(Cos(), b.mul(phases, k * tau)), weight))
    return b.select(b.equal(window_length, 1), 1, total)


@reads("bartlett_window", "kaiser_window")
def window_of_distance(
    b: Builder,
    node: TorchNode,
    window_length: Size,
    periodic: bool = True,
    beta: float = 12,
    dtype: DType | None = None,
) -> Tensor:
    distances = b(Abs(), b.sub(b.mul(_phases(b, node, window_length, periodic), 2), 1))
    if node.op_type == "bartlett_window":
        return b.select(b.equal(window_length, 1), 1, b.sub(1, distances))
    from graphwright.ops.support.special_functions import scaled_bessel

    peak = b.constant(abs(beta), distances.dtype)
    heights = b.mul(b(Sqrt(), b.mul(b.sub(1, distances), b.add(1, distances))), peak)
    ratios = b.div(scaled_bessel(b, heights, 0), scaled_bessel(b, peak, 0))
    return b.select(b.equal(window_length, 1), 1, b.mul(ratios, b(Exp(), b.sub(heights, peak))))


def _phases(b: Builder, node: TorchNode, length: Size, periodic: bool) -> Tensor:
    """Each point's place in the window, from 0 to 1. A periodic window stops short of 1."""
    period = b.maximum(b.sub(length, int(not periodic)), 1)
    return b.div(b.cast(b.range(0, length), node.result_type), b.cast(period, node.result_type))


def _hop(n_fft: int, hop_length: int | None) -> int:
    hop = n_fft // 4 if hop_length is None else hop_length
    if min(hop, n_fft) < 1:
        raise InvalidModel(f"its frames have the length {n_fft}, and the step {hop}")
    return hop


def _frame_window(
    b: Builder, window: Tensor | None, length: int | None, n_fft: int, dtype: DType
) -> Tensor:
    """The window, or else ones, in the middle of a frame."""
    length = n_fft if length is None else length
    if window and not window.dtype.is_real:
        raise Unsupported("its window is complex")
    window = b.cast(window, dtype) if window else b.full([length], 1, dtype)
    spare = n_fft - length
    return b.pad(window, [spare // 2], [spare - spare // 2]) if spare else window


def _overlap_added(b: Builder, frames: Tensor, width: int, hop: int) -> Tensor:
    """`[..., frames, width]` as one signal. Each frame is cut into pieces that are a hop long."""
    count, batch = -(-width // hop), [0] * (frames.rank - 2)
    if count > _MOST_OVERLAPS:
        raise Unsupported(f"more than {_MOST_OVERLAPS} of its frames overlap")
    pieces = b.split(frames, -1, [min(hop, width - k * hop) for k in range(count)])
    placed = [
        b.pad(piece, [*batch, k, 0], [*batch, count - 1 - k, max((k + 1) * hop - width, 0)])
        for k, piece in enumerate(pieces)
    ]
    total = reduce(b.add, placed)
    signal = b.reshape(total, [b.sizes(total, 0, -2), b.mul(b.size(total, -2), hop)])
    return b.slice(signal, -1, None, width - count * hop or None)
