"""Seeded random input values that a model accepts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import product
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from graphwright import dims
from graphwright.errors import GraphwrightError, UsageError
from graphwright.evaluation.inputgen.kinds import Role, compared_values, indexed_lengths, roles_of
from graphwright.evaluation.inputgen.shapes import Bounds, Tying, sample_sizes, size_of
from graphwright.evaluation.interpreter import evaluate
from graphwright.graph import Array, DType, Model, Tensor

__all__ = ["NoSamples", "accepted_samples", "sample_inputs", "sample_sizes"]

Arrays: TypeAlias = dict[str, Array]

_MAX_ELEMENTS = 1 << 24  # the most elements that an input may have when `growth` is above 1
_WORDS = ["the", "quick", "brown", "fox", "jumps", "over", "a", "lazy", "dog"]


class NoSamples(GraphwrightError):
    """The model rejected every generated set of inputs."""


class _Strategy(NamedTuple):
    growth: int
    fraction: float
    tying: Tying


_STRATEGIES = [_Strategy(*parts) for parts in product((1, 4, 32), (1, 0.25, 0), Tying)]


def accepted_samples(
    model: Model,
    seed: int = 0,
    run: Callable[[Arrays], Arrays] | None = None,
    bounds: Bounds | None = None,
) -> Iterator[tuple[Arrays, Arrays]]:
    """Yield pairs of inputs, each at new sizes, and their outputs from `run` or the evaluator.

    `run` rejects inputs by raising UsageError. The strategy that last worked is tried first.
    """
    random, strategies = np.random.default_rng(seed), _STRATEGIES.copy()
    run = run or partial(evaluate, model)
    while True:
        refusal = None
        for strategy in strategies:
            sizes = sample_sizes(model, random, strategy.tying, strategy.growth, bounds)
            shapes = (_shape(tensor, sizes) for tensor in model.graph.inputs)
            if strategy.growth > 1 and any(prod(shape) > _MAX_ELEMENTS for shape in shapes):
                continue
            inputs = sample_inputs(model, random, sizes, strategy.fraction)
            try:
                outputs = run(inputs)
            except UsageError as error:
                refusal = refusal or error
            else:
                break
        else:
            raise NoSamples(f"found no inputs that the model accepts: {refusal}") from refusal
        strategies.sort(key=strategy.__ne__)
        yield inputs, outputs


def sample_inputs(
    model: Model, random: np.random.Generator, sizes: Mapping[str, int], fraction: float = 0.25
) -> Arrays:
    """Random values for each input, at the given sizes.

    `fraction`, from 1 down to 0, scales down lengths and indices, whose limits may be unknown.
    """
    graph, inputs = model.graph, {}
    for tensor, parameter in zip(graph.inputs, graph.parameters, strict=True):
        if tensor.shape is None or not (tensor.dtype.is_real or tensor.dtype is DType.string):
            raise UsageError(
                f"cannot generate values for the input {parameter.name!r}, which is {tensor.fact}",
                "Give its shape and type with --input.",
            )
    generator = _ValueGenerator(model, random, sizes, fraction)
    for tensor, parameter in zip(graph.inputs, graph.parameters, strict=True):
        inputs[parameter.name] = np.asarray(generator.values(tensor)).astype(tensor.dtype.numpy)
    return inputs


def _shape(tensor: Tensor, sizes: Mapping[str, int]) -> list[int]:
    return [int(dims.lowest(size_of(dim, sizes))) for dim in tensor.shape or ()]


class _ValueGenerator:
    def __init__(
        self, model: Model, random: np.random.Generator, sizes: Mapping[str, int], fraction: float
    ) -> None:
        self._random, self._sizes, self._fraction = random, sizes, fraction
        self._roles = roles_of(model.graph)
        sparse = Role.COORDINATES, Role.ENTRIES, Role.DENSE_SHAPE
        self._dense = [t for t, role in self._roles.items() if role not in sparse and t.shape]

    def values(self, tensor: Tensor) -> object:
        random, shape = self._random, _shape(tensor, self._sizes)
        match self._roles[tensor]:
            case Role.SIGNAL:
                return random.normal(size=shape)
            case Role.SETTING:
                return random.uniform(0.5, 1, shape)
            case Role.PIXELS:
                return random.integers(*tensor.dtype.limits, shape, endpoint=True)
            case Role.TEXT:
                return random.choice(_WORDS, shape)
            case Role.INDICES:
                lengths = (dims.lowest(size_of(n, self._sizes)) for n in indexed_lengths(tensor))
                limit = min(*lengths, tensor.dtype.limits[1] + 1)
                return random.integers(0, max(1, int(limit * self._fraction)), shape)
            case Role.MASK:
                return self._mask(shape)
            case Role.LENGTHS:
                return self._lengths(tensor, shape)
            case Role.COORDINATES:
                return self._coordinates(*shape)
            case Role.ENTRIES:
                return random.integers(0, 1 + int(8 * self._fraction), shape)
            case Role.DENSE_SHAPE:
                places = (t for t, role in self._roles.items() if role is Role.COORDINATES)
                count = max(_shape(t, self._sizes)[0] for t in places)
                return [self._rows(), *[count] * (shape[0] - 1)]

    def _mask(self, shape: list[int]) -> Array:
        """A padding mask: rows of ones that may end in zeros. A single flag is 0 or 1."""
        if prod(shape) <= 1 and len(shape) < 2:
            return np.asarray(self._random.integers(0, 2, shape))
        padding = self._random.integers(0, 1 + shape[-1] // 3, [*shape[:-1], 1])
        return np.arange(shape[-1]) < shape[-1] - padding

    def _lengths(self, tensor: Tensor, shape: list[int]) -> Array:
        """Sequence lengths. The first is the longest, as in a padded batch."""
        if not shape and self._fraction == 1 and (tested := compared_values(tensor)):
            return np.asarray(self._random.choice(tested))
        others = (dim for t in self._dense for dim in t.dims[:3] if dim not in tensor.dims)
        spans = (size_of(dim, self._sizes) for dim in others if not isinstance(dim, int))
        leading = (size for t in self._dense for size in _shape(t, self._sizes)[:2])
        span = max([size for size in spans if isinstance(size, int)] or leading, default=4)
        longest = min(max(1, int(span * self._fraction)), tensor.dtype.limits[1])
        lengths = np.asarray(self._random.integers(longest - longest // 3, longest + 1, shape))
        lengths.flat[:1] = longest
        return lengths

    def _rows(self) -> int:
        """The batch size of a sparse input, which is taken from the dense inputs."""
        return _shape(min(self._dense, key=lambda t: t.rank), self._sizes)[0] if self._dense else 5

    def _coordinates(self, count: int, rank: int) -> Array:
        """COO indices: sorted and distinct, with each row filled from column 0."""
        rows = np.sort(self._random.integers(0, max(1, self._rows()), count))
        places = np.zeros((count, rank), np.int64)
        places[:, 0] = rows
        if rank > 1:
            places[:, -1] = np.arange(count) - np.searchsorted(rows, rows)
        return places
