"""Folding a Pad into the padding of the convolution or pool that consumes it."""

from __future__ import annotations

from operator import add, lt

from graphwright import dims
from graphwright.graph import Tensor
from graphwright.ops.activations import Clamp, Relu
from graphwright.ops.convolution import Conv
from graphwright.ops.pooling import AveragePool, MaxPool, Pool
from graphwright.ops.slicing import Pad
from graphwright.ops.support.windows import Window
from graphwright.rewrite import Replacement, Rewriter, rule


def _with_zero_padding(window: Window, x: Tensor) -> Window | None:
    """The window with the pads of `x` added, if `x` is zero padding of the spatial axes only."""
    match x:
        case Tensor(Pad("constant"), [_, first, last, *value]) if window.auto_pad == "explicit":
            before, after = first.fact.ints, last.fact.ints
            if not before or not after or (value and value[0].fact.scalar != 0):
                return None
            if any(before[:2] + after[:2]) or min(before + after) < 0:
                return None
            return window.with_pads(
                [*map(add, window.before, before[2:])], [*map(add, window.after, after[2:])]
            )
    return None


@rule(Conv)
def fold_padding_into_convolution(
    b: Rewriter, op: Conv, x: Tensor, *rest: Tensor | None
) -> Replacement:
    window = _with_zero_padding(op.window, x)
    return b(op.replace(window=window), x.operands[0], *rest) if window else None


@rule(MaxPool, AveragePool)
def fold_padding_into_pool(b: Rewriter, op: Pool, x: Tensor) -> Replacement:
    """Fold only where it is exact: a pool counts a Pad's zeros, but by default not its own."""
    window = _with_zero_padding(op.window, x) if op.rounding == "floor" else None
    if window is None or window.is_dilated or len(b.root.outputs) > 1:
        return None
    source = x.operands[0]
    if source.shape is None or not all(dims.at_least(size, 1) for size in source.shape[2:]):
        return None
    if not all(map(lt, window.before + window.after, op.kernel * 2)):  # runtimes require this
        return None
    if isinstance(op, AveragePool) and (op.count_pads or not op.window.is_padded):
        return b(op.replace(window=window, count_pads=True), source)
    never_negative = isinstance(source.op, Relu) or (
        isinstance(source.op, Clamp) and min(source.op.low, source.op.high) >= 0
    )
    if isinstance(op, MaxPool) and never_negative:  # no window is all padding
        return b(op.replace(window=window), source)
    return None


RULES = [fold_padding_into_convolution, fold_padding_into_pool]
