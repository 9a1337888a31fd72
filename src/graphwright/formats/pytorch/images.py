"""What torch's ops on images share: an optional batch axis, and settings for each spatial axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias, TypeVar

from graphwright.errors import InvalidModel
from graphwright.formats.pytorch.node import TorchNode
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.support.windows import Window

Setting: TypeAlias = int | Sequence[int]  # one number for all spatial axes, or one for each
T = TypeVar("T", int, Size)


def in_ranks(*patterns: str) -> list[str]:
    """The names of an op for 1, 2 and 3 spatial axes. `{}` stands for the number."""
    return [pattern.format(rank) for pattern in patterns for rank in (1, 2, 3)]


def spatial_rank(node: TorchNode) -> int:
    """The number in a name such as `max_pool2d`."""
    return int(next(filter(str.isdigit, node.op_type)))


def each_axis(setting: T | Sequence[T], rank: int) -> tuple[T, ...]:
    values = tuple(setting) if isinstance(setting, Sequence) else (setting,)
    if len(values) not in (1, rank):
        raise InvalidModel(f"it has {len(values)} settings for {rank} spatial axes")
    return values * (rank // len(values))


def window_of(rank: int, stride: Setting, padding: Setting, dilation: Setting = 1) -> Window:
    pads = each_axis(padding, rank)
    return Window.of(rank, each_axis(stride, rank), each_axis(dilation, rank), pads, pads)


class Batch:
    """Gives an input that lacks a batch axis one of size 1, and takes it off the results."""

    def __init__(self, b: Builder, x: Tensor, rank: int) -> None:
        if x.rank not in (rank - 1, rank):
            raise InvalidModel(f"its input must have rank {rank - 1} or {rank}, but is {x.fact}")
        self._b, self._axes = b, [0] * (rank - x.rank)

    def add(self, x: Tensor) -> Tensor:
        return self._b.unsqueeze(x, *self._axes)

    def remove(self, y: Tensor) -> Tensor:
        return self._b.squeeze(y, *self._axes)
