"""Bit packing: ONNX's Pack and Unpack, and helpers for unpacking low-bit weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import DType, Tensor, Weight
from graphwright.graph.weights import ArrayWeight, FileWeight, unpack
from graphwright.ops.elementwise import Floor, FloorMod
from graphwright.ops.onnx.base import OnnxDialectOp
from graphwright.ops.reductions import ReduceSum

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from graphwright.ops.builder import Builder

_CODES = {2: DType.u2, 4: DType.u4, 8: DType.u8}
_WORDS = {2: DType.u8, 12: DType.u32}  # keyed by ONNX type code


class Packing(OnnxDialectOp):
    """Base of Pack and Unpack. Each group of codes is one base-`radix` number in a bit stream."""

    axis: int = -1
    bits: int = 0
    radix: int = 0
    group_size: int = 0

    versions = (29,)

    @property
    def digits(self) -> tuple[int, int]:
        """The radix, and the number of codes per group."""
        if 1 <= self.bits <= 8 and not self.radix and not self.group_size:
            return 2**self.bits, 1
        in_range = not self.bits and 2 <= self.radix <= 256 and 1 <= self.group_size < 63
        if not in_range or self.radix**self.group_size >= 2**63:
            raise InvalidModel("it needs 1 to 8 bits, or a radix and a group size that fit in i64")
        return self.radix, self.group_size

    @property
    def width(self) -> int:
        """The number of bits per packed group."""
        radix, count = self.digits
        return int(radix**count - 1).bit_length()


class Pack(Packing):
    output_type: int = 2

    def build(self, b: Builder, x: Tensor) -> Tensor:
        if self.output_type not in _WORDS:
            raise InvalidModel(f"output_type is {self.output_type}, but must be uint8 or uint32")
        word = _WORDS[self.output_type]
        numbers = _numbers(b, b.cast(b.move_axis(x, self.axis, -1), DType.i64), *self.digits)
        words = _numbers(b, _digits(b, numbers, 2, self.width), 2, word.bits)
        return b.move_axis(b.cast(words, word), -1, self.axis)


class Unpack(Packing):
    def build(self, b: Builder, x: Tensor, count: Tensor) -> Tensor:
        bits = _digits(b, b.cast(b.move_axis(x, self.axis, -1), DType.i64), 2, x.dtype.bits)
        codes = _digits(b, _numbers(b, bits, 2, self.width), *self.digits)
        return b.move_axis(b.cast(b.slice(codes, -1, 0, count), DType.u8), -1, self.axis)


OPS = Pack, Unpack


def _digits(b: Builder, numbers: Tensor, radix: int, count: int) -> Tensor:
    """Expand each number on the last axis into `count` digits, least significant first."""
    shifted = b.div(b.unsqueeze(numbers, -1), b.constant(radix ** np.arange(count), DType.i64))
    shape = [b.sizes(numbers, 0, -1), b.mul(b.size(numbers, -1), count)]
    return b.reshape(b.apply(FloorMod(), shifted, radix), shape)


def _numbers(b: Builder, digits: Tensor, radix: int, count: int) -> Tensor:
    """The inverse of `_digits`. An incomplete last group is padded with zeros."""
    length, none = b.size(digits, -1), [0] * digits.rank
    numbers = b.div(b.add(length, count - 1), count)
    whole = b.pad(digits, none, [*none[1:], b.sub(b.mul(numbers, count), length)])
    groups = b.reshape(whole, [b.sizes(digits, 0, -1), numbers, count])
    terms = b.mul(groups, b.constant(radix ** np.arange(count), DType.i64))
    return b.reduce(ReduceSum, terms, [-1])


def unpacked(b: Builder, x: Tensor, bits: int) -> Tensor:
    """Unpack low-bit codes along the last axis, lowest bits first. A constant stays packed."""
    if bits not in _CODES or x.dtype is not DType.u8:
        raise Unsupported(f"{bits}-bit codes in {x.dtype} are not supported")
    if bits == 8:
        return x
    if x.weight is not None:
        return b.constant(_as_codes(x.weight, _CODES[bits]))
    codes = bit_fields(b, b.unsqueeze(b.cast(x, DType.f32), -1), bits, range(0, 8, bits))
    shape = [b.sizes(x, 0, -1), b.mul(b.size(x, -1), 8 // bits)]
    return b.cast(b.reshape(codes, shape), DType.u8)


def bit_fields(b: Builder, x: Tensor, bits: int, starts: ArrayLike) -> Tensor:
    """`x >> starts & (1 << bits) - 1` on integers held in f32, which is exact in every runtime."""
    shifted = b(Floor(), b.mul(x, b.constant(0.5 ** np.asarray(starts), DType.f32)))
    return b.sub(shifted, b.mul(b(Floor(), b.mul(shifted, 2.0**-bits)), 2**bits))


def _as_codes(weight: Weight, dtype: DType) -> Weight:
    count = 8 // dtype.bits
    shape = (*weight.shape[:-1], weight.shape[-1] * count)
    if isinstance(weight, FileWeight):
        return FileWeight(dtype, shape, weight.file, weight.offset)
    return ArrayWeight(unpack(weight.array().ravel(), dtype, weight.size * count).reshape(shape))
