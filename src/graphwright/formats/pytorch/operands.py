"""torch's rules for operands: type promotion, Python numbers, and `dim` arguments."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import TypeAlias

import numpy as np

from graphwright.errors import InvalidModel
from graphwright.formats.pytorch.node import HALF_TYPES, TorchNode, computed_type
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.complex import PART_TYPES
from graphwright.ops.support.axes import resolve_axes, resolve_axis

Scalar: TypeAlias = Tensor | complex  # a tensor, or a Python number of any kind

_NUMBER_TYPES = DType.boolean, DType.i64, DType.f32, DType.c64  # by category


def as_type(b: Builder, x: Scalar, dtype: DType) -> Tensor:
    """A tensor or a number in this type. An integer that does not fit wraps around."""
    if isinstance(x, Tensor):
        if dtype is DType.f8e4m3 and x.dtype is not dtype:  # the only float that torch saturates
            from graphwright.ops.casts import SaturatingConvert

            return b(SaturatingConvert(dtype), x)
        return b.cast(x, dtype)
    with np.errstate(all="ignore"):
        return b.constant(np.asarray(x).astype(dtype.numpy))


def promoted(b: Builder, node: TorchNode, *operands: Scalar) -> list[Tensor]:
    """The operands in their common type, as a comparison takes them."""
    common = common_type(node, *operands)
    if common in HALF_TYPES:  # so that `x == 0.1` holds where x is 0.1 in half precision
        operands = tuple(x if _fits_half(node, x) else as_type(b, x, common) for x in operands)
    return [as_type(b, x, computed_type(common)) for x in operands]


def arithmetic_operands(b: Builder, node: TorchNode, *operands: Scalar) -> list[Tensor]:
    """The operands in the type that arithmetic computes in. In place, the result's is narrower."""
    common = computed_type(common_type(node, *operands))
    if not common.is_integral:  # a Python float has torch's default type, which may be f64
        common = promote_types(common, node.result_type)
    return [as_type(b, x, common) for x in operands]


def float_operands(b: Builder, node: TorchNode, *operands: Scalar) -> list[Tensor]:
    """As `arithmetic_operands`, for an op that takes integers as floats."""
    common = promote_types(computed_type(common_type(node, *operands)), node.result_type)
    return [as_type(b, x, common) for x in operands]


def common_type(node: TorchNode, *operands: Scalar) -> DType:
    """`torch.result_type`: a tensor with axes outranks one without, and that outranks a number.

    An operand of a lower rank counts only if it is of a higher category, such as float over int.
    """
    ranks: dict[int, list[DType]] = {}
    for x in operands:
        meta = node.metas.get(x) if isinstance(x, Tensor) else None
        dtype = meta.dtype if meta else x.dtype if isinstance(x, Tensor) else _type_of(x)
        if isinstance(x, Tensor) and not (meta and meta.is_number):
            ranks.setdefault(0 if x.rank else 1, []).append(dtype)
        else:
            ranks.setdefault(2, []).append(_NUMBER_TYPES[_category(dtype)])
    types = [reduce(promote_types, ranks[rank]) for rank in sorted(ranks)]
    return reduce(lambda lower, higher: _outranking(higher, lower), reversed(types))


def promote_types(a: DType, b: DType) -> DType:
    low, high = sorted((a, b), key=lambda dtype: (_category(dtype), dtype.bits))
    if high in PART_TYPES and low is DType.f64:
        return DType.c128
    if low is high or _category(low) < _category(high):
        return high
    if (low.is_unsigned and low.bits == high.bits) or (high.is_unsigned and not low.is_unsigned):
        return DType[f"i{min(2 * high.bits, 64)}"]
    return DType.f32 if low.bits == high.bits else high  # f16 with bf16


def axis_for(x: Tensor, dim: int) -> int:
    """The axis that `dim` names. A scalar takes 0 and -1, as if it had one axis."""
    return resolve_axis(dim, max(x.rank, 1))


def axes_for(x: Tensor, dims: int | Iterable[int] | None) -> tuple[int, ...]:
    """The axes of a reduction, in order. None and an empty list mean all, and a scalar has none."""
    listed = [dims] if isinstance(dims, int) else list(dims or range(x.rank))
    return tuple(sorted(resolve_axes(listed, max(x.rank, 1))))[: x.rank]


def _fits_half(node: TorchNode, x: Scalar) -> bool:
    """Whether it has a half type in torch, or one whose values both half types hold."""
    if not isinstance(x, Tensor):
        return False
    dtype = node.metas[x].dtype if x in node.metas else x.dtype
    return dtype in HALF_TYPES or dtype.bits <= 8


def _outranking(higher: DType, lower: DType) -> DType:
    if lower in PART_TYPES and higher.is_float:  # the precision is still the tensor's
        return DType.c128 if higher is DType.f64 else DType.c64
    return promote_types(higher, lower) if _category(lower) > _category(higher) else higher


def _category(dtype: DType) -> int:
    if not (dtype.is_real or dtype in PART_TYPES):
        raise InvalidModel(f"an operand has the type {dtype}")
    return 3 if dtype in PART_TYPES else 2 if dtype.is_float else int(dtype.is_integer)


def _type_of(number: complex) -> DType:
    return _NUMBER_TYPES[[bool, int, float, complex].index(type(number))]
