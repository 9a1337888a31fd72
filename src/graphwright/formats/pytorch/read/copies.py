"""Copies and casts. What they do to aliasing is settled before: see `../effects.py`."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import Scalar, as_type
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size


@reads("alias", "alias_copy", "clone", "contiguous", "data", "detach", "detach_copy", "lift")
@reads("lift_fresh", "lift_fresh_copy", "positive", "resolve_conj", "resolve_neg", "_lazy_clone")
@reads("requires_grad", "pin_memory")
def same(b: Builder, node: TorchNode, x: Tensor, requires_grad: bool = True) -> Tensor:
    return x


@reads("copy_strided", domain="prims")
def restrided(b: Builder, node: TorchNode, x: Tensor, stride: Sequence[Size]) -> Tensor:
    return x


@reads("to", "_to_copy", "type_as", "to_dense")
def to(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    dtype: DType | None = None,
    other: Tensor | None = None,
    copy: bool = False,
) -> Tensor:
    return as_type(b, x, node.result_type)


@reads("copy")
def copy(b: Builder, node: TorchNode, x: Tensor, src: Scalar) -> Tensor:
    return b.expand(as_type(b, src, x.dtype), b.shape_of(x))


@reads("view.dtype", "view_copy.dtype")
def reinterpret(b: Builder, node: TorchNode, x: Tensor, dtype: DType) -> Tensor:
    from graphwright.ops.casts import BitCast

    if (own := node.traced_input.dtype).bits != dtype.bits:
        raise Unsupported(f"it views {own} as {dtype}, which has another width")
    return x if own is dtype else b(BitCast(dtype), b.cast(x, own))
