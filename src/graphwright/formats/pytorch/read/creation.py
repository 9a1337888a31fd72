"""New tensors: fills and evenly spaced numbers. One that torch leaves uninitialised is zeros."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import InvalidModel
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import Scalar, as_type
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Operand, Size
from graphwright.ops.elementwise import Ceiling, Power
from graphwright.ops.support.precision import working_type


@reads("zeros", "ones", "full", "empty", "empty_strided", "empty_permuted")
def full(
    b: Builder,
    node: TorchNode,
    size: Tensor | Sequence[Size],
    fill_value: Scalar | None = None,
    dtype: DType | None = None,
    stride: Sequence[Size] = (),
    physical_layout: Sequence[int] = (),
) -> Tensor:
    value = int("ones" in node.op_type) if fill_value is None else fill_value
    return b.expand(as_type(b, value, node.result_type), size)


@reads("zeros_like", "ones_like", "full_like", "empty_like", "zero")
@reads("new_zeros", "new_ones", "new_full", "new_empty", "new_empty_strided")
def full_like(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    size: Sequence[Size] | None = None,
    fill_value: Scalar | None = None,
    dtype: DType | None = None,
    stride: Sequence[Size] = (),
) -> Tensor:
    return full(b, node, b.shape_of(x) if size is None else size, fill_value)


@reads("fill")
def fill(b: Builder, node: TorchNode, x: Tensor, value: Scalar) -> Tensor:
    return full(b, node, b.shape_of(x), value)


@reads("scalar_tensor")
def scalar_tensor(b: Builder, node: TorchNode, s: Scalar, dtype: DType | None = None) -> Tensor:
    return as_type(b, s, node.result_type)


@reads("eye")
def eye(
    b: Builder, node: TorchNode, n: Size, m: Size | None = None, dtype: DType | None = None
) -> Tensor:
    return b.equal(b.unsqueeze(b.range(0, n), 1), b.range(0, n if m is None else m))


@reads("arange")
def arange(
    b: Builder,
    node: TorchNode,
    start: Operand,
    end: Operand | None = None,
    step: Operand = 1,
    dtype: DType | None = None,
) -> Tensor:
    """torch counts the elements in f64, but for i64 it first truncates the bounds."""
    bounds = (0, start, step) if end is None else (start, end, step)
    if node.result_type is DType.i64 or all(map(_is_whole, bounds)):
        return b.range(*(as_type(b, bound, DType.i64) for bound in bounds))
    first, last, stride = (as_type(b, bound, DType.f64) for bound in bounds)
    if stride.fact.scalar == 0:
        raise InvalidModel("its step is 0")
    count = b.cast(b(Ceiling(), b.div(b.sub(last, first), stride)), DType.i64)
    kind = DType.i64 if node.result_type.is_integer else _widest_float(node, *bounds)
    return b.add(b.cast(first, kind), b.mul(b.cast(b.range(0, count), kind), b.cast(stride, kind)))


@reads("linspace")
def linspace(
    b: Builder,
    node: TorchNode,
    start: Scalar,
    end: Scalar,
    steps: Size,
    dtype: DType | None = None,
) -> Tensor:
    kind = node.result_type
    first, last = as_type(b, start, kind), as_type(b, end, kind)
    if kind.is_integral:
        kind = _widest_float(node, start, end, steps)
    return _evenly_spaced(b, b.cast(first, kind), b.cast(last, kind), steps)


@reads("logspace")
def logspace(
    b: Builder,
    node: TorchNode,
    start: Operand,
    end: Operand,
    steps: Size,
    base: float = 10,
    dtype: DType | None = None,
) -> Tensor:
    kind = _widest_float(node, start, end, steps)
    ends = [b.cast(as_type(b, bound, node.result_type), kind) for bound in (start, end)]
    return b.apply(Power(), base, _evenly_spaced(b, ends[0], ends[1], steps))


def _evenly_spaced(b: Builder, first: Tensor, last: Tensor, count: Size) -> Tensor:
    """Each half is measured from its own end, so that both ends are exact."""
    places, gaps = b.range(0, count), b.maximum(b.sub(count, 1), 1)
    step = b.div(b.sub(last, first), b.cast(gaps, first.dtype))
    is_early = b.less(places, b.maximum(b.div(count, 2), 1))
    offsets = b.cast(b.select(is_early, places, b.sub(places, gaps)), first.dtype)
    return b.add(b.select(is_early, first, last), b.mul(offsets, step))


def _is_whole(number: Operand) -> bool:
    return number.dtype.is_integral if isinstance(number, Tensor) else number % 1 == 0


def _widest_float(node: TorchNode, *numbers: Scalar) -> DType:
    """f64, as in torch, where that is folded away. Not every runtime computes in it."""
    is_computed = any(isinstance(number, Tensor) for number in numbers)
    return working_type(node.result_type) if is_computed else DType.f64
