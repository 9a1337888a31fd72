"""Complex numbers and Fourier transforms."""

from __future__ import annotations

from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import axis_in
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.complex import Complex, Part
from graphwright.ops.elementwise import Negative, Sqrt
from graphwright.ops.indexing import ScatterND
from graphwright.ops.signal import DFT
from graphwright.ops.support.windows import product


@reads("complex", "X Y")
def complex_(b: Builder, node: PaddleNode, real: Tensor, imaginary: Tensor) -> Tensor:
    return b(Complex(), real, imaginary)


@reads("real imag")
def part(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(Part(node.op_type == "imag"), x)


@reads("conj")
def conjugate(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return (
        x if x.dtype.is_real else b(Complex(), b(Part(False), x), b(Negative(), b(Part(True), x)))
    )


@reads("as_real")
def as_real(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b.stack([b(Part(False), x), b(Part(True), x)], -1)


@reads("as_complex")
def as_complex(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(Complex(), b.gather(x, 0, -1), b.gather(x, 1, -1))


@reads("fft_c2c fft_r2c fft_c2r")
def fft(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    """A real signal's spectrum is one-sided on the last of the axes."""
    *others, last = axes = [axis_in(x, axis) for axis in node.ints("axes")]
    is_forward, kind = node.flag("forward"), node.op_type.removeprefix("fft_")
    norm = node.choice("normalization", "", {"backward": 0, "ortho": 1, "forward": 2})
    # A real transform in the other direction is the usual one, with its complex side conjugated.
    if is_mirrored := kind != "c2c" and is_forward != (kind == "r2c"):
        x, is_forward, norm = conjugate(b, node, x), not is_forward, 2 - norm
    y = b.unsqueeze(x, -1) if kind == "r2c" else as_real(b, node, x)
    if kind != "c2r":
        y = b(DFT(last, not is_forward, kind == "r2c" and node.flag("onesided")), y)
    for axis in others:
        y = b(DFT(axis, not is_forward), y)
    if kind == "c2r":
        length = node.int("last_dim_size", 0)
        size = b.constant(length) if length else b.mul(b.sub(b.size(x, last), 1), 2)
        y = b(DFT(last, True, True), y, size)
    count = b.cast(product(b, b.gather(b.shape_of(y if kind == "c2r" else x), axes)), y.dtype)
    if norm:  # our inverse divides by the count, which is Paddle's "backward"
        factor = b(Sqrt(), count) if norm == 1 else count
        y = b.div(y, factor) if is_forward else b.mul(y, factor)
    y = b.squeeze(y, -1) if kind == "c2r" else as_complex(b, node, y)
    return conjugate(b, node, y) if is_mirrored else y


@reads("frame")
def frame(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    """Overlapping frames of the first axis or the last. Their index is the outermost axis."""
    length, hop, axis = node.int("frame_length"), node.int("hop_length"), node.int("axis", -1)
    starts, taps = (
        b.range(0, b.sub(b.size(x, axis), length - 1), hop),
        b.range(0, b.constant(length)),
    )
    slow, fast = (starts, taps) if axis == 0 else (taps, starts)
    return b.gather(x, b.add(b.unsqueeze(slow, 1), fast), axis)


@reads("overlap_add")
def overlap_add(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    """The inverse of `frame`, which sums the frames where they overlap."""
    hop, is_first = node.int("hop_length"), node.int("axis", -1) == 0
    frames = x if is_first else b.move_axis(b.move_axis(x, -2, 0), -1, 0)
    count, length = b.size(frames, 0), b.size(frames, 1)
    places = b.add(b.unsqueeze(b.mul(b.range(0, count), hop), 1), b.range(0, length))
    zeros = b.full([b.add(b.mul(b.sub(count, 1), hop), length), b.sizes(frames, 2)], 0, x.dtype)
    y = b(ScatterND("add"), zeros, b.unsqueeze(places, 2), frames)
    return y if is_first else b.move_axis(y, 0, -1)
