"""Element types, named as OpenVINO names them."""

from __future__ import annotations

from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from graphwright.errors import Unsupported


class DType(Enum):
    """An element type, such as `DType.f32`.

    Each member holds its kind, its width in bits, and its name in NumPy or ml_dtypes.
    """

    boolean = "bool", 8, "bool"
    f64 = "float", 64, "float64"
    f32 = "float", 32, "float32"
    f16 = "float", 16, "float16"
    bf16 = "float", 16, "ml_dtypes.bfloat16"
    f8e4m3 = "float", 8, "ml_dtypes.float8_e4m3fn"
    f8e4m3fnuz = "float", 8, "ml_dtypes.float8_e4m3fnuz"
    f8e5m2 = "float", 8, "ml_dtypes.float8_e5m2"
    f8e5m2fnuz = "float", 8, "ml_dtypes.float8_e5m2fnuz"
    f8e8m0 = "float", 8, "ml_dtypes.float8_e8m0fnu"
    f6e2m3 = "float", 6, "ml_dtypes.float6_e2m3fn"
    f6e3m2 = "float", 6, "ml_dtypes.float6_e3m2fn"
    f4e2m1 = "float", 4, "ml_dtypes.float4_e2m1fn"
    nf4 = "codes", 4, "V1"  # indices into a table of floats; NumPy has no arithmetic for them
    i64 = "signed", 64, "int64"
    i32 = "signed", 32, "int32"
    i16 = "signed", 16, "int16"
    i8 = "signed", 8, "int8"
    i4 = "signed", 4, "ml_dtypes.int4"
    i2 = "signed", 2, "ml_dtypes.int2"
    u64 = "unsigned", 64, "uint64"
    u32 = "unsigned", 32, "uint32"
    u16 = "unsigned", 16, "uint16"
    u8 = "unsigned", 8, "uint8"
    u4 = "unsigned", 4, "ml_dtypes.uint4"
    u2 = "unsigned", 2, "ml_dtypes.uint2"
    c64 = "complex", 64, "complex64"
    c128 = "complex", 128, "complex128"
    string = "string", 64, "object"  # arrays of `str`
    list = "list", 0, ""
    optional = "optional", 0, ""
    opaque = "opaque", 0, ""
    dynamic = "unknown", 0, ""  # the output of an unknown op

    __hash__ = object.__hash__

    def __init__(self, kind: str, bits: int, numpy_name: str) -> None:
        self.bits = bits
        self.is_float = kind == "float"
        self.is_integer = kind in ("signed", "unsigned")
        self.is_unsigned = kind == "unsigned"
        self.is_integral = self.is_integer or kind == "bool"
        self.is_real = self.is_integral or self.is_float
        self.is_native = bool(numpy_name) and "." not in numpy_name
        self._numpy_name = numpy_name

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self.is_native:
            return np.dtype(self._numpy_name)
        if not self._numpy_name:
            raise Unsupported(f"a tensor's element type is needed, but the type is {self}")
        import ml_dtypes  # slow to import, and most models do not need it

        dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, self._numpy_name.partition(".")[2]))
        return dtype

    @cached_property
    def limits(self) -> tuple[int, int]:
        """The lowest and highest value of an integer or boolean type."""
        if not self.is_integer:
            return 0, 1
        if self.is_unsigned:
            return 0, (1 << self.bits) - 1
        return -(1 << self.bits - 1), (1 << self.bits - 1) - 1

    @staticmethod
    def of(dtype: np.dtype[Any]) -> DType:
        found = _BY_NUMPY_TYPE.get(dtype.type)
        if found is None:
            found = DType.string if dtype.kind in "US" else _BY_NUMPY_NAME.get(dtype.name)
            if found is None:
                raise Unsupported(f"the element type {dtype} is not supported")
            if found is not DType.nf4:  # np.void is also the type of every structured dtype
                _BY_NUMPY_TYPE[dtype.type] = found
        return found

    def __str__(self) -> str:
        return self._name_

    __repr__ = __str__


_BY_NUMPY_NAME = {dtype._numpy_name.rpartition(".")[2]: dtype for dtype in DType}
_BY_NUMPY_NAME["void8"] = DType.nf4
_BY_NUMPY_TYPE: dict[type, DType] = {}
