"""Transposes between channels-last images (NHWC) and the NCHW layout of core ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.record import Record

T = TypeVar("T")


class ImageLayout(Record):
    """A source op's data layout. `rank` is the number of spatial axes."""

    rank: int = 2
    channels_last: bool = True

    def enter(self, b: Builder, x: Tensor) -> Tensor:
        """Transpose from this layout to channels-first."""
        spatial = range(1, self.rank + 1)
        return b.transpose(x, [0, self.rank + 1, *spatial]) if self.channels_last else x

    def leave(self, b: Builder, y: Tensor) -> Tensor:
        """Transpose from channels-first back to this layout."""
        return b.transpose(y, [0, *range(2, self.rank + 2), 1]) if self.channels_last else y

    def spatial(self, what: str, values: Sequence[T], neutral: T) -> Sequence[T]:
        """The spatial entries of a per-axis attribute. Batch and channel must be `neutral`."""
        if len(values) != self.rank + 2:
            raise InvalidModel(f"the {what} must be {self.rank + 2} numbers: {list(values)}")
        if values[0] != neutral or values[-1 if self.channels_last else 1] != neutral:
            raise Unsupported(f"{what} on the batch or channel axis are not supported")
        return values[1:-1] if self.channels_last else values[2:]


NHWC = ImageLayout()
