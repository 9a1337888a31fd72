"""Removing and merging reshapes and transposes."""

from __future__ import annotations

from graphwright import dims
from graphwright.dims import Dim
from graphwright.graph import Op, Shape, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.reductions import (
    ReduceMax,
    ReduceMean,
    ReduceMin,
    ReduceProd,
    ReduceSum,
    Reduction,
)
from graphwright.ops.shape import Expand, Reshape, Reshaping, ShapeOf, Tile, Transpose
from graphwright.passes.matching import same_shape
from graphwright.rewrite import Replacement, Rewriter, rule

_TO_NCHW, _TO_NHWC = Transpose((0, 3, 1, 2)), Transpose((0, 2, 3, 1))


def reshaped(b: Builder, x: Tensor, shape: Shape | None) -> Tensor | None:
    """Reshape `x` with at most one op and a constant target, or return None if that cannot be."""
    if x.shape is None or shape is None:
        return None
    if shape == x.shape:
        return x
    if (axes := _extra_ones(shape, x.shape)) is not None:
        return b.unsqueeze(x, *axes)
    if (axes := _extra_ones(x.shape, shape)) is not None:
        return b.squeeze(x, *axes)
    target = [d if isinstance(d, int) and d else -1 for d in shape]
    for axis, (old, new) in enumerate(zip(x.shape, shape, strict=False)):
        if old == new and target[axis] == -1:
            target[axis] = 0
    if -1 in target:  # -1 is ambiguous if another dim may be 0
        axis = target.index(-1)
        others = shape[:axis] + shape[axis + 1 :]
        if target.count(-1) > 1 or not all(map(b.graph.symbols.is_positive, others)):
            return None
    return b.reshape(x, target, special_zero=True)


def _extra_ones(longer: Shape, shorter: Shape) -> list[int] | None:
    extra, rest = [], list(shorter)
    for axis, dim in enumerate(longer):
        if rest and dim == rest[0]:
            del rest[0]
        elif dim == 1:
            extra.append(axis)
        else:
            return None
    return None if rest else extra


def keeps_order(perm: tuple[int, ...], shape: Shape) -> bool:
    """Does a Transpose move only axes of size 1?"""
    moved = [axis for axis in perm if shape[axis] != 1]
    return moved == sorted(moved)


def _is_reshaping(x: Tensor) -> bool:
    if isinstance(x.op, Transpose):
        shape = x.operands[0].shape
        return shape is not None and keeps_order(x.op.perm, shape)
    return isinstance(x.op, Reshaping)


@rule(Reshaping, Expand, Tile)
def drop_same_shape(b: Rewriter, op: Op, x: Tensor, *_: Tensor) -> Replacement:
    return x if same_shape(x, b.root.output) else None


@rule(Reshaping, Transpose)
def merge_reshapes(b: Rewriter, op: Op, x: Tensor, *rest: Tensor) -> Replacement:
    output = b.root.output
    if not _is_reshaping(x) or not _is_reshaping(output):
        return None
    merged = reshaped(b, x.operands[0], output.shape)
    if merged is None and isinstance(op, Reshape) and _never_copies(op, rest[0]):
        return b(op, x.operands[0], rest[0])
    return merged


def _never_copies(op: Reshape, target: Tensor) -> bool:
    entries = target.fact.entries
    if entries is None:
        return False
    may_be_zero = not all(dims.differ(entry, 0) for entry in entries)
    return not (may_be_zero and (op.special_zero or any(dims.lowest(e) < 0 for e in entries)))


@rule(Reshape)
def constant_reshape_target(b: Rewriter, op: Reshape, x: Tensor, target: Tensor) -> Replacement:
    return None if target.weight else reshaped(b, x, b.root.output.shape)


@rule(Expand, Tile)
def expand_as_reshape(b: Rewriter, op: Op, x: Tensor, sizes: Tensor) -> Replacement:
    shape = b.root.output.shape
    if shape is None or x.shape is None or shape != (1,) * (len(shape) - x.rank) + x.shape:
        return None
    return reshaped(b, x, shape)


@rule(ReduceSum, ReduceProd, ReduceMean, ReduceMax, ReduceMin)
def drop_reduction_of_one(b: Rewriter, op: ReduceSum, x: Tensor) -> Replacement:
    if x.shape is None or any(x.shape[axis] != 1 for axis in op.axes):
        return None
    return reshaped(b, x, b.root.output.shape)


