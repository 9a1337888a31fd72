"""Stored weights that the plugin's kernels misread.

The usual remedy is a barrier, which the plugin folds into a plain constant when it loads the model.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import barrier
from graphwright.formats.ir.workarounds.folding import is_fed, is_stored
from graphwright.graph import Constant, Node, Tensor
from graphwright.graph.search import downstream, upstream
from graphwright.ops.elementwise import Convert, Elementwise, Multiply, Subtract
from graphwright.ops.matmul import MatMul
from graphwright.ops.shape import Reshaping, Squeeze, Transpose
from graphwright.ops.slicing import Gather
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

if TYPE_CHECKING:
    from graphwright.ops.convolution import Conv

_Sizes = tuple[int, ...]
_REACH = 6  # tensors between a convolution and a Transpose


class _Compressed(NamedTuple):
    """The shape of a stored weight, and those of its scale and zero point if they vary."""

    stored: _Sizes
    factors: list[_Sizes]
    bits: int


@workaround(
    MatMul,
    fault="Misreads compressed weights whose scale varies along the summed axis, except by groups",
    remedy="A PReLU of slope 1 after the dequantisation, so that the plugin holds floats",
    when="The scale is not one for the tensor, for each output, or for each group of an output",
)
def scale_along_summed_axis(b: Patcher, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    weights = _compressed(y)
    if weights is None or y.rank < 2:
        return None
    outputs = y.dims[-2 if op.transpose_b else -1]
    is_grouped = len(weights.stored) > y.rank
    output_axis, summed_axis = (-2 - is_grouped, -1) if op.transpose_b else (-1, -2)
    if all(
        len(sizes) == y.rank + is_grouped
        and (sizes[output_axis], sizes[summed_axis]) == (outputs, 1)
        for sizes in weights.factors
    ):
        return None
    return b.become(op, x, barrier(b, y))


@workaround(
    MatMul,
    fault="Misreads 4-bit weights in groups of a size such as 48",
    remedy="A PReLU of slope 1 after the dequantisation, so that the plugin holds floats",
    when="The size is above 32, and is no multiple of it",
)
def uneven_groups(b: Patcher, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    weights = _compressed(y)
    if weights is None or weights.bits == 8 or not 2 <= y.rank < len(weights.stored):
        return None
    size = weights.stored[-1 if op.transpose_b else -2]
    return b.become(op, x, barrier(b, y)) if size > 32 and size % 32 else None


@workaround(
    MatMul,
    fault="Does not broadcast a dynamic input against a stored stack of matrices",
    remedy="The product at rank 4, and a Squeeze of the result",
    when="The weights have rank 3, and the input is not known to have as many matrices",
)
def stack_of_weights(b: Patcher, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    if len(x.shape or ()) not in (2, 3) or len(y.shape or ()) != 3 or y.dims[0] == 1:
        return None
    if x.fact.static_shape is not None or x.dims[:-2] == y.dims[:-2] or is_fed(y):
        return None
    return b.sealed(Squeeze((0,)), b(op, x, b.unsqueeze(y, 0)))


@workaround(
    MatMul,
    fault="Drops the leading axes of size 1 of compressed weights, or cannot compile them",
    remedy="A PReLU of slope 1 after the dequantisation, so that the plugin holds floats",
    when="The weights have more axes than the input, or more than three",
)
def weights_with_unit_axes(b: Patcher, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    leading = (y.shape or ())[:-2]
    if set(leading) != {1} or (y.rank == 3 <= len(x.shape or ())) or _compressed(y) is None:
        return None
    return b.become(op, x, barrier(b, y))


@workaround(
    MatMul,
    fault="Cannot compile a chain of products if one has a weight of one element",
    remedy="A Multiply",
    when="Always",
)
def weight_of_one_element(b: Patcher, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    if y.shape != (1, 1) or not is_stored(y) or op.transpose_a or len(x.shape or ()) < 2:
        return None
    return b.mul(x, y)


@workaround(
    "Conv",
    fault="Turns a compressed 1×1 convolution beside a Transpose or Reshape into a product, "  # noqa: RUF001
    "and ignores its strides, its padding and the Transpose's order",
    remedy="A PReLU of slope 1 after the dequantisation, so that the plugin holds floats",
    when="Unless it has no strides or padding, and a Transpose only moves the channels",
)
def compressed_pointwise_conv(
    b: Patcher, op: Conv, x: Tensor, weights: Tensor, *bias: Tensor
) -> Replacement:
    stored = _compressed(weights)
    if stored is None or weights.dims[2:] != (1, 1) or op.groups != 1:
        return None
    before = [y.op for y in upstream(x, _is_elementwise, _REACH) if _moves_axes(y.producer)]
    later = downstream(b.root.output, _is_elementwise, _REACH)
    after = [user.op for y in later for user in y.consumers if _moves_axes(user)]
    is_product = (
        op.window.strides == (1, 1)
        and not op.window.is_padded
        and all(sizes[0] > 1 for sizes in stored.factors)
        and all(isinstance(move, Reshaping) or move == Transpose((0, 3, 1, 2)) for move in before)
        and all(isinstance(move, Reshaping) or move == Transpose((0, 2, 3, 1)) for move in after)
    )
    if is_product or not (before or after):
        return None
    return b.become(op, x, barrier(b, weights), *bias)


def _is_elementwise(node: Node) -> bool:
    """OpenVINO moves a Transpose past these."""
    return isinstance(node.op, Elementwise) or is_a(node.op, "FakeQuantize")


def _moves_axes(node: Node) -> bool:
    return isinstance(node.op, Reshaping | Transpose) and not node.inputs[0].weight


@workaround(
    Gather,
    fault="Takes the scales of a compressed table to cover runs of consecutive elements",
    remedy="A PReLU of slope 1 after the dequantisation, so that the plugin holds floats",
    when="The scale varies along an axis, but not along all the axes before it",
)
def scale_across_rows(b: Patcher, op: Gather, table: Tensor, indices: Tensor) -> Replacement:
    weights = _compressed(table)
    if weights is None or all(_covers_runs(sizes, weights.stored) for sizes in weights.factors):
        return None
    return b.become(op, barrier(b, table), indices)


def _covers_runs(factor: _Sizes, stored: _Sizes) -> bool:
    last = max(axis for axis, size in enumerate(factor) if size > 1)
    return factor[:last] == stored[:last]


def _compressed(x: Tensor) -> _Compressed | None:
    while isinstance(x.op, Convert | Reshaping):
        x = x.operands[0]
    stored, factors = x.fact.static_shape, []
    while isinstance(x.op, Multiply | Subtract):
        x, factor = sorted(x.operands, key=lambda operand: operand.fact.static_shape != stored)
        factors.append(factor.fact.static_shape)
    match x:
        case Tensor(Convert(), [Tensor(Constant(weight))]) if weight.dtype.bits <= 8 and stored:
            padded = ((1,) * (len(stored) - len(sizes)) + sizes for sizes in factors if sizes)
            varying = [sizes for sizes in padded if max(sizes) > 1]
            return _Compressed(stored, varying, weight.dtype.bits)
    return None
