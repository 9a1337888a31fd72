"""Chains of arithmetic with constants, which OpenVINO merges into one scale and one offset."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import barrier, unfused
from graphwright.formats.ir.workarounds.folding import is_stored
from graphwright.graph import Array, Node, Op, Tensor
from graphwright.graph.search import downstream, upstream
from graphwright.ops import elementwise as ops
from graphwright.passes.derived import known_weight
from graphwright.passes.fuse.guards import is_rounded_nearby, needs_exact_zeros
from graphwright.passes.matching import is_power_of_two
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_LARGE_OFFSET = 256  # a pixel's mean is below this
_SMALL_SHARE = 2.0**-10  # a term this far below another loses half its digits in their sum
_SIZE_LIMIT = 1 << 20
_CHAIN_LIMIT = 6
_SEARCH_LIMIT = 16  # tensors
# OpenVINO moves arithmetic with one number up past these.
_MOVES = (
    *("Rearrangement", "Roll", "ReverseSequence", "ShuffleChannels"),
    *("DepthToSpace", "BatchToSpace"),
)
_F32 = np.finfo(np.float32)


class _Affine(NamedTuple):
    """`source * scale + offset`."""

    source: Tensor
    scale: Array
    offset: Array


@workaround(
    *(ops.Add, ops.Subtract, ops.Multiply, ops.Divide),
    fault="Merges the constants of a chain of sums and products, so that `x + k - k` is `x`",
    remedy="A PReLU of slope 1 between two of the ops",
    when="That would lose an epsilon, cancel a large offset, overflow, or change a rounding",
)
def merged_constants(b: Patcher, op: Op, *inputs: Tensor) -> Replacement:
    result = b.root.output
    x = _variable_of(result)
    if x is None or not x.has_one_consumer:
        return None
    with np.errstate(all="ignore"):
        if _variable_of(x):
            chain = _chain(x)
            is_dequantized = is_a(chain.source.op, "Convert") and needs_exact_zeros(result)
            is_exact = is_dequantized or is_rounded_nearby(result)
            is_bad = _merges_badly(chain, _step(result), is_exact)
        else:
            bias = _bias_of(x)
            is_bad = bias is not None and _merges_badly(bias, _step(result), is_rounded=False)
    if not is_bad:
        return None
    return b.become(op, *(barrier(b, x) if operand is x else operand for operand in inputs))


@workaround(
    *(ops.Add, ops.Subtract),
    fault="Moves a constant term up to a product, and puts it in the place of that one's bias",
    remedy="A Maximum of the tensor with itself, before the term",
    when="The product has a bias and one column, and is rearranged before the term is added",
)
def second_bias(b: Patcher, op: Op, *inputs: Tensor) -> Replacement:
    x = _variable_of(b.root.output)
    if x is None or not _moves_up(b.root):
        return None
    chain = [y for y in upstream(x, _lets_term_pass, _SEARCH_LIMIT) if not y.weight]
    if not any(is_a(y.op, "MatMul") and (y.shape or ())[-1:] == (1,) for y in chain):
        return None
    has_bias = any(is_a(y.op, "Add", "Subtract") for y in chain)
    if not has_bias or not any(is_a(y.op, *_MOVES) for y in chain):
        return None
    return b.become(op, *(unfused(b, x) if operand is x else operand for operand in inputs))


@workaround(
    "MatMul",
    fault="Fuses a constant for each column to a product whose columns it has not counted, and "
    "then fails or misplaces it",
    remedy="A Maximum of the product with itself, which ends the kernel",
    when="The number of columns is dynamic, and arithmetic with such a constant follows",
)
def uncounted_columns(b: Patcher, op: Op, *inputs: Tensor) -> Replacement:
    y = b.root.output
    if not y.shape or isinstance(y.shape[-1], int):
        return None
    users = (n for x in downstream(y, _joins_kernel, _SEARCH_LIMIT) for n in x.consumers)
    operands = (x for user in users if _joins_kernel(user) for x in user.inputs)
    is_fused = any(x.shape and x.shape[-1] != 1 and is_stored(x) for x in operands)
    return unfused(b, b(op, *inputs)) if is_fused else None


def _joins_kernel(node: Node) -> bool:
    return is_a(node.op, "Elementwise", "PRelu", "FakeQuantize")


def _moves_up(node: Node) -> bool:
    """Is it arithmetic with a constant of one element?"""
    is_scalar = any(x.weight and x.weight.size == 1 for x in node.inputs)
    return is_scalar and _variable_of(node.outputs[0]) is not None


def _lets_term_pass(node: Node) -> bool:
    return is_a(node.op, *_MOVES) or _moves_up(node)


def _bias_of(x: Tensor) -> _Affine | None:
    """The bias of a convolution, which is written as an Add."""
    if not is_a(x.op, "Conv", "ConvTranspose") or x.shape is None:
        return None
    _, _, bias, *_ = *x.producer.arguments, None
    weight = bias and known_weight(bias)
    if not weight:
        return None
    offset = weight.array().astype(np.float64).reshape(-1, *[1] * (x.rank - 2))
    return _Affine(x, np.ones(()), offset)


def _merges_badly(first: _Affine, last: _Affine, is_rounded: bool) -> bool:
    offset, scale = np.abs(first.offset), np.abs(first.scale * last.scale)
    has_offset = bool(offset.any())
    is_large = (offset > _LARGE_OFFSET * np.abs(first.scale)) & np.isfinite(offset)
    if last.offset.any():
        term = np.abs(last.offset)
        is_tiny = term < offset * _SMALL_SHARE
        is_guard = is_tiny.any() if term.min() == term.max() else is_tiny.all()
        cancels = is_large & (np.abs(first.offset * last.scale + last.offset) < offset / 2)
        return bool(is_guard or cancels.any() or (is_rounded and has_offset))
    overflows = np.isfinite(scale) & ((scale > _F32.max) | ((scale > 0) & (scale < _F32.tiny)))
    if overflows.any() or is_power_of_two(last.scale):
        return bool(overflows.any())
    is_reordered = has_offset or not is_power_of_two(first.scale)
    return bool(is_large.any() or (is_rounded and is_reordered))


def _variable_of(x: Tensor) -> Tensor | None:
    """The other operand, if `x` is the result of float arithmetic with a constant."""
    match x:
        case Tensor(ops.Negative(), [variable]) if x.dtype.is_float:
            return variable
        case Tensor(ops.Add() | ops.Subtract() | ops.Multiply() | ops.Divide(), [left, right]):
            is_swapped = known_weight(left) and not isinstance(x.op, ops.Divide)
            variable, constant = (right, left) if is_swapped else (left, right)
            weight = None if known_weight(variable) else known_weight(constant)
            if x.dtype.is_float and weight and 0 < weight.size <= _SIZE_LIMIT:
                return variable
    return None


def _step(x: Tensor) -> _Affine:
    source, one, zero = _variable_of(x), np.ones(()), np.zeros(())
    assert source
    values = (weight.array() for t in x.operands if t is not source and (weight := known_weight(t)))
    constant = next(values, zero).astype(np.float64)
    match x.op:
        case ops.Add():
            return _Affine(source, one, constant)
        case ops.Multiply():
            return _Affine(source, constant, zero)
        case ops.Divide():
            return _Affine(source, 1 / constant, zero)
        case ops.Subtract() if source is x.operands[0]:
            return _Affine(source, one, -constant)
    return _Affine(source, -one, constant)


def _chain(x: Tensor) -> _Affine:
    """The steps that end at `x`, merged."""
    whole = _step(x)
    for _ in range(_CHAIN_LIMIT):
        if _variable_of(whole.source) is None or not whole.source.has_one_consumer:
            break
        source, scale, offset = _step(whole.source)
        whole = _Affine(source, scale * whole.scale, offset * whole.scale + whole.offset)
    return whole
