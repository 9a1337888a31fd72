"""Dequantising weights in GGUF's block formats."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import Array, DType, Tensor
from graphwright.ops.onnx.base import OnnxDialectOp, float_type
from graphwright.ops.onnx.packing import bit_fields

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

_IQ4_LEVELS = -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113
_DOUBLED_FP4_LEVELS = 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12


class DequantizePacked(OnnxDialectOp):
    format: str = ""
    shape: tuple[int, ...] = ()
    output_dtype: int = 1

    versions = (29,)

    def decompresses(self, *inputs: object) -> bool:
        return True

    def build(self, b: Builder, x: Tensor) -> Tensor:
        to = float_type(self.output_dtype, DType.f32)
        if 0 in self.shape:
            return b.full(self.shape, 0, to)
        if self.format not in _FORMATS:
            raise Unsupported(f"the format {self.format!r} is not supported")
        elements, length, decode = _FORMATS[self.format]
        if not self.shape or min(self.shape) < 0 or self.shape[-1] % elements:
            raise InvalidModel(f"the shape {list(self.shape)} must end in a multiple of {elements}")
        count = prod(self.shape) // elements
        blocks = _Blocks(b, b.cast(b.reshape(x, [count, length]), DType.f32))
        return b.cast(b.reshape(decode(b, blocks), self.shape), to)


OPS = (DequantizePacked,)


class _Blocks:
    """Decodes fields of all blocks at once. Each result is a matrix with one row per block."""

    def __init__(self, b: Builder, octets: Tensor) -> None:
        self._b, self._octets = b, octets

    def octets(self, start: int, count: int) -> Tensor:
        return self._b.slice(self._octets, 1, start, start + count)

    def signed(self, start: int, count: int) -> Tensor:
        return _looked_up(self._b, np.arange(256).astype(np.int8), self.octets(start, count))

    def half(self, start: int) -> Tensor:
        """Decode the finite fp16 value at byte `start`."""
        b, low, high = self._b, self.octets(start, 1), self.octets(start + 1, 1)
        heads = np.arange(64)  # the sign and the exponent
        bases = (heads << 10).astype(np.uint16).view(np.float16)
        units = np.where(heads < 32, 1, -1) * 2.0 ** (np.maximum(heads % 32, 1) - 25)
        head = bit_fields(b, high, 6, 2)
        fraction = b.add(low, b.mul(bit_fields(b, high, 2, 0), 256))
        return b.add(_looked_up(b, bases, head), b.mul(fraction, _looked_up(b, units, head)))

    def codes(self, start: int, count: int, bits: int, group: int) -> Tensor:
        """Unpack `bits`-wide codes: per `group` bytes, all lowest fields first, then the next."""
        b = self._b
        groups = b.reshape(self.octets(start, count), [-1, count // group, 1, group])
        fields = bit_fields(b, groups, bits, np.arange(0, 8, bits)[:, None])
        return b.reshape(fields, [-1, count * 8 // bits])


def _looked_up(b: Builder, table: Array | tuple[int, ...], indices: Tensor) -> Tensor:
    return b.gather(b.constant(table, DType.f32), b.cast(indices, DType.i32))


def _joined(b: Builder, low: Tensor, high: Tensor) -> Tensor:
    """Combine a low nibble with the higher bits: `low | high << 4`."""
    return b.add(low, b.mul(high, 16))


def _small_block(b: Builder, blocks: _Blocks, *, bits: int, has_minimum: bool) -> Tensor:
    start = 4 if has_minimum else 2
    codes = blocks.codes(start + 4 * (bits - 4), 16, 4, 16)
    if bits == 5:
        codes = _joined(b, codes, blocks.codes(start, 4, 1, 1))
    if has_minimum:
        return b.add(b.mul(blocks.half(0), codes), blocks.half(2))
    return b.mul(blocks.half(0), b.sub(codes, 2 ** (bits - 1)))


def _bytes_block(b: Builder, blocks: _Blocks, *, start: int) -> Tensor:
    return b.mul(blocks.half(0), blocks.signed(start, 32))


def _iq4_block(b: Builder, blocks: _Blocks) -> Tensor:
    return b.mul(blocks.half(0), _looked_up(b, _IQ4_LEVELS, blocks.codes(2, 16, 4, 16)))


def _mxfp4_block(b: Builder, blocks: _Blocks) -> Tensor:
    halved_scale = _looked_up(b, 2.0 ** np.arange(-128, 128), blocks.octets(0, 1))
    return b.mul(halved_scale, _looked_up(b, _DOUBLED_FP4_LEVELS, blocks.codes(1, 16, 4, 16)))


def _super_block(b: Builder, blocks: _Blocks, *, bits: int) -> Tensor:
    """A Q4_K or Q5_K super-block: 8 sub-blocks of 32 codes, each with a 6-bit scale and min."""

    def factors(which: int) -> Tensor:
        own, shared = blocks.octets(4 + 4 * which, 4), blocks.octets(12, 4)
        later = _joined(b, bit_fields(b, shared, 4, 4 * which), bit_fields(b, own, 2, 6))
        codes = b.concat([bit_fields(b, own, 6, 0), later], 1)
        return b.unsqueeze(b.mul(blocks.half(2 * which), codes), 2)

    codes = blocks.codes(16 + 32 * (bits - 4), 128, 4, 32)
    if bits == 5:
        codes = _joined(b, codes, blocks.codes(16, 32, 1, 32))
    return b.sub(b.mul(factors(0), b.reshape(codes, [-1, 8, 32])), factors(1))


def _six_bit_block(b: Builder, blocks: _Blocks) -> Tensor:
    codes = b.sub(_joined(b, blocks.codes(0, 128, 4, 64), blocks.codes(128, 64, 2, 32)), 32)
    scales = b.unsqueeze(b.mul(blocks.half(208), blocks.signed(192, 16)), 2)
    return b.mul(scales, b.reshape(codes, [-1, 16, 16]))


# For each format: elements per block, bytes per block, and the decoder.
_FORMATS: dict[str, tuple[int, int, Callable[[Builder, _Blocks], Tensor]]] = {
    "gguf:q4_0": (32, 18, partial(_small_block, bits=4, has_minimum=False)),
    "gguf:q4_1": (32, 20, partial(_small_block, bits=4, has_minimum=True)),
    "gguf:q5_0": (32, 22, partial(_small_block, bits=5, has_minimum=False)),
    "gguf:q5_1": (32, 24, partial(_small_block, bits=5, has_minimum=True)),
    "gguf:q8_0": (32, 34, partial(_bytes_block, start=2)),
    "gguf:q8_1": (32, 36, partial(_bytes_block, start=4)),
    "gguf:iq4_nl": (32, 18, _iq4_block),
    "gguf:mxfp4": (32, 17, _mxfp4_block),
    "gguf:q4_k": (256, 144, partial(_super_block, bits=4)),
    "gguf:q5_k": (256, 176, partial(_super_block, bits=5)),
    "gguf:q6_k": (256, 210, _six_bit_block),
}
