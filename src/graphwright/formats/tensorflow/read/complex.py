"""Complex numbers and Fourier transforms."""

from __future__ import annotations

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.formats.tensorflow.read.shape import transpose
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.complex import Part
from graphwright.ops.signal import DFT
from graphwright.ops.support import complex_numbers as numbers
from graphwright.ops.support import formulas

_RANKS = {"": 1, "2D": 2, "3D": 3}


@reads("Complex")
def complex_(b: Builder, node: TfNode, real: Tensor, imaginary: Tensor) -> Tensor:
    node.ignore("Tout")
    return numbers.from_parts(b, real, imaginary)


@reads("Real", "Imag")
def part(b: Builder, node: TfNode, z: Tensor) -> Tensor:
    node.ignore("Tout")
    return b(Part(imaginary=node.op_type == "Imag"), z)


@reads("ComplexAbs")
def magnitude(b: Builder, node: TfNode, z: Tensor) -> Tensor:
    node.ignore("Tout")
    return numbers.magnitude(b, z)


@reads("Angle")
def angle(b: Builder, node: TfNode, z: Tensor) -> Tensor:
    node.ignore("Tout")
    return formulas.atan2(b, *reversed(numbers.parts(b, z)))


@reads("Conj")
def conjugate(b: Builder, node: TfNode, z: Tensor) -> Tensor:
    return numbers.conjugate(b, z)


@reads("ConjugateTranspose")
def conjugate_transpose(b: Builder, node: TfNode, z: Tensor, perm: Tensor) -> Tensor:
    return transpose(b, node, conjugate(b, node, z), perm)


@reads(*(f"{kind}FFT{suffix}" for kind in ("", "I", "R", "IR") for suffix in _RANKS))
def transform(b: Builder, node: TfNode, x: Tensor, lengths: Tensor | None = None) -> Tensor:
    """An FFT over the last axes. A real signal's spectrum is one-sided on the innermost axis."""
    kind, _, suffix = node.op_type.partition("FFT")
    inverse, is_real, rank = "I" in kind, "R" in kind, _RANKS[suffix]
    signal = b.unsqueeze(x, -1) if kind == "R" else numbers.to_pairs(b, x)
    for place in range(rank) if inverse else reversed(range(rank)):
        op = DFT(x.rank - rank + place, inverse, onesided=is_real and place == rank - 1)
        signal = b(op, signal, b.gather(b.vector(lengths), place) if lengths else None)
    if kind == "IR":
        return b.squeeze(signal, -1)
    return numbers.from_pairs(b, signal)
