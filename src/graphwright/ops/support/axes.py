"""Helpers for axis indices. An op's axes may be negative, as the rank may be unknown at first."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

from graphwright.errors import InvalidModel

T = TypeVar("T")


def resolve_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidModel(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def resolve_axes(axes: Iterable[int], rank: int) -> tuple[int, ...]:
    resolved = tuple([resolve_axis(axis, rank) for axis in axes])
    if len(set(resolved)) != len(resolved):
        raise InvalidModel(f"the axes {list(resolved)} name one axis twice")
    return resolved


def with_dim(shape: Sequence[T], axis: int, *dims: T) -> tuple[T, ...]:
    """The shape with the dim at `axis` replaced by any number of others."""
    axis = resolve_axis(axis, len(shape))
    return (*shape[:axis], *dims, *shape[axis + 1 :])


def inverse(perm: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))
