"""Fourier transforms. Inside one, a signal's last axis is [real] or [real, imaginary]."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Literal, TypeAlias

from graphwright.errors import InvalidModel
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import as_type, axes_for
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.complex import PART_TYPES
from graphwright.ops.elementwise import Power
from graphwright.ops.indexing import Roll
from graphwright.ops.signal import DFT, with_real_bins
from graphwright.ops.support.axes import resolve_axes
from graphwright.ops.support.complex_numbers import conjugate, from_pairs, to_pairs

Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
Code: TypeAlias = Literal[0, 1, 2]  # twice the power of the length that divides the result

_FORWARD_POWERS = {None: 0, "backward": 0, "ortho": 0.5, "forward": 1}
_KINDS = "fft", "ifft", "rfft", "irfft", "hfft", "ihfft"


def as_signal(b: Builder, x: Tensor) -> Tensor:
    return b.unsqueeze(x, -1) if x.dtype.is_real else to_pairs(b, x)


def transformed(
    b: Builder,
    x: Tensor,
    axes: Sequence[int],
    lengths: Sequence[Size | None] = (),
    *,
    inverse: bool = False,
    onesided: bool = False,
    power: float,
) -> Tensor:
    """The transform over `axes`, divided by this power of the count of its points.

    If `onesided`, the signal is real, and the spectrum is halved along the last of the axes.
    """
    if not axes:
        return x
    signal, counts = as_signal(b, x), {}
    steps = list(zip(resolve_axes(axes, x.rank), lengths or [None] * len(axes), strict=True))
    for step in steps if inverse else reversed(steps):
        axis, length = step
        op = DFT(axis, inverse, onesided and step is steps[-1])
        given, length = signal, None if length is None else as_type(b, length, DType.i64)
        signal = b(op, signal, length)
        counts[axis] = length or b.size(signal if inverse else given, axis)
    if x.dtype.is_real and not inverse:
        signal = with_real_bins(b, signal, counts)
    if power != inverse:  # an inverse DFT has divided by the count already
        count = b.cast(reduce(b.mul, counts.values()), signal.dtype)
        signal = b.mul(signal, b.apply(Power(), count, inverse - power))
    return b.squeeze(signal, -1) if inverse and onesided else from_pairs(b, signal)


@reads(*(f"fft_{kind}" for kind in _KINDS))
def along_one_axis(
    b: Builder, node: TorchNode, x: Tensor, n: Size | None = None, dim: int = -1, norm: Norm = None
) -> Tensor:
    return along_axes(b, node, x, None if n is None else [n], [dim], norm)


@reads(*(f"fft_{kind}2" for kind in _KINDS))
def along_two_axes(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    s: Sequence[Size] | None = None,
    dim: Sequence[int] = (-2, -1),
    norm: Norm = None,
) -> Tensor:
    return along_axes(b, node, x, s, dim, norm)


@reads(*(f"fft_{kind}n" for kind in _KINDS))
def along_axes(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    s: Sequence[Size] | None = None,
    dim: Sequence[int] | None = None,
    norm: Norm = None,
) -> Tensor:
    """`hfft` is `irfft` of the conjugate, and `ihfft` is the conjugate of `rfft`."""
    kind = node.op_type.removeprefix("fft_").partition("fft")[0]
    axes = range(-(x.rank if s is None else len(s)), 0) if dim is None else dim
    if s is not None and len(s) != len(axes):
        raise InvalidModel(f"it has {len(s)} sizes for {len(axes)} axes")
    power = 1 - _FORWARD_POWERS[norm] if "i" in kind else _FORWARD_POWERS[norm]
    real = PART_TYPES.get(node.result_type, node.result_type)
    x = b.cast(x, real) if x.dtype.is_real else x
    if kind in ("ir", "h") and x.dtype.is_real:
        x = b.cast(x, DType.c128 if real is DType.f64 else DType.c64)
    y = transformed(
        b,
        conjugate(b, x) if kind == "h" else x,
        axes,
        [None if n == -1 else n for n in s or ()],
        inverse=kind in ("i", "ir", "h"),
        onesided=kind not in ("", "i"),
        power=power,
    )
    return conjugate(b, y) if kind == "ih" else y


@reads("_fft_c2c", "_fft_r2c")
def to_complex(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    dim: Sequence[int],
    normalization: Code,
    forward: bool = True,
    onesided: bool = False,
) -> Tensor:
    return transformed(b, x, dim, inverse=not forward, onesided=onesided, power=normalization / 2)


@reads("_fft_c2r")
def to_real(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    dim: Sequence[int],
    normalization: Code,
    last_dim_size: Size,
) -> Tensor:
    lengths = [*(None for _ in dim[1:]), last_dim_size]
    return transformed(b, x, dim, lengths, inverse=True, onesided=True, power=normalization / 2)


@reads("fft_fftshift", "fft_ifftshift")
def shift(b: Builder, node: TorchNode, x: Tensor, dim: Sequence[int] | None = None) -> Tensor:
    axes = () if dim == () else axes_for(x, dim)
    divisor = 2 if node.op_type == "fft_fftshift" else -2
    for axis in axes:
        x = b(Roll((axis,)), x, b.vector(b.div(b.size(x, axis), divisor)))
    return x


@reads("fft_fftfreq", "fft_rfftfreq")
def frequencies(
    b: Builder, node: TorchNode, n: int, d: float = 1, dtype: DType | None = None
) -> Tensor:
    if node.op_type == "fft_rfftfreq":
        cycles = b.range(0, n // 2 + 1)
    else:
        cycles = b.concat([b.range(0, (n + 1) // 2), b.range(-(n // 2), 0)], 0)
    return b.div(b.cast(cycles, node.result_type), n * d)
