"""Images whose channels come last, for core ops that want them first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tensorflow.node import TfNode
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.support.windows import Window
from graphwright.record import Record

T = TypeVar("T")

_ARE_CHANNELS_LAST = {"NHWC": True, "NCHW": False, "NDHWC": True, "NCDHW": False}


class ImageLayout(Record):
    """`rank` counts the spatial axes."""

    rank: int = 2
    channels_last: bool = True

    @staticmethod
    def of(node: TfNode, rank: int) -> ImageLayout:
        return ImageLayout(rank, node.choice("data_format", "NHWC", _ARE_CHANNELS_LAST))

    def enter(self, b: Builder, x: Tensor) -> Tensor:
        """With the channels first."""
        spatial = range(1, self.rank + 1)
        return b.transpose(x, [0, self.rank + 1, *spatial]) if self.channels_last else x

    def leave(self, b: Builder, y: Tensor) -> Tensor:
        """Back in this layout."""
        return b.transpose(y, [0, *range(2, self.rank + 2), 1]) if self.channels_last else y

    def spatial(self, what: str, values: Sequence[T], neutral: T) -> Sequence[T]:
        """From a value for each axis. Those of the batch and the channels must do nothing."""
        if len(values) != self.rank + 2:
            raise InvalidModel(f"the {what} must be {self.rank + 2} numbers: {list(values)}")
        if values[0] != neutral or values[-1 if self.channels_last else 1] != neutral:
            raise Unsupported(f"{what} on the batch or the channels are not supported")
        return values[1:-1] if self.channels_last else values[2:]

    def window(self, node: TfNode, strides: Sequence[int] | None = None) -> Window:
        """From the attributes for strides, dilations and padding."""
        ones = (1,) * (self.rank + 2)
        given: Sequence[int] = node.ints("strides") if strides is None else strides
        steps = self.spatial("strides", given, 1)
        dilations = self.spatial("dilations", node.ints("dilations", ()) or ones, 1)
        pads = node.ints("explicit_paddings", ())
        padding = node.choice("padding", "", {name: name for name in ("VALID", "SAME", "EXPLICIT")})
        if padding == "SAME":
            return Window.of(self.rank, steps, dilations, auto_pad="same_upper")
        if padding == "VALID":
            return Window.of(self.rank, steps, dilations)
        before, after = (self.spatial("pads", pads[side::2], 0) for side in (0, 1))
        return Window.of(self.rank, steps, dilations, before, after)
