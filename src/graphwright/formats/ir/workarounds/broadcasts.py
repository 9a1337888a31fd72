"""Arithmetic on a broadcast."""

from __future__ import annotations

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Op, Tensor
from graphwright.ops import elementwise as ew
from graphwright.ops.shape import Expand
from graphwright.rewrite import Replacement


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
