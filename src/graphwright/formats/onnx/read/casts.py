"""Casts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphwright.errors import Unsupported
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder

if TYPE_CHECKING:
    from graphwright.ops.casts import Rounding

_ROUNDINGS: dict[str, Rounding] = {"up": "up", "down": "down", "nearest": "nearest"}


@reads("Cast")
def cast(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return _cast(b, node, x, node.dtype("to"))


@reads("CastLike")
def cast_like(b: Builder, node: OnnxNode, x: Tensor, like: Tensor) -> Tensor:
    if like.dtype is DType.dynamic:
        raise Unsupported("the type to cast to is not known")
    return _cast(b, node, x, like.dtype)


@reads("BitCast")
def bit_cast(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    from graphwright.ops.casts import BitCast

    to = node.dtype("to")
    return x if to is x.dtype else b(BitCast(to), x)


def _cast(b: Builder, node: OnnxNode, x: Tensor, to: DType) -> Tensor:
    saturate, rounding = node.flag("saturate", True), node.choice("round_mode", "up", _ROUNDINGS)
    narrow = to.is_float and to.bits <= 8
    if x.dtype is to and not narrow:
        return x
    if not narrow and DType.string not in (x.dtype, to):
        return b.cast(x, to)
    from graphwright.ops import casts  # imported late, as few models need it

    if to is DType.string:
        return b(casts.FormatNumber(), x)
    if x.dtype is DType.string:
        x = b(casts.ParseNumber(DType.f32 if narrow else to), x)
    if to is DType.f8e8m0:
        return b(casts.ToPowerOfTwo(rounding, saturate), x)
    return casts.saturating_cast(b, x, to, saturate=saturate)
