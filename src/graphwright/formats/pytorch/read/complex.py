"""Complex numbers. `passes/complex.py` later turns them into real ones."""

from __future__ import annotations

from math import pi

from graphwright.dims import differ
from graphwright.errors import InvalidModel
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.complex import Part
from graphwright.ops.math import Cos, IsNaN, Sin
from graphwright.ops.support import complex_numbers as numbers


@reads("complex")
def complex_(b: Builder, node: TorchNode, real: Tensor, imag: Tensor) -> Tensor:
    return numbers.from_parts(b, real, imag)


@reads("polar")
def polar(b: Builder, node: TorchNode, radius: Tensor, angle: Tensor) -> Tensor:
    return numbers.from_parts(b, *(b.mul(radius, b(wave, angle)) for wave in (Cos(), Sin())))


@reads("view_as_complex", "view_as_complex_copy")
def view_as_complex(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    if not x.rank or differ(x.dims[-1], 2):
        raise InvalidModel(f"the last dim of {x.fact} is not 2")
    return numbers.from_pairs(b, x)


@reads("view_as_real", "view_as_real_copy")
def view_as_real(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return numbers.to_pairs(b, x)


@reads("real")
def real_part(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return x if x.dtype.is_real else b(Part(imaginary=False), x)


@reads("imag")
def imaginary_part(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return b(Part(imaginary=True), x)


@reads("conj", "conj_physical", "_conj", "_conj_copy", "_conj_physical")
def conjugate(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return numbers.conjugate(b, x)


@reads("angle")
def argument(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    if x.dtype.is_real:
        x = b.cast(x, node.result_type)
        return b.select(b(IsNaN(), x), x, b.mul(b.cast(b.less(x, 0), x.dtype), pi))
    from graphwright.ops.support.formulas import atan2

    return atan2(b, *reversed(numbers.parts(b, x)))


@reads("isreal")
def is_real(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    if x.dtype.is_real:
        return b.full(b.shape_of(x), True, DType.boolean)
    return b.equal(imaginary_part(b, node, x), 0)