@rule(Reshaping)
def reshape_into_reduction(b: Rewriter, op: Op, x: Tensor, *_: Tensor) -> Replacement:
    """Absorb a reshape into the preceding reduction by toggling `keep_dims`."""
    if not isinstance(x.op, Reduction) or not x.has_one_consumer:
        return None
    other = b(x.op.replace(keep_dims=not x.op.keep_dims), *x.operands)
    return other if same_shape(other, b.root.output) else None


@rule(Transpose)
def merge_transposes(b: Rewriter, op: Transpose, x: Tensor) -> Replacement:
    if op.perm == tuple(range(len(op.perm))):
        return x
    if isinstance(x.op, Transpose):
        return b.transpose(x.operands[0], [x.op.perm[axis] for axis in op.perm])
    return None


@rule(Reshaping)
def transpose_without_reshapes(b: Rewriter, op: Op, x: Tensor, *_: Tensor) -> Replacement:
    """Replace a Reshape that merges axes, a Transpose and a Reshape back with one Transpose."""
    match x:
        case Tensor(Transpose(perm), [Tensor(Reshaping(), [source, *_]) as merged]):
            groups = source.shape and merged.shape and _groups(source.shape, merged.shape)
            if groups and x.has_one_consumer:
                order = [axis for index in perm for axis in groups[index]]
                if tuple(source.dims[axis] for axis in order) == b.root.output.shape:
                    return b.transpose(source, order)
    return None


@rule(Transpose)
def transposes_around_reshape(b: Rewriter, op: Transpose, x: Tensor) -> Replacement:
    """Join two Transposes that a merging of axes parts, as between bidirectional layers."""
    match x:
        case Tensor(Reshaping(), [Tensor(Transpose(perm), [source]) as fine, *_]):
            groups = fine.shape and x.shape and _groups(fine.shape, x.shape)
            if groups and x.has_one_consumer and fine.has_one_consumer:
                order = [perm[axis] for index in op.perm for axis in groups[index]]
                return reshaped(b, b.transpose(source, order), b.root.output.shape)
    return None


@rule(Reshaping)
def squeeze_before_transpose(b: Rewriter, op: Op, x: Tensor, *_: Tensor) -> Replacement:
    """Transpose a 1-D convolution's result at the rank of its neighbours, where that may cancel."""
    shape = b.root.output.shape
    if x.op != _TO_NHWC or _is_reshaping(x) or x.shape is None or shape is None:
        return None
    ones = _extra_ones(x.shape, shape)
    if (
        not ones
        or ones not in ([1], [2])
        or any(not isinstance(n.op, Reshaping | ShapeOf) for n in x.consumers)
    ):
        return None
    return b.transpose(b.squeeze(x.operands[0], ones[0] + 1), (0, 2, 1))


@rule(Transpose)
def unsqueeze_after_transpose(b: Rewriter, op: Transpose, x: Tensor) -> Replacement:
    """The same for the input of a 1-D convolution."""
    if op != _TO_NCHW or not isinstance(x.op, Reshaping) or _is_reshaping(b.root.output):
        return None
    source = x.operands[0]
    ones = x.shape and source.shape and _extra_ones(x.shape, source.shape)
    if not ones or ones not in ([1], [2]):
        return None
    return b.unsqueeze(b.transpose(source, (0, 2, 1)), ones[0] + 1)


def _groups(fine: Shape, coarse: Shape) -> list[list[int]] | None:
    """The axes of `fine` that make up each axis of `coarse`, if it is a merging of them."""
    axes, groups = list(range(len(fine))), []
    for dim in coarse:
        group: list[int] = []
        size: Dim = 1
        while axes and (size != dim or (not group and fine[axes[0]] == 1)):
            size *= fine[axes[0]]
            group.append(axes.pop(0))
        if size != dim:
            return None
        groups.append(group)
    groups[-1] += axes
    return groups if all(fine[axis] == 1 for axis in axes) else None


RULES = [
    drop_same_shape,
    merge_transposes,
    merge_reshapes,
    transpose_without_reshapes,
    transposes_around_reshape,
    squeeze_before_transpose,
    unsqueeze_after_transpose,
    reshape_into_reduction,
    constant_reshape_target,
    expand_as_reshape,
    drop_reduction_of_one,
]
