"""Codes of a few bits each, packed into bytes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from graphwright.errors import Unsupported
from graphwright.graph import DType, Tensor, Weight
from graphwright.graph.weights import ArrayWeight, FileWeight, unpack
from graphwright.ops.elementwise import Floor

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from graphwright.ops.builder import Builder

_CODES = {2: DType.u2, 4: DType.u4, 8: DType.u8}


def unpacked(b: Builder, x: Tensor, bits: int) -> Tensor:
    """The codes in the bytes along the last axis, lowest bits first. A weight stays packed."""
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
    """`x >> starts & (1 << bits) - 1`, for whole numbers in f32, where every runtime is exact."""
    shifted = b(Floor(), b.mul(x, b.constant(0.5 ** np.asarray(starts), DType.f32)))
    return b.sub(shifted, b.mul(b(Floor(), b.mul(shifted, 2.0**-bits)), 2**bits))


def _as_codes(weight: Weight, dtype: DType) -> Weight:
    count = 8 // dtype.bits
    shape = (*weight.shape[:-1], weight.shape[-1] * count)
    if isinstance(weight, FileWeight):
        return FileWeight(dtype, shape, weight.file, weight.offset)
    return ArrayWeight(unpack(weight.array().ravel(), dtype, weight.size * count).reshape(shape))
