"""Complex tensors, and their real and imaginary parts."""

from __future__ import annotations

from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.complex import Complex, Part
from graphwright.ops.elementwise import Abs, Negative


def parts(b: Builder, z: Tensor) -> list[Tensor]:
    return [b(Part(imaginary), z) for imaginary in (False, True)]


def from_parts(b: Builder, real: Tensor, imaginary: Tensor) -> Tensor:
    """The parts broadcast, which those of a Complex node may not."""
    if real.shape is None or real.shape != imaginary.shape:
        real = b.expand(real, b.shape_of(imaginary))
        imaginary = b.expand(imaginary, b.shape_of(real))
    return b(Complex(), real, imaginary)


def to_pairs(b: Builder, z: Tensor) -> Tensor:
    """A real tensor with a new last axis, [real, imaginary]."""
    return b.stack(parts(b, z), -1)


def from_pairs(b: Builder, pairs: Tensor) -> Tensor:
    return b(Complex(), *(b.gather(pairs, index, -1) for index in (0, 1)))


def conjugate(b: Builder, z: Tensor) -> Tensor:
    if z.dtype.is_real:
        return z
    real, imaginary = parts(b, z)
    return b(Complex(), real, b(Negative(), imaginary))


def magnitude(b: Builder, z: Tensor) -> Tensor:
    """The absolute value of a real or a complex tensor."""
    if z.dtype.is_real:
        return b(Abs(), z)
    from graphwright.ops.support.formulas import hypot

    return hypot(b, *parts(b, z))
