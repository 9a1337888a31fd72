"""Images whose channels come last (NHWC), for core ops that want them first (NCHW)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.record import Record

T = TypeVar("T")


class ImageLayout(Record):
    """`rank` counts the spatial axes."""

    rank: int = 2
    channels_last: bool = True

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


NHWC = ImageLayout()
