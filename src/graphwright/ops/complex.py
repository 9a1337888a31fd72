"""Ops that build and split complex numbers. No target has complex types, so a pass removes them."""

from __future__ import annotations

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import Array, DType
from graphwright.ops.elementwise import Elementwise, Unary

PART_TYPES = {DType.c64: DType.f32, DType.c128: DType.f64}


class Complex(Elementwise, conforms=True):
    """Builds a complex tensor from its real and imaginary parts."""

    def result_type(self, dtype: DType) -> DType:
        for whole, part in PART_TYPES.items():
            if dtype is part:
                return whole
        raise Unsupported(f"no complex type has parts of {dtype}")

    def evaluate(self, *inputs: Array) -> Array:
        pairs = np.stack(np.broadcast_arrays(*inputs), -1)
        return pairs.view(self.result_type(DType.of(pairs.dtype)).numpy)[..., 0]


class Part(Unary, conforms=True):
    imaginary: bool

    def result_type(self, dtype: DType) -> DType:
        if dtype is DType.dynamic:
            return dtype
        if dtype not in PART_TYPES:
            raise InvalidModel(f"{dtype} is not a complex type")
        return PART_TYPES[dtype]

    def evaluate(self, *inputs: Array) -> Array:
        return np.array(inputs[0].imag if self.imaginary else inputs[0].real)
