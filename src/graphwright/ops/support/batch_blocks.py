"""SpaceToBatch and BatchToSpace, which TensorFlow puts around a convolution to dilate it."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.graph import Node, Tensor
from graphwright.ops.blocks import BatchToSpace, SpaceToBatch
from graphwright.ops.builder import Builder
from graphwright.ops.convolution import Conv
from graphwright.ops.shape import Squeeze, Transpose, Unsqueeze
from graphwright.ops.support.windows import Window

_Axes = list[int | None]  # each axis's index in an earlier tensor; None for a new axis


def space_to_batch(b: Builder, x: Tensor, blocks: Sequence[int], pads: Tensor) -> Tensor:
    """`blocks` and the rows of `pads` are for the axes after the first."""
    each, before, after = _for_every_axis(b, x, blocks, pads)
    return b(SpaceToBatch(each), x, before, after)


def batch_to_space(b: Builder, x: Tensor, blocks: Sequence[int], crops: Tensor) -> Tensor:
    each, before, after = _for_every_axis(b, x, blocks, crops)
    return _as_dilated(b, x, each, before, after) or b(BatchToSpace(each), x, before, after)


def _for_every_axis(
    b: Builder, x: Tensor, blocks: Sequence[int], margins: Tensor
) -> tuple[tuple[int, ...], Tensor, Tensor]:
    rest = x.rank - 1 - len(blocks)
    before, after = (b.vector([0, b.gather(margins, side, 1), *[0] * rest]) for side in (0, 1))
    return (1, *blocks, *[1] * rest), before, after


def _as_dilated(b: Builder, y: Tensor, blocks: Sequence[int], *crops: Tensor) -> Tensor | None:
    """Fuse SpaceToBatch, Conv and BatchToSpace into one dilated Conv, or return None."""
    convolved, ops_after = _skip_axis_ops(y)
    match convolved:
        case Tensor(Conv(window) as conv, [image, *parameters]):
            batched, ops_before = _skip_axis_ops(image)
        case _:
            return None
    if not isinstance(batched.op, SpaceToBatch) or batched.op.blocks != blocks:
        return None
    axes, rank = _permuted_axes([*range(len(blocks))], ops_before), len(blocks)
    if _permuted_axes(axes, ops_after) != [*range(rank)] or axes[0] != 0:
        return None
    x, *pads = batched.operands
    if (
        window.is_padded
        or max(window.strides) > 1
        or not _is_untouched(axes[1], blocks, *pads, *crops)
    ):
        return None

    def spatial(values: Sequence[int], neutral: int) -> list[int]:
        return [neutral if axis is None else values[axis] for axis in axes[2:]]

    # Padding that only fills the last block is cropped again, so pad - crop may be constant.
    net = [b.sub(pad, crop).fact.ints for pad, crop in zip(pads, crops, strict=True)]
    margins = [spatial(side, 0) for side in net if side and min(side) >= 0]
    is_net = len(margins) == 2
    dilations = [a * c for a, c in zip(window.dilations, spatial(blocks, 1), strict=True)]
    before, after = margins if is_net else ([], [])
    dilated = conv.replace(window=Window.of(window.rank, (), dilations, before, after))
    x = _replayed(b, x if is_net else b.pad(x, pads[0], pads[1]), ops_before)
    y = _replayed(b, b(dilated, x, *parameters), ops_after)
    return y if is_net else b.pad(y, b.sub(0, crops[0]), b.sub(0, crops[1]))


def _is_untouched(axis: int | None, blocks: Sequence[int], *margins: Tensor) -> bool:
    if axis is None:
        return True
    amounts = (m.fact.entries[axis] if m.fact.entries else None for m in margins)
    return blocks[axis] == 1 and all(amount == 0 for amount in amounts)


def _skip_axis_ops(x: Tensor) -> tuple[Tensor, list[Node]]:
    """Trace `x` back through Transpose, Squeeze and Unsqueeze. Returns the source and the nodes."""
    axis_ops: list[Node] = []
    while isinstance(x.op, Transpose | Squeeze | Unsqueeze):
        axis_ops.insert(0, x.producer)
        (x,) = x.operands
    return x, axis_ops


def _permuted_axes(axes: _Axes, axis_ops: Sequence[Node]) -> _Axes:
    for node in axis_ops:
        match node.op:
            case Transpose(perm):
                axes = [axes[axis] for axis in perm]
            case Squeeze(gone):
                axes = [axis for place, axis in enumerate(axes) if place not in gone]
            case Unsqueeze(new):
                old = iter(axes)
                axes = [None if i in new else next(old) for i in range(len(axes) + len(new))]
    return axes


def _replayed(b: Builder, x: Tensor, axis_ops: Sequence[Node]) -> Tensor:
    for node in axis_ops:
        x = b(node.op, x)
    return x
