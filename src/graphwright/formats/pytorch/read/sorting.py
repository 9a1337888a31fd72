"""Sorting, and the distinct elements of a tensor. A sort is always stable."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import axis_for
from graphwright.formats.pytorch.read.gathers import with_axis
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.sorting import TopK, Unique
from graphwright.ops.support.segments import equal_runs
from graphwright.ops.support.vectors import flat


def _widened(b: Builder, x: Tensor, dtype: DType) -> Tensor:
    """onnxruntime sorts neither booleans nor every type of integer."""
    return b.cast(x, dtype) if x.dtype.is_integral and x.dtype.bits < dtype.bits else x


@reads("topk")
def topk(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    k: Size,
    dim: int = -1,
    largest: bool = True,
    sorted_: bool = True,
) -> Sequence[Tensor]:
    """A sorted result is one of those that `sorted=False` allows."""
    if not x.rank:
        return [x, b.constant(0)]
    op = TopK(axis_for(x, dim), bool(largest))
    return b.node(op, _widened(b, x, DType.i32), b.vector([k])).outputs


@reads("sort")
def sort(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    stable: bool | None = None,
    dim: int = -1,
    descending: bool = False,
) -> Sequence[Tensor]:
    return topk(b, node, x, b.size(with_axis(b, x), dim), dim, descending)


@reads("argsort")
def argsort(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    stable: bool = False,
    dim: int = -1,
    descending: bool = False,
) -> Tensor:
    return sort(b, node, x, stable, dim, descending)[1]


@reads("msort")
def msort(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return sort(b, node, x, dim=0)[0]


@reads("kthvalue")
def kth_value(
    b: Builder, node: TorchNode, x: Tensor, k: Size, dim: int = -1, keepdim: bool = False
) -> Sequence[Tensor]:
    smallest = topk(b, node, x, k, dim, largest=False)
    return [b.gather(y, [-1] if keepdim else -1, dim) for y in smallest] if x.rank else smallest


@reads("_unique", "_unique2", "unique_dim")
def unique(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    dim: int | None = None,
    sorted_: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> list[Tensor | None]:
    """On the CPU, torch sorts even where it need not."""
    source, axis = (flat(b, x), None) if dim is None else (x, axis_for(x, dim))
    values, _, inverse, counts = b.node(Unique(axis), _widened(b, source, DType.i64)).outputs
    if dim is not None:
        return [values, inverse, counts]
    inverse = b.reshape(inverse, b.shape_of(x))
    return [values, inverse if return_inverse else None, counts if return_counts else None]


@reads("unique_consecutive", "unique_dim_consecutive")
def unique_consecutive(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> list[Tensor | None]:
    source, axis = (flat(b, x), 0) if dim is None else (with_axis(b, x), axis_for(x, dim))
    values, inverse, counts = equal_runs(b, source, axis)
    if dim is not None:
        return [values, inverse, counts]
    inverse = b.reshape(inverse, b.shape_of(x))
    return [values, inverse if return_inverse else None, counts if return_counts else None]
