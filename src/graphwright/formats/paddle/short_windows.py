"""Windows that are larger than their input.

Paddle counts windows with C's division, which rounds toward zero. So where the kernel is too large
by less than a stride, it gives one window, cut short, in place of none.
"""

from __future__ import annotations

from collections.abc import Container, Iterator

from graphwright import dims
from graphwright.dims import Dim
from graphwright.formats.paddle.node import PaddleNode
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.support.windows import Ints, Window
from graphwright.record import Record


class _Axis(Record):
    size: Dim
    pads: int
    span: int
    stride: int
    overhang: int  # how far a window may pass the end anyway, as it does if the count rounds up

    @property
    def reach(self) -> int:
        """By how much the kernel can be too large, and still give a window."""
        return self.overhang + self.stride - 1

    def may_be_short(self, least: int) -> bool:
        """Whether some size, of `least` or more, gives a window only in Paddle."""
        room = self.span - self.pads
        low = max(dims.lowest(self.size), least, room - self.reach)
        return low <= min(dims.highest(self.size), room - self.overhang - 1)


class ShortWindows:
    def __init__(self, x: Tensor, kernel: Ints, window: Window, *, rounds_up: bool = False) -> None:
        self._x, self._kernel, self._window, self._rounds_up = x, kernel, window, rounds_up

    def _axes(self) -> Iterator[_Axis]:
        window = self._window
        sides = self._x.dims[2:], window.before, window.after, self._kernel, window.dilations
        for size, before, after, side, dilation, stride in zip(*sides, window.strides, strict=True):
            span = (side - 1) * dilation + 1
            pads = before + after if window.auto_pad == "explicit" else span
            yield _Axis(size, pads, span, stride, (stride - 1) * self._rounds_up)

    def excess(self, node: PaddleNode, padded: Container[int] = ()) -> Ints:
        """By how much the kernel passes each static size. A dynamic one is `padded`, or noted."""
        found = []
        for place, axis in enumerate(self._axes()):
            gap = axis.span - axis.pads - axis.size
            found.append(gap if isinstance(gap, int) and 0 < gap <= axis.reach else 0)
            if not isinstance(gap, int) and place not in padded and axis.may_be_short(1):
                node.note(
                    "its input must be as large as its kernel, whereas Paddle would cut the "
                    "window short; give the least sizes with --input, as in 'x[1,3,32..,32..]'"
                )
        return tuple(found)

    def kernel(self, node: PaddleNode, padded: Container[int] = ()) -> Ints:
        """The kernel, cut to fit the static sizes."""
        pairs = zip(self._kernel, self.excess(node, padded), strict=True)
        return tuple(side - gap for side, gap in pairs)

    def padding(self, b: Builder) -> dict[int, Tensor]:
        """What dynamic axes lack. Padding copies the input, which one lone pixel is not worth."""
        lacking = {}
        for place, axis in enumerate(self._axes()):
            if not (isinstance(axis.size, int) or axis.pads) and axis.may_be_short(2):
                gap = b.sub(axis.span, b.size(self._x, 2 + place))
                lacking[place] = b.minimum(b.maximum(gap, 0), axis.reach)
        return lacking
