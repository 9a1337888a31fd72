"""The layers of YOLO networks. Attributes are named as OpenVINO names them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.graph import Fact, Inference, Tensor
from graphwright.graph.facts import element_count
from graphwright.ops.activations import Sigmoid
from graphwright.ops.composite import Composite
from graphwright.ops.softmax import Softmax
from graphwright.ops.support.axes import resolve_axis

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


class RegionYolo(Composite):
    """Applies sigmoid or softmax to each anchor's box centre, objectness and class scores.

    With `do_softmax` (YOLO v2) the axes from `axis` to `end_axis` are flattened.
    """

    coords: int
    classes: int
    num: int
    axis: int
    end_axis: int
    do_softmax: bool = True
    mask: tuple[int, ...] = ()
    anchors: tuple[float, ...] = ()  # metadata for post-processing; does not affect the output

    @property
    def _layout(self) -> tuple[int, int]:
        return self.num if self.do_softmax else len(self.mask), self.coords + 1 + self.classes

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        images, channels, *grid = ctx.ranked(x, 4, "the input")
        shape = [images, ctx.same(channels, element_count(self._layout), "the channels"), *grid]
        if self.do_softmax:
            first, last = resolve_axis(self.axis, 4), resolve_axis(self.end_axis, 4)
            shape[first : last + 1] = [element_count(shape[first : last + 1])]
        return x.with_shape(shape)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        anchors = b.reshape(x, [b.sizes(x, 0, 1), *self._layout, b.sizes(x, 2)])
        centre, size, objectness, classes = b.split(
            anchors, 2, [2, self.coords - 2, 1, self.classes]
        )
        classes = b(Softmax(2) if self.do_softmax else Sigmoid(), classes)
        parts = [b(Sigmoid(), centre), size, b(Sigmoid(), objectness), classes]
        sizes = [b.size(x, axis) for axis in range(4)]
        if self.do_softmax:
            first, last = resolve_axis(self.axis, 4), resolve_axis(self.end_axis, 4)
            for _ in range(first, last):
                sizes[first : first + 2] = [b.mul(sizes[first], sizes[first + 1])]
        return b.reshape(b.concat(parts, 2), sizes)


class ReorgYolo(Composite):
    """Darknet's reorg: the output shape of SpaceToDepth, but a different element order."""

    stride: tuple[int, ...]  # only the first value is used

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        step = self.stride[0]
        if step < 1:
            raise InvalidModel(f"the stride must be positive, but is {step}")
        images, channels, *grid = ctx.ranked(x, 4, "the input")
        return x.with_shape([images, channels * step**2, *(dims.floordiv(n, step) for n in grid)])

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        step = self.stride[0]
        images, channels, height, width = (b.size(x, axis) for axis in range(4))
        blocks = b.reshape(x, [images, b.div(channels, step * step), height, step, width, step])
        sizes = [images, b.mul(channels, step * step), b.div(height, step), b.div(width, step)]
        return b.reshape(b.transpose(blocks, [0, 3, 5, 1, 2, 4]), sizes)
