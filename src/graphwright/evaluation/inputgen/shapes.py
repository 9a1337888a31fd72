"""Choosing sizes for a model's dynamic dims."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import TypeAlias

import numpy as np

from graphwright import dims
from graphwright.dims import Dim, Requirement, Symbol
from graphwright.evaluation.inputgen.kinds import Role, roles_of, sparse_pairs
from graphwright.graph import Graph, Model, Tensor

Bounds: TypeAlias = Mapping[str, tuple[float, float]]  # by the name of a symbol

_STRIDE = 32  # which the strides of most networks divide
_SEARCH = 1024  # how far a size is raised to meet a requirement


class Likeness(IntEnum):
    """Not all that a model needs is a requirement that we know, so these are tried in turn."""

    FREE = 0  # all that the batches share is that they are small
    BATCHES = 1  # first dims are equal
    LENGTHS = 2  # and so are all the others
    TIME_FIRST = 3  # the batch is second in tensors that have two dynamic dims and features
    ALL = 4


def sample_sizes(
    model: Model,
    random: np.random.Generator,
    alike: int = 0,
    growth: int = 1,
    bounds: Bounds | None = None,
) -> dict[str, int]:
    """A size for each input symbol, by name. `growth` multiplies all but the batches."""
    graph = model.graph
    tensors = [tensor for tensor in graph.inputs if tensor.shape]
    symbols = _names(dim for tensor in tensors for dim in tensor.dims)
    batches = _names(t.dims[_batch_axis(t, alike)] for t in tensors)
    spatial = _names(dim for t in tensors if _is_image(t) for dim in t.dims[1:])
    batch, length = int(random.integers(1, 4)), int(random.integers(5, 20))

    def wish(name: str) -> int:
        if alike == Likeness.ALL:
            return length * growth
        if name in batches:
            return batch if alike else int(random.integers(1, 4))
        if alike == Likeness.LENGTHS:
            return (_STRIDE * 2 if spatial else length) * growth
        if name in spatial:  # sizes that no stride divides find more faults, but may be refused
            return _STRIDE * int(random.integers(1, 4)) * growth + (not alike) * length
        return int(random.integers(5, 20)) * growth

    sizes = {name: wish(name) for name in symbols}
    for coordinates, entries in sparse_pairs(graph).items():
        count = sizes[next(iter(_names(coordinates.dims)))] if alike == Likeness.ALL else 2 * batch
        sizes |= dict.fromkeys(_names([coordinates.dims[0], entries.dims[0]]), count)
    limits = {name: _limits(symbol, bounds or {}) for name, symbol in symbols.items()}
    sizes = {name: _within(size, *limits[name]) for name, size in sizes.items()}
    if alike < Likeness.LENGTHS:
        sizes |= {n: _within(size, *limits[n]) for n, size in _mask_lengths(graph, sizes).items()}
    for requirement in [*model.requirements] * 2:  # meeting one may break an earlier one
        _satisfy(requirement, sizes, limits)
    return sizes


def size_of(dim: Dim, sizes: Mapping[str, int]) -> Dim:
    known = (symbol for symbol in dims.symbols_of(dim) if symbol.name in sizes)
    return dims.substitute(dim, {symbol: sizes[symbol.name] for symbol in known})


def _names(sizes: Iterable[Dim]) -> dict[str, Symbol]:
    return {symbol.name: symbol for symbol in dims.symbols_of(*sizes)}


def _batch_axis(tensor: Tensor, alike: int) -> int:
    return int(alike == Likeness.TIME_FIRST and tensor.rank == 3 and bool(_names(tensor.dims[1:2])))


def _is_image(tensor: Tensor) -> bool:
    channels = (dim for dim in (tensor.dims[1:2] + tensor.dims[-1:]) if dim in (1, 3, 4))
    return tensor.rank >= 4 and (len(_names(tensor.dims[1:])) > 1 or any(channels))


def _limits(symbol: Symbol, bounds: Bounds) -> tuple[float, float]:
    low, high = bounds.get(symbol.name, (symbol.low, symbol.high))
    return max(low, symbol.low), min(high, symbol.high)


def _within(size: int, low: float, high: float) -> int:
    return int(min(size if size >= low else low + size, high))


def _mask_lengths(graph: Graph, sizes: Mapping[str, int]) -> dict[str, int]:
    """A decoder's mask covers its cache and its new tokens."""
    roles = roles_of(graph)
    ranked = [(t, roles[t]) for t in graph.inputs if t.shape and t.rank > 1]
    caches = [t.dims[-2] for t, role in ranked if role is Role.SIGNAL and t.rank == 4]
    tokens = [t.dims[1] for t, role in ranked if role is not Role.MASK and t.rank < 4]
    total = size_of(caches[0] + tokens[0], sizes) if caches and tokens else None
    masks = _names(t.dims[-1] for t, role in ranked if role is Role.MASK)
    others = _names(dim for t, role in ranked if role is not Role.MASK for dim in t.dims)
    return dict.fromkeys(masks.keys() - others.keys(), total) if isinstance(total, int) else {}


def _satisfy(requirement: Requirement, sizes: dict[str, int], limits: Bounds) -> None:
    """Raise one size until the requirement may hold, if that can be done."""
    symbols = [s for s in dims.symbols_of(requirement.left, requirement.right) if s.name in sizes]

    def may_hold(changed: Mapping[str, int]) -> bool:
        values: dict[Symbol, Dim] = {s: changed.get(s.name, sizes[s.name]) for s in symbols}
        try:
            return requirement.given(values).holds() is not False
        except ZeroDivisionError:
            return False

    for name in (symbol.name for symbol in reversed(symbols)):
        highest = int(min(sizes[name] + _SEARCH, limits[name][1]))
        for size in range(sizes[name], highest + 1):
            if may_hold({name: size}):
                sizes[name] = size
                return
