"""Elementwise layers that broadcast."""

from __future__ import annotations

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import unfused
from graphwright.graph import Op, Tensor
from graphwright.ops import elementwise as ew
from graphwright.ops.shape import Expand, Reshape, Tile
from graphwright.rewrite import Replacement

_KERNEL_RANK = 6


@workaround(
    *(ew.Add, ew.Subtract, ew.Multiply, ew.Divide, ew.Mod, ew.FloorMod, ew.Power),
    *(ew.Maximum, ew.Minimum),
    fault="Moves a Broadcast after arithmetic, and then broadcasts the sizes 0 and 1 to 1",
    remedy="The Broadcast after the arithmetic",
    when="The result may be empty",
)
def arithmetic_on_empty_broadcast(b: Patcher, op: Op, *operands: Tensor) -> Replacement:
    if all(dims.lowest(size) > 0 for size in b.root.output.shape or ()):
        return None
    sources, shapes = [], []
    for x in operands:
        while isinstance(x.op, Expand) and x.has_one_consumer:
            x, shape = x.operands
            shapes.append(shape)
        sources.append(x)
    if not shapes:
        return None
    y = b(op, *sources)
    for shape in shapes:
        y = b(Expand(), y, shape)
    return y


@workaround(
    ew.Elementwise,
    "PRelu",
    fault="Runs a dynamic elementwise layer above rank 6 with the kernel of one of a lower rank",
    remedy="The layer on flattened operands",
    when="The result is dynamic, and has 7 axes or more",
)
def elementwise_of_high_rank(b: Patcher, op: Op, *operands: Tensor) -> Replacement:
    if not _exceeds_kernel(y := b.root.output):
        return None
    varying = [x for x in operands if x.shape != () or not x.weight]
    whole = varying[0]
    for x in varying[1:]:
        whole = whole if whole.shape == y.shape else b.expand(whole, b.shape_of(x))
    shape = b.shape_of(whole)

    def flat(x: Tensor) -> Tensor:
        x = x if x.shape == y.shape else b.expand(x, shape)
        x = b.sealed(Reshape(), x, b.vector([-1]))
        # The plugin would move the layer back above a bare Reshape.
        return unfused(b, x)

    return b.sealed(Reshape(), b(op, *(flat(x) if x in varying else x for x in operands)), shape)


@workaround(
    Expand,
    fault="Turns a dynamic Broadcast into a product with ones, which is wrong above rank 6",
    remedy="A Tile",
    when="The result is dynamic, and has 7 axes or more",
)
def broadcast_of_high_rank(b: Patcher, op: Expand, x: Tensor, shape: Tensor) -> Replacement:
    count = shape.fact.size
    if not _exceeds_kernel(y := b.root.output) or not isinstance(count, int):
        return None
    x = b.unsqueeze(x, *range(y.rank - x.rank))
    sizes = b.vector([*[1] * (y.rank - count), shape])
    return b(Tile(), x, b.select(b.equal(b.shape_of(x), 1), sizes, 1))


def _exceeds_kernel(x: Tensor) -> bool:
    return len(x.shape or ()) > _KERNEL_RANK and x.fact.static_shape is None
