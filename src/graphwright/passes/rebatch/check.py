"""Confirming numerically that a rebatched model matches its source on every row."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from graphwright import dims
from graphwright.errors import Unsupported, UsageError
from graphwright.evaluation.inputgen.values import accepted_samples, sample_inputs
from graphwright.graph import Array, Graph, Model, Tensor
from graphwright.graph.execution import Program
from graphwright.passes.rebatch.placement import Batched, Place

_BATCHES = 3
# By a float's size in bytes, and relative to the largest value of one run of the source.
_TOLERANCES = {2: 2e-2, 4: 2e-3, 8: 1e-6}
# Noise hides mixing that starts at a threshold, or that averages out. Each function here turns the
# noise of run `i` into something harder.
_HARDER: list[Callable[[Array, int], Array]] = [
    lambda x, i: np.rint(np.clip(128 + 64 * x, 0, 255)),
    lambda x, i: np.clip(0.5 + x / 4, 0, 1) / (1 + 3 * i),
    lambda x, i: x + 1000 * (i + 1),
    lambda x, i: x - 1000 * (i + 1),
    lambda x, i: x * 100.0 ** (i - 1),
    lambda x, i: x * 100.0 ** (1 - i),
    lambda x, i: np.rint(x),
    lambda x, i: x * (i % 2),
]

Run = list[Array]
Pairs = Sequence[tuple[Tensor, Batched]]


class Trial:
    """Test inputs: several batches for the source, concatenated into one for the new model.

    They are noise. Where no proof stands behind the trial, `hard` adds harder ones.
    """

    def __init__(self, source: Model, axes: Mapping[str, int], baked: int, *, hard: bool) -> None:
        self._source, self._baked = source.graph, baked
        first, _ = next(accepted_samples(source))
        sizes = {
            dim.symbol.name: size
            for tensor, array in zip(source.graph.inputs, first.values(), strict=True)
            for dim, size in zip(tensor.dims, array.shape, strict=True)
            if isinstance(dim, dims.Expr) and dim.symbol
        }
        random = np.random.default_rng(1)
        drawn = [first, *(sample_inputs(source, random, sizes) for _ in range(_BATCHES - 1))]
        self._axes = [*map(axes.get, first)]
        self._noise = [[(run if n in axes else first)[n] for n in first] for run in drawn]
        self._harder = _HARDER if hard else []

    def first_wrong(self, graph: Graph, pairs: Pairs) -> Tensor | None:
        """The first source tensor in `pairs` whose counterpart in `graph` has different values."""
        source = Program(self._source, [old for old, _ in pairs])
        wrong = self._compared(graph, pairs, self._noise, [*map(source.run, self._noise)])
        for harden in () if wrong else self._harder:
            runs = [self._hardened(run, index, harden) for index, run in enumerate(self._noise)]
            try:
                results = [*map(source.run, runs)]
            except UsageError:
                continue  # the source rejects such values
            if wrong := self._compared(graph, pairs, runs, results):
                break
        return wrong

    def _hardened(self, run: Run, index: int, harden: Callable[[Array, int], Array]) -> Run:
        return [
            harden(x, index).astype(x.dtype) if axis is not None and x.dtype.kind == "f" else x
            for x, axis in zip(run, self._axes, strict=True)
        ]

    def _compared(
        self, graph: Graph, pairs: Pairs, runs: Sequence[Run], results: Sequence[Run]
    ) -> Tensor | None:
        joined = [
            parts[0] if axis is None else np.concatenate(parts, axis)
            for axis, *parts in zip(self._axes, *runs, strict=True)
        ]
        got = Program(graph, [new.tensor for _, new in pairs]).run(joined)
        for (old, new), whole, parts in zip(pairs, got, zip(*results, strict=True), strict=True):
            wanted, scales = (
                self._interleaved(arrays, new.place) for arrays in (parts, [*map(_scale, parts)])
            )
            if not _agrees(whole, wanted, scales):
                return old
        return None

    def _interleaved(self, parts: Sequence[Array], place: Place | None) -> Array:
        if place is None:
            return parts[-1]
        if not parts[0].size:
            return np.concatenate(parts, place.axis)
        shape, axis = parts[0].shape, place.axis
        inner = dims.floordiv(place.row[axis], place.outer)
        if isinstance(place.outer, int):
            outer = place.outer
        elif isinstance(inner, int):
            outer = shape[axis] // (inner * self._baked)
        else:
            raise Unsupported("the batch lies between two dynamic sizes in one axis")
        blocks = [part.reshape(*shape[:axis], outer, -1, *shape[axis + 1 :]) for part in parts]
        return np.concatenate(blocks, axis + 1).reshape(*shape[:axis], -1, *shape[axis + 1 :])


def _scale(x: Array) -> Array:
    """The largest ordinary magnitude in `x`, at every position."""
    sizes = np.zeros(0) if x.dtype.kind in "biuOU" else np.abs(x.astype(np.float64))
    return np.broadcast_to(sizes[sizes < 1e30].max(initial=0), x.shape)


def _agrees(got: Array, wanted: Array, scales: Array) -> bool:
    if got.shape != wanted.shape:
        return False
    if wanted.dtype.kind in "biuOU":
        return bool(np.array_equal(got, wanted))
    got, ideal = got.astype(np.float64), wanted.astype(np.float64)
    allowed = _TOLERANCES.get(wanted.itemsize, 0.1)
    return bool(np.isclose(got, ideal, allowed, allowed * scales, equal_nan=True).all())
